//! The `pair_mma` template, in which tensor cores compute both products.
//!
//! Each four warps take `strips` strips of 64 rows, and a warp has 16 rows of each. The scores come out
//! of the first product in the very registers from which the second takes its weights, so those never
//! leave their lane.

use super::frame::{self, Frame};
use super::tile::{BOX, Layout, Order, Tile};
use super::warpgroup::Warpgroups;
use super::{Engine, Formula, Grid, HANDLES, Share};
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};
use crate::target::MatrixUnits;
use crate::templates::UNIT_REGISTERS;
use crate::templates::WARP;
use crate::templates::product::ptx::{load_matrices, multiply_add};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::Values;
use crate::templates::{Extra, Job, Template, workload};
use crate::{Elem, Routine, Workload};

/// The lanes of four warps, and the rows of a strip that they share.
pub(super) const QUARTET: usize = 4 * WARP;
pub(super) const STRIP: usize = 64;

/// The depth of one instruction, which is also the rows that a warp has of a strip.
pub(super) const STEP: usize = 16;

/// The most registers that a lane's scores and sums may take, and those that it needs besides.
const MOST_HELD: usize = 192;
const OTHER_REGISTERS: usize = 56;

parameters! {
    /// Tensor cores reduce a product of 16-bit floats.
    Tensor {
        /// 1 for `wgmma`, which takes sm_90, and 0 for `mma.sync`.
        warpgroups,
        /// Sets of four warps in a group.
        quartets,
        /// Strips of 64 rows that each of those takes.
        strips,
        /// The columns of a tile.
        tile_cols,
        /// Shared tiles of the columns' lines.
        stages,
        /// Groups that share the columns of the same rows.
        splits,
        /// Groups that the compiler leaves room for on a multiprocessor.
        resident,
        /// Elements in one load of a line.
        width,
        /// Elements in one load of the weighted values.
        values_width,
        /// Elements in one store of the second product.
        store_width,
    }
}

impl Tensor {
    fn sides(self) -> [usize; 2] {
        [self.quartets * self.strips * STRIP, self.tile_cols]
    }

    fn frame(self, formula: Formula<'_>) -> Frame {
        let (elem, [rows, cols]) = (formula.body.elem(), self.sides());
        let layout = |lines, len: usize, stages| Layout {
            elem,
            lines,
            len,
            padded: len.next_multiple_of(STEP),
            order: Order::Swizzled,
            stages,
        };
        Frame {
            lanes: self.quartets * QUARTET,
            layouts: [
                layout(rows, formula.depth, 1),
                layout(cols, formula.depth, self.stages),
                layout(cols, formula.breadth(), self.stages),
            ],
            widths: [self.width, self.values_width, self.store_width],
            splits: self.splits,
            resident: self.resident,
        }
    }

    /// The registers of a lane's scores and sums.
    fn held(self, formula: Formula<'_>) -> usize {
        self.strips * (self.tile_cols + formula.breadth().next_multiple_of(STEP)) / 2
    }

    /// The profile with these quartets, strips and columns, and the rest to suit.
    fn of(job: Job<'_>, warpgroups: usize, [quartets, strips, tile_cols]: [usize; 3]) -> Self {
        let (formula, [width, values_width, store_width]) =
            (Formula::of(&job.nest.body), frame::widest(job));
        let with_stages = |stages| {
            let mut profile = Self {
                warpgroups,
                quartets,
                strips,
                tile_cols,
                stages,
                splits: 1,
                resident: 1,
                width,
                values_width,
                store_width,
            };
            let registers = (profile.held(formula) + OTHER_REGISTERS) * quartets * QUARTET;
            let bytes = profile.frame(formula).tile_bytes(formula);
            profile.resident =
                Frame::resident_groups(job, bytes, (UNIT_REGISTERS / registers).min(4));
            profile.splits = frame::splits(job, profile.sides(), profile.resident);
            (profile, bytes <= job.target.shared_bytes)
        };
        match [1, 2].map(with_stages) {
            [(single, _), (double, true)] if double.resident == single.resident => double,
            [(single, _), _] => single,
        }
    }

    fn engines(job: Job<'_>) -> std::iter::Rev<std::ops::RangeInclusive<usize>> {
        (0..=usize::from(job.target.capabilities.matrix_units == MatrixUnits::Warpgroup)).rev()
    }
}

impl Template for Tensor {
    const NAME: &'static str = "pair_mma";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        let body = &job.nest.body;
        body.lines.is_some() && job.target.capabilities.matrix_units > MatrixUnits::None && {
            let (formula, elem) = (Formula::of(body), body.elem());
            let mut arrays = formula
                .lines
                .into_iter()
                .chain(formula.second.map(|it| it.values));
            elem.is_half()
                && formula.is_product()
                && arrays.all(|array| body.arrays[array].elem == elem)
        }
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
        let shapes = [[1, 2, 128], [1, 2, 64], [2, 1, 64], [1, 1, 64], [1, 1, 32]];
        let profiles =
            Self::engines(job).flat_map(|engine| shapes.map(|shape| Self::of(job, engine, shape)));
        profiles
            .filter(|it| it.sides()[0] < 2 * job.nest.rows.max(STRIP))
            .collect()
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let formula = Formula::of(&job.nest.body);
        Unfit::unless(
            Self::engines(job).any(|it| it == self.warpgroups),
            "`warpgroups` is 0, or 1 on sm_90",
        )?;
        Unfit::unless(
            (1..=4).contains(&self.quartets) && (1..=4).contains(&self.strips),
            "`quartets` and `strips` are from 1 to 4",
        )?;
        Unfit::unless(
            self.tile_cols.is_power_of_two() && (STEP..=256).contains(&self.tile_cols),
            "`tile_cols` is a power of two from 16 to 256",
        )?;
        Unfit::unless(
            self.held(formula) <= MOST_HELD,
            "a lane's scores and sums take too many registers",
        )?;
        let registers = (self.held(formula) + OTHER_REGISTERS / 2) * self.quartets * QUARTET;
        Unfit::unless(
            registers * self.resident <= UNIT_REGISTERS,
            "the resident groups take too many registers",
        )?;
        let frame = self.frame(formula);
        frame.check(job, frame.tile_bytes(formula))
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let formula = Formula::of(&job.nest.body);
        let frame = self.frame(formula);
        let k = &job.kernel("pairs", frame.lanes);
        let (tiles, lane, breadth) = (frame.begin(k, formula), k.lane(), frame.layouts[2].padded);
        let quartet_top = lane / QUARTET * (self.strips * STRIP);
        let top = quartet_top + lane % QUARTET / WARP * STEP;
        let (row, col) = (top + lane % WARP / 4, lane % 4 * 2);
        let zero = k.constant(Elem::F32, 0.0);
        let strips: Grid<Var<'_>> = (0..self.strips)
            .map(|_| (0..breadth / 2).map(|_| k.var("sum", zero)).collect())
            .collect();
        let share = Share {
            rows: (0..2 * self.strips)
                .map(|n| row + (n / 2 * STRIP + n % 2 * 8))
                .collect(),
            cols: (0..self.tile_cols / 4)
                .map(|n| col + (n / 2 * 8 + n % 2))
                .collect(),
            team: 4,
            sums: by_rows(&strips),
            runs: (0..breadth / 8).map(|n| col + 8 * n).collect(),
        };
        match self.warpgroups {
            0 => frame.routine(k, job, &tiles, &share, &Warps { k, top, strips }),
            _ => frame.routine(k, job, &tiles, &share, &Warpgroups::new(k, strips)),
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let formula = Formula::of(&job.nest.body);
        let frame = self.frame(formula);
        Workload {
            engine: [workload::Engine::Mma, workload::Engine::Wgmma][self.warpgroups],
            ..frame.workload(
                job,
                frame.tile_bytes(formula),
                self.held(formula) + OTHER_REGISTERS,
            )
        }
    }
}

/// A lane's registers for each of its rows, from those for each strip. A block of 8 columns takes four:
/// two of one row, and two of the row 8 below.
pub(super) fn by_rows<T: Copy>(strips: &Grid<T>) -> Grid<T> {
    let row = |strip: &Vec<T>, half: usize| {
        strip
            .chunks(4)
            .flat_map(|block| [block[2 * half], block[2 * half + 1]])
            .collect()
    };
    strips
        .iter()
        .flat_map(|strip| [row(strip, 0), row(strip, 1)])
        .collect()
}

/// The four registers in which a lane gives one step of a strip's weights to the second product.
pub(super) fn packed<'k>(
    weights: &Grid<Val<'k>>,
    strip: usize,
    step: usize,
    elem: Elem,
) -> [Var<'k>; 4] {
    [(0, 0), (1, 0), (0, 2), (1, 2)].map(|(half, at)| {
        let pair = &weights[2 * strip + half][4 * step + at..][..2];
        let k = pair[0].builder();
        let word = k.output("packed", Elem::U32);
        k.asm(
            format!("cvt.rn.{elem}x2.f32 %0, %2, %1;"),
            Effect::Pure,
            &[word],
            pair,
        );
        word
    })
}

/// Each warp loads fragments and multiplies them with `mma.sync`.
struct Warps<'k> {
    k: &'k Builder,
    /// The warp's first row.
    top: Val<'k>,
    /// The second product's sums.
    strips: Grid<Var<'k>>,
}

impl<'k> Warps<'k> {
    /// The four 8 by 8 matrices of 16 lines from `first + more` on and 16 elements from `at` on. They go
    /// down the lines first, or else along them.
    fn block(
        &self,
        tile: Tile<'k>,
        (first, more): (Val<'k>, usize),
        at: usize,
        is_down: bool,
    ) -> Ptr<'k> {
        let lane = self.k.lane();
        let (line, chunk) = match is_down {
            true => (lane % 16, lane % WARP / 16),
            false => (lane % 8 + lane % WARP / 16 * 8, lane / 8 % 2),
        };
        tile.place(first + line, more, chunk * 8 + at % BOX)
            .at(at / BOX * BOX * tile.layout.lines)
    }
}

impl<'k> Engine<'k> for Warps<'k> {
    const SHARES_WEIGHTS: bool = false;
    const ROUNDS_WEIGHTS: bool = true;

    fn scores(&self, left: Tile<'k>, right: Tile<'k>, _: &Values<'k>) -> Grid<Val<'k>> {
        let (
            k,
            Layout {
                elem,
                lines,
                padded,
                ..
            },
        ) = (self.k, right.layout);
        let zero = k.constant(Elem::F32, 0.0);
        let scores: Grid<Var<'k>> = self
            .strips
            .iter()
            .map(|_| (0..lines / 2).map(|_| k.var("score", zero)).collect())
            .collect();
        for at in (0..padded).step_by(STEP) {
            let rows = (0..scores.len()).map(|strip| {
                load_matrices(self.block(left, (self.top, strip * STRIP), at, true), false)
            });
            let rows = Vec::from_iter(rows);
            for col in (0..lines).step_by(STEP) {
                let cols = load_matrices(self.block(right, (k.int(0), col), at, false), false);
                for (rows, scores) in rows.iter().zip(&scores) {
                    for (sums, cols) in scores[col / 2..].chunks(4).zip(cols.chunks(2)) {
                        multiply_add(elem, STEP, sums, rows, cols);
                    }
                }
            }
        }
        by_rows(&scores)
            .iter()
            .map(|row| row.iter().map(|score| score.get()).collect())
            .collect()
    }

    fn weigh(&self, weights: &Grid<Val<'k>>, values: Tile<'k>) {
        let Layout {
            elem,
            lines,
            padded,
            ..
        } = values.layout;
        for step in 0..lines / STEP {
            let rows = Vec::from_iter(
                (0..self.strips.len())
                    .map(|strip| packed(weights, strip, step, elem).map(Var::get)),
            );
            for at in (0..padded).step_by(STEP) {
                let cols = load_matrices(
                    self.block(values, (self.k.int(0), step * STEP), at, true),
                    true,
                );
                for (rows, sums) in rows.iter().zip(&self.strips) {
                    for (sums, cols) in sums[at / 2..].chunks(4).zip(cols.chunks(2)) {
                        multiply_add(elem, STEP, sums, rows, cols);
                    }
                }
            }
        }
    }
}
