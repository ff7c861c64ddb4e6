//! Loads and stores at computed offsets, and the report of an index that is out of range.

use std::sync::atomic::{AtomicU64, Ordering};

use half::{bf16, f16};
use vcl_generator::Elem;

use crate::Region;
use crate::lane::with_bits;
use crate::memory::Place;
use crate::tile::Tile;

/// An element of a tile.
///
/// # Safety
///
/// The tile has this type, and this row and column.
pub(crate) unsafe fn element<T: Copy>(tile: Tile, i: usize, j: usize) -> T {
    // SAFETY: passed on from the caller.
    unsafe { tile.row::<T>(i).add(j * usize::from(!tile.splat)).read() }
}

/// Calls `visit` with each position of a region, counted from its corner.
fn each(at: &Region, mut visit: impl FnMut(usize, usize)) {
    for i in 0..at.rows.len() {
        (0..at.cols.len()).for_each(|j| visit(i, j));
    }
}

/// The address of a region's element in a place, moved on by its offset.
///
/// # Safety
///
/// `offsets` is a `u64` tile of the region.
pub(crate) unsafe fn address<S>(
    place: Place,
    at: &Region,
    offsets: Tile,
    i: usize,
    j: usize,
) -> *mut S {
    // SAFETY: passed on from the caller.
    let offset = unsafe { element::<u64>(offsets, i, j) } as usize;
    let distance = i * place.strides[0] + j * place.strides[1];
    place
        .start(at)
        .cast::<S>()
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
        (place, at, offsets, guard): (Place, &Region, Tile, Option<Tile>),
        out: *mut u8,
        widen: impl Fn(S) -> T,
    ) {
        // SAFETY: passed on from the caller.
        each(at, |i, j| unsafe {
            let value = match guard.is_none_or(|guard| element::<u8>(guard, i, j) != 0) {
                true => widen(address::<S>(place, at, offsets, i, j).read()),
                false => T::default(),
            };
            out.cast::<T>().add(i * at.cols.len() + j).write(value);
        });
    }
    let from = (place, at, offsets, guard);
    // SAFETY: passed on from the caller.
    unsafe {
        match place.elem {
            Elem::F16 => run(from, out, f16::to_f32),
            Elem::Bf16 => run(from, out, bf16::to_f32),
            elem => with_bits!(elem, T => run(from, out, |bits: T| bits)),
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
        (place, at, offsets, guard): (Place, &Region, Tile, Option<Tile>),
        values: Tile,
        narrow: impl Fn(T) -> S,
    ) {
        // SAFETY: passed on from the caller.
        each(at, |i, j| unsafe {
            if guard.is_none_or(|guard| element::<u8>(guard, i, j) != 0) {
                address::<S>(place, at, offsets, i, j).write(narrow(element(values, i, j)));
            }
        });
    }
    let to = (place, at, offsets, guard);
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
    // SAFETY: passed on from the caller.
    unsafe {
        each(at, |i, j| all &= element::<u8>(holds, i, j) != 0);
        if !all {
            AtomicU64::from_ptr(word.start(at).cast())
                .store(element(code, 0, 0), Ordering::Relaxed);
        }
    }
}
