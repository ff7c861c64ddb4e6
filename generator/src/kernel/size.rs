//! Integers that the host computes for each launch.

use std::sync::Arc;

use crate::Nest;
use crate::plan::nest::Axis;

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
    /// [`Nest::span`] of an array.
    Span(usize),
    /// An array's stride.
    Stride(usize, Axis),
    /// One of [`Nest::batch`].
    Batch(usize),
    /// An array's stride along one of those.
    BatchStride(usize, usize),
    /// One of [`Nest::inputs`] that follows from the sizes.
    Input(usize),
    /// Stands for the groups that one member of a batch has, until its kernel is complete.
    MemberGroups,
    /// Stands for one member's share of a scratch buffer, until its routine is complete.
    MemberScratch(usize),
    /// Stands for a number that differs between the launches of one kernel, until each is made.
    Launch,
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
    Shl,
    LogCeil,
}

impl Size {
    /// The members of a batch that has so many indices.
    pub fn members(indices: usize) -> Self {
        (0..indices).fold(Self::Fixed(1), |members, at| members.times(Self::Batch(at)))
    }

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
            Self::Span(array) => nest.span(*array),
            Self::Stride(array, axis) => nest.arrays[*array].strides[*axis as usize],
            Self::Batch(index) => nest.batch[*index],
            Self::BatchStride(array, index) => nest.arrays[*array].batch_strides[*index],
            Self::Input(input) => nest.derived(*input) as usize,
            Self::MemberGroups | Self::MemberScratch(_) | Self::Launch => {
                unreachable!("it has been replaced")
            }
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

    /// The product with 2 to a power.
    pub fn shifted_left(&self, power: impl Into<Self>) -> Self {
        self.apply(SizeOp::Shl, power)
    }

    /// The least power to which 2 must be raised to reach it.
    pub fn log2_ceil(&self) -> Self {
        self.apply(SizeOp::LogCeil, 2)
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
            Self::Shl => a.saturating_mul(2usize.saturating_pow(b as u32)),
            Self::LogCeil => a
                .saturating_sub(1)
                .checked_ilog(b)
                .map_or(0, |log| log as usize + 1),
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
