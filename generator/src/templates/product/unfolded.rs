//! Finds the elements of an unfolded factor inside a kernel.
//!
//! An element's coordinates are those of its outer position plus those of its depth. So a lane works
//! out the first once, and the second once for all of its loads at a depth.

use crate::Elem;
use crate::kernel::ir::{Builder, INDEX, Ptr, Ty, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Along, Term, Unfolded};

/// A CPU reads runs that may meet a border in vectors of at most this many elements, since one that does
/// is read element by element.
const WIDTH_NEAR_BORDERS: usize = 4;

/// An offset, and then a coordinate for each border.
pub(super) type Coordinates<'k> = Vec<Val<'k>>;

/// An unfolded factor inside a kernel.
#[derive(Clone, Copy)]
pub(super) struct Patches<'k> {
    pub k: &'k Builder,
    pub start: Ptr<'k>,
    pub unfolded: &'k Unfolded<Term>,
}

fn size(term: Term) -> Size {
    match term {
        Term::Zero => Size::Fixed(0),
        Term::One => Size::Fixed(1),
        Term::Input(input) => Size::Input(input),
    }
}

impl<'k> Patches<'k> {
    /// The type of coordinates. In a `u32` they wrap, so a negative one is too large.
    fn elem(self) -> Elem {
        match self.unfolded.is_wide || self.k.target().is_cpu() {
            true => INDEX,
            false => Elem::U32,
        }
    }

    fn number(self, name: &str, term: Term) -> Val<'k> {
        self.k.size(name, &size(term)).convert(self.elem())
    }

    /// Divides a position by an extent. One below 2^31 is multiplied by a reciprocal that is rounded up
    /// to 32 bits, which gives the exact quotient (Granlund and Montgomery, 1994).
    fn quotient(self, position: Val<'k>, extent: Term) -> Val<'k> {
        if self.unfolded.is_wide {
            return position / self.number("extent", extent);
        }
        let shift = size(extent).log2_ceil().plus(31);
        let reciprocal = Size::Fixed(1).shifted_left(&shift).div_ceil(size(extent));
        let [position, reciprocal, shift] = [
            position,
            self.k.size("reciprocal", &reciprocal),
            self.k.size("shift", &shift),
        ]
        .map(|number| number.convert(Elem::U32).convert(Elem::U64));
        ((position * reciprocal) >> shift).convert(self.elem())
    }

    /// The coordinates of the first element.
    pub fn origin(self) -> Coordinates<'k> {
        let origin = self.unfolded.origin.iter();
        origin.map(|&start| self.number("origin", start)).collect()
    }

    /// Some coordinates, moved on by a position in one direction.
    pub fn moved(self, from: &[Val<'k>], along: Along, position: Val<'k>) -> Coordinates<'k> {
        let indices = &self.unfolded.indices[along as usize];
        let mut distances = vec![self.number("step", Term::Zero); from.len()];
        let mut rest = position.convert(self.elem());
        for (at, index) in indices.iter().enumerate() {
            let mut value = rest;
            if at + 1 < indices.len() {
                rest = self.quotient(value, index.extent);
                value = value - rest * self.number("extent", index.extent);
            }
            for (distance, &step) in distances.iter_mut().zip(&index.steps) {
                *distance = *distance + value * self.number("step", step);
            }
        }
        from.iter()
            .zip(distances)
            .map(|(&from, distance)| from + distance)
            .collect()
    }

    /// Where an element lies, and whether it is inside every border. If not, it must not be read.
    pub fn element(self, at: &[Val<'k>]) -> (Ptr<'k>, Val<'k>) {
        let unsigned = if self.elem() == INDEX {
            Elem::U64
        } else {
            Elem::U32
        };
        let is_inside = |(&coordinate, &extent): (&Val<'k>, &Term)| {
            coordinate
                .convert(unsigned)
                .lt(self.number("border", extent).convert(unsigned))
        };
        let borders = at[1..].iter().zip(&self.unfolded.borders).map(is_inside);
        let inside = borders.fold(self.k.always(), |all, each| all & each);
        (self.start.at(at[0].convert(INDEX)), inside)
    }

    /// On a CPU, reads `len` elements in a direction, from the one at `[outer, depth]` on. `put` gets up to
    /// `width` at a time, after the number of the first.
    pub fn read_line(
        self,
        along: Along,
        place: [Val<'k>; 2],
        len: Val<'k>,
        width: usize,
        put: impl Fn(Val<'k>, Val<'k>),
    ) {
        let (k, index) = (self.k, self.unfolded.innermost(along));
        let [across, first] = along.last(place);
        let line = self.moved(&self.origin(), along.other(), across);
        let (extent, end) = (self.number("extent", index.extent), first + len);
        let runs = self.quotient(first, index.extent)..self.quotient(end - 1, index.extent) + 1;
        k.for_unrolled("run", runs, 1, Unroll::By(1), |run| {
            let start = (run * extent).lt(first).select(first, run * extent);
            let len = (run * extent + extent).at_most(end) - start;
            let at = self.moved(&line, along, start);
            self.read_run(along, &at, len, width, |n, values| {
                put(start - first + n, values)
            });
        });
    }

    /// [`Patches::read_line`], within one run of the innermost index.
    fn read_run(
        self,
        along: Along,
        first: &[Val<'k>],
        len: Val<'k>,
        width: usize,
        put: impl Fn(Val<'k>, Val<'k>),
    ) {
        let (k, steps) = (self.k, &self.unfolded.innermost(along).steps);
        let meets_borders = steps[1..].iter().any(|&step| step != Term::Zero);
        let width = if meets_borders {
            width.min(WIDTH_NEAR_BORDERS)
        } else {
            width
        };
        let element = |n: Val<'k>| {
            let moved = |(&first, &step): (&Val<'k>, _)| first + n * self.number("step", step);
            self.element(&Vec::from_iter(first.iter().zip(steps).map(moved)))
        };
        let zeros = |width| k.constant(Ty::new(self.start.elem().compute(), width), 0.0);
        let single = |n: Val<'k>| {
            let (place, inside) = element(n);
            k.branch(inside, || put(n, place.load(1)), || put(n, zeros(1)));
        };
        let whole = len / width * width;
        k.for_step("n", k.index(0)..whole, width, |n| {
            let ((place, inside), (_, last_inside)) = (element(n), element(n + (width - 1)));
            let load = || match steps[0] {
                Term::One => put(n, place.load(width)),
                step => put(n, place.gather(width, self.number("step", step))),
            };
            k.branch(inside & last_inside, load, || match meets_borders {
                true => k.for_unrolled("m", n..n + width, 1, Unroll::By(1), single),
                false => put(n, zeros(width)),
            });
        });
        k.for_unrolled("n", whole..len, 1, Unroll::By(1), single);
    }
}
