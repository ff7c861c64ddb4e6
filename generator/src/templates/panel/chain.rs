//! A triangle with few right sides. A group takes one of them, and each lane a row, which it reads a
//! chunk ahead and divides by its own element of the diagonal. So only a multiply-add and the passing on
//! of its result stand between one unknown and the next.

use super::member::{Member, Sharing};
use super::powers::{exponent, power_of_two};
use super::{HANDLES, SMALL_GROUP};
use crate::kernel::ir::{Effect, Ptr, Unroll, Val, Var};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::Method;
use crate::templates::profile::{Parameters, Unfit, parameters};
use crate::templates::{Extra, Job, Template};
use crate::{Binary, Elem, Routine, Workload};

/// The columns of a chunk, whose unknowns are those of one warp.
const CHUNK: usize = 32;

parameters! {
    Chain {
        /// The most rows.
        lanes,
        /// Elements in one access to a row.
        width,
    }
}

/// The value that the lane with this number in the warp has.
fn of_lane(value: Val<'_>, lane: usize) -> Val<'_> {
    let (k, elem) = (value.builder(), value.ty().elem);
    let text = match elem {
        Elem::F64 => format!(
            "{{ .reg .b32 low, high; mov.b64 {{low, high}}, %1; shfl.sync.idx.b32 low, low, {lane}, 31, -1; \
             shfl.sync.idx.b32 high, high, {lane}, 31, -1; mov.b64 %0, {{low, high}}; }}"
        ),
        _ => format!("shfl.sync.idx.b32 %0, %1, {lane}, 31, -1;"),
    };
    let result = k.output("known", elem);
    k.asm(text, Effect::Memory, &[result], &[value]);
    result.get()
}

/// One lane's equation.
struct Equation<'a, 'k> {
    member: &'a Member<'k>,
    is_lower: bool,
    /// Its right side, less the terms whose unknowns are known.
    rest: Var<'k>,
    solution: Ptr<'k>,
}

impl<'k> Equation<'_, 'k> {
    /// The columns of a chunk, in the order in which they are solved for.
    fn order(&self) -> impl Iterator<Item = usize> {
        (0..CHUNK).map(|step| {
            if self.is_lower {
                step
            } else {
                CHUNK - 1 - step
            }
        })
    }

    /// A lane's own unknown is stored before its own column spoils what it holds.
    fn solve_by_barriers(&self, first: Val<'k>, terms: &[Val<'k>]) {
        let Member { k, lane, .. } = *self.member;
        for at in self.order() {
            let place = self.solution.at(first + at);
            k.when(lane.eq(first + at), || {
                place.store(lane.lt(self.member.rows).select(self.rest.get(), 0))
            });
            k.barrier();
            self.rest
                .set(terms[at].mul_add(place.load(1), self.rest.get()));
        }
    }

    fn solve_by_shuffles(&self, first: Val<'k>, terms: &[Val<'k>]) {
        let Member { k, lane, .. } = *self.member;
        k.when((lane / CHUNK * CHUNK).eq(first), || {
            let own = k.var("own", self.rest.get());
            for at in self.order() {
                let known = of_lane(self.rest.get(), at);
                own.set(lane.eq(first + at).select(known, own.get()));
                self.rest.set(terms[at].mul_add(known, self.rest.get()));
            }
            self.solution
                .at(lane)
                .store(lane.lt(self.member.rows).select(own.get(), 0));
        });
        k.barrier();
        let mut sums = [
            self.rest.get(),
            self.member.zero(),
            self.member.zero(),
            self.member.zero(),
        ];
        for run in (0..CHUNK).step_by(sums.len()) {
            for (at, known) in self
                .solution
                .at(first + run)
                .load(sums.len())
                .elements()
                .into_iter()
                .enumerate()
            {
                sums[at] = terms[run + at].mul_add(known, sums[at]);
            }
        }
        self.rest.set((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}

impl Chain {
    fn sharing(self) -> Sharing {
        Sharing {
            lanes: self.lanes,
            teams: 1,
            parts: Size::Extent(Axis::Col),
        }
    }

    fn solve<'k>(self, member: &Member<'k>) {
        let (
            Member {
                k,
                lane,
                elem,
                rows,
                ..
            },
            triangle,
        ) = (*member, member.job.method().triangles()[0]);
        let (own, chunks) = (lane.at_most(rows - 1), (rows + (CHUNK - 1)) / CHUNK);
        let start = |trip: Val<'k>| if triangle.lower { trip } else { chunks - 1 - trip } * CHUNK;
        // Lanes that are done read the row of one that is not, which costs nothing.
        let fetch = |trip: Val<'k>| {
            let first = start(trip.at_most(chunks - 1));
            let row = if triangle.lower {
                own.binary(Binary::Max, first)
            } else {
                own.at_most(first + (CHUNK - 1))
            };
            let run = |at| {
                member
                    .matrix(row, (first + at).at_most(rows - self.width), self.width)
                    .elements()
            };
            Vec::from_iter((0..CHUNK).step_by(self.width).flat_map(run))
        };
        let next = Vec::from_iter(fetch(k.int(0)).into_iter().map(|it| k.var("next", it)));
        let (one, right) = (k.constant(elem, 1.0), member.right(own, member.part, 1));
        let diagonal = if triangle.unit {
            one
        } else {
            member.matrix(own, own, 1)
        };
        // The reciprocal of the diagonal alone might overflow.
        let scale = power_of_two(elem, -exponent(diagonal));
        let reciprocal = (-one).binary(Binary::Div, diagonal * scale);
        let equation = Equation {
            member,
            is_lower: triangle.lower,
            rest: k.var(
                "rest",
                lane.lt(rows).select(right.binary(Binary::Div, diagonal), 0),
            ),
            solution: k.shared("solution", elem, self.lanes),
        };
        k.for_unrolled("chunk", k.int(0)..chunks, 1, Unroll::By(1), |trip| {
            let first = start(trip);
            let term = |(at, element): (usize, &Var<'k>)| {
                let term = if triangle.unit {
                    -element.get()
                } else {
                    element.get() * scale * reciprocal
                };
                // The rows and columns past the last come first in an upper triangle, and must stay zero.
                if triangle.lower {
                    term
                } else {
                    ((first + at).lt(rows) & lane.lt(rows)).select(term, 0)
                }
            };
            let terms: Vec<_> = next.iter().enumerate().map(term).collect();
            next.iter()
                .zip(fetch(trip + 1))
                .for_each(|(held, element)| held.set(element));
            match k.target().shuffle_lanes == CHUNK && k.target().capabilities.inline_ptx {
                true => equation.solve_by_shuffles(first, &terms),
                false => equation.solve_by_barriers(first, &terms),
            }
        });
        member.write_solution(
            [lane, member.part],
            lane.lt(rows),
            equation.solution.at(own).load(1),
        );
    }
}

impl Template for Chain {
    const NAME: &'static str = "chain";
    const HANDLES: &'static [Extra] = HANDLES;

    fn serves(job: Job<'_>) -> bool {
        matches!(job.method_for_lanes(), Some(Method::Substitute(_)))
    }

    fn generic(job: Job<'_>) -> Vec<Self> {
        let lanes = match job.nest.members() {
            1 => job.capacity().lanes,
            _ => job.nest.rows.next_power_of_two().max(SMALL_GROUP),
        };
        vec![Self {
            lanes,
            width: job.widest_in_row(),
        }]
    }

    fn shared(job: Job<'_>) -> Vec<Self> {
        Self::generic(job)
    }

    fn check(&self, job: Job<'_>) -> Result<(), Unfit> {
        job.check_panel(
            &self.values(),
            self.lanes,
            self.lanes,
            self.sharing().grid(job).eval(job.nest),
        )?;
        Unfit::unless(
            job.nest.rows.max(CHUNK) <= self.lanes,
            "the lanes are fewer than the rows, or than 32",
        )?;
        Unfit::unless(
            self.width <= job.widest_in_row(),
            "the rows are not aligned to `width`",
        )
    }

    fn build(&self, job: Job<'_>) -> Routine {
        self.sharing()
            .routine(job, "chain", |member| self.solve(member))
    }

    fn workload(&self, job: Job<'_>) -> Workload {
        job.panel_workload(
            self.sharing().grid(job).eval(job.nest),
            self.lanes,
            self.lanes,
            2 * CHUNK,
        )
    }
}
