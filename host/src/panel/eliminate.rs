//! LU with partial pivoting, and Cholesky as elimination with none.

use vcl_generator::program::panel::{Method, System};

use super::columns::{Columns, Real, add_multiple, greatest};
use super::operands::Grid;

/// What elimination leaves besides the factors.
pub(super) struct Eliminated {
    /// The row that each came from.
    pub order: Vec<usize>,
    is_odd: bool,
    pub first_bad: Option<usize>,
}

/// Factors a matrix in place, unless it is triangular. A symmetric one is read from its lower triangle.
pub(super) fn eliminate<T: Real>(matrix: &mut Columns<T>, method: Method) -> Eliminated {
    let mut done = Eliminated {
        order: (0..matrix.rows).collect(),
        is_odd: false,
        first_bad: None,
    };
    let is_symmetric = matches!(method, Method::Cholesky | Method::Solve(System::Spd));
    for step in 0..matrix.cols {
        if method.exchanges() {
            let source = step + greatest(&matrix.column(step)[step..]);
            matrix
                .cells
                .chunks_exact_mut(matrix.rows)
                .for_each(|column| column.swap(step, source));
            done.order.swap(step, source);
            done.is_odd ^= source != step;
        }
        let (own, later) = matrix.split(step);
        let (pivot, below) = (own[step], step + 1);
        let is_good = if is_symmetric {
            pivot > T::ZERO
        } else {
            pivot != T::ZERO
        };
        done.first_bad = done.first_bad.or((!is_good).then_some(step));
        if pivot == T::ZERO || !is_symmetric && !method.exchanges() {
            continue;
        }
        if is_symmetric {
            (below..)
                .zip(later)
                .for_each(|(col, column)| column[step] = own[col]);
        }
        let (own, later) = matrix.split(step);
        own[below..]
            .iter_mut()
            .for_each(|element| *element = element.div(pivot));
        for column in later {
            let factor = column[step].neg();
            add_multiple(&mut column[below..], factor, &own[below..]);
        }
    }
    done
}

impl Eliminated {
    /// Writes one part of a factorisation.
    ///
    /// # Safety
    /// The grid must have that part's shape and type.
    pub unsafe fn write<T: Real>(&self, matrix: &Columns<T>, part: Method, grid: Grid) {
        let pivots = (0..matrix.cols).map(|at| -> f64 { matrix.get(at, at).into() });
        // SAFETY: the caller's promise.
        unsafe {
            match part {
                Method::Det => grid
                    .at::<T>(0, 0)
                    .write(T::nearest(self.determinant(pivots)).add(T::ZERO)),
                Method::LogAbsDet => grid
                    .at::<T>(0, 0)
                    .write(T::nearest(pivots.map(|it| it.abs().ln()).sum())),
                Method::LuOrder => (0..matrix.rows)
                    .for_each(|row| grid.at::<u64>(row, 0).write(self.order[row] as u64)),
                Method::LuUnmoved => {
                    matrix.write(grid, |row, _, element| (self.order[row], element))
                }
                Method::Cholesky => {
                    let roots: Vec<_> = pivots.map(|pivot| T::nearest(pivot.sqrt())).collect();
                    matrix.write(grid, |row, col, multiplier| match row.cmp(&col) {
                        std::cmp::Ordering::Less => (row, T::ZERO),
                        std::cmp::Ordering::Equal => (row, roots[col]),
                        std::cmp::Ordering::Greater => (row, multiplier.mul(roots[col])),
                    });
                }
                _ => matrix.write(grid, |row, _, element| (row, element)),
            }
        }
    }

    /// Only the result itself can overflow or underflow.
    fn determinant(&self, pivots: impl Iterator<Item = f64>) -> f64 {
        let sign = if self.is_odd { -1.0 } else { 1.0 };
        let (fraction, exponent) = pivots
            .map(libm::frexp)
            .fold((sign, 0), |all, own| (all.0 * own.0, all.1 + own.1));
        libm::ldexp(fraction, exponent)
    }
}
