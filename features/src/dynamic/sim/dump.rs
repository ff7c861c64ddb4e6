//! Buffers marked `dump`.

use std::fmt;

use crate::dynamic::number::{Element, general};

#[derive(Clone, Debug)]
pub struct Request {
    pub name: String,
    pub buffer: usize,
    pub element: Element,
    pub hex: bool,
}

impl Request {
    pub fn of<'a>(&'a self, buffers: &'a [Vec<u8>]) -> Dump<'a> {
        Dump {
            request: self,
            bytes: &buffers[self.buffer],
        }
    }
}

/// The contents of a buffer, which display as `oclgrind-kernel` prints them.
#[derive(Clone, Copy, Debug)]
pub struct Dump<'a> {
    request: &'a Request,
    bytes: &'a [u8],
}

impl<'a> Dump<'a> {
    /// The name of the kernel's argument.
    pub fn name(&self) -> &'a str {
        &self.request.name
    }

    /// The buffer itself.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

impl fmt::Display for Dump<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Request {
            name, element, hex, ..
        } = self.request;
        writeln!(f, "\nArgument '{name}': {} bytes", self.bytes.len())?;
        for index in 0..self.bytes.len() / element.bytes {
            let bits = element.read(self.bytes, index);
            write!(f, "  {name}[{index}] = ")?;
            match hex {
                _ if element.is_float() => writeln!(f, "{}", general(element.real(bits), 6))?,
                true => writeln!(f, "0x{bits:0width$x}", width = 2 * element.bytes)?,
                false => writeln!(f, "{}", element.integer(bits))?,
            }
        }
        writeln!(f)
    }
}
