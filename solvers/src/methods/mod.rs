//! The Krylov methods, as statements in the notation of [`crate::routine`].
//!
//! Each starts from the residual in `residual`, whose norm is `scale`. It solves for that residual
//! divided by its norm, so no product overflows or underflows on account of `b`, and it adds `scale`
//! times its corrections to `x`.

mod bicgstab;
mod cg;
pub(crate) mod gmres;
mod minres;

use crate::options::Method;

pub(crate) struct Recurrence {
    /// The names of its vectors, each as long as `x`, and of its scalars.
    pub vectors: &'static str,
    pub scalars: &'static str,
    pub start: &'static str,
    /// One iteration, after `steps` others since the last check. It ends with values for
    /// - `estimate`, the norm of its residual;
    /// - `divisor`, which is finite unless one of its coefficients is not;
    /// - the masks `broken` and `indefinite`, which say that it cannot go on.
    pub step: &'static str,
    /// Statements that set `stop` to 0 if it was only rounding that made `indefinite` hold.
    pub confirmation: Option<&'static str>,
}

pub(crate) fn recurrence(method: Method) -> &'static Recurrence {
    match method {
        Method::Cg => &cg::RECURRENCE,
        Method::Minres => &minres::RECURRENCE,
        Method::Bicgstab => &bicgstab::RECURRENCE,
        Method::Gmres => &gmres::RECURRENCE,
    }
}
