//! Dense matrices, which are factored.

use anyhow::Result;
use vcl::{Csr, Device, Matrix};
use vcl_solvers::{Error, Method, Operator, Options, Real, Solver};

/// A smaller matrix takes no time whatever is done with it.
const FEWEST_ROWS: usize = 16;

pub const REASON: &str =
    "The matrix is dense, so it is factored, and gmres refines the solution that its factors give.";

/// The solver that factors a matrix, if at least half of its places have an entry, the options leave
/// the choice open, and no pivot is exactly zero.
pub fn solver<T: Real>(
    device: &Device,
    matrix: &Csr<T>,
    options: &Options,
) -> Result<Option<Solver<T>>> {
    let (rows, is_open) = (
        matrix.rows(),
        options.method.is_none() && options.preconditioner.is_none(),
    );
    if !is_open || rows < FEWEST_ROWS || 2 * matrix.nnz() / rows < rows {
        return Ok(None);
    }
    let mut elements = vec![T::narrow(0.0); rows * rows];
    matrix
        .triplets()
        .for_each(|(row, col, value)| elements[row * rows + col] = value);
    let dense = Matrix::from_row_major(device, rows, rows, &elements)?;
    let options = Options {
        method: Some(Method::Gmres),
        ..options.clone()
    };
    match Operator::inverse_of(&dense) {
        Err(Error::Preconditioner { .. }) => Ok(None),
        inverse => Ok(Some(Solver::with_preconditioner(
            &dense, &inverse?, options,
        )?)),
    }
}
