//! Runs a compiler under a time limit.

use std::io::{self, Read, Write};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// Runs `command` on `input`. Gives `None`, having killed it, if it takes longer than `limit`.
pub(crate) fn run(
    command: &mut Command,
    input: Vec<u8>,
    limit: Duration,
) -> io::Result<Option<Output>> {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let (done, finished) = mpsc::channel();
    // These threads are not joined: a wrapper script's children may keep the pipes open.
    thread::spawn(move || {
        let messages = thread::spawn(|| drain(stderr));
        // clang reads all its input before it writes any code. If it stops early, its status tells.
        stdin.map(|mut pipe| pipe.write_all(&input));
        done.send((drain(stdout), messages.join().unwrap_or_default()))
    });
    let outputs = finished.recv_timeout(limit).ok();
    if outputs.is_none() {
        child.kill()?;
    }
    let status = child.wait()?;
    Ok(outputs.map(|(stdout, stderr)| Output {
        status,
        stdout,
        stderr,
    }))
}

fn drain(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    bytes
}
