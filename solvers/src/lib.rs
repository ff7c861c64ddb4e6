//! Solves `A * x = b` by iteration, on any of vcl's devices.
//!
//! A [`Solver`] takes a sparse matrix, a dense one or an [`Operator`] of your own. It picks a
//! [`Method`] and a [`Preconditioner`] unless its [`Options`] name them, and each solve gives a
//! [`Report`] whose residual has been recomputed from `x`. [`power_iteration`] and [`lanczos`] find
//! a few eigenvalues of the same kinds of matrix.
//!
//! ```
//! use vcl::{Device, Matrix, Vector};
//! use vcl_solvers::{Options, Solver};
//!
//! let device = Device::host();
//! let a = Matrix::from_row_major(&device, 2, 2, &[4.0f64, 1.0, 1.0, 3.0])?;
//! let b = Vector::from_slice(&device, &[6.0, 7.0])?;
//! let mut x = Vector::zeros(&device, 2)?;
//!
//! let report = Solver::new(&a, Options::default())?.solve(&b, &mut x)?;
//! assert!(report.converged() && (x.to_vec()?[1] - 2.0).abs() < 1e-7);
//! # Ok::<(), vcl_solvers::Error>(())
//! ```

mod choice;
mod direct;
mod eigen;
mod entries;
mod error;
mod iteration;
mod linear;
mod methods;
#[cfg(feature = "mpi")]
pub mod mpi;
mod operator;
mod options;
mod preconditioners;
mod real;
mod report;
mod routine;
mod solver;
mod team;
mod text;
mod workspace;

pub use eigen::{EigenOptions, Eigenpairs, End, lanczos, power_iteration};
pub use error::{Error, Result};
pub use linear::Linear;
pub use operator::Operator;
pub use options::{Method, Options, Preconditioner};
pub use real::Real;
pub use report::{Outcome, Progress, Report};
pub use solver::Solver;

#[cfg(doctest)]
#[doc = include_str!("../manual.md")]
mod manual {}
