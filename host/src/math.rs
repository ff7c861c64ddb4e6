//! Element functions of floats, over slices.
//!
//! They are the generator's [`maths`], compiled for each width of vector. A processor with no
//! fused multiply-add calls a library for each element instead.

use std::mem::MaybeUninit;

use vcl_generator::kernel::maths::{self, Float};
use vcl_generator::{Binary, Unary};

use crate::lane::Lane;
use crate::simd::{self, has_fma};

/// A float with the functions that are one instruction.
pub(crate) trait Real: Lane + Float<Mask = bool> + Into<f64> {
    fn rounded(value: f64) -> Self;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn trunc(self) -> Self;
}

macro_rules! real {
    ($ty:ty: $($inherent:ident)*) => {
        impl Real for $ty {
            fn rounded(value: f64) -> Self {
                value as Self
            }

            $(#[inline(always)]
            fn $inherent(self) -> Self {
                <$ty>::$inherent(self)
            })*
        }
    };
}

real!(f32: floor ceil round_ties_even trunc);
real!(f64: floor ceil round_ties_even trunc);

/// A transcendental function.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Unary(Unary),
    Binary(Binary),
}

/// The loops take a multiple of this many elements, so that each is compiled once, with no tail.
const BLOCK: usize = 32;

impl Function {
    /// Fills `out` with the function of `a` and `b`, which are as long. A unary one ignores `b`.
    pub fn apply<T: Real>(self, a: &[T], b: &[T], out: &mut [MaybeUninit<T>]) {
        if !has_fma() {
            return self.by_library(a, b, out, |_| true);
        }
        let whole = out.len() / BLOCK * BLOCK;
        self.by_blocks(&a[..whole], &b[..whole], &mut out[..whole]);
        let rest = &mut out[whole..];
        if !rest.is_empty() {
            let padded = |all: &[T]| -> [T; BLOCK] {
                std::array::from_fn(|n| *all.get(whole + n).unwrap_or(&T::ONE))
            };
            let mut results = [MaybeUninit::uninit(); BLOCK];
            self.by_blocks(&padded(a), &padded(b), &mut results);
            rest.copy_from_slice(&results[..rest.len()]);
        }
        if matches!(self, Self::Unary(Unary::Sin | Unary::Cos | Unary::Tan)) && any_huge_angle(a) {
            self.by_library(a, b, out, maths::is_huge_angle);
        }
    }

    #[inline(never)]
    fn by_blocks<T: Real>(self, a: &[T], b: &[T], out: &mut [MaybeUninit<T>]) {
        macro_rules! functions {
            ($($unary:ident $f:ident)*; $($binary:ident $g:ident)*) => {
                match self {
                    $(Self::Unary(Unary::$unary) => {
                        blocks(a, b, out, #[inline(always)] |a, _| maths::$f(a))
                    })*
                    $(Self::Binary(Binary::$binary) => {
                        blocks(a, b, out, #[inline(always)] |a, b| maths::$g::<T>(a, b))
                    })*
                    _ => unreachable!("it has a loop of its own"),
                }
            };
        }
        functions! {
            Exp exp Exp2 exp2 Exp10 exp10 Expm1 expm1 Sigmoid sigmoid
            Log log Log2 log2 Log10 log10 Log1p log1p
            Sin sin Cos cos Tan tan Asin asin Acos acos Atan atan
            Sinh sinh Cosh cosh Tanh tanh Asinh asinh Acosh acosh Atanh atanh
            Erf erf Erfc erfc Erfinv erfinv Lgamma lgamma;
            Pow pow Atan2 atan2 Hypot hypot
        }
    }

    /// Computes the elements whose first operand is `wanted`, one at a time and in `f64`.
    fn by_library<T: Real>(
        self,
        a: &[T],
        b: &[T],
        out: &mut [MaybeUninit<T>],
        wanted: fn(T) -> bool,
    ) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            if wanted(a) {
                out.write(T::rounded(self.library(a.into(), b.into())));
            }
        }
    }

    pub(crate) fn library(self, x: f64, y: f64) -> f64 {
        let op = match self {
            Self::Unary(op) => op,
            Self::Binary(Binary::Atan2) => return x.atan2(y),
            Self::Binary(Binary::Hypot) => return x.hypot(y),
            Self::Binary(_) => return Lane::pow(x, y),
        };
        match op {
            Unary::Exp => x.exp(),
            Unary::Exp2 => x.exp2(),
            Unary::Exp10 => 10f64.powf(x),
            Unary::Expm1 => x.exp_m1(),
            Unary::Sigmoid => x.min(0.0).exp() / (1.0 + (-x.abs()).exp()),
            Unary::Log => x.ln(),
            Unary::Log2 => x.log2(),
            Unary::Log10 => x.log10(),
            Unary::Log1p => x.ln_1p(),
            Unary::Sin => x.sin(),
            Unary::Cos => x.cos(),
            Unary::Tan => x.tan(),
            Unary::Asin => x.asin(),
            Unary::Acos => x.acos(),
            Unary::Atan => x.atan(),
            Unary::Sinh => x.sinh(),
            Unary::Cosh => x.cosh(),
            Unary::Tanh => x.tanh(),
            Unary::Asinh => libm::asinh(x),
            // The library takes the logarithm of a cancelled difference far below -1.
            Unary::Acosh if x < 1.0 => f64::NAN,
            Unary::Acosh => libm::acosh(x),
            Unary::Atanh => libm::atanh(x),
            Unary::Erf => libm::erf(x),
            Unary::Erfc => libm::erfc(x),
            Unary::Erfinv => maths::erfinv(x),
            Unary::Lgamma => libm::lgamma(x),
            _ => unreachable!("`{}` has a loop of its own", op.name()),
        }
    }
}

#[inline(always)]
fn blocks<T: Real>(a: &[T], b: &[T], out: &mut [MaybeUninit<T>], f: impl Fn(T, T) -> T) {
    /// As a parameter, `out` is known to overlap nothing, so the loop vectorises.
    #[inline(always)]
    fn fill<T: Copy>(a: &[T], b: &[T], out: &mut [MaybeUninit<T>], f: impl Fn(T, T) -> T) {
        let (len, mut j) = (out.len() / BLOCK * BLOCK, 0);
        assert!(a.len() >= len && b.len() >= len);
        while j < len {
            // SAFETY: all three are long enough.
            unsafe {
                out.get_unchecked_mut(j)
                    .write(f(*a.get_unchecked(j), *b.get_unchecked(j)))
            };
            j += 1;
        }
    }
    simd::widest_fused(
        #[inline(always)]
        move || fill(a, b, out, f),
    );
}

fn any_huge_angle<T: Real>(angles: &[T]) -> bool {
    let mut found = false;
    simd::widest_fused(
        #[inline(always)]
        || found = (angles.iter()).fold(false, |found, &x| found | maths::is_huge_angle(x)),
    );
    found
}
