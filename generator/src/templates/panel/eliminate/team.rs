//! The steps of elimination, and the factors that they leave.

use super::Eliminate;
use crate::kernel::ir::{Ptr, Val, Var};
use crate::plan::nest::Level;
use crate::program::panel::{Method, System};
use crate::templates::cluster::Exchange;
use crate::templates::panel::line::{Chunks, Line, Step};
use crate::templates::panel::member::Member;
use crate::templates::panel::powers::{Determinant, Divisor};
use crate::templates::panel::search::{Candidate, tournament};
use crate::{Binary, Elem, Unary};

/// A position after every row's.
const NOWHERE: usize = 1 << 26;

/// One of a lane's rows.
pub(super) struct Row<'k> {
    pub line: Line<'k>,
    /// The row of the matrix that it was.
    pub origin: Val<'k>,
    pub position: Var<'k>,
    /// Its element of the diagonal, once it has been the pivot's row.
    pub pivot: Var<'k>,
    pub is_live: Val<'k>,
}

pub(super) struct Team<'a, 'k> {
    pub member: &'a Member<'k>,
    pub profile: Eliminate,
    pub rows: Vec<Row<'k>>,
    /// Two rows, which steps take in turn.
    pivot_rows: Ptr<'k>,
    exchange: Option<Exchange<'k>>,
    determinant: Option<Determinant<'k>>,
}

impl<'a, 'k> Team<'a, 'k> {
    pub fn new(member: &'a Member<'k>, profile: Eliminate) -> Self {
        let (
            Member {
                k, job, lane, part, ..
            },
            Eliminate {
                cols,
                lanes,
                cluster,
                width,
                ..
            },
        ) = (*member, profile);
        if profile.resident > 1 {
            k.leave_room_for(profile.resident);
        }
        let row = |number: usize| {
            let (origin, position, is_live) = if job.method() == Method::Cholesky && lanes > cols {
                let (is_first, later) = (
                    lane.lt(cols),
                    member.cols + part * (lanes - cols) + (lane - cols),
                );
                let is_live =
                    (is_first & lane.lt(member.cols)) | (!is_first & later.lt(member.rows));
                (is_first.select(lane, later), lane, is_live)
            } else {
                let origin = (part + number * cluster) * lanes + lane;
                (origin, origin, origin.lt(member.rows))
            };
            let runs = (0..cols)
                .step_by(width)
                .flat_map(|col| member.padded(origin, k.int(col), width));
            let (position, pivot) = (k.var("position", position), k.var("pivot", member.zero()));
            Row {
                line: Line::new(k, runs.collect::<Vec<_>>()),
                origin,
                position,
                pivot,
                is_live,
            }
        };
        let pivot_rows = k.shared(
            "pivot_rows",
            member.elem,
            2 * profile.pitch() * profile.teams,
        );
        let has_determinant = job.has_part(Method::Det) || job.has_part(Method::LogAbsDet);
        Self {
            member,
            profile,
            rows: (0..profile.rows).map(row).collect(),
            pivot_rows: pivot_rows.at(member.team * profile.pitch()),
            exchange: (cluster > 1)
                .then(|| Exchange::new(part, cluster, member.elem, profile.pitch())),
            determinant: has_determinant.then(|| Determinant::new(k, member.elem)),
        }
    }

    fn chunks(&self) -> Chunks {
        Chunks {
            len: self.profile.cols,
            chunk: self.profile.chunk,
            unroll: self.profile.unroll,
        }
    }

    pub fn run(&self) {
        let (member, method) = (self.member, self.member.job.method());
        match method {
            Method::Solve(System::Triangular(_)) => self.take_diagonal(),
            _ => {
                let first_bad = member.k.var("first_bad", member.cols);
                self.chunks()
                    .for_steps(member.cols, |step| self.step(step, first_bad));
                member.report(
                    member.lane.eq(0) & first_bad.get().lt(member.cols),
                    first_bad.get(),
                );
            }
        }
        match method {
            Method::Solve(_) => self.solve(),
            Method::Cholesky => self.write_cholesky(),
            _ => self.write_lu(),
        }
    }

    fn step(&self, step: Step<'k>, first_bad: Var<'k>) {
        let (member, exchanges) = (self.member, self.member.job.method().exchanges());
        let place = self
            .pivot_rows
            .at((step.index & 1) * (self.profile.pitch() * self.profile.teams));
        let (place, source) = match exchanges {
            true => self.share_best_row(step, place),
            false => (self.share_column(step, place), step.index),
        };
        let (other, is_inside) = (step.read(place), step.index.lt(member.cols));
        let pivot = other[0];
        if member.can_fault() {
            let is_bad = if exchanges { pivot.eq(0) } else { !pivot.gt(0) };
            first_bad.set(
                is_bad
                    .select(step.index, member.cols)
                    .at_most(first_bad.get()),
            );
        }
        if let Some(determinant) = self.determinant {
            determinant.take(is_inside.select(pivot, 1), source.ne(step.index));
        }
        // Below a pivot of zero there are only zeros, or else the factors are not wanted.
        let (heads, divides) = (
            Vec::from_iter(self.rows.iter().map(|row| row.line.head(step))),
            is_inside & pivot.ne(0),
        );
        let divisor = divides.select(pivot, 1);
        let quotients = match heads[..] {
            [head] => vec![head.binary(Binary::Div, divisor)],
            _ => Divisor::new(divisor).divide(&heads),
        };
        for ((row, head), quotient) in self.rows.iter().zip(heads).zip(quotients) {
            let before = row.position.get();
            let displaced = before.eq(step.index).select(source, before);
            let position = before.eq(source).select(step.index, displaced);
            row.position.set(position);
            row.pivot
                .set(position.eq(step.index).select(head, row.pivot.get()));
            let changes = divides & position.gt(step.index);
            row.line.eliminate(
                step,
                changes.select(quotient, 0),
                &other,
                changes.select(quotient, head),
            );
        }
    }

    /// The pivot's row of a symmetric matrix is its column, of which each of the first lanes has one element.
    fn share_column(&self, step: Step<'k>, place: Ptr<'k>) -> Ptr<'k> {
        let Member { k, lane, .. } = *self.member;
        k.when(lane.ge(step.start) & lane.lt(self.profile.cols), || {
            place
                .at(self.chunks().register(lane, step.index))
                .store(self.rows[0].line.head(step));
        });
        k.barrier();
        place
    }

    /// Gives where the pivot's row is in shared memory, and the position that it had.
    fn share_best_row(&self, step: Step<'k>, place: Ptr<'k>) -> (Ptr<'k>, Val<'k>) {
        let (
            Member { k, lane, elem, .. },
            Eliminate {
                cols,
                lanes,
                cluster,
                ..
            },
        ) = (*self.member, self.profile);
        // Rows past the last, and all rows past the last column, claim nothing but their positions.
        let claim = |row: &Row<'k>| {
            let is_free = row.position.get().ge(step.index);
            let counts = is_free & row.is_live & step.index.lt(self.member.cols);
            Candidate::new(
                counts.select(row.line.head(step), 0),
                is_free.select(row.position.get(), NOWHERE),
            )
        };
        let own = tournament(self.rows.iter().map(claim).collect());
        let job = self.member.job;
        let shows_factors = [Method::Lu, Method::LuUnmoved, Method::LuOrder]
            .into_iter()
            .any(|part| job.has_part(part));
        let best = match !shows_factors
            && self.rows.len() * cluster == 1
            && lanes <= job.target.shuffle_lanes
        {
            true => own.nearly_best(lanes),
            false => own.in_team(lanes),
        };
        for row in &self.rows {
            k.when(row.position.get().eq(best.position), || {
                row.line.write(step, place)
            });
        }
        let Some(exchange) = self.exchange else {
            k.barrier();
            return (place, best.position);
        };
        k.when(lane.eq(0), || {
            let claim = [
                best.size.reinterpret(elem),
                best.position.convert(elem),
                self.member.zero(),
                self.member.zero(),
            ];
            place.at(cols).store(Val::pack(&claim));
        });
        k.barrier();
        let pitch = self.profile.pitch();
        k.for_step("sent", lane..k.int(cluster * pitch), lanes, |sent| {
            let index = sent / cluster;
            exchange.send(step.index, sent % cluster, index, place.at(index).load(1));
        });
        let (all, rank) = (exchange.receive(step.index), lane % cluster);
        let claim = all.at(rank * pitch + cols).load(2).elements();
        let best = Candidate::new(claim[0], claim[1].convert(Elem::I32) * cluster + rank)
            .in_warp(cluster, true);
        (
            all.at(best.position % cluster * pitch),
            best.position / cluster,
        )
    }

    fn write_lu(&self) {
        let (member, Eliminate { cols, width, .. }) = (self.member, self.profile);
        let (k, stays) = (member.k, member.job.has_part(Method::LuUnmoved));
        let part = |row: &Row<'k>, col: usize, method: Method| match (method, self.determinant) {
            (Method::Det, Some(determinant)) => determinant.value(),
            (Method::LogAbsDet, Some(determinant)) => determinant.logarithm(),
            (Method::LuOrder, _) => row.origin.convert(Elem::U64),
            _ => row.line.run(col, width),
        };
        for row in &self.rows {
            let position = row.position.get();
            member.writing(row.is_live, member.cols, cols, |member, has| {
                for col in (0..cols).step_by(width) {
                    let place = [if stays { row.origin } else { position }, k.int(col)];
                    member.write(Level::Cell, place, width, has(col), |method| {
                        part(row, col, method)
                    });
                }
            });
            member.write(Level::Row, [position, k.int(0)], 1, row.is_live, |method| {
                part(row, 0, method)
            });
        }
        let is_first = member.lane.eq(0) & member.part.eq(0);
        member.write(Level::Uniform, [k.int(0); 2], 1, is_first, |method| {
            part(&self.rows[0], 0, method)
        });
    }

    /// Each column of multipliers is scaled by the root of its pivot.
    fn write_cholesky(&self) {
        let (
            member,
            row,
            Eliminate {
                cols, teams, width, ..
            },
        ) = (self.member, &self.rows[0], self.profile);
        let Member { k, lane, part, .. } = *member;
        let roots = k
            .shared("roots", member.elem, cols * teams)
            .at(member.team * cols);
        k.when(lane.lt(cols), || {
            roots.at(lane).store(row.pivot.get().unary(Unary::Sqrt))
        });
        k.barrier();
        let element = |(col, root): (usize, Val<'k>)| {
            lane.gt(col).select(
                row.line.cells[col].get() * root,
                lane.eq(col).select(root, 0),
            )
        };
        let is_own = row.is_live & (lane.ge(cols) | part.eq(0));
        member.writing(is_own, member.cols, cols, |member, has| {
            for first in (0..cols).step_by(width) {
                member.write(
                    Level::Cell,
                    [row.origin, k.int(first)],
                    width,
                    has(first),
                    |_| {
                        Val::pack(&Vec::from_iter(
                            (first..)
                                .zip(roots.at(first).load(width).elements())
                                .map(element),
                        ))
                    },
                );
            }
        });
    }
}
