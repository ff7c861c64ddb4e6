//! The shapes that an operand can be written in.

use std::fmt;

/// A rank with its extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Vector(usize),
    Matrix(usize, usize),
}

impl Shape {
    /// The extent of each axis.
    pub fn extents(self) -> Vec<usize> {
        match self {
            Self::Scalar => Vec::new(),
            Self::Vector(len) => vec![len],
            Self::Matrix(rows, cols) => vec![rows, cols],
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
            Self::Vector(len) => write!(f, "{len}"),
            Self::Matrix(rows, cols) => write!(f, "{rows}x{cols}"),
        }
    }
}
