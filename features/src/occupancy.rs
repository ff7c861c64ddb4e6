//! How many blocks of a kernel fit on one multiprocessor of an NVIDIA GPU.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, FeatureSet, Resources};

const WARP: u64 = 32;
const MAX_GROUP_SIZE: u32 = 1024;
const REGISTERS: u64 = 64 * 1024;
/// A warp's registers are handed out in multiples of this.
const REGISTER_UNIT: u64 = 256;

/// What one multiprocessor holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Capacity {
    warps: u64,
    groups: u64,
    shared_kib: u64,
    /// The most that one block may ask for, opting in where it must.
    group_shared_kib: u64,
}

impl Capacity {
    fn of(capability: u32) -> Option<Self> {
        let (warps, groups, shared_kib, group_shared_kib) = match capability {
            50 | 53 | 60 | 62 => (64, 32, 64, 48),
            52 | 61 => (64, 32, 96, 48),
            70 | 72 => (64, 32, 96, 96),
            75 => (32, 16, 64, 64),
            80 => (64, 32, 164, 163),
            86 | 88 => (48, 16, 100, 99),
            87 => (48, 16, 164, 163),
            89 | 120 | 121 => (48, 24, 100, 99),
            90 | 100 | 103 => (64, 32, 228, 227),
            101 | 110 => (48, 24, 228, 227),
            107 => (32, 16, 228, 227),
            // A card that is newer than the table is taken to be like the one before it.
            100..1000 => return Self::of(capability - 1),
            _ => return None,
        };
        Some(Self {
            warps,
            groups,
            shared_kib,
            group_shared_kib,
        })
    }
}

/// An NVIDIA architecture, parsed from a name such as `sm_80` or `sm_90a`. One from `sm_100`
/// on that this version does not know gets the limits of the nearest before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Architecture {
    name: String,
    capability: u32,
    capacity: Capacity,
}

impl FromStr for Architecture {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let parse = || {
            let digits = name.strip_suffix(['a', 'f']).unwrap_or(name);
            let capability = digits.strip_prefix("sm_")?.parse().ok()?;
            Some(Self {
                name: name.to_owned(),
                capability,
                capacity: Capacity::of(capability)?,
            })
        };
        parse().ok_or_else(|| Error::Architecture(name.to_owned()))
    }
}

impl Default for Architecture {
    /// `sm_90`.
    fn default() -> Self {
        "sm_90".parse().expect("sm_90 is in the table")
    }
}

impl fmt::Display for Architecture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// The resource that runs out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limit {
    /// Slots for warps.
    Warps,
    /// Slots for blocks.
    Groups,
    /// The register file.
    Registers,
    /// Shared memory.
    Shared,
}

/// How full a kernel can keep one multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Blocks resident at once. Zero means that the kernel cannot be launched in this way.
    pub resident_groups: u32,
    /// Warps resident at once.
    pub resident_warps: u32,
    /// Resident warps as a share of the most possible, from 0 to 1.
    pub occupancy: f64,
    /// What keeps one more block out.
    pub limited_by: Limit,
}

impl Occupancy {
    /// The numbers as features, under the names of their fields.
    pub fn features(&self) -> FeatureSet {
        FeatureSet::from_iter([
            ("resident_groups", f64::from(self.resident_groups)),
            ("resident_warps", f64::from(self.resident_warps)),
            ("occupancy", self.occupancy),
        ])
    }
}

impl Architecture {
    /// The occupancy of `kernel` in blocks of `group_size` threads, each of which adds
    /// `dynamic_shared_bytes` to its static shared memory.
    pub fn occupancy(
        &self,
        kernel: &Resources,
        group_size: u32,
        dynamic_shared_bytes: u64,
    ) -> Occupancy {
        let warps = u64::from(group_size).div_ceil(WARP).max(1);
        let by_warps = match group_size {
            1..=MAX_GROUP_SIZE => self.capacity.warps / warps,
            _ => 0,
        };
        let shared_bytes = kernel.shared_bytes.saturating_add(dynamic_shared_bytes);
        let others = [
            (self.capacity.groups, Limit::Groups),
            (
                self.warps_by_registers(kernel.registers) / warps,
                Limit::Registers,
            ),
            (self.groups_by_shared(shared_bytes), Limit::Shared),
        ];
        let (groups, limited_by) =
            others
                .into_iter()
                .fold((by_warps, Limit::Warps), |least, next| {
                    if next.0 < least.0 { next } else { least }
                });
        Occupancy {
            resident_groups: groups as u32,
            resident_warps: (groups * warps) as u32,
            occupancy: (groups * warps) as f64 / self.capacity.warps as f64,
            limited_by,
        }
    }

    /// The closest architecture that clang 19 knows.
    #[cfg(feature = "llvm")]
    pub(crate) fn nearest_in_clang(&self) -> &str {
        match self.capability {
            88 => "sm_87",
            91.. => "sm_90",
            _ => &self.name,
        }
    }

    /// The register file is split between the warp schedulers, and a warp lives in one part.
    fn warps_by_registers(&self, registers: u32) -> u64 {
        let parts = if self.capability == 60 { 2 } else { 4 };
        let per_warp = (u64::from(registers.max(1)) * WARP).next_multiple_of(REGISTER_UNIT);
        REGISTERS / parts / per_warp * parts
    }

    fn groups_by_shared(&self, bytes: u64) -> u64 {
        if bytes > self.capacity.group_shared_kib * 1024 {
            return 0;
        }
        // From Ampere on, the driver keeps 1 KiB of every block for itself.
        let (reserved, unit) = if self.capability >= 80 {
            (1024, 128)
        } else {
            (0, 256)
        };
        self.capacity.shared_kib * 1024 / (bytes + reserved).max(1).next_multiple_of(unit)
    }
}
