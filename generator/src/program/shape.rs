//! Ranks and extents.

use std::fmt;

/// The most axes of any value. A sum's terms have those of its result and those that are summed.
pub const MAX_AXES: usize = 8;

/// One item for each axis of a value.
pub type PerAxis<T = usize> = tinyvec::ArrayVec<[T; MAX_AXES]>;

/// A rank with its extents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One element.
    Scalar,
    /// A length.
    Vector(usize),
    /// Rows and columns.
    Matrix(usize, usize),
    /// Three extents or more. [`Shape::of`] picks the variant.
    Tensor(PerAxis),
}

impl Shape {
    /// The same with another extent along one axis.
    pub(crate) fn with_extent(self, axis: usize, len: usize) -> Self {
        let mut extents = self.extents();
        extents[axis] = len;
        Self::of(&extents)
    }

    /// The shape with these extents, of which there are at most [`MAX_AXES`].
    pub fn of(extents: &[usize]) -> Self {
        match *extents {
            [] => Self::Scalar,
            [len] => Self::Vector(len),
            [rows, cols] => Self::Matrix(rows, cols),
            _ => Self::Tensor(extents.iter().copied().collect()),
        }
    }

    /// The number of axes.
    #[inline]
    pub fn rank(self) -> usize {
        match self {
            Self::Scalar => 0,
            Self::Vector(_) => 1,
            Self::Matrix(..) => 2,
            Self::Tensor(extents) => extents.len(),
        }
    }

    /// The extent of each axis.
    pub fn extents(self) -> PerAxis {
        match self {
            Self::Tensor(extents) => extents,
            _ => self.as_matrix().into_iter().take(self.rank()).collect(),
        }
    }

    /// Its rows and columns. A vector is one column, and a tensor's rows are all its axes but
    /// the last.
    #[inline]
    pub fn as_matrix(self) -> [usize; 2] {
        match self {
            Self::Scalar => [1, 1],
            Self::Vector(len) => [len, 1],
            Self::Matrix(rows, cols) => [rows, cols],
            Self::Tensor(extents) => {
                let (rows, cols) = extents.split_at(extents.len() - 1);
                [count(rows), cols[0]]
            }
        }
    }

    /// The number of elements, saturating.
    #[inline]
    pub fn count(self) -> usize {
        count(&self.as_matrix())
    }
}

/// The product of some extents, saturating.
#[inline]
pub(crate) fn count(extents: &[usize]) -> usize {
    extents
        .iter()
        .fold(1, |count, &extent| count.saturating_mul(extent))
}

/// Where each of `axes` is in `order`.
pub(crate) fn places(axes: &[usize], order: &[usize]) -> PerAxis {
    let place = |axis| order.iter().position(|known| known == axis);
    axes.iter()
        .map(|axis| place(axis).expect("listed"))
        .collect()
}

impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(extents: I) -> Self {
        Self::of(&extents.into_iter().collect::<PerAxis>())
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::Scalar {
            return f.write_str("scalar");
        }
        let extents: Vec<_> = self.extents().iter().map(usize::to_string).collect();
        f.write_str(&extents.join("x"))
    }
}
