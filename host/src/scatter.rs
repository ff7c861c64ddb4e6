//! Adds rows to the places that their indices give, one after another.

use crate::Region;
use crate::indirect::{address, each, element};
use crate::lane::{Lane, with_number};
use crate::memory::Place;
use crate::tile::{Extent, Tile};

/// Adds a term to a sum. A sum of floats is compensated, since it may have any number of terms.
#[inline(always)]
unsafe fn accumulate<T: Lane>(sum: *mut T, lost: *mut T, term: T) {
    // SAFETY: the caller's places hold both.
    unsafe {
        if !T::IS_FLOAT {
            return sum.write(sum.read().add(term));
        }
        (*sum, *lost) = sum.read().add_keeping_loss(term.add(lost.read()));
    }
}

/// Adds a tile to a target. `args` are the terms, their offsets and a guard.
///
/// # Safety
///
/// The tiles cover the region. Wherever the guard holds, the target has that element, and so has the
/// second place if they are floats. No other thread is using them.
pub(crate) unsafe fn add(places: [Place; 2], at: &Region, args: &[Tile]) {
    unsafe fn run<T: Lane>(places: [Place; 2], at: &Region, [terms, offsets, guard]: [Tile; 3]) {
        let is_contiguous =
            offsets.splat && guard.splat && !terms.splat && places[0].strides[1] == 1;
        let height = at.rows.len();
        let (width, run) = if is_contiguous {
            (1, at.cols.len())
        } else {
            (at.cols.len(), 1)
        };
        let places = places.map(|place| place.at_corner(at));
        each(Extent { height, width }, |i, j| {
            // SAFETY: passed on from the caller.
            unsafe {
                if element::<u8>(guard, i, j) != 0 {
                    let [sums, lost] = places.map(|place| address::<T>(place, offsets, i, j));
                    let own = terms.row::<T>(i).add(j * usize::from(!terms.splat));
                    (0..run).for_each(|n| {
                        accumulate(sums.add(n), lost.wrapping_add(n), own.add(n).read())
                    });
                }
            }
        });
    }
    let args = args.try_into().expect("indices from data have a guard");
    // SAFETY: passed on from the caller. The binder sums 16-bit floats in a copy.
    unsafe { with_number!(places[0].elem, T => run::<T>(places, at, args)) }
}
