//! Scans, and nests with a sort. The work before one and the work after it run as nests of their own, through
//! scratch, unless they only read or write memory whose rows are contiguous.

use rayon::prelude::*;
use vcl_generator::plan::nest::{Array, ArrayType, Axis, Body, Level, Op, Store};
use vcl_generator::program::{LineOp, Sorted};
use vcl_generator::{Binary, Elem, Nest, Storage};

use crate::TASK;
use crate::lane::{Lane, with_number};
use crate::sort::{argsort, sort};

/// The terms of a running sum of floats that are added one after another.
const BLOCK: usize = 256;
/// The blocks that are summed side by side, since each addition waits for the one before it.
const ABREAST: usize = 4;

pub(crate) fn is_parallel(nest: &Nest) -> bool {
    nest.rows.saturating_mul(nest.cols) > TASK
}

/// Contiguous rows.
#[derive(Clone, Copy)]
struct Rows {
    start: *mut u8,
    pitch: usize,
}

// SAFETY: it is only an address, and each task works on rows of its own.
unsafe impl Sync for Rows {}

impl Rows {
    fn of(nest: &Nest, starts: &[*mut u8], array: usize) -> Option<Self> {
        let (ArrayType { elem, level, unit }, place) =
            (nest.body.arrays[array], &nest.arrays[array]);
        (!elem.is_half() && level == Level::Cell && unit == Some(Axis::Col)).then(|| Self {
            start: starts[array].wrapping_add(place.offset * elem.bytes()),
            pitch: place.strides[0],
        })
    }

    /// Room for a nest's cells in the spare capacity of `words`.
    fn scratch(nest: &Nest, elem: Elem, words: &mut Vec<u64>) -> Self {
        words.reserve_exact((nest.rows * nest.cols * elem.bytes()).div_ceil(size_of::<u64>()));
        Self {
            start: words.as_mut_ptr().cast(),
            pitch: nest.cols,
        }
    }

    fn row<T>(&self, row: usize) -> *mut T {
        self.start.cast::<T>().wrapping_add(row * self.pitch)
    }
}

/// The same nest with one more array, which lies in scratch, and with no flags to test.
fn with_scratch(nest: &Nest, elem: Elem, change: impl FnOnce(&mut Body, usize)) -> Nest {
    let (mut body, mut arrays) = (
        Body {
            guards: 0,
            ..Body::clone(&nest.body)
        },
        nest.arrays.clone(),
    );
    body.arrays.push(ArrayType {
        elem,
        level: Level::Cell,
        unit: Some(Axis::Col),
    });
    change(&mut body, arrays.len());
    arrays.push(Array {
        storage: Storage::Temporary(usize::MAX),
        offset: 0,
        strides: [nest.cols, 1],
        batch_strides: Vec::new(),
        indexed: Vec::new(),
        name: "scratch".into(),
    });
    Nest {
        body: body.validate().expect("it is element-wise work"),
        arrays,
        ..nest.clone()
    }
}

/// Carries out a nest with a scan or a sort. `run` carries out an element-wise one.
///
/// # Safety
///
/// As for [`crate::run`].
pub(crate) unsafe fn run(nest: &Nest, starts: &[*mut u8], run: impl Fn(&Nest, &[*mut u8])) {
    let (body, mut words) = (&nest.body, [Vec::new(), Vec::new()]);
    let (id, op, operand) = body.line_op().expect("it has one");
    if nest.rows == 0 || nest.cols == 0 {
        return;
    }
    let source = match body[operand].op {
        Op::Load(array) => Rows::of(nest, starts, array),
        _ => None,
    };
    let source = source.unwrap_or_else(|| {
        let scratch = Rows::scratch(nest, body[operand].elem, &mut words[0]);
        let before = with_scratch(nest, body[operand].elem, |body, array| {
            body.values.truncate(id.0);
            body.stores = vec![Store {
                array,
                value: operand,
                offset: None,
                guard: None,
            }];
        });
        run(&before, &[starts, &[scratch.start]].concat());
        scratch
    });
    let direct = match body.stores[..] {
        [
            Store {
                array,
                value,
                offset: None,
                ..
            },
        ] if value == id => Rows::of(nest, starts, array),
        _ => None,
    };
    let result = direct.unwrap_or_else(|| Rows::scratch(nest, body[id].elem, &mut words[1]));
    let apply = |row: usize| {
        // SAFETY: both have this row, in the types of the operand and of the result.
        unsafe {
            with_number!(body[operand].elem, T => match op {
                LineOp::Scan(op) => scan::<T>(op, source.row(row), result.row(row), nest.cols),
                LineOp::Sort { gives: Sorted::Values, descending } => {
                    sort::<T>(descending, source.row(row), result.row(row), nest.cols);
                }
                LineOp::Sort { descending, .. } => {
                    argsort::<T>(descending, source.row(row), result.row(row), nest.cols);
                }
            });
        }
    };
    match is_parallel(nest) {
        true => (0..nest.rows).into_par_iter().for_each(apply),
        false => (0..nest.rows).for_each(apply),
    }
    if direct.is_none() {
        let after = with_scratch(nest, body[id].elem, |body, array| {
            body.values[id.0].op = Op::Load(array)
        });
        run(&after, &[starts, &[result.start]].concat());
    }
}

/// The two rows may be one.
unsafe fn scan<T: Lane>(op: Binary, from: *const T, to: *mut T, len: usize) {
    /// Writes `finish` of each running value of a range, and gives the last.
    #[inline(always)]
    unsafe fn stretch<T: Copy>(
        (from, to): (*const T, *mut T),
        range: std::ops::Range<usize>,
        combine: impl Fn(T, T) -> T,
        finish: impl Fn(T) -> T,
    ) -> T {
        // SAFETY: the range is not empty, and lies within both rows.
        unsafe {
            let mut running = from.add(range.start).read();
            to.add(range.start).write(finish(running));
            for at in range.start + 1..range.end {
                running = combine(running, from.add(at).read());
                to.add(at).write(finish(running));
            }
            running
        }
    }
    let rows = (from, to);
    // SAFETY: both rows have `len` elements.
    unsafe {
        match op {
            Binary::Mul => _ = stretch(rows, 0..len, T::mul, |it| it),
            Binary::Min => _ = stretch(rows, 0..len, T::lesser, |it| it),
            Binary::Max => _ = stretch(rows, 0..len, T::greater, |it| it),
            _ => {
                let (mut carry, mut lost) = (T::ZERO.neg(), T::ZERO);
                let whole = len - len % (ABREAST * BLOCK);
                let mut sums = vec![[T::ZERO; BLOCK]; ABREAST.min(whole)];
                for start in (0..whole).step_by(ABREAST * BLOCK) {
                    let (mut running, sums) = ([T::ZERO.neg(); ABREAST], &mut sums[..ABREAST]);
                    for at in 0..BLOCK {
                        for (n, (running, sums)) in running.iter_mut().zip(&mut *sums).enumerate() {
                            *running = running.add(from.add(start + n * BLOCK + at).read());
                            sums[at] = *running;
                        }
                    }
                    for (n, sums) in sums.iter().enumerate() {
                        let results =
                            std::slice::from_raw_parts_mut(to.add(start + n * BLOCK), BLOCK);
                        results
                            .iter_mut()
                            .zip(sums)
                            .for_each(|(it, &sum)| *it = carry.add(sum));
                        (carry, lost) = carry.add_keeping_loss(sums[BLOCK - 1].add(lost));
                    }
                }
                for block in crate::pieces(whole..len, BLOCK) {
                    let more = stretch(rows, block, T::add, |it| carry.add(it)).add(lost);
                    (carry, lost) = carry.add_keeping_loss(more);
                }
            }
        }
    }
}
