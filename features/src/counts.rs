//! The vocabulary of counts that LLVM IR and PTX are both read into.

use std::ops::AddAssign;

use serde::{Serialize, Serializer};

use crate::AddressSpace;

/// Declares the counters, each with the names of the slots that it owns.
macro_rules! counters {
    ($($counter:ident: $($name:literal)+,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(not(feature = "llvm"), allow(dead_code))]
        pub(crate) enum Counter { $($counter),* }

        const NAMES: &[&str] = &[$($($name,)+)*];
        const SLOTS: &[usize] = &[$([$($name),+].len()),*];
    };
}

counters! {
    Instructions: "instructions",
    Flops: "flops",
    FlopsByType: "f16_flops" "f32_flops" "f64_flops",
    FloatAdds: "float_adds",
    FloatMuls: "float_muls",
    FloatFmas: "float_fmas",
    FloatDivs: "float_divs",
    FloatSpecials: "float_specials",
    FloatOthers: "float_others",
    FloatShapes:
        "f16x1_ops" "f16x2_ops" "f16x3_ops" "f16x4_ops" "f16x8_ops" "f16x16_ops"
        "f32x1_ops" "f32x2_ops" "f32x3_ops" "f32x4_ops" "f32x8_ops" "f32x16_ops"
        "f64x1_ops" "f64x2_ops" "f64x3_ops" "f64x4_ops" "f64x8_ops" "f64x16_ops",
    MatrixOps: "matrix_ops",
    MatrixFlops: "matrix_flops",
    IntOps: "int_ops",
    IntDivs: "int_divs",
    Comparisons: "comparisons",
    Selects: "selects",
    Conversions: "conversions",
    Accesses:
        "global_loads" "global_load_bytes" "global_stores" "global_store_bytes"
        "constant_loads" "constant_load_bytes" "constant_stores" "constant_store_bytes"
        "local_loads" "local_load_bytes" "local_stores" "local_store_bytes"
        "private_loads" "private_load_bytes" "private_stores" "private_store_bytes"
        "generic_loads" "generic_load_bytes" "generic_stores" "generic_store_bytes",
    ImageReads: "image_reads",
    ImageWrites: "image_writes",
    AsyncCopies: "async_copies",
    Atomics: "atomics",
    Barriers: "barriers",
    Fences: "fences",
    Shuffles: "shuffles",
    Branches: "branches",
    Calls: "calls",
}

impl Counter {
    fn first_slot(self) -> usize {
        SLOTS[..self as usize].iter().sum()
    }
}

/// The vector widths of `Counter::FloatShapes`.
const WIDTHS: [u64; 6] = [1, 2, 3, 4, 8, 16];

/// The type and width of a floating-point operation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub bits: u64,
    pub lanes: u64,
}

/// How many times each kind of operation appears in a piece of code.
///
/// It serialises as a map of the counts that are not zero.
#[derive(Clone, PartialEq, Eq)]
pub struct Counts([u64; NAMES.len()]);

impl Default for Counts {
    fn default() -> Self {
        Self([0; NAMES.len()])
    }
}

impl Counts {
    /// The count called `name`, or `None` if there is none of that name.
    pub fn get(&self, name: &str) -> Option<u64> {
        self.iter()
            .find(|count| count.0 == name)
            .map(|count| count.1)
    }

    /// Every name with its count, zeros included, always in the same order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.iter().copied().zip(self.0)
    }

    /// The first count of `counter`.
    #[cfg(feature = "llvm")]
    pub(crate) fn of(&self, counter: Counter) -> u64 {
        self.0[counter.first_slot()]
    }

    /// The loads, bytes loaded, stores and bytes stored in `space`.
    #[cfg(feature = "llvm")]
    pub(crate) fn accesses(&self, space: AddressSpace) -> [u64; 4] {
        let first = Counter::Accesses.first_slot() + space as usize * 4;
        std::array::from_fn(|offset| self.0[first + offset])
    }

    fn add_at(&mut self, counter: Counter, offset: usize, amount: u64) {
        let first = counter.first_slot();
        self.0[first + offset] = self.0[first + offset].saturating_add(amount);
    }

    pub(crate) fn add(&mut self, counter: Counter, amount: u64) {
        self.add_at(counter, 0, amount);
    }

    pub(crate) fn load(&mut self, space: AddressSpace, bytes: u64) {
        self.add_at(Counter::Accesses, space as usize * 4, 1);
        self.add_at(Counter::Accesses, space as usize * 4 + 1, bytes);
    }

    pub(crate) fn store(&mut self, space: AddressSpace, bytes: u64) {
        self.add_at(Counter::Accesses, space as usize * 4 + 2, 1);
        self.add_at(Counter::Accesses, space as usize * 4 + 3, bytes);
    }

    /// Counts one instruction that does an operation of the given `kind` in every lane.
    pub(crate) fn float(&mut self, kind: Counter, shape: Shape) {
        self.float_parts(&[(kind, shape.lanes)], shape);
    }

    /// Counts one instruction that stands for several scalar operations, as `dot` does.
    pub(crate) fn float_parts(&mut self, parts: &[(Counter, u64)], shape: Shape) {
        let precision = usize::from(shape.bits > 16) + usize::from(shape.bits > 32);
        let width = WIDTHS.iter().position(|&width| shape.lanes <= width);
        let width = width.unwrap_or(WIDTHS.len() - 1);
        self.add_at(Counter::FloatShapes, precision * WIDTHS.len() + width, 1);
        for &(kind, amount) in parts {
            let flops = match kind {
                Counter::FloatFmas => amount.saturating_mul(2),
                Counter::FloatOthers => 0,
                _ => amount,
            };
            self.add(kind, amount);
            self.add(Counter::Flops, flops);
            self.add_at(Counter::FlopsByType, precision, flops);
        }
    }

    fn nonzero(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.iter().filter(|count| count.1 > 0)
    }
}

impl AddAssign<&Counts> for Counts {
    fn add_assign(&mut self, other: &Counts) {
        for (sum, count) in self.0.iter_mut().zip(other.0) {
            *sum = sum.saturating_add(count);
        }
    }
}

impl std::fmt::Debug for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.nonzero()).finish()
    }
}

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.nonzero())
    }
}
