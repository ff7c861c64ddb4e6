//! Preconditioners. Each is set up on the host, and is statements that run on the device.

mod chebyshev;
mod dense;
mod incomplete;
mod jacobi;
mod multigrid;
mod spectrum;
mod triangular;

use vcl::{Csr, Operand, SparseMatrix};

use crate::entries::asymmetry;
use crate::error::{Error, Result};
use crate::operator::{Action, Operator};
use crate::options::{Method, Options, Preconditioner};
use crate::real::Real;

/// What a preconditioner is made from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a, T> {
    pub matrix: &'a Operator<T>,
    /// The entries of this process's diagonal block. Jacobi needs only their diagonal.
    pub block: Option<&'a Csr<T>>,
    pub diagonal: &'a [f64],
    /// Whether the matrix is already known to be.
    pub is_symmetric: bool,
    pub method: Method,
    pub options: &'a Options,
}

/// Makes a preconditioner in every process of the team, or fails in all.
pub(crate) fn build<T: Real>(kind: Preconditioner, source: Source<'_, T>) -> Result<Operator<T>> {
    let matrix = source.matrix;
    let mut action = action(kind, source);
    if let Err(Error::Preconditioner { row, .. }) = &mut action {
        *row += matrix.team.first_row;
    }
    Ok(Operator::new(
        &matrix.device,
        matrix.rows,
        matrix.team.agree(action)?,
    ))
}

fn action<T: Real>(kind: Preconditioner, source: Source<'_, T>) -> Result<Action<T>> {
    let Source {
        matrix,
        diagonal,
        options,
        ..
    } = source;
    let device = &matrix.device;
    let on_device = |a: &Csr<T>| -> Result<Operand> {
        match &matrix.matrix {
            Some(operand) => Ok(operand.clone()),
            None => Ok((&SparseMatrix::new(device, a)?).into()),
        }
    };
    let is_symmetric = |a| source.is_symmetric || asymmetry(a, diagonal).is_none();
    let statements = match (kind, source.block) {
        (Preconditioner::None, _) => return Ok(Action::Identity),
        _ if matrix.rows == 0 => return Ok(Action::Identity),
        (Preconditioner::Jacobi, _) if !diagonal.is_empty() => {
            jacobi::point::<T>(device, diagonal, source.method == Method::Minres)
        }
        (Preconditioner::BlockJacobi, Some(a)) => {
            jacobi::block(device, a, options.block_size.unwrap_or(8))
        }
        (Preconditioner::Chebyshev, Some(a)) => {
            chebyshev::new(device, a, on_device(a)?, diagonal, is_symmetric(a))
        }
        (Preconditioner::Ilu0, Some(a)) => incomplete::lu(device, a),
        (Preconditioner::Ic0, Some(a)) => incomplete::cholesky(device, a, diagonal),
        (Preconditioner::Amg, Some(a)) => {
            multigrid::new(device, a, on_device(a)?, is_symmetric(a), options)
        }
        _ => Err(Error::Input(format!(
            "the preconditioner {kind} is made from a matrix's entries, and this operator gives none"
        ))),
    };
    statements.map(Action::Statements)
}
