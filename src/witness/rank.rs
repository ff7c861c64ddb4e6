//! The rank rules of `vcl_syntax::rank`, as tables for rustc.

/// The rank of a scalar.
pub enum Rank0 {}
/// The rank of a vector.
pub enum Rank1 {}
/// The rank of a matrix.
pub enum Rank2 {}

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
    ($(#[$meta:meta])* $name:ident $(<$other:ident>)? {
        $($left:ident $(, $right:ident)? => $out:ident;)*
    }) => {
        $(#[$meta])*
        pub trait $name $(<$other>)? {
            /// The rank of the result.
            type Out;
        }
        $(
            #[diagnostic::do_not_recommend]
            impl $name $(<$right>)? for $left {
                type Out = $out;
            }
        )*
    };
}

table! {
    /// Element-wise operations.
    #[diagnostic::on_unimplemented(
        message = "cannot combine a vector with a matrix element by element",
        label = "the ranks differ",
        note = "`as_rows(v)` and `as_cols(v)` repeat a vector to make a matrix"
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
    /// What a view leaves of a matrix, from what it leaves of each axis.
    Axes<Cols> {
        Rank0, Rank0 => Rank0;
        Rank0, Rank1 => Rank1;
        Rank1, Rank0 => Rank1;
        Rank1, Rank1 => Rank2;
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
    /// Operations on a vector or a matrix. The result is that of `diag`.
    #[diagnostic::on_unimplemented(
        message = "expected a vector or a matrix, found a scalar",
        label = "does not apply to scalars"
    )]
    IsArray {
        Rank1 => Rank2;
        Rank2 => Rank1;
    }
}
