//! The workload that the sparse templates have in common.

use super::grid::groups_with_room;
use crate::Workload;
use crate::kernel::routine::Size;
use crate::plan::nest::Level;
use crate::templates::Job;
use crate::templates::workload::{Pipeline, Streams};

/// The registers that a lane needs beside those of its entries.
const OTHER_REGISTERS: f64 = 20.0;

/// How a main kernel's lanes walk through the entries.
pub(super) struct Walk {
    pub groups: Size,
    pub group_size: usize,
    /// Lanes that read neighbours.
    pub adjacent: usize,
    /// Entries that a lane takes at a time.
    pub unroll: usize,
    /// Lanes that share a row's entries; 0 if entries are dealt out whatever their rows.
    pub row_lanes: usize,
    /// The parameters of those names.
    pub streaming: usize,
    pub registers: usize,
}

impl Walk {
    pub fn workload(&self, job: Job<'_>) -> Workload {
        let (nest, body, encoding) = (job.nest, &job.nest.body, job.encoding());
        let pattern = nest.pattern.as_ref().expect("it serves sparse nests only");
        let lengths = *pattern.structure.get().lengths();
        let (entries, bytes) = (pattern.entries as f64, body.elem().bytes() as f64);
        let [groups, group_size, unroll, team] = [
            self.groups.eval(nest),
            self.group_size,
            self.unroll,
            self.row_lanes,
        ]
        .map(|count| count as f64);
        let totals = body.reduces_to(Level::Uniform);

        let (mut utilization, mut straggling_steps, mut exchanges) = (1.0, 0.0, 0.0);
        if self.row_lanes > 0 {
            let (mean, step) = (lengths.mean() * encoding.block as f64, team * unroll);
            let longest = match encoding.split {
                true => encoding.longest(),
                false => lengths.longest * encoding.block,
            };
            // Rows of uneven length end anywhere in a step, and so waste half of one.
            let unevenness = (lengths.variation() * mean / step).min(0.5) * 2.0;
            let trips =
                (mean / step).ceil() * (1.0 - unevenness) + (mean / step + 0.5) * unevenness;
            utilization = mean / (trips.max(1.0) * step);
            straggling_steps = ((longest as f64 / step).ceil() - trips).max(0.0);
            exchanges = team.log2() * (nest.rows as f64 * team / (groups * group_size)).ceil();
        }
        let room = groups_with_room(self.group_size, self.registers);
        Workload {
            main_kernel: usize::from(encoding.split),
            launches: 1.0 + f64::from(totals) + f64::from(encoding.split),
            groups,
            group_size,
            registers: OTHER_REGISTERS + unroll * (1.0 + bytes / 2.0),
            requested_bytes: nest.bytes() + entries * body.loaded_bytes(Level::Col) as f64,
            access_bytes: bytes,
            run_bytes: bytes * self.adjacent as f64,
            bytes_in_flight: unroll * 2.0 * bytes,
            steps: (entries / (utilization * groups * group_size * unroll)).max(1.0),
            straggling_steps,
            exchanges,
            utilization,
            streams: Streams {
                adjacent_lanes: self.adjacent as f64,
                evicted_first: self.streaming > 0,
                ..Streams::default()
            },
            pipeline: Pipeline {
                least_resident_groups: room.unwrap_or(1) as f64,
                ..Pipeline::default()
            },
            ..Workload::default()
        }
    }
}
