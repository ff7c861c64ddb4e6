//! The inverse of a dense matrix, by its factors.

use vcl::{Matrix, vcl};

use crate::error::{Error, Result};
use crate::linear::Linear;
use crate::operator::{Action, Operator, Statements};
use crate::real::Real;

impl<T: Real> Operator<T> {
    /// Factors a dense matrix on its device, by LU with partial pivoting, and gives its inverse.
    ///
    /// As the preconditioner of GMRES, this solves a system in one iteration, and any further ones
    /// refine the solution. A matrix with a pivot of zero is an [`Error::Preconditioner`].
    pub fn inverse_of(matrix: &Matrix<T>) -> Result<Self> {
        let rows = matrix.operator()?.rows;
        let (factors, order, pivots) =
            vcl!(let (factors, order) = lu(matrix); (factors, order, diag(factors)))?;
        let is_bad = |pivot: &T| pivot.to_f64() == 0.0 || !pivot.to_f64().is_finite();
        if let Some(row) = pivots.to_vec()?.iter().position(is_bad) {
            return Err(Error::in_row(
                "LU",
                row,
                "has a pivot that is zero or not finite",
            ));
        }
        let mut statements = Statements::default();
        statements.bind("factors", &factors);
        statements.bind("order", &order);
        statements.push("y = solve(upper(factors), solve(unit_lower(factors), x[order]));");
        Ok(Self::new(
            matrix.device(),
            rows,
            Action::Statements(statements),
        ))
    }
}
