//! How a kernel's loads and stores move through memory.

use serde::Serialize;

use crate::AddressSpace;

/// How an address changes from one work-item, or one trip of a loop, to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pattern {
    /// Not at all.
    Uniform,
    /// By the size of the access, in either direction, so that no byte is left out.
    Unit,
    /// By another number of bytes that the compiler knows.
    Constant,
    /// By an amount that is known only at run time, such as a row's length.
    Symbolic,
    /// By an amount that itself changes, as in `a[i * i]` or `a[i ^ 1]`.
    Irregular,
    /// By what was read from memory, as in `a[index[i]]`.
    Data,
}

impl Pattern {
    /// Every pattern, from the most regular to the least.
    pub const ALL: &[Self] = &[
        Self::Uniform,
        Self::Unit,
        Self::Constant,
        Self::Symbolic,
        Self::Irregular,
        Self::Data,
    ];

    /// Its name in reports, such as `unit`.
    pub fn name(self) -> &'static str {
        [
            "uniform",
            "unit",
            "constant",
            "symbolic",
            "irregular",
            "data",
        ][self as usize]
    }
}

/// The difference between the addresses of two successive accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stride {
    /// Its kind.
    pub pattern: Pattern,
    /// Its value, if the compiler knows it.
    pub bytes: Option<i64>,
    /// Whether it holds only between occasional jumps, as in `a[i % 16]` or at a clamped border.
    pub piecewise: bool,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// It reads.
    Load,
    /// It writes.
    Store,
    /// It reads and writes in one step.
    Atomic,
}

/// One load, store or atomic operation in a kernel's code, outside private memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Access {
    /// What it does.
    pub operation: Operation,
    /// The memory that it touches.
    pub space: AddressSpace,
    /// Its size, or 0 for a copy whose size is no constant.
    pub bytes: u64,
    /// The source file that it comes from, if the compiled code says.
    pub file: Option<String>,
    /// Its line there. The compiler drops that when it merges accesses from several lines.
    pub line: Option<u32>,
    /// The loops around it.
    pub loop_depth: u32,
    /// Its stride between work-items that are neighbours in the first dimension.
    pub across_items: Stride,
    /// Its stride between trips of the innermost loop around it, if there is one.
    pub across_trips: Option<Stride>,
}

impl Access {
    /// How many of `accesses` have each pattern, under names such as `global_item_unit` and
    /// `local_trip_symbolic`, always in the same order. All memory that is not local counts as global.
    pub fn totals(accesses: &[Self]) -> Vec<(String, u64)> {
        let mut totals = Vec::new();
        for (space, is_local) in [("global", false), ("local", true)] {
            let here = accesses
                .iter()
                .filter(|access| (access.space == AddressSpace::Local) == is_local);
            let items: Vec<_> = here.clone().map(|access| access.across_items).collect();
            let trips = here.filter_map(|access| access.across_trips).collect();
            for (across, strides) in [("item", items), ("trip", trips)] {
                totals.extend(Pattern::ALL.iter().map(|pattern| {
                    let count = strides
                        .iter()
                        .filter(|stride| stride.pattern == *pattern)
                        .count();
                    (format!("{space}_{across}_{}", pattern.name()), count as u64)
                }));
            }
        }
        totals
    }
}
