//! A few lanes share each compressed row.

use vcl_sparse::layout::{Encoding, Format};

use super::alone;
use super::cells::{Cells, Epilogue, shares};
use super::grid::{BUSY_LANES, Partition, even_unroll};
use super::pieces::Pieces;
use super::walk::Walk;
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::sweep::accumulate::Partial;
use crate::templates::sweep::exchange::Teams;
use crate::templates::sweep::finish::Stages;
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Routine, Workload};

/// Up to so many rows of at least this length each get up to a whole group, and not one warp.
const FEW_ROWS: usize = 1 << 14;
const WIDE_ROW: usize = 512;

/// A CPU walks rows of up to this mean length in one plain loop: a second for the remainder costs a third more.
const SHORT_ROW: usize = 8;

parameters! {
    Csr {
        /// Lanes along a row.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Entries that a lane takes at a time.
        unroll,
        /// Groups to aim at for each unit; with 0, each lane takes one row.
        groups,
        /// 1 if CUDA reads the matrix so that caches let go of it first.
        streaming,
        /// The registers that a CUDA compiler may give a lane; with 0, it decides.
        registers,
    }
}

impl Csr {
    fn partition(&self, job: Job<'_>) -> Partition {
        Partition::new(job, Size::Extent(Axis::Row), self.row_lanes, self.groups)
    }

    /// Whether a CPU's lane has whole rows to itself.
    fn is_alone(&self, job: Job<'_>) -> bool {
        job.target.is_cpu() && self.lanes * self.row_lanes == 1
    }

    /// A profile with this many lanes along a row, in a group of about `group_size`.
    fn along(job: Job<'_>, lanes: usize, group_size: usize) -> Self {
        let group_size = job.group_lanes(group_size.max(lanes));
        let lanes = lanes.min(group_size);
        let Encoding { length, reach, .. } = job.encoding();
        // A matrix that leaves the device half idle takes as long as its longest row.
        let is_small = job.class_rows() * lanes <= job.target.units * BUSY_LANES;
        let (entries, most) = if is_small { (reach, 8) } else { (length, 4) };
        Self {
            lanes,
            row_lanes: group_size / lanes,
            unroll: even_unroll(entries.div_ceil(lanes), most),
            groups: job.groups(),
            streaming: job.streaming(),
            registers: job.registers(),
        }
    }
}

impl Template for Csr {
    const NAME: &'static str = "csr";
    const HANDLES: &'static [Extra] = &[Extra::Pattern, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.sweeps_format(&[Format::Csr])
    }

    fn space(job: Job<'_>) -> Vec<Self> {
        if job.target.is_cpu() {
            return Self::grid(&[&[1], &[1], &[1, 2, 4], &[4, 16], &[0], &[0]]);
        }
        let Encoding { length, reach, .. } = job.encoding();
        let lanes = (0..9).map(|log2| 1 << log2);
        let lanes =
            lanes.filter(|&lanes| lanes <= reach.min(4 * length) && 16 * lanes >= length.min(4096));
        let each = |lanes| {
            let it = Self::along(job, lanes, 256);
            let streaming = job.on_cuda(&[0, 1]);
            Self::grid(&[
                &[it.lanes],
                &[it.row_lanes],
                &[1, 2, 4, 8],
                &[it.groups],
                streaming,
                &[it.registers],
            ])
        };
        lanes.flat_map(each).collect()
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        if job.target.is_cpu() {
            let unroll = if job.encoding().length <= SHORT_ROW {
                1
            } else {
                4
            };
            return Self::grid(&[&[1], &[1], &[unroll], &[4], &[0], &[0]]);
        }
        // A lane takes about four entries: of a mean row, or of the longest if there are lanes to spare.
        let Encoding { length, reach, .. } = job.encoding();
        let spare = floor_power(job.target.units * BUSY_LANES / 2 / job.class_rows());
        let is_wide = length >= WIDE_ROW && job.class_rows() <= FEW_ROWS;
        let lanes = (length / 4)
            .min(if is_wide { 256 } else { 32 })
            .max(spare.min(reach / 4));
        let each = |group_size: usize| {
            Self::along(job, lanes.next_power_of_two().min(group_size), group_size)
        };
        let first = each(256);
        vec![
            first,
            Self {
                registers: 0,
                unroll: 2,
                ..first
            },
            each(32),
        ]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_sparse(
            self.lanes * self.row_lanes,
            &self.partition(job).groups(),
            self.unroll,
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (stages, partition) = (Stages::new(job), self.partition(job));
        let (
            is_alone,
            Encoding {
                length,
                reach,
                split,
                ..
            },
        ) = (self.is_alone(job), job.encoding());
        let pieces = (!is_alone).then(|| Pieces::of_sums(job, &stages, self.streaming));
        let (pieces, first) = pieces.flatten().unzip();
        let (group_size, members) = (self.lanes * self.row_lanes, self.lanes);
        let k = job.roomy_kernel("csr", group_size, self.registers);
        let cells = Cells::new(&k, job, self.streaming);
        let is_uneven = is_alone && self.groups > 0 && reach > 4 * length;
        let most_rows = if is_uneven {
            job.class_rows()
        } else {
            partition.typical(job)
        };
        let epilogue = Epilogue::new(&cells, most_rows / self.row_lanes);
        let (member, team) = (cells.lane() % members, cells.lane() / members);
        let rows = match is_uneven {
            true => alone::even_rows(&cells, &partition.groups()),
            false => partition.range(&k, k.group_id()),
        };
        epilogue.for_rows(rows.clone(), self.row_lanes, 1, |top| {
            let live = if self.row_lanes == 1 {
                k.always()
            } else {
                (top + team).lt(rows.end)
            };
            let row = live.select(top + team, top).named("row");
            let (entries, values) = (cells.span(row), cells.row(row));
            let sums = cells.accumulators(match is_alone && split {
                true => usize::MAX,
                false => reach.min(job.encoding().longest()) / members,
            });
            let mut is_walked = live;
            if let Some(pieces) = &pieces {
                let (is_long, slots) = (pieces.is_long(&entries), pieces.slots(&entries));
                is_walked = live & !is_long;
                k.when(is_long, || {
                    k.for_step("slot", slots.start + member..slots.end, members, |slot| {
                        for (nth, sum) in sums.iter().enumerate() {
                            sum.merge(Partial {
                                value: pieces.sum(nth, slot).load(1),
                                index: None,
                            });
                        }
                    });
                });
            }
            let own = entries.start + member..is_walked.select(entries.end, entries.start);
            match is_alone {
                true => alone::walk(&cells, &values, entries, self.unroll, &sums),
                false => cells.run_along(&values, own, [members, self.unroll], &sums),
            }
            let sums = Teams {
                group_size,
                members,
                stride: 1,
            }
            .combine(&k, &shares(&sums));
            k.when(live & member.eq(0), || epilogue.finish_row(values, &sums));
        });
        epilogue.close(&stages, &partition.groups());
        stages.finish(first.into_iter().chain([k.finish(partition.groups())]))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let walk = Walk {
            groups: self.partition(job).groups(),
            group_size: self.lanes * self.row_lanes,
            adjacent: self.lanes,
            unroll: self.unroll,
            row_lanes: self.lanes,
            streaming: self.streaming,
            registers: self.registers,
        };
        let workload = walk.workload(job);
        match self.is_alone(job) {
            // There is no kernel of pieces, and no padding.
            true => Workload {
                main_kernel: 0,
                launches: workload.launches - f64::from(job.encoding().split),
                steps: workload.steps * workload.utilization,
                utilization: 1.0,
                ..workload
            },
            false => workload,
        }
    }
}
