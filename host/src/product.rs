//! Matrix products, a block of the result at a time.

use std::cell::RefCell;
use std::ops::Range;

use vcl_generator::plan::nest::{Along, Op, ValueId};
use vcl_generator::{Binary, Elem, Nest, Number};

use crate::Region;
#[cfg(target_arch = "x86_64")]
use crate::gemm;
use crate::lane::{Lane, with_number, with_types};
use crate::memory::{Line, Place, Places, Slot};
use crate::tile::{self, Extent};
use crate::unfolded::Patches;

/// The most of the inner dimension that is summed in one task.
pub(crate) const TASK_DEPTH: usize = 4096;
/// The most of it that one step takes, in bytes. A task's part of the right factor then stays in the
/// second-level cache.
const STEP_BYTES: usize = 1024;

/// The most rows of the result in one task.
const TALLEST: usize = 4096;

/// The block of the result that one task takes. Large ones repay packing their factors.
pub(crate) fn task(nest: &Nest) -> Extent {
    let side = match nest.rows.saturating_mul(nest.cols) {
        ..=0x4_0000 => 128,
        0x4_0001..=0x40_0000 => 256,
        _ => 512,
    };
    // A narrow block is taller, so that it still repays the cost of a task.
    let tall = (side * side / nest.cols.clamp(1, side)).min(nest.rows / 16);
    Extent {
        height: tall.clamp(side, TALLEST),
        width: side,
    }
}

/// The array that a nest stores its product in, if it does nothing else and [`multiply`] can
/// write there.
pub(crate) fn destination(nest: &Nest) -> Option<usize> {
    let (body, [store]) = (&nest.body, &nest.body.stores[..]) else {
        return None;
    };
    let (value, array) = (body[store.value], body.arrays[store.array]);
    let is_plain = matches!(value.op, Op::Product { .. }) && value.elem == array.elem;
    (is_plain && nest.arrays[store.array].strides[1] == 1).then_some(store.array)
}

/// A factor's memory, and how it is unfolded from there, if it is.
struct Factor {
    place: Place,
    patches: Option<Patches>,
    adjustments: Vec<(Binary, Place)>,
}

/// Puts a region of a product in a place, whose rows are contiguous.
pub(crate) fn multiply(
    nest: &Nest,
    memory: &Places<'_>,
    value: ValueId,
    out: Place,
    region: &Region,
) {
    let Op::Product { a, b } = nest.body[value].op else {
        unreachable!("a pass's product is one");
    };
    let factors =
        &[(0, a, Along::Depth), (1, b, Along::Outer)].map(|(side, array, along)| Factor {
            adjustments: nest.body.adjustments[side]
                .iter()
                .map(|it| (it.op, memory.place(Slot::Array(it.array))))
                .collect(),
            place: memory.place(Slot::Array(array)),
            patches: nest
                .unfolded_array(array)
                .map(|unfolded| Patches { unfolded, along }),
        });
    // SAFETY: the memory covers the nest's domain, and this task owns `out`.
    unsafe { over_depth(factors, out, region, 0..nest.depth) };
}

/// Sets `out` to the sum over part of the inner dimension, halving long parts.
unsafe fn over_depth(factors: &[Factor; 2], out: Place, region: &Region, depth: Range<usize>) {
    // SAFETY: every part lies within the caller's, and the second half has room of its own.
    unsafe {
        if depth.len() <= TASK_DEPTH {
            return in_steps(factors, out, region, depth);
        }
        let (mut lines, middle) = (Vec::new(), depth.start + depth.len() / 2);
        let later = Place::allocate(out.elem, region, &mut lines);
        rayon::join(
            || over_depth(factors, out, region, depth.start..middle),
            || over_depth(factors, later, region, middle..depth.end),
        );
        with_number!(out.elem, T => for (sums, terms) in rows::<T>(out, region).zip(rows::<T>(later, region)) {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = Lane::add(*sum, *term));
        });
    }
}

/// The rows of a region of a place, which are contiguous and which nothing else refers to.
unsafe fn rows<'a, T: 'a>(place: Place, region: &Region) -> impl Iterator<Item = &'a mut [T]> {
    let (start, Extent { height, width }) = (place.start(region).cast::<T>(), region.extent());
    // SAFETY: the place covers the region.
    let row =
        move |i| unsafe { std::slice::from_raw_parts_mut(start.add(i * place.strides[0]), width) };
    (0..height).map(row)
}

/// Sets a region of a place, whose rows are contiguous, to zero.
unsafe fn clear(place: Place, region: &Region) {
    let (start, extent, bytes) = (place.start(region), region.extent(), place.elem.bytes());
    for i in 0..extent.height {
        // SAFETY: the place covers the region.
        unsafe {
            start
                .add(i * place.strides[0] * bytes)
                .write_bytes(0, extent.width * bytes)
        };
    }
}

/// The parts of the two factors that a region and a part of the inner dimension take.
fn blocks(region: &Region, depth: &Range<usize>) -> [Region; 2] {
    [(&region.rows, depth), (depth, &region.cols)].map(|(rows, cols)| Region {
        rows: rows.clone(),
        cols: cols.clone(),
    })
}

thread_local! {
    /// Room for a copy of each factor's block, and for packed panels.
    static ROOM: RefCell<[Vec<Line>; 3]> = const { RefCell::new([const { Vec::new() }; 3]) };
}

/// Sets `out` to the sum over part of the inner dimension, a step at a time. A factor goes through
/// a row-major copy in its compute type, unless it can be multiplied where it lies.
unsafe fn in_steps(factors: &[Factor; 2], out: Place, region: &Region, depth: Range<usize>) {
    if depth.is_empty() {
        // SAFETY: passed on from the caller.
        return unsafe { clear(out, region) };
    }
    let mut room = ROOM.try_with(RefCell::take).unwrap_or_default();
    let most = STEP_BYTES / out.elem.bytes();
    let step = depth.len().div_ceil(depth.len().div_ceil(most));
    for part in super::pieces(depth.clone(), step) {
        let blocks = blocks(region, &part);
        let ready = [0, 1].map(|k| {
            let (
                Factor {
                    place,
                    patches,
                    adjustments,
                },
                block,
            ) = (&factors[k], &blocks[k]);
            let is_ready = place.elem == out.elem && out.elem.is_float() && place.strides[1] == 1;
            if is_ready && patches.is_none() && adjustments.is_empty() {
                return *place;
            }
            let copy = Place::allocate(out.elem, block, &mut room[k]);
            // SAFETY: the factor covers its block, for which the copy is room.
            unsafe {
                match patches {
                    Some(patches) => patches.gather(*place, block, copy.start(block)),
                    None => tile::gather(*place, block, copy.start(block)),
                }
                adjust(copy, block, adjustments, place.elem);
            }
            copy
        });
        let adds = part.start > depth.start;
        // SAFETY: the factors cover their blocks, and the rest is passed on from the caller.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            if out.elem.is_float() && crate::simd::has_fma() {
                let wide = crate::simd::has_avx512();
                with_types!(out.elem, T => {
                    let step = gemm::Step::<T>::new(ready, &blocks, out, region, adds);
                    gemm::Multiplied::multiply(step, wide, &mut room[2]);
                }; F32 = f32, F64 = f64);
                continue;
            }
            if !adds {
                clear(out, region);
            }
            add_product(ready, out, region, part);
        }
    }
    // A thread that is exiting has no use for it.
    let _ = ROOM.try_with(|kept| kept.replace(room));
}

/// Adjusts the copy of a factor's block, and rounds it to the factor's type.
unsafe fn adjust(copy: Place, block: &Region, adjustments: &[(Binary, Place)], elem: Elem) {
    let mut room = Vec::new();
    for &(op, operand) in adjustments {
        let repeated = Place::allocate(copy.elem, block, &mut room);
        // SAFETY: the operand covers the block, and both copies are separate room for it.
        unsafe {
            tile::gather(operand, block, repeated.start(block));
            with_types!(copy.elem, T => for (row, operands) in rows::<T>(copy, block).zip(rows::<T>(repeated, block)) {
                row.iter_mut().zip(operands).for_each(|(it, &mut operand)| match op {
                    Binary::Add => *it += operand,
                    Binary::Sub => *it -= operand,
                    Binary::Mul => *it *= operand,
                    _ => *it /= operand,
                });
            }; F32 = f32, F64 = f64);
        }
    }
    if elem.is_half() && !adjustments.is_empty() {
        // SAFETY: the copy covers the block.
        for it in unsafe { rows::<f32>(copy, block) }.flatten() {
            *it = Number::nearest_half(elem, f64::from(*it));
        }
    }
}

/// Adds the product of factors that have the result's type. Integer ones are row-major.
unsafe fn add_product([a, b]: [Place; 2], out: Place, region: &Region, depth: Range<usize>) {
    let (Extent { height, width }, [left, right]) = (region.extent(), blocks(region, &depth));
    let (a_start, b_start, sums) = (a.start(&left), b.start(&right), out.start(region));
    let [[a_row, a_col], [b_row, b_col]] = [a, b].map(|place| place.strides.map(|s| s as isize));
    macro_rules! gemm {
        ($gemm:path) => {
            $gemm(
                height,
                depth.len(),
                width,
                1.0,
                a_start.cast(),
                a_row,
                a_col,
                b_start.cast(),
                b_row,
                b_col,
                1.0,
                sums.cast(),
                out.strides[0] as isize,
                1,
            )
        };
    }
    // SAFETY: the factors cover their blocks, and `out` is separate room for the region.
    unsafe {
        match out.elem {
            Elem::F32 => gemm!(matrixmultiply::sgemm),
            Elem::F64 => gemm!(matrixmultiply::dgemm),
            // Wrapping arithmetic does not depend on the sign.
            elem => with_types!(elem, T => add_integer_product::<T>(
                std::slice::from_raw_parts(a_start.cast(), left.extent().area()),
                std::slice::from_raw_parts(b_start.cast(), right.extent().area()),
                rows(out, region),
                width,
            ); I32 | U32 = u32, I64 | U64 = u64),
        }
    }
}

fn add_integer_product<'a, T: Lane + 'a>(
    a: &[T],
    b: &[T],
    sums: impl Iterator<Item = &'a mut [T]>,
    width: usize,
) {
    for (a_row, sums) in a.chunks(b.len() / width).zip(sums) {
        for (&factor, b_row) in a_row.iter().zip(b.chunks(width)) {
            for (sum, &element) in sums.iter_mut().zip(b_row) {
                *sum = factor.mul_add(element, *sum, false);
            }
        }
    }
}
