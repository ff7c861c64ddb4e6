//! One matrix of a panel's batch, with its fused operands and results, inside a kernel.

use crate::kernel::ir::{Builder, INDEX, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::{Axis, Level, ValueId};
use crate::program::panel::{Method, Panel};
use crate::templates::Job;
use crate::templates::values::{Operands, Values};
use crate::{Elem, Routine};

/// How a grid's lanes are dealt to the members of a batch.
pub(super) struct Sharing {
    /// The lanes of a group that work on one member.
    pub lanes: usize,
    /// Such teams in a group.
    pub teams: usize,
    /// The groups that work on one member.
    pub parts: Size,
}

impl Sharing {
    pub fn grid(&self, job: Job<'_>) -> Size {
        Size::members(job.nest.body.batch)
            .div_ceil(self.teams)
            .times(&self.parts)
    }

    /// The routine of one kernel, in which each team does `work`.
    pub fn routine(
        &self,
        job: Job<'_>,
        name: &str,
        work: impl for<'k> FnOnce(&Member<'k>),
    ) -> Routine {
        let k = &job.kernel(name, self.lanes * self.teams);
        k.overlap_launches();
        k.deal_members();
        let small = |name, size: &Size| k.size(name, size).convert(Elem::I32);
        let (parts, members) = (
            small("parts", &self.parts),
            small("members", &Size::members(job.nest.body.batch)),
        );
        let (team, lane) = match self.teams {
            1 => (k.int(0), k.lane()),
            _ => (k.lane() / self.lanes, k.lane() % self.lanes),
        };
        let number = k.group_id() / parts * self.teams + team;
        let (panel, faults) = job.nest.body.panel().expect("it is a panel");
        let [rows, cols] = job.factored_sides();
        let member = Member {
            k,
            elem: job.panel_elem(),
            rows: small("rows", &rows),
            cols: small("depth", &cols),
            team,
            lane,
            part: (k.group_id() % parts).named("part"),
            job,
            panel,
            faults,
            number,
            is_live: if self.teams == 1 {
                k.always()
            } else {
                number.lt(members)
            },
        };
        // A team with no member of its own takes the last one again, and writes nothing.
        k.in_member(number.at_most(members - 1), || work(&member));
        Routine {
            kernels: vec![k.finish(self.grid(job))],
            ..Routine::default()
        }
    }
}

/// What a team works on. Its indices are `i32`.
#[derive(Clone, Copy)]
pub(super) struct Member<'k> {
    pub k: &'k Builder,
    pub job: Job<'k>,
    pub elem: Elem,
    /// Those of the matrix that is factored.
    pub rows: Val<'k>,
    pub cols: Val<'k>,
    /// The team's number in its group, and this lane's in the team.
    pub team: Val<'k>,
    pub lane: Val<'k>,
    /// The group's number among those of the member.
    pub part: Val<'k>,
    panel: Panel<ValueId>,
    faults: Option<usize>,
    number: Val<'k>,
    is_live: Val<'k>,
}

impl<'k> Member<'k> {
    fn values(&self, row: Val<'k>, col: Val<'k>, width: usize) -> Values<'k> {
        let operands = Operands {
            k: self.k,
            nest: self.job.nest,
        };
        operands.at(row.convert(INDEX), col.convert(INDEX), width)
    }

    /// The reflections that factor it.
    pub fn steps(&self) -> Val<'k> {
        match self.panel.method.is_factor_of_qr() {
            true => self.rows.at_most(self.cols),
            false => self.cols,
        }
    }

    pub fn zero(&self) -> Val<'k> {
        self.k.constant(self.elem, 0.0)
    }

    /// Elements of the matrix, which must have them.
    pub fn matrix(&self, row: Val<'k>, col: Val<'k>, width: usize) -> Val<'k> {
        let is_turned = self.panel.method == Method::LeastSquares;
        let [row, col] = if is_turned { [col, row] } else { [row, col] };
        self.values(row, col, width)
            .get(self.panel.matrix)
            .splat(width)
    }

    /// The same from any place that is not negative, with zeros outside the matrix.
    pub fn padded(&self, row: Val<'k>, col: Val<'k>, width: usize) -> Vec<Val<'k>> {
        let is_inside = row.lt(self.rows) & col.lt(self.cols);
        let nearest = self.matrix(
            row.at_most(self.rows - 1),
            col.at_most(self.cols - width),
            width,
        );
        nearest
            .elements()
            .into_iter()
            .map(|it| is_inside.select(it, 0))
            .collect()
    }

    /// The number of right sides.
    pub fn sides(&self) -> Val<'k> {
        self.k.extent(Axis::Col).convert(Elem::I32)
    }

    /// Elements of the right sides, which must have them.
    pub fn right(&self, row: Val<'k>, side: Val<'k>, width: usize) -> Val<'k> {
        self.values(row, side, width)
            .get(self.panel.right.expect("it is a solve"))
            .splat(width)
    }

    /// Runs the work that follows at one level and place, where `is_inside` holds. `part` gives what each of
    /// the nest's methods gives there.
    pub fn write(
        &self,
        level: Level,
        [row, col]: [Val<'k>; 2],
        width: usize,
        is_inside: Val<'k>,
        part: impl Fn(Method) -> Val<'k>,
    ) {
        let body = &self.job.nest.body;
        if body.stores_at(level).next().is_none() {
            return;
        }
        self.k.when(self.is_live & is_inside, || {
            let mut values = self.values(row, col, width);
            for (id, method) in body
                .panel_parts()
                .filter(|&(id, _)| body[id].level.join(level) == level)
            {
                values.set(id, part(method));
            }
            let (square, whole): (Vec<_>, Vec<_>) = body
                .stores_at(level)
                .partition(|store| body.is_of_square_factor(store.array));
            values.write_some(&whole);
            if !square.is_empty() {
                self.k
                    .when(row.lt(self.steps()) & col.lt(self.steps()), || {
                        values.write_some(&square)
                    });
            }
        });
    }

    /// Runs `body` where a mask holds, and gives it a test of whether an index is below `count`. If `count` is
    /// `most`, as it is in all panels but the last, the stores that `body` makes need no tests of their own.
    pub fn writing(
        &self,
        is_own: Val<'k>,
        count: Val<'k>,
        most: usize,
        body: impl Fn(&Self, &dyn Fn(usize) -> Val<'k>),
    ) {
        let (k, live) = (
            self.k,
            Self {
                is_live: self.k.always(),
                ..*self
            },
        );
        k.when(self.is_live & is_own, || {
            k.branch(
                count.eq(most),
                || body(&live, &|_| k.always()),
                || body(&live, &|index| count.gt(index)),
            );
        });
    }

    pub fn write_solution(&self, place: [Val<'k>; 2], is_inside: Val<'k>, solution: Val<'k>) {
        for level in [Level::Row, Level::Cell] {
            self.write(level, place, solution.ty().width, is_inside, |_| solution);
        }
    }

    pub fn can_fault(&self) -> bool {
        self.faults.is_some()
    }

    /// Reports a pivot where a mask holds, if the nest reports any and the device has no fault yet.
    pub fn report(&self, is_bad: Val<'k>, pivot: Val<'k>) {
        let (Some(array), Some(code)) = (self.faults, self.panel.code) else {
            return;
        };
        self.k.when(self.is_live & is_bad, || {
            let (k, word) = (
                self.k,
                Operands {
                    k: self.k,
                    nest: self.job.nest,
                }
                .start(array),
            );
            let position = (self.number.convert(INDEX) * self.cols + pivot).convert(Elem::U64);
            let code = self.values(k.int(0), k.int(0), 1).get(code);
            k.when(word.load(1).eq(0), || word.store(code + position));
        });
    }
}
