//! Partial results in scratch, and the kernels that finish them.

use std::cell::RefCell;

use super::accumulate::{Accumulator, BlockedLoop, Partial, Reducer};
use super::exchange::{Share, Teams};
use crate::kernel::ir::{Ptr, Val};
use crate::kernel::routine::{Kernel, Scratch, Size};
use crate::plan::nest::{Axis, Level};
use crate::templates::values::{Operands, Values, extent};
use crate::templates::{Job, floor_power};
use crate::{Elem, Routine};

/// Each part's line of partial results starts on a multiple of the widest vector.
const PITCH: usize = 16;

/// The most lanes in a finishing group.
const GROUP_SIZE: usize = 512;

/// The most parts that a lane loads at a time.
const BATCH: usize = 8;

/// The stretch of a line that one finishing group takes on a CPU.
const CPU_SPAN: usize = 2048;

/// A reduction's partial results: for each of `parts`, one per row or column, or one in all.
#[derive(Clone)]
pub(in crate::templates) struct Spill {
    pub reducer: Reducer,
    parts: Size,
    pitch: Size,
    /// The scratch of the values. That of any indices follows it.
    scratch: usize,
}

impl Spill {
    fn places<'k>(&self, part: Val<'k>, position: Val<'k>) -> (Ptr<'k>, Option<Ptr<'k>>) {
        let k = part.builder();
        let place = |name, scratch, elem| {
            k.scratch(name, scratch, elem)
                .at(k.size("partials_pitch", &self.pitch) * part)
                .at(position)
        };
        let indices = self
            .reducer
            .has_index()
            .then(|| place("partials_found", self.scratch + 1, Elem::U64));
        (place("partials", self.scratch, self.reducer.elem), indices)
    }

    pub fn load<'k>(&self, part: Val<'k>, position: Val<'k>, width: usize) -> Partial<'k> {
        let (values, indices) = self.places(part, position);
        Partial {
            value: values.load(width),
            index: indices.map(|indices| indices.load(width)),
        }
    }

    pub fn store<'k>(&self, part: Val<'k>, position: Val<'k>, partial: Partial<'k>) {
        let (values, indices) = self.places(part, position);
        values.store(partial.value);
        indices
            .zip(partial.index)
            .inspect(|(indices, index)| indices.store(*index));
    }
}

/// A routine under construction, and what its kernels have left to finish.
pub(in crate::templates) struct Stages<'a> {
    job: Job<'a>,
    scratch: RefCell<Vec<Scratch>>,
    spills: RefCell<Vec<Spill>>,
}

fn axis_of(level: Level) -> Option<Axis> {
    [Axis::Row, Axis::Col]
        .into_iter()
        .find(|axis| axis.level() == level)
}

impl<'a> Stages<'a> {
    pub fn new(job: Job<'a>) -> Self {
        Self {
            job,
            scratch: RefCell::default(),
            spills: RefCell::default(),
        }
    }

    fn len(&self, level: Level) -> Size {
        axis_of(level).map_or(Size::Fixed(1), |axis| extent(self.job.nest, axis))
    }

    /// Makes room that a template fills and reads itself, and gives its number.
    pub fn scratch(&self, elem: Elem, len: Size) -> usize {
        let mut scratch = self.scratch.borrow_mut();
        scratch.push(Scratch { elem, len });
        scratch.len() - 1
    }

    /// Makes room for a reduction's partial results, which a later kernel will finish.
    pub fn spill(&self, reducer: Reducer, parts: &Size) -> Spill {
        let pitch =
            axis_of(reducer.to).map_or(Size::Fixed(1), |_| self.len(reducer.to).round_up(PITCH));
        let mut scratch = self.scratch.borrow_mut();
        let spill = Spill {
            reducer,
            parts: parts.clone(),
            pitch,
            scratch: scratch.len(),
        };
        let elems = [reducer.elem]
            .into_iter()
            .chain(reducer.has_index().then_some(Elem::U64));
        scratch.extend(elems.map(|elem| Scratch {
            elem,
            len: spill.pitch.times(parts),
        }));
        self.spills.borrow_mut().push(spill.clone());
        spill
    }

    /// Ends a kernel of `groups` groups whose lanes hold these accumulators of totals. A lone
    /// group that holds every total writes the scalar targets itself.
    pub fn close_totals<'k>(
        &self,
        operands: Operands<'k>,
        accumulators: &[Accumulator<'k>],
        groups: &Size,
    ) {
        let Operands { k, nest } = operands;
        let totals = Reducer::all(&nest.body, Level::Uniform);
        let share = |&reducer: &Reducer| {
            let own = accumulators
                .iter()
                .filter(|accumulator| accumulator.reducer.id == reducer.id);
            let partials: Vec<_> = own
                .map(|accumulator| reducer.fold(accumulator.get()))
                .collect();
            (!partials.is_empty()).then(|| (reducer, reducer.merge_all(&partials)))
        };
        let shares: Vec<_> = totals.iter().filter_map(share).collect();
        if shares.is_empty() {
            return;
        }
        let shares = Teams::whole(k.group_size()).combine(k, &shares);
        k.when(k.lane().eq(0), || {
            if *groups == Size::Fixed(1) && shares.len() == totals.len() {
                return write_results(operands.uniform(), Level::Uniform, &shares, &[]);
            }
            for &(reducer, partial) in &shares {
                self.spill(reducer, groups)
                    .store(k.group_id(), k.int(0), partial);
            }
        });
    }

    /// The routine of some kernels, and of those that finish their work.
    pub fn finish(self, main: impl IntoIterator<Item = Kernel>) -> Routine {
        let mut kernels: Vec<_> = main.into_iter().collect();
        let body = &self.job.nest.body;
        let no_totals = !body.reduces_to(Level::Uniform);
        for (level, name) in [
            (Level::Row, "finish_rows"),
            (Level::Col, "finish_columns"),
            (Level::Uniform, "scalars"),
        ] {
            let spills: Vec<_> = self
                .spills
                .borrow()
                .iter()
                .filter(|spill| spill.reducer.to == level)
                .cloned()
                .collect();
            if !spills.is_empty()
                || (level == Level::Uniform && no_totals && body.stores_at(level).next().is_some())
            {
                kernels.push(self.finisher(name, level, &spills));
            }
        }
        Routine {
            kernels,
            scratch: self.scratch.into_inner(),
            ..Routine::default()
        }
    }

    /// How a finishing group's lanes share `parts` parts of a line of `len`: `members` of
    /// them take each position, and `stride` positions lie side by side.
    fn teams(&self, len: usize, parts: usize) -> Teams {
        let Job { nest, target, .. } = self.job;
        let reducers =
            [Level::Row, Level::Col, Level::Uniform].map(|level| Reducer::all(&nest.body, level));
        let lane_bytes: usize = reducers
            .iter()
            .flatten()
            .map(|reducer| 2 * reducer.bytes())
            .sum();
        let most = GROUP_SIZE
            .min(target.max_group_size)
            .min(target.shared_bytes / lane_bytes.max(1));
        let most = if target.is_cpu() {
            1
        } else {
            floor_power(most)
        };
        // A long line has lanes enough without many to each position.
        let least_stride = (len / (2 * target.units))
            .next_power_of_two()
            .clamp(len.clamp(1, 4).next_power_of_two(), 32);
        let members = parts
            .div_ceil(4)
            .next_power_of_two()
            .min(most / least_stride)
            .max(1);
        let stride = least_stride
            .max(128 / members)
            .min(len.next_power_of_two())
            .min(most / members);
        Teams {
            group_size: members * stride,
            members,
            stride,
        }
    }

    /// Combines the partial results of one level, and writes that level's targets.
    fn finisher(&self, name: &'static str, level: Level, spills: &[Spill]) -> Kernel {
        let (job, len) = (self.job, self.len(level));
        let parts = spills
            .iter()
            .map(|spill| job.typical(&spill.parts))
            .max()
            .unwrap_or(1);
        let teams = self.teams(job.typical(&len), parts);
        let span = if job.target.is_cpu() && level != Level::Uniform {
            CPU_SPAN
        } else {
            teams.stride
        };
        let groups = len.div_ceil(span);

        let k = &job.kernel(name, teams.group_size);
        k.overlap_launches();
        let operands = Operands { k, nest: job.nest };
        let totals = |width: usize| -> Vec<_> {
            let reducers = Reducer::totals(&job.nest.body, level).into_iter();
            reducers
                .map(|reducer| Accumulator::new(k, reducer, width, span / teams.stride))
                .collect()
        };
        let finisher = Finisher {
            operands,
            level,
            spills,
            teams,
            terms: parts.div_ceil(teams.members),
        };
        let end = k.size("len", &len);
        let first = if groups == Size::Fixed(1) {
            k.index(0)
        } else {
            k.index(span) * k.group_id()
        };

        let mut accumulators = totals(1);
        if span == teams.stride {
            let position = (first + k.lane() % span).named("position");
            let live = if level == Level::Uniform {
                k.always()
            } else {
                position.lt(end)
            };
            finisher.at(live.select(position, 0), live, 1, &accumulators);
        } else {
            let width = if level == Level::Col { job.widest() } else { 1 };
            let (wide, end) = (totals(width), (first + span).at_most(end));
            let run = |range, width, accumulators: &[_]| {
                let each = BlockedLoop {
                    accumulators,
                    terms: 1,
                };
                each.run("position", range, width, |position| {
                    finisher.at(position, k.always(), width, accumulators)
                });
            };
            run(first..end - end % width, width, &wide);
            if width > 1 {
                run(end - end % width..end, 1, &accumulators);
            }
            accumulators.extend(wide);
        }
        self.close_totals(operands, &accumulators, &groups);
        k.finish(groups)
    }
}

struct Finisher<'a, 'k> {
    operands: Operands<'k>,
    level: Level,
    spills: &'a [Spill],
    teams: Teams,
    /// About how many parts each lane takes.
    terms: usize,
}

impl<'k> Finisher<'_, 'k> {
    /// Finishes `width` positions of the line, unless they are not `live`.
    fn at(&self, position: Val<'k>, live: Val<'k>, width: usize, totals: &[Accumulator<'k>]) {
        let k = self.operands.k;
        let member = k.lane() / self.teams.stride;
        let members = self.teams.members;
        // A GPU waits for memory once for each batch of parts.
        let batch = if k.target().is_cpu() {
            1
        } else {
            self.terms.min(BATCH)
        };
        let gather = |spill: &Spill| {
            let (reducer, parts) = (spill.reducer, k.size("parts", &spill.parts));
            let accumulator = Accumulator::new(k, reducer, width, self.terms / batch);
            let batches = BlockedLoop {
                accumulators: &[accumulator],
                terms: 1,
            };
            batches.run(
                "part",
                k.index(0) + member..parts,
                members * batch,
                |first| {
                    let load = |n: usize| {
                        let part = first + n * members;
                        let exists = if n == 0 { k.always() } else { part.lt(parts) };
                        let partial = spill.load(exists.select(part, first), position, width);
                        partial.zip(reducer.identity(k, width), |partial, none| {
                            exists.select(partial, none)
                        })
                    };
                    accumulator.merge(reducer.merge_all(&(0..batch).map(load).collect::<Vec<_>>()));
                },
            );
            (spill.reducer, accumulator.get())
        };
        let shares = self
            .teams
            .combine(k, &self.spills.iter().map(gather).collect::<Vec<_>>());
        let uniform = self.operands.uniform();
        let at = match self.level {
            Level::Row => uniform.in_row(position),
            _ => uniform.in_cols(position, width),
        };
        k.when(member.eq(0) & live, || {
            write_results(at, self.level, &shares, totals)
        });
    }
}

/// With a level's reductions complete, adds to the totals of that level and writes its targets.
pub(in crate::templates) fn write_results<'k>(
    mut at: Values<'k>,
    level: Level,
    shares: &[Share<'k>],
    totals: &[Accumulator<'k>],
) {
    shares
        .iter()
        .for_each(|&(reducer, partial)| at.set(reducer.id, partial.result()));
    totals.iter().for_each(|total| total.add(&mut at));
    at.write_all(level);
}
