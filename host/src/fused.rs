//! Products that are computed in the loop of the one value that uses them.

use vcl_generator::Binary;
use vcl_generator::plan::nest::{Body, Level, Op, ValueId};

use crate::lane::Lane;
use crate::simd::vectorized;
use crate::tile::{Extent, Tile};

/// How a float takes in a product.
#[derive(Clone, Copy)]
pub(crate) enum Fused {
    /// It is a sum of the products of these two.
    Sum([ValueId; 2]),
    /// It is `y + a * x` or `y - a * x` of these three, for a uniform `a`.
    Scaled([ValueId; 3]),
}

impl Fused {
    /// For each of a body's values.
    pub fn find(body: &Body) -> Vec<Option<Self>> {
        let mut users = vec![0; body.values.len()];
        let operands = body.values.iter().flat_map(|value| value.op.operands());
        operands.chain(body.roots()).for_each(|id| users[id.0] += 1);
        let fused = |id: ValueId| {
            let scaled = |y: ValueId, product: ValueId| {
                let Op::Binary(Binary::Mul, a, x) = body[product].op else {
                    return None;
                };
                let is_uniform = |id: ValueId| body[id].level == Level::Uniform;
                let (a, x) = if is_uniform(x) { (x, a) } else { (a, x) };
                let is_own = users[product.0] == 1 && body[product].level == body[id].level;
                (is_own && is_uniform(a) && !is_uniform(x)).then_some(Self::Scaled([y, a, x]))
            };
            match body[id].op {
                _ if !body[id].elem.is_float() => None,
                Op::Binary(Binary::Add, a, b) => scaled(a, b).or_else(|| scaled(b, a)),
                Op::Binary(Binary::Sub, a, b) => scaled(a, b),
                _ => body.summed_factors(id).map(Self::Sum),
            }
        };
        (0..body.values.len()).map(ValueId).map(fused).collect()
    }

    /// The values that stand for the operands.
    pub fn operands(&self) -> &[ValueId] {
        match self {
            Self::Sum(factors) => factors,
            Self::Scaled(operands) => operands,
        }
    }
}

/// Elements that [`add_scaled`] reads before it writes any.
const RUN: usize = 16;

/// Puts `y + a * x` in `out`, rounding the product and then the sum.
///
/// # Safety
///
/// The tiles have this type and extent, and are no splats. `out` is room for as much, and is either
/// separate from a tile or exactly that tile.
pub(crate) unsafe fn add_scaled<T: Lane>(extent: Extent, y: Tile, a: T, x: Tile, out: *mut T) {
    #[inline(always)]
    unsafe fn run<T: Lane, const N: usize>(y: *const T, a: T, x: *const T, out: *mut T) {
        // SAFETY: each has `N` elements.
        unsafe {
            let (mut sums, terms) = (y.cast::<[T; N]>().read(), x.cast::<[T; N]>().read());
            for k in 0..N {
                sums[k] = sums[k].add(a.mul(terms[k]));
            }
            out.cast::<[T; N]>().write(sums);
        }
    }
    let Extent { height, width } = extent.flattened(&[y, x]);
    let whole = width / RUN * RUN;
    vectorized::<T>(
        #[inline(always)]
        move |_| {
            for i in 0..height {
                // SAFETY: passed on from the caller.
                unsafe {
                    let (y, x, out) = (y.row::<T>(i), x.row::<T>(i), out.add(i * width));
                    for j in (0..whole).step_by(RUN) {
                        run::<T, RUN>(y.add(j), a, x.add(j), out.add(j));
                    }
                    for j in whole..width {
                        run::<T, 1>(y.add(j), a, x.add(j), out.add(j));
                    }
                }
            }
        },
    );
}
