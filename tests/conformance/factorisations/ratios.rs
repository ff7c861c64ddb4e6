//! LAPACK's test ratios, for each function on matrices of its kinds.

use fastrand::Rng;
use vcl_generator::Elem;

use super::dense::{Dense, Kind, epsilon};
use crate::case::{Case, Operand};
use crate::plain::{Cell, Tensor};
use crate::runner::Runner;

/// LAPACK's.
const THRESHOLD: f64 = 30.0;

/// How matrices are run.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub runner: &'a Runner,
    pub elem: Elem,
    pub kinds: &'a [Kind],
    /// Whether one matrix of each kind makes a batch. Otherwise they run one by one.
    pub is_batch: bool,
    pub column_major: bool,
}

/// One run's worth of matrices, unscaled.
struct Batch<'a> {
    trial: Trial<'a>,
    kinds: &'a [Kind],
    matrices: Vec<Dense>,
}

impl<'a> Trial<'a> {
    fn batches(self, matrix: impl Fn(Kind) -> Dense) -> impl Iterator<Item = Batch<'a>> {
        let len = if self.is_batch { self.kinds.len() } else { 1 };
        self.kinds.chunks(len).map(move |kinds| Batch {
            trial: self,
            kinds,
            matrices: kinds.iter().map(|&kind| matrix(kind)).collect(),
        })
    }

    fn general(self, sides: [usize; 2]) -> impl Iterator<Item = Batch<'a>> {
        self.batches(move |kind| kind.matrix(self.elem, sides, [1, 2]))
    }

    /// Rounding leaves a matrix of the worst kinds with no positive definite neighbour that a factorisation is sure to find.
    fn definite(self, n: usize) -> impl Iterator<Item = Batch<'a>> {
        self.batches(move |kind| {
            let kind = if kind == Kind::Ill(1.0) {
                Kind::Ill(0.85)
            } else {
                kind
            };
            let matrix = kind.matrix(self.elem, [n, n], [1, 1]);
            matrix.map(|i, j, _| matrix.get(i.max(j), i.min(j)))
        })
    }

    pub fn lu(self, n: usize) {
        for batch in self.general([n, n]) {
            let results = batch.run("lu(A)", |it| it.clone(), None);
            let orders = batch.members(&results[1], [n, 1]);
            batch.judge("lu", &results[0], [n, n], |at, a, scale, factors| {
                let mut order: Vec<_> = orders[at].cells.iter().map(|&row| row as usize).collect();
                let permuted = Dense::from_fn(n, n, |i, j| a.get(order[i], j));
                let lower = factors.map(|i, j, it| if i > j { it } else { f64::from(i == j) });
                let (upper, probe) = (
                    factors.map(|i, j, it| if i <= j { it / scale } else { 0.0 }),
                    Dense::probe(n),
                );
                order.sort();
                assert!(order.into_iter().eq(0..n) && lower.cells.iter().all(|it| it.abs() <= 1.0));
                [
                    lower
                        .times(&upper.times(&probe))
                        .less(&permuted.times(&probe))
                        .norm(),
                    n as f64 * a.norm(),
                ]
            });
        }
    }

    pub fn cholesky(self, n: usize) {
        for batch in self.definite(n) {
            let results = batch.run(
                "cholesky(A)",
                |it| it.map(|i, j, it| if i < j { f64::NAN } else { it }),
                None,
            );
            batch.judge("cholesky", &results[0], [n, n], |_, a, scale, factor| {
                assert_eq!(*factor, factor.map(|i, j, it| if i < j { 0.0 } else { it }));
                let (factor, probe) = (factor.scaled(scale.sqrt().recip()), Dense::probe(n));
                [
                    factor
                        .times(&factor.t().times(&probe))
                        .less(&a.times(&probe))
                        .norm(),
                    n as f64 * a.norm(),
                ]
            });
        }
    }

    pub fn qr(self, rows: usize, cols: usize) {
        let rank = rows.min(cols);
        for batch in self.general([rows, cols]) {
            let results = batch.run("qr(A)", |it| it.clone(), None);
            let qs = batch.members(&results[0], [rows, rank]);
            batch.judge("Q", &results[0], [rows, rank], |_, _, _, q| {
                let probe = Dense::probe(rank);
                [
                    q.t().times(&q.times(&probe)).less(&probe).norm(),
                    rows as f64,
                ]
            });
            batch.judge("R", &results[1], [rank, cols], |at, a, scale, r| {
                assert_eq!(
                    *r,
                    r.map(|i, j, it| if i > j {
                        0.0
                    } else if i == j {
                        it.abs()
                    } else {
                        it
                    })
                );
                let (r, probe) = (r.scaled(scale.recip()), Dense::probe(cols));
                [
                    qs[at].times(&r.times(&probe)).less(&a.times(&probe)).norm(),
                    rows.max(cols) as f64 * a.norm(),
                ]
            });
        }
    }

    /// With no `sides`, the right side is a vector.
    pub fn solve(self, n: usize, sides: Option<usize>) {
        self.general([n, n])
            .for_each(|batch| batch.solve("solve(A, B)", |it| it.clone(), sides));
    }

    pub fn solve_definite(self, n: usize, sides: Option<usize>) {
        let spoilt = |it: &Dense| it.map(|i, j, it| if i < j { f64::NAN } else { it });
        self.definite(n)
            .for_each(|batch| batch.solve("solve(spd(A), B)", spoilt, sides));
    }

    /// `word` names a triangle, which is used as it is or transposed.
    pub fn solve_triangular(self, word: &str, is_transposed: bool, n: usize, sides: Option<usize>) {
        let (is_lower, is_unit) = (
            word.ends_with("lower") != is_transposed,
            word.starts_with("unit"),
        );
        let is_inside = move |i: usize, j: usize| i != j && (i > j) == is_lower;
        // A unit triangle cannot be scaled.
        let kinds: Vec<_> = self
            .kinds
            .iter()
            .copied()
            .filter(|it| !is_unit || it.scale(self.elem) == 1.0)
            .collect();
        let triangle = |kind: Kind| {
            let (noise, diagonal) = (Dense::noise(n, n, &mut Rng::with_seed(3)), |i| {
                if is_unit {
                    1.0
                } else {
                    kind.singular_value(self.elem, i, n)
                }
            });
            let whole = noise.map(|i, j, it| {
                if i == j {
                    diagonal(i)
                } else if is_inside(i, j) {
                    it * diagonal(i) / (n as f64).sqrt()
                } else {
                    0.0
                }
            });
            whole
                .scaled(kind.scale(self.elem))
                .rounded(self.elem)
                .scaled(kind.scale(self.elem).recip())
        };
        let spoilt = |it: &Dense| {
            let spoilt = it.map(|i, j, it| {
                if is_inside(i, j) || i == j && !is_unit {
                    it
                } else {
                    f64::NAN
                }
            });
            if is_transposed { spoilt.t() } else { spoilt }
        };
        let text = format!(
            "solve({word}(A){}, B)",
            if is_transposed { ".t()" } else { "" }
        );
        Trial {
            kinds: &kinds,
            ..self
        }
        .batches(triangle)
        .for_each(|batch| batch.solve(&text, spoilt, sides));
    }

    pub fn inverse(self, n: usize) {
        for batch in self.general([n, n]) {
            batch.judge(
                "inv",
                &batch.run("inv(A)", |it| it.clone(), None)[0],
                [n, n],
                |_, a, scale, inverse| {
                    let (inverse, probe) = (inverse.scaled(scale), Dense::probe(n));
                    [
                        a.times(&inverse.times(&probe)).less(&probe).norm(),
                        n as f64 * a.norm() * inverse.norm(),
                    ]
                },
            );
        }
    }

    /// Its matrices are scaled so that their determinants are near 1, and have two rows exchanged.
    pub fn determinants(self, n: usize) {
        let other = |row: usize| if n > 1 && row < 2 { 1 - row } else { row };
        let plain = Kind::Plain
            .matrix(Elem::F64, [n, n], [1, 2])
            .scaled(2f64.sqrt());
        let matrix = |_| {
            plain
                .map(|i, j, _| plain.get(other(i), j))
                .rounded(self.elem)
        };
        let expected = [1.0, 2f64.sqrt()].get(n).copied().unwrap_or(-1.0);
        for batch in (Trial {
            kinds: &[Kind::Plain; 2],
            ..self
        })
        .batches(matrix)
        {
            let results = batch.run("(det(A), log_abs_det(A))", |it| it.clone(), None);
            for (result, expected) in results.iter().zip([expected, expected.abs().ln()]) {
                batch.judge("det", result, [1, 1], |_, _, _, found| {
                    [(found.cells[0] - expected).abs(), n as f64]
                });
            }
        }
    }

    pub fn least_squares(self, rows: usize, cols: usize, sides: Option<usize>) {
        let (count, size) = (sides.unwrap_or(1), rows.max(cols) as f64);
        // The worst kind is too near to rank-deficient for a sure answer.
        let kind = |kind| {
            if kind == Kind::Ill(1.0) {
                Kind::Ill(0.85)
            } else {
                kind
            }
        };
        for batch in self.batches(|it| kind(it).matrix(self.elem, [rows, cols], [1, 2])) {
            let noise = Dense::noise(rows, count, &mut Rng::with_seed(4));
            // The solution of least norm is a combination of the rows.
            let right = |a: &Dense| {
                if rows < cols {
                    a.times(&a.t().times(&noise))
                } else {
                    noise.clone()
                }
                .rounded(self.elem)
            };
            let rights: Vec<_> = batch.matrices.iter().map(right).collect();
            let results = batch.run(
                "lstsq(A, B)",
                |it| it.clone(),
                Some((&rights, sides.is_none())),
            );
            batch.judge("lstsq", &results[0], [cols, count], |at, a, _, x| {
                let (residual, scale) = (
                    a.times(x).less(&rights[at]),
                    a.norm() * x.norm() + rights[at].norm(),
                );
                match batch.kinds[at] {
                    _ if rows >= cols => {
                        [a.t().times(&residual).norm(), size * a.t().norm() * scale]
                    }
                    Kind::Ill(_) => [residual.norm(), size * scale],
                    _ => [x.less(&a.t().times(&noise)).norm(), size * x.norm()],
                }
            });
        }
    }
}

impl Batch<'_> {
    fn operand(
        &self,
        name: &str,
        members: impl Iterator<Item = Dense>,
        is_vector: bool,
    ) -> Operand {
        let (elem, members) = (self.trial.elem, Vec::from_iter(members));
        let shape = [members.len(), members[0].rows, members[0].cols];
        let shape = &shape[usize::from(!self.trial.is_batch)..3 - usize::from(is_vector)];
        let scaled = members
            .iter()
            .zip(self.kinds)
            .flat_map(|(it, kind)| it.scaled(kind.scale(elem)).cells);
        Operand {
            name: name.into(),
            value: Tensor::of(
                elem,
                shape,
                scaled.map(|it| Cell::real(it).stored(elem)).collect(),
            ),
            column_major: self.trial.column_major && shape.len() == 2,
            is_number: false,
            sparse: None,
        }
    }

    /// Runs a statement on what `stored` makes of each matrix. Right sides are scaled as their matrices are.
    fn run(
        &self,
        text: &str,
        stored: impl Fn(&Dense) -> Dense,
        rights: Option<(&[Dense], bool)>,
    ) -> Vec<Tensor> {
        let mut operands = vec![self.operand("A", self.matrices.iter().map(stored), false)];
        operands.extend(
            rights.map(|(rights, is_vector)| self.operand("B", rights.iter().cloned(), is_vector)),
        );
        self.trial.runner.results(&Case {
            text: text.into(),
            operands,
        })
    }

    fn members(&self, result: &Tensor, sides: [usize; 2]) -> Vec<Dense> {
        Dense::members(result, self.kinds.len(), sides)
    }

    /// `error` is given a member's number, its unscaled matrix, its scale and its result. It gives an
    /// error, and the size that is expected of that, in units of `eps`.
    fn judge(
        &self,
        what: &str,
        result: &Tensor,
        sides: [usize; 2],
        error: impl Fn(usize, &Dense, f64, &Dense) -> [f64; 2],
    ) {
        let Trial {
            runner,
            elem,
            is_batch,
            ..
        } = self.trial;
        for (at, (found, kind)) in self
            .members(result, sides)
            .iter()
            .zip(self.kinds)
            .enumerate()
        {
            let (a, device) = (
                &self.matrices[at],
                (runner.device.id(), runner.target.processor),
            );
            let [error, size] = error(at, a, kind.scale(elem), found);
            let ratio = error / (size * epsilon(elem));
            let (rows, cols) = (a.rows, a.cols);
            assert!(
                error == 0.0 || ratio < THRESHOLD,
                "{what} of {kind:?} {elem}:{rows}x{cols} to {sides:?} on {device:?}, batch {is_batch}: the ratio is {ratio}"
            );
        }
    }

    fn solve(&self, text: &str, stored: impl Fn(&Dense) -> Dense, sides: Option<usize>) {
        let (n, count, elem) = (self.matrices[0].rows, sides.unwrap_or(1), self.trial.elem);
        let noise = Dense::noise(n, count, &mut Rng::with_seed(4));
        let right = |(a, kind): (&Dense, &Kind)| {
            a.times(&noise)
                .scaled(kind.scale(elem))
                .rounded(elem)
                .scaled(kind.scale(elem).recip())
        };
        let rights: Vec<_> = self.matrices.iter().zip(self.kinds).map(right).collect();
        let results = self.run(text, stored, Some((&rights, sides.is_none())));
        self.judge(text, &results[0], [n, count], |at, a, _, x| {
            [a.times(x).less(&rights[at]).norm(), a.norm() * x.norm()]
        });
    }
}
