//! A matrix in shared memory, with its columns contiguous.

use super::Serial;
use crate::kernel::ir::{Ptr, Ty, Unroll, Val};
use crate::plan::nest::Level;
use crate::program::panel::Method;
use crate::templates::panel::each;
use crate::templates::panel::member::Member;

#[derive(Clone, Copy)]
pub(super) struct Columns<'a, 'k> {
    pub member: &'a Member<'k>,
    pub profile: Serial,
    pub start: Ptr<'k>,
    /// The rows that it holds: all, or of a Cholesky panel, the first ones and then this group's own.
    pub rows: Val<'k>,
    /// The rows of the matrix between those two.
    skipped: Val<'k>,
}

impl<'a, 'k> Columns<'a, 'k> {
    pub fn load(member: &'a Member<'k>, profile: Serial) -> Self {
        let k = member.k;
        let (rows, skipped) = match member.job.method() {
            Method::Cholesky => {
                let skipped = member.part * profile.strip();
                (
                    (member.rows - skipped).at_most(member.cols + profile.strip()),
                    skipped,
                )
            }
            _ => (member.rows, k.int(0)),
        };
        let columns = Self {
            member,
            profile,
            start: k.shared("columns", member.elem, profile.cells()),
            rows,
            skipped,
        };
        columns.for_cells(|row, col| {
            columns
                .at(row, col)
                .store(member.matrix(columns.origin(row), col, 1))
        });
        columns
    }

    fn origin(&self, row: Val<'k>) -> Val<'k> {
        row + row
            .lt(self.member.cols)
            .select(self.member.k.int(0), self.skipped)
    }

    pub fn at(&self, row: Val<'k>, col: Val<'k>) -> Ptr<'k> {
        self.start.at(col * self.rows + row)
    }

    pub fn get(&self, row: Val<'k>, col: Val<'k>) -> Val<'k> {
        self.at(row, col).load(1)
    }

    pub fn for_cols(&self, first: Val<'k>, body: impl FnOnce(Val<'k>)) {
        each("col", first..self.member.cols, body);
    }

    pub fn for_cells(&self, body: impl FnOnce(Val<'k>, Val<'k>)) {
        let zero = self.member.k.int(0);
        each("row", zero..self.rows, |row| {
            self.for_cols(zero, |col| body(row, col))
        });
    }

    /// Runs `body` on whole vectors of the rows from one on, and then on the rows that remain.
    fn down(&self, first: Val<'k>, body: impl Fn(Val<'k>, usize)) {
        let (k, width) = (self.member.k, self.profile.width);
        let end = self.rows - (self.rows - first) % width;
        k.for_unrolled("row", first..end, width, Unroll::By(1), |row| {
            body(row, width)
        });
        if width > 1 {
            each("row", end..self.rows, |row| body(row, 1));
        }
    }

    /// Changes a column from a row on. `change` is also given the elements of another column of `source`.
    pub fn update(
        &self,
        first: Val<'k>,
        col: Val<'k>,
        (source, other): (&Self, Val<'k>),
        change: impl Fn(Val<'k>, Val<'k>) -> Val<'k>,
    ) {
        self.down(first, |row, width| {
            let place = self.at(row, col);
            place.store(change(place.load(width), source.at(row, other).load(width)));
        });
    }

    /// Folds a column and one of `source` from a row on, starting from zero. `join` combines two results.
    pub fn fold(
        &self,
        first: Val<'k>,
        col: Val<'k>,
        (source, other): (&Self, Val<'k>),
        take: impl Fn(Val<'k>, Val<'k>, Val<'k>) -> Val<'k>,
        join: impl Fn(Val<'k>, Val<'k>) -> Val<'k>,
    ) -> Val<'k> {
        let k = self.member.k;
        let [wide, single] = [self.profile.width, 1]
            .map(|width| k.var("total", k.constant(Ty::new(self.member.elem, width), 0.0)));
        self.down(first, |row, width| {
            let total = if width > 1 { wide } else { single };
            total.set(take(
                self.at(row, col).load(width),
                source.at(row, other).load(width),
                total.get(),
            ));
        });
        wide.get().elements().into_iter().fold(single.get(), join)
    }

    /// Runs the work that follows on each cell. `place` gives the row that one goes to.
    pub fn write(
        &self,
        place: impl FnOnce(Val<'k>) -> Val<'k>,
        part: impl Fn(Method, Val<'k>, Val<'k>) -> Val<'k>,
    ) {
        self.for_cells(|row, col| {
            let is_own = self.member.part.eq(0) | row.ge(self.member.cols);
            self.member.write(
                Level::Cell,
                [place(self.origin(row)), col],
                1,
                is_own,
                |method| part(method, row, col),
            );
        });
    }
}
