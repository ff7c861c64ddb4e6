//! Substitution in a small matrix whose rows are in the lanes' registers.

use super::team::Team;
use crate::kernel::ir::{Unroll, Val};
use crate::program::panel::Triangle;
use crate::templates::panel::powers::Divisor;

impl<'k> Team<'_, 'k> {
    /// Readies a matrix that is triangular already, and reports the first zero on its diagonal.
    pub fn take_diagonal(&self) {
        let (member, row) = (self.member, &self.rows[0]);
        let (k, own) = (member.k, row.origin.at_most(member.rows - 1));
        row.pivot.set(member.matrix(own, own, 1));
        k.when(row.is_live & row.pivot.get().eq(0), || {
            let is_first = k.var("is_first", k.always());
            k.for_unrolled("earlier", k.int(0)..own, 1, Unroll::By(1), |at| {
                is_first.set(is_first.get() & member.matrix(at, at, 1).ne(0))
            });
            member.report(is_first.get(), own);
        });
    }

    pub fn solve(&self) {
        let (member, row, count) = (self.member, &self.rows[0], self.profile.sides);
        let (k, sides, diagonal) = (member.k, member.sides(), Divisor::new(row.pivot.get()));
        k.for_unrolled("side", k.int(0)..sides, count, Unroll::By(1), |first| {
            let own = row.origin.at_most(member.rows - 1);
            let right = (0..count).map(|at| member.right(own, (first + at).at_most(sides - 1), 1));
            let mut solution = Val::pack(&right.collect::<Vec<_>>());
            for triangle in member.job.method().triangles() {
                solution = self.substitute(triangle, diagonal, solution);
            }
            for (at, element) in solution.elements().into_iter().enumerate() {
                member.write_solution(
                    [row.position.get(), first + at],
                    row.is_live & (first + at).lt(sides),
                    element,
                );
            }
            k.barrier();
        });
    }

    /// Gives this lane's row of the solution, from its row of some right sides.
    fn substitute(&self, triangle: Triangle, diagonal: Divisor<'k>, right: Val<'k>) -> Val<'k> {
        let (member, row, profile) = (self.member, &self.rows[0], self.profile);
        let (k, width, position) = (member.k, profile.sides, row.position.get());
        let (own, known) = (
            k.var("unknown", right),
            k.shared("known", member.elem, profile.cols * profile.teams * width),
        );
        for step in 0..profile.cols {
            let col = if triangle.lower {
                step
            } else {
                profile.cols - 1 - step
            };
            let place = known.at((member.team + col * profile.teams) * width);
            k.when(member.cols.gt(col), || {
                k.when(position.eq(col), || {
                    if !triangle.unit {
                        own.set(Val::pack(&diagonal.divide(&own.get().elements())));
                    }
                    place.store(own.get());
                });
                k.barrier();
                let is_later = if triangle.lower {
                    position.gt(col)
                } else {
                    position.lt(col)
                };
                let rest = (-row.line.cells[col].get()).mul_add(place.load(width), own.get());
                own.set(is_later.select(rest, own.get()));
            });
        }
        own.get()
    }
}
