//! QR by Householder's reflections.
//!
//! The reflections of some columns are `I - V T V'`, where `inv(T)` is the upper triangle of `V' V`
//! with its diagonal halved (Puglisi's form). So a panel leaves only its vectors, and a block of any
//! width is applied by products and one triangular solve.
//!
//! A tall, thin matrix is cut into blocks of rows, which are factored as a batch. Their stacked Rs are
//! the matrix of the next level of a tree.

use std::ops::Range;

use super::blocks::{self, middle, padded, sides};
use super::elimination::UNIT_LOWER;
use super::script::Script;
use crate::program::panel::{Method, Panel, SMALL, Triangle};
use crate::program::{Cells, Expr, NodeId};
use crate::{Binary, Shape, Unary, View};

pub(super) const UPPER: Triangle = Triangle {
    lower: false,
    unit: false,
};

/// A level of the tree shrinks the rows at least this many times.
const LEAST_FAN: usize = 4;

/// One level of a tree. The last has one block, which holds R.
#[derive(Clone, Copy)]
pub(super) struct Level {
    /// For each member of the user's batch, its blocks one below the other.
    pub matrix: View,
    pub blocks: usize,
}

impl Level {
    /// The blocks of a matrix with this level's rows, as one batch.
    fn cut(self, view: View) -> View {
        let [members, rows, cols] = sides(view.shape);
        view.like(blocks::shape([
            members * self.blocks,
            rows / self.blocks,
            cols,
        ]))
    }

    /// The first rows of each block of such a matrix, and their places in one of the next level.
    fn link(self, view: View, next: View) -> [View; 2] {
        let ([members, _, cols], rank) = (sides(view.shape), sides(self.matrix.shape)[2]);
        let shape = Shape::of(&[members, self.blocks, rank, cols]);
        [
            self.cut(view).band(0..rank),
            next.band(0..self.blocks * rank),
        ]
        .map(|it| it.like(shape))
    }
}

impl Script<'_> {
    pub fn qr(&mut self, matrix: NodeId) -> Vec<Level> {
        let (elem, [members, mut rows, n]) = (self.out[matrix].elem, sides(self.out[matrix].shape));
        let (capacity, cols, mut levels) = (self.capacity(elem), padded(n), Vec::<Level>::new());
        let (one_group, all_groups) = (
            capacity.cells / SMALL,
            capacity.cells / SMALL * capacity.groups,
        );
        let height = if LEAST_FAN * cols <= one_group {
            one_group
        } else {
            all_groups.max(LEAST_FAN * cols)
        };
        loop {
            // Blocks that are too few to fill the device are made as tall as a cluster's.
            let is_few = members * rows / height < 2 * self.state.target.units;
            let height = if is_few {
                height.max(all_groups)
            } else {
                height
            };
            let blocks = if rows > height.max(all_groups) {
                rows.div_ceil(height)
            } else {
                1
            };
            let work = self.work(
                elem,
                [members, blocks * padded(rows.div_ceil(blocks)), cols],
            );
            match levels.last() {
                None => self.place(work, matrix, [rows, n]),
                Some(before) => {
                    let [tops, stacked] = before.link(before.matrix, work);
                    let tops = self.out.load(tops);
                    let triangles = self.out.triangle(tops, UPPER);
                    self.assign(stacked, triangles);
                    self.clear_beyond(work, [rows, cols]);
                }
            }
            let level = Level {
                matrix: work,
                blocks,
            };
            self.qr_blocks(level.cut(work));
            levels.push(level);
            if blocks == 1 {
                return levels;
            }
            rows = blocks * cols;
        }
    }

    /// The sets of columns whose reflections are applied together. Wider ones make better products,
    /// but `V' V` is work that grows with their width.
    fn column_sets(&self, matrix: View) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let [_, rows, cols] = sides(matrix.shape);
        let rank = rows.min(cols);
        let width = if rank > 2048 && !self.state.target.is_cpu() {
            256
        } else {
            128
        };
        (0..rank)
            .step_by(width)
            .map(move |start| start..rank.min(start + width))
    }

    fn qr_blocks(&mut self, matrix: View) {
        let ([_, rows, all], ahead) = (sides(matrix.shape), self.look_ahead(sides(matrix.shape)));
        for cols in self.column_sets(matrix) {
            let next = ahead.map_or(all, |_| all.min(cols.end + cols.len()));
            let [own, urgent, rest] = [cols.clone(), cols.end..next, next..all]
                .map(|it| matrix.block(cols.start..rows, it));
            self.qr_columns(own);
            self.reflect_both(own, urgent, (next < all).then_some(rest), true);
        }
    }

    fn qr_columns(&mut self, matrix: View) {
        let [_, rows, cols] = sides(matrix.shape);
        let capacity = self.capacity(matrix.elem);
        match capacity
            .width(rows)
            .filter(|_| rows <= capacity.reflected_rows)
        {
            None if cols == 1 => self.qr_column(matrix),
            Some(leaf) if cols <= leaf => {
                let panel = self.panel(Panel::of(Method::Reflectors, matrix));
                self.assign(matrix, panel);
            }
            leaf => {
                let cut = middle(&(0..cols), leaf.unwrap_or(1));
                let [left, right] = [0..cut, cut..cols].map(|cols| matrix.block(0..rows, cols));
                self.qr_columns(left);
                self.reflect(left, right, true);
                self.qr_columns(right.band(cut..rows));
            }
        }
    }

    /// [`Method::Reflectors`] for one column, of any height.
    fn qr_column(&mut self, column: View) {
        let (top, below) = (
            column.column().column(),
            column.band(1..sides(column.shape)[1]).column(),
        );
        let out = &mut self.out;
        let (all, first, rest) = (out.load(column.column()), out.load(top), out.load(below));
        let norm = out.push(Expr::Norm(all), top.elem, top.shape);
        let (is_negative, negated) = (
            out.with_constant(Binary::Lt, first, 0.0),
            out.unary(Unary::Neg, norm),
        );
        let diagonal = out.select(is_negative, norm, negated);
        // Dividing by the norm first keeps `first - diagonal` from overflowing.
        let cosine = out.binary(Binary::Div, first, diagonal);
        let lead = out.with_constant(Binary::Sub, cosine, 1.0);
        let [divisor, lead] = [diagonal, lead].map(|it| out.repeat(it, below.shape));
        let unit = out.binary(Binary::Div, rest, divisor);
        let (vector, is_zero) = (
            out.binary(Binary::Div, unit, lead),
            out.with_constant(Binary::Eq, divisor, 0.0),
        );
        let vector = out.select(is_zero, rest, vector);
        self.assign(below, vector);
        self.assign(top, diagonal);
    }

    /// Multiplies a block by the Q of some factored columns, or by its transpose.
    fn reflect(&mut self, vectors: View, target: View, is_transposed: bool) {
        self.reflect_both(vectors, target, None, is_transposed);
    }

    /// The same for a block, and then aside for another.
    fn reflect_both(
        &mut self,
        vectors: View,
        target: View,
        later: Option<View>,
        is_transposed: bool,
    ) {
        let (elem, [members, _, width]) = (vectors.elem, sides(vectors.shape));
        if sides(target.shape)[2] == 0 {
            return;
        }
        // R makes way meanwhile for the ones and zeros that the vectors imply.
        let top = vectors.band(0..width);
        let saved = self.out.load(top);
        let explicit = self.out.triangle(saved, UNIT_LOWER);
        self.assign(top, explicit);

        let inverse = self.work(elem, [members, width, width]);
        let mut gram = self.product(vectors.turned(), vectors, Cells::MATRIX);
        let out = &mut self.out;
        let half = out.with_constant(Binary::Mul, gram, 0.5);
        gram = if width == 1 {
            half
        } else {
            let [row, col] = out.places(inverse.shape);
            let is_diagonal = out.binary(Binary::Eq, row, col);
            out.select(is_diagonal, half, gram)
        };
        self.write(inverse, gram);
        let triangle = Triangle {
            lower: is_transposed,
            unit: false,
        };
        let apply = |script: &mut Self, target: View| {
            let weights = script.work(elem, [members, width, sides(target.shape)[2]]);
            let dots = script.product(vectors.turned(), target, Cells::MATRIX);
            script.write(weights, dots);
            script.substitute(triangle, inverse, weights);
            script.subtract(target, vectors, weights, Cells::MATRIX);
        };
        apply(self, target);
        match later {
            Some(later) => self.aside(|script| {
                apply(script, later);
                script.assign(top, saved);
            }),
            None => self.assign(top, saved),
        }
    }

    /// Multiplies right sides, with the first level's rows, by the transpose of Q. Gives a work matrix
    /// whose first rows are the result.
    pub fn project(&mut self, levels: &[Level], mut right: View) -> View {
        for (at, level) in levels.iter().enumerate() {
            let (vectors, target) = (level.cut(level.matrix), level.cut(right));
            let rows = sides(vectors.shape)[1];
            for cols in self.column_sets(vectors) {
                self.reflect(
                    vectors.block(cols.start..rows, cols.clone()),
                    target.band(cols.start..rows),
                    true,
                );
            }
            if let Some(next) = levels.get(at + 1) {
                let ([members, rows, rank], cols) =
                    (sides(next.matrix.shape), sides(right.shape)[2]);
                let work = self.work(right.elem, [members, rows, cols]);
                let [tops, stacked] = level.link(right, work);
                let tops = self.out.load(tops);
                self.assign(stacked, tops);
                self.clear_beyond(work, [level.blocks * rank, cols]);
                right = work;
            }
        }
        right
    }

    /// Multiplies right sides, with the last level's rows, by Q. If they start as a diagonal matrix, its
    /// zeros are skipped.
    pub fn spread(&mut self, levels: &[Level], mut right: View, is_diagonal: bool) -> View {
        let all = sides(right.shape)[2];
        for (at, level) in levels.iter().enumerate().rev() {
            let is_last = at + 1 == levels.len();
            if !is_last {
                let [members, rows, rank] = sides(level.matrix.shape);
                let work = self.work(right.elem, [members, rows, all]);
                let [tops, stacked] = level.link(work, right);
                let stacked = self.out.load(stacked);
                self.assign(tops, stacked);
                self.clear_beyond(level.cut(work), [rank, all]);
                right = work;
            }
            let (vectors, target) = (level.cut(level.matrix), level.cut(right));
            let rows = sides(vectors.shape)[1];
            for cols in self.column_sets(vectors).rev() {
                let first = if is_diagonal && is_last {
                    cols.start
                } else {
                    0
                };
                let target = target.block(cols.start..rows, first..all);
                self.reflect(vectors.block(cols.start..rows, cols), target, false);
            }
        }
        right
    }
}
