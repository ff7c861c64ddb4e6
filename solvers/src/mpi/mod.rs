//! Solves one system across the processes of an MPI job. It needs the Cargo feature `mpi`.
//!
//! Each process owns a block of consecutive rows, the same elements of each vector, and one device.
//! A [`DistributedMatrix`] goes to the same [`Solver`](crate::Solver) as any other, and every process
//! makes the same calls in the same order.
//!
//! ```no_run
//! use vcl::{Csr, Vector};
//! use vcl_solvers::mpi::{self, DistributedMatrix};
//! use vcl_solvers::{Error, Options, Solver};
//!
//! let report = mpi::run(|world| -> Result<_, Error> {
//!     let (n, device) = (1000, world.device()?);
//!     let rows = world.rows(n);
//!     let entries = Vec::from_iter(rows.clone().map(|i| (i - rows.start, i, 1.0 + i as f64)));
//!     let block = Csr::from_triplets(rows.len(), n, entries)?;
//!     let a = DistributedMatrix::new(world, &device, &block)?;
//!     let b = Vector::full(&device, rows.len(), 1.0)?;
//!     let mut x = Vector::zeros(&device, rows.len())?;
//!     Solver::new(&a, Options::default())?.solve(&b, &mut x)
//! });
//! ```

mod matrix;
mod world;

pub use matrix::DistributedMatrix;
pub use world::{World, launched, run};
