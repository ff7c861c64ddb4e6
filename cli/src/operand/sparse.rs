//! Operands that are sparse matrices.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail};
use vcl::{SparseFormat, SparsePattern, SparseValue, bf16, f16};
use vcl_files::arrays::{self, Array, Datum, Elements, Format, Sparse};
use vcl_syntax::Elem;

use super::given::{Contents, Given};
use super::shape::Shape;
use super::{file, literal};

/// A sparse matrix whose values have no type yet.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Untyped {
    matrix: Sparse,
    pub pattern: SparsePattern,
    /// The type that it takes if none is given.
    pub likely: Elem,
}

impl Untyped {
    /// Its entries in a float type, row by row.
    pub fn into_bytes(self, elem: Elem) -> Result<Vec<u8>> {
        fn bytes<T: SparseValue>(matrix: Sparse, elem: Elem) -> Result<Vec<u8>> {
            let values = matrix.into_csr::<T>()?.into_parts().1;
            let mut bytes = arrays::zeroed(values.len(), elem)?;
            for (value, place) in values.iter().zip(bytes.chunks_exact_mut(elem.bytes())) {
                Datum::Real(value.widen()).encode(elem, place);
            }
            Ok(bytes)
        }
        match elem {
            Elem::F64 => bytes::<f64>(self.matrix, elem),
            Elem::F32 => bytes::<f32>(self.matrix, elem),
            Elem::F16 => bytes::<f16>(self.matrix, elem),
            _ => bytes::<bf16>(self.matrix, elem),
        }
    }
}

impl Given {
    /// A sparse matrix, in the type that was asked for if one was.
    pub(super) fn sparse(matrix: Sparse, asked: Option<Elem>) -> Result<Self> {
        if let Some(elem) = asked.filter(|elem| !elem.is_float()) {
            bail!("a sparse matrix holds floats, not {elem}");
        }
        let (pattern, elem) = (SparsePattern::of(&matrix.matrix), asked.or(matrix.elem));
        let shape = Shape::Matrix(pattern.rows(), pattern.cols());
        let untyped = Untyped {
            likely: matrix.natural_type(),
            matrix,
            pattern,
        };
        Ok(Self::new(elem, shape, Contents::Sparse(Box::new(untyped))))
    }

    /// Whether it is a sparse matrix that was given no type.
    pub fn is_untyped_sparse(&self) -> bool {
        self.elem.is_none() && matches!(self.contents, Contents::Sparse(_))
    }

    /// Proposes the type of a sparse matrix that was given none.
    pub fn propose(&mut self, elem: Elem) {
        if let Contents::Sparse(untyped) = &mut self.contents {
            untyped.likely = elem;
        }
    }

    /// Forces a format on it, if it is sparse. Says whether it is.
    pub fn force_format(&mut self, format: SparseFormat) -> Result<bool> {
        let Contents::Sparse(untyped) = &mut self.contents else {
            return Ok(false);
        };
        untyped.pattern = untyped.pattern.with_format(Some(format))?;
        Ok(true)
    }
}

/// Reads a literal, a file or `ARCHIVE:NAME` as a sparse matrix. Of a file it keeps the rows that
/// `select` picks from their number, which it also returns.
pub fn read(text: &str, select: &dyn Fn(usize) -> Range<usize>) -> Result<(Sparse, usize)> {
    if text.starts_with('[') {
        let Given {
            shape,
            contents: Contents::Entries(entries),
            ..
        } = literal::parse(text)?
        else {
            unreachable!("a literal lists its numbers");
        };
        let (extents, elements) = (shape.extents(), Elements::Entries(entries));
        let matrix = Sparse::of_dense(&Array {
            extents,
            elements,
            format: Format::Table,
        })?;
        let rows = matrix.matrix.rows();
        return Ok((matrix.keep_rows(select(rows)), rows));
    }
    let (path, name) =
        file::split_name(text).map_or((text, None), |(path, name)| (path, Some(name)));
    arrays::read_sparse_rows(Path::new(path), name, select)
        .with_context(|| format!("cannot read {path}"))
}
