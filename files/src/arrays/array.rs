//! What a file holds, before it has been given a type and a device.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use vcl_syntax::Elem;

use super::datum::Datum;
use super::format::Format;

/// One array of any rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis. A text format always gives rows and columns.
    pub extents: Vec<usize>,
    /// Its numbers.
    pub elements: Elements,
    /// The format that it was read from.
    pub format: Format,
}

/// The numbers of an array.
#[derive(Clone, Debug, PartialEq)]
pub enum Elements {
    /// Those of a binary format, which have a type.
    Stored(Stored),
    /// Those of a text format, which have none.
    Entries(Entries),
}

/// Dense elements of one type.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    /// Their type.
    pub elem: Elem,
    /// Whether the file has integers of 8 or 16 bits, which were widened to `elem`.
    pub widened: bool,
    /// Whether the first index varies fastest, and not the last.
    pub column_major: bool,
    /// The elements, little-endian.
    pub bytes: Vec<u8>,
}

impl Stored {
    /// The same values in another type, which must hold each of them exactly.
    pub fn convert(self, elem: Elem) -> Result<Self> {
        let elements = self.bytes.chunks_exact(self.elem.bytes());
        let mut bytes = zeroed(elements.len(), elem)?;
        for (from, to) in elements.zip(bytes.chunks_exact_mut(elem.bytes())) {
            let datum = Datum::decode(self.elem, from);
            datum.check_exact(elem)?;
            datum.encode(elem, to);
        }
        Ok(Self {
            elem,
            bytes,
            ..self
        })
    }

    /// The same array in row-major order if it has more than two axes, as vcl's tensors are.
    pub fn row_major_if_tensor(self, extents: &[usize]) -> Result<Self> {
        if !self.column_major || extents.len() <= 2 {
            return Ok(self);
        }
        let size = self.elem.bytes();
        let mut bytes = zeroed(self.bytes.len() / size, self.elem)?;
        for (mut rest, from) in self.bytes.chunks_exact(size).enumerate() {
            let mut position = 0;
            for extent in extents {
                (position, rest) = (position * extent + rest % extent, rest / extent);
            }
            bytes[position * size..][..size].copy_from_slice(from);
        }
        Ok(Self {
            column_major: false,
            bytes,
            ..self
        })
    }
}

/// How a binary format writes one element.
#[derive(Clone, Copy)]
pub(super) struct Encoding {
    /// The type that it is read as.
    pub elem: Elem,
    /// Its size in the file, which is less than the type's for an integer of 8 or 16 bits.
    pub bytes: usize,
    pub big_endian: bool,
}

impl Encoding {
    /// Reads `len` bytes of elements, which the caller has checked against the file's size.
    pub fn read(self, reader: impl Read, len: u64) -> Result<Stored> {
        let Self { elem, .. } = self;
        let mut bytes = Vec::new();
        (bytes.try_reserve_exact(len.try_into()?))
            .with_context(|| format!("cannot allocate {len} bytes of host memory"))?;
        let found = reader.take(len).read_to_end(&mut bytes)?;
        ensure!(found as u64 == len, "it ends after {found} of {len} bytes");
        if self.big_endian {
            (bytes.chunks_exact_mut(self.bytes)).for_each(<[u8]>::reverse);
        }
        if elem == Elem::Bool {
            bytes.iter_mut().for_each(|mask| *mask = (*mask).min(1));
        }
        let widened = self.bytes < elem.bytes();
        Ok(Stored {
            elem,
            widened,
            column_major: false,
            bytes: if widened { self.widen(&bytes)? } else { bytes },
        })
    }

    fn widen(self, narrow: &[u8]) -> Result<Vec<u8>> {
        let elements = narrow.chunks_exact(self.bytes);
        let mut wide = zeroed(elements.len(), self.elem)?;
        for (from, to) in elements.zip(wide.chunks_exact_mut(self.elem.bytes())) {
            if self.elem.is_signed() && from[self.bytes - 1] >= 0x80 {
                to.fill(0xff);
            }
            to[..self.bytes].copy_from_slice(from);
        }
        Ok(wide)
    }
}

/// Numbers of no type yet, each at its row and column. Those at one place add up, and a place with
/// none holds zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entries {
    /// The places and the numbers.
    pub list: Vec<([usize; 2], Datum)>,
    /// Whether the file declares them to be integers, which no type may round.
    pub exact: bool,
}

impl Entries {
    /// Numbers that a type may round.
    pub fn new(list: Vec<([usize; 2], Datum)>) -> Self {
        Self { list, exact: false }
    }

    fn numbers(&self) -> impl Iterator<Item = Datum> {
        self.list.iter().map(|entry| entry.1)
    }

    /// Whether all are written as integers.
    pub fn are_integers(&self) -> bool {
        self.numbers().all(|it| matches!(it, Datum::Integer(_)))
    }

    /// If they are integers and `elem` would round one, a type that holds them all exactly.
    pub fn wider_type(&self, elem: Elem) -> Option<Elem> {
        let holds = |&elem: &Elem| self.numbers().all(|datum| datum.is_exact_in(elem));
        let is_needed = elem.is_float() && self.are_integers() && !holds(&elem);
        let mut wider = [Elem::F64, Elem::I64, Elem::U64].into_iter();
        is_needed.then(|| wider.find(holds)).flatten()
    }

    /// Refuses a type that does not hold each of them.
    pub fn check(&self, elem: Elem) -> Result<()> {
        self.numbers().try_for_each(|it| self.check_one(it, elem))
    }

    fn check_one(&self, datum: Datum, elem: Elem) -> Result<()> {
        match self.exact {
            true => datum.check_exact(elem),
            false => datum.check(elem),
        }
    }

    /// Adds them to the elements in `bytes`, whose rows and columns are `strides` elements apart.
    pub fn add_to(&self, bytes: &mut [u8], elem: Elem, strides: [usize; 2]) -> Result<()> {
        for &([i, j], datum) in &self.list {
            let at = i * strides[0] + j * strides[1];
            let place = &mut bytes[at * elem.bytes()..][..elem.bytes()];
            let sum = datum.plus(Datum::decode(elem, place));
            self.check_one(sum, elem)?;
            sum.encode(elem, place);
        }
        Ok(())
    }
}

/// The bytes of `count` zeros, or an error where there is no room for them.
pub fn zeroed(count: usize, elem: Elem) -> Result<Vec<u8>> {
    let len = count.saturating_mul(elem.bytes());
    let bytes = bytemuck::allocation::try_zeroed_vec(len).ok();
    bytes.with_context(|| format!("cannot allocate {len} bytes of host memory"))
}
