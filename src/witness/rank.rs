//! The rank rules of `vcl_syntax::rank`, as tables for rustc.

use super::sparse::IsDense;

/// The rank of a scalar.
pub enum Rank0 {}
/// The rank of a vector.
pub enum Rank1 {}
/// The rank of a matrix.
pub enum Rank2 {}

/// The rank of a tensor.
pub enum TensorRank<const N: usize> {}

/// Names the ranks of tensors, with the rows of the tables below that speak of other ranks.
macro_rules! tensors {
    ($($rank:ident = $axes:literal = $lower:ident + 1, above $($less:ident)*;)*) => {$(
        /// The rank of a tensor.
        pub type $rank = TensorRank<$axes>;

        rows!(Product {
            $rank, Rank1 => $lower; Rank1, $rank => $lower;
            $($rank, $less => $rank; $less, $rank => $rank;)*
        });
        rows!(System { $rank, $lower => $lower; });
        rows!(Axes { $lower, Rank1 => $rank; });
        rows!(Lower { $rank => $lower; });
        rows!(Higher { $lower => $rank; });
    )*};
}

/// Implements the rows that hold for a tensor of any rank `N`, so that a function may be generic over that.
macro_rules! any_rank {
    ($($name:ident $(<$right:ty>)? for $left:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<const N: usize> $name $(<$right>)? for $left {
            type Out = TensorRank<N>;
        }
    )*};
}

any_rank! {
    ElementWise<Self> for TensorRank<N>;
    ElementWise<Rank0> for TensorRank<N>;
    ElementWise<TensorRank<N>> for Rank0;
    Product<Self> for TensorRank<N>;
    Product<Rank0> for TensorRank<N>;
    Product<TensorRank<N>> for Rank0;
    Divide<Rank0> for TensorRank<N>;
    Divide<TensorRank<N>> for Rank0;
    ByScalar<Rank0> for TensorRank<N>;
    Assign<Self> for TensorRank<N>;
    Assign<Rank0> for TensorRank<N>;
    System<Self> for TensorRank<N>;
    Swap<Self> for TensorRank<N>;
    Indexed<Self> for TensorRank<N>;
    Picked<Self> for TensorRank<N>;
    Axes<Rank0> for TensorRank<N>;
    IsArray for TensorRank<N>;
    IsMatrices for TensorRank<N>;
    IsDense for TensorRank<N>;
}

/// Implements a table's trait for each listed rank, or pair of ranks.
macro_rules! rows {
    ($name:ident { $($left:ident $(, $right:ident)? => $out:ident;)* }) => {$(
        #[diagnostic::do_not_recommend]
        impl $name $(<$right>)? for $left {
            type Out = $out;
        }
    )*};
}

pub(super) use rows;

tensors! {
    Rank3 = 3 = Rank2 + 1, above Rank2;
    Rank4 = 4 = Rank3 + 1, above Rank2 Rank3;
    Rank5 = 5 = Rank4 + 1, above Rank2 Rank3 Rank4;
    Rank6 = 6 = Rank5 + 1, above Rank2 Rank3 Rank4 Rank5;
}

/// A trait with a result for each listed rank, or pair of ranks. A miss gets the trait's message.
macro_rules! table {
    ($(#[$meta:meta])* $name:ident<$other:ident> takes scalars { $($rows:tt)* }) => {
        table! {
            $(#[$meta])*
            $name<$other> {
                Rank0, Rank0 => Rank0;
                Rank0, Rank1 => Rank1;
                Rank0, Rank2 => Rank2;
                Rank1, Rank0 => Rank1;
                Rank2, Rank0 => Rank2;
                $($rows)*
            }
        }
    };
    ($(#[$meta:meta])* $name:ident $(<$other:ident>)? { $($rows:tt)* }) => {
        $(#[$meta])*
        pub trait $name $(<$other>)? {
            /// The rank of the result.
            type Out;
        }
        rows!($name { $($rows)* });
    };
}

table! {
    /// Element-wise operations.
    #[diagnostic::on_unimplemented(
        message = "cannot combine values of different ranks element by element",
        label = "the ranks differ",
        note = "`as_rows(v)` and `as_cols(v)` repeat a vector to make a matrix, and a closure can repeat anything"
    )]
    ElementWise<Right> takes scalars {
        Rank1, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}

table! {
    /// `*`.
    #[diagnostic::on_unimplemented(
        message = "cannot multiply two vectors",
        label = "this is the product of linear algebra",
        note = "use `dot(x, y)` for a scalar, `x .* y` for a vector, or `outer(x, y)` for a matrix"
    )]
    Product<Right> takes scalars {
        Rank1, Rank2 => Rank1;
        Rank2, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}

table! {
    /// `solve` and `lstsq`.
    #[diagnostic::on_unimplemented(
        message = "expected a matrix and its right sides",
        label = "the ranks do not make a system",
        note = "the right sides have as many axes as the matrix or its batch, or one fewer"
    )]
    System<Right> {
        Rank2, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}

table! {
    /// `/`.
    #[diagnostic::on_unimplemented(
        message = "`/` needs a scalar on one side",
        label = "neither side is a scalar",
        note = "`./` divides element by element"
    )]
    Divide<Right> takes scalars {}
}

table! {
    /// `*=` and `/=`.
    #[diagnostic::on_unimplemented(
        message = "`*=` and `/=` need a scalar on their right",
        label = "the right side is not a scalar",
        note = "`.*=` and `./=` work element by element"
    )]
    ByScalar<Right> {
        Rank0, Rank0 => Rank0;
        Rank1, Rank0 => Rank1;
        Rank2, Rank0 => Rank2;
    }
}

table! {
    /// A target and its value.
    #[diagnostic::on_unimplemented(
        message = "the target and its value differ in rank",
        label = "cannot assign this value",
        note = "a vector takes a vector, a matrix takes a matrix, and a scalar fills any target"
    )]
    Assign<Value> {
        Rank0, Rank0 => Rank0;
        Rank1, Rank0 => Rank1;
        Rank2, Rank0 => Rank2;
        Rank1, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}

table! {
    /// `swap`.
    #[diagnostic::on_unimplemented(
        message = "cannot swap values that differ in rank",
        label = "takes two scalars, two vectors or two matrices"
    )]
    Swap<Right> {
        Rank0, Rank0 => Rank0;
        Rank1, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}

table! {
    /// What a view leaves, from what it leaves of its first axes and of the next.
    #[diagnostic::on_unimplemented(message = "a subscript is a scalar or a vector")]
    Axes<Cols> {
        Rank0, Rank0 => Rank0;
        Rank0, Rank1 => Rank1;
        Rank1, Rank0 => Rank1;
        Rank1, Rank1 => Rank2;
        Rank2, Rank0 => Rank2;
    }
}

table! {
    /// Operations on a vector.
    #[diagnostic::on_unimplemented(
        message = "expected a vector",
        label = "applies to vectors only",
        note = "a matrix takes two indices, and has `norm_frobenius` and `row_` and `col_` reductions"
    )]
    IsVector {
        Rank1 => Rank1;
    }
}

table! {
    /// Operations on a matrix.
    #[diagnostic::on_unimplemented(
        message = "expected a matrix",
        label = "applies to matrices only"
    )]
    IsMatrix {
        Rank2 => Rank2;
    }
}

table! {
    /// Operations on anything but a scalar.
    #[diagnostic::on_unimplemented(
        message = "expected a vector or a matrix, found a scalar",
        label = "does not apply to scalars"
    )]
    IsArray {
        Rank1 => Rank1;
        Rank2 => Rank2;
    }
}

table! {
    /// `diag`.
    #[diagnostic::on_unimplemented(message = "expected a vector or a matrix")]
    Diag {
        Rank1 => Rank2;
        Rank2 => Rank1;
    }
}

table! {
    /// The element of a closure, and the mask of an `if`.
    #[diagnostic::on_unimplemented(
        message = "expected a scalar",
        note = "a closure gives one element, and `any` or `all` makes one mask of many"
    )]
    IsScalar {
        Rank0 => Rank0;
    }
}

table! {
    /// A tensor and the number of its subscripts.
    #[diagnostic::on_unimplemented(message = "expected one subscript for each axis")]
    Indexed<Subscripts> {}
}

table! {
    /// Operations on a matrix, or on each of a batch.
    #[diagnostic::on_unimplemented(
        message = "expected a matrix",
        label = "applies to matrices, and to the last two axes of tensors"
    )]
    IsMatrices {
        Rank2 => Rank2;
    }
}

table! {
    /// What is left when one axis is reduced.
    #[diagnostic::on_unimplemented(message = "expected an axis to reduce")]
    Lower {
        Rank1 => Rank0;
        Rank2 => Rank1;
    }
}

table! {
    /// `as_rows` and `as_cols`.
    #[diagnostic::on_unimplemented(message = "expected a vector, or a batch with an axis to spare")]
    Higher {
        Rank1 => Rank2;
    }
}

table! {
    /// A value and its only subscript, which in a target may be a mask of its own rank.
    #[diagnostic::on_unimplemented(
        message = "expected a vector",
        label = "one subscript applies to vectors only",
        note = "a matrix takes two subscripts, or as a target a mask of its shape"
    )]
    Picked<Subscript> {
        Rank1, Rank0 => Rank0;
        Rank1, Rank1 => Rank1;
        Rank2, Rank2 => Rank2;
    }
}
