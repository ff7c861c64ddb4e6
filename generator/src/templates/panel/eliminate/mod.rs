//! Gaussian elimination with each row in one lane's registers: LU, Cholesky, and all that is made of
//! them for a small matrix.
//!
//! Rows never move between lanes. Each knows its position, which an exchange changes. In a step, the
//! pivot's row goes through shared memory to all the others. The groups of a cluster share a tall LU
//! panel. A tall Cholesky panel needs no cluster, since each group factors the first rows for itself.

mod solve;
mod team;

use self::team::Team;
use super::member::Sharing;
use super::{HANDLES, SMALL_GROUP};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::{Method, SMALL};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

parameters! {
    Eliminate {
        /// The most columns.
        cols,
        /// Columns that one loop eliminates.
        chunk,
        /// Steps in the body of that loop.
        unroll,
        /// Rows that a lane holds.
        rows,
        /// Lanes that a matrix has in a group.
        lanes,
        /// Matrices in a group.
        teams,
        /// Groups that hold one matrix.
        cluster,
        /// Elements in one access to a row.
        width,
        /// Right sides that are solved for at a time.
        sides,
        /// Groups for which a CUDA compiler must leave registers on a multiprocessor.
        resident,
    }
}

impl Eliminate {
    fn sharing(self, job: Job<'_>) -> Sharing {
        let parts = match job.method() {
            Method::Cholesky if self.lanes > self.cols => Size::Extent(Axis::Row)
                .minus(Size::Depth)
                .div_ceil(self.lanes - self.cols)
                .at_least(1),
            _ => self.cluster.into(),
        };
        Sharing {
            lanes: self.lanes,
            teams: self.teams,
            parts,
        }
    }

    /// The distance between pivots' rows in shared memory. A cluster's groups add their claims to them.
    const fn pitch(self) -> usize {
        self.cols + 4
    }

    fn shared_len(self) -> usize {
        let rows = (3 + 2 * self.sides) * self.teams + 2 * self.cluster;
        rows * self.pitch() + 3 * self.lanes * self.teams
    }
}

impl Template for Eliminate {
    const NAME: &'static str = "eliminate";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        job.method_for_lanes()
            .is_some_and(|method| !method.reflects() && !matches!(method, Method::Substitute(_)))
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let (nest, capacity) = (job.nest, job.capacity());
        let is_small = nest.rows <= SMALL && (nest.rows == nest.depth && !nest.body.is_step);
        let (cols, rows, lanes) = match job.method() {
            _ if is_small => (
                nest.rows.next_power_of_two().max(4),
                1,
                nest.rows.next_power_of_two().max(4),
            ),
            Method::Cholesky => (SMALL, 1, 2 * SMALL),
            _ if nest.members() > 1 && nest.rows <= capacity.lanes => {
                (SMALL, 1, nest.rows.next_power_of_two().max(SMALL))
            }
            _ => {
                let cols = capacity.width(nest.rows).unwrap_or(SMALL);
                (cols, capacity.cells / capacity.lanes / cols, capacity.lanes)
            }
        };
        let is_tall = job.method().exchanges() && nest.rows > rows * lanes;
        vec![Self {
            cols,
            // Many small matrices run the same code, which repays unrolling it.
            chunk: if is_small {
                4
            } else {
                (cols / 4).max(8).min(cols)
            },
            unroll: if is_small { 4 } else { 1 },
            rows,
            lanes,
            teams: (SMALL_GROUP / lanes).max(1),
            cluster: if is_tall { capacity.groups } else { 1 },
            width: job.widest_in_row(),
            // Left alone, the compiler spends registers on reading ahead, where more warps would do better.
            resident: if is_small && job.panel_elem().bytes() * cols > 128 {
                8
            } else {
                1
            },
            sides: if nest.cols > 1 && !job.method().triangles().is_empty() {
                4
            } else {
                1
            },
        }]
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        Self::generic(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let (nest, method) = (job.nest, job.method());
        let groups = self.sharing(job).grid(job).eval(nest);
        job.check_panel(
            &self.values(),
            self.lanes * self.teams,
            self.shared_len(),
            groups,
        )?;
        job.check_cluster(self.cluster, self.teams)?;
        Unfit::unless(
            (4..=self.cols).contains(&self.chunk)
                && self.cols <= self.lanes
                && self.rows * self.cols <= 128
                && self.sides <= 4,
            "`chunk` is from 4 to `cols`, which is at most `lanes`; a lane holds at most 128 elements and 4 sides",
        )?;
        Unfit::unless(
            self.rows * self.cluster == 1 || method.exchanges() && method.triangles().is_empty(),
            "only LU takes several rows in a lane, or a cluster",
        )?;
        let holds_rows = match method {
            Method::Cholesky => nest.rows == nest.depth || self.lanes > self.cols,
            _ => nest.rows <= self.rows * self.lanes * self.cluster,
        };
        Unfit::unless(
            holds_rows && nest.depth <= self.cols,
            "the matrix is too large",
        )?;
        Unfit::unless(
            self.width <= job.widest_in_row(),
            "the rows are not aligned to `width`",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        self.sharing(job)
            .routine(job, "eliminate", |member| Team::new(member, *self).run())
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let groups = self.sharing(job).grid(job).eval(job.nest);
        job.panel_workload(
            groups,
            self.lanes * self.teams,
            self.shared_len(),
            self.rows * self.cols,
        )
    }
}
