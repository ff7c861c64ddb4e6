//! Operands as the command line gives them: files, numbers, literals and shapes.

mod element;
mod literal;
mod market;
mod noise;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use vcl::{Layout, npy_format};
use vcl_generator::bind::{Described, MAX_ELEMENTS};
use vcl_generator::{Elem, Shape, Storage, View};

pub use element::{Datum, decode, spell};

/// Where an operand's elements come from.
#[derive(Clone, Debug, PartialEq)]
enum Contents {
    /// Stored elements, in the operand's layout.
    Bytes(Vec<u8>),
    /// Numbers of no type yet, each added at its row and column. The rest are zero.
    Entries(Vec<([usize; 2], Datum)>),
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
    /// Whether its format cannot tell a vector from a matrix of one column.
    pub may_be_vector: bool,
}

impl Given {
    fn new(elem: Option<Elem>, shape: Shape, contents: Contents) -> Self {
        Self {
            elem,
            shape,
            layout: Layout::RowMajor,
            contents,
            may_be_vector: false,
        }
    }

    fn from_npy(path: &Path) -> Result<Self> {
        let npy = npy_format::read(path)?;
        Ok(Self {
            layout: npy.layout,
            ..Self::new(Some(npy.elem), npy.shape, Contents::Bytes(npy.bytes))
        })
    }

    /// Zeros, for a target that the user did not give.
    pub fn zeros(shape: Shape) -> Self {
        Self::new(None, shape, Contents::Entries(Vec::new()))
    }

    /// Reads `[TYPE:]VALUE[:LAYOUT]`.
    pub fn parse(text: &str) -> Result<Self> {
        let typed = text.split_once(':').and_then(|(name, rest)| {
            let elem = Elem::from_name(name).or((name == "bool").then_some(Elem::Bool));
            elem.map(|elem| (Some(elem), rest))
        });
        let (elem, text) = typed.unwrap_or((None, text));
        let (text, layout) = match text.rsplit_once(':') {
            Some((rest, "row")) => (rest, Some(Layout::RowMajor)),
            Some((rest, "col")) => (rest, Some(Layout::ColMajor)),
            _ => (text, None),
        };
        let path = Path::new(text);
        let is = |extension| {
            path.extension()
                .is_some_and(|own| own.eq_ignore_ascii_case(extension))
        };
        let mut given = if is("npy") {
            ensure!(layout.is_none(), "a .npy file has a layout of its own");
            Self::from_npy(path).with_context(|| format!("cannot read {text}"))?
        } else if is("mtx") {
            market::read(path).with_context(|| format!("cannot read {text}"))?
        } else if let Some(shape) = elem.and_then(|_| noise::parse_shape(text)) {
            Self::new(elem, shape?, Contents::Noise)
        } else {
            literal::parse(text)?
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
            (Contents::Entries(entries), Shape::Scalar) => entries.first()?.1,
            (Contents::Bytes(bytes), Shape::Scalar) => decode(self.elem?, bytes),
            _ => return None,
        };
        match datum {
            Datum::Integer(integer) => Some(integer),
            Datum::Real(_) => None,
        }
    }

    /// What type inference needs to know. An untyped value takes `default` if there is one.
    pub fn describe(&self, default: Option<Elem>) -> Described {
        let is_real = |(_, datum): &(_, Datum)| matches!(datum, Datum::Real(_));
        match self.elem.or(default) {
            Some(elem) => Described::Typed(elem, self.shape),
            None => Described::Untyped {
                shape: self.shape,
                fractional: matches!(&self.contents, Contents::Entries(all) if all.iter().any(is_real)),
            },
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
            for (_, datum) in entries {
                datum.check(elem)?;
            }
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
        self.contents == Contents::Entries(Vec::new())
    }

    /// Its elements, in its layout.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let size = self.elem.bytes();
        let mut bytes = zeroed(self.shape, self.elem)?;
        let [row_stride, col_stride] = self.strides();
        match &self.contents {
            Contents::Bytes(stored) => bytes.copy_from_slice(stored),
            Contents::Entries(entries) => {
                for &([i, j], datum) in entries {
                    let place = &mut bytes[(i * row_stride + j * col_stride) * size..][..size];
                    let sum = datum.plus(decode(self.elem, place));
                    sum.check(self.elem)?;
                    sum.encode(self.elem, place);
                }
            }
            Contents::Noise => noise::fill(self, &mut bytes),
        }
        Ok(bytes)
    }
}

/// Zeros in host memory, or an error where there is no room for them.
pub fn zeroed(shape: Shape, elem: Elem) -> Result<Vec<u8>> {
    let len = shape.count().saturating_mul(elem.bytes());
    let bytes = bytemuck::allocation::try_zeroed_vec(len).ok();
    bytes.with_context(|| format!("cannot allocate {len} bytes of host memory for {elem}:{shape}"))
}
