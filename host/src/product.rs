//! Matrix products, a block of the result at a time.

use std::ops::Range;

use vcl_generator::plan::nest::{Op, ValueId};
use vcl_generator::{Elem, Nest};

use crate::Region;
use crate::lane::{Lane, with_number, with_types};
use crate::memory::{Line, Memory, Place, Slot};
use crate::tile::{self, Extent};

/// The most of the inner dimension that is summed in one task.
pub(crate) const TASK_DEPTH: usize = 4096;
/// How much of it is copied at once, for types that cannot be multiplied where they lie.
const PANEL_DEPTH: usize = 256;

/// The block of the result that one task takes. Large ones repay packing their factors.
pub(crate) fn task(nest: &Nest) -> Extent {
    let side = match nest.rows.saturating_mul(nest.cols) {
        ..=0x4_0000 => 128,
        0x4_0001..=0x40_0000 => 256,
        _ => 512,
    };
    Extent {
        height: side,
        width: side,
    }
}

/// Puts a region of a product in its place, which is row-major room for just that region.
pub(crate) fn multiply(nest: &Nest, memory: &Memory<'_>, value: ValueId, region: &Region) {
    let Op::Product { a, b } = nest.body[value].op else {
        unreachable!("a pass's product is one");
    };
    let factors = [a, b].map(|array| memory.place(Slot::Array(array)));
    let out = memory.place(Slot::Value(value));
    // SAFETY: the memory covers the nest's domain, and this task owns `out`.
    unsafe { over_depth(factors, out, region, 0..nest.depth) };
}

/// Sets `out` to the sum over part of the inner dimension, halving long parts.
unsafe fn over_depth(factors: [Place; 2], out: Place, region: &Region, depth: Range<usize>) {
    let count = region.extent().area();
    // SAFETY: every part lies within the caller's, and the second half has room of its own.
    unsafe {
        if depth.len() <= TASK_DEPTH {
            out.start(region).write_bytes(0, count * out.elem.bytes());
            let in_place = factors.iter().all(|factor| factor.elem == out.elem);
            return if in_place && out.elem.is_float() {
                add_product(factors, out, region, depth);
            } else {
                add_panels(factors, out, region, depth);
            };
        }
        let (mut lines, middle) = (Vec::new(), depth.start + depth.len() / 2);
        let later = Place::allocate(out.elem, region, &mut lines);
        rayon::join(
            || over_depth(factors, out, region, depth.start..middle),
            || over_depth(factors, later, region, middle..depth.end),
        );
        with_number!(out.elem, T => {
            let sums = std::slice::from_raw_parts_mut(out.start(region).cast::<T>(), count);
            let terms = std::slice::from_raw_parts(later.start(region).cast::<T>(), count);
            sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = Lane::add(*sum, term));
        });
    }
}

/// The parts of the two factors that a region and a part of the inner dimension take.
fn blocks(region: &Region, depth: &Range<usize>) -> [Region; 2] {
    [(&region.rows, depth), (depth, &region.cols)].map(|(rows, cols)| Region {
        rows: rows.clone(),
        cols: cols.clone(),
    })
}

/// Adds the product through row-major copies of the factors, in their compute type.
unsafe fn add_panels(factors: [Place; 2], out: Place, region: &Region, depth: Range<usize>) {
    let mut room: [Vec<Line>; 2] = Default::default();
    for depth in super::pieces(depth, PANEL_DEPTH) {
        let blocks = blocks(region, &depth);
        let panels = [0, 1].map(|k| {
            let panel = Place::allocate(out.elem, &blocks[k], &mut room[k]);
            // SAFETY: the factor covers its block, for which the panel is room.
            unsafe { tile::gather(factors[k], &blocks[k], panel.start(&blocks[k])) };
            panel
        });
        // SAFETY: the panels cover the blocks.
        unsafe { add_product(panels, out, region, depth) };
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
                width as isize,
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
                std::slice::from_raw_parts_mut(sums.cast(), height * width),
                width,
            ); I32 | U32 = u32, I64 | U64 = u64),
        }
    }
}

fn add_integer_product<T: Lane>(a: &[T], b: &[T], sums: &mut [T], width: usize) {
    for (a_row, sums) in a.chunks(b.len() / width).zip(sums.chunks_mut(width)) {
        for (&factor, b_row) in a_row.iter().zip(b.chunks(width)) {
            for (sum, &element) in sums.iter_mut().zip(b_row) {
                *sum = factor.mul_add(element, *sum, false);
            }
        }
    }
}
