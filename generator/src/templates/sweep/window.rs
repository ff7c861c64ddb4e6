//! Each lane computes a patch of results, and runs through all of their terms itself.
//!
//! Neighbouring lanes take neighbouring results along the last index, and a patch lies mostly along
//! the one before. A lane divides once for the indices of its patch, in 32 bits where the sizes
//! allow. Short indices of the reduction are unrolled, so an element that several results use is
//! loaded once and kept in a register.

use super::accumulate::Accumulator;
use super::linear::Sum;
use super::pace::Paces;
use super::patch::{Cell, Patch, Vectors};
use crate::kernel::ir::{Builder, INDEX, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level, MergedIndex, Op};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::values::Operands;
use crate::templates::workload::Streams;
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Elem, Family, Routine, Workload};

/// The most terms of one result that are unrolled together.
const MAX_TAPS: usize = 64;
/// The terms by which a long index is unrolled.
const CHUNK: usize = 8;
/// The most values that a patch evaluates in one block, before the equal ones are shared.
const MAX_VALUES: usize = 40_000;
/// Rows of fewer than 2 to this power of columns are too short to repay a division each.
const LOG2_SHORT_ROW: u8 = 6;

parameters! {
    Window {
        /// Lanes in a group.
        lanes,
        /// The results of a patch along the last index but one.
        down,
        /// Those along the last. A CPU takes them as one vector where it can.
        across,
        /// Patches that a lane takes, one after another.
        patches,
    }
}

impl<'a> Job<'a> {
    /// The axis that is reduced, if one is.
    pub(super) fn reduced_axis(self) -> Option<Axis> {
        match self.nest.body.family() {
            Family::Rows => Some(Axis::Col),
            Family::Columns => Some(Axis::Row),
            _ => None,
        }
    }

    /// Whether a sweep along its rows would compute offsets cell by cell, and it has results enough
    /// to give each lane its own.
    pub(super) fn suits_windows(self) -> bool {
        let (body, [rows, cols, _]) = (&self.nest.body, self.nest.class().log2_extents);
        let Some(merged) = &body.merged else {
            return false;
        };
        let (level, is_plenty) = match (body.family(), self.reduced_axis()) {
            (Family::Matrix, _) => (Level::Cell, true),
            (_, Some(Axis::Col)) => (Level::Row, rows >= cols),
            (_, Some(Axis::Row)) => (Level::Col, cols >= rows),
            _ => return false,
        };
        let gathers = body.values.iter().filter_map(|value| match value.op {
            Op::Gather { array, offset, .. } => Some((array, offset)),
            _ => None,
        });
        let stores = body
            .stores
            .iter()
            .filter_map(|it| Some((it.array, it.offset?)));
        let is_scattered = gathers.chain(stores).any(|(array, offset)| {
            let is_strided =
                body.arrays[array].unit != Some(Axis::Col) && !merged.is_still[array][1];
            body[offset].level.varies(Axis::Col) || is_strided
        });
        is_plenty
            && (is_scattered
                || cols < LOG2_SHORT_ROW
                || level == Level::Col && rows < LOG2_SHORT_ROW)
            && !body.reduces_to(Level::Uniform)
            && body
                .stores
                .iter()
                .all(|store| body.arrays[store.array].level == level)
    }

    /// The indices of the results and those of the reduction, each with its axis.
    fn separate_indices(self) -> [Vec<(Axis, MergedIndex)>; 2] {
        let merged = self.nest.body.merged.as_ref().expect("it suits windows");
        let all = Axis::BOTH.into_iter().flat_map(|axis| {
            merged.indices[axis as usize]
                .iter()
                .map(move |&it| (axis, it))
        });
        let (terms, results) = all.partition(|&(axis, _)| Some(axis) == self.reduced_axis());
        [results, terms]
    }

    /// For each index of the reduction, how many of its values are unrolled, and whether that is all.
    pub(super) fn unrolling(self) -> Vec<(usize, bool)> {
        let [_, indices] = self.separate_indices();
        let (mut unrolling, mut taps) = (vec![(1, false); indices.len()], 1);
        for (own, (_, index)) in unrolling.iter_mut().zip(&indices).rev() {
            if index.is_exact && taps * index.least <= MAX_TAPS {
                (*own, taps) = ((index.least, true), taps * index.least);
            }
        }
        // A patch runs down the last index but one, so that is where its results share elements.
        let mut long = [2, 1]
            .into_iter()
            .filter_map(|back| indices.len().checked_sub(back));
        if let Some(index) = long.find(|&index| !unrolling[index].1 && taps * CHUNK <= MAX_TAPS) {
            unrolling[index].0 = CHUNK;
            // On a GPU it also runs a little way across the last.
            if index + 2 == indices.len() && !unrolling[index + 1].1 && !self.target.is_cpu() {
                unrolling[index + 1].0 = CHUNK / 2;
            }
        }
        unrolling
    }

    /// How values change along the last index, if a CPU can take the results along it as a vector.
    fn paces(self) -> Option<Paces<'a>> {
        let paces = Paces::of(&self.nest.body, *self.separate_indices()[0].last()?);
        (self.target.is_cpu() && paces.allow_vectors()).then_some(paces)
    }

    fn taps(self) -> usize {
        self.unrolling().iter().map(|&(count, _)| count).product()
    }
}

/// The digits of a number in a mixed radix, the first of which has no limit.
fn digits<'k>(mut number: Val<'k>, radices: &[Val<'k>]) -> Vec<Val<'k>> {
    let mut digits = vec![number; radices.len()];
    for (at, radix) in radices.iter().enumerate().skip(1).rev() {
        let radix = radix.convert(number.ty().elem);
        (digits[at], number) = (number % radix, number / radix);
        digits[at - 1] = number;
    }
    digits
}

impl Window {
    /// A patch's results along each of their indices.
    fn sides(self, job: Job<'_>) -> Vec<usize> {
        let count = job.separate_indices()[0].len();
        (0..count)
            .map(|index| {
                *[self.across, self.down]
                    .get(count - 1 - index)
                    .unwrap_or(&1)
            })
            .collect()
    }

    /// The patches along each index.
    fn counts(self, job: Job<'_>) -> Vec<Size> {
        let [indices, _] = job.separate_indices();
        let count = |((_, index), side): ((Axis, MergedIndex), usize)| {
            Size::Input(index.extent).div_ceil(side)
        };
        indices
            .into_iter()
            .zip(self.sides(job))
            .map(count)
            .collect()
    }

    fn total(self, job: Job<'_>) -> Size {
        self.counts(job)
            .iter()
            .fold(Size::Fixed(1), |total, count| total.times(count))
    }

    fn grid(self, job: Job<'_>) -> Size {
        self.total(job).div_ceil(self.lanes * self.patches)
    }

    /// The results of the patch at this place along each index. One that would pass an end moves
    /// back until it fits.
    fn patch<'k>(
        self,
        job: Job<'k>,
        k: &'k Builder,
        places: &[Val<'k>],
        paces: Option<&'k Paces<'k>>,
    ) -> Patch<'k> {
        let merged = job.nest.body.merged.as_ref().expect("it suits windows");
        let extent = |index: &MergedIndex| match index.is_exact {
            true => k.index(index.least),
            false => k.size("extent", &Size::Input(index.extent)),
        };
        let ([indices, _], mut cells) = (
            job.separate_indices(),
            vec![([Vec::new(), Vec::new()], k.always())],
        );
        let (along, mut vectors) = (indices.into_iter().zip(self.sides(job)).zip(places), None);
        for (((axis, index), mut side), own) in along.rev() {
            let wanted = own.convert(INDEX) * side;
            let first = if side == 1 {
                wanted
            } else {
                wanted.at_most(extent(&index) - side)
            };
            if let Some(paces) = paces.filter(|_| vectors.is_none()) {
                (vectors, side) = (
                    Some(Vectors {
                        width: side,
                        paces,
                        overlap: wanted - first,
                    }),
                    1,
                );
            }
            let step = |(n, (indices, is_live)): (usize, &([Vec<Sum<'k>>; 2], Val<'k>))| {
                let mut indices = indices.clone();
                indices[axis as usize].insert(0, Sum::of(first).plus_constant(n as u64));
                (
                    indices,
                    if n + 1 == side {
                        *is_live
                    } else {
                        *is_live & (first + n).ge(wanted)
                    },
                )
            };
            cells = (0..side)
                .flat_map(|n| cells.iter().map(move |cell| (n, cell)))
                .map(step)
                .collect();
        }
        let reducers = job
            .reduced_axis()
            .map_or(Vec::new(), |axis| job.reducers(axis.other().level()));
        let terms = job
            .reduced_axis()
            .map_or(1, |axis| job.typical_extent(axis));
        let cell = |(indices, is_live)| {
            let accumulators = reducers
                .iter()
                .map(|&it| Accumulator::new(k, it, vectors.map_or(1, |it| it.width), terms))
                .collect();
            Cell {
                indices,
                is_live,
                accumulators,
            }
        };
        Patch {
            job,
            operands: Operands { k, nest: job.nest },
            extents: merged
                .indices
                .each_ref()
                .map(|all| all.iter().map(extent).collect()),
            cells: cells.into_iter().map(cell).collect(),
            vectors,
        }
    }

    /// The profile with at most these sides that the nest and the device allow.
    fn sized(job: Job<'_>, down: usize, across: usize) -> Self {
        let [indices, _] = job.separate_indices();
        let least = |back: usize| {
            indices
                .len()
                .checked_sub(back)
                .map_or(1, |at| indices[at].1.least.max(1))
        };
        let most = MAX_VALUES / (job.taps().max(1) * job.nest.body.values.len());
        let down = floor_power(down.min(least(2)).min(most));
        let (lanes, patches) = match job.target.is_cpu() {
            true => (1, (2048 / (down * across)).max(1)),
            false => (floor_power(job.target.max_group_size.min(128)), 1),
        };
        let most_across = if job.paces().is_some() {
            job.widest()
        } else {
            most / down
        };
        Self {
            lanes,
            down,
            across: floor_power(across.min(least(1)).min(most_across)),
            patches,
        }
    }
}

impl Template for Window {
    const NAME: &'static str = "window";
    const HANDLES: &'static [Extra] = &[Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.suits_windows()
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        let (acrosses, variants) = match job.target.is_cpu() {
            true if job.paces().is_none() => return Self::generic(job),
            true => (&[4, 8, 16][..], [(1, 1), (1, 4)]),
            false => (&[1, 2, 4][..], [(1, 1), (2, 1)]),
        };
        let sides = [1, 2, 4, 8]
            .into_iter()
            .flat_map(|down| acrosses.iter().map(move |&across| (down, across)));
        let vary = |(down, across)| {
            let it = Self::sized(job, down, across);
            variants.map(|(lanes, patches)| Self {
                lanes: it.lanes * lanes,
                patches: it.patches * patches,
                ..it
            })
        };
        sides.flat_map(vary).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        if job.paces().is_some() {
            return vec![Self::sized(job, if job.taps() > 1 { 4 } else { 1 }, 8)];
        }
        // Few results need every lane that they can get.
        let results = Axis::BOTH
            .into_iter()
            .filter(|&axis| Some(axis) != job.reduced_axis());
        let results = results.fold(1, |count, axis| {
            job.typical_extent(axis).saturating_mul(count)
        });
        // A CPU's compiler vectorises a loop only if it can tell its stores apart.
        let most = if job.target.is_cpu() { 1 } else { 8 };
        let cells = (results / (1024 * job.target.units)).min(most);
        let across = if cells >= 4 { 2 } else { 1 };
        vec![Self::sized(job, cells / across, across)]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let ([indices, _], cells) = (job.separate_indices(), self.down * self.across);
        Unfit::unless(
            cells * self.patches > 0,
            "`down`, `across` and `patches` are at least 1",
        )?;
        let fits = |((_, index), side): (&(Axis, MergedIndex), usize)| side <= index.least.max(1);
        Unfit::unless(
            indices.iter().zip(self.sides(job)).all(fits) && (indices.len() > 1 || self.down == 1),
            "a side of the patch is longer than its index, or than 8",
        )?;
        Unfit::unless(
            self.across.is_power_of_two() || job.paces().is_none(),
            "a vector's `across` is a power of two",
        )?;
        let cells = if job.paces().is_some() {
            self.down
        } else {
            cells
        };
        Unfit::unless(
            cells == 1 || cells * job.taps() * job.nest.body.values.len() <= MAX_VALUES,
            "the loop is unrolled too far",
        )?;
        job.check_launch(1, self.lanes, self.grid(job).eval(job.nest))
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (paces, k) = (
            job.paces().filter(|_| self.across > 1),
            &job.kernel("window", self.lanes),
        );
        k.overlap_launches();
        // Left to itself, the assembler saves registers by issuing one load at a time.
        k.leave_room_for((512 / self.lanes).clamp(1, 16));
        let reduced = job.reduced_axis();
        let results = Axis::BOTH.into_iter().filter(|&axis| Some(axis) != reduced);
        let log2_results: u8 = results
            .map(|axis| job.class().log2_extents[axis as usize])
            .sum();
        let counter = if log2_results < 32 { Elem::U32 } else { INDEX };
        let (share, total) = (self.lanes * self.patches, k.size("total", &self.total(job)));
        let first = k.index(share) * k.group_id();
        let counts = Vec::from_iter(
            self.counts(job)
                .iter()
                .map(|count| k.size("patches", count)),
        );
        let run = |places: Vec<_>| {
            let patch = self.patch(job, k, &places, paces.as_ref());
            reduced.inspect(|&axis| patch.reduce(axis, &[]));
            patch.write();
        };
        let run_number = |number| run(digits(Val::convert(number, counter), &counts));
        let (own, end) = (first + k.lane(), (first + share).at_most(total));
        match counts.split_last() {
            _ if self.patches == 1 => k.when(own.lt(total), || run_number(own)),
            // A loop along the last index alone has no division, and the compiler can vectorise it.
            Some((&len, outer)) if self.lanes == 1 => {
                k.for_unrolled(
                    "line",
                    first / len..(end + len - 1) / len,
                    1,
                    Unroll::By(1),
                    |line| {
                        let (places, start) = (digits(line.convert(counter), outer), line * len);
                        let range = first - start.at_most(first)..(end - start).at_most(len);
                        k.for_step("patch", range, 1, |last| {
                            run([&places[..], &[last]].concat())
                        });
                    },
                );
            }
            _ => k.for_unrolled("patch", own..end, self.lanes, Unroll::By(1), run_number),
        }
        Routine {
            kernels: vec![k.finish(self.grid(job))],
            ..Routine::default()
        }
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, cells) = (job.nest, (self.down * self.across) as f64);
        let (groups, total) = (
            self.grid(job).eval(nest) as f64,
            self.total(job).eval(nest) as f64,
        );
        let (taps, bytes) = (job.taps().max(1) as f64, nest.body.elem().bytes() as f64);
        let terms = job
            .reduced_axis()
            .map_or(1.0, |axis| nest.extent(axis) as f64);
        // The taps are taken for a square, whose border a patch loads besides its own elements.
        let loads = [self.down, self.across]
            .map(|side| side as f64 + taps.sqrt() - 1.0)
            .iter()
            .product::<f64>();
        let in_flight = loads * nest.body.loaded_bytes(Level::Cell) as f64;
        Workload {
            launches: 1.0,
            groups,
            group_size: self.lanes as f64,
            registers: (24.0 + 2.0 * cells + loads).min(128.0),
            requested_bytes: nest.bytes().max(total * in_flight * terms / taps),
            access_bytes: bytes * job.paces().map_or(1.0, |_| self.across as f64),
            run_bytes: bytes * (self.lanes * self.across) as f64,
            bytes_in_flight: in_flight,
            steps: self.patches as f64 * (terms / taps).ceil(),
            utilization: nest.rows as f64 * nest.cols as f64
                / terms
                / (groups * (self.lanes * self.patches) as f64 * cells),
            streams: Streams {
                lane_rows: self.down as f64,
                adjacent_lanes: self.lanes as f64,
                ..Streams::default()
            },
            ..Workload::default()
        }
    }
}
