//! Child processes for work that can crash: reading foreign bitcode, and running compiled kernels.
//!
//! A child is this same command with the same arguments, so it parses the same options. It
//! learns that it is the child from [`is_child`].

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Serialize;
use serde::de::DeserializeOwned;

const CHILD_VARIABLE: &str = "VCL_WORKER";
/// The most of a worker's standard error that is kept to explain a crash.
const MAX_STDERR_BYTES: u64 = 4096;

/// Whether this process was started from [`this_command`].
pub fn is_child() -> bool {
    std::env::var_os(CHILD_VARIABLE).is_some()
}

/// This same command, marked as a child.
pub fn this_command() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("cannot find this program")?);
    command
        .args(std::env::args_os().skip(1))
        .env(CHILD_VARIABLE, "1");
    Ok(command)
}

/// Runs `work` in a child that shares this process's input and output. A crash becomes an error.
#[cfg(feature = "llvm")]
pub fn supervise(work: impl FnOnce() -> Result<ExitCode>) -> Result<ExitCode> {
    if is_child() {
        return work();
    }
    let status = this_command()?
        .status()
        .context("cannot start a worker process")?;
    // A crash has no code on Unix, and one of 32 bits on Windows.
    match status.code().and_then(|code| u8::try_from(code).ok()) {
        Some(code) => Ok(ExitCode::from(code)),
        None => Err(anyhow!("the worker process crashed ({status})")),
    }
}

/// Answers the parent's requests, one line of JSON each, until it has no more.
pub fn serve<Q: DeserializeOwned, A: Serialize>(
    mut answer: impl FnMut(Q) -> A,
) -> Result<ExitCode> {
    for line in io::stdin().lines() {
        let reply = serde_json::to_string(&answer(serde_json::from_str(&line?)?))?;
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// A child that calls [`serve`]. It starts when first asked, and again after a failure.
#[derive(Default)]
pub struct Worker(Option<Process>);

impl Worker {
    /// Sends `request` and waits for the answer. A crash, or silence for `limit`, is an error.
    pub fn ask<A: DeserializeOwned>(
        &mut self,
        request: &impl Serialize,
        limit: Duration,
    ) -> Result<A> {
        let mut process = self.0.take().map_or_else(Process::start, Ok)?;
        let reply = process.exchange(&serde_json::to_string(request)?, limit)?;
        let answer = serde_json::from_str(&reply).context("the worker's answer is damaged")?;
        self.0 = Some(process);
        Ok(answer)
    }
}

struct Process {
    child: Child,
    replies: Receiver<String>,
    /// Gives the start of its standard error, once that is closed.
    stderr_text: Receiver<String>,
}

impl Process {
    fn start() -> Result<Self> {
        let mut command = this_command()?;
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start a worker process")?;
        let (stdout, mut stderr) = child
            .stdout
            .take()
            .zip(child.stderr.take())
            .context("no pipes")?;
        let ((reply, replies), (stderr_sender, stderr_text)) = (mpsc::channel(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| reply.send(line))
        });
        thread::spawn(move || {
            let mut text = Vec::new();
            stderr
                .by_ref()
                .take(MAX_STDERR_BYTES)
                .read_to_end(&mut text)
                .ok();
            io::copy(&mut stderr, &mut io::sink()).ok();
            stderr_sender.send(String::from_utf8_lossy(&text).into_owned())
        });
        Ok(Self {
            child,
            replies,
            stderr_text,
        })
    }

    fn exchange(&mut self, request: &str, limit: Duration) -> Result<String> {
        // If the child has died the write fails, and the missing reply then says why.
        self.child
            .stdin
            .as_mut()
            .map(|pipe| writeln!(pipe, "{request}"));
        self.replies
            .recv_timeout(limit)
            .map_err(|error| match error {
                RecvTimeoutError::Timeout => {
                    anyhow!("the worker process ran past its time limit of {limit:?}")
                }
                RecvTimeoutError::Disconnected => self.crash(),
            })
    }

    fn crash(&mut self) -> anyhow::Error {
        let status = self
            .child
            .wait()
            .map_or_else(|error| error.to_string(), |status| status.to_string());
        let text = self
            .stderr_text
            .recv_timeout(Duration::from_secs(1))
            .unwrap_or_default();
        anyhow!(
            "{}",
            format!("the worker process crashed ({status})\n{text}").trim_end()
        )
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
