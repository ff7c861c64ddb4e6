//! The kinds of nest, and their names.

use std::fmt;

/// The kinds of nest. Profiles are forced, and models fitted, by family.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Family {
    /// Arithmetic on scalars alone.
    Scalar,
    /// Element-wise on vectors, or on matrices that are contiguous alike.
    Vector,
    /// Element-wise on matrices.
    Matrix,
    /// Reductions to a scalar.
    Reduction,
    /// Reductions along the contiguous direction, such as row-major `A * x`.
    Rows,
    /// Reductions across the contiguous direction, such as row-major `A.t() * x`.
    Columns,
    /// A row is reduced, and its elements are used again.
    Resident,
    /// A matrix product.
    Product,
    /// Work on the entries of a sparse matrix, its products included.
    Sparse,
    /// Running sums, products and extremes.
    Scan,
    /// Sorts.
    Sort,
    /// Writes by a vector of indices, which may repeat.
    Scatter,
    /// Solves and factorisations of small matrices, and the panels of large ones.
    Panel,
    /// Reductions of a product, or of another formula over pairs of lines, that is never stored.
    Pair,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] = &[
        Self::Scalar,
        Self::Vector,
        Self::Matrix,
        Self::Reduction,
        Self::Rows,
        Self::Columns,
        Self::Resident,
        Self::Product,
        Self::Sparse,
        Self::Scan,
        Self::Sort,
        Self::Scatter,
        Self::Panel,
        Self::Pair,
    ];

    /// The name used on the command line and in the store.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Vector => "vector",
            Self::Matrix => "matrix",
            Self::Reduction => "reduction",
            Self::Rows => "rows",
            Self::Columns => "columns",
            Self::Resident => "resident",
            Self::Product => "product",
            Self::Sparse => "sparse",
            Self::Scan => "scan",
            Self::Sort => "sort",
            Self::Scatter => "scatter",
            Self::Panel => "panel",
            Self::Pair => "pair",
        }
    }

    /// The family of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|family| family.name() == name)
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
