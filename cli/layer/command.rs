//! The connection to the command. If that is lost, the application goes on without it.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::{env, process};

use crate::lender::Loan;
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
    let socket = connection.1.as_mut()?;
    let outcome = wire::send(message, &*socket);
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

/// Lends a launch with the addresses of its buffers, or tells why there is none, and waits until it has
/// been characterized. The wait keeps the application from running ahead, and so bounds the memory.
///
/// # Safety
/// Each address must have the readable bytes that the capture's `sizes` gives.
pub unsafe fn deliver(ticket: u64, launch: Result<(Capture, Vec<usize>), String>) {
    let Some(folder) = FOLDER.as_ref() else {
        return;
    };
    let loan = launch.and_then(|(capture, addresses)| {
        // SAFETY: the caller vouches for the addresses, and the loan ends with this call.
        unsafe { Loan::new(folder, ticket, capture, addresses) }
            .map_err(|error| format!("its process cannot lend its buffers: {error}"))
    });
    let message = Message::Captured {
        socket: loan.as_ref().map_or(0, |loan| loan.socket),
        ticket,
        problem: loan.as_ref().err().cloned(),
    };
    exchange(&message, true);
}
