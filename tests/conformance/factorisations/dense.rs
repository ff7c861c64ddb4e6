//! Matrices of `f64` on the host, and those of the kinds that LAPACK's tests use.

use fastrand::Rng;
use vcl_generator::Elem;

use crate::plain::{Cell, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub struct Dense {
    pub rows: usize,
    pub cols: usize,
    pub cells: Vec<f64>,
}

impl Dense {
    pub fn from_fn(rows: usize, cols: usize, mut f: impl FnMut(usize, usize) -> f64) -> Self {
        let cells = (0..rows * cols).map(|at| f(at / cols, at % cols)).collect();
        Self { rows, cols, cells }
    }

    pub fn noise(rows: usize, cols: usize, rng: &mut Rng) -> Self {
        Self::from_fn(rows, cols, |_, _| rng.f64() * 2.0 - 1.0)
    }

    /// Each of the `members` matrices that a result holds.
    pub fn members(result: &Tensor, members: usize, [rows, cols]: [usize; 2]) -> Vec<Self> {
        assert_eq!(
            result.cells.len(),
            members * rows * cols,
            "{:?}",
            result.shape()
        );
        let element = |at: usize| match result.cells[at] {
            Cell::Real(value, _) => value,
            Cell::Int(value) => value as f64,
            _ => f64::NAN,
        };
        let member = |number: usize| {
            Self::from_fn(rows, cols, |i, j| element((number * rows + i) * cols + j))
        };
        (0..members).map(member).collect()
    }

    pub fn get(&self, row: usize, col: usize) -> f64 {
        self.cells[row * self.cols + col]
    }

    pub fn map(&self, f: impl Fn(usize, usize, f64) -> f64) -> Self {
        Self::from_fn(self.rows, self.cols, |i, j| f(i, j, self.get(i, j)))
    }

    pub fn scaled(&self, factor: f64) -> Self {
        self.map(|_, _, it| it * factor)
    }

    pub fn rounded(&self, elem: Elem) -> Self {
        self.map(|_, _, it| {
            if elem == Elem::F64 {
                it
            } else {
                (it as f32).into()
            }
        })
    }

    pub fn t(&self) -> Self {
        Self::from_fn(self.cols, self.rows, |i, j| self.get(j, i))
    }

    pub fn times(&self, other: &Self) -> Self {
        assert_eq!(self.cols, other.rows);
        Self::from_fn(self.rows, other.cols, |i, j| {
            (0..self.cols)
                .map(|k| self.get(i, k) * other.get(k, j))
                .sum()
        })
    }

    pub fn less(&self, other: &Self) -> Self {
        assert_eq!([self.rows, self.cols], [other.rows, other.cols]);
        self.map(|i, j, it| it - other.get(i, j))
    }

    /// The greatest sum of a column's magnitudes, or a NaN.
    pub fn norm(&self) -> f64 {
        let sums =
            (0..self.cols).map(|j| (0..self.rows).map(|i| self.get(i, j).abs()).sum::<f64>());
        sums.max_by(f64::total_cmp).unwrap_or(0.0)
    }

    /// What two sides of an equation are multiplied by to compare them: the identity, unless that is slow.
    pub fn probe(rows: usize) -> Self {
        match rows {
            ..=70 => Self::from_fn(rows, rows, |i, j| f64::from(i == j)),
            _ => Self::noise(rows, 2, &mut Rng::with_seed(1)).scaled(2.0 / rows as f64),
        }
    }

    /// Multiplies by a dense rotation that follows from a seed.
    pub fn rotated(mut self, seed: u64) -> Self {
        let (mut rng, mut order) = (Rng::with_seed(seed), Vec::from_iter(0..self.rows));
        for _ in 0..=self.rows.max(1).ilog2() + 1 {
            rng.shuffle(&mut order);
            for pair in order.chunks_exact(2) {
                let (sin, cos) = (rng.f64() * std::f64::consts::TAU).sin_cos();
                for col in 0..self.cols {
                    let [a, b] = [0, 1].map(|at| pair[at] * self.cols + col);
                    (self.cells[a], self.cells[b]) = (
                        cos * self.cells[a] + sin * self.cells[b],
                        cos * self.cells[b] - sin * self.cells[a],
                    );
                }
            }
        }
        self
    }
}

/// LAPACK's: half the gap between 1 and the next float.
pub fn epsilon(elem: Elem) -> f64 {
    crate::plain::precision(elem).0 / 2.0
}

/// A kind of test matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Its condition number is 2.
    Plain,
    Diagonal,
    /// Its condition number is `(0.1 / eps)` to this power.
    Ill(f64),
    /// Its condition number is `1 / eps`.
    NearlySingular,
    NearUnderflow,
    NearOverflow,
    /// Its first, middle and last columns are zero.
    ZeroColumns,
}

impl Kind {
    pub const REGULAR: [Self; 6] = [
        Self::Plain,
        Self::Diagonal,
        Self::Ill(0.5),
        Self::Ill(1.0),
        Self::NearUnderflow,
        Self::NearOverflow,
    ];
    pub const SINGULAR: [Self; 2] = [Self::NearlySingular, Self::ZeroColumns];

    /// The power of four by which its matrices are scaled.
    pub fn scale(self, elem: Elem) -> f64 {
        let large = 2f64.powi(if elem == Elem::F64 { 970 } else { 104 });
        match self {
            Self::NearUnderflow => large.recip(),
            Self::NearOverflow => large,
            _ => 1.0,
        }
    }

    /// Its singular values, from 1 down.
    pub fn singular_value(self, elem: Elem, index: usize, count: usize) -> f64 {
        let condition = match self {
            Self::Ill(power) => (0.1 / epsilon(elem)).powf(power),
            Self::NearlySingular => epsilon(elem).recip(),
            _ => 2.0,
        };
        condition.powf(-(index as f64) / (count.max(2) - 1) as f64)
    }

    /// A matrix before it is scaled. It is positive definite if the two seeds are equal.
    pub fn matrix(self, elem: Elem, [rows, cols]: [usize; 2], seeds: [u64; 2]) -> Dense {
        let diagonal = Dense::from_fn(cols, rows, |i, j| {
            if i == j {
                self.singular_value(elem, i, rows.min(cols))
            } else {
                0.0
            }
        });
        let matrix = match self {
            Self::Diagonal => diagonal.t(),
            _ => diagonal.rotated(seeds[0]).t().rotated(seeds[1]),
        };
        let is_zero = |col| self == Self::ZeroColumns && [0, cols / 2, cols - 1].contains(&col);
        let matrix = matrix.map(|_, j, it| if is_zero(j) { 0.0 } else { it });
        matrix
            .scaled(self.scale(elem))
            .rounded(elem)
            .scaled(self.scale(elem).recip())
    }
}
