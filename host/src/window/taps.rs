//! Sums of shifted views of one array, each with one weight for the whole patch: filters and pooling.
//!
//! The terms are collected, and then read from one copy of all that they reach, with zeros beyond its
//! borders. Rows of the copy follow one another, so a term is a single run of it, and the sums stay in registers.

use std::ops::Range;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use crate::Region;
use crate::lane::Lane;
use crate::memory::{Line, Place};
use crate::simd::vectorized;
use crate::tile::{self, Extent};

/// The most cells of the copy for each of the patch's.
const MAX_GROWTH: usize = 4;

/// Rows and columns, counted from the corner of the first term's patch.
type Rectangle = [Range<isize>; 2];

/// One term.
pub(super) struct Tap {
    /// Its rows are contiguous.
    pub place: Place,
    /// Where it may be read. Elsewhere it is zero.
    pub inside: Region,
    pub weight: f64,
}

/// How some terms lie in one copy.
struct Halo {
    /// The corner of each term's patch.
    corners: Vec<[isize; 2]>,
    whole: Rectangle,
    readable: Rectangle,
}

fn enclosing(all: impl Iterator<Item = Rectangle>) -> Option<Rectangle> {
    all.reduce(|a, b| [0, 1].map(|at| a[at].start.min(b[at].start)..a[at].end.max(b[at].end)))
}

fn is_empty(rectangle: &Rectangle) -> bool {
    rectangle.iter().any(Range::is_empty)
}

fn placed(region: &Region, corner: [isize; 2]) -> Rectangle {
    let moved = |range: &Range<usize>, by| by + range.start as isize..by + range.end as isize;
    [
        moved(&region.rows, corner[0]),
        moved(&region.cols, corner[1]),
    ]
}

impl Halo {
    /// `None` if the terms lie far apart, or disagree about the borders. One term always has a halo.
    fn of(taps: &[Tap], extent: Extent) -> Option<Self> {
        let Place { strides, elem, .. } = taps[0].place;
        let (pitch, most) = (strides[0] as isize, (MAX_GROWTH * extent.area()) as isize);
        let mut corners = vec![[0, 0]];
        for pair in taps.windows(2) {
            let [from, to] = [0, 1].map(|at| pair[at].place.origin::<u8>().addr());
            let distance = to.wrapping_sub(from).cast_signed() / elem.bytes() as isize;
            let down = distance
                .checked_add(pitch / 2)?
                .checked_div_euclid(pitch)
                .unwrap_or(0);
            let ([row, col], across) = (corners[corners.len() - 1], distance - down * pitch);
            if pair[1].place.strides != strides || down.abs().max(across.abs()) > most {
                return None;
            }
            corners.push([row + down, col + across]);
        }
        let patches = || corners.iter().map(|&at| placed(&extent.region(), at));
        let insides = || {
            taps.iter()
                .zip(&corners)
                .map(|(tap, &at)| placed(&tap.inside, at))
        };
        let read = || insides().filter(|inside| !is_empty(inside));
        let (whole, readable) = (enclosing(patches())?, enclosing(read()).unwrap_or_default());
        let agrees = |(patch, inside): (Rectangle, Rectangle)| {
            let shared = [0, 1].map(|at| {
                patch[at].start.max(readable[at].start)..patch[at].end.min(readable[at].end)
            });
            shared == inside || is_empty(&shared) && is_empty(&inside)
        };
        // If terms read its first and last elements, all of it lies within the array.
        let is_spanned = is_empty(&readable)
            || read().any(|it| (0..2).all(|at| it[at].start == readable[at].start))
                && read().any(|it| (0..2).all(|at| it[at].end == readable[at].end));
        let is_compact = whole[0].len().saturating_mul(whole[1].len()) <= most as usize;
        (is_compact && is_spanned && patches().zip(insides()).all(agrees)).then_some(Self {
            corners,
            whole,
            readable,
        })
    }
}

/// Adds terms to the dense sums of a patch, `N` at a time. `weight` gives a weight its own type back.
///
/// # Safety
///
/// Each term's place has elements of `T` wherever it may be read, and nothing else refers to the sums.
pub(super) unsafe fn add<T: Lane, const N: usize>(
    taps: &[Tap],
    weight: fn(f64) -> T,
    (sums, extent): (*mut T, Extent),
    room: &mut Vec<Line>,
) {
    let Some(Halo {
        corners,
        whole,
        readable,
    }) = Halo::of(taps, extent)
    else {
        let (first, second) = taps.split_at(taps.len() / 2);
        // SAFETY: passed on from the caller.
        let half = |taps| unsafe { add::<T, N>(taps, weight, (sums, extent), room) };
        return [first, second].into_iter().for_each(half);
    };
    let [height, width] = whole.each_ref().map(|range| range.len());
    let ([top, left], place) = (whole.map(|range| range.start), taps[0].place);
    let within = |at: usize, first: isize| match is_empty(&readable) {
        true => 0..0,
        false => (readable[at].start - first) as usize..(readable[at].end - first) as usize,
    };
    let inside = Region {
        rows: within(0, top),
        cols: within(1, left),
    };
    let corner = (top * place.strides[0] as isize + left).cast_unsigned();
    let start = |[row, col]: [isize; 2]| (row - top) as usize * width + (col - left) as usize;
    let terms = Vec::from_iter(
        taps.iter()
            .zip(corners)
            .map(|(tap, at)| (start(at), weight(tap.weight))),
    );
    let (copied, summed) = (
        height * width + N,
        ((extent.height - 1) * width + extent.width).next_multiple_of(N),
    );
    room.reserve_exact(Line::holding((copied + summed) * size_of::<T>()));
    let first = room.as_mut_ptr().cast::<T>();
    // SAFETY: the room holds the copy, a run of zeros after it, and the runs' sums.
    let (copy, runs) = unsafe {
        let all = Extent { height, width };
        tile::gather_inside(
            place.moved(corner, place.strides),
            &inside,
            all,
            first.cast(),
        );
        first.add(all.area()).write_bytes(0, N);
        (from_raw_parts(first, copied), first.add(copied))
    };
    vectorized::<T>(
        #[inline(always)]
        |fused| {
            for at in (0..summed).step_by(N) {
                let mut run = [T::ZERO; N];
                for &(start, weight) in &terms {
                    let elements = &copy[at + start..][..N];
                    (0..N).for_each(|n| run[n] = elements[n].mul_add(weight, run[n], fused));
                }
                // SAFETY: as above.
                unsafe { runs.add(at).cast::<[T; N]>().write(run) };
            }
            for i in 0..extent.height {
                // SAFETY: the runs cover each row, and so do the caller's sums.
                let (sums, terms) = unsafe {
                    let sums = from_raw_parts_mut(sums.add(i * extent.width), extent.width);
                    (sums, from_raw_parts(runs.add(i * width), extent.width))
                };
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, &term)| *sum = sum.add(term));
            }
        },
    );
}
