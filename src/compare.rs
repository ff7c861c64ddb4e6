//! Approximate comparisons, for tests.

use crate::array::Part;
use crate::{Error, Float, Result, SparsePattern};

/// What [`assert_close!`](crate::assert_close) and `all_close` compare: any of vcl's arrays and views, a
/// number, or a slice, array or `Vec` of numbers in row-major order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be compared with floats of type `{T}`",
    label = "takes one of vcl's arrays, a number, or a slice of numbers"
)]
pub trait Comparable<T> {
    /// Waits for it, and reads it.
    #[doc(hidden)]
    fn to_compare(&self) -> Result<Listing<T>>;
}

/// The elements of one side of a comparison.
pub struct Listing<T> {
    /// A slice has none, and fits any shape of its length.
    shape: Option<Vec<usize>>,
    /// The row-major position of each value, if the others are zeros.
    positions: Option<Vec<usize>>,
    values: Vec<T>,
}

impl<T: Float> Listing<T> {
    pub(crate) fn of(part: Part<'_>) -> Result<Self> {
        Ok(Self {
            shape: Some(part.view.shape.extents().to_vec()),
            positions: None,
            values: part.to_vec()?,
        })
    }

    pub(crate) fn sparse(pattern: &SparsePattern, values: Vec<T>) -> Self {
        let position = |[row, col]: [usize; 2]| row * pattern.cols() + col;
        Self {
            shape: Some(vec![pattern.rows(), pattern.cols()]),
            positions: Some(pattern.places().map(position).collect()),
            values,
        }
    }

    fn count(&self) -> usize {
        self.shape
            .as_ref()
            .map_or(self.values.len(), |shape| shape.iter().product())
    }

    fn describe(&self) -> String {
        match &self.shape {
            Some(shape) => format!("the shape {shape:?}"),
            None => format!("{} elements", self.count()),
        }
    }

    fn at(&self, position: usize) -> T {
        let Some(positions) = &self.positions else {
            return self.values[position];
        };
        positions
            .binary_search(&position)
            .map_or(T::default(), |at| self.values[at])
    }

    /// The tolerances that suit its type and the size of its elements.
    fn default_tolerances(&self) -> [f64; 2] {
        let relative = T::EPSILON.to_f64().powf(2.0 / 3.0);
        let sizes = self.values.iter().map(|value| value.to_f64().abs());
        [
            relative,
            relative * sizes.filter(|size| size.is_finite()).fold(0.0, f64::max),
        ]
    }

    /// The positions at which it is not close to `expected`, in order.
    fn differences(&self, expected: &Self, [relative, absolute]: [f64; 2]) -> Result<Vec<usize>> {
        let shapes = self.shape.as_ref().zip(expected.shape.as_ref());
        if self.count() != expected.count() || shapes.is_some_and(|(own, other)| own != other) {
            let (own, other) = (self.describe(), expected.describe());
            return Err(Error::Shape(format!("cannot compare {own} with {other}")));
        }
        let differs = |&position: &usize| {
            let [own, other] = [self, expected].map(|side| side.at(position).to_f64());
            let is_near =
                other.is_finite() && (own - other).abs() <= absolute + relative * other.abs();
            own != other && !is_near
        };
        let Some((own, other)) = self.positions.as_ref().zip(expected.positions.as_ref()) else {
            return Ok((0..self.count()).filter(differs).collect());
        };
        let mut differences = Vec::from_iter(own.iter().chain(other).copied().filter(differs));
        differences.sort_unstable();
        differences.dedup();
        Ok(differences)
    }
}

impl<T: Float> Comparable<T> for [T] {
    fn to_compare(&self) -> Result<Listing<T>> {
        Ok(Listing {
            shape: None,
            positions: None,
            values: self.to_vec(),
        })
    }
}

impl<T: Float, const N: usize> Comparable<T> for [T; N] {
    fn to_compare(&self) -> Result<Listing<T>> {
        self[..].to_compare()
    }
}

impl<T: Float> Comparable<T> for Vec<T> {
    fn to_compare(&self) -> Result<Listing<T>> {
        self[..].to_compare()
    }
}

impl<T: Float> Comparable<T> for T {
    fn to_compare(&self) -> Result<Listing<T>> {
        [*self].to_compare()
    }
}

pub(crate) fn all_close<T: Float>(
    found: &impl Comparable<T>,
    expected: &(impl Comparable<T> + ?Sized),
    tolerances: [f64; 2],
) -> Result<bool> {
    let differences = found
        .to_compare()?
        .differences(&expected.to_compare()?, tolerances)?;
    Ok(differences.is_empty())
}

/// What [`assert_close!`](crate::assert_close) calls. `text` has its first two arguments.
#[track_caller]
pub fn assert_close<T: Float>(
    sides: [Result<Listing<T>>; 2],
    tolerances: Option<[f64; 2]>,
    text: [&str; 2],
) {
    let problem = || -> Result<_> {
        let [found, expected] = sides;
        let (found, expected) = (found?, expected?);
        let tolerances @ [relative, absolute] =
            tolerances.unwrap_or_else(|| expected.default_tolerances());
        let differences = found.differences(&expected, tolerances)?;
        Ok(differences.first().map(|&first| {
            let flat = vec![found.count()];
            let (mut index, mut rest) = (found.shape.clone().or(expected.shape.clone()).unwrap_or(flat), first);
            for at in index.iter_mut().rev() {
                (*at, rest) = (rest % *at, rest / *at);
            }
            format!(
                "{} of {} elements differ by more than {absolute:.1e} + {relative:.1e} * |expected|\n\
                 the first, at {index:?}, is {:?} and should be {:?}",
                differences.len(),
                found.count(),
                found.at(first),
                expected.at(first),
            )
        }))
    };
    if let Some(problem) = problem().unwrap_or_else(|error| Some(error.to_string())) {
        panic!("`{}` is not close to `{}`: {problem}", text[0], text[1]);
    }
}

/// Asserts that an array's elements are close to those that are expected, and names the first that is not.
///
/// Each side is anything [`Comparable`](crate::Comparable). Two more arguments are a relative and an absolute
/// tolerance, as for NumPy's `allclose`. By default the relative one is `EPSILON` to the power 2/3, which is
/// 2.4e-5 for `f32`, and the absolute one is that times the greatest expected magnitude. A NaN is close to nothing.
///
/// ```
/// use vcl::{Device, Vector, assert_close, vcl};
///
/// let x = Vector::linspace(&Device::host(), 0.0f32, 1.0, 3)?;
/// assert_close!(vcl!(log(exp(x)))?, x);
/// assert_close!(vcl!(sqrt(x))?, [0.0, 0.7, 1.0], 0.0, 0.01);
/// # Ok::<(), vcl::Error>(())
/// ```
#[macro_export]
macro_rules! assert_close {
    ($found:expr, $expected:expr $(,)?) => {
        $crate::assert_close!(@within ::core::option::Option::None, $found, $expected)
    };
    ($found:expr, $expected:expr, $relative:expr, $absolute:expr $(,)?) => {
        $crate::assert_close!(@within ::core::option::Option::Some([$relative, $absolute]), $found, $expected)
    };
    (@within $tolerances:expr, $found:expr, $expected:expr) => {{
        #[allow(unused_imports)]
        use $crate::Comparable as _;
        let sides = [$found.to_compare(), $expected.to_compare()];
        $crate::__private::assert_close(sides, $tolerances, [::core::stringify!($found), ::core::stringify!($expected)])
    }};
}
