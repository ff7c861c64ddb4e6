//! The shapes that an operand can be written in.

use std::fmt;

use anyhow::{Result, bail};
use vcl_syntax::MAX_RANK;

/// A rank with its extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
    /// A rank above 2, and at least as many extents.
    Tensor(usize, [usize; MAX_RANK]),
}

impl Shape {
    pub fn of(extents: &[usize]) -> Result<Self> {
        Ok(match (extents, extents.len()) {
            ([], _) => Self::Scalar,
            (&[len], _) => Self::Vector(len),
            (&[rows, cols], _) => Self::Matrix(rows, cols),
            (_, rank @ ..=MAX_RANK) => Self::Tensor(
                rank,
                std::array::from_fn(|axis| *extents.get(axis).unwrap_or(&1)),
            ),
            (_, rank) => bail!("it has {rank} dimensions, and the limit is {MAX_RANK}"),
        })
    }

    /// The extent of each axis.
    pub fn extents(self) -> Vec<usize> {
        match self {
            Self::Scalar => Vec::new(),
            Self::Vector(len) => vec![len],
            Self::Matrix(rows, cols) => vec![rows, cols],
            Self::Tensor(rank, extents) => extents[..rank].to_vec(),
        }
    }

    /// The number of elements, saturating.
    pub fn count(self) -> usize {
        self.extents().into_iter().fold(1, usize::saturating_mul)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => f.write_str("scalar"),
            _ => {
                f.write_str(&Vec::from_iter(self.extents().iter().map(usize::to_string)).join("x"))
            }
        }
    }
}
