//! `vcl characterize -- PROGRAM`: runs an unmodified OpenCL application, and characterizes its launches.
//!
//! The application loads the layer in `cli/layer`, which captures each launch. [`server`]
//! talks to the layer in each of the application's processes. It has a [`worker`] process
//! [`replay`] each launch, so that a kernel that crashes LLVM costs only its own row.

mod borrowed;
mod compile;
mod replay;
mod server;
#[path = "../../../layer/wire.rs"]
mod wire;
mod worker;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fs, io, thread};

use anyhow::{Context, Result, bail};

use self::server::{Server, Summary};
use super::args::Args;
use super::writer::Writer;
use crate::sweep::printable;

const LAYER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));

pub fn run(args: &Args) -> Result<ExitCode> {
    if crate::worker::is_child() {
        return worker::serve(args);
    }
    let name = printable(&args.application.command[0]);
    let writer = Writer::new(&args.output)?;
    let private = fs::Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("vcl-")
        .permissions(private)
        .tempdir();
    let folder = folder.context("cannot make a temporary folder")?;
    let socket = folder.path().join(wire::SOCKET);
    let listener = UnixListener::bind(&socket)
        .with_context(|| format!("cannot listen at {}", printable(&socket)))?;
    let mut child = command(args, folder.path())?
        .spawn()
        .with_context(|| format!("cannot run {name}"))?;

    let server = Server::new(&args.application, folder.path(), writer);
    let has_ended = AtomicBool::new(false);
    let status = thread::scope(|scope| {
        let waiter = scope.spawn(|| {
            let status = child.wait();
            has_ended.store(true, Ordering::SeqCst);
            // This connection only wakes the listener.
            UnixStream::connect(&socket).ok();
            status
        });
        // Once the application has ended, only the processes that have connected by then are served.
        while let Ok((stream, _)) = listener.accept() {
            scope.spawn(|| server.serve(stream));
            if has_ended.load(Ordering::SeqCst) && listener.set_nonblocking(true).is_err() {
                break;
            }
        }
        drop(listener);
        waiter.join().expect("waiting does not panic")
    });
    let status = status.with_context(|| format!("cannot wait for {name}"))?;
    let (writer, summary) = server.finish()?;
    if summary.rows == 0 && !(status.success() && summary.is_loaded) {
        writer.abandon()?;
    } else {
        writer.finish()?;
    }
    warn(&summary, args);
    if !status.success() {
        bail!(
            "{name} failed ({status}); the {} launches up to then are reported",
            summary.rows
        );
    }
    if !summary.is_loaded {
        bail!(
            "{name} did not load vcl's OpenCL layer. Either it made no OpenCL call, or its libOpenCL has no \
             layers: use ocl-icd 2.3 or later, or Khronos's loader of 2021 or later"
        );
    }
    match &summary.first_failure {
        Some(first) => bail!(
            "{} of {} launches have an error in their rows. The first is {first}",
            summary.failures,
            summary.rows
        ),
        None => Ok(ExitCode::SUCCESS),
    }
}

fn command(args: &Args, folder: &Path) -> Result<Command> {
    let layer = folder.join("layer.so");
    fs::write(&layer, LAYER).with_context(|| format!("cannot write {}", printable(&layer)))?;
    // The first layer of the list is nearest to the driver, and so sees what the others make of a call.
    let mut layers = OsString::from(layer);
    if let Some(others) = env::var_os("OPENCL_LAYERS").filter(|others| !others.is_empty()) {
        layers.extend([":".into(), others]);
    }
    let mut command = Command::new(&args.application.command[0]);
    command.args(&args.application.command[1..]);
    command
        .env("OPENCL_LAYERS", layers)
        .env(wire::FOLDER_VARIABLE, folder);
    // A binary from PyOpenCL's cache on disk would come without its source.
    command.env("PYOPENCL_NO_CACHE", "1");
    if args.output.uses_stdout() {
        command.stdout(io::stderr());
    }
    Ok(command)
}

fn warn(summary: &Summary, args: &Args) {
    let launched: Vec<_> = summary.launches.keys().map(printable).collect();
    if summary.is_loaded && launched.is_empty() {
        return eprintln!("warning: the application launched no kernel");
    }
    let unknown = args
        .application
        .kernels
        .iter()
        .filter(|name| !summary.launches.contains_key(*name));
    for name in unknown.filter(|_| summary.is_loaded) {
        eprintln!(
            "warning: no kernel called `{}` was launched, only {}",
            printable(name),
            launched.join(", ")
        );
    }
    if summary.over_budget > 0 {
        eprintln!(
            "warning: {} launches were past --total-budget, so only a sample of their work-groups ran",
            summary.over_budget
        );
    }
}
