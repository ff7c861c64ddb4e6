//! Triangular solves.

use super::blocks::{middle, sides};
use super::script::Script;
use crate::View;
use crate::program::Cells;
use crate::program::panel::{Method, Panel, Triangle};
use crate::program::view::strides;

impl Script<'_> {
    /// [`Script::substitute`], for the user's own matrix. With few right sides each lane takes a row of a block
    /// on the diagonal, and so a large row-major matrix first has those blocks turned.
    pub fn substitute_in_operand(&mut self, triangle: Triangle, matrix: View, right: View) {
        let ([members, rows, cols], capacity) = (sides(right.shape), self.capacity(right.elem));
        let leaf = capacity.triangle(members, cols);
        let turns =
            members == 1 && leaf == capacity.lanes && rows >= 4 * leaf && matrix.strides[1] == 1;
        let turned = turns.then(|| {
            let work = self.work(matrix.elem, [rows / leaf, leaf, leaf]).turned();
            let pitch = matrix.strides[0];
            let blocks = self.out.load(View {
                shape: work.shape,
                strides: strides([leaf * (pitch + 1), pitch, 1]),
                ..matrix
            });
            self.assign(work, blocks);
            work
        });
        self.substitute_from(triangle, matrix, right, turned);
    }

    /// Replaces right sides by the solution for a triangle of a square block.
    pub fn substitute(&mut self, triangle: Triangle, matrix: View, right: View) {
        self.substitute_from(triangle, matrix, right, None);
    }

    /// `copies` is a batch that starts with the whole blocks on the diagonal, if they have been copied.
    fn substitute_from(
        &mut self,
        triangle: Triangle,
        matrix: View,
        right: View,
        copies: Option<View>,
    ) {
        let [members, rows, cols] = sides(right.shape);
        let leaf = self.capacity(right.elem).triangle(members, cols);
        if rows <= leaf {
            let first = |all: View| View {
                shape: matrix.shape,
                strides: strides([all.strides[1], all.strides[2]]),
                ..all
            };
            let matrix = copies.filter(|_| rows == leaf).map_or(matrix, first);
            let solution = self.panel(Panel {
                right: Some(right),
                ..Panel::of(Method::Substitute(triangle), matrix)
            });
            return self.assign(right, solution);
        }
        let cut = middle(&(0..rows), leaf);
        let [first, second] = if triangle.lower {
            [0..cut, cut..rows]
        } else {
            [cut..rows, 0..cut]
        };
        let [first_copies, second_copies] = [&first, &second].map(|rows| {
            copies.map(|all| View {
                offset: all.offset + rows.start / leaf * all.strides[0],
                ..all
            })
        });
        let [known, rest] = [&first, &second].map(|rows| right.band(rows.clone()));
        self.substitute_from(
            triangle,
            matrix.block(first.clone(), first.clone()),
            known,
            first_copies,
        );
        self.subtract(
            rest,
            matrix.block(second.clone(), first),
            known,
            Cells::MATRIX,
        );
        self.substitute_from(
            triangle,
            matrix.block(second.clone(), second),
            rest,
            second_copies,
        );
    }
}
