//! Every panel on a CPU. A group of one lane copies its matrix to shared memory column by column, and
//! works down the columns with vectors. A tall Cholesky panel, and many right sides, are shared among groups.

mod columns;
mod factor;
mod solve;

use self::columns::Columns;
use super::HANDLES;
use super::member::{Member, Sharing};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::{Method, SMALL};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template, floor_power};
use crate::{Routine, Workload};

/// The most rows of a triangle.
const TRIANGLE: usize = 2 * SMALL;

parameters! {
    Serial {
        /// The elements of the matrix that a group holds, in units of 1,024.
        kibicells,
        /// Elements in a vector.
        width,
        /// Right sides that a group takes together.
        sides,
    }
}

impl Serial {
    const fn cells(self) -> usize {
        self.kibicells << 10
    }

    /// The rows of a Cholesky panel that a group takes, after the first ones.
    fn strip(self) -> usize {
        (self.cells() / SMALL).clamp(2 * SMALL, 8 * SMALL) - SMALL
    }

    fn sharing(self, job: Job<'_>) -> Sharing {
        let parts = match job.method() {
            Method::Cholesky => Size::Extent(Axis::Row)
                .minus(Size::Depth)
                .div_ceil(self.strip())
                .at_least(1),
            Method::Substitute(_) => Size::Extent(Axis::Col).div_ceil(self.sides),
            _ => 1.into(),
        };
        Sharing {
            lanes: 1,
            teams: 1,
            parts,
        }
    }

    fn shared_len(self, job: Job<'_>) -> usize {
        match job.method() {
            Method::Substitute(_) => TRIANGLE * self.sides,
            _ => self.cells() + self.cells() / 4 + 8 * SMALL + TRIANGLE * self.sides,
        }
    }

    fn run(self, member: &Member<'_>) {
        let method = member.job.method();
        if let Method::Substitute(_) = method {
            return solve::in_strip(member, self);
        }
        let columns = Columns::load(member, self);
        match method {
            _ if method.reflects() => factor::reflect(&columns),
            Method::Solve(_) => solve::each_side(&columns, factor::eliminate(&columns)),
            Method::Cholesky => factor::cholesky(&columns),
            _ => factor::lu(&columns),
        }
    }
}

impl Template for Serial {
    const NAME: &'static str = "serial";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        job.nest.body.panel().is_some() && job.capacity().lanes == 1
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let width = match job.target.is_cpu() {
            true => floor_power(job.target.vector_bytes / job.panel_elem().bytes()).min(16),
            false => 1,
        };
        let has_many = matches!(job.method(), Method::Substitute(_)) && job.nest.cols > 1;
        vec![Self {
            kibicells: job.capacity().cells >> 10,
            width,
            sides: if has_many { 4 * width } else { 1 },
        }]
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        Self::generic(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        let nest = job.nest;
        job.check_panel(
            &self.values(),
            1,
            self.shared_len(job),
            self.sharing(job).grid(job).eval(nest),
        )?;
        Unfit::unless(
            self.kibicells >= 2
                && self.width <= if job.target.is_cpu() { 16 } else { 1 }
                && self.sides <= 8 * self.width,
            "`kibicells` is at least 2, `width` at most 16 on a CPU and else 1, and `sides` at most 8 vectors",
        )?;
        let fits = match job.method() {
            Method::Substitute(_) => nest.rows <= TRIANGLE,
            Method::Cholesky => nest.depth <= SMALL,
            _ => nest.depth <= SMALL && nest.rows * nest.depth.max(4) <= self.cells(),
        };
        Unfit::unless(fits, "the matrix is too large")
    }

    fn build(&self, job: Job<'_>) -> Routine {
        self.sharing(job)
            .routine(job, "serial", |member| self.run(member))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        job.panel_workload(
            self.sharing(job).grid(job).eval(job.nest),
            1,
            self.shared_len(job),
            self.sides,
        )
    }
}
