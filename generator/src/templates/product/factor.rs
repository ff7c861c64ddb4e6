//! A product's two factors, each seen as a matrix of its outer axis by the depth, so that one
//! piece of code serves the left and the right, transposed or not.

use super::unfolded::Patches;
use crate::kernel::ir::{Builder, Ptr, Val};
use crate::kernel::routine::Size;
pub(super) use crate::plan::nest::Along;
use crate::plan::nest::Axis;
use crate::target::ACCESS_BYTES;
use crate::{Elem, Nest};

/// What a factor's type fixes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Factor {
    pub array: usize,
    pub elem: Elem,
    /// The axis of the result that it spans.
    pub outer: Axis,
    /// The direction of its lines, whose elements are neighbours in memory.
    pub contiguous: Along,
    /// Whether it is unfolded from its array. It then has no pitch, and only short runs are contiguous.
    pub is_unfolded: bool,
    /// Whether it is neither unfolded nor adjusted.
    pub is_plain: bool,
}

/// A factor, or a copy of it, inside a kernel.
#[derive(Clone, Copy)]
pub(super) struct Source<'k> {
    pub start: Ptr<'k>,
    /// The distance between lines.
    pub pitch: Val<'k>,
    /// How far it may be read along its outer axis.
    pub extent: Val<'k>,
    pub contiguous: Along,
    /// Where the elements of an unfolded factor lie, in place of `pitch`.
    pub patches: Option<Patches<'k>>,
}

impl Factor {
    /// The left and the right factor of a product.
    pub fn both(nest: &Nest) -> [Self; 2] {
        let [a, b] = nest.body.factors().expect("the nest is a product");
        [(a, Axis::Row), (b, Axis::Col)].map(|(array, outer)| {
            let ty = nest.body.arrays[array];
            let contiguous = if ty.unit == Some(outer) {
                Along::Outer
            } else {
                Along::Depth
            };
            let is_unfolded = nest.body.unfolded_array(array).is_some();
            Self {
                array,
                elem: ty.elem,
                outer,
                contiguous,
                is_unfolded,
                is_plain: !is_unfolded && nest.body.adjustments[outer as usize].is_empty(),
            }
        })
    }

    /// The number of lines, and their length.
    pub fn lines(self) -> [Size; 2] {
        self.contiguous
            .last([Size::Extent(self.outer), Size::Depth])
    }

    /// The distance between lines.
    pub fn pitch(self) -> Size {
        let [across, _] = self.contiguous.last([self.outer, self.outer.other()]);
        Size::Stride(self.array, across)
    }

    /// The most elements that a GPU lane can load at once, from any part of any line.
    pub fn widest(self, nest: &Nest) -> usize {
        let [_, len] = self.lines();
        let limit = ACCESS_BYTES / self.elem.bytes();
        1 << (limit | nest.alignment_of(self.array) | len.eval(nest)).trailing_zeros()
    }

    /// The factor where the caller keeps it.
    pub fn source<'k>(self, k: &'k Builder, nest: &'k Nest) -> Source<'k> {
        let name = &nest.arrays[self.array].name;
        let (start, unfolded) = (
            k.array(name, self.array, self.elem),
            nest.body.unfolded_array(self.array),
        );
        let pitch = if self.is_unfolded {
            Size::Fixed(0)
        } else {
            self.pitch()
        };
        Source {
            start,
            pitch: k.size(&format!("{name}_pitch"), &pitch),
            patches: unfolded.map(|unfolded| Patches { k, start, unfolded }),
            extent: k.extent(self.outer),
            contiguous: self.contiguous,
        }
    }
}

impl<'k> Source<'k> {
    /// The distance covered by these steps along the outer axis and the depth.
    pub fn distance(self, outer: Val<'k>, depth: Val<'k>) -> Val<'k> {
        let [line, along] = self.contiguous.last([outer, depth]);
        line * self.pitch + along
    }

    /// One element.
    pub fn at(self, outer: Val<'k>, depth: Val<'k>) -> Ptr<'k> {
        self.start.at(self.distance(outer, depth))
    }
}
