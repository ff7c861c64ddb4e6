//! A kernel's parameters, and what a launch passes for them.

use std::sync::Arc;

use super::size::Size;
use crate::Elem;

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
    /// The start of the storage of one of [`Nest::arrays`](crate::Nest::arrays). The kernel adds the offset.
    Array(usize),
    /// One of [`Routine::scratch`](crate::Routine::scratch).
    Scratch(usize),
    /// One of [`Nest::inputs`](crate::Nest::inputs), in 4 or 8 bytes by its type; a mask takes 4.
    Input(usize),
    /// A signed 64-bit integer.
    Size(Size),
    /// CUDA's 128-byte description of a matrix, by value.
    TensorMap(Arc<TensorMap>),
}

/// A matrix, or a batch of them, that the tensor copy engine moves to shared memory in boxes, swizzled over 128
/// bytes, with zeros for what lies outside. It rounds `f32` to TF32 on the way.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorMap {
    /// An [`Arg::Array`], whose offset the launch adds, or an [`Arg::Scratch`].
    pub memory: Arg,
    /// `f16`, `bf16` or `f32`.
    pub elem: Elem,
    /// The length of its contiguous lines.
    pub len: Size,
    /// The extent, and the stride in elements, of each further axis: first the lines, and then up to
    /// [`TensorMap::MAX_BATCH`] of a batch.
    pub axes: Vec<[Size; 2]>,
    /// The lines in a box, and their length.
    pub box_extents: [usize; 2],
}

impl TensorMap {
    /// The most indices of its batch, since the copy engine takes five axes.
    pub const MAX_BATCH: usize = 3;
}
