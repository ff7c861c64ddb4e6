//! The processes that share a solve: this one alone, or those that `mpirun` started.

use std::ops::Range;

use anyhow::Result;
use vcl::{Csr, Device, SparseMatrix};
#[cfg(feature = "mpi")]
use vcl_solvers::mpi::{self, DistributedMatrix, World};
use vcl_solvers::{Linear, Real};

#[derive(Clone, Copy)]
pub enum Ranks<'a> {
    /// The marker stands for the world that a build without MPI never borrows.
    Alone(std::marker::PhantomData<&'a ()>),
    #[cfg(feature = "mpi")]
    Job(&'a World),
}

impl Ranks<'_> {
    /// Runs this process's part. In an MPI job, an error ends every process.
    pub fn run<R>(part: impl FnOnce(Ranks<'_>) -> Result<R>) -> Result<R> {
        #[cfg(feature = "mpi")]
        if mpi::launched() {
            return Ok(mpi::run(|world| {
                part(Ranks::Job(world)).map_err(|error| format!("{error:#}"))
            }));
        }
        let is_many = |name| std::env::var(name).is_ok_and(|size| size != "1");
        anyhow::ensure!(
            !["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]
                .into_iter()
                .any(is_many),
            "this is one process of an MPI job, and vcl was built without MPI: install it with `--features mpi`"
        );
        part(Ranks::Alone(Default::default()))
    }

    pub fn count(self) -> usize {
        match self {
            Self::Alone(_) => 1,
            #[cfg(feature = "mpi")]
            Self::Job(world) => world.size(),
        }
    }

    /// Whether this is the process that prints and writes files.
    pub fn is_first(self) -> bool {
        match self {
            Self::Alone(_) => true,
            #[cfg(feature = "mpi")]
            Self::Job(world) => world.rank() == 0,
        }
    }

    /// This process's share of so many rows.
    pub fn rows(self, rows: usize) -> Range<usize> {
        match self {
            Self::Alone(_) => 0..rows,
            #[cfg(feature = "mpi")]
            Self::Job(world) => world.rows(rows),
        }
    }

    pub fn device(self) -> Result<Device> {
        match self {
            Self::Alone(_) => Ok(Device::best()?),
            #[cfg(feature = "mpi")]
            Self::Job(world) => Ok(world.device()?),
        }
    }

    /// The matrix of which these are this process's rows.
    pub fn matrix<T: Real>(self, device: &Device, rows: &Csr<T>) -> Result<Box<dyn Linear<T>>> {
        match self {
            Self::Alone(_) => Ok(Box::new(SparseMatrix::new(device, rows)?)),
            #[cfg(feature = "mpi")]
            Self::Job(world) => Ok(Box::new(DistributedMatrix::new(world, device, rows)?)),
        }
    }

    /// Joins every process's part of a vector. Only the first gets the whole.
    pub fn collect<T: Real>(self, part: Vec<T>) -> Option<Vec<T>> {
        match self {
            Self::Alone(_) => Some(part),
            #[cfg(feature = "mpi")]
            Self::Job(world) => world.collect(&part),
        }
    }

    /// Adds up every process's count. Only the first gets the sum.
    pub fn sum(self, count: usize) -> usize {
        self.collect(vec![count as f64])
            .into_iter()
            .flatten()
            .sum::<f64>() as usize
    }
}
