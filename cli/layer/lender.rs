//! Lends captured launches to the process that replays them, which reads only the bytes that it needs.
//!
//! A thread of its own answers that process, and never calls the driver.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{process, thread};

use crate::api::array;
use crate::wire::{self, Capture, Request, Wire};

struct Lender {
    /// The process that has the thread, and the number of its socket. A forked child starts its own.
    listening: (u32, u64),
    /// Each launch with the addresses of its buffers, by its ticket.
    loans: BTreeMap<u64, (Capture, Vec<usize>)>,
}

static LENDER: Mutex<Lender> = Mutex::new(Lender {
    listening: (0, 0),
    loans: BTreeMap::new(),
});

fn lender() -> MutexGuard<'static, Lender> {
    LENDER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A launch can be read until this is dropped.
pub struct Loan {
    ticket: u64,
    /// The number of the socket to ask at.
    pub socket: u64,
}

impl Loan {
    /// # Safety
    /// Each address must have the readable bytes that `capture.sizes` gives, while the loan lasts.
    pub unsafe fn new(
        folder: &Path,
        ticket: u64,
        capture: Capture,
        addresses: Vec<usize>,
    ) -> io::Result<Self> {
        let mut lender = lender();
        if lender.listening.0 != process::id() {
            // No other process has this ticket, though one in another container may have this id.
            let listener = UnixListener::bind(folder.join(wire::lender_socket(ticket)))?;
            thread::Builder::new().spawn(move || {
                for stream in listener.incoming().map_while(Result::ok) {
                    serve(&stream).ok();
                }
            })?;
            lender.listening = (process::id(), ticket);
        }
        lender.loans.insert(ticket, (capture, addresses));
        let socket = lender.listening.1;
        Ok(Self { ticket, socket })
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        lender().loans.remove(&self.ticket);
    }
}

/// Answers until the stream ends, or asks for something that is not on loan.
fn serve(mut stream: &UnixStream) -> io::Result<()> {
    let mut input = BufReader::new(stream);
    loop {
        let (ticket, request) = Wire::get(&mut input)?;
        let lender = lender();
        let (capture, addresses) = lender.loans.get(&ticket).ok_or(io::ErrorKind::NotFound)?;
        match request {
            Request::Capture => wire::send(capture, stream)?,
            Request::Bytes { buffer, start, end } => {
                let mut buffers = addresses.iter().zip(&capture.sizes);
                let range = buffers.nth(buffer as usize).and_then(|(&address, &size)| {
                    let address = std::ptr::with_exposed_provenance::<u8>(address);
                    // SAFETY: `Loan::new` requires this, and the lock keeps the loan from ending.
                    unsafe { array(address, size as usize) }.get(start as usize..end as usize)
                });
                stream.write_all(range.ok_or(io::ErrorKind::NotFound)?)?;
            }
        }
    }
}
