//! Standard output, which a reader such as `head` may close early.

use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};

/// Writes through a buffer, and stops quietly if nobody is reading any more.
pub fn with(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    to(io::stdout().lock(), write).context("cannot write to standard output")
}

/// The same as [`with`], on any stream.
pub fn to(
    stream: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(stream);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Writes text as it is.
pub fn text(text: &str) -> Result<()> {
    with(|out| out.write_all(text.as_bytes()))
}

/// Writes one JSON document.
pub fn json(value: &impl serde::Serialize) -> Result<()> {
    with(|out| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    })
}

/// Makes text that stays text in an element of HTML or SVG.
pub fn escaped(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
