//! The connection to the command. If that is lost, the application goes on without it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, process};

use crate::wire::{self, Capture, Message, Wire};

static FOLDER: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| env::var_os(wire::FOLDER_VARIABLE).map(PathBuf::from));
/// The process that connected, and its socket. A forked child makes a connection of its own.
static CONNECTION: Mutex<(u32, Option<UnixStream>)> = Mutex::new((0, None));

fn exchange(message: &Message, is_answered: bool) -> Option<u64> {
    let mut connection = CONNECTION.lock().unwrap_or_else(PoisonError::into_inner);
    if connection.0 != process::id() {
        *connection = (
            process::id(),
            UnixStream::connect(FOLDER.as_ref()?.join(wire::SOCKET)).ok(),
        );
    }
    let (socket, mut bytes) = (connection.1.as_mut()?, Vec::new());
    let outcome = message
        .put(&mut bytes)
        .and_then(|()| socket.write_all(&bytes));
    let outcome = outcome.and_then(|()| if is_answered { u64::get(socket) } else { Ok(0) });
    outcome.inspect_err(|_| connection.1 = None).ok()
}

pub fn send(message: &Message) {
    exchange(message, false);
}

/// A ticket for a launch of this kernel, or 0 if it is not to be captured.
pub fn ask(kernel: String) -> u64 {
    exchange(&Message::Ask { kernel }, true).unwrap_or(0)
}

/// Hands over a launch, or the reason why there is none, and waits until it has been characterized.
/// The wait keeps the application from running ahead, and so bounds the memory.
pub fn deliver(ticket: u64, launch: Result<(Capture, Vec<Vec<u8>>), String>) {
    let process = process::id().into();
    let write = |launch: (Capture, Vec<Vec<u8>>)| -> io::Result<()> {
        let folder = FOLDER.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let mut file = BufWriter::new(File::create(
            folder.join(wire::capture_file(process, ticket)),
        )?);
        launch.put(&mut file).and_then(|()| file.flush())
    };
    let written = launch.and_then(|launch| {
        write(launch).map_err(|error| {
            format!("its buffers cannot be written to the temporary folder: {error}")
        })
    });
    exchange(
        &Message::Captured {
            process,
            ticket,
            problem: written.err(),
        },
        true,
    );
}
