//! Reductions of tiles into partial results.

use vcl_generator::Elem;
use vcl_generator::plan::nest::{Level, Op, ValueId};
use vcl_generator::program::Reduction;

use crate::Region;
use crate::lane::{Lane, with_number};
use crate::memory::{Places, Slot};
use crate::simd::vectorized;
use crate::tile::{Extent, Tile};

/// A reduction's value over nothing.
fn identity<T: Lane>(op: Reduction) -> T {
    match op {
        Reduction::Sum => T::ZERO,
        Reduction::Min | Reduction::ArgMin => T::GREATEST,
        Reduction::Max | Reduction::ArgMax => T::LEAST,
    }
}

/// Sets `len` results to their value over nothing.
///
/// # Safety
///
/// `results` is room for them, in this type.
pub(crate) unsafe fn start(op: Reduction, elem: Elem, results: *mut u8, len: usize) {
    with_number!(elem, T => {
        let identity = identity::<T>(op);
        // SAFETY: passed on from the caller.
        (0..len).for_each(|at| unsafe { results.cast::<T>().add(at).write(identity) });
    });
}

/// The running results of one reduction over a region. They are contiguous: one for each of
/// its rows, one for each column, or one in all.
#[derive(Clone, Copy)]
struct Partials {
    op: Reduction,
    /// The type of the operand.
    elem: Elem,
    level: Level,
    values: *mut u8,
    /// Null unless the reduction is `argmin` or `argmax`.
    indices: *mut u64,
}

impl Partials {
    fn of(memory: &Places<'_>, id: ValueId, at: &Region) -> Self {
        let body = memory.body();
        let Op::Reduce { op, value, .. } = body[id].op else {
            unreachable!("only reductions have partial results");
        };
        let own = memory.place(Slot::Value(id)).start(at);
        let (values, indices) = match op {
            Reduction::ArgMin | Reduction::ArgMax => {
                (memory.place(Slot::Extreme(id)).start(at), own.cast())
            }
            _ => (own, std::ptr::null_mut()),
        };
        Self {
            op,
            elem: body[value].elem,
            level: body[id].level,
            values,
            indices,
        }
    }

    /// Whether an `argmin` or `argmax` prefers a value to the best of those before it.
    #[inline(always)]
    fn prefers<T: Lane>(self, value: T, best: T) -> bool {
        let beats = match self.op {
            Reduction::ArgMin => value < best,
            _ => value > best,
        };
        beats || value.is_nan() && !best.is_nan()
    }

    /// Offers result `k` of an `argmin` or `argmax` a value that follows all it has seen.
    /// If none beats the identity, then all equal it, and the initial index 0 is right.
    #[inline(always)]
    unsafe fn offer<T: Lane>(self, k: usize, value: T, index: u64) {
        // SAFETY: the caller keeps `k` within the region.
        unsafe {
            let best = self.values.cast::<T>().add(k);
            if self.prefers(value, *best) {
                *best = value;
                *self.indices.add(k) = index;
            }
        }
    }

    /// Offers each element of a tile, which has this type and contiguous rows over the region.
    unsafe fn locate<T: Lane>(self, tile: Tile, at: &Region) {
        if self.level != Level::Col && at.cols.len() >= WIDE {
            // SAFETY: passed on from the caller.
            return unsafe { self.locate_by_rows::<T>(tile, at) };
        }
        for (i, row) in at.rows.clone().enumerate() {
            for (j, col) in at.cols.clone().enumerate() {
                let (k, index) = match self.level {
                    Level::Row => (i, col),
                    Level::Col => (j, row),
                    _ => (0, row + col),
                };
                // SAFETY: the position lies within the region.
                unsafe { self.offer(k, *tile.row::<T>(i).add(j), index as u64) };
            }
        }
    }

    /// [`Partials::locate`] for long rows. It finds each row's extreme with vectors, and only
    /// then where that first occurs.
    unsafe fn locate_by_rows<T: Lane>(self, tile: Tile, at: &Region) {
        let width = at.cols.len();
        for band in super::pieces(0..at.rows.len(), BAND) {
            let mut extremes = [identity::<T>(self.op); BAND];
            let reducer = Self {
                op: match self.op {
                    Reduction::ArgMin => Reduction::Min,
                    _ => Reduction::Max,
                },
                level: Level::Row,
                values: extremes.as_mut_ptr().cast(),
                ..self
            };
            let height = band.len();
            // SAFETY: the band lies within the region, and there is an extreme for each of its rows.
            unsafe {
                reducer.combine::<T>(tile.below::<T>(band.start), Extent { height, width });
                for (i, extreme) in band.zip(extremes) {
                    let (k, first) = match self.level {
                        Level::Row => (i, at.cols.start),
                        _ => (0, at.rows.start + i + at.cols.start),
                    };
                    if self.prefers(extreme, *self.values.cast::<T>().add(k)) {
                        let j = position(std::slice::from_raw_parts(tile.row(i), width), extreme);
                        self.offer(k, extreme, (first + j) as u64);
                    }
                }
            }
        }
    }

    /// Takes in a tile, which has this type and extent, and contiguous rows.
    unsafe fn combine<T: Lane>(self, a: Tile, extent: Extent) {
        // SAFETY: `fold` stays within the extent.
        unsafe {
            let at = move |i, j| *a.row::<T>(i).add(j);
            match self.op {
                Reduction::Min => {
                    self.fold(extent, T::lesser, move |x, i, j, _| x.lesser(at(i, j)))
                }
                Reduction::Max => {
                    self.fold(extent, T::greater, move |x, i, j, _| x.greater(at(i, j)));
                }
                _ => self.fold(extent, T::add, move |x, i, j, _| x.add(at(i, j))),
            }
        }
    }

    /// Sums the products of two tiles such as [`Partials::combine`] takes. `b` may be a splat.
    unsafe fn add_products<T: Lane>(self, a: Tile, b: Tile, extent: Extent) {
        // SAFETY: `fold` stays within the extent.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if self.level == Level::Row
                && !b.splat
                && crate::matvec::add_to(self.elem, self.values, [a, b], extent)
            {
                return;
            }
            let at = |tile: Tile, i, j| *tile.row::<T>(i).add(j);
            if b.splat {
                self.fold(extent, T::add, move |sum, i, j, fused| {
                    at(a, i, j).mul_add(at(b, i, 0), sum, fused)
                });
            } else {
                self.fold(extent, T::add, move |sum, i, j, fused| {
                    at(a, i, j).mul_add(at(b, i, j), sum, fused)
                });
            }
        }
    }

    /// Takes in a tile. `step` adds the element at a row and column to a running result, and
    /// `join` adds two running results.
    unsafe fn fold<T: Lane>(
        self,
        extent: Extent,
        join: impl Fn(T, T) -> T + Copy,
        step: impl Fn(T, usize, usize, bool) -> T + Copy,
    ) {
        let (results, identity) = (self.values.cast::<T>(), identity::<T>(self.op));
        vectorized::<T>(
            #[inline(always)]
            move |fused| {
                let step = move |x, i, j| step(x, i, j, fused);
                let fold = Fold {
                    identity,
                    join,
                    step,
                };
                // SAFETY: there is a result for each column, for each row, or one in all.
                unsafe {
                    match self.level {
                        Level::Col => fold.columns(extent, results),
                        level => fold.rows(extent, results, usize::from(level == Level::Row)),
                    }
                }
            },
        );
    }
}

/// Where a row first has a value that it is known to hold. Any NaN counts as that NaN.
fn position<T: Lane>(row: &[T], value: T) -> usize {
    let matches = move |x: T| (x == value) | x.is_nan();
    let mut start = 0;
    vectorized::<T>(
        #[inline(always)]
        |_| {
            let lacks = |chunk: &&[T; WIDE]| !chunk.iter().fold(false, |any, &x| any | matches(x));
            start = WIDE * row.as_chunks::<WIDE>().0.iter().take_while(lacks).count();
        },
    );
    start + row[start..].iter().take_while(|&&x| !matches(x)).count()
}

/// Elements in a vector register, and in as many as hide the latency of adding.
const NARROW: usize = 8;
const WIDE: usize = 32;
/// Rows that are reduced together.
pub(crate) const BAND: usize = 4;

/// A reduction's loops, over lanes that the compiler keeps in vector registers.
struct Fold<T, J, S> {
    identity: T,
    join: J,
    step: S,
}

impl<T: Lane, J: Fn(T, T) -> T, S: Fn(T, usize, usize) -> T> Fold<T, J, S> {
    #[inline(always)]
    fn advance<const N: usize>(&self, lanes: &mut [T; N], i: usize, j: usize) {
        let mut k = 0;
        while k < N {
            lanes[k] = (self.step)(lanes[k], i, j + k);
            k += 1;
        }
    }

    /// Reduces `R` rows from `i` on together, each in `N` lanes.
    #[inline(always)]
    fn band<const R: usize, const N: usize>(&self, i: usize, width: usize) -> [T; R] {
        let (mut results, mut j) = ([self.identity; R], 0);
        if width >= N {
            let mut lanes = [[self.identity; N]; R];
            while j + N <= width {
                for (r, lanes) in lanes.iter_mut().enumerate() {
                    self.advance(lanes, i + r, j);
                }
                j += N;
            }
            // Hidden from the optimiser, which would else shuffle lanes inside the loop to
            // suit the joins that follow it.
            for (result, lanes) in results.iter_mut().zip(&std::hint::black_box(lanes)) {
                let mut quad = [lanes[0], lanes[1], lanes[2], lanes[3]];
                for k in 4..N {
                    quad[k % 4] = (self.join)(quad[k % 4], lanes[k]);
                }
                let ([a, b, c, d], join) = (quad, &self.join);
                *result = join(join(a, c), join(b, d));
            }
        }
        for j in j..width {
            for (r, result) in results.iter_mut().enumerate() {
                *result = (self.step)(*result, i + r, j);
            }
        }
        results
    }

    /// Takes several rows at once where it can, since memory serves several streams faster.
    #[inline(always)]
    unsafe fn rows(&self, extent: Extent, results: *mut T, stride: usize) {
        let add = |i: usize, value| {
            // SAFETY: the caller has a result at this stride for each row.
            let result = unsafe { &mut *results.add(i * stride) };
            *result = (self.join)(*result, value);
        };
        let banded = extent.height / BAND * BAND;
        for i in (0..banded).step_by(BAND) {
            let band = self.band::<BAND, { WIDE / 2 }>(i, extent.width);
            (0..BAND).for_each(|r| add(i + r, band[r]));
        }
        for i in banded..extent.height {
            add(i, self.band::<1, WIDE>(i, extent.width)[0]);
        }
    }

    #[inline(always)]
    unsafe fn columns(&self, extent: Extent, results: *mut T) {
        // SAFETY: the caller has a result for each column.
        let results = unsafe { std::slice::from_raw_parts_mut(results, extent.width) };
        let j = self.strips::<WIDE>(extent.height, results, 0);
        let j = self.strips::<NARROW>(extent.height, results, j);
        let j = self.strips::<{ NARROW / 2 }>(extent.height, results, j);
        self.strips::<1>(extent.height, results, j);
    }

    /// Reduces whole strips of `N` columns from `j` on, and tells where they end.
    #[inline(always)]
    fn strips<const N: usize>(&self, height: usize, results: &mut [T], mut j: usize) -> usize {
        for strip in results[j..].as_chunks_mut::<N>().0 {
            let mut lanes = [self.identity; N];
            for i in 0..height {
                self.advance(&mut lanes, i, j);
            }
            for k in 0..N {
                strip[k] = (self.join)(strip[k], lanes[k]);
            }
            j += N;
        }
        j
    }
}

/// Sets a reduction to its value over nothing.
///
/// # Safety
///
/// Its places cover the region, which has its level, and no other thread is using them there.
pub(crate) unsafe fn clear(memory: &Places<'_>, id: ValueId, at: &Region) {
    let (partials, count) = (Partials::of(memory, id, at), at.extent().area());
    // SAFETY: passed on from the caller.
    unsafe {
        start(partials.op, partials.elem, partials.values, count);
        if !partials.indices.is_null() {
            partials.indices.write_bytes(0, count);
        }
    }
}

/// Adds the results in `later` to those in `memory`.
///
/// # Safety
///
/// As for [`clear`], in both memories.
pub(crate) unsafe fn merge(memory: &Places<'_>, later: &Places<'_>, id: ValueId, at: &Region) {
    let [mut partials, later] = [memory, later].map(|memory| Partials::of(memory, id, at));
    let extent = Extent {
        height: 1,
        width: at.extent().area(),
    };
    partials.level = Level::Col;
    // SAFETY: passed on from the caller.
    unsafe {
        with_number!(partials.elem, T => if partials.indices.is_null() {
            partials.combine::<T>(Tile::dense(later.values, extent), extent);
        } else {
            for k in 0..extent.width {
                partials.offer(k, *later.values.cast::<T>().add(k), *later.indices.add(k));
            }
        });
    }
}

/// Adds a tile, or the products of two, to a reduction.
///
/// # Safety
///
/// As for [`clear`]. The tiles have the operand's type and the region's extent, and each of
/// `spares` is separate room for one.
pub(crate) unsafe fn accumulate(
    memory: &Places<'_>,
    id: ValueId,
    at: &Region,
    args: &[Tile],
    spares: [*mut u8; 3],
) {
    let (partials, mut extent) = (Partials::of(memory, id, at), at.extent());
    let (a, b) = match *args {
        [a, b] if a.splat => (b, Some(a)),
        [a, b] => (a, Some(b)),
        _ => (args[0], None),
    };
    // SAFETY: passed on from the caller.
    unsafe {
        let a = a.spread(partials.elem, extent, spares[0]);
        if partials.level == Level::Uniform {
            extent = extent.flattened(&[a, b.unwrap_or(a)]);
        }
        match (b, partials.elem) {
            (Some(b), Elem::F32) => partials.add_products::<f32>(a, b, extent),
            (Some(b), _) => partials.add_products::<f64>(a, b, extent),
            (None, elem) if partials.indices.is_null() => {
                with_number!(elem, T => partials.combine::<T>(a, extent));
            }
            (None, elem) => with_number!(elem, T => partials.locate::<T>(a, at)),
        }
    }
}
