//! Sparse matrices as operands and results. To rustc, being sparse is a rank of its own.

use super::Ty;
use super::operand::{Operand, Target};
use super::output::Output;
use super::rank::{
    Assign, ByScalar, Diag, Divide, ElementWise, IsArray, IsMatrices, IsMatrix, Lower, Product,
    Rank0, Rank1, Rank2, rows,
};
use crate::handle::Handle;
use crate::{Float, SparseMatrix};

/// The rank of a sparse matrix.
pub enum Sparse {}

rows!(ElementWise {
    Sparse, Rank0 => Sparse; Sparse, Rank2 => Sparse; Sparse, Sparse => Sparse;
    Rank0, Sparse => Sparse; Rank2, Sparse => Sparse;
});
// Two sparse factors may be the start of a chain that holds a dense one.
rows!(Product {
    Sparse, Rank0 => Sparse; Sparse, Rank1 => Rank1; Sparse, Rank2 => Rank2; Sparse, Sparse => Sparse;
    Rank0, Sparse => Sparse; Rank1, Sparse => Rank1; Rank2, Sparse => Rank2;
});
rows!(Divide { Sparse, Rank0 => Sparse; Rank0, Sparse => Sparse; });
rows!(ByScalar { Sparse, Rank0 => Sparse; });
rows!(Assign { Sparse, Sparse => Sparse; });
rows!(IsMatrix { Sparse => Sparse; });
rows!(IsMatrices { Sparse => Sparse; });
rows!(Lower { Sparse => Rank1; });
rows!(IsArray { Sparse => Sparse; });
rows!(Diag { Sparse => Rank1; });

/// The argument of an operation that would not leave a sparse matrix's zeros alone.
#[diagnostic::on_unimplemented(
    message = "this does not apply to a sparse matrix",
    label = "takes dense values only",
    note = "write `dense(S)` for the whole matrix, or `values(S)` for its entries"
)]
pub trait IsDense {
    /// The same rank.
    type Out;
}

rows!(IsDense {
    Rank0 => Rank0; Rank1 => Rank1; Rank2 => Rank2;
});

/// The argument of `values`.
#[diagnostic::on_unimplemented(message = "expected a sparse matrix")]
pub trait IsSparse {}

#[diagnostic::do_not_recommend]
impl IsSparse for Sparse {}

impl<T> Operand for SparseMatrix<T> {
    type Rank = Sparse;
    type Elem = T;

    fn as_vcl_operand(&self) -> (Handle, Ty<Sparse, T>) {
        (self.handle(), Ty::ANY)
    }
}

#[diagnostic::do_not_recommend]
impl<T> Target for SparseMatrix<T> {}

impl<T: Float> Output<T> for Sparse {
    type Owner = SparseMatrix<T>;

    fn wrap(result: Handle) -> SparseMatrix<T> {
        SparseMatrix::owning(result.into_array())
    }
}
