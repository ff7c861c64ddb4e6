//! The steps of QR, and what they leave.

use std::ops::Range;

use super::{Reflect, Reflection, column_scale};
use crate::kernel::ir::{Ptr, Unroll, Val, Var};
use crate::plan::nest::Level;
use crate::program::panel::Method;
use crate::templates::cluster::Exchange;
use crate::templates::panel::least_squares::Factored;
use crate::templates::panel::member::Member;
use crate::{Binary, Unary};

/// The rows in registers that are skipped together if the matrix has none of them.
const BUNDLE: usize = 16;
/// Those that move through shared memory together.
const RUN: usize = 4;
/// The bytes of a step's column that a lane keeps between its two uses. Reading it is most of a step's time.
const HELD_BYTES: usize = 256;

pub(super) struct Team<'a, 'k> {
    member: &'a Member<'k>,
    profile: Reflect,
    col: Val<'k>,
    slice: Val<'k>,
    /// The rows in shared memory that the matrix has.
    top_rows: Val<'k>,
    top: Ptr<'k>,
    cells: Vec<Var<'k>>,
    /// A value for each lane.
    partials: Ptr<'k>,
    /// The parts of each column's reflection.
    reflections: Ptr<'k>,
    exchange: Option<Exchange<'k>>,
}

impl<'a, 'k> Team<'a, 'k> {
    pub fn new(member: &'a Member<'k>, profile: Reflect) -> Self {
        let (
            Member { k, lane, elem, .. },
            Reflect {
                cols,
                slices,
                cluster,
                ..
            },
        ) = (*member, profile);
        let mut team = Self {
            member,
            profile,
            col: lane % cols,
            slice: if slices == 1 { k.int(0) } else { lane / cols },
            top_rows: member.rows.at_most(profile.top),
            top: Self::rows_of(member, profile, "top", profile.top),
            cells: Vec::new(),
            partials: Self::rows_of(member, profile, "partials", slices),
            reflections: Self::rows_of(member, profile, "reflections", 3),
            exchange: (cluster > 1).then(|| Exchange::new(member.part, cluster, elem, cols)),
        };
        let fetch = |at| k.var("cell", member.padded(team.row(at), team.col, 1)[0]);
        team.cells = (0..profile.rows).map(fetch).collect();
        team
    }

    /// Shared memory for so many rows. Those of a group's teams alternate, so that their lanes meet in no bank.
    fn rows_of(member: &Member<'k>, profile: Reflect, name: &str, rows: usize) -> Ptr<'k> {
        member
            .k
            .shared(name, member.elem, rows * profile.cols * profile.teams)
            .at(member.team * profile.cols)
    }

    fn at(&self, rows: Ptr<'k>, row: Val<'k>, col: Val<'k>) -> Ptr<'k> {
        rows.at(row * (self.profile.cols * self.profile.teams) + col)
    }

    /// The row that one of this lane's registers holds.
    fn row(&self, at: usize) -> Val<'k> {
        let Reflect {
            top,
            slices,
            cluster,
            ..
        } = self.profile;
        self.member.part * slices + self.slice + (top + at * cluster * slices)
    }

    /// Runs `body` on each of this slice's rows in shared memory, from one on.
    fn for_top(&self, first: Val<'k>, body: impl FnOnce(Val<'k>)) {
        let (k, slices) = (self.member.k, self.profile.slices);
        k.for_unrolled(
            "row",
            first + self.slice..self.top_rows,
            slices,
            Unroll::By(if slices == 1 { 4 } else { 1 }),
            body,
        );
    }

    /// Runs `body` on each run of registers that may hold a row of the matrix.
    fn for_runs(&self, body: impl Fn(Range<usize>)) {
        let Reflect {
            top,
            rows,
            slices,
            cluster,
            ..
        } = self.profile;
        for first in (0..rows).step_by(BUNDLE) {
            self.member
                .k
                .when(self.member.rows.gt(top + first * cluster * slices), || {
                    (first..rows.min(first + BUNDLE))
                        .step_by(RUN)
                        .for_each(|at| body(at..at + RUN));
                });
        }
    }

    /// Combines the values that the lanes of each column have, and gives the result for some columns.
    /// There must be a barrier between two rounds.
    fn totals<const N: usize>(
        &self,
        op: Binary,
        round: Val<'k>,
        own: Val<'k>,
        cols: [Val<'k>; N],
    ) -> [Val<'k>; N] {
        let (
            k,
            Reflect {
                slices, cluster, ..
            },
        ) = (self.member.k, self.profile);
        let combine = |count: usize, read: &dyn Fn(usize) -> Val<'k>| {
            let mut all = Vec::from_iter((0..count).map(read));
            while all.len() > 1 {
                all = all
                    .chunks(2)
                    .map(|pair| pair[0].binary(op, pair[1]))
                    .collect();
            }
            all[0]
        };
        self.at(self.partials, self.slice, self.col).store(own);
        k.barrier();
        let in_group = |col| {
            combine(slices, &|slice| {
                self.at(self.partials, k.int(slice), col).load(1)
            })
        };
        let Some(exchange) = self.exchange else {
            return cols.map(in_group);
        };
        k.for_step("to", self.slice..k.int(cluster), slices, |to| {
            exchange.send(round, to, self.col, in_group(self.col))
        });
        let all = exchange.receive(round);
        cols.map(|col| {
            combine(cluster, &|rank| {
                all.at(col + rank * self.profile.cols).load(1)
            })
        })
    }

    /// Reads the first rows, scales each column, and gives what undoes that.
    fn scale(&self) -> Val<'k> {
        let (member, k) = (self.member, self.member.k);
        let larger =
            |most: Val<'k>, element: Val<'k>| most.binary(Binary::Max, element.unary(Unary::Abs));
        let rows = Vec::from_iter(
            (0..self.profile.top)
                .step_by(self.profile.slices)
                .map(|first| self.slice + first),
        );
        let first: Vec<_> = rows
            .iter()
            .map(|&row| member.padded(row, self.col, 1)[0])
            .collect();
        let own = self
            .cells
            .iter()
            .map(|cell| cell.get())
            .chain(first.iter().copied())
            .fold(member.zero(), larger);
        let [greatest] = self.totals(Binary::Max, k.int(0), own, [self.col]);
        let [scale, reciprocal] = column_scale(greatest);
        self.cells
            .iter()
            .for_each(|cell| cell.set(cell.get() * scale));
        for (row, element) in rows.into_iter().zip(first) {
            k.when(row.lt(self.profile.top), || {
                self.at(self.top, row, self.col).store(element * scale)
            });
        }
        reciprocal
    }

    pub fn run(&self) {
        let (
            member,
            Reflect {
                rows,
                slices,
                teams,
                ..
            },
        ) = (self.member, self.profile);
        let (k, unscale, pitch) = (member.k, self.scale(), rows + RUN);
        let vectors = k.shared("vectors", member.elem, pitch * slices * teams);
        k.for_unrolled("step", k.int(0)..member.steps(), 1, Unroll::By(1), |step| {
            self.step(
                step,
                vectors.at((member.team * slices + self.slice) * pitch),
            );
        });
        k.barrier();
        if member.job.method().is_least_squares() {
            return self.fit(unscale);
        }
        let q = member.job.has_part(Method::Q).then(|| self.form_q());
        self.write(unscale, q);
    }

    /// `vector` is where this slice's part of the step's column goes.
    fn step(&self, step: Val<'k>, vector: Ptr<'k>) {
        let (member, k, col) = (self.member, self.member.k, self.col);
        let cells = |run: Range<usize>| &self.cells[run];
        k.when(col.eq(step), || {
            self.for_runs(|run| {
                vector.at(run.start).store(Val::pack(&Vec::from_iter(
                    cells(run).iter().map(|it| it.get()),
                )))
            });
        });
        k.barrier();
        let sums = [(); RUN].map(|()| k.var("dot", member.zero()));
        let add = |sum: &Var<'k>, a: Val<'k>, b: Val<'k>| sum.set(a.mul_add(b, sum.get()));
        // Every group of a cluster has the first rows, which must count once.
        k.when(member.part.eq(0), || {
            self.for_top(step + 1, |row| {
                add(
                    &sums[0],
                    self.at(self.top, row, step).load(1),
                    self.at(self.top, row, col).load(1),
                )
            });
        });
        let runs = (HELD_BYTES / member.elem.bytes()).min(self.profile.rows) / RUN;
        let held = Vec::from_iter((0..runs).map(|_| k.var("held", member.zero().splat(RUN))));
        self.for_runs(|run| {
            let elements = vector.at(run.start).load(RUN);
            held.get(run.start / RUN).inspect(|held| held.set(elements));
            for ((sum, element), cell) in sums.iter().zip(elements.elements()).zip(cells(run)) {
                add(sum, element, cell.get());
            }
        });
        let [lead, first] = [step, col].map(|col| self.at(self.top, step, col).load(1));
        let own = (sums[0].get() + sums[1].get()) + (sums[2].get() + sums[3].get());
        let [squares, dot] = self.totals(Binary::Add, step + 1, own, [step, col]);
        let reflection = Reflection::new(lead, squares);
        k.when(member.lane.eq(step), || {
            for (at, part) in [reflection.diagonal, reflection.lead, reflection.weight]
                .into_iter()
                .enumerate()
            {
                self.at(self.reflections, k.int(at), step).store(part);
            }
        });
        k.when(col.gt(step), || {
            let factor = self.reflect_top(self.top, step, reflection.apply(first, dot));
            self.for_runs(|run| {
                let elements = held
                    .get(run.start / RUN)
                    .map_or_else(|| vector.at(run.start).load(RUN), |held| held.get());
                for (element, cell) in elements.elements().into_iter().zip(cells(run)) {
                    add(cell, element, factor);
                }
            });
        });
        if runs * RUN < self.profile.rows {
            k.barrier();
        }
    }

    /// Applies what [`Reflection::apply`] gave to this lane's column of rows in shared memory.
    fn reflect_top(&self, rows: Ptr<'k>, step: Val<'k>, [first, factor]: [Val<'k>; 2]) -> Val<'k> {
        self.member.k.when(self.slice.eq(0), || {
            self.at(rows, step, self.col).store(first)
        });
        self.for_top(step + 1, |row| {
            let place = self.at(rows, row, self.col);
            place.store(
                self.at(self.top, row, step)
                    .load(1)
                    .mul_add(factor, place.load(1)),
            );
        });
        factor
    }

    fn reflection(&self, col: Val<'k>) -> Reflection<'k> {
        let part = |at| {
            self.at(
                self.reflections,
                self.member.k.int(at),
                col.at_most(self.member.steps() - 1),
            )
            .load(1)
        };
        Reflection {
            diagonal: part(0),
            lead: part(1),
            weight: part(2),
        }
    }

    /// Solves for the right sides, which the lanes take in turn.
    fn fit(&self, unscale: Val<'k>) {
        let (member, k, zero) = (self.member, self.member.k, self.member.k.int(0));
        let unscales = Self::rows_of(member, self.profile, "unscales", 1);
        let vectors = Self::rows_of(member, self.profile, "sides", self.profile.top);
        let factored = Factored {
            member,
            element: &|row, col| self.at(self.top, row, col).load(1),
            reflection: &|col| self.reflection(col),
            unscale: &|col| self.at(unscales, zero, col).load(1),
        };
        self.at(unscales, zero, self.col).store(unscale);
        let is_dependent = factored.is_dependent(self.col.at_most(member.cols - 1));
        self.at(self.partials, zero, self.col)
            .store(is_dependent.cast(member.elem));
        k.barrier();
        k.when(self.col.eq(0), || {
            factored.report(|col| self.at(self.partials, zero, col).load(1).ne(0));
        });
        k.for_unrolled(
            "side",
            self.col..member.sides(),
            self.profile.cols,
            Unroll::By(1),
            |side| {
                factored.solve(side, &|row| self.at(vectors, row, self.col));
            },
        );
    }

    /// Each lane reflects one column of the identity, with the sign that makes R's diagonal positive.
    fn form_q(&self) -> Ptr<'k> {
        let (member, k, col) = (self.member, self.member.k, self.col);
        let (q, one) = (
            Self::rows_of(member, self.profile, "q", self.profile.top),
            k.constant(member.elem, 1.0),
        );
        let sign = self.reflection(col).diagonal.lt(0).select(-one, one);
        self.for_top(k.int(0), |row| {
            self.at(q, row, col).store(row.eq(col).select(sign, 0))
        });
        k.for_unrolled("back", k.int(0)..member.steps(), 1, Unroll::By(1), |back| {
            let (step, dot) = (member.steps() - 1 - back, k.var("dot", member.zero()));
            self.for_top(step + 1, |row| {
                dot.set(
                    self.at(self.top, row, step)
                        .load(1)
                        .mul_add(self.at(q, row, col).load(1), dot.get()),
                )
            });
            self.reflect_top(
                q,
                step,
                self.reflection(step)
                    .apply(self.at(q, step, col).load(1), dot.get()),
            );
        });
        q
    }

    fn write(&self, unscale: Val<'k>, q: Option<Ptr<'k>>) {
        let (member, col, own) = (self.member, self.col, self.reflection(self.col));
        let is_inside = col.lt(member.cols);
        self.for_top(member.k.int(0), |row| {
            member.write(
                Level::Cell,
                [row, col],
                1,
                is_inside & member.part.eq(0),
                |method| {
                    let element = self.at(self.top, row, col).load(1);
                    let upper = row.eq(col).select(own.diagonal, element) * unscale;
                    match (method, q) {
                        (Method::Q, Some(q)) => self.at(q, row, col).load(1),
                        (Method::R, _) => row
                            .le(col)
                            .select(self.reflection(row).diagonal.lt(0).select(-upper, upper), 0),
                        _ => row.le(col).select(upper, element * own.normaliser()),
                    }
                },
            );
        });
        for (at, cell) in self.cells.iter().enumerate() {
            let row = self.row(at);
            member.write(
                Level::Cell,
                [row, col],
                1,
                is_inside & row.lt(member.rows),
                |_| cell.get() * own.normaliser(),
            );
        }
    }
}
