//! Operands as the command line gives them: files, numbers, literals and shapes.

mod file;
mod literal;
mod noise;
mod spell;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use vcl::Layout;
use vcl_files::arrays::{self, Entries, Format};
use vcl_generator::bind::{Described, MAX_ELEMENTS};
use vcl_generator::{Elem, Shape, Storage, View};

pub use spell::spell;
pub use vcl_files::arrays::Datum;

/// Where an operand's elements come from.
#[derive(Clone, Debug, PartialEq)]
enum Contents {
    /// Stored elements, in the operand's layout.
    Bytes(Vec<u8>),
    /// Numbers of no type yet.
    Entries(Entries),
    /// Made when it is needed.
    Noise,
}

/// The right side of `NAME=VALUE`, before the statements have settled its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    pub elem: Option<Elem>,
    pub shape: Shape,
    layout: Layout,
    contents: Contents,
    /// Its shape as a vector and as a matrix, if its format cannot tell which it is.
    pub readings: Option<[Shape; 2]>,
    is_text_file: bool,
}

impl Given {
    fn new(elem: Option<Elem>, shape: Shape, contents: Contents) -> Self {
        Self {
            elem,
            shape,
            layout: Layout::RowMajor,
            contents,
            readings: None,
            is_text_file: false,
        }
    }

    /// Zeros, for a target that the user did not give.
    pub fn zeros(shape: Shape) -> Self {
        Self::new(None, shape, Contents::Entries(Entries::default()))
    }

    /// Reads `[TYPE:]VALUE[:LAYOUT]` or `[TYPE:]ARCHIVE:NAME`.
    pub fn parse(text: &str) -> Result<Self> {
        let typed = text.split_once(':').and_then(|(name, rest)| {
            let elem = Elem::from_name(name).or((name == "bool").then_some(Elem::Bool));
            elem.map(|elem| (Some(elem), rest))
        });
        let (elem, text) = typed.unwrap_or((None, text));
        let member = file::split_name(text);
        let (text, layout) = match text.rsplit_once(':').filter(|_| member.is_none()) {
            Some((rest, "row")) => (rest, Some(Layout::RowMajor)),
            Some((rest, "col")) => (rest, Some(Layout::ColMajor)),
            _ => (text, None),
        };
        let path = Path::new(text);
        let mut given = if let Some((path, name)) = member {
            file::read(path, Some(name), elem, layout)?
        } else if Format::of_name(path).is_some() {
            file::read(text, None, elem, layout)?
        } else if let Some(shape) = elem.and_then(|_| noise::parse_shape(text)) {
            Self::new(elem, shape?, Contents::Noise)
        } else {
            match literal::parse(text) {
                Err(_) if path.exists() => file::read(text, None, elem, layout)?,
                literal => literal?,
            }
        };
        if let Some((asked, own)) = elem.zip(given.elem).filter(|(asked, own)| asked != own) {
            bail!("it holds {own}, not {asked}; convert it in the statement with `as {asked}`");
        }
        ensure!(
            given.shape.count() as u64 <= MAX_ELEMENTS,
            "{} is too large: the limit is {MAX_ELEMENTS} elements",
            given.shape
        );
        given.elem = given.elem.or(elem);
        given.layout = layout.unwrap_or(given.layout);
        Ok(given)
    }

    /// The value, if it is one integer.
    pub fn integer(&self) -> Option<i128> {
        let datum = match (&self.contents, self.shape) {
            (Contents::Entries(entries), Shape::Scalar) => entries.list.first()?.1,
            (Contents::Bytes(bytes), Shape::Scalar) => Datum::decode(self.elem?, bytes),
            _ => return None,
        };
        match datum {
            Datum::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    /// What type inference needs to know. An untyped value takes `default` if there is one.
    pub fn describe(&self, default: Option<Elem>) -> Described {
        match self.elem.or(default) {
            Some(elem) => Described::Typed(elem, self.shape),
            None => Described::Untyped {
                shape: self.shape,
                fractional: matches!(&self.contents, Contents::Entries(all) if !all.are_integers()),
            },
        }
    }

    /// If it is a text file of integers that `elem` would round, a type that keeps their digits.
    pub fn wider_type(&self, elem: Elem) -> Option<Elem> {
        match &self.contents {
            Contents::Entries(entries) if self.is_text_file && self.elem.is_none() => {
                entries.wider_type(elem)
            }
            _ => None,
        }
    }

    /// Gives it its type, in which each of its numbers must fit.
    pub fn settle(self, name: &str, elem: Elem, seed: u64) -> Result<Operand> {
        let operand = Operand {
            name: name.to_owned(),
            elem,
            shape: self.shape,
            layout: self.layout,
            contents: self.contents,
            key: noise::key(name, seed),
        };
        if let Contents::Entries(entries) = &operand.contents {
            entries.check(elem)?;
        }
        Ok(operand)
    }
}

/// A named scalar, vector or matrix on the host.
#[derive(Clone, Debug)]
pub struct Operand {
    pub name: String,
    pub elem: Elem,
    pub shape: Shape,
    pub layout: Layout,
    contents: Contents,
    /// What fixes its noise.
    key: u64,
}

impl Operand {
    /// All of it, as a storage that holds nothing else.
    pub fn view(&self, storage: Storage) -> View {
        let mut view = View::dense(storage, self.elem, self.shape);
        if self.shape.rank() == 2 {
            view.strides = self.strides();
        }
        view
    }

    /// How far apart neighbouring rows, and columns, are.
    fn strides(&self) -> [usize; 2] {
        let [rows, cols] = self.shape.extents();
        match self.layout {
            Layout::RowMajor => [cols, 1],
            Layout::ColMajor => [1, rows],
        }
    }

    /// Whether it is a target that starts out as zeros.
    pub fn is_blank(&self) -> bool {
        self.contents == Contents::Entries(Entries::default())
    }

    /// Its elements, in its layout.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed(self.shape, self.elem)?;
        match &self.contents {
            Contents::Bytes(stored) => bytes.copy_from_slice(stored),
            Contents::Entries(entries) => entries.add_to(&mut bytes, self.elem, self.strides())?,
            Contents::Noise => noise::fill(self, &mut bytes),
        }
        Ok(bytes)
    }
}

/// Zeros in host memory, or an error where there is no room for them.
pub fn zeroed(shape: Shape, elem: Elem) -> Result<Vec<u8>> {
    arrays::zeroed(shape.count(), elem).with_context(|| format!("no room for {elem}:{shape}"))
}
