//! Triangular solves.

use super::blocks::{middle, sides};
use super::script::Script;
use crate::View;
use crate::program::Cells;
use crate::program::panel::{Method, Panel, Triangle};

impl Script<'_> {
    /// Replaces right sides by the solution for a triangle of a square block.
    pub fn substitute(&mut self, triangle: Triangle, matrix: View, right: View) {
        let [members, rows, cols] = sides(right.shape);
        let leaf = self.capacity(right.elem).triangle(members, cols);
        if rows <= leaf {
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
        let [known, rest] = [&first, &second].map(|rows| right.band(rows.clone()));
        self.substitute(triangle, matrix.block(first.clone(), first.clone()), known);
        self.subtract(
            rest,
            matrix.block(second.clone(), first),
            known,
            Cells::MATRIX,
        );
        self.substitute(triangle, matrix.block(second.clone(), second), rest);
    }
}
