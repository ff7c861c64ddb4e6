//! Solves and factorisations.
//!
//! Only a GPU runs the panels whose lanes share a matrix: PoCL's compiler takes exponential time over
//! their barriers.

mod cases;
mod dense;
mod plans;
mod ratios;

use rayon::prelude::*;
use vcl::Device;
use vcl_generator::Elem;

use self::dense::Kind;
use self::ratios::Trial;
use crate::devices::{each, is_slow};
use crate::runner::Runner;

const TRIANGLES: [&str; 4] = ["lower", "upper", "unit_lower", "unit_upper"];

/// Sizes around those at which a kernel, a panel or a block of reflections ends.
const SIZES: [usize; 16] = [0, 1, 2, 3, 4, 7, 16, 31, 32, 33, 63, 64, 65, 129, 257, 300];

impl<'a> Trial<'a> {
    fn new(runner: &'a Runner, elem: Elem) -> Self {
        Self {
            runner,
            elem,
            kinds: &Kind::REGULAR,
            is_batch: false,
            column_major: false,
        }
    }

    fn plain(self) -> Self {
        Self {
            kinds: &[Kind::Plain],
            ..self
        }
    }

    fn factorisations(self, n: usize) {
        self.cholesky(n);
        for trial in [
            self,
            Self {
                kinds: &Kind::SINGULAR,
                ..self
            },
        ] {
            trial.lu(n);
            trial.qr(n, n);
            trial.qr(n + n / 2 + 1, n / 2);
            trial.qr(n / 2, n + 1);
        }
    }

    fn solves(self, n: usize, sides: Option<usize>) {
        self.solve(n, sides);
        self.solve_definite(n, sides);
        for (at, word) in TRIANGLES.into_iter().enumerate() {
            self.solve_triangular(word, (at + n) % 2 == 1, n, sides);
        }
        self.least_squares(n + 3, n, sides);
        self.least_squares(n / 2, n, sides);
    }

    fn everything(self, n: usize) {
        rayon::scope(|scope| {
            scope.spawn(|_| self.factorisations(n));
            for sides in [None, Some(5), Some(70)] {
                scope.spawn(move |_| self.solves(n, sides));
            }
            self.plain().inverse(n);
            self.determinants(n);
        });
    }
}

#[test]
fn ratios_are_within_lapacks_threshold() {
    each(|device| {
        let runner = Runner::generic(device);
        let [single, double] = [Elem::F32, Elem::F64].map(|elem| Trial::new(&runner, elem));
        if is_slow(device) {
            single.solve(68, None);
            single.cholesky(68);
            single.qr(68, 36);
            Trial {
                is_batch: true,
                ..single
            }
            .qr(4, 9);
            single.least_squares(9, 6, None);
            return Ok(());
        }
        let batch = Trial {
            is_batch: true,
            ..double
        };
        let columns = Trial {
            column_major: true,
            ..double.plain()
        };
        let trials = [0, 1, 7, 32, 33].map(|n| (single, n)).into_par_iter();
        trials
            .chain([(batch, 9), (batch, 37), (columns, 133)])
            .for_each(|(trial, n)| trial.everything(n));
        Ok(())
    });
}

fn at_every_size(elem: Elem, is_batch: bool) {
    each(|device| {
        let runner = Runner::generic(device);
        let sizes = SIZES.into_par_iter().with_max_len(1);
        sizes
            .filter(|n| !is_slow(device) || [3, 300].contains(n))
            .for_each(|n| {
                Trial {
                    is_batch,
                    column_major: n % 3 == 1,
                    ..Trial::new(&runner, elem)
                }
                .everything(n)
            });
        Ok(())
    });
}

#[test]
#[ignore = "it takes minutes; `make factorisations` runs it"]
fn single_f32_at_every_size() {
    at_every_size(Elem::F32, false);
}

#[test]
#[ignore = "it takes minutes; `make factorisations` runs it"]
fn single_f64_at_every_size() {
    at_every_size(Elem::F64, false);
}

#[test]
#[ignore = "it takes minutes; `make factorisations` runs it"]
fn batches_of_f32_at_every_size() {
    at_every_size(Elem::F32, true);
}

#[test]
#[ignore = "it takes minutes; `make factorisations` runs it"]
fn batches_of_f64_at_every_size() {
    at_every_size(Elem::F64, true);
}

/// These fill a group, a cluster, a tree of several levels, and narrower panels.
#[test]
#[ignore = "it takes minutes; `make factorisations` runs it"]
fn tall_panels_are_accurate() {
    each(|device| {
        let runner = Runner::generic(device);
        [(Elem::F32, 1100), (Elem::F64, 4200)]
            .into_par_iter()
            .for_each(|(elem, n)| {
                let trial = Trial::new(&runner, elem).plain();
                trial.solve(n, None);
                trial.solve_triangular("upper", false, n, None);
                trial.cholesky(1100);
                trial.qr(n, 1100);
                trial.qr(100_003, 37);
                Trial {
                    is_batch: true,
                    ..Trial::new(&runner, elem)
                }
                .least_squares(9001, 6, Some(2));
                trial.least_squares(9, 20_000, None);
            });
        Ok(())
    });
}

/// With little shared memory, a few hundred rows make a tree, narrow panels, and then single columns.
#[test]
fn matrices_that_are_too_tall_for_a_panel_are_accurate() {
    let mut runner = Runner::generic(&Device::open("host").unwrap());
    runner.target.shared_bytes = 0;
    let trial = Trial::new(&runner, Elem::F64);
    trial.plain().solve(517, None);
    Trial {
        kinds: &[Kind::NearOverflow, Kind::ZeroColumns],
        ..trial
    }
    .qr(520, 132);
    Trial {
        is_batch: true,
        ..trial
    }
    .qr(701, 7);
    trial.least_squares(701, 7, None);
    trial.least_squares(7, 701, Some(3));
}

#[test]
fn factoring_a_block_ahead_is_accurate() {
    each(|device| {
        let mut runner = Runner::generic(device);
        runner.target.capabilities.side_queue = true;
        runner.target.unit_cells = 1 << 10;
        runner.target.units = 16;
        if !is_slow(device) {
            let trial = Trial::new(&runner, Elem::F64).plain();
            trial.cholesky(141);
            trial.qr(301, 290);
            Trial {
                kinds: &[Kind::Plain, Kind::ZeroColumns],
                ..trial
            }
            .lu(141);
        }
        Ok(())
    });
}
