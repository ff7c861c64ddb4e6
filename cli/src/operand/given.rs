//! An operand's value, before and after the statements have settled its type.

use anyhow::{Context, Result};
use vcl::inspect::{Known, Placeholder};
use vcl::{ArrayType, Device, DynArray, Layout, SparsePattern};
use vcl_files::arrays::{self, Datum, Entries};
use vcl_syntax::Elem;

use super::element::{elem_of, element_type, number};
use super::noise;
use super::shape::Shape;
use super::sparse::Untyped;

/// Where an operand's elements come from.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Contents {
    /// Stored elements, in the operand's layout.
    Bytes(Vec<u8>),
    /// Numbers of no type yet.
    Entries(Entries),
    /// Made when it is needed.
    Noise,
    /// The entries of a sparse matrix.
    Sparse(Box<Untyped>),
}

/// The right side of `NAME=VALUE`, before the statements have settled its type.
#[derive(Clone, Debug, PartialEq)]
pub struct Given {
    pub elem: Option<Elem>,
    pub shape: Shape,
    pub(super) layout: Layout,
    pub(super) contents: Contents,
    /// Its shape as a vector and as a matrix, if its format cannot tell which it is.
    pub readings: Option<[Shape; 2]>,
    pub(super) is_text_file: bool,
}

impl Given {
    pub(super) fn new(elem: Option<Elem>, shape: Shape, contents: Contents) -> Self {
        Self {
            elem,
            shape,
            layout: Layout::RowMajor,
            contents,
            readings: None,
            is_text_file: false,
        }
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
    pub fn describe(&self, default: Option<Elem>) -> Known {
        if let Contents::Sparse(untyped) = &self.contents {
            let elem = self
                .elem
                .or(default.filter(|elem| elem.is_float()))
                .unwrap_or(untyped.likely);
            return Known::Sparse(element_type(elem), untyped.pattern.clone());
        }
        match self.elem.or(default) {
            Some(elem) => Known::Typed(element_type(elem), self.shape.extents()),
            None => Known::Untyped {
                shape: self.shape.extents(),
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
    pub fn settle(self, name: &str, elem: Elem, seed: u64) -> Result<HostOperand> {
        if let Contents::Entries(entries) = &self.contents {
            entries.check(elem)?;
        }
        if let Contents::Sparse(untyped) = self.contents {
            let zeros = HostOperand::sparse_zeros(elem, untyped.pattern.clone());
            let contents = Some(Contents::Bytes(untyped.into_bytes(elem)?));
            return Ok(HostOperand { contents, ..zeros });
        }
        Ok(HostOperand {
            array_type: ArrayType::new(element_type(elem), &self.shape.extents(), self.layout),
            pattern: None,
            contents: Some(self.contents),
            key: noise::key(name, seed),
        })
    }
}

/// The value of an operand, with its type settled, before it goes to a device.
#[derive(Clone, Debug)]
pub struct HostOperand {
    /// For a sparse matrix, that of the vector of its entries.
    pub array_type: ArrayType,
    /// `None` for a dense array.
    pub pattern: Option<SparsePattern>,
    /// `None` for a target that was not given.
    contents: Option<Contents>,
    /// What fixes its noise.
    key: u64,
}

impl HostOperand {
    /// Zeros, for a target that the user did not give.
    pub fn zeros(array_type: ArrayType) -> Self {
        Self {
            array_type,
            pattern: None,
            contents: None,
            key: 0,
        }
    }

    /// The same for a sparse target.
    pub fn sparse_zeros(elem: Elem, pattern: SparsePattern) -> Self {
        let entries = ArrayType::new(element_type(elem), &[pattern.nnz()], Layout::RowMajor);
        Self {
            pattern: Some(pattern),
            ..Self::zeros(entries)
        }
    }

    /// What stands for it in an outline, if it takes memory.
    pub fn placeholder(&self) -> Placeholder {
        match &self.pattern {
            Some(pattern) => Placeholder::sparse(self.array_type.element_type, pattern),
            None => self.array_type.clone().into(),
        }
    }

    /// Whether the user gave it any element.
    pub fn has_contents(&self) -> bool {
        let no_entries = Contents::Entries(Entries::default());
        self.contents
            .as_ref()
            .is_some_and(|contents| *contents != no_entries)
    }

    /// Its elements, in its layout.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let array_type = &self.array_type;
        let elem = elem_of(array_type.element_type);
        let mut bytes = arrays::zeroed(array_type.count(), elem)
            .with_context(|| format!("no room for {array_type}"))?;
        match &self.contents {
            None => {}
            Some(Contents::Bytes(stored)) => bytes.copy_from_slice(stored),
            Some(Contents::Entries(entries)) => {
                // A vector that was written as a row or as a column is indexed by either.
                // A tensor's rows are all its axes but the last.
                let strides = array_type.strides();
                let strides = &strides[strides.len().saturating_sub(2)..];
                let strides = [0, 1].map(|axis| strides.get(axis).copied().unwrap_or(1));
                entries.add_to(&mut bytes, elem, strides)?;
            }
            Some(Contents::Noise) => noise::fill(array_type, self.key, &mut bytes),
            Some(Contents::Sparse(_)) => unreachable!("settling turns it into bytes"),
        }
        Ok(bytes)
    }

    /// A scalar's value, as a kernel's argument.
    pub fn number(&self) -> Result<Placeholder> {
        Ok(number(
            elem_of(self.array_type.element_type),
            &self.bytes()?,
        ))
    }

    /// A copy on a device.
    pub fn upload(&self, device: &Device) -> Result<DynArray> {
        // If the device has no room, it says so before any work is done on the host.
        let mut array = match &self.pattern {
            Some(pattern) => DynArray::sparse(device, self.array_type.element_type, pattern)?,
            None => DynArray::zeros(device, &self.array_type)?,
        };
        if self.has_contents() {
            array.copy_from_bytes(&self.bytes()?)?;
        }
        Ok(array)
    }
}
