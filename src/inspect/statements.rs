//! Parsed text, and what its operands must be.

use std::sync::Arc;

use vcl_generator::bind::{self, Described, Entries, Index};
use vcl_generator::program::sparse::Pattern;
use vcl_generator::{Elem, Shape};
use vcl_syntax::{Origin, Tree};

use super::outline::{Outline, Placeholder};
use crate::layout::shape;
use crate::{ArrayType, ElementType, Error, Layout, Result, SparsePattern};

/// Statements that have been parsed, and have no operands yet.
///
/// Its methods take one value for each of [`Statements::operands`], and one for each of
/// [`Statements::indices`], in those orders. A name may be in both lists.
#[derive(Clone, Debug)]
pub struct Statements(Arc<Tree>);

/// A name that stands for a value, and how the statements use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperandUse<'a> {
    /// Its spelling.
    pub name: &'a str,
    /// Whether all or part of it is a target.
    pub written: bool,
    /// Whether its first use is as the whole target of `=`, so that its contents do not matter.
    pub created: bool,
}

/// What is known of an operand before its type is inferred.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Known {
    /// Its element type and its shape.
    Typed(ElementType, Vec<usize>),
    /// It is a sparse matrix of this type and pattern.
    Sparse(ElementType, SparsePattern),
    /// It holds numbers that take the type that their use demands, or else `f32`.
    Untyped {
        /// Its extents.
        shape: Vec<usize>,
        /// Whether only a float can hold its numbers.
        fractional: bool,
    },
    /// Nothing: its first assignment creates it.
    Nothing,
}

impl Statements {
    /// Parses statements of the language.
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(Arc::new(vcl_syntax::parse(text, Origin::Text)?)))
    }

    /// [`Statements::parse`], where these names are operands even in a subscript, as the vector
    /// `ids` is in `x[ids]`.
    pub fn parse_with_data(text: &str, names: &[&str]) -> Result<Self> {
        let tree = vcl_syntax::parse_with_data(text, Origin::Text, names)?;
        Ok(Self(Arc::new(tree)))
    }

    /// The names that stand for values, in order of first mention.
    pub fn operands(&self) -> impl Iterator<Item = OperandUse<'_>> {
        self.0.operands.iter().map(|used| OperandUse {
            name: &used.name,
            written: used.written,
            created: used.created,
        })
    }

    /// The names that stand for integers in indices, ranges and extents.
    pub fn indices(&self) -> impl Iterator<Item = &str> {
        self.0.indices.iter().map(|index| index.name.as_str())
    }

    /// The type of each operand, including those that are untyped or to be created. All are given
    /// as row-major, since a layout decides no type.
    pub fn infer(&self, operands: &[Known], indices: &[i128]) -> Result<Vec<ArrayType>> {
        let array_type = |(elem, shape, _): (_, Shape, _)| {
            ArrayType::new(ElementType::of(elem), &shape.extents(), Layout::RowMajor)
        };
        let inferred = self.inferred(operands, indices)?;
        Ok(inferred.into_iter().map(array_type).collect())
    }

    /// The pattern of each operand that is sparse, including those that are to be created.
    pub fn infer_patterns(
        &self,
        operands: &[Known],
        indices: &[i128],
    ) -> Result<Vec<Option<SparsePattern>>> {
        let public = |pattern: Pattern| match &operands[pattern.matrix] {
            Known::Sparse(_, first) => first.oriented(pattern.transposed),
            _ => unreachable!("a pattern is a sparse operand's"),
        };
        let inferred = self.inferred(operands, indices)?.into_iter();
        Ok(inferred.map(|(.., pattern)| pattern.map(public)).collect())
    }

    fn inferred(
        &self,
        operands: &[Known],
        indices: &[i128],
    ) -> Result<Vec<(Elem, Shape, Option<Pattern>)>> {
        let indices = self.check_counts(operands.len(), indices)?;
        let describe = |known: &Known| {
            Ok(match known {
                Known::Typed(ty, extents) => Described::Typed(ty.elem(), shape(extents)?),
                Known::Sparse(ty, pattern) => {
                    let alike = |other: &Known| matches!(other, Known::Sparse(_, other) if other.structure.has_pattern_of(&pattern.structure));
                    let matrix = operands.iter().position(alike).expect("it is one of them");
                    let count = pattern.nnz();
                    Described::Sparse(ty.elem(), pattern.shape(), Entries { matrix, count })
                }
                Known::Untyped {
                    shape: extents,
                    fractional,
                } => Described::Untyped {
                    shape: shape(extents)?,
                    fractional: *fractional,
                },
                Known::Nothing => Described::Missing,
            })
        };
        let described = operands.iter().map(describe).collect::<Result<Vec<_>>>()?;
        Ok(bind::infer(&self.0, &described, &indices)?)
    }

    /// Checks the statements against a placeholder for each operand.
    pub fn outline(&self, operands: &[Placeholder], indices: &[i128]) -> Result<Outline> {
        let indices = self.check_counts(operands.len(), indices)?;
        Outline::new(self.0.clone(), operands, indices)
    }

    fn check_counts(&self, operands: usize, indices: &[i128]) -> Result<Vec<Index>> {
        let (wanted, given) = (
            [self.0.operands.len(), self.0.indices.len()],
            [operands, indices.len()],
        );
        if given != wanted {
            return Err(Error::Operand(format!(
                "the statements take {} operands and {} indices, not {} and {}",
                wanted[0], wanted[1], given[0], given[1]
            )));
        }
        Ok(indices.iter().copied().map(Index::At).collect())
    }
}
