//! What a solver is asked to do.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

/// Declares an enum whose variants have names, which it prints and parses.
macro_rules! named {
    ($(#[$doc:meta])* $kind:ident, $noun:literal: $($(#[$about:meta])* $variant:ident $name:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $kind {
            $($(#[$about])* $variant,)*
        }

        impl $kind {
            /// Every one.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// Its name on the command line, which it also prints as and is parsed from.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $kind {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                let known = Self::ALL.iter().find(|it| it.name().eq_ignore_ascii_case(name));
                known.copied().ok_or_else(|| {
                    let names = [$($name),*].join(", ");
                    Error::Input(format!("`{name}` is not a {}: use one of {names}", $noun))
                })
            }
        }
    };
}

named! {
    /// A Krylov method.
    Method, "method":
    /// Conjugate gradients, for symmetric matrices that are positive or negative definite.
    Cg "cg",
    /// For symmetric matrices, definite or not. The preconditioner must be definite.
    Minres "minres",
    /// BiCGStab, for any matrix. An iteration takes two products.
    Bicgstab "bicgstab",
    /// Restarted GMRES, for any matrix. It keeps [`Options::restart`] vectors.
    Gmres "gmres",
}

named! {
    /// A preconditioner that is made from a matrix's entries.
    Preconditioner, "preconditioner":
    /// The identity.
    None "none",
    /// The inverse of the diagonal. MINRES takes its magnitudes.
    Jacobi "jacobi",
    /// The inverses of diagonal blocks of [`Options::block_size`] rows.
    BlockJacobi "block-jacobi",
    /// A polynomial of degree four in the matrix scaled by its diagonal.
    Chebyshev "chebyshev",
    /// Incomplete LU with no fill.
    Ilu0 "ilu0",
    /// Incomplete Cholesky with no fill, with the diagonal raised if the factor needs that.
    Ic0 "ic0",
    /// One V-cycle of smoothed-aggregation multigrid.
    Amg "amg",
}

/// The settings of a [`Solver`](crate::Solver). End a literal with `..Options::default()`.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// `None` picks one from the matrix, and moves on to another if that one fails.
    pub method: Option<Method>,
    /// `None` picks one from the matrix. For no preconditioner, give [`Preconditioner::None`].
    pub preconditioner: Option<Preconditioner>,
    /// The goal for `norm_2(b - A * x) / norm_2(b)`; by default 1e-8. In `f32`, few systems can
    /// get below 1e-6.
    pub tolerance: f64,
    /// `None` allows ten for each row, but at least 1,000 and at most 100,000.
    pub max_iterations: Option<usize>,
    /// The iterations in a cycle of GMRES, from 1 to 4,096; by default 30.
    pub restart: usize,
    /// The consecutive unknowns that belong together, from 1 to 256, as a node's displacements do.
    /// By default block Jacobi takes 8 and multigrid 1.
    pub block_size: Option<usize>,
    /// Up to 32 vectors that the matrix nearly annihilates, such as the rigid motions of an elastic
    /// body. Multigrid keeps them on every level. With none it takes a constant vector for each
    /// unknown of a block.
    pub near_null: Vec<Vec<f64>>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: None,
            preconditioner: None,
            tolerance: 1e-8,
            max_iterations: None,
            restart: 30,
            block_size: None,
            near_null: Vec::new(),
        }
    }
}

impl Options {
    /// Checks them for a process that has this many rows.
    pub(crate) fn check(&self, rows: usize) -> Result<()> {
        let refuse = |message| Err(Error::Input(message));
        let tolerance = self.tolerance;
        if !(tolerance.is_finite() && tolerance >= 0.0) {
            return refuse(format!(
                "the tolerance is {tolerance}, and must be finite and not negative"
            ));
        }
        for (name, value, least, most) in [
            ("the restart length", self.restart, 1, 4096),
            ("the block size", self.block_size.unwrap_or(1), 1, 256),
            (
                "the number of near-null vectors",
                self.near_null.len(),
                0,
                32,
            ),
        ] {
            if !(least..=most).contains(&value) {
                return refuse(format!(
                    "{name} is {value}, and must be from {least} to {most}"
                ));
            }
        }
        for (number, vector) in self.near_null.iter().enumerate() {
            if vector.len() != rows {
                return refuse(format!(
                    "near-null vector {number} has {} elements, and the matrix has {rows} rows",
                    vector.len()
                ));
            }
            if let Some(row) = vector.iter().position(|value| !value.is_finite()) {
                let value = vector[row];
                return refuse(format!(
                    "near-null vector {number} has {value} in row {row}"
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn limit(&self, rows: usize) -> usize {
        let default = rows.saturating_mul(10).clamp(1_000, 100_000);
        self.max_iterations.unwrap_or(default)
    }
}
