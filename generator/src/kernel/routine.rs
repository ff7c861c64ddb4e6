//! Routines: the kernels of one variant, with their arguments, scratch and launch geometry.

use std::sync::Arc;

use super::ir;
use crate::plan::nest::Axis;
use crate::{Elem, Nest};

/// The kernels that carry out a group, launched in order.
///
/// A routine serves every group of the same body and class that its profile fits.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    /// Lines for the comment that opens the source: the statements and the profile.
    pub heading: Vec<String>,
    /// Printed into one source.
    pub kernels: Vec<Kernel>,
    /// Memory that lives from the first kernel to the last, with no initial contents.
    pub scratch: Vec<Scratch>,
}

/// One scratch buffer.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The stored type.
    pub elem: Elem,
    /// In elements. May be 0.
    pub len: Size,
}

/// One kernel and how to launch it. Grids have one dimension.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The entry point, unique in its routine.
    pub name: String,
    /// In the order of the kernel's signature.
    pub params: Vec<Param>,
    /// Lanes in a group.
    pub group_size: u32,
    /// Groups in the grid. A launch of none is skipped.
    pub groups: Size,
    /// Bytes of dynamic shared memory that a CUDA launch must ask for.
    pub dynamic_shared_bytes: u32,
    /// Whether the kernel itself waits for the one before it, so that CUDA may launch it with
    /// programmatic stream serialization.
    pub overlaps: bool,
    /// The code.
    pub code: ir::Code,
}

/// A kernel parameter.
#[derive(Clone, Debug)]
pub struct Param {
    /// A safe identifier.
    pub name: String,
    /// What is passed.
    pub arg: Arg,
    /// The type of the number, or of the elements pointed to.
    pub elem: Elem,
    /// Whether the kernel writes through it.
    pub written: bool,
}

/// What a launch passes for a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// The start of the storage of one of [`Nest::arrays`]. The kernel adds the offset.
    Array(usize),
    /// One of [`Routine::scratch`].
    Scratch(usize),
    /// One of [`Nest::inputs`], in 4 or 8 bytes by its type; a mask takes 4.
    Input(usize),
    /// A signed 64-bit integer.
    Size(Size),
    /// CUDA's 128-byte description of a matrix, by value.
    TensorMap(Arc<TensorMap>),
}

/// A matrix that the tensor copy engine moves to shared memory in boxes, swizzled over 128
/// bytes, with zeros for what lies outside. It rounds `f32` to TF32 on the way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorMap {
    /// An [`Arg::Array`], whose offset the launch adds, or an [`Arg::Scratch`].
    pub memory: Arg,
    /// `f16`, `bf16` or `f32`.
    pub elem: Elem,
    /// The number of contiguous lines, and their length.
    pub extents: [Size; 2],
    /// Elements from one line to the next.
    pub pitch: Size,
    /// The lines in a box, and their length.
    pub box_extents: [usize; 2],
}

/// An integer that the host computes from a call's sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// A constant.
    Fixed(usize),
    /// [`Nest::rows`] or [`Nest::cols`].
    Extent(Axis),
    /// [`Nest::depth`].
    Depth,
    /// An array's offset.
    Offset(usize),
    /// An array's stride.
    Stride(usize, Axis),
    /// Arithmetic on two sizes.
    Apply(SizeOp, Arc<[Size; 2]>),
}

/// Arithmetic on sizes. It saturates, and division by zero gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum SizeOp {
    Add,
    Sub,
    Mul,
    DivCeil,
    Min,
    Max,
}

impl Size {
    /// The value for one call.
    pub fn eval(&self, nest: &Nest) -> usize {
        self.eval_with(nest, [nest.rows, nest.cols, nest.depth])
    }

    /// The value for a call with these rows, columns and depth instead.
    pub(crate) fn eval_with(&self, nest: &Nest, extents: [usize; 3]) -> usize {
        match self {
            Self::Fixed(value) => *value,
            Self::Extent(axis) => extents[*axis as usize],
            Self::Depth => extents[2],
            Self::Offset(array) => nest.arrays[*array].offset,
            Self::Stride(array, axis) => nest.arrays[*array].strides[*axis as usize],
            Self::Apply(op, operands) => {
                let [a, b] = operands
                    .each_ref()
                    .map(|size| size.eval_with(nest, extents));
                op.apply(a, b)
            }
        }
    }

    fn apply(&self, op: SizeOp, other: impl Into<Self>) -> Self {
        match (self, op, other.into()) {
            (Self::Fixed(a), _, Self::Fixed(b)) => Self::Fixed(op.apply(*a, b)),
            (_, SizeOp::Mul | SizeOp::DivCeil, Self::Fixed(1)) => self.clone(),
            (Self::Fixed(1), SizeOp::Mul, other) => other,
            (_, _, other) => Self::Apply(op, Arc::new([self.clone(), other])),
        }
    }

    /// The sum.
    pub fn plus(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::Add, other)
    }

    /// The difference, or 0.
    pub fn minus(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::Sub, other)
    }

    /// The product.
    pub fn times(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::Mul, other)
    }

    /// The quotient, rounded up.
    pub fn div_ceil(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::DivCeil, other)
    }

    /// The next multiple of `step`.
    pub fn round_up(&self, step: usize) -> Self {
        self.div_ceil(step).times(step)
    }

    /// The lesser.
    pub fn at_most(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::Min, other)
    }

    /// The greater.
    pub fn at_least(&self, other: impl Into<Self>) -> Self {
        self.apply(SizeOp::Max, other)
    }
}

impl SizeOp {
    fn apply(self, a: usize, b: usize) -> usize {
        match self {
            Self::Add => a.saturating_add(b),
            Self::Sub => a.saturating_sub(b),
            Self::Mul => a.saturating_mul(b),
            Self::DivCeil if b == 0 => 0,
            Self::DivCeil => a.div_ceil(b),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

impl From<usize> for Size {
    fn from(value: usize) -> Self {
        Self::Fixed(value)
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}
