//! Least squares and solutions of least norm, from the QR of a small matrix in shared memory.
//!
//! One lane takes a right side from start to end. The matrix's columns were scaled by powers of two, and
//! so is each vector that is reflected.

use std::ops::Range;

use super::each;
use super::member::Member;
use super::powers::shifted;
use super::powers::{exponent, format};
use super::reflect::{Reflection, column_scale};
use crate::kernel::ir::{Ptr, Val};
use crate::kernel::routine::Size;
use crate::plan::nest::Axis;
use crate::program::panel::Method;
use crate::{Binary, Elem, Unary};

/// A matrix with no more columns than rows, factored.
pub(super) struct Factored<'a, 'k> {
    pub member: &'a Member<'k>,
    /// R above the diagonal, and the reflections' vectors below it.
    pub element: &'a dyn Fn(Val<'k>, Val<'k>) -> Val<'k>,
    pub reflection: &'a dyn Fn(Val<'k>) -> Reflection<'k>,
    /// What undoes the scaling of a column.
    pub unscale: &'a dyn Fn(Val<'k>) -> Val<'k>,
}

/// Where a lane keeps each element of its vector.
type Vector<'a, 'k> = &'a dyn Fn(Val<'k>) -> Ptr<'k>;

impl<'k> Factored<'_, 'k> {
    /// `start` plus the sum of the products of some pairs.
    fn dot(
        &self,
        start: Val<'k>,
        range: Range<Val<'k>>,
        pair: impl FnOnce(Val<'k>) -> [Val<'k>; 2],
    ) -> Val<'k> {
        let sum = self.member.k.var("dot", start);
        each("at", range, |at| {
            let [a, b] = pair(at);
            sum.set(a.mul_add(b, sum.get()));
        });
        sum.get()
    }

    /// Whether those before a column leave only what rounding would of it.
    pub fn is_dependent(&self, col: Val<'k>) -> Val<'k> {
        let (k, elem) = (self.member.k, self.member.elem);
        let longer = Size::Extent(Axis::Row).at_least(Size::Depth);
        let roundings = k.size("roundings", &longer.plus(1).log2_ceil().plus(1));
        let epsilon = if elem == Elem::F64 {
            f64::EPSILON
        } else {
            f32::EPSILON.into()
        };
        let pivot = (self.reflection)(col).diagonal.unary(Unary::Abs);
        let squares = self.dot(pivot * pivot, k.int(0)..col, |row| {
            [(self.element)(row, col); 2]
        });
        let noise = squares.unary(Unary::Sqrt) * (roundings.convert(elem) * epsilon);
        pivot.le(noise) & pivot.lt(f64::INFINITY)
    }

    /// Reports the first column for which a test holds.
    pub fn report(&self, is_dependent: impl FnOnce(Val<'k>) -> Val<'k>) {
        let (member, k) = (self.member, self.member.k);
        let first = k.var("first_bad", member.cols);
        each("col", k.int(0)..member.cols, |col| {
            first.set(
                is_dependent(col)
                    .select(col, member.cols)
                    .at_most(first.get()),
            );
        });
        member.report(first.get().lt(member.cols), first.get());
    }

    /// Solves for one right side, in room for as many elements as the matrix has rows.
    pub fn solve(&self, side: Val<'k>, vector: Vector<'_, 'k>) {
        match self.member.job.method() {
            Method::LeastSquares => self.with_least_residual(side, vector),
            _ => self.with_least_norm(side, vector),
        }
    }

    fn with_least_residual(&self, side: Val<'k>, vector: Vector<'_, 'k>) {
        let (member, k, zero) = (self.member, self.member.k, self.member.k.int(0));
        each("row", zero..member.rows, |row| {
            vector(row).store(member.right(row, side, 1))
        });
        let power = exponent(self.scale(vector));
        each("step", zero..member.cols, |step| self.reflect(step, vector));
        each("back", zero..member.cols, |back| {
            let row = member.cols - 1 - back;
            let rest = self.dot(vector(row).load(1), row + 1..member.cols, |col| {
                [-(self.element)(row, col), vector(col).load(1)]
            });
            vector(row).store(rest.binary(Binary::Div, (self.reflection)(row).diagonal));
        });
        each("row", zero..member.cols, |row| {
            let solution = shifted(vector(row).load(1), power - exponent((self.unscale)(row)));
            member.write_solution([row, side], k.always(), solution);
        });
    }

    /// The factored matrix is the transpose of the user's, so its scaled columns are equations.
    fn with_least_norm(&self, side: Val<'k>, vector: Vector<'_, 'k>) {
        let (member, k, zero) = (self.member, self.member.k, self.member.k.int(0));
        // Columns were scaled to about 2 to this power.
        let height = format(member.elem).2 / 3;
        let down = 2f64.powi(-(height as i32));
        each("row", zero..member.cols, |row| {
            let right = shifted(
                member.right(row, side, 1),
                -exponent((self.unscale)(row)) - height,
            );
            let rest = self.dot(right, zero..row, |col| {
                [(self.element)(col, row) * -down, vector(col).load(1)]
            });
            vector(row).store(rest.binary(Binary::Div, (self.reflection)(row).diagonal * down));
        });
        each("row", member.cols..member.rows, |row| {
            vector(row).store(member.zero())
        });
        let unscale = self.scale(vector);
        each("back", zero..member.cols, |back| {
            self.reflect(member.cols - 1 - back, vector)
        });
        each("row", zero..member.rows, |row| {
            member.write_solution([row, side], k.always(), vector(row).load(1) * unscale);
        });
    }

    /// Scales a vector as a column is, and gives what undoes that.
    fn scale(&self, vector: Vector<'_, 'k>) -> Val<'k> {
        let (k, rows) = (self.member.k, self.member.k.int(0)..self.member.rows);
        let greatest = k.var("greatest", self.member.zero());
        each("row", rows.clone(), |row| {
            let size = vector(row).load(1).unary(Unary::Abs);
            greatest.set(greatest.get().binary(Binary::Max, size));
        });
        let [scale, reciprocal] = column_scale(greatest.get());
        each("row", rows, |row| {
            vector(row).store(vector(row).load(1) * scale)
        });
        reciprocal
    }

    fn reflect(&self, step: Val<'k>, vector: Vector<'_, 'k>) {
        let below = step + 1..self.member.rows;
        let pair = |row| [(self.element)(row, step), vector(row).load(1)];
        let dot = self.dot(self.member.zero(), below.clone(), pair);
        let [first, factor] = (self.reflection)(step).apply(vector(step).load(1), dot);
        vector(step).store(first);
        each("row", below, |row| {
            let [own, old] = pair(row);
            vector(row).store(own.mul_add(factor, old));
        });
    }
}
