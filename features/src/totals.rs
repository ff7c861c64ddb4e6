//! The columns of openCLFeatureExtract.

use crate::AddressSpace;

/// The class of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "llvm"), allow(dead_code))]
pub(crate) enum Class {
    Binary,
    Bitwise,
    Vector,
    Aggregate,
    Load(AddressSpace),
    Store(AddressSpace),
    Other,
}

/// The instructions of a whole module by class, with no weighting for loops or calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Totals {
    /// Functions, declarations included.
    pub functions: u64,
    /// Basic blocks.
    pub blocks: u64,
    /// Integer and floating-point `add`, `sub`, `mul`, `div` and `rem`.
    pub binary_ops: u64,
    /// Shifts, `and`, `or` and `xor`.
    pub bitwise_ops: u64,
    /// `extractelement`, `insertelement` and `shufflevector`.
    pub vector_ops: u64,
    /// `extractvalue` and `insertvalue`.
    pub aggregate_ops: u64,
    /// `load` instructions.
    pub loads: u64,
    /// `store` instructions.
    pub stores: u64,
    /// All other instructions, calls and terminators included.
    pub other_ops: u64,
    /// All instructions.
    pub total_ops: u64,
    /// Loads and stores in global and constant memory, and those that cannot be traced.
    pub global_accesses: u64,
    /// Loads and stores in local (CUDA's shared) memory.
    pub local_accesses: u64,
    /// Loads and stores in private memory.
    pub private_accesses: u64,
}

impl Totals {
    /// Every count under the name of its column in openCLFeatureExtract, in that tool's order.
    pub fn columns(&self) -> [(&'static str, u64); 13] {
        [
            ("functions", self.functions),
            ("bbs", self.blocks),
            ("binOps", self.binary_ops),
            ("bitBinOps", self.bitwise_ops),
            ("vecOps", self.vector_ops),
            ("aggOps", self.aggregate_ops),
            ("loadOps", self.loads),
            ("storeOps", self.stores),
            ("otherOps", self.other_ops),
            ("totalOps", self.total_ops),
            ("gMemAcc", self.global_accesses),
            ("lMemAcc", self.local_accesses),
            ("pMemAcc", self.private_accesses),
        ]
    }

    pub(crate) fn add(&mut self, class: Class) {
        self.total_ops += 1;
        *match class {
            Class::Binary => &mut self.binary_ops,
            Class::Bitwise => &mut self.bitwise_ops,
            Class::Vector => &mut self.vector_ops,
            Class::Aggregate => &mut self.aggregate_ops,
            Class::Load(_) => &mut self.loads,
            Class::Store(_) => &mut self.stores,
            Class::Other => &mut self.other_ops,
        } += 1;
        if let Class::Load(space) | Class::Store(space) = class {
            *match space {
                AddressSpace::Local => &mut self.local_accesses,
                AddressSpace::Private => &mut self.private_accesses,
                _ => &mut self.global_accesses,
            } += 1;
        }
    }
}
