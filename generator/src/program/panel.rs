//! Solves and factorisations as operations, and the sizes at which one kernel takes them.

pub use vcl_syntax::tree::Triangle;

use crate::{Elem, Target};

/// One kernel solves or factors matrices with sides up to this, whatever is wanted of them. It is also the
/// width of a panel.
pub const SMALL: usize = 32;

/// An operation on a matrix, or on each of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Panel<Id> {
    /// What it gives.
    pub method: Method,
    /// `f32` or `f64`.
    pub matrix: Id,
    /// A vector or a matrix of right sides. Until it is expanded, a solve with none gives the inverse.
    pub right: Option<Id>,
    /// The `u64` code under which it reports a bad pivot itself, if it does.
    pub code: Option<Id>,
}

impl<Id: Copy> Panel<Id> {
    /// One with no right sides, which reports nothing.
    pub const fn of(method: Method, matrix: Id) -> Self {
        Self {
            method,
            matrix,
            right: None,
            code: None,
        }
    }

    /// The same operation on other operands.
    pub fn map<To>(self, mut f: impl FnMut(Id) -> To) -> Panel<To> {
        Panel {
            method: self.method,
            matrix: f(self.matrix),
            right: self.right.map(&mut f),
            code: self.code.map(f),
        }
    }

    /// The values that it takes.
    pub fn operands(self) -> impl Iterator<Item = Id> {
        [Some(self.matrix), self.right, self.code]
            .into_iter()
            .flatten()
    }
}

/// What is known of the matrix of a solve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    /// Nothing.
    General,
    /// It is said to be positive definite. Only its lower triangle counts, but one kernel reads both.
    Spd,
    /// Only this triangle counts.
    Triangular(Triangle),
}

impl System {
    /// The same for the transpose.
    pub const fn transposed(self) -> Self {
        match self {
            Self::Triangular(triangle) => Self::Triangular(triangle.transposed()),
            other => other,
        }
    }
}

/// What a [`Panel`] gives. In one kernel, only [`Method::Q`] and [`Method::R`] factor a matrix that has more
/// columns than rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// The solution.
    Solve(System),
    /// The solution of a triangular system that may be larger than [`SMALL`], with no test of its diagonal.
    Substitute(Triangle),
    /// The solution of least residual, or until it is expanded, of least norm. One kernel is given the
    /// transpose of the matrix, whose rows are then those of the solution.
    LeastSquares,
    /// The same for a matrix that has more columns than rows, and so the solution of least norm.
    LeastNorm,
    /// The determinant.
    Det,
    /// The logarithm of its magnitude.
    LogAbsDet,
    /// The first columns of the lower factor of a matrix that has these first columns. From a bad
    /// pivot on it holds anything, but that pivot's place is not positive.
    Cholesky,
    /// Both factors of LU with partial pivoting, with no unit diagonal.
    Lu,
    /// The same, with each row left where it came from.
    LuUnmoved,
    /// The `u64` row that each row of those factors came from.
    LuOrder,
    /// Householder's QR: R, and below it the vectors `v`, each with an implied leading 1, of
    /// reflections `I - 2 v v' / (v' v)`. None of them is the identity.
    Reflectors,
    /// The thin Q.
    Q,
    /// R, whose diagonal is not negative.
    R,
}

impl Method {
    /// Whether one kernel gives both.
    pub fn goes_with(self, other: Self) -> bool {
        use Method::{Det, LogAbsDet, Lu, LuOrder, LuUnmoved, Q, R};
        matches!(
            (self, other),
            (LuOrder, LuUnmoved)
                | (
                    Lu | LuOrder | Det | LogAbsDet,
                    Lu | LuOrder | Det | LogAbsDet
                )
                | (Q | R, Q | R)
        )
    }

    /// Whether it works by reflections.
    pub const fn reflects(self) -> bool {
        matches!(
            self,
            Self::Reflectors | Self::Q | Self::R | Self::LeastSquares | Self::LeastNorm
        )
    }

    /// Whether it gives Q or R. One of those has the matrix's shape, and the other is square.
    pub const fn is_factor_of_qr(self) -> bool {
        matches!(self, Self::Q | Self::R)
    }

    /// Whether it solves a system that need not be square.
    pub const fn is_least_squares(self) -> bool {
        matches!(self, Self::LeastSquares | Self::LeastNorm)
    }

    /// Whether it works by elimination with row exchanges.
    pub const fn exchanges(self) -> bool {
        use Method::{Det, LogAbsDet, Lu, LuOrder, LuUnmoved, Solve};
        matches!(
            self,
            Solve(System::General) | Det | LogAbsDet | Lu | LuUnmoved | LuOrder
        )
    }

    /// The triangles that a solve substitutes in, one after the other, once its matrix is factored.
    /// In one kernel, that is by elimination even if it is positive definite.
    pub fn triangles(self) -> Vec<Triangle> {
        match self {
            Self::Solve(System::Triangular(triangle)) | Self::Substitute(triangle) => {
                vec![triangle]
            }
            Self::Solve(_) => [true, false]
                .map(|lower| Triangle { lower, unit: lower })
                .into(),
            _ => Vec::new(),
        }
    }

    /// Its arithmetic operations, for a matrix's rows and columns and the right sides.
    pub(crate) fn flops(self, [rows, cols, sides]: [f64; 3]) -> f64 {
        let (elimination, substitution) = ((rows - cols / 3.0) * cols * cols, rows * rows * sides);
        match self {
            Self::Solve(System::Triangular(_)) | Self::Substitute(_) => substitution,
            Self::Solve(_) => elimination + 2.0 * substitution,
            Self::Cholesky => elimination - cols.powi(3) / 3.0,
            _ if self.is_least_squares() => 2.0 * rows * cols * (rows.min(cols) + 2.0 * sides),
            _ if self.reflects() => 2.0 * elimination,
            _ => elimination,
        }
    }
}

/// How much of a matrix one kernel holds on a device. `expand` keeps within it, and the templates offer it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    /// The lanes of a group that holds a tall panel in registers; 1 if it holds it in shared memory.
    pub lanes: usize,
    /// The elements that such a group holds.
    pub cells: usize,
    /// The groups that can hold one panel together.
    pub groups: usize,
    /// The most rows of a QR panel, one of whose columns goes through shared memory.
    pub reflected_rows: usize,
}

impl Capacity {
    /// The fewest columns of a panel.
    pub const NARROWEST: usize = 4;

    /// The registers that a lane gives to a tall panel, in bytes.
    const LANE_BYTES: usize = 512;

    pub fn of(target: &Target, elem: Elem) -> Self {
        if target.is_cpu() || target.max_group_size < 2 * SMALL {
            let bytes = (target.shared_bytes / 2).clamp(1 << 14, 1 << 20);
            let cells = (1 << bytes.ilog2()) / elem.bytes();
            return Self {
                lanes: 1,
                cells,
                groups: 1,
                reflected_rows: usize::MAX,
            };
        }
        let lanes = 1 << target.max_group_size.min(256).ilog2();
        let groups = if target.capabilities.clusters { 8 } else { 1 };
        Self {
            lanes,
            cells: lanes * Self::LANE_BYTES / elem.bytes(),
            groups,
            reflected_rows: groups << (target.shared_bytes * 3 / 4 / elem.bytes()).max(1).ilog2(),
        }
    }

    /// The most columns of an LU or QR panel with so many rows, if any panel can be so tall.
    pub fn width(self, rows: usize) -> Option<usize> {
        let most = (self.cells * self.groups / rows.max(1)).min(SMALL);
        (most >= Self::NARROWEST).then(|| 1 << most.ilog2())
    }

    /// The most rows of a triangle in one kernel, where each member of a batch has so many right sides.
    /// If they are few, each gets a group, and otherwise a lane.
    pub fn triangle(self, members: usize, sides: usize) -> usize {
        match self.lanes {
            1 => 2 * SMALL,
            lanes if sides < 8 || members * sides <= 64 => lanes,
            _ => SMALL,
        }
    }
}
