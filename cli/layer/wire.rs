//! What the layer tells the command, in a plain binary encoding. Both compile this file.
#![allow(
    dead_code,
    reason = "each side only writes some of these types, and only reads the others"
)]

use std::io::{self, Read, Write};
use std::sync::Arc;

/// Names the command's private folder, which has its socket and takes the layer's.
pub const FOLDER_VARIABLE: &str = "VCL_CAPTURE";
pub const SOCKET: &str = "socket";

/// The name of the socket at which a process answers each pair of a ticket and a [`Request`].
pub fn lender_socket(number: u64) -> String {
    number.to_string()
}

/// Writes a value in one piece.
pub fn send(value: &impl Wire, mut out: impl Write) -> io::Result<()> {
    let mut bytes = Vec::new();
    value.put(&mut bytes).and_then(|()| out.write_all(&bytes))
}

pub trait Wire: Sized {
    fn put(&self, out: &mut dyn Write) -> io::Result<()>;
    fn get(input: &mut dyn Read) -> io::Result<Self>;
}

/// Defines a structure that is encoded as its fields in order.
macro_rules! record {
    ($(#[$doc:meta])* struct $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Default, PartialEq, Eq, Hash)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type,)* }

        impl Wire for $name {
            fn put(&self, out: &mut dyn Write) -> io::Result<()> {
                $(self.$field.put(out)?;)*
                Ok(())
            }

            fn get(input: &mut dyn Read) -> io::Result<Self> {
                Ok(Self { $($field: Wire::get(input)?,)* })
            }
        }
    };
}

/// Defines an enumeration that is encoded as its variant's number and then its fields.
macro_rules! choice {
    ($(#[$doc:meta])* enum $name:ident { $($(#[$variant_doc:meta])* $tag:literal $variant:ident $({ $($field:ident: $type:ty),* })?,)* }) => {
        $(#[$doc])*
        pub enum $name { $($(#[$variant_doc])* $variant $({ $($field: $type),* })?,)* }

        impl Wire for $name {
            fn put(&self, out: &mut dyn Write) -> io::Result<()> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        u64::put(&$tag, out)?;
                        $($($field.put(out)?;)*)?
                    })*
                }
                Ok(())
            }

            fn get(input: &mut dyn Read) -> io::Result<Self> {
                match u64::get(input)? {
                    $($tag => Ok(Self::$variant $({ $($field: Wire::get(input)?),* })?),)*
                    _ => Err(io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}

choice! {
    /// What a process sends through the socket. Two of them are answered, with a number.
    enum Message {
        0 Loaded,
        1 HostToDevice,
        2 DeviceToHost,
        /// The kernel is about to be launched. The answer is 0, or a ticket if it is to be captured.
        3 Ask { kernel: String },
        /// The driver refused the launch that was asked about.
        4 Refused { kernel: String },
        5 Launched { kernel: String, ticket: u64 },
        /// The launch is on loan at that socket, unless there is a problem. The answer ends the loan.
        6 Captured { socket: u64, ticket: u64, problem: Option<String> },
        /// The driver is about to build this program, which may be compiled meanwhile.
        7 Building { program: Build },
    }
}

choice! {
    /// What is asked of a launch that is on loan.
    enum Request {
        0 Capture,
        1 Bytes { buffer: u64, start: u64, end: u64 },
    }
}

record! {
    /// One source, as the application had it compiled.
    struct Unit {
        source: String,
        options: String,
        /// The application's current folder at that time.
        directory: Vec<u8>,
        /// The names and texts of the headers that it gave to `clCompileProgram`.
        headers: Vec<(String, String)>,
    }
}

record! {
    /// A program's sources, and the device that they are built for.
    struct Build {
        /// Empty if the source is not known.
        units: Arc<Vec<Unit>>,
        device_version: String,
        device_extensions: String,
    }
}

record! {
    struct Argument {
        size: u64,
        /// Absent for local memory and for a null buffer.
        value: Option<Vec<u8>>,
        /// If the value names memory, the captured buffer that has it, and its offset there. Only the
        /// kernel's signature can tell whether it is meant so.
        memory: Option<(u64, u64)>,
    }
}

record! {
    /// A launch, without its buffers. The lists of sizes have an entry for each dimension.
    struct Capture {
        kernel: String,
        program: Build,
        /// Empty if there is none.
        offset: Vec<u64>,
        global: Vec<u64>,
        /// Empty if the driver chooses.
        local: Vec<u64>,
        arguments: Vec<Argument>,
        /// The size of each buffer.
        sizes: Vec<u64>,
    }
}

impl Wire for u64 {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.to_le_bytes())
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes)?;
        Ok(Self::from_le_bytes(bytes))
    }
}

impl Wire for Vec<u8> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(out)?;
        out.write_all(self)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        let (length, mut bytes) = (u64::get(input)?, Vec::new());
        bytes.try_reserve_exact(length as usize)?;
        if input.take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }
}

impl Wire for String {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(out)?;
        out.write_all(self.as_bytes())
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Self::from_utf8(Wire::get(input)?).map_err(io::Error::other)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        (self.len() as u64).put(out)?;
        self.iter().try_for_each(|each| each.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        (0..u64::get(input)?).map(|_| T::get(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        u64::from(self.is_some()).put(out)?;
        self.iter().try_for_each(|each| each.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        (u64::get(input)? != 0).then(|| T::get(input)).transpose()
    }
}

impl<T: Wire> Wire for Arc<T> {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        T::put(self, out)
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        T::get(input).map(Self::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn put(&self, out: &mut dyn Write) -> io::Result<()> {
        self.0.put(out).and_then(|()| self.1.put(out))
    }

    fn get(input: &mut dyn Read) -> io::Result<Self> {
        Ok((A::get(input)?, B::get(input)?))
    }
}
