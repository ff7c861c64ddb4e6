//! A few lanes share each row, and run along its own segment of the columns.

use super::accumulate::{Accumulator, BlockedLoop};
use super::finish::Stages;
use super::frame::{Frame, Line};
use super::tiling::Tiling;
use crate::kernel::ir::INDEX;
use crate::plan::nest::{Axis, Level};
use crate::templates::profile::{Unfit, parameters};
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Routine, Workload};

/// Lanes in a group on a GPU, and the most of them that share a row.
const GROUP_SIZE: usize = 256;

parameters! {
    Segments {
        /// Lanes along a row.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Groups to aim at for each multiprocessor or core; with 0, one takes all the rows.
        groups,
    }
}

impl Segments {
    fn tiling(&self) -> Tiling {
        Tiling {
            width: 1,
            lanes: self.lanes,
            row_lanes: self.row_lanes,
            rows: 1,
            unroll: 1,
            part_cols: None,
            groups: self.groups,
            most_blocks: None,
        }
    }

    /// Sweeps a row's segment, and completes the row's reductions.
    fn sweep<'k>(&self, job: Job<'_>, frame: &Frame<'k>, lines: &mut [Line<'k>]) {
        let (k, pass, line) = (frame.operands.k, &frame.passes[0], &mut lines[0]);
        let ends = job.nest.body.segment.expect("it serves segments only");
        let [start, end] = ends.map(|end| line.values.get(end).convert(INDEX));
        line.values.hoist(&pass.roots, Level::Row);
        // Any one segment may hold all the columns.
        let terms = job.typical_extent(Axis::Col).div_ceil(self.lanes);
        let reducers = pass.row_reducers.iter();
        let accumulators: Vec<_> = reducers
            .map(|&it| Accumulator::new(k, it, 1, terms))
            .collect();
        let steps = BlockedLoop {
            accumulators: &accumulators,
            terms: 1,
        };
        steps.run(
            "j",
            start + frame.lane..line.live.select(end, start),
            self.lanes,
            |j| {
                let mut cell = line.values.in_cols(j, 1);
                accumulators
                    .iter()
                    .for_each(|accumulator| accumulator.add(&mut cell));
            },
        );
        let shares: Vec<_> = accumulators
            .iter()
            .map(|it| (it.reducer, it.get()))
            .collect();
        frame.reduce_rows(lines, &shares);
    }
}

impl Template for Segments {
    const NAME: &'static str = "segments";
    const HANDLES: &'static [Extra] = &[Extra::Segments, Extra::Indirection];

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.segment.is_some()
    }

    /// Scratch operands hold no real segments, so there is nothing to time profiles on.
    fn generic(job: Job<'_>) -> Vec<Self> {
        let [rows, cols] = Axis::BOTH.map(|axis| job.typical_extent(axis));
        let (size, groups) = match job.target.is_cpu() {
            true => (1, 4),
            false => (floor_power(GROUP_SIZE.min(job.target.max_group_size)), 64),
        };
        // Each lane then takes about two elements of a mean segment.
        let lanes = floor_power(cols / rows / 2).min(size);
        vec![Self {
            lanes,
            row_lanes: size / lanes,
            groups,
        }]
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        self.tiling().check(job)
    }

    fn build(&self, job: Job<'_>) -> Routine {
        let (tiling, stages) = (self.tiling(), Stages::new(job));
        let k = job.kernel("segments", tiling.group_size());
        let frame = Frame::new(&k, job, tiling, &stages);
        frame.for_blocks(&[], 1, |lines| self.sweep(job, &frame, lines));
        frame.close(&stages, &[]);
        stages.finish(Some(k.finish(frame.grid.groups())))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, tiling) = (job.nest, self.tiling());
        let groups = tiling.grid(job).groups().eval(nest) as f64;
        let (group_size, access_bytes) =
            (tiling.group_size() as f64, nest.body.elem().bytes() as f64);
        let totals = nest.body.reduces_to(Level::Uniform);
        Workload {
            launches: 1.0 + f64::from(totals),
            groups,
            group_size,
            requested_bytes: nest.bytes(),
            access_bytes,
            run_bytes: access_bytes * self.lanes as f64,
            bytes_in_flight: nest.body.loaded_bytes(Level::Cell) as f64,
            steps: (nest.cols as f64 / (groups * group_size)).ceil(),
            utilization: 1.0,
            ..Workload::default()
        }
    }
}
