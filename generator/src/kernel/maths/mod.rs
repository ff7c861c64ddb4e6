//! The element functions of CPUs, written once for generated kernels and for the `host` device.
//!
//! Each is straight-line arithmetic on one [`Float`], so it vectorises, and an element's result
//! cannot depend on its neighbours or on the width of its vector. Each needs a fused multiply-add.
//! All give C's special values, and keep within the bounds of the language's manual.

mod coefficients;
mod erf;
mod exponential;
mod float;
mod gamma;
mod logarithm;
pub mod philox;
mod power;
mod trigonometric;

pub use erf::{erf, erfc, erfinv};
pub use exponential::{cosh, exp, exp2, exp10, expm1, sigmoid, sinh, tanh};
pub use float::Float;
pub use gamma::lgamma;
pub use logarithm::{acosh, asinh, atanh, log, log1p, log2, log10};
pub use power::{hypot, pow, round};
pub use trigonometric::{acos, asin, atan, atan2, cos, is_huge_angle, sin, tan};
