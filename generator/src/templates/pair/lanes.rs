//! The `pair` template, in which ordinary lanes compute the scores.
//!
//! A lane has a few runs of a tile's rows, and every `across`th column. It reads 16 bytes of each
//! column's line at a time, so those are copied just as they lie in memory. The rows' lines are copied
//! once, and turned, which lets a compiler keep the operands of a multiply-add in different banks of
//! registers. The weights of a second product pass through shared memory, to the lanes that have the same rows.

use super::frame::{self, Frame};
use super::tile::{Layout, Order, Tile};
use super::totals::{Totals, extreme};
use super::{Engine, Formula, Grid, HANDLES, Share};
use crate::kernel::ir::{Builder, Ptr, Unroll, Val, Var};
use crate::plan::nest::{Op, ValueId};
use crate::program::Reduction;
use crate::program::pair::{LEAST_LANES, LEAST_TILE};
use crate::target::ACCESS_BYTES;
use crate::templates::UNIT_REGISTERS;
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::Values;
use crate::templates::workload::Streams;
use crate::templates::{Extra, Job, Template};
use crate::{Binary, Elem, Routine, Workload};

/// The most 4-byte registers that a lane's scores and sums may take, and those that it needs besides.
const MOST_HELD: usize = 128;
const OTHER_REGISTERS: usize = 96;

parameters! {
    /// Ordinary lanes reduce a formula over pairs.
    Lanes {
        /// Lanes down the rows.
        down,
        /// Lanes across the columns.
        across,
        /// A lane's rows.
        lane_rows,
        /// A lane's columns in each tile.
        lane_cols,
        /// Copies of the body of each product's loop.
        unroll,
        /// Shared tiles of the columns' lines.
        stages,
        /// Groups that share the columns of the same rows.
        splits,
        /// Groups that a CUDA compiler leaves room for on a multiprocessor.
        resident,
        /// Elements in one load of a line.
        width,
        /// Elements in one load of the weighted values.
        values_width,
        /// Elements in one store of the second product.
        store_width,
    }
}

/// The elements in one access to shared memory.
fn step(elem: Elem) -> usize {
    ACCESS_BYTES / elem.bytes()
}

/// Every pair of two indices, with the first running to and fro. Each multiply-add then shares an
/// operand with the one before, which spares a read of the register file.
fn winding(inner: usize, outer: usize) -> impl Iterator<Item = (usize, usize)> {
    let turn = move |at: usize, n: usize| {
        if at.is_multiple_of(2) {
            n
        } else {
            inner - 1 - n
        }
    };
    (0..outer).flat_map(move |at| (0..inner).map(move |n| (turn(at, n), at)))
}

impl Lanes {
    fn sides(self) -> [usize; 2] {
        [self.down * self.lane_rows, self.across * self.lane_cols]
    }

    /// How many of a lane's rows are consecutive.
    fn height(self, formula: Formula<'_>) -> usize {
        self.lane_rows.min(step(formula.line_elem()))
    }

    fn sum_elem(formula: Formula<'_>) -> Elem {
        formula
            .second
            .map_or(Elem::F32, |it| formula.body[it.id].elem)
    }

    /// How many runs of the second product's columns a lane has, and their length.
    fn runs(self, formula: Formula<'_>) -> [usize; 2] {
        let own = formula.breadth().div_ceil(self.across);
        let len = own.next_power_of_two().min(step(Self::sum_elem(formula)));
        [own.div_ceil(len), len]
    }

    fn frame(self, formula: Formula<'_>) -> Frame {
        let ([rows, cols], [runs, run]) = (self.sides(), self.runs(formula));
        let layout = |elem, lines, len, padded, stages| Layout {
            elem,
            lines,
            len,
            padded,
            order: Order::Lines,
            stages,
        };
        let (elem, depth) = (formula.line_elem(), formula.depth);
        let padded = (runs * run * self.across).next_multiple_of(self.values_width.max(1));
        Frame {
            lanes: self.down * self.across,
            layouts: [
                Layout {
                    order: Order::Turned,
                    ..layout(elem, rows, depth, depth, 1)
                },
                layout(elem, cols, depth, depth, self.stages),
                layout(
                    Self::sum_elem(formula),
                    cols,
                    formula.breadth(),
                    padded,
                    self.stages,
                ),
            ],
            widths: [self.width, self.values_width, self.store_width],
            splits: self.splits,
            resident: self.resident,
        }
    }

    /// The distance between the rows of weights, at which neither writing nor reading them conflicts.
    fn weights_pitch(self) -> usize {
        self.sides()[1] + self.across.max(4)
    }

    fn shared_bytes(self, job: Job<'_>) -> usize {
        let (formula, rows) = (Formula::of(&job.nest.body), self.sides()[0]);
        let weights = formula.second.map_or(0, |_| {
            rows * self.weights_pitch() * Self::sum_elem(formula).bytes()
        });
        let exchanged = match self.across <= job.target.shuffle_lanes {
            true => 0,
            false => rows * self.across * Totals::exchanged_bytes(formula),
        };
        self.frame(formula).tile_bytes(formula) + weights + exchanged
    }

    /// The registers of a lane's scores and sums.
    fn held(self, formula: Formula<'_>) -> usize {
        let [runs, run] = self.runs(formula);
        let scores = self.lane_cols * formula.body[formula.scores].elem.bytes();
        self.lane_rows * (scores + runs * run * Self::sum_elem(formula).bytes()) / 4
    }

    /// The profile with these lanes and cells, and the rest to suit.
    fn of(job: Job<'_>, [down, across, lane_rows, lane_cols]: [usize; 4]) -> Self {
        let (formula, [width, values_width, store_width]) =
            (Formula::of(&job.nest.body), frame::widest(job));
        let mut profile = Self {
            down,
            across,
            lane_rows,
            lane_cols,
            unroll: 2,
            stages: 2,
            splits: 1,
            resident: 1,
            width,
            values_width,
            store_width,
        };
        // A second stage is not worth the only other group that a unit could hold.
        if formula.second.is_some() || Frame::resident_groups(job, profile.shared_bytes(job), 2) < 2
        {
            profile.stages = 1;
        }
        let registers = (profile.held(formula) + OTHER_REGISTERS) * down * across;
        profile.resident = Frame::resident_groups(
            job,
            profile.shared_bytes(job),
            (UNIT_REGISTERS / registers).min(4),
        );
        profile.splits = frame::splits(job, profile.sides(), profile.resident);
        profile
    }
}

impl Template for Lanes {
    const NAME: &'static str = "pair";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.lines.is_some()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let variants = |it: Self| {
            frame::alternatives(it.stages, it.splits).map(|(stages, splits)| Self {
                stages,
                splits,
                ..it
            })
        };
        Self::generic(job).into_iter().flat_map(variants).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        const LEAST: [usize; 4] = [
            LEAST_LANES / 8,
            8,
            LEAST_TILE * 8 / LEAST_LANES,
            LEAST_TILE / 8,
        ];
        let shapes = [
            [16, 8, 8, 8],
            [16, 16, 8, 4],
            [16, 8, 4, 8],
            [8, 16, 4, 4],
            [16, 8, 2, 4],
            [8, 16, 2, 4],
            [8, 16, 2, 2],
            LEAST,
        ];
        let is_snug = |it: &Self| it.sides()[0] < 2 * job.nest.rows.max(LEAST_TILE);
        shapes
            .into_iter()
            .map(|shape| Self::of(job, shape))
            .filter(is_snug)
            .collect()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let formula = Formula::of(&job.nest.body);
        let sides = [self.down, self.across, self.lane_rows, self.lane_cols];
        Unfit::unless(
            sides.iter().all(|it| it.is_power_of_two()),
            "the lanes and their rows and columns are powers of two",
        )?;
        Unfit::unless((4..=32).contains(&self.across), "`across` is from 4 to 32")?;
        Unfit::unless((1..=16).contains(&self.unroll), "`unroll` is from 1 to 16")?;
        Unfit::unless(
            self.held(formula) <= MOST_HELD,
            "a lane's scores and sums take too many registers",
        )?;
        self.frame(formula).check(job, self.shared_bytes(job))
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let formula = Formula::of(&job.nest.body);
        let (frame, [runs, run], elem) = (
            self.frame(formula),
            self.runs(formula),
            Self::sum_elem(formula),
        );
        let k = &job.kernel("pairs", frame.lanes);
        let tiles = frame.begin(k, formula);
        let (row, col) = (k.lane() / self.across, k.lane() % self.across);
        let height = self.height(formula);
        let sums = |_| {
            (0..runs * run)
                .map(|_| k.var("sum", k.constant(elem, 0.0)))
                .collect()
        };
        let share = Share {
            rows: (0..self.lane_rows)
                .map(|n| row * height + (n / height * self.down * height + n % height))
                .collect(),
            cols: (0..self.lane_cols).map(|n| col + n * self.across).collect(),
            team: self.across,
            sums: (0..self.lane_rows).map(sums).collect(),
            runs: (0..runs)
                .map(|n| col * run + n * self.across * run)
                .collect(),
        };
        let engine = Multipliers {
            k,
            profile: *self,
            formula,
            share: &share,
            weights: formula
                .second
                .map(|_| k.shared("weights", elem, self.sides()[0] * self.weights_pitch())),
        };
        frame.routine(k, job, &tiles, &share, &engine)
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let formula = Formula::of(&job.nest.body);
        let registers = self.held(formula) + OTHER_REGISTERS;
        let base = self
            .frame(formula)
            .workload(job, self.shared_bytes(job), registers);
        let (rows, cols) = (self.lane_rows as f64, self.lane_cols as f64);
        let lines = (formula.depth + formula.breadth()) as f64;
        Workload {
            exchanges: base.steps * lines * (rows + cols) / 4.0,
            reuse: rows * cols / (rows + cols),
            streams: Streams {
                lane_rows: rows,
                ..base.streams
            },
            ..base
        }
    }
}

struct Multipliers<'a, 'k> {
    k: &'k Builder,
    profile: Lanes,
    formula: Formula<'a>,
    share: &'a Share<'k>,
    weights: Option<Ptr<'k>>,
}

impl<'k> Multipliers<'_, 'k> {
    /// A score after one more element of each of its lines.
    fn advance(&self, score: Val<'k>, elements: [Val<'k>; 2], uniform: &Values<'k>) -> Val<'k> {
        let (Formula { body, op, term, .. }, mut at) = (self.formula, uniform.clone());
        for (id, value) in body.values.iter().enumerate() {
            if let Op::Line(side) = value.op {
                at.set(ValueId(id), elements[side]);
            }
        }
        match (op, body[term].op) {
            (Reduction::Sum, Op::Binary(Binary::Mul, a, b)) => at.get(a).mul_add(at.get(b), score),
            (Reduction::Sum, _) => score.binary(Binary::Add, at.get(term)),
            _ => extreme(op, score, at.get(term)),
        }
    }

    /// The start of the weights of one of the lane's rows.
    fn weights_of(&self, row: usize) -> Ptr<'k> {
        let (weights, pitch) = (
            self.weights.expect("it has a second product"),
            self.profile.weights_pitch(),
        );
        weights
            .at(self.k.lane() / self.profile.across * pitch)
            .at(row * self.profile.down * pitch)
    }
}

impl<'k> Engine<'k> for Multipliers<'_, 'k> {
    const SHARES_WEIGHTS: bool = true;
    const ROUNDS_WEIGHTS: bool = false;

    fn scores(&self, left: Tile<'k>, right: Tile<'k>, uniform: &Values<'k>) -> Grid<Val<'k>> {
        let (k, profile, formula, share) = (self.k, self.profile, self.formula, self.share);
        let first = match formula.op {
            Reduction::Sum => 0.0,
            Reduction::Min => f64::INFINITY,
            _ => f64::NEG_INFINITY,
        };
        let first = k.constant(formula.body[formula.scores].elem, first);
        let scores: Grid<Var<'k>> = share
            .rows
            .iter()
            .map(|_| share.cols.iter().map(|_| k.var("score", first)).collect())
            .collect();
        let take = |at: Val<'k>, len: usize| {
            let line = |col: usize| {
                right
                    .place(share.cols[0], col * profile.across, at)
                    .load(len)
                    .elements()
            };
            let (lines, height) = (
                Vec::from_iter((0..profile.lane_cols).map(line)),
                profile.height(formula),
            );
            for n in 0..len {
                let run = |row: usize| {
                    left.place(share.rows[0], row * profile.down, at + n)
                        .load(height)
                        .elements()
                };
                let rows = Vec::from_iter((0..profile.lane_rows).step_by(height).flat_map(run));
                for (row, col) in winding(rows.len(), lines.len()) {
                    let score = scores[row][col];
                    score.set(self.advance(score.get(), [rows[row], lines[col][n]], uniform));
                }
            }
        };
        let step = step(formula.line_elem());
        let whole = formula.depth / step * step;
        if whole > 0 {
            k.for_unrolled(
                "at",
                k.int(0)..k.int(whole),
                step,
                Unroll::By(profile.unroll),
                |at| take(at, step),
            );
        }
        (whole..formula.depth).for_each(|at| take(k.int(at), 1));
        scores
            .iter()
            .map(|row| row.iter().map(|score| score.get()).collect())
            .collect()
    }

    fn hand_over(&self, weights: &Grid<Val<'k>>) {
        for (row, weights) in weights.iter().enumerate() {
            for (&col, &weight) in self.share.cols.iter().zip(weights) {
                self.weights_of(row).at(col).store(weight);
            }
        }
    }

    fn weigh(&self, _: &Grid<Val<'k>>, values: Tile<'k>) {
        let (k, profile, share) = (self.k, self.profile, self.share);
        let (step, [_, run]) = (step(values.layout.elem), profile.runs(self.formula));
        k.for_unrolled(
            "col",
            k.int(0)..k.int(profile.sides()[1]),
            step,
            Unroll::By(profile.unroll),
            |col| {
                let weights = Vec::from_iter(
                    (0..profile.lane_rows)
                        .map(|row| self.weights_of(row).at(col).load(step).elements()),
                );
                for n in 0..step {
                    let line = share
                        .runs
                        .iter()
                        .flat_map(|&start| values.place(col, n, start).load(run).elements());
                    let line = Vec::from_iter(line);
                    for (at, row) in winding(line.len(), weights.len()) {
                        let sum = share.sums[row][at];
                        sum.set(weights[row][n].mul_add(line[at], sum.get()));
                    }
                }
            },
        );
    }
}
