//! The statements that are timed, their operands, and the results that they must give.

use std::cell::LazyCell;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use rayon::prelude::*;
use vcl::{Csr, Device, Float, Matrix, Operand, Program, SparseMatrix, SparseValue, Vector};

use super::matrices::noise;
use crate::Result;
use crate::blas::Pointer;

/// A result is checked in three runs of this many rows or entries.
const CHECKED: usize = 2048;

/// A type that is timed.
pub trait Real: Float + SparseValue {}
impl Real for f32 {}
impl Real for f64 {}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    Product,
    Transposed,
    /// The product with a row-major matrix of so many columns.
    Columns(usize),
    /// A product of this depth, computed only at the entries.
    Sampled(usize),
}

impl Work {
    pub const ALL: [Self; 7] = [
        Self::Product,
        Self::Transposed,
        Self::Columns(8),
        Self::Columns(32),
        Self::Columns(128),
        Self::Sampled(32),
        Self::Sampled(128),
    ];
}

impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Product => write!(f, "product"),
            Self::Transposed => write!(f, "transposed"),
            Self::Columns(count) => write!(f, "{count} columns"),
            Self::Sampled(depth) => write!(f, "depth {depth}"),
        }
    }
}

/// The vector `x`. Element `(i, j)` of a dense factor is `x[i]` times `across(j)`.
pub fn along<T: Real>(len: usize) -> Vec<T> {
    (0..len)
        .into_par_iter()
        .map(|at| T::narrow(element(at)))
        .collect()
}

fn element(at: usize) -> f64 {
    f64::from((2.0 * noise(3, at) - 1.0) as f32)
}

fn across(at: usize) -> f64 {
    f64::from((0.5 + noise(4, at)) as f32)
}

/// A matrix in host memory, with its transpose once that is needed.
pub struct Host<T> {
    pub matrix: Csr<T>,
    transpose: OnceLock<Csr<T>>,
}

impl<T: Real> Host<T> {
    pub fn new(matrix: Csr<T>) -> Self {
        Self {
            matrix,
            transpose: OnceLock::new(),
        }
    }

    pub fn transpose(&self) -> &Csr<T> {
        self.transpose.get_or_init(|| self.matrix.transpose())
    }

    /// The runs of a result that are checked.
    pub fn checked(&self, work: Work) -> [Range<usize>; 3] {
        let len = self.result_len(work);
        let run = CHECKED.min(len);
        [0, (len - run) / 2, len - run].map(|start| start..start + run)
    }

    fn result_len(&self, work: Work) -> usize {
        match work {
            Work::Product | Work::Columns(_) => self.matrix.rows(),
            Work::Transposed => self.matrix.cols(),
            Work::Sampled(_) => self.matrix.nnz(),
        }
    }

    /// The values of the entries that are checked in a sampled product.
    pub fn checked_values(&self, work: Work) -> impl Iterator<Item = f64> {
        self.checked(work)
            .into_iter()
            .flatten()
            .map(|at| self.matrix.values()[at].widen())
    }

    /// The checked part of the result, computed plainly in `f64`.
    pub fn expected(&self, work: Work) -> Vec<f64> {
        let dot = |matrix: &Csr<T>, row| {
            let (columns, values) = matrix.row(row);
            let terms = columns.iter().zip(values);
            terms
                .map(|(&col, value)| value.widen() * element(col as usize))
                .sum::<f64>()
        };
        let places = self.checked(work).into_iter().flatten();
        match work {
            Work::Product => places.map(|row| dot(&self.matrix, row)).collect(),
            Work::Transposed => places.map(|row| dot(self.transpose(), row)).collect(),
            Work::Columns(count) => {
                let dots = places.map(|row| dot(&self.matrix, row));
                dots.flat_map(|dot| (0..count).map(move |col| dot * across(col)))
                    .collect()
            }
            Work::Sampled(depth) => {
                let square: f64 = (0..depth).map(|at| across(at).powi(2)).sum();
                let entry = |at: usize| {
                    let row = self
                        .matrix
                        .starts()
                        .partition_point(|&start| start as usize <= at)
                        - 1;
                    let col = self.matrix.columns()[at] as usize;
                    self.matrix.values()[at].widen() * element(row) * element(col) * square
                };
                places.map(entry).collect()
            }
        }
    }
}

/// Says how far a result is from the expected one, if that is more than rounding.
pub fn compare(found: &[f64], expected: &[f64]) -> Result {
    let error: f64 = found
        .iter()
        .zip(expected)
        .map(|(a, b)| (a - b).powi(2))
        .sum();
    let size: f64 = expected.iter().map(|value| value * value).sum();
    match found.len() == expected.len() && error.sqrt() <= 1e-4 * size.sqrt() {
        true => Ok(()),
        false => Err(format!("its result is off by {:.1e}", (error / size).sqrt()).into()),
    }
}

enum Dense<T: Real> {
    Vector(Vector<T>),
    Matrix(Matrix<T>),
}

impl<T: Real> Dense<T> {
    fn operand(&mut self) -> Operand {
        match self {
            Self::Vector(vector) => vector.into(),
            Self::Matrix(matrix) => matrix.into(),
        }
    }

    fn pointer(&self) -> Pointer {
        match self {
            Self::Vector(vector) => vector.raw().memory(),
            Self::Matrix(matrix) => matrix.raw().memory(),
        }
    }
}

/// The dense operands of one piece of work, with the result first.
pub struct Operands<T: Real> {
    work: Work,
    dense: Vec<(&'static str, Dense<T>)>,
}

impl<T: Real> Operands<T> {
    pub fn new(device: &Device, host: &Host<T>, work: Work) -> vcl::Result<Self> {
        let (rows, cols) = (host.matrix.rows(), host.matrix.cols());
        let x = LazyCell::new(|| along::<T>(rows.max(cols)));
        let vector = |len| Vector::from_slice(device, &x[..len]);
        // A factor may take gigabytes, so the device computes it.
        let factor = |len, width| -> vcl::Result<_> {
            let (x, v) = (
                vector(len)?,
                Vector::from_fn(device, width, |at| T::narrow(across(at)))?,
            );
            let mut factor = Matrix::zeros(device, len, width)?;
            let operands = [
                ("F", (&mut factor).into()),
                ("x", (&x).into()),
                ("v", (&v).into()),
            ];
            Program::parse("F = outer(x, v)", operands)?.run()?;
            Ok(Dense::Matrix(factor))
        };
        let result = match work {
            Work::Columns(count) => Dense::Matrix(Matrix::zeros(device, rows, count)?),
            _ => Dense::Vector(Vector::zeros(device, host.result_len(work))?),
        };
        let mut dense = vec![("y", result)];
        match work {
            Work::Product => dense.push(("x", Dense::Vector(vector(cols)?))),
            Work::Transposed => dense.push(("x", Dense::Vector(vector(rows)?))),
            Work::Columns(count) => dense.push(("x", factor(cols, count)?)),
            Work::Sampled(depth) => {
                dense.extend([("U", factor(rows, depth)?), ("V", factor(cols, depth)?)])
            }
        }
        Ok(Self { work, dense })
    }

    pub fn program(&mut self, matrix: &SparseMatrix<T>) -> vcl::Result<Program> {
        let text = match self.work {
            Work::Product | Work::Columns(_) => "y = S * x",
            Work::Transposed => "y = S.t() * x",
            Work::Sampled(_) => "y = values(S .* (U * V.t()))",
        };
        let dense = self
            .dense
            .iter_mut()
            .map(|(name, dense)| (*name, dense.operand()));
        Program::parse(text, dense.chain([("S", matrix.into())]))
    }

    /// Where the result lies, and then each factor.
    pub fn pointers(&self) -> Vec<Pointer> {
        self.dense
            .iter()
            .map(|(_, dense)| dense.pointer())
            .collect()
    }

    /// Reads the checked runs of the result, and clears them for the next contender.
    pub fn take(&mut self, runs: [Range<usize>; 3]) -> vcl::Result<Vec<f64>> {
        let (result, mut found) = (&mut self.dense[0].1, Vec::new());
        for run in runs.clone() {
            found.extend(match result {
                Dense::Vector(vector) => vector.view(run)?.to_vec()?,
                Dense::Matrix(matrix) => matrix.view(run, ..)?.to_vec()?,
            });
        }
        let zeros = vec![T::narrow(0.0); found.len() / runs.len()];
        for run in runs {
            match result {
                Dense::Vector(vector) => vector.view_mut(run)?.copy_from_slice(&zeros)?,
                Dense::Matrix(matrix) => matrix.view_mut(run, ..)?.copy_from_slice(&zeros)?,
            }
        }
        Ok(found.into_iter().map(T::widen).collect())
    }
}
