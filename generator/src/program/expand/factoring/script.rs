//! Appends the steps of factorisations to a program.

use super::blocks::{self, padded, sides};
use crate::program::fault::{self, Defect, Pivots, Suspect};
use crate::program::panel::{Capacity, Panel};
use crate::program::position::Position;
use crate::program::shape::PerAxis;
use crate::program::{Action, Cells, Expr, NodeId, Reduction, Role, Span};
use crate::{Binary, Elem, Shape, Target, View};

pub(super) type Script<'a> = crate::program::expand::script::Script<Steps<'a>>;

pub(super) struct Steps<'a> {
    pub target: &'a Target,
    /// That of the statements being written.
    pub role: Role,
}

/// The fewest and the most columns of a block that is factored beside an update.
const BLOCKS: [usize; 2] = [32, 256];

impl Script<'_> {
    pub fn capacity(&self, elem: Elem) -> Capacity {
        Capacity::of(self.state.target, elem)
    }

    /// The columns of a block, if a matrix is large enough for the next block's panels to overlap the
    /// update of those after it.
    pub fn look_ahead(&self, [members, rows, cols]: [usize; 3]) -> Option<usize> {
        let (target, rank) = (self.state.target, rows.min(cols));
        let is_large = rank.saturating_mul(rank) >= target.panel_cells() / 8;
        let width = (rank / 8).next_power_of_two().clamp(BLOCKS[0], BLOCKS[1]);
        (target.capabilities.side_queue && members == 1 && is_large && rank > 2 * width)
            .then_some(width)
    }

    /// Writes steps that may run beside those that follow.
    pub fn aside(&mut self, steps: impl FnOnce(&mut Self)) {
        self.state.role = Role::Aside;
        steps(self);
        self.state.role = Role::Step;
    }

    /// Has the user's nodes so far evaluated as the user's, and not as part of a step.
    pub fn begin(&mut self) {
        self.push(Action::Evaluate, Role::Plain);
    }

    pub fn assign(&mut self, target: View, value: NodeId) {
        if target.shape.count() > 0 {
            self.push(Action::Assign(target, value), self.state.role);
        }
    }

    pub fn fill(&mut self, target: View, value: f64) {
        let value = self.out.constant(target.elem, value);
        self.assign(target, value);
    }

    /// Writes a value that has the same matrices under the user's own batch.
    pub fn write(&mut self, target: View, value: NodeId) {
        self.assign(target.like(self.out[value].shape), value);
    }

    /// A new work matrix, with no contents.
    pub fn work(&mut self, elem: Elem, [members, rows, cols]: [usize; 3]) -> View {
        let pitch = match cols {
            ..=128 => cols,
            // Rows start cache lines, and those of one column are spread over a cache's sets.
            _ => {
                cols.next_multiple_of(32)
                    + if cols.div_ceil(32).is_multiple_of(8) {
                        32
                    } else {
                        0
                    }
            }
        };
        let whole = self.dense_work(elem, blocks::shape([members, rows, pitch]));
        whole.block(0..rows, 0..cols)
    }

    /// Writes a value of so many rows and columns to the corner of a work matrix, and zeros to the rest.
    pub fn place(&mut self, work: View, value: NodeId, [rows, cols]: [usize; 2]) {
        self.write(work.block(0..rows, 0..cols), value);
        self.clear_beyond(work, [rows, cols]);
    }

    pub fn clear_beyond(&mut self, work: View, [rows, cols]: [usize; 2]) {
        let [_, all_rows, all_cols] = sides(work.shape);
        self.fill(work.block(0..all_rows, cols..all_cols), 0.0);
        self.fill(work.block(rows..all_rows, 0..cols), 0.0);
    }

    /// A work matrix for right sides. A vector is not padded, so that its products stay sweeps.
    pub fn work_for_sides(&mut self, elem: Elem, [members, rows, cols]: [usize; 3]) -> View {
        self.work(
            elem,
            [members, rows, if cols == 1 { 1 } else { padded(cols) }],
        )
    }

    /// The product of two blocks. With one column it is a vector.
    pub fn product(&mut self, a: View, b: View, cells: Cells) -> NodeId {
        let (out, [members, rows, _], cols) = (&mut self.out, sides(a.shape), sides(b.shape)[2]);
        let left = out.load(a);
        if cols > 1 {
            let right = out.load(b);
            return out.push(
                Expr::Product(left, right, cells),
                a.elem,
                blocks::shape([members, rows, cols]),
            );
        }
        let (vector, last) = (out.load(b.column()), a.shape.rank() - 1);
        let right = out.broadcast(
            vector,
            &PerAxis::from_iter((0..last - 1).chain([last])),
            a.shape,
        );
        let terms = out.binary(Binary::Mul, left, right);
        out.reduce(Reduction::Sum, terms, last, Span::Whole)
    }

    /// `target -= a * b`.
    pub fn subtract(&mut self, target: View, a: View, b: View, cells: Cells) {
        let product = self.product(a, b, cells);
        let target = target.like(self.out[product].shape);
        let old = self.out.load(target);
        let new = self.out.binary(Binary::Sub, old, product);
        self.assign(target, new);
    }

    /// What one kernel makes of blocks, in the shape of the right sides or else of the matrix.
    pub fn panel(&mut self, panel: Panel<View>) -> NodeId {
        let View { elem, shape, .. } = panel.right.unwrap_or(panel.matrix);
        let panel = panel.map(|view| self.out.load(view));
        self.out.push(Expr::Panel(panel), elem, shape)
    }

    /// The code under which this statement reports a defect of a batch with so many pivots each.
    pub fn code(&mut self, defect: Defect, batch: Shape, count: usize) -> NodeId {
        let batch = batch.extents();
        let suspect = Suspect::new(
            &self.text,
            Some(Pivots {
                defect,
                batch,
                count,
            }),
        );
        let code = self.out.size(Elem::U64, suspect.code.into());
        if !self.outline.suspects.contains(&suspect) {
            self.outline.suspects.push(suspect);
        }
        code
    }

    /// Reports the first pivot for which a mask holds, unless the device has a fault already.
    pub fn report(&mut self, is_bad: NodeId, defect: Defect, batch: Shape) {
        let shape = self.out[is_bad].shape;
        let (last, count) = (shape.rank() - 1, shape.extents()[shape.rank() - 1]);
        let (code, out) = (self.code(defect, batch, count), &mut self.out);
        let mut position = out.position(Position::of(last), shape);
        if last > 0 {
            let before = out.position(
                Position {
                    step: count,
                    ..Position::of(0)
                },
                shape,
            );
            position = out.binary(Binary::Add, before, position);
        }
        let none = out.integer(Elem::U64, -1);
        let positions = out.select(is_bad, position, none);
        let first = out.reduce(Reduction::Min, positions, 0, Span::Whole);
        let (old, new) = (
            out.load(fault::word()),
            out.binary(Binary::Add, code, first),
        );
        let (is_found, is_clear) = (
            out.binary(Binary::Ne, first, none),
            out.with_constant(Binary::Eq, old, 0.0),
        );
        let reports = out.binary(Binary::And, is_found, is_clear);
        let word = out.select(reports, new, old);
        self.assign(fault::word(), word);
    }
}
