//! The tiers of features, by what it takes to get them.

use serde::{Deserialize, Serialize};

use crate::Candidate;

/// Tiers of features. Parameters and sizes are always known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tiers {
    /// From the plan and the profile.
    pub derived: bool,
    /// From clang.
    pub statics: bool,
    /// From the driver's compiler.
    pub resources: bool,
}

impl Tiers {
    /// Parameters and sizes alone.
    pub const NONE: Self = Self::new(false, false, false);
    /// What needs no compiler.
    pub const DERIVED: Self = Self::new(true, false, false);
    /// What needs no device.
    pub const STATIC: Self = Self::new(true, true, false);
    /// What needs no LLVM.
    pub const RESOURCE: Self = Self::new(true, false, true);
    /// Every tier.
    pub const ALL: Self = Self::new(true, true, true);

    const fn new(derived: bool, statics: bool, resources: bool) -> Self {
        Self {
            derived,
            statics,
            resources,
        }
    }

    /// The tiers that a candidate has.
    pub fn of(candidate: &Candidate) -> Self {
        let compiled = candidate.compiled.as_deref();
        Self::new(
            true,
            compiled.is_some_and(|compiled| compiled.statics.is_some()),
            compiled.is_some_and(|compiled| compiled.resources.is_some()),
        )
    }

    /// The tiers in both.
    pub fn and(self, other: Self) -> Self {
        Self::new(
            self.derived && other.derived,
            self.statics && other.statics,
            self.resources && other.resources,
        )
    }

    /// Whether every one of `other` is among these.
    pub fn covers(self, other: Self) -> bool {
        self.and(other) == other
    }
}
