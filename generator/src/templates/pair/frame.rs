//! The sweep of a group's rows across the columns, which both templates share.

use std::ops::Range;

use super::finish::{Parts, Row};
use super::mask::Mask;
use super::tile::{Feed, Layout};
use super::totals::{Cells, Totals};
use super::{Engine, Formula, Grid, Share, Tiles};
use crate::kernel::ir::{Builder, Unroll, Val, Var};
use crate::kernel::routine::{Routine, Size};
use crate::plan::nest::{Axis, Level};
use crate::program::pair::MAX_EXTENT;
use crate::target::ACCESS_BYTES;
use crate::templates::Job;
use crate::templates::product::ptx::{await_copies, commit_copies};
use crate::templates::profile::Unfit;
use crate::templates::sweep::accumulate::CHAIN;
use crate::templates::values::{Operands, Values};
use crate::templates::workload::Pipeline;
use crate::{Elem, Workload};

/// The most groups that split a row, and the fewest tiles that each is given.
const MAX_SPLITS: usize = 256;
const LEAST_TILES: usize = 2;

/// The parameters that every profile has.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub lanes: usize,
    /// The lines of the rows, of the columns, and of the values.
    pub layouts: [Layout; 3],
    /// Elements in one load of the first two, in one of the values, and in one store of the sums.
    pub widths: [usize; 3],
    pub splits: usize,
    pub resident: usize,
}

/// The greatest [`Frame::widths`] that a call allows.
pub(super) fn widest(job: Job<'_>) -> [usize; 3] {
    let (nest, formula) = (job.nest, Formula::of(&job.nest.body));
    let widest = |len: usize, arrays: &[usize]| {
        let each = arrays.iter().map(|&array| {
            nest.alignment_of(array)
                .min(ACCESS_BYTES / nest.body.arrays[array].elem.bytes())
        });
        1 << each
            .fold(len | 8, |bits, width| bits | width)
            .trailing_zeros()
    };
    let values = Vec::from_iter(formula.second.map(|it| it.values));
    let breadth = formula.breadth();
    [
        widest(formula.depth, &formula.lines),
        widest(breadth, &values),
        widest(breadth, &nest.body.inner_arrays),
    ]
}

/// How many groups should split the columns, for a device that holds so many groups on each unit.
pub(super) fn splits(job: Job<'_>, [tile_rows, tile_cols]: [usize; 2], resident: usize) -> usize {
    let groups = job
        .nest
        .rows
        .div_ceil(tile_rows)
        .saturating_mul(job.nest.members())
        .max(1);
    let (places, tiles) = (
        job.target.units * resident,
        job.nest.cols.div_ceil(tile_cols),
    );
    let most = (tiles / LEAST_TILES)
        .clamp(1, MAX_SPLITS)
        .min(4 * places / groups)
        .max(1);
    // A group costs its tiles, and about two more to start and to finish. Combining parts costs as much again.
    let cost = |&splits: &usize| {
        (groups * splits).div_ceil(places) * (tiles.div_ceil(splits) + 2)
            + 2 * usize::from(splits > 1)
    };
    (1..=most).min_by_key(cost).unwrap_or(1)
}

/// Other stages and splits to try beside a generic profile's.
pub(super) fn alternatives(stages: usize, splits: usize) -> [(usize, usize); 3] {
    let other = if splits > 1 { splits / 2 } else { 3 };
    [(3 - stages, splits), (stages, other), (stages, 2 * splits)]
}

impl Frame {
    fn sides(self) -> [usize; 2] {
        [0, 1].map(|side| self.layouts[side].lines)
    }

    fn groups(self) -> Size {
        Size::Extent(Axis::Row)
            .div_ceil(self.sides()[0])
            .times(self.splits)
    }

    /// The bytes of its tiles of lines.
    pub fn tile_bytes(self, formula: Formula<'_>) -> usize {
        let tiles = self
            .layouts
            .iter()
            .take(2 + usize::from(formula.second.is_some()));
        tiles.map(|layout| layout.bytes()).sum()
    }

    pub fn check(self, job: Job<'_>, shared_bytes: usize) -> Result<(), Unfit> {
        let nest = job.nest;
        let fits = |(width, most): (&usize, usize)| width.is_power_of_two() && *width <= most;
        Unfit::unless(
            self.widths.iter().zip(widest(job)).all(fits),
            "a width does not divide its lines and their alignment",
        )?;
        Unfit::unless(
            matches!(self.layouts[1].stages, 1 | 2),
            "`stages` is 1 or 2",
        )?;
        Unfit::unless(
            (1..=MAX_SPLITS).contains(&self.splits),
            "`splits` is from 1 to 256",
        )?;
        Unfit::unless(
            (1..=16).contains(&self.resident),
            "`resident` is from 1 to 16",
        )?;
        Unfit::unless(
            (job.target.shuffle_lanes..=job.target.max_group_size).contains(&self.lanes),
            "the group has under a warp of lanes, or more than the device allows",
        )?;
        Unfit::unless(
            shared_bytes <= job.target.shared_bytes,
            "the group needs more shared memory than the device has",
        )?;
        let groups = self.groups().eval(nest).saturating_mul(nest.members());
        Unfit::unless(
            nest.rows.max(nest.cols).max(groups) < MAX_EXTENT,
            "the rows or columns are too many for one grid",
        )
    }

    /// How many groups with so much shared memory a unit holds, up to `most`.
    pub fn resident_groups(job: Job<'_>, shared_bytes: usize, most: usize) -> usize {
        const RESERVED: usize = 1 << 10;
        ((job.target.shared_bytes + RESERVED) / (shared_bytes + RESERVED)).clamp(1, most.max(1))
    }

    pub fn workload(self, job: Job<'_>, shared_bytes: usize, registers: usize) -> Workload {
        let (nest, formula, [rows, cols]) = (job.nest, Formula::of(&job.nest.body), self.sides());
        let (groups, bytes) = (self.groups().eval(nest) as f64, nest.body.elem().bytes());
        let steps = nest.cols.div_ceil(cols).div_ceil(self.splits) as f64;
        let step_bytes = (cols * (formula.depth + formula.breadth()) * bytes) as f64;
        let scratch = self.parts(formula).into_iter().flat_map(Parts::scratch);
        Workload {
            launches: if self.splits == 1 { 1.0 } else { 2.0 },
            groups,
            group_size: self.lanes as f64,
            shared_bytes: shared_bytes as f64,
            registers: registers as f64,
            requested_bytes: nest.member_bytes() + groups * steps * step_bytes,
            scratch_bytes: scratch
                .map(|it| it.len.eval(nest) as f64 * it.elem.bytes() as f64)
                .sum(),
            access_bytes: (self.widths[0] * bytes) as f64,
            run_bytes: step_bytes,
            bytes_in_flight: step_bytes / self.lanes as f64,
            steps,
            barriers: steps * (3 - self.layouts[1].stages) as f64,
            utilization: nest.rows as f64 * nest.cols as f64
                / (groups * steps * (rows * cols) as f64),
            reuse: rows as f64,
            pipeline: Pipeline {
                stages: self.layouts[1].stages as f64,
                least_resident_groups: self.resident as f64,
                ..Pipeline::default()
            },
            ..Workload::default()
        }
    }

    fn parts(self, formula: Formula<'_>) -> Option<Parts<'_>> {
        (self.splits > 1).then_some(Parts {
            formula,
            splits: self.splits,
        })
    }

    /// Starts the main kernel, and gives it its tiles.
    pub fn begin<'k>(self, k: &'k Builder, formula: Formula<'_>) -> Tiles<'k> {
        k.leave_room_for(self.resident);
        k.follow_launch();
        Tiles {
            left: self.layouts[0].allocate(k, "left"),
            right: self.layouts[1].allocate(k, "right"),
            values: formula
                .second
                .map(|_| self.layouts[2].allocate(k, "values")),
        }
    }

    /// Writes the rest of the main kernel, and gives the routine.
    pub fn routine<'k, E: Engine<'k>>(
        self,
        k: &'k Builder,
        job: Job<'k>,
        tiles: &Tiles<'k>,
        share: &Share<'k>,
        engine: &E,
    ) -> Routine {
        let (operands, formula) = (Operands { k, nest: job.nest }, Formula::of(&job.nest.body));
        // Every array's start is worked out once, outside the loop.
        (0..formula.body.guard_arrays().start).for_each(|array| _ = operands.start(array));
        let (mut uniform, terms) = (operands.uniform(), formula.terms());
        uniform.hoist(&[&terms[..], &[formula.term]].concat(), Level::Uniform);
        let extents = Axis::BOTH.map(|axis| k.extent(axis).convert(Elem::I32));
        let ([tile_rows, tile_cols], part) =
            (self.sides(), (k.group_id() % self.splits).named("part"));
        // The last rows come first, since a causal mask leaves them the most to do.
        let top =
            (((extents[0] - 1) / tile_rows - k.group_id() / self.splits) * tile_rows).named("top");
        let in_row = |&row: &Val<'k>| {
            let mut values = uniform.in_row((top + row).at_most(extents[0] - 1));
            values.hoist(&terms, Level::Row);
            values
        };
        let is_long = 1 << job.class().log2_extents[1] > CHAIN * tile_cols * self.splits;
        let is_rough = E::ROUNDS_WEIGHTS
            && formula
                .running
                .zip(formula.second)
                .is_some_and(|(a, b)| a.exponential == b.weights);
        let sweep = Sweep {
            frame: self,
            operands,
            formula,
            rows: share.rows.iter().map(in_row).collect(),
            mask: Mask::of(k, formula, &mut uniform),
            totals: Totals::new(k, formula, share, is_long, is_rough),
            uniform,
            extents,
            top,
            share,
        };
        sweep.run(tiles, engine, sweep.steps(part, job));

        let parts = self.parts(formula);
        for ((&row, states), sums) in share
            .rows
            .iter()
            .zip(sweep.totals.states())
            .zip(&share.sums)
        {
            let run = (sums.len() / share.runs.len().max(1)).max(1);
            let width = self.widths[2].min(run);
            let runs = sums.chunks(width).enumerate().map(|(n, sums)| {
                let values = Vec::from_iter(sums.iter().map(|sum| sum.get()));
                (
                    share.runs[n * width / run] + n * width % run,
                    Val::pack(&values),
                )
            });
            let row = Row {
                index: top + row,
                live: (top + row).lt(extents[0]),
                leads: (k.lane() % share.team).eq(0),
                states,
                runs: runs.collect(),
            };
            match parts {
                Some(parts) => parts.store(&row, part),
                None => row.write(formula, &sweep.uniform),
            }
        }
        let kernels = [
            Some(k.finish(self.groups())),
            parts.map(|parts| parts.kernel(job)),
        ];
        Routine {
            kernels: kernels.into_iter().flatten().collect(),
            scratch: parts.map(Parts::scratch).unwrap_or_default(),
            ..Routine::default()
        }
    }
}

/// A group's way across the columns.
struct Sweep<'a, 'k> {
    frame: Frame,
    operands: Operands<'k>,
    formula: Formula<'a>,
    share: &'a Share<'k>,
    uniform: Values<'k>,
    /// The values of each of the lane's rows. One past the end repeats the last.
    rows: Vec<Values<'k>>,
    mask: Option<Mask<'k>>,
    totals: Totals<'a, 'k>,
    /// The `i32` numbers of rows and columns, and the group's first row.
    extents: [Val<'k>; 2],
    top: Val<'k>,
}

impl<'k> Sweep<'_, 'k> {
    /// Whether some cells of these tiles may count, and whether all do.
    fn masked(&self, mask: Mask<'k>, steps: Range<Val<'k>>) -> [Val<'k>; 2] {
        let [rows, cols] = self.frame.sides();
        let block = [
            [self.top, (self.top + rows).at_most(self.extents[0]) - 1],
            [
                steps.start * cols,
                (steps.end * cols).at_most(self.extents[1]) - 1,
            ],
        ];
        mask.over(self.formula.body, &self.uniform, block)
    }

    /// The tiles that this group takes: its part of those that the mask leaves at neither end.
    fn steps(&self, part: Val<'k>, job: Job<'_>) -> Range<Val<'k>> {
        let (k, cols, splits) = (self.operands.k, self.frame.sides()[1], self.frame.splits);
        let all = (self.extents[1] + (cols - 1)) / cols;
        let (mut first, mut end) = (k.int(0), all);
        if let Some(mask) = self.mask.filter(|mask| mask.skips.known() != Some(0)) {
            let bits = u32::from(job.class().log2_extents[1]).saturating_sub(cols.ilog2());
            let is_idle = |steps: Range<Val<'k>>| mask.skips & !self.masked(mask, steps)[0];
            for stride in (0..=bits).rev().map(|bit| 1usize << bit) {
                let sooner = end - (end - first).at_most(stride);
                end = is_idle(sooner..all).select(sooner, end);
                let later = (first + stride).at_most(end);
                first = is_idle(k.int(0)..later).select(later, first);
            }
        }
        if splits > 1 {
            let len = (end - first + (splits - 1)) / splits;
            first = (first + part * len).at_most(end);
            end = (first + len).at_most(end);
        }
        first.named("first")..end.named("end")
    }

    fn run<E: Engine<'k>>(&self, tiles: &Tiles<'k>, engine: &E, steps: Range<Val<'k>>) {
        let (k, frame, formula) = (self.operands.k, self.frame, self.formula);
        let (cols, is_double) = (frame.sides()[1], frame.layouts[1].stages == 2);
        let stage = |step: Val<'k>| if is_double { step & 1 } else { k.int(0) };
        // These come before the loop, so that a trip only moves each lane's source on.
        let right = tiles
            .right
            .feed(self.operands, formula.lines[1], frame.widths[0]);
        let values = tiles.values.zip(formula.second);
        let values =
            values.map(|(tile, second)| tile.feed(self.operands, second.values, frame.widths[1]));
        let fill =
            |feed: Feed<'k>, step: Val<'k>| feed.fill(stage(step), step * cols, self.extents[1]);
        let fetch_values = |step: Val<'k>| values.into_iter().for_each(|feed| fill(feed, step));
        let fetch = |step: Val<'k>| {
            k.when(step.lt(steps.end), || {
                fill(right, step);
                if is_double {
                    fetch_values(step);
                }
            });
        };
        let arrive = || {
            if k.target().capabilities.async_copies {
                commit_copies(k);
                await_copies(k, 0);
            }
            engine.publish();
            k.barrier();
        };
        k.when(steps.start.lt(steps.end), || {
            let left = tiles
                .left
                .feed(self.operands, formula.lines[0], frame.widths[0]);
            left.fill(k.int(0), self.top, self.extents[0]);
        });
        fetch(steps.start);
        k.for_unrolled("step", steps.clone(), 1, Unroll::By(1), |step| {
            arrive();
            // With one stage, each tile is fetched while the other is in use.
            if is_double {
                fetch(step + 1)
            } else {
                fetch_values(step)
            }
            let weights = self.tile(step, || {
                engine.scores(tiles.left, tiles.right.stage(stage(step)), &self.uniform)
            });
            if tiles.values.is_some() {
                engine.hand_over(&weights);
            }
            if !is_double {
                arrive();
                fetch(step + 1);
            } else if E::SHARES_WEIGHTS && tiles.values.is_some() {
                k.barrier();
            }
            tiles
                .values
                .inspect(|values| engine.weigh(&weights, values.stage(stage(step))));
        });
    }

    /// Evaluates the formula on a tile's scores and reduces it, and gives the weights.
    fn tile(&self, step: Val<'k>, scores: impl FnOnce() -> Grid<Val<'k>>) -> Grid<Val<'k>> {
        let (k, formula, count) = (self.operands.k, self.formula, self.extents[1]);
        let (len, terms) = (self.frame.sides()[1], formula.terms());
        let cols = Vec::from_iter(self.share.cols.iter().map(|&col| step * len + col));
        let in_col = |&col: &Val<'k>| {
            let mut values = self.uniform.in_cols(col.at_most(count - 1), 1);
            values.fetch_at(&terms, Level::Col);
            values
        };
        let (in_cols, scores) = (Vec::from_iter(cols.iter().map(in_col)), scores());
        let weight = |_| {
            formula
                .second
                .map(|it| k.output("weight", formula.body[it.weights].elem))
        };
        let weights: Grid<Var<'k>> = scores
            .iter()
            .map(|row| row.iter().filter_map(weight).collect())
            .collect();
        let absorb = |is_whole: bool| {
            let cell = |row: &Values<'k>, col: &Values<'k>, score: Val<'k>| {
                let mut cell = row.in_cols(col.col, 1);
                cell.learn(col);
                cell.set(formula.scores, score);
                if let Some(mask) = self.mask.filter(|_| is_whole) {
                    cell.set(
                        mask.condition,
                        k.constant(Elem::Bool, f64::from(u8::from(mask.counts_if))),
                    );
                }
                cell
            };
            let rows = self.rows.iter().zip(&scores);
            let found = self.totals.absorb(Cells {
                values: rows
                    .map(|(row, scores)| {
                        in_cols
                            .iter()
                            .zip(scores)
                            .map(|(col, &score)| cell(row, col, score))
                            .collect()
                    })
                    .collect(),
                live: cols
                    .iter()
                    .map(|col| if is_whole { k.always() } else { col.lt(count) })
                    .collect(),
                cols: cols.clone(),
            });
            weights
                .concat()
                .into_iter()
                .zip(found.concat())
                .for_each(|(weight, value)| weight.set(value));
        };
        let counts = self
            .mask
            .map_or(k.always(), |mask| self.masked(mask, step..step + 1)[1]);
        k.branch(
            ((step + 1) * len).le(count) & counts,
            || absorb(true),
            || absorb(false),
        );
        weights
            .iter()
            .map(|row| row.iter().map(|weight| weight.get()).collect())
            .collect()
    }
}
