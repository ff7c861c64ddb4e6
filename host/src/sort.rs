//! Stable sorts of one row.

use std::hint::select_unpredictable;

use rayon::prelude::*;

use crate::TASK;
use crate::lane::Lane;

/// A radix sort makes a pass for each byte of a key, and each pass needs this many elements to repay it.
const ELEMENTS_PER_PASS: usize = 32;
/// A long row is dealt by its leading bits into buckets that fit in cache, of about this length.
const BUCKET: usize = 2048;
const MAX_DIGIT_BITS: u32 = 11;
/// The most parts of a row that are dealt side by side.
const MAX_PARTS: usize = 64;

pub(crate) trait Key: Ord + Into<u64> + Send + Sync + radsort::Key {}

impl Key for u32 {}
impl Key for u64 {}

/// A number with an unsigned key, whose order is that of a sort.
pub(crate) trait Keyed: Lane {
    type Key: Key;

    /// Both zeros have one key, and every NaN has the greatest.
    fn key(self, descending: bool) -> Self::Key;
}

macro_rules! keyed {
    ($($ty:ty: $key:ty = |$value:ident, $sign:pat_param| $ascending:expr;)*) => {$(
        impl Keyed for $ty {
            type Key = $key;

            #[inline(always)]
            fn key(self, descending: bool) -> $key {
                let ($value, $sign): (_, $key) = (self, 1 << (<$key>::BITS - 1));
                let key: $key = if descending { !$ascending } else { $ascending };
                select_unpredictable(Lane::is_nan(self), <$key>::MAX, key)
            }
        }
    )*};
}

keyed! {
    f32: u32 = |x, sign| select_unpredictable(x < 0.0, !x.to_bits(), x.to_bits() | sign);
    f64: u64 = |x, sign| select_unpredictable(x < 0.0, !x.to_bits(), x.to_bits() | sign);
    i32: u32 = |x, sign| x as u32 ^ sign;
    i64: u64 = |x, sign| x as u64 ^ sign;
    u32: u32 = |x, _| x;
    u64: u64 = |x, _| x;
}

/// The two rows may be one.
pub(crate) unsafe fn sort<T: Keyed>(descending: bool, from: *const T, to: *mut T, len: usize) {
    // SAFETY: both rows have `len` elements, and nothing else is using the second.
    let row = unsafe {
        std::ptr::copy(from, to, len);
        std::slice::from_raw_parts_mut(to, len)
    };
    sort_by_key(row, move |element| element.key(descending));
}

/// The two rows may be one.
pub(crate) unsafe fn argsort<T: Keyed>(descending: bool, from: *const T, to: *mut u64, len: usize) {
    // SAFETY: the first row has `len` elements.
    let keyed = |at: usize| (unsafe { from.add(at).read() }.key(descending), at as u64);
    let mut pairs: Vec<_> = (0..len).map(keyed).collect();
    sort_by_key(&mut pairs, |&(key, _)| key);
    for (at, (_, position)) in pairs.into_iter().enumerate() {
        // SAFETY: so has the second.
        unsafe { to.add(at).write(position) };
    }
}

/// It uses other threads only for a row that is longer than [`TASK`].
fn sort_by_key<T: Copy + Send + Sync, K: Key>(row: &mut [T], key: impl Fn(&T) -> K + Copy + Sync) {
    if row.len() < ELEMENTS_PER_PASS * size_of::<K>() {
        return row.sort_by_key(key);
    } else if row.len() <= TASK {
        return radsort::sort_by_key(row, key);
    }
    let (bits, part) = (
        move |it: &T| key(it).into(),
        TASK.max(row.len().div_ceil(MAX_PARTS)),
    );
    let first: u64 = bits(&row[0]);
    let differing = |part: &[T]| part.iter().fold(0, |all, it| all | (bits(it) ^ first));
    let differing = row
        .par_chunks(part)
        .map(differing)
        .reduce(|| 0, |a, b| a | b);
    let width = (row.len() / BUCKET).ilog2().min(MAX_DIGIT_BITS);
    let shift = (u64::BITS - differing.leading_zeros()).saturating_sub(width);
    let buckets = deal(row, part, 1 << width, move |it| {
        (bits(it) >> shift) as usize & ((1 << width) - 1)
    });
    if shift > 0 {
        buckets
            .into_par_iter()
            .for_each(|bucket| sort_by_key(bucket, key));
    }
}

/// Sorts a row by a digit, in parts of this length, and gives the elements that have each digit.
fn deal<T: Copy + Send + Sync>(
    row: &mut [T],
    part: usize,
    digits: usize,
    digit: impl Fn(&T) -> usize + Sync,
) -> Vec<&mut [T]> {
    let count = |part: &[T]| {
        let mut counts = vec![0; digits];
        part.iter().for_each(|it| counts[digit(it)] += 1);
        (part.to_vec(), counts, Vec::with_capacity(digits))
    };
    let mut parts: Vec<_> = row.par_chunks(part).map(count).collect();
    let (mut rest, mut totals) = (&mut *row, vec![0; digits]);
    for (digit, total) in totals.iter_mut().enumerate() {
        for (_, counts, places) in &mut parts {
            let own = rest.split_off_mut(..counts[digit]);
            places.push(own.expect("they were counted").iter_mut());
            *total += counts[digit];
        }
    }
    parts.into_par_iter().for_each(|(elements, _, mut places)| {
        for element in elements {
            *places[digit(&element)].next().expect("it was counted") = element;
        }
    });
    let mut rest = row;
    let bucket = |total: usize| rest.split_off_mut(..total).expect("they were counted");
    totals.into_iter().map(bucket).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_row_is_sorted_stably_however_its_keys_crowd() {
        let spreads: [fn(u64) -> u64; 4] = [
            |it| it,
            |it| it % 5,
            |_| 7,
            |it| it >> (it % 16 * 63).min(44),
        ];
        for spread in spreads {
            let keyed = |at: u64| (spread(at.wrapping_mul(0x9e37_79b9_7f4a_7c15)), at);
            let mut row = Vec::from_iter((0..TASK as u64 * 5 / 4).map(keyed));
            let mut expected = row.clone();
            expected.sort_unstable();
            sort_by_key(&mut row, |&(key, _)| key);
            assert!(row == expected);
        }
    }
}
