//! Chebyshev's polynomial in the matrix scaled by its diagonal.
//!
//! It is applied as sweeps of Jacobi whose weights are the reciprocals of its roots, so that each
//! degree is one kernel.

use std::f64::consts::PI;

use vcl::{Csr, Device, Operand, Vector};

use super::{jacobi, spectrum};
use crate::error::Result;
use crate::operator::Statements;
use crate::real::Real;

/// With an odd number, the preconditioner stays definite even if the radius is too low.
const SWEEPS: usize = 5;
/// The share of the radius from which the polynomial is small.
const LOWEST: f64 = 1.0 / 30.0;

/// The weights of sweeps that together damp the eigenvalues from `lowest * radius` to `radius`.
pub(super) fn weights<T: Real, const N: usize>(radius: f64, lowest: f64) -> [T; N] {
    std::array::from_fn(|k| {
        let node = (PI * (k as f64 + 0.5) / N as f64).cos();
        T::from_f64(2.0 / (radius * (1.0 + lowest + (1.0 - lowest) * node)))
    })
}

pub(super) fn new<T: Real>(
    device: &Device,
    a: &Csr<T>,
    matrix: Operand,
    diagonal: &[f64],
    is_symmetric: bool,
) -> Result<Statements> {
    let mut statements = Statements::default();
    statements.bind(
        "inverse",
        &Vector::from_slice(device, &jacobi::reciprocals::<T>("Chebyshev", diagonal)?)?,
    );
    statements.bind("A", matrix);
    statements.bind("u", &mut Vector::<T>::zeros(device, a.rows())?);
    let radius = spectrum::radius(a, diagonal, is_symmetric);
    for (k, weight) in weights::<T, SWEEPS>(radius, LOWEST).into_iter().enumerate() {
        statements.bind(format!("w{k}"), weight);
        let (to, from) = if k % 2 == 0 { ("y", "u") } else { ("u", "y") };
        statements.push(match k {
            0 => "y = w0 * inverse .* x;".into(),
            _ => format!("{to} = {from} + w{k} * inverse .* (x - A * {from});"),
        });
    }
    Ok(statements)
}
