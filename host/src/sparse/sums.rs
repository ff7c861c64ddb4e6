//! Sums along compressed rows.

use std::ops::Range;

use smallvec::SmallVec;
use vcl_generator::Elem;
use vcl_generator::plan::nest::{Level, Op, Order, ValueId};
use vcl_sparse::Pattern;

use crate::lane::Lane;
use crate::memory::{Place, Places, Slot};
use crate::pass::{Action, Pass, Step};
use crate::simd::{prefetch, vectorized};

/// The most terms that are added before they are settled into a compensated total.
const CHAIN: usize = 512;

/// How many entries ahead a row asks for the matrix. Short rows defeat the processor's own prefetching.
const AHEAD: usize = 256;

/// Adds up to [`CHAIN`] terms. They are dealt among `WAYS` sums, two or four, so that additions overlap.
#[inline(always)]
fn chain<T: Lane, const WAYS: usize>(terms: Range<usize>, add: &impl Fn(T, usize) -> T) -> T {
    let (mut at, mut sums) = (terms.start, [T::ZERO; WAYS]);
    while at + 4 <= terms.end {
        for nth in 0..4 {
            sums[nth % WAYS] = add(sums[nth % WAYS], at + nth);
        }
        at += 4;
    }
    // A loop up to the end would be vectorized for a length that it never has.
    for nth in 0..3 {
        if at + nth >= terms.end {
            break;
        }
        sums[nth % WAYS] = add(sums[nth % WAYS], at + nth);
    }
    sums[1..].iter().fold(sums[0], |total, &sum| total.add(sum))
}

/// Adds up some terms. `add` gives a sum with one more.
#[inline(always)]
pub(super) fn total<T: Lane, const WAYS: usize>(
    terms: Range<usize>,
    add: &impl Fn(T, usize) -> T,
) -> T {
    if terms.end <= terms.start + CHAIN {
        return chain::<T, WAYS>(terms, add);
    }
    let (mut total, mut lost) = (T::ZERO, T::ZERO);
    for terms in crate::pieces(terms, CHAIN) {
        (total, lost) = total.add_keeping_loss(chain::<T, WAYS>(terms, add).add(lost));
    }
    total
}

/// The array of entries and the value of columns that a sum's step multiplies, if both lie in memory in
/// the sum's own type.
fn plain_factors(
    pass: &Pass,
    memory: &Places<'_>,
    sum: ValueId,
    step: &Step,
) -> Option<[Place; 2]> {
    let body = memory.body();
    let args = <[usize; 2]>::try_from(&step.args[..]).ok()?;
    let [Action::Compute(entry), Action::Read(column)] = args.map(|arg| pass.steps[arg].action)
    else {
        return None;
    };
    let Op::Gather { array, offset, .. } = body[entry].op else {
        return None;
    };
    let is_plain = body[offset].op == Op::Entry(Order::Rows)
        && [sum, column].map(|id| body[id].level) == [Level::Row, Level::Col];
    let places =
        is_plain.then(|| [Slot::Array(array), Slot::Value(column)].map(|it| memory.place(it)));
    places.filter(|places| places.iter().all(|place| place.elem == body[sum].elem))
}

/// Computes some rows' sums if all are plain products with a vector, and says whether they are.
pub(super) fn multiply_plainly(
    pass: &Pass,
    memory: &Places<'_>,
    pattern: &Pattern,
    rows: Range<usize>,
) -> bool {
    let sums = pass.steps.iter().filter_map(|step| match step.action {
        Action::Reduce(sum) => Some(plain_factors(pass, memory, sum, step).map(|it| (sum, it))),
        _ => None,
    });
    let sums: Option<SmallVec<[_; 2]>> = sums.collect();
    let Some(sums) = sums.filter(|sums| !sums.is_empty()) else {
        return false;
    };
    for (sum, factors) in sums {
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
    let (values, strides) = (values.origin::<T>(), [vector.strides[1], out.strides[0]]);
    let (vector, out) = (
        vector.origin::<T>(),
        out.origin::<T>().wrapping_add(rows.start * strides[1]),
    );
    // The loop takes its pointers by value, since its stores could otherwise be thought to change them.
    vectorized::<T>(
        #[inline(always)]
        move |fused| {
            let run = std::convert::identity(
                #[inline(always)]
                move |stride: usize| {
                    let add = move |sum: T, entry: usize| {
                        // SAFETY: the caller's places cover the entries and their columns.
                        unsafe {
                            (*values.add(entry)).mul_add(
                                *vector.add(*columns.add(entry) as usize * stride),
                                sum,
                                fused,
                            )
                        }
                    };
                    let (mut start, mut out) = (starts[0] as usize, out);
                    for &end in &starts[1..] {
                        prefetch(values.wrapping_add(start + AHEAD));
                        prefetch(columns.wrapping_add(start + AHEAD));
                        // SAFETY: the caller's place covers these rows.
                        unsafe { out.write(total::<T, 2>(start..end as usize, &add)) };
                        (start, out) = (end as usize, out.wrapping_add(strides[1]));
                    }
                },
            );
            // A contiguous vector gets a copy of the loop with no multiplication by its stride.
            match strides[0] {
                1 => run(1),
                stride => run(stride),
            }
        },
    );
}
