//! Sums along compressed rows.

use std::ops::Range;

use vcl_generator::Elem;
use vcl_generator::plan::nest::{Level, Op, Order, ValueId};
use vcl_sparse::Pattern;

use crate::lane::Lane;
use crate::memory::{Place, Places, Slot};
use crate::simd::vectorized;

/// The independent sums among which a row's terms are dealt, so that additions overlap.
const WAYS: usize = 4;

/// The most terms that are added before they are settled into a compensated total.
const CHAIN: usize = 512;

/// Adds up some terms. `add` gives a sum with one more.
#[inline(always)]
pub(super) fn total<T: Lane>(terms: Range<usize>, add: &impl Fn(T, usize) -> T) -> T {
    if terms.len() < 2 * WAYS {
        return terms.fold(T::ZERO, add);
    }
    let (mut total, mut lost) = (T::ZERO, T::ZERO);
    for chain in crate::pieces(terms, CHAIN) {
        let (mut sums, whole) = ([T::ZERO; WAYS], chain.end - chain.len() % WAYS);
        for first in (chain.start..whole).step_by(WAYS) {
            for (way, sum) in sums.iter_mut().enumerate() {
                *sum = add(*sum, first + way);
            }
        }
        let sum = sums[0].add(sums[1]).add(sums[2].add(sums[3]));
        let sum = (whole..chain.end).fold(sum, add).add(lost);
        // What rounding loses here joins the next chain.
        let before = total;
        total = before.add(sum);
        let is_finite = total.abs() < T::GREATEST;
        lost = if is_finite {
            sum.sub(total.sub(before))
        } else {
            T::ZERO
        };
    }
    total
}

/// The array of entries and the value of columns that a sum multiplies, if both lie in memory in
/// the sum's own type.
fn plain_factors(memory: &Places<'_>, sum: ValueId) -> Option<[Place; 2]> {
    let body = memory.body();
    let [entry, column] = body.summed_factors(sum)?;
    let Op::Gather { array, offset, .. } = body[entry].op else {
        return None;
    };
    let is_plain = body[offset].op == Op::Entry(Order::Rows) && body[column].level == Level::Col;
    let places =
        is_plain.then(|| [Slot::Array(array), Slot::Value(column)].map(|it| memory.place(it)));
    places.filter(|places| places.iter().all(|place| place.elem == body[sum].elem))
}

/// Computes some rows' sums if all are plain products with a vector, and says whether they are.
pub(super) fn multiply_plainly(memory: &Places<'_>, pattern: &Pattern, rows: Range<usize>) -> bool {
    let body = memory.body();
    let sums = || body.reductions(Level::Row);
    if sums().next().is_none() || !sums().all(|sum| plain_factors(memory, sum).is_some()) {
        return false;
    }
    for sum in sums() {
        let factors = plain_factors(memory, sum).expect("all are plain");
        let out = memory.place(Slot::Value(sum));
        // SAFETY: the places have this type, and cover the entries, the columns and these rows.
        unsafe {
            match out.elem {
                Elem::F32 => multiply::<f32>(pattern, factors, out, rows.clone()),
                _ => multiply::<f64>(pattern, factors, out, rows.clone()),
            }
        }
    }
    true
}

unsafe fn multiply<T: Lane>(
    pattern: &Pattern,
    [values, vector]: [Place; 2],
    out: Place,
    rows: Range<usize>,
) {
    let (columns, starts) = (
        pattern.columns().as_ptr(),
        &pattern.starts()[rows.start..=rows.end],
    );
    let (values, stride, vector) = (
        values.origin::<T>(),
        vector.strides[1],
        vector.origin::<T>(),
    );
    vectorized::<T>(
        #[inline(always)]
        |fused| {
            // SAFETY: the caller's places cover the entries and their columns.
            let add = |sum: T, entry: usize| unsafe {
                let element = *vector.add(*columns.add(entry) as usize * stride);
                (*values.add(entry)).mul_add(element, sum, fused)
            };
            for (row, ends) in rows.zip(starts.windows(2)) {
                let sum = total(ends[0] as usize..ends[1] as usize, &add);
                // SAFETY: the caller's place covers these rows.
                unsafe {
                    out.origin::<T>()
                        .wrapping_add(row * out.strides[0])
                        .write(sum)
                };
            }
        },
    );
}
