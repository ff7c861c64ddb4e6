//! The conversation with the process that replays launches. It answers every request within a
//! moment, with its progress if it has no result yet.

use std::ffi::OsString;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::replay::{Outcome, Replayer};
use super::wire::{self, Build, Wire};
use crate::characterize::args::Args;
use crate::characterize::progress::Meter;
use crate::worker::{self, Worker};

/// The worker answers after this long at the latest.
const HEARTBEAT: Duration = Duration::from_secs(1);
/// A worker that is silent for this long is stuck.
const SILENCE: Duration = Duration::from_secs(600);
/// LLVM's passes recurse deeply on large kernels.
pub const STACK_BYTES: usize = 64 << 20;

#[derive(Serialize, Deserialize)]
pub struct Job {
    /// Where the launch is on loan.
    pub socket: OsString,
    pub ticket: u64,
    pub launch: u64,
}

#[derive(Serialize, Deserialize)]
enum Request {
    /// Asks for nothing but that the worker be running.
    Start,
    /// An encoded [`Build`], whose launches may follow.
    Prepare(Vec<u8>),
    Replay(Job),
    /// Asks how the last job is doing.
    Progress,
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Waiting,
    Running { done: u64, groups: u64 },
    Finished(Box<Outcome>),
}

/// Starts `worker`, and has it begin to compile `program` if there is one. This only saves the first
/// launch some time, so a failure is left for that launch to report.
pub fn prepare(worker: &mut Worker, program: Option<&Build>) {
    let mut bytes = Vec::new();
    let request = match program.map(|program| wire::send(program, &mut bytes)) {
        Some(Ok(())) => Request::Prepare(bytes),
        _ => Request::Start,
    };
    worker.ask::<Reply>(&request, SILENCE).ok();
}

/// Has `worker` replay one launch, and shows its progress.
pub fn characterize(worker: &mut Worker, job: Job, kernel: &str) -> Outcome {
    let (mut request, mut meter) = (Request::Replay(job), Meter::new(kernel));
    loop {
        match worker.ask(&mem::replace(&mut request, Request::Progress), SILENCE) {
            Ok(Reply::Waiting) => {}
            Ok(Reply::Running { done, groups }) => meter.show(done, groups),
            Ok(Reply::Finished(outcome)) => return *outcome,
            Err(error) => return Outcome::failed(&error),
        }
    }
}

/// The worker's side.
pub fn serve(args: &Args) -> Result<ExitCode> {
    let ((forward, requests), (report, replies)) = (mpsc::channel(), mpsc::channel());
    thread::scope(|scope| {
        thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, move || {
                let mut replayer = Replayer::new(args);
                for request in requests {
                    let job = match request {
                        Request::Replay(job) => job,
                        Request::Prepare(bytes) => {
                            if let Ok(program) = Build::get(&mut &bytes[..]) {
                                replayer.prepare(&program);
                            }
                            continue;
                        }
                        Request::Start | Request::Progress => continue,
                    };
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
        let served = worker::serve(|request: Request| {
            let is_about_job = matches!(request, Request::Replay(_) | Request::Progress);
            forward.send(request).ok();
            if !is_about_job {
                return Reply::Waiting;
            }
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
