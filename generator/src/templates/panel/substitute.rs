//! A small triangle with many right sides. Each lane solves for one in its registers, and the triangle
//! lies in shared memory, so no lane waits for another.

use super::HANDLES;
use super::line::{Chunks, Line};
use super::member::{Member, Sharing};
use super::powers::Divisor;
use crate::kernel::ir::{Ptr, Unroll, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::{Method, SMALL};
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Routine, Workload};

/// The elements of the triangle that a lane asks for together.
const BATCH: usize = 8;

parameters! {
    Substitute {
        /// The most rows.
        rows,
        /// Rows that one loop solves for.
        chunk,
        /// Right sides that a group takes.
        lanes,
    }
}

impl Substitute {
    fn sharing(self) -> Sharing {
        Sharing {
            lanes: self.lanes,
            teams: 1,
            parts: Size::Extent(Axis::Col).div_ceil(self.lanes),
        }
    }

    const fn chunks(self) -> Chunks {
        Chunks {
            len: self.rows,
            chunk: self.chunk,
            unroll: 1,
        }
    }

    /// A column of the triangle is followed by the reciprocal of its first element.
    const fn pitch(self) -> usize {
        self.rows + 4
    }

    /// Copies the triangle to shared memory, column by column as the steps read it. It goes on as the identity does.
    fn stage<'k>(self, member: &Member<'k>, natural: impl Fn(Val<'k>) -> Val<'k>) -> Ptr<'k> {
        let (Member { k, lane, job, .. }, body) = (*member, &member.job.nest.body);
        let columns = k.shared("columns", member.elem, self.rows * self.pitch());
        let runs_down = body
            .inner_arrays
            .iter()
            .any(|&array| body.arrays[array].unit == Some(Axis::Row));
        let fetch = |first: Val<'k>| {
            let (fast, slow) = (lane % self.rows, lane / self.rows + first);
            let [row, col] = if runs_down {
                [fast, slow]
            } else {
                [slow, fast]
            };
            (row, col, member.matrix(natural(row), natural(col), 1))
        };
        let own = member.matrix(natural(lane), natural(lane), 1);
        let spacing = self.lanes / self.rows;
        let batch = (BATCH * spacing).min(self.rows);
        k.for_unrolled(
            "batch",
            k.int(0)..k.int(self.rows),
            batch,
            Unroll::By(1),
            |first| {
                for (row, col, element) in
                    Vec::from_iter((0..batch).step_by(spacing).map(|at| fetch(first + at)))
                {
                    // Above the diagonal, the places in a column's own chunk are read, but not used.
                    let has_place = row.ne(col) & (row | (self.chunk - 1)).ge(col);
                    let place = columns.at(col * self.pitch() + self.chunks().register(row, col));
                    let element = (row.gt(col) & row.lt(member.rows)).select(element, 0);
                    k.when(has_place, || place.store(element));
                }
            },
        );
        k.when(lane.lt(self.rows), || {
            let is_given = if job.method().triangles()[0].unit {
                !k.always()
            } else {
                lane.lt(member.rows)
            };
            let (column, diagonal) = (
                columns.at(lane * self.pitch()),
                Divisor::new(is_given.select(own, 1)),
            );
            column
                .at(self.chunks().register(lane, lane))
                .store(diagonal.value);
            column.at(self.rows).store(diagonal.reciprocal);
        });
        k.barrier();
        columns
    }

    fn solve(self, member: &Member<'_>) {
        let (k, triangle) = (member.k, member.job.method().triangles()[0]);
        let side = member.part * self.lanes + member.lane;
        // An upper triangle is a lower one, counted from its last row.
        let natural = |index| match (Val::at_most(index, member.rows - 1), triangle.lower) {
            (inside, true) => inside,
            (inside, false) => member.rows - 1 - inside,
        };
        let right = (0..self.rows)
            .map(|row| member.right(natural(k.int(row)), side.at_most(member.sides() - 1), 1));
        let line = Line::new(k, right.collect::<Vec<_>>());
        let columns = self.stage(member, natural);
        self.chunks().for_steps(member.rows, |step| {
            let column = columns.at(step.index * self.pitch());
            let (other, mut known) = (step.read(column), line.head(step));
            if !triangle.unit {
                known = Divisor {
                    value: other[0],
                    reciprocal: column.at(self.rows).load(1),
                }
                .divide(&[known])[0];
            }
            line.eliminate(step, known, &other, known);
        });
        member.writing(
            side.lt(member.sides()),
            member.rows,
            self.rows,
            |member, has| {
                for (row, cell) in line.cells.iter().enumerate() {
                    let natural = if triangle.lower {
                        k.int(row)
                    } else {
                        member.rows - (row + 1)
                    };
                    member.write_solution([natural, side], has(row), cell.get());
                }
            },
        );
    }
}

impl Template for Substitute {
    const NAME: &'static str = "substitute";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        matches!(job.method_for_lanes(), Some(Method::Substitute(_)))
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let capacity = job.capacity();
        let has_many = capacity.triangle(job.nest.members(), job.nest.cols) == SMALL;
        Vec::from_iter(has_many.then_some(Self {
            rows: SMALL,
            chunk: SMALL / 4,
            lanes: capacity.lanes.min(4 * SMALL),
        }))
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        Self::generic(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_panel(
            &self.values(),
            self.lanes,
            self.rows * self.pitch(),
            self.sharing().grid(job).eval(job.nest),
        )?;
        Unfit::unless(
            (4..=self.rows).contains(&self.chunk)
                && self.rows <= 64
                && (self.rows..=self.rows * self.rows).contains(&self.lanes),
            "`chunk` is from 4 to `rows`, which is at most 64; `lanes` is from `rows` to its square",
        )?;
        Unfit::unless(job.nest.rows <= self.rows, "the matrix is too large")
    }

    fn build(&self, job: Job<'_>) -> Routine {
        self.sharing()
            .routine(job, "substitute", |member| self.solve(member))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        let groups = self.sharing().grid(job).eval(job.nest);
        Workload {
            barriers: 1.0,
            ..job.panel_workload(groups, self.lanes, self.rows * self.pitch(), self.rows)
        }
    }
}
