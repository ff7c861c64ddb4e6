//! The solvers, through their public interface.

mod cases;
mod choice;
mod eigen;
mod examples;
mod input;
mod methods;
mod multigrid;
mod operators;
mod preconditioners;
#[cfg(feature = "mpi")]
mod ranks;
mod support;
