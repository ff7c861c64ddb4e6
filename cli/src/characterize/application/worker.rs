//! The conversation with the process that replays launches. It answers every request within a
//! moment, with its progress if it has no result yet.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::replay::{Outcome, Replayer};
use crate::characterize::args::Args;
use crate::characterize::progress::Meter;
use crate::worker::{self, Worker};

/// The worker answers after this long at the latest.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A worker that is silent for this long is stuck.
const SILENCE: Duration = Duration::from_secs(600);
/// LLVM's passes recurse deeply on large kernels.
const STACK_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Where the launch is on loan.
    pub socket: OsString,
    pub ticket: u64,
    pub launch: u64,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Waiting,
    Running { done: u64, groups: u64 },
    Finished(Box<Outcome>),
}

/// Has `worker` replay one launch, and shows its progress.
pub fn characterize(worker: &mut Worker, job: Job, kernel: &str) -> Outcome {
    let (mut request, mut meter) = (Some(job), Meter::new(kernel));
    loop {
        match worker.ask(&request.take(), SILENCE) {
            Ok(Reply::Waiting) => {}
            Ok(Reply::Running { done, groups }) => meter.show(done, groups),
            Ok(Reply::Finished(outcome)) => return *outcome,
            Err(error) => return Outcome::failed(&error),
        }
    }
}

/// The worker's side. A request is a job, or nothing to ask how the last job is doing.
pub fn serve(args: &Args) -> Result<ExitCode> {
    let ((start, jobs), (report, replies)) = (mpsc::channel::<Job>(), mpsc::channel());
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, move || {
                let mut replayer = Replayer::new(args);
                for job in jobs {
                    let outcome = replayer.replay(job, &|progress| {
                        report
                            .send(Reply::Running {
                                done: progress.groups_done,
                                groups: progress.groups,
                            })
                            .ok();
                    });
                    report.send(Reply::Finished(Box::new(outcome))).ok();
                }
            })?;
        let served = worker::serve(|job: Option<Job>| {
            job.map(|job| start.send(job));
            match replies.recv_timeout(HEARTBEAT) {
                Ok(reply) => reply,
                Err(mpsc::RecvTimeoutError::Timeout) => Reply::Waiting,
                // The thread has panicked, and its message is on standard error for the parent to quote.
                Err(mpsc::RecvTimeoutError::Disconnected) => std::process::exit(1),
            }
        });
        // The parent has gone, so a launch that is still running is not waited for.
        std::process::exit(served.is_err().into())
    })
}
