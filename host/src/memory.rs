//! Where arrays, and the values that are kept between passes, lie.

use std::mem::MaybeUninit;

use vcl_generator::plan::nest::{Axis, Body, Op, ValueId};
use vcl_generator::program::Reduction;
use vcl_generator::{Elem, Nest, Number};

use crate::{Region, reduce};

/// A cache line of working memory.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Line(MaybeUninit<[u8; 64]>);

impl Line {
    pub const UNINIT: Self = Self(MaybeUninit::uninit());

    /// How many lines hold so many bytes.
    pub const fn holding(bytes: usize) -> usize {
        bytes.div_ceil(size_of::<Self>())
    }
}

/// Strided elements, indexed by position in the whole domain.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// Where `(0, 0)` would be, which may be outside the allocation.
    origin: *mut u8,
    pub elem: Elem,
    pub strides: [usize; 2],
}

// SAFETY: a place is only an address. Tasks write disjoint regions, or places of their own.
unsafe impl Send for Place {}
// SAFETY: as above.
unsafe impl Sync for Place {}

impl Place {
    const NONE: Self = Self {
        origin: std::ptr::null_mut(),
        elem: Elem::Bool,
        strides: [0, 0],
    };

    /// Row-major room for a region in the spare capacity of `lines`.
    pub fn allocate(elem: Elem, region: &Region, lines: &mut Vec<Line>) -> Self {
        let extent = region.extent();
        lines.reserve_exact(Line::holding(extent.area() * elem.bytes()));
        let before = region.rows.start.wrapping_mul(extent.width) + region.cols.start;
        let start = lines.as_mut_ptr().cast::<u8>();
        Self {
            origin: start.wrapping_sub(before.wrapping_mul(elem.bytes())),
            elem,
            strides: [extent.width, 1],
        }
    }

    /// The same memory with no strides, to be reached by offsets from `(0, 0)`.
    pub fn flat(self) -> Self {
        self.moved(0, [0, 0])
    }

    /// The same memory from so many elements on, which may wrap, and under other strides.
    pub fn moved(self, by: usize, strides: [usize; 2]) -> Self {
        Self {
            origin: self.origin.wrapping_add(by.wrapping_mul(self.elem.bytes())),
            strides,
            ..self
        }
    }

    /// The same memory, with `(0, 0)` at a region's corner.
    pub fn at_corner(self, region: &Region) -> Self {
        let origin = self.start(region);
        Self { origin, ..self }
    }

    /// The address of `(0, 0)`, from which the strides lead to elements of this type.
    pub fn origin<T>(self) -> *mut T {
        self.origin.cast()
    }

    /// The address of a region's first element.
    pub fn start(&self, region: &Region) -> *mut u8 {
        let index = region.rows.start * self.strides[0] + region.cols.start * self.strides[1];
        self.origin.wrapping_add(index * self.elem.bytes())
    }
}

/// Something that has a place.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Array(usize),
    Value(ValueId),
    /// The extreme so far of an `argmin` or `argmax`, whose own place has its index.
    Extreme(ValueId),
    /// For each element that a scatter adds floats to, what rounding has lost so far.
    Lost,
}

/// The places that one task sees. It may own some, and borrow the rest from its parent.
pub(crate) struct Places<'a> {
    body: &'a Body,
    places: Vec<Place>,
    owned: Vec<Vec<Line>>,
    /// Zeros behind [`Slot::Lost`], whose pages cost nothing until they are touched.
    lost: Vec<u64>,
}

impl<'a> Places<'a> {
    /// The places of a nest's numbers, and of its arrays for one member of its batch.
    ///
    /// # Safety
    ///
    /// As for [`super::run`], for as long as the memory lives.
    pub unsafe fn new(
        nest: &'a Nest,
        member: usize,
        starts: &[*mut u8],
        inputs: &[Number],
    ) -> Self {
        let body = &*nest.body;
        let mut memory = Self {
            body,
            places: vec![Place::NONE; body.arrays.len() + 2 * body.values.len() + 1],
            owned: Vec::new(),
            lost: Vec::new(),
        };
        for (index, (array, ty)) in nest.arrays.iter().zip(&body.arrays).enumerate() {
            let offset = array.offset + nest.member_offset(index, member);
            memory.places[index] = Place {
                origin: starts[index].wrapping_add(offset * ty.elem.bytes()),
                elem: ty.elem,
                strides: array.strides,
            };
        }
        for (index, value) in body.values.iter().enumerate() {
            let slot = Slot::Value(ValueId(index));
            match value.op {
                Op::Load(array) => memory.set(slot, memory.places[array]),
                Op::Constant(number) => memory.hold(slot, value.elem, number),
                Op::Input(input) => memory.hold(slot, value.elem, inputs[input]),
                _ => {}
            }
        }
        if let Some(store) = body
            .stores
            .first()
            .filter(|_| body.scatter.is_some_and(|it| it.sums))
        {
            let target = memory.places[store.array];
            let len = nest.span(store.array) * usize::from(target.elem.is_float());
            memory.lost = vec![0; (len * target.elem.bytes()).div_ceil(size_of::<u64>())];
            let origin = memory.lost.as_mut_ptr().cast();
            memory.set(Slot::Lost, Place { origin, ..target });
        }
        memory
    }

    pub fn body(&self) -> &'a Body {
        self.body
    }

    pub fn place(&self, slot: Slot) -> Place {
        self.places[self.index(slot)]
    }

    fn index(&self, slot: Slot) -> usize {
        match slot {
            Slot::Array(array) => array,
            Slot::Value(id) => self.body.arrays.len() + 2 * id.0,
            Slot::Extreme(id) => self.body.arrays.len() + 2 * id.0 + 1,
            Slot::Lost => self.places.len() - 1,
        }
    }

    fn set(&mut self, slot: Slot, place: Place) {
        let index = self.index(slot);
        self.places[index] = place;
    }

    /// Gives a slot new room, which repeats along the axes that `varies` leaves out.
    fn allocate(&mut self, slot: Slot, elem: Elem, region: &Region, varies: [bool; 2]) -> *mut u8 {
        let mut lines = Vec::new();
        let mut place = Place::allocate(elem, region, &mut lines);
        place.strides = [0, 1].map(|axis| place.strides[axis] * usize::from(varies[axis]));
        self.owned.push(lines);
        self.set(slot, place);
        place.start(region)
    }

    fn hold(&mut self, slot: Slot, elem: Elem, number: Number) {
        let one = Region {
            rows: 0..1,
            cols: 0..1,
        };
        let start = self.allocate(slot, elem, &one, [false; 2]);
        // SAFETY: that is aligned room for one element of this size.
        unsafe {
            match elem.bytes() {
                1 => start.write(number.bits as u8),
                4 => start.cast::<u32>().write(number.bits as u32),
                _ => start.cast::<u64>().write(number.bits),
            }
        }
    }

    /// The same places, but with new room for these values over a region. Reductions start
    /// from nothing.
    pub fn with_fresh(&self, values: &[ValueId], region: &Region) -> Places<'_> {
        let mut fresh = Places {
            body: self.body,
            places: self.places.clone(),
            owned: Vec::new(),
            lost: Vec::new(),
        };
        for &id in values {
            let value = self.body[id];
            let region = region.at(value.level);
            let varies = [Axis::Row, Axis::Col].map(|axis| value.level.varies(axis));
            fresh.allocate(Slot::Value(id), value.elem, &region, varies);
            if let Op::Reduce { op, value, .. } = value.op {
                if matches!(op, Reduction::ArgMin | Reduction::ArgMax) {
                    fresh.allocate(Slot::Extreme(id), self.body[value].elem, &region, varies);
                }
                // SAFETY: its places were just made, and cover the region.
                unsafe { reduce::clear(&fresh, id, &region) };
            }
        }
        fresh
    }

    /// Takes in the reductions that `later`, made by [`Places::with_fresh`], has of a region
    /// that follows all that this memory has reduced.
    pub fn merge(&self, later: &Places<'_>, reductions: &[ValueId], region: &Region) {
        for &id in reductions {
            // SAFETY: both cover the region, and the tasks that worked on it have ended.
            unsafe { reduce::merge(self, later, id, &region.at(self.body[id].level)) };
        }
    }
}
