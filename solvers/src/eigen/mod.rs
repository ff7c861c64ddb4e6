//! A few eigenvalues of a large matrix, from its products with vectors.

mod lanczos;
mod power;
mod symmetric;

use vcl::Matrix;

pub use self::lanczos::lanczos;
pub use self::power::power_iteration;
use crate::error::{Error, Result};
use crate::linear::Linear;
use crate::operator::{Action, Operator};
use crate::real::{Real, epsilon};
use crate::routine::System;

/// Which eigenvalues are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The greatest, greatest first.
    Greatest,
    /// The least, least first.
    Least,
    /// Those of greatest magnitude, greatest first.
    Dominant,
}

/// When a search for eigenvalues stops, and where it starts.
#[derive(Clone, Debug, PartialEq)]
pub struct EigenOptions {
    /// The goal for each residual. By default it is `EPSILON` to the power 2/3: 2.4e-5 in `f32`, and 3.7e-11 in `f64`.
    pub tolerance: Option<f64>,
    /// It starts no more products with the matrix once it has made this many. Lanczos' method looks only when it restarts.
    pub max_products: usize,
    /// Fixes the random vector that it starts from.
    pub seed: u64,
}

impl Default for EigenOptions {
    fn default() -> Self {
        Self {
            tolerance: None,
            max_products: 100_000,
            seed: 0,
        }
    }
}

/// Approximate eigenvalues and their vectors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Eigenpairs<T> {
    /// The eigenvalues.
    pub values: Vec<f64>,
    /// A row of unit length for each.
    pub vectors: Matrix<T>,
    /// For each, `norm_2(A * v - value * v)` over the greatest magnitude that has been found among the eigenvalues.
    pub residuals: Vec<f64>,
    /// The products that the search made.
    pub products: usize,
    /// Whether every residual is within the tolerance. If not, these are the best approximations so far.
    pub converged: bool,
}

/// A matrix and options that have been checked.
struct Problem<T> {
    matrix: Operator<T>,
    identity: Operator<T>,
    tolerance: f64,
    random: fastrand::Rng,
}

impl<T: Real> Problem<T> {
    fn new(a: &(impl Linear<T> + ?Sized), options: &EigenOptions) -> Result<Self> {
        let matrix = a.operator()?;
        let tolerance = options.tolerance.unwrap_or(epsilon::<T>().powf(2.0 / 3.0));
        let refusal = match () {
            () if !matrix.team.is_alone() => {
                "eigenvalues of a distributed matrix are not supported".into()
            }
            () if matrix.rows == 0 => "a matrix of no rows has no eigenvalues".into(),
            () if !(0.0..1.0).contains(&tolerance) => {
                format!("the tolerance is {tolerance}, and must be from 0 to below 1")
            }
            () if options.max_products == 0 => "`max_products` must be at least 1".into(),
            () => {
                return Ok(Self {
                    identity: Operator::new(&matrix.device, matrix.rows, Action::Identity),
                    matrix,
                    tolerance,
                    random: fastrand::Rng::with_seed(options.seed),
                });
            }
        };
        Err(Error::Input(refusal))
    }

    fn system(&self) -> System<'_, T> {
        System {
            matrix: &self.matrix,
            preconditioner: &self.identity,
        }
    }

    /// A vector that is all but certain to have a part along every eigenvector.
    fn noise(&mut self) -> Vec<f64> {
        (0..self.matrix.rows)
            .map(|_| self.random.f64() - 0.5)
            .collect()
    }
}

/// A residual over the size of the spectrum. That of a zero matrix is 0.
fn relative(residual: f64, size: f64) -> f64 {
    if residual == 0.0 {
        0.0
    } else {
        residual / size
    }
}

fn check_finite(values: &[f64]) -> Result<()> {
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(Error::Input(
            "a product with the matrix has a NaN or an infinity".into(),
        )),
    }
}
