//! Loads and stores at computed offsets, and the report of an index that is out of range.

use std::sync::atomic::{AtomicU64, Ordering};

use half::{bf16, f16};
use vcl_generator::Elem;

use crate::Region;
use crate::lane::with_bits;
use crate::memory::Place;
use crate::tile::{self, Extent, Tile};

/// Rows of this many elements repay a copy each.
const LONG_ROW: usize = 8;

/// An element of a tile.
///
/// # Safety
///
/// The tile has this type, and this row and column.
pub(crate) unsafe fn element<T: Copy>(tile: Tile, i: usize, j: usize) -> T {
    // SAFETY: passed on from the caller.
    unsafe { tile.row::<T>(i).add(j * usize::from(!tile.splat)).read() }
}

/// Calls `visit` with each position of a tile.
#[inline(always)]
pub(crate) fn each(Extent { height, width }: Extent, mut visit: impl FnMut(usize, usize)) {
    if width == 1 {
        return (0..height).for_each(|i| visit(i, 0));
    }
    for i in 0..height {
        (0..width).for_each(|j| visit(i, j));
    }
}

/// The address of a place's element, moved on by its offset.
///
/// # Safety
///
/// `offsets` is a `u64` tile that has this row and column.
#[inline(always)]
pub(crate) unsafe fn address<S>(place: Place, offsets: Tile, i: usize, j: usize) -> *mut S {
    // SAFETY: passed on from the caller.
    let offset = unsafe { element::<u64>(offsets, i, j) } as usize;
    let distance = i * place.strides[0] + j * place.strides[1];
    place
        .origin::<S>()
        .wrapping_add(distance)
        .wrapping_add(offset)
}

/// Reads a region of a place to `out`, in its compute type, with zeros where `guard` does not hold.
///
/// # Safety
///
/// The tiles cover the region, and wherever the guard holds, the place has that element. `out` is
/// separate room for a tile.
pub(crate) unsafe fn gather(
    place: Place,
    at: &Region,
    offsets: Tile,
    guard: Option<Tile>,
    out: *mut u8,
) {
    unsafe fn run<S: Copy, T: Default>(
        (place, extent, offsets, guard): (Place, Extent, Tile, Option<Tile>),
        out: *mut u8,
        widen: impl Fn(S) -> T,
    ) {
        // SAFETY: passed on from the caller.
        each(extent, |i, j| unsafe {
            let value = match guard.is_none_or(|guard| element::<u8>(guard, i, j) != 0) {
                true => widen(address::<S>(place, offsets, i, j).read()),
                false => T::default(),
            };
            out.cast::<T>().add(i * extent.width + j).write(value);
        });
    }
    if offsets.splat && guard.is_none_or(|guard| guard.splat) && at.cols.len() >= LONG_ROW {
        // SAFETY: passed on from the caller.
        return unsafe { gather_rows(place, at, offsets, guard, out) };
    }
    let from = (place.at_corner(at), at.extent(), offsets, guard);
    // SAFETY: passed on from the caller.
    unsafe {
        match place.elem {
            Elem::F16 => run(from, out, f16::to_f32),
            Elem::Bf16 => run(from, out, bf16::to_f32),
            elem => with_bits!(elem, T => run(from, out, |bits: T| bits)),
        }
    }
}

/// [`gather`], where each row has one offset and one guard.
unsafe fn gather_rows(place: Place, at: &Region, offsets: Tile, guard: Option<Tile>, out: *mut u8) {
    let bytes = at.cols.len() * place.elem.compute().bytes();
    for (i, row) in at.rows.clone().enumerate() {
        let (rows, cols) = (row..row + 1, at.cols.clone());
        // SAFETY: passed on from the caller.
        unsafe {
            let from = place.moved(element::<u64>(offsets, i, 0) as usize, place.strides);
            match guard.is_none_or(|guard| element::<u8>(guard, i, 0) != 0) {
                true => tile::gather(from, &Region { rows, cols }, out.add(i * bytes)),
                false => out.add(i * bytes).write_bytes(0, bytes),
            }
        }
    }
}

/// Writes a tile of a place's compute type over a region of it, but for where `guard` does not hold.
///
/// # Safety
///
/// The tiles cover the region, and the place has each such element, which no other thread is using.
pub(crate) unsafe fn scatter(
    place: Place,
    at: &Region,
    offsets: Tile,
    guard: Option<Tile>,
    values: Tile,
) {
    unsafe fn run<T: Copy, S>(
        (place, extent, offsets, guard): (Place, Extent, Tile, Option<Tile>),
        values: Tile,
        narrow: impl Fn(T) -> S,
    ) {
        let is_by_rows = offsets.splat && guard.is_none_or(|guard| guard.splat);
        let (starts, run) = match is_by_rows && !values.splat && place.strides[1] == 1 {
            true => (extent.only([true, false]), extent.width),
            false => (extent, 1),
        };
        // SAFETY: passed on from the caller.
        each(starts, |i, j| unsafe {
            if guard.is_none_or(|guard| element::<u8>(guard, i, j) != 0) {
                let from = values.row::<T>(i).add(j * usize::from(!values.splat));
                let to = address::<S>(place, offsets, i, j);
                (0..run).for_each(|n| to.add(n).write(narrow(from.add(n).read())));
            }
        });
    }
    let to = (place.at_corner(at), at.extent(), offsets, guard);
    // SAFETY: passed on from the caller.
    unsafe {
        match place.elem {
            Elem::F16 => run(to, values, f16::from_f32),
            Elem::Bf16 => run(to, values, bf16::from_f32),
            elem => with_bits!(elem, T => run(to, values, |bits: T| bits)),
        }
    }
}

/// Writes `code` to `word` unless a mask holds over all of a region.
///
/// # Safety
///
/// The tiles cover the region, and `word` is a `u64` that is only written atomically meanwhile.
pub(crate) unsafe fn check(word: Place, at: &Region, holds: Tile, code: Tile) {
    let mut all = true;
    let distinct = at.extent().only(holds.varies());
    // SAFETY: passed on from the caller.
    unsafe {
        each(distinct, |i, j| all &= element::<u8>(holds, i, j) != 0);
        if !all {
            AtomicU64::from_ptr(word.start(at).cast())
                .store(element(code, 0, 0), Ordering::Relaxed);
        }
    }
}
