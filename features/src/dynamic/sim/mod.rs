//! Oclgrind's `.sim` files, which describe one launch with its data.

mod dump;
mod header;
mod tokens;
mod write;

use std::io::Read;
use std::path::{Path, PathBuf};

pub use self::dump::Dump;
use self::header::{Header, Values, number};
use self::tokens::{Token, Tokens, quote, unexpected};
use super::bind::{Kind, Parameter};
use super::number::Element;
use super::{Argument, Launch, Program, Progress, Run, Settings};
use crate::input::{MAX_FILE_BYTES, read_file};
use crate::{Error, Format, Language, Options, Result};

/// The most bytes in all of a file's arguments.
const MAX_DATA_BYTES: usize = 4 << 30;

/// A `.sim` file, with its program compiled and its buffers filled.
#[derive(Clone, Debug)]
pub struct Simulation {
    program: Program,
    launch: Launch,
    buffers: Vec<Vec<u8>>,
    dumps: Vec<dump::Request>,
    initialised: u64,
}

impl Simulation {
    /// Reads a file. Its program is looked for from the current folder, and then beside the file.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        let text = read(path)?;
        let mut tokens = Tokens::new(&text);
        let at = |tokens: &Tokens, message| {
            Error::Invalid(format!(
                "{}: line {}: {message}",
                path.display(),
                tokens.line()
            ))
        };
        let source = find_program(&mut tokens, path).map_err(|message| at(&tokens, message))?;
        let program = open(&source, options).map_err(|error| match error {
            Error::Invalid(message) => Error::Invalid(format!("{}: {message}", source.display())),
            other => other,
        })?;
        let kernel = tokens
            .word("the kernel's name")
            .map_err(|message| at(&tokens, message))?;
        let signature = program
            .signature(kernel)
            .map_err(|error| at(&tokens, error.to_string()))?;
        let parameters = program.parameters(signature)?;
        let (groups, group_size) = geometry(&mut tokens).map_err(|message| at(&tokens, message))?;
        let mut simulation = Self {
            program,
            launch: Launch::new(kernel, groups, group_size, Vec::new()),
            buffers: Vec::new(),
            dumps: Vec::new(),
            initialised: 0,
        };
        simulation
            .read_arguments(&parameters, &mut tokens)
            .map_err(|message| at(&tokens, message))?;
        Ok(simulation)
    }

    /// The compiled program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The kernel, its geometry and its arguments.
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Runs the launch on the buffers as they stand.
    pub fn run(&mut self, settings: &Settings) -> Result<Run> {
        self.program.run(&self.launch, &mut self.buffers, settings)
    }

    /// Like [`Simulation::run`], and calls `observe` on this thread about ten times a second.
    pub fn run_observed(
        &mut self,
        settings: &Settings,
        observe: impl FnMut(Progress),
    ) -> Result<Run> {
        let executable = self.program.executable(&self.launch.kernel)?;
        executable.run(&self.launch, &mut self.buffers, settings, observe)
    }

    /// The buffers marked `dump`, each of which stands for a transfer from device to host.
    pub fn dumps(&self) -> impl ExactSizeIterator<Item = Dump<'_>> {
        self.dumps.iter().map(|request| request.of(&self.buffers))
    }

    /// How many buffers have initial values, each of which stands for a transfer from host to device.
    pub fn initialised_buffers(&self) -> u64 {
        self.initialised
    }

    fn read_arguments(
        &mut self,
        parameters: &[Parameter],
        tokens: &mut Tokens,
    ) -> Result<(), String> {
        read_range(&mut self.launch, tokens)?;
        for parameter in parameters {
            let argument = self.read_argument(parameter, tokens);
            self.launch.arguments.push(
                argument.map_err(|message| format!("argument `{}`: {message}", parameter.name))?,
            );
        }
        let mut next = tokens.next()?;
        if let (Some(Token::Header(text)), true) = (next, self.program.has_dynamic_shared_memory())
        {
            self.launch.shared_bytes = local_size(&Header::parse(text)?)?;
            next = tokens.next()?;
        }
        match next {
            None => Ok(()),
            found => Err(unexpected(
                &format!("the end of the file after {} arguments", parameters.len()),
                found,
            )),
        }
    }

    fn read_argument(
        &mut self,
        parameter: &Parameter,
        tokens: &mut Tokens,
    ) -> Result<Argument, String> {
        let header = match tokens.next()? {
            Some(Token::Header(text)) => Header::parse(text)?,
            found => return Err(unexpected("a header such as <size=4>", found)),
        };
        let is_null = header.values == Values::Null;
        match parameter.kind {
            Kind::Local | Kind::Value(_) | Kind::Structure(_)
                if header.same.is_some() || header.offset.is_some() =>
            {
                Err("`same` and `offset` are only for buffers".into())
            }
            Kind::Local => local_size(&header).map(Argument::Local),
            Kind::Buffer(_) if is_null && (header.size.is_some() || header.dump) => {
                Err("`null` goes with no other word".into())
            }
            Kind::Buffer(_) if is_null => Ok(Argument::Null),
            Kind::Buffer(_) => {
                let buffer = match header.same {
                    Some(position) => self.buffer_of(position)?,
                    None => self.read_buffer(parameter, &header, tokens)?,
                };
                Ok(match header.offset {
                    Some(offset) => Argument::Inside { buffer, offset },
                    None if header.read_only => Argument::ReadOnly(buffer),
                    None if header.write_only => Argument::WriteOnly(buffer),
                    None => Argument::Buffer(buffer),
                })
            }
            _ if is_null || header.dump || header.read_only || header.write_only => {
                Err("`null`, `dump`, `ro` and `wo` are only for buffers".into())
            }
            Kind::Value(size) | Kind::Structure(size) if header.size == Some(size as usize) => {
                Ok(Argument::Value(header.bytes(
                    size as usize,
                    element(parameter, &header)?,
                    tokens,
                )?))
            }
            Kind::Value(size) | Kind::Structure(size) => Err(format!(
                "its type, {}, needs size={size}",
                parameter.type_name
            )),
        }
    }

    /// The buffer that an earlier argument was given.
    fn buffer_of(&self, position: usize) -> Result<usize, String> {
        match self.launch.arguments.get(position) {
            Some(
                Argument::Buffer(buffer)
                | Argument::ReadOnly(buffer)
                | Argument::WriteOnly(buffer)
                | Argument::Inside { buffer, .. },
            ) => Ok(*buffer),
            _ => Err(format!(
                "argument {position}, counted from 0, is no earlier buffer"
            )),
        }
    }

    /// Adds a buffer, and returns its index.
    fn read_buffer(
        &mut self,
        parameter: &Parameter,
        header: &Header,
        tokens: &mut Tokens,
    ) -> Result<usize, String> {
        let size = header.size.ok_or("the header needs size=BYTES")?;
        if size.saturating_add(self.buffers.iter().map(Vec::len).sum()) > MAX_DATA_BYTES {
            return Err(format!(
                "the buffers take more than the limit of {} GiB",
                MAX_DATA_BYTES >> 30
            ));
        }
        let (buffer, element) = (self.buffers.len(), element(parameter, header)?);
        self.buffers.push(header.bytes(size, element, tokens)?);
        self.initialised += u64::from(header.values != Values::Uninitialised);
        if header.dump {
            self.dumps.push(dump::Request {
                name: parameter.name.clone(),
                buffer,
                element,
                hex: header.hex,
            });
        }
        Ok(buffer)
    }
}

/// The text of a file or a pipe.
fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|reason| Error::Read {
        path: path.to_owned(),
        reason,
    })? as u64
        > MAX_FILE_BYTES
    {
        return Err(Error::Invalid(format!(
            "{}: larger than {} MiB",
            path.display(),
            MAX_FILE_BYTES >> 20
        )));
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(
            bytes.as_chunks().0.iter().copied().map(unit),
        ))
    };
    Ok(match bytes[..] {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(&bytes).into_owned(),
    })
}

fn find_program(tokens: &mut Tokens, file: &Path) -> Result<PathBuf, String> {
    let name = tokens.word("the program's path")?;
    let mut places = [PathBuf::from(name), file.with_file_name(name)].into_iter();
    places.find(|place| place.is_file()).ok_or_else(|| {
        format!(
            "the program {} is neither in the current folder nor beside the file",
            quote(name)
        )
    })
}

/// As in Oclgrind, a file of any other extension is bitcode if it starts like it, and else OpenCL C.
fn open(path: &Path, options: &Options) -> Result<Program> {
    if Format::of(path).is_some() {
        return Program::from_file(path, options);
    }
    let bytes = read_file(path)?;
    match bytes.starts_with(b"BC\xc0\xde") {
        true => Program::from_ir(bytes),
        false => Program::from_source(&String::from_utf8_lossy(&bytes), Language::OpenCl, options),
    }
}

/// The groups and the group's size, from three global sizes and three local ones.
fn geometry(tokens: &mut Tokens) -> Result<([u64; 3], [u64; 3]), String> {
    let mut sizes = [[0; 3]; 2];
    for (what, sizes) in ["three global sizes", "three local sizes"]
        .into_iter()
        .zip(&mut sizes)
    {
        for size in sizes {
            let word = tokens.word(what)?;
            let positive = word.parse().ok().filter(|size| *size > 0);
            *size = positive.ok_or_else(|| {
                unexpected(&format!("{what} of 1 or more"), Some(Token::Word(word)))
            })?;
        }
    }
    let [global, local]: [[u64; 3]; 2] = sizes;
    if (0..3).any(|axis| global[axis] % local[axis] != 0) {
        return Err(format!(
            "the local sizes {local:?} do not divide the global sizes {global:?}"
        ));
    }
    Ok(([0, 1, 2].map(|axis| global[axis] / local[axis]), local))
}

/// Reads the header `<dimensions=N global_offset=X,Y,Z>`, if that comes next.
fn read_range(launch: &mut Launch, tokens: &mut Tokens) -> Result<(), String> {
    let text = match tokens.clone().next() {
        Ok(Some(Token::Header(text)))
            if text.contains("dimensions=") || text.contains("global_offset=") =>
        {
            text
        }
        _ => return Ok(()),
    };
    tokens.next()?;
    for word in text.split_whitespace() {
        match word.split_once('=') {
            Some(("dimensions", count @ ("1" | "2" | "3"))) => launch.dimensions = number(count)?,
            Some(("global_offset", list)) => {
                let offsets: Vec<_> = list.split(',').map(number).collect::<Result<_, _>>()?;
                launch.global_offset = offsets
                    .try_into()
                    .map_err(|_| "expected global_offset=X,Y,Z")?;
            }
            _ => {
                return Err(format!(
                    "expected dimensions=1, 2 or 3, or global_offset=X,Y,Z, found {}",
                    quote(word)
                ));
            }
        }
    }
    Ok(())
}

fn local_size(header: &Header) -> Result<u64, String> {
    match header.size {
        Some(size) if !header.dump && header.values != Values::Null => Ok(size as u64),
        _ => Err("local memory takes size=BYTES alone".into()),
    }
}

/// The header's type, or else the parameter's own. Bytes will do where no value has to be spelled.
fn element(parameter: &Parameter, header: &Header) -> Result<Element, String> {
    let name = parameter
        .type_name
        .trim_end_matches(['*', ' '])
        .trim_start_matches("_Atomic(")
        .trim_end_matches(')');
    let scalar = match name {
        "void" | "bool" => "uchar".to_owned(),
        "i8" | "signed char" => "char".to_owned(),
        "i16" => "short".to_owned(),
        "i32" => "int".to_owned(),
        "i64" => "long".to_owned(),
        _ => name
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .replace("unsigned ", "u")
            .replace("long long", "long")
            .replace("longlong", "long"),
    };
    let unspelled =
        !header.dump && matches!(header.values, Values::Uninitialised | Values::Fill("0"));
    let found = header
        .element
        .or(Element::named(&scalar))
        .or(unspelled.then_some(Element::UCHAR));
    found.ok_or_else(|| {
        format!(
            "name an element type, such as `float`, in the header: {} has none",
            parameter.type_name
        )
    })
}
