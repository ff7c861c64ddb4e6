//! Matrices that are never stored, each of whose elements is one of a smaller value's. The patches
//! of a convolution's input are such a matrix.

use super::shape::PerAxis;

/// A constant, plus a multiple of each of some indices.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Form {
    /// Its value where every index is 0.
    pub constant: i64,
    /// What one step along each index adds.
    pub steps: PerAxis<i64>,
}

impl Form {
    /// A constant, among so many indices.
    pub(crate) fn constant(constant: i64, indices: usize) -> Self {
        Self {
            constant,
            steps: (0..indices).map(|_| 0).collect(),
        }
    }

    /// One of so many indices.
    pub(crate) fn index(index: usize, indices: usize) -> Self {
        let mut form = Self::constant(0, indices);
        form.steps[index] = 1;
        form
    }

    /// Its value, if no index moves it.
    pub(crate) fn as_constant(&self) -> Option<i64> {
        let is_still = self.steps.iter().all(|&step| step == 0);
        is_still.then_some(self.constant)
    }

    /// Itself plus a multiple of another, unless that overflows.
    pub(crate) fn plus(mut self, factor: i64, other: &Self) -> Option<Self> {
        let own = self.steps.iter_mut().chain([&mut self.constant]);
        for (own, other) in own.zip(other.steps.iter().chain([&other.constant])) {
            *own = own.checked_add(other.checked_mul(factor)?)?;
        }
        Some(self)
    }

    /// Its value where each of its indices is a form over so many others.
    pub(crate) fn at(&self, forms: &[Self], indices: usize) -> Option<Self> {
        let start = Self::constant(self.constant, indices);
        let mut terms = self.steps.iter().zip(forms);
        terms.try_fold(start, |sum, (&step, form)| sum.plus(step, form))
    }

    /// Its least and greatest values over indices of these extents, none of which is 0.
    pub(crate) fn range(&self, extents: &[usize]) -> [i128; 2] {
        let mut ends = [i128::from(self.constant); 2];
        for (&step, &extent) in self.steps.iter().zip(extents) {
            let reach = i128::from(step) * (extent as i128 - 1);
            let end = &mut ends[usize::from(reach > 0)];
            *end = end.saturating_add(reach);
        }
        ends
    }
}

/// Where the elements of a batch of matrices lie in a source.
///
/// Its forms are over the indices of the batch, then those that are merged into the matrices' rows,
/// then those of their columns. The batch's move no border, and take no step backward.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unfolding {
    /// Those of the indices that are merged into the rows, and into the columns, outermost first.
    pub extents: [PerAxis; 2],
    /// One for each axis of the source. They are in range wherever no border is passed.
    pub subscripts: Vec<Form>,
    /// An element is 0 unless each of these forms is at least 0, and below its extent.
    pub borders: Vec<(Form, usize)>,
}
