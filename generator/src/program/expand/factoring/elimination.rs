//! Cholesky's factorisation, and LU with partial pivoting.

use std::ops::Range;

use super::blocks::{self, middle, padded, sides};
use super::script::Script;
use crate::program::build::Builder;
use crate::program::panel::{Method, Panel, SMALL, Triangle};
use crate::program::shape::PerAxis;
use crate::program::{Cells, Expr, NodeId, Outside, Reduction, Span};
use crate::{Binary, Elem, Shape, Unary, View};

pub(super) const UNIT_LOWER: Triangle = Triangle {
    lower: true,
    unit: true,
};

impl Script<'_> {
    /// Copies a square matrix into a larger one, which goes on as the identity does.
    fn place_square(&mut self, work: View, matrix: NodeId) {
        let (n, all) = (sides(self.out[matrix].shape)[1], sides(work.shape)[1]);
        self.place(work, matrix, [n, n]);
        self.fill(work.block(n..all, n..all).diagonal(), 1.0);
    }

    /// The padded factor, above whose diagonal lies anything.
    pub fn cholesky(&mut self, matrix: NodeId) -> View {
        let (elem, [members, n, _]) = (self.out[matrix].elem, sides(self.out[matrix].shape));
        // A panel cannot be factored in place, so the factor lies one panel to the left of the matrix.
        let (all, shift) = (padded(n), SMALL);
        let work = self.work(elem, [members, all, all + shift]);
        let [factor, rest] = [0, shift].map(|first| work.block(0..all, first..first + all));
        self.place_square(rest, matrix);
        let width = self.look_ahead([members, all, all]).unwrap_or(all);
        for start in (0..all).step_by(width) {
            let [cut, next] = [1, 2].map(|blocks| all.min(start + blocks * width));
            self.cholesky_columns(factor, rest, start..cut);
            self.cholesky_update(factor, rest, start..cut, cut..next);
            self.aside(|it| it.cholesky_update(factor, rest, start..cut, next..all));
        }
        factor
    }

    /// Takes the share of some columns of the factor from later ones of the rest.
    fn cholesky_update(
        &mut self,
        factor: View,
        rest: View,
        known: Range<usize>,
        cols: Range<usize>,
    ) {
        if cols.is_empty() {
            return;
        }
        let rows = cols.start..sides(rest.shape)[1];
        let cells = Cells {
            only_lower: true,
            ..Cells::MATRIX
        };
        let known = factor.block(rows.clone(), known);
        let across = known.band(0..cols.len()).turned();
        self.subtract(rest.block(rows, cols), known, across, cells);
    }

    fn cholesky_columns(&mut self, factor: View, rest: View, cols: Range<usize>) {
        let (all, leaf) = (sides(rest.shape)[1], SMALL);
        if cols.len() <= leaf {
            let [factor, rest] = [factor, rest].map(|it| it.block(cols.start..all, cols.clone()));
            let panel = self.panel(Panel::of(Method::Cholesky, rest));
            return self.assign(factor, panel);
        }
        let cut = middle(&cols, leaf);
        self.cholesky_columns(factor, rest, cols.start..cut);
        self.cholesky_update(factor, rest, cols.start..cut, cut..cols.end);
        self.cholesky_columns(factor, rest, cut..cols.end);
    }

    /// The padded factors. The columns after them move with their rows, and say where each came from.
    pub fn lu(&mut self, matrix: NodeId) -> View {
        let (elem, [members, n, _]) = (self.out[matrix].elem, sides(self.out[matrix].shape));
        let (all, width) = (padded(n), padded(n) + padded(1));
        let work = self.work(elem, [members, all, width]);
        self.place_square(work.block(0..all, 0..all), matrix);
        self.number_rows(work.block(0..all, all..width));
        match self.look_ahead([members, all, all]) {
            Some(block) => self.lu_ahead(work, block),
            None => self.lu_columns(work, 0..all),
        }
        work
    }

    fn number_rows(&mut self, origins: View) {
        let [rows, _] = self.out.places(origins.shape);
        let rows = self.out.cast(rows, origins.elem);
        self.assign(origins, rows);
    }

    /// Factors each block of columns in a matrix of its own, so that its exchanges leave the rest alone
    /// while those are being updated.
    fn lu_ahead(&mut self, work: View, width: usize) {
        let all = sides(work.shape)[1];
        let room = self.work(work.elem, [1, all, width + padded(1)]);
        let first = self.out.load(work.block(0..all, 0..width));
        self.assign(room.block(0..all, 0..width), first);
        for start in (0..all).step_by(width) {
            let [cut, next] = [1, 2].map(|blocks| all.min(start + blocks * width));
            let (rows, cols) = (0..all - start, cut - start);
            let origins = room.block(rows.clone(), cols..cols + padded(1));
            self.number_rows(origins);
            self.lu_columns(room.block(rows.clone(), 0..cols + padded(1)), 0..cols);
            let order = self.out.load(origins.column());
            self.exchange_rows(work.band(start..all), order, cols);
            let factors = self.out.load(room.block(rows, 0..cols));
            self.assign(work.block(start..all, start..cut), factors);
            if cut == all {
                return;
            }
            let (left, top) = (work.block(cut..all, start..cut), |cols| {
                work.block(start..cut, cols)
            });
            self.substitute(UNIT_LOWER, top(start..cut), top(cut..all));
            let (old, product) = (
                self.out.load(work.block(cut..all, cut..next)),
                self.product(left, top(cut..next), Cells::MATRIX),
            );
            let new = self.out.binary(Binary::Sub, old, product);
            self.assign(room.block(0..all - cut, 0..next - cut), new);
            if next < all {
                self.aside(|it| {
                    it.subtract(
                        work.block(cut..all, next..all),
                        left,
                        top(next..all),
                        Cells::MATRIX,
                    )
                });
            }
        }
    }

    fn lu_columns(&mut self, work: View, cols: Range<usize>) {
        let all = sides(work.shape)[1];
        let leaf = self.capacity(work.elem).width(all - cols.start);
        if cols.len() <= leaf.unwrap_or(1) {
            let (rows, panel) = (
                work.band(cols.start..all),
                work.block(cols.start..all, cols),
            );
            return match leaf {
                Some(_) => self.lu_panel(rows, panel),
                None => self.lu_column(rows, panel),
            };
        }
        let cut = middle(&cols, leaf.unwrap_or(1));
        let (left, right) = (cols.start..cut, cut..cols.end);
        self.lu_columns(work, left.clone());
        let top = work.block(left.clone(), right.clone());
        self.substitute(UNIT_LOWER, work.block(left.clone(), left.clone()), top);
        self.subtract(
            work.block(cut..all, right.clone()),
            work.block(cut..all, left),
            top,
            Cells::MATRIX,
        );
        self.lu_columns(work, right);
    }

    /// Factors a panel, and exchanges the whole rows that it is part of.
    fn lu_panel(&mut self, rows: View, panel: View) {
        let matrix = self.out.load(panel);
        let order = self.out.push(
            Expr::Panel(Panel::of(Method::LuOrder, matrix)),
            Elem::U64,
            panel.column().shape,
        );
        let factors = self.panel(Panel::of(Method::LuUnmoved, panel));
        self.assign(panel, factors);
        self.exchange_rows(rows, order, sides(panel.shape)[2]);
    }

    /// Moves rows as the factoring of so many columns did. `order` says where each comes from.
    fn exchange_rows(&mut self, rows: View, order: NodeId, width: usize) {
        let [members, height, _] = sides(rows.shape);
        // Only the first rows change, and those further down that they came from.
        let (out, shape) = (
            &mut self.out,
            blocks::shape([members, 2 * width, sides(rows.shape)[2]]),
        );
        let look_up = |out: &mut Builder, index: NodeId| {
            let gather = Expr::Gather {
                source: order,
                places: (0..shape.rank() - 2).collect(),
                indices: PerAxis::from_iter([index]),
                outside: Outside::Never,
            };
            let origin = out.push(gather, out[order].elem, shape);
            out.cast(origin, Elem::U64)
        };
        let ([number, _], width, nowhere) = (
            out.places(shape),
            out.size(Elem::U64, width as i128),
            out.size(Elem::U64, height as i128),
        );
        let (is_first, later) = (
            out.binary(Binary::Lt, number, width),
            out.binary(Binary::Sub, number, width),
        );
        let first = out.select(is_first, number, later);
        let pivot = look_up(out, first);
        let (displaced, is_further) = (look_up(out, pivot), out.binary(Binary::Ge, pivot, width));
        let further = out.select(is_further, pivot, nowhere);
        let [from, to] = [
            out.select(is_first, pivot, displaced),
            out.select(is_first, number, further),
        ];
        self.move_rows(rows, from, to);
    }

    /// [`Script::lu_panel`] for one column, of any height.
    fn lu_column(&mut self, rows: View, column: View) {
        let ([members, height, _], out) = (sides(column.shape), &mut self.out);
        let (values, shape) = (
            out.load(column.column()),
            blocks::shape([members, 2, sides(rows.shape)[2]]),
        );
        let sizes = out.unary(Unary::Abs, values);
        let pivot = out.reduce(Reduction::ArgMax, sizes, shape.rank() - 2, Span::Whole);
        let (pivot, [number, _]) = (out.repeat(pivot, shape), out.places(shape));
        let (is_first, stays) = (
            out.with_constant(Binary::Eq, number, 0.0),
            out.with_constant(Binary::Eq, pivot, 0.0),
        );
        let (top, nowhere) = (
            out.integer(Elem::U64, 0),
            out.size(Elem::U64, height as i128),
        );
        let further = out.select(stays, nowhere, pivot);
        let [from, to] = [
            out.select(is_first, pivot, top),
            out.select(is_first, top, further),
        ];
        self.move_rows(rows, from, to);

        let (below, out) = (column.band(1..height).column(), &mut self.out);
        let (values, pivot) = (out.load(below), out.load(column.column().column()));
        let pivot = out.repeat(pivot, below.shape);
        let (is_zero, quotients) = (
            out.with_constant(Binary::Eq, pivot, 0.0),
            out.binary(Binary::Div, values, pivot),
        );
        let multipliers = out.select(is_zero, values, quotients);
        self.assign(below, multipliers);
    }

    /// The rows of a value that some `u64`s pick, in their shape.
    pub fn picked_rows(&mut self, matrices: NodeId, rows: NodeId) -> NodeId {
        let (shape, source) = (self.out[rows].shape, self.out.transpose(matrices));
        let gather = Expr::Gather {
            source,
            places: beside_rows(shape),
            indices: PerAxis::from_iter([rows]),
            outside: Outside::Never,
        };
        self.out.push(gather, self.out[matrices].elem, shape)
    }

    /// Copies rows to others, all at once. A row that goes past the last is dropped.
    fn move_rows(&mut self, rows: View, from: NodeId, to: NodeId) {
        let (old, shape) = (self.out.load(rows), self.out[from].shape);
        let scatter = Expr::Scatter {
            values: self.picked_rows(old, from),
            places: beside_rows(shape),
            indices: PerAxis::from_iter([to]),
            outside: Outside::Zero,
            repeats: None,
        };
        let scatter = self.out.push(scatter, rows.elem, shape);
        self.assign(rows.turned(), scatter);
    }
}

/// The axes of a batch of matrices, but for their rows.
fn beside_rows(shape: Shape) -> PerAxis {
    (0..shape.rank())
        .filter(|axis| axis + 2 != shape.rank())
        .collect()
}
