//! The processes of a job, and the messages between them.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::thread::{self, ThreadId};

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Equivalence, Root, Source};
use vcl::Device;

use crate::error::Result;
use crate::real::{Real, narrow, widen};
use crate::team::Collective;

/// Keeps these messages apart from the application's own.
const TAG: i32 = 0x7c1;

/// Whether `mpirun`, or another launcher of MPI jobs, started this process.
pub fn launched() -> bool {
    let names = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"];
    names.iter().any(|name| std::env::var_os(name).is_some())
}

/// Runs `job` as one process of an MPI job. It starts and ends MPI, which a process can do only
/// once, unless the application has started it already.
///
/// If `job` fails or panics in any process, that process prints why and ends the whole job with
/// status 1, so none is left waiting for it.
pub fn run<R, E: Display>(job: impl FnOnce(&World) -> Result<R, E>) -> R {
    let _universe = mpi::initialize_with_threading(mpi::Threading::Funneled);
    let all = SimpleCommunicator::world();
    let world = World {
        rank: all.rank() as usize,
        size: all.size() as usize,
        rank_on_machine: all.split_shared(all.rank()).rank() as usize,
        thread: thread::current().id(),
    };
    let message = match panic::catch_unwind(AssertUnwindSafe(|| job(&world))) {
        Ok(Ok(result)) => return result,
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it panicked".into(),
    };
    // One write keeps the line whole among other processes' output.
    let _ = io::stderr().write_all(format!("error on rank {}: {message}\n", world.rank).as_bytes());
    all.abort(1)
}

/// The processes of a job, as one of them sees them. It serves only the thread that called [`run`].
#[derive(Clone, Debug)]
pub struct World {
    rank: usize,
    size: usize,
    rank_on_machine: usize,
    thread: ThreadId,
}

impl World {
    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// This process's rows, if so many are shared evenly.
    pub fn rows(&self, rows: usize) -> Range<usize> {
        let start = |rank: usize| rank * (rows / self.size) + rank.min(rows % self.size);
        start(self.rank)..start(self.rank + 1)
    }

    /// A device for this process. The processes on one machine take its GPUs in turn, unless
    /// `VCL_DEVICE` names a device.
    pub fn device(&self) -> Result<Device> {
        let best = Device::best()?;
        let is_named = std::env::var_os("VCL_DEVICE").is_some_and(|id| !id.is_empty());
        if is_named || self.rank_on_machine == 0 || !best.info().kind.is_gpu() {
            return Ok(best);
        }
        let mut alike = Device::list();
        alike.retain(|it| (it.backend(), it.info().kind) == (best.backend(), best.info().kind));
        Ok(alike
            .get(self.rank_on_machine % alike.len().max(1))
            .cloned()
            .unwrap_or(best))
    }

    /// Joins every process's part of a vector, in the order of their ranks. All must call it, and
    /// only rank 0 gets the whole.
    pub fn collect<T: Real>(&self, part: &[T]) -> Option<Vec<T>> {
        let all = self.communicator();
        if self.rank > 0 {
            all.process_at_rank(0).send_with_tag(&widen(part)[..], TAG);
            return None;
        }
        let receive = |rank| narrow(&all.process_at_rank(rank).receive_vec_with_tag::<f64>(TAG).0);
        Some(
            part.iter()
                .copied()
                .chain((1..all.size()).flat_map(receive))
                .collect(),
        )
    }

    fn communicator(&self) -> SimpleCommunicator {
        assert_eq!(
            thread::current().id(),
            self.thread,
            "only the thread that called `run` can use MPI"
        );
        SimpleCommunicator::world()
    }

    /// Sends one count to each process, and gives the one that each has sent.
    pub(super) fn swap_counts(&self, counts: &[usize]) -> Vec<usize> {
        let mut received = vec![0; self.size];
        self.communicator()
            .all_to_all_into(counts, &mut received[..]);
        received
    }

    /// Sends each process its run of `sent`, and fills `received` with each one's run. The counts
    /// are the lengths of the runs. It calls `meanwhile` while the messages are under way.
    pub(super) fn exchange<V: Equivalence, R>(
        &self,
        (mut sent, sent_counts): (&[V], &[usize]),
        (mut received, received_counts): (&mut [V], &[usize]),
        meanwhile: impl FnOnce() -> R,
    ) -> R {
        let all = self.communicator();
        let peers = |counts: &'_ [usize]| {
            Vec::from_iter(
                (0..)
                    .zip(counts.iter().copied())
                    .filter(|&(_, count)| count > 0),
            )
        };
        mpi::request::scope(|scope| {
            let mut requests = Vec::new();
            for (rank, count) in peers(received_counts) {
                let run = received.split_off_mut(..count).expect("the counts fit");
                requests.push(
                    all.process_at_rank(rank)
                        .immediate_receive_into_with_tag(scope, run, TAG),
                );
            }
            for (rank, count) in peers(sent_counts) {
                let run = sent.split_off(..count).expect("the counts fit");
                requests.push(
                    all.process_at_rank(rank)
                        .immediate_send_with_tag(scope, run, TAG),
                );
            }
            let result = meanwhile();
            requests
                .into_iter()
                .for_each(|request| request.wait_without_status());
            result
        })
    }
}

impl Collective for World {
    fn gather(&self, values: &[f64]) -> Vec<f64> {
        let mut gathered = vec![0.0; values.len() * self.size];
        self.communicator()
            .all_gather_into(values, &mut gathered[..]);
        gathered
    }

    fn broadcast(&self, from: usize, text: &str) -> String {
        let (all, mut bytes) = (self.communicator(), text.as_bytes().to_vec());
        bytes.resize(self.gather(&[text.len() as f64])[from] as usize, 0);
        all.process_at_rank(from as i32)
            .broadcast_into(&mut bytes[..]);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
