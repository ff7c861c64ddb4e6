//! Reads a captured launch from the application's process, which lends it until it is characterized.

use std::ffi::OsString;
use std::io::{self, BufReader, Read};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use vcl_features::dynamic::BufferSource;

use super::wire::{self, Capture, Request, Wire};

/// The connection to the process that lent the last launch, and the name of its socket.
#[derive(Default)]
pub struct Connection(Option<(OsString, BufReader<UnixStream>)>);

/// One launch.
pub struct Borrowed<'a> {
    pub capture: Capture,
    ticket: u64,
    stream: Mutex<&'a mut BufReader<UnixStream>>,
}

impl Connection {
    pub fn borrow(&mut self, socket: OsString, ticket: u64) -> io::Result<Borrowed<'_>> {
        let connection = match self.0.take() {
            Some(known) if known.0 == socket => known,
            _ => (socket.clone(), BufReader::new(UnixStream::connect(socket)?)),
        };
        let (_, stream) = self.0.insert(connection);
        wire::send(&(ticket, Request::Capture), stream.get_ref())?;
        Ok(Borrowed {
            capture: Capture::get(stream)?,
            ticket,
            stream: Mutex::new(stream),
        })
    }
}

impl Borrowed<'_> {
    /// Every buffer, whole.
    pub fn buffers(&self) -> io::Result<Vec<Vec<u8>>> {
        let read = |(index, &size): (_, &u64)| {
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(size as usize)?;
            bytes.resize(size as usize, 0);
            self.read(index, 0, &mut bytes).map(|()| bytes)
        };
        self.sizes().iter().enumerate().map(read).collect()
    }
}

impl BufferSource for Borrowed<'_> {
    fn sizes(&self) -> &[u64] {
        &self.capture.sizes
    }

    fn read(&self, buffer: usize, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let request = Request::Bytes {
            buffer: buffer as u64,
            start: offset,
            end: offset + bytes.len() as u64,
        };
        let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
        wire::send(&(self.ticket, request), stream.get_ref())
            .and_then(|()| stream.read_exact(bytes))
            .map_err(|error| io::Error::new(error.kind(), "its process has ended"))
    }
}
