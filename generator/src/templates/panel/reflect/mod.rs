//! Householder's QR, with each lane holding part of one column.
//!
//! The first rows lie in shared memory, since a step's own row is one of them. The rest are dealt in turn
//! to the slices of lanes and the groups of a cluster, and stay in registers. A step needs one sum over
//! all lanes: that of the dot products of its column with every other, and with itself.

mod reflection;
mod team;

pub(super) use self::reflection::{Reflection, column_scale};
use self::team::Team;
use super::member::Sharing;
use super::{HANDLES, SMALL_GROUP};
use crate::program::panel::{Method, SMALL};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

parameters! {
    Reflect {
        /// The most columns, each of which has a lane in every slice.
        cols,
        /// Rows in shared memory.
        top,
        /// Rows in a lane's registers.
        rows,
        /// Slices that a matrix has in a group.
        slices,
        /// Matrices in a group.
        teams,
        /// Groups that hold one matrix.
        cluster,
    }
}

impl Reflect {
    fn sharing(self) -> Sharing {
        Sharing {
            lanes: self.cols * self.slices,
            teams: self.teams,
            parts: self.cluster.into(),
        }
    }

    const fn group_size(self) -> usize {
        self.cols * self.slices * self.teams
    }

    fn shared_len(self, job: Job<'_>) -> usize {
        let tops = self.top
            * self.cols
            * (1 + usize::from(job.has_part(Method::Q) || job.method().is_least_squares()));
        let own = tops + (self.rows + 4 + self.cols) * self.slices + 4 * self.cols;
        self.teams * own + 2 * self.cluster * self.cols + 64
    }
}

impl Template for Reflect {
    const NAME: &'static str = "reflect";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        job.method_for_lanes().is_some_and(Method::reflects)
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let (nest, capacity) = (job.nest, job.capacity());
        if job.method() != Method::Reflectors || nest.rows <= SMALL && nest.members() > 1 {
            let [top, cols] = job
                .factored_sides()
                .map(|side| side.eval(nest).next_power_of_two().max(4));
            let in_group = |lanes: usize| Self {
                cols,
                top: top.max(cols),
                rows: 0,
                slices: 1,
                teams: (lanes / cols).max(1),
                cluster: 1,
            };
            return vec![in_group(SMALL_GROUP), in_group(SMALL_GROUP / 2)];
        }
        let (cols, most) = (
            capacity.width(nest.rows).unwrap_or(SMALL),
            capacity.cells / capacity.lanes,
        );
        let slices = capacity.lanes / cols;
        let rows = match nest.members() {
            1 => most,
            _ => nest
                .rows
                .div_ceil(slices)
                .next_power_of_two()
                .clamp(4, most),
        };
        let cluster = if nest.rows > cols + rows * slices {
            capacity.groups
        } else {
            1
        };
        vec![Self {
            cols,
            top: cols,
            rows,
            slices,
            teams: 1,
            cluster,
        }]
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        Self::generic(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (nest, values) = (
            job.nest,
            Self {
                rows: self.rows.max(1),
                ..*self
            }
            .values(),
        );
        job.check_panel(
            &values,
            self.group_size(),
            self.shared_len(job),
            self.sharing().grid(job).eval(nest),
        )?;
        job.check_cluster(self.cluster, self.teams)?;
        Unfit::unless(
            self.cols <= self.top && matches!(self.rows, 0 | 4..=128),
            "`top` is at least `cols`, and `rows` is 0 or from 4 to 128",
        )?;
        Unfit::unless(
            job.method() == Method::Reflectors || self.rows == 0 && self.slices * self.cluster == 1,
            "all but a panel take one slice, with all rows in shared memory",
        )?;
        let height = self.top + self.rows * self.slices * self.cluster;
        let [rows, cols] = job.factored_sides().map(|side| side.eval(nest));
        Unfit::unless(
            rows <= height && cols <= self.cols,
            "the matrix is too large",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        self.sharing()
            .routine(job, "reflect", |member| Team::new(member, *self).run())
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        job.panel_workload(
            self.sharing().grid(job).eval(job.nest),
            self.group_size(),
            self.shared_len(job),
            self.rows,
        )
    }
}
