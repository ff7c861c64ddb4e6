//! Peers that a Python script times.

use std::io::Write;
use std::process::{Command, Stdio};

use vcl::{Backend, Device};

use crate::Result;
use crate::harness::{Harness, Row, is_gpu};

/// Runs a script where PyTorch is the device's peer: under CUDA, or on a CPU.
pub fn time_torch(
    harness: &mut Harness,
    device: &Device,
    suite: &'static str,
    source: &str,
    cases: &str,
) -> Result {
    let place = match device.backend() {
        _ if cases.is_empty() => return Ok(()),
        Backend::Cuda => "cuda",
        _ if is_gpu(device) => return Ok(()),
        _ => "cpu",
    };
    time_script(harness, device, suite, source, place, cases)
}

/// Records the times that a Python script prints, given its one argument and its input.
pub fn time_script(
    harness: &mut Harness,
    device: &Device,
    suite: &'static str,
    source: &str,
    argument: &str,
    cases: &str,
) -> Result {
    // torch.compile reads its functions' source, so the script must be a file.
    let folder = tempfile::tempdir()?;
    let script = folder.path().join("peers.py");
    std::fs::write(&script, source)?;
    std::fs::write(
        folder.path().join("torch_cases.py"),
        include_str!("../torch_cases.py"),
    )?;
    let mut python = Command::new(std::env::var_os("VCL_BENCH_PYTHON").unwrap_or("python3".into()));
    let output = python
        .arg(script)
        .arg(argument)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .and_then(|mut child| {
            child
                .stdin
                .take()
                .expect("it is piped")
                .write_all(cases.as_bytes())?;
            child.wait_with_output()
        });
    let Some(output) = output.ok().filter(|output| output.status.success()) else {
        eprintln!("skipped: Python could not time the peers of {suite}");
        return Ok(());
    };
    for line in String::from_utf8(output.stdout)?.lines() {
        let [case, contender, microseconds] = line.split('\t').collect::<Vec<_>>()[..] else {
            return Err(format!("the script printed `{line}`").into());
        };
        harness.record(
            Row {
                suite,
                device,
                case,
            },
            contender,
            microseconds.parse()?,
        );
    }
    Ok(())
}
