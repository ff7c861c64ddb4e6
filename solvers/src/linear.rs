//! What can stand for the matrix of a system.

use vcl::{Csr, Matrix, SparseMatrix};

use crate::error::{Error, Result};
use crate::operator::Operator;
use crate::real::Real;

/// A square linear map: a [`SparseMatrix`], a [`Matrix`], an [`Operator`], or a type of your own.
pub trait Linear<T: Real> {
    /// The map, or an error if it is not square.
    fn operator(&self) -> Result<Operator<T>>;

    /// The entries of its matrix, or of one close to it, from which to choose a method and to make
    /// preconditioners. In a distributed matrix they are those of this process's diagonal block.
    fn entries(&self) -> Result<Option<Csr<T>>> {
        Ok(None)
    }
}

fn square(rows: usize, cols: usize) -> Result<usize> {
    match rows == cols {
        true => Ok(rows),
        false => Err(Error::Input(format!(
            "the matrix is not square: it has {rows} rows and {cols} columns"
        ))),
    }
}

impl<T: Real> Linear<T> for Operator<T> {
    fn operator(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl<T: Real> Linear<T> for SparseMatrix<T> {
    fn operator(&self) -> Result<Operator<T>> {
        let rows = square(self.rows(), self.cols())?;
        Ok(Operator::of_matrix(self.device(), rows, self.into()))
    }

    fn entries(&self) -> Result<Option<Csr<T>>> {
        Ok(Some(self.to_csr()?))
    }
}

impl<T: Real> Linear<T> for Matrix<T> {
    fn operator(&self) -> Result<Operator<T>> {
        let rows = square(self.rows(), self.cols())?;
        Ok(Operator::of_matrix(self.device(), rows, self.into()))
    }

    fn entries(&self) -> Result<Option<Csr<T>>> {
        let (cols, elements) = (self.cols(), self.to_row_major()?);
        let nonzeros = Csr::from_rows(self.rows(), cols, |i, row| {
            let all = widened(&elements[i * cols..][..cols]);
            row.extend(all.filter(|&(_, value)| value != 0.0));
        });
        Ok(Some(nonzeros?))
    }
}

fn widened<T: Real>(row: &[T]) -> impl Iterator<Item = (usize, f64)> {
    row.iter().map(|value| value.to_f64()).enumerate()
}
