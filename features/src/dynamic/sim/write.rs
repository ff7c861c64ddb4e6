//! Writes a launch as a `.sim` file.

use std::collections::HashMap;
use std::io::{self, Write};

use crate::dynamic::{Argument, Launch};
use crate::input::MAX_FILE_BYTES;

const VALUES_IN_A_LINE: usize = 16;

impl Launch {
    /// Writes this launch with its `buffers` as a `.sim` file, for the program in the file named.
    ///
    /// `oclgrind-kernel` reads the result too, unless the launch has a global offset, fewer than three
    /// dimensions, or arguments that share a buffer or point inside one. A file that would be too
    /// large to read back is an error.
    pub fn write_sim(
        &self,
        program: &str,
        buffers: &[Vec<u8>],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let out = &mut Bounded {
            out,
            room: MAX_FILE_BYTES,
        };
        writeln!(out, "{program}\n{}", self.kernel)?;
        let global = [0, 1, 2].map(|axis| self.groups[axis].saturating_mul(self.group_size[axis]));
        for [x, y, z] in [global, self.group_size] {
            writeln!(out, "{x} {y} {z}")?;
        }
        if self.global_offset != [0; 3] || self.dimensions != 3 {
            let [x, y, z] = self.global_offset;
            writeln!(
                out,
                "<dimensions={} global_offset={x},{y},{z}>",
                self.dimensions
            )?;
        }
        let mut first_uses = HashMap::new();
        for (position, argument) in self.arguments.iter().enumerate() {
            let (buffer, words) = match *argument {
                Argument::Buffer(buffer) => (buffer, String::new()),
                Argument::ReadOnly(buffer) => (buffer, " ro".to_owned()),
                Argument::WriteOnly(buffer) => (buffer, " wo".to_owned()),
                Argument::Inside { buffer, offset } => (buffer, format!(" offset={offset}")),
                Argument::Null => {
                    writeln!(out, "<null>")?;
                    continue;
                }
                Argument::Local(bytes) => {
                    writeln!(out, "<size={bytes}>")?;
                    continue;
                }
                Argument::Value(ref bytes) => {
                    values(out, bytes, "")?;
                    continue;
                }
            };
            match (
                *first_uses.entry(buffer).or_insert(position),
                buffers.get(buffer),
            ) {
                (_, None) => return Err(io::Error::other(format!("there is no buffer {buffer}"))),
                (first, Some(bytes)) if first == position => values(out, bytes, &words)?,
                (first, _) => writeln!(out, "<same={first}{words}>")?,
            }
        }
        if self.shared_bytes > 0 {
            writeln!(out, "<size={}>", self.shared_bytes)?;
        }
        Ok(())
    }
}

/// Writes a header and its values. They are integers whatever the type, so that every bit is kept.
fn values(out: &mut dyn Write, bytes: &[u8], words: &str) -> io::Result<()> {
    let (width, element) = if bytes.len().is_multiple_of(4) {
        (4, "uint")
    } else {
        (1, "uchar")
    };
    let value = |chunk: &[u8]| {
        chunk
            .iter()
            .rev()
            .fold(0, |high, low| high << 8 | u32::from(*low))
    };
    let header = format!("<size={} {element}{words}", bytes.len());
    let first = bytes.chunks(width).next().map_or(0, value);
    if bytes.chunks(width).all(|chunk| value(chunk) == first) {
        return writeln!(out, "{header} fill={first}>");
    }
    writeln!(out, "{header}>")?;
    for line in bytes.chunks(width * VALUES_IN_A_LINE) {
        let words: Vec<_> = line
            .chunks(width)
            .map(|chunk| value(chunk).to_string())
            .collect();
        writeln!(out, "{}", words.join(" "))?;
    }
    Ok(())
}

/// A writer that fails once it has no room.
struct Bounded<'a> {
    out: &'a mut dyn Write,
    room: u64,
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let full =
            || io::Error::other(format!("a .sim file may have {} MiB", MAX_FILE_BYTES >> 20));
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(full)?;
        self.out.write_all(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
