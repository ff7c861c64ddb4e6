//! Fused nests: one loop nest over rows and columns, and all that is computed in it.

mod body;
mod family;
mod key;

use std::fmt;
use std::sync::Arc;

pub use self::body::{ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
pub use self::family::Family;
use crate::Storage;
use crate::program::number::Input;
use crate::target::ACCESS_BYTES;

/// Where an array lies in this call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The allocation.
    pub storage: Storage,
    /// In elements.
    pub offset: usize,
    /// In elements, along rows and columns.
    pub strides: [usize; 2],
    /// The user's name for it. Any text.
    pub name: Arc<str>,
}

/// A body with the sizes and memory of one call.
#[derive(Clone, Debug)]
pub struct Nest {
    /// What it computes.
    pub body: Arc<Body>,
    /// The number of rows. May be 0, as may the other extents: reductions still store.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// A product's inner extent; otherwise 1.
    pub depth: usize,
    /// One for each of [`Body::arrays`].
    pub arrays: Vec<Array>,
    /// The numbers that it takes as arguments, with the user's names for them.
    pub inputs: Vec<(Input, Arc<str>)>,
    /// The statements that it serves, as the user wrote them.
    pub statements: Vec<Arc<str>>,
}

/// The coarse sizes and alignment under which a choice of profile is reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Class {
    /// Rows, columns and depth are at most 2 to these powers.
    pub log2_extents: [u8; 3],
    /// See [`Nest::alignment`].
    pub alignment: u8,
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rows, cols, depth] = self.log2_extents;
        write!(
            f,
            "2^{rows} x 2^{cols} x 2^{depth}, aligned to {}",
            self.alignment
        )
    }
}

impl Nest {
    /// The extent of an axis.
    pub const fn extent(&self, axis: Axis) -> usize {
        match axis {
            Axis::Row => self.rows,
            Axis::Col => self.cols,
        }
    }

    /// The largest power of two, up to 16, of elements to which every contiguous run of
    /// `array` is aligned.
    pub fn alignment_of(&self, array: usize) -> usize {
        let Array {
            offset, strides, ..
        } = &self.arrays[array];
        match self.body.arrays[array].unit {
            Some(unit) => 1 << (16 | offset | strides[unit.other() as usize]).trailing_zeros(),
            None => 16,
        }
    }

    /// The least [`Nest::alignment_of`] among the arrays that vector accesses reach.
    pub fn alignment(&self) -> usize {
        let swept =
            (0..self.arrays.len()).filter(|&array| self.body.arrays[array].level.varies(Axis::Col));
        swept
            .map(|array| self.alignment_of(array))
            .min()
            .unwrap_or(16)
    }

    /// The class of this call's sizes.
    pub fn class(&self) -> Class {
        let log2 = |extent: usize| (usize::BITS - extent.saturating_sub(1).leading_zeros()) as u8;
        // Alignment beyond the widest access would only make more classes to compile.
        let widest = ACCESS_BYTES / self.body.elem().bytes();
        Class {
            log2_extents: [self.rows, self.cols, self.depth].map(log2),
            alignment: self.alignment().min(widest) as u8,
        }
    }

    /// The extents of an array along its two strides.
    pub fn extents_of(&self, array: usize) -> [usize; 2] {
        let level = self.body.arrays[array].level;
        match self.body.factors() {
            Some([a, _]) if a == array => [self.rows, self.depth],
            Some([_, b]) if b == array => [self.depth, self.cols],
            _ => [Axis::Row, Axis::Col].map(|axis| {
                if level.varies(axis) {
                    self.extent(axis)
                } else {
                    1
                }
            }),
        }
    }

    /// The fewest bytes that it can move: each array read once and written once.
    pub fn bytes(&self) -> f64 {
        let moved = |array: usize| {
            let [rows, cols] = self.extents_of(array);
            let passes = usize::from(self.body.reads(array)) + usize::from(self.body.writes(array));
            rows as f64 * cols as f64 * (passes * self.body.arrays[array].elem.bytes()) as f64
        };
        (0..self.arrays.len()).map(moved).sum()
    }

    /// The arithmetic operations that it must do, counting each function as one.
    pub fn flops(&self) -> f64 {
        let count = |level: Level| -> f64 {
            let varying = [Axis::Row, Axis::Col]
                .into_iter()
                .filter(|&axis| level.varies(axis));
            varying.map(|axis| self.extent(axis) as f64).product()
        };
        let work = |value: &Value| match value.op {
            Op::Unary(..) | Op::Binary(..) => count(value.level),
            Op::Reduce { over, .. } => count(over),
            Op::Product { .. } => 2.0 * self.depth as f64 * count(Level::Cell),
            _ => 0.0,
        };
        self.body.values.iter().map(work).sum()
    }
}
