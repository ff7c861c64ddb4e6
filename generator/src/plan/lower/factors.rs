//! Lays the factors of a dense product along a draft's indices.

use super::Lowering;
use crate::View;
use crate::plan::access::{Access, Axes, Reach};
use crate::plan::nest::{Adjustment, Axis, Level, Op, Unfolded, UnfoldedIndex};
use crate::program::unfolding::{Form, Unfolding};
use crate::program::{Expr, NodeId};

/// Kernels count positions and coordinates below this in 32 bits, with room to run past an end.
const NARROW: i128 = 1 << 30;

impl Lowering<'_> {
    pub(super) fn product(&mut self, factors: [NodeId; 2]) -> Op {
        self.draft.depth = self.graph.nodes[factors[0].0].shape.as_matrix()[1];
        let [a, b] = [0, 1].map(|side| self.factor(side, factors[side]));
        Op::Product { a, b }
    }

    /// The array of the left factor, whose `side` is 0, or of the right.
    fn factor(&mut self, side: usize, id: NodeId) -> usize {
        let domain = self.draft.domain;
        let lines = Axis::BOTH.map(|axis| domain.indices(axis).end - 1);
        let axes = domain.batch().chain(lines).collect();
        if let Expr::Binary(op, matrix, line) = self.graph.nodes[id.0].expr {
            let factor = self.factor(side, matrix);
            let mut access = self.draft.access(self.view(line), axes, Reach::Factor);
            let moving =
                Vec::from_iter(lines.into_iter().filter(|&index| access.strides[index] > 0));
            access.level = self.draft.level(&moving);
            let array = self.draft.array(access);
            self.draft.body.adjustments[side].push(Adjustment { op, array });
            return factor;
        }
        let Expr::Unfolded(source, ref unfolding) = self.graph.nodes[id.0].expr else {
            let access = self.draft.access(self.view(id), axes, Reach::Factor);
            return self.draft.array(access);
        };
        let (view, batch) = (self.view(source), &domain.extents[domain.batch()]);
        let offset = offset(view, unfolding, batch.len());
        let mut access = self.draft.access(view, Axes::new(), Reach::Unfolded);
        for index in domain.batch().filter(|&index| batch[index] > 1) {
            access.strides[index] = offset.steps[index] as usize;
        }
        self.draft.unfolded[side] = Some(unfolded(unfolding, offset, batch, side));
        self.draft.array(Access {
            level: Level::Cell,
            ..access
        })
    }
}

/// The offset of each element from the start of a source that lies in this view.
fn offset(view: View, unfolding: &Unfolding, batch: usize) -> Form {
    let indices = batch + unfolding.extents[0].len() + unfolding.extents[1].len();
    let strides = Form {
        constant: 0,
        steps: view.axes().map(|(_, stride)| stride as i64).collect(),
    };
    let offset = strides.at(&unfolding.subscripts, indices);
    offset.expect("the subscripts stay near their source")
}

fn unfolded(unfolding: &Unfolding, offset: Form, batch: &[usize], side: usize) -> Unfolded<i64> {
    let borders = unfolding.borders.iter();
    let forms: Vec<_> = [&offset]
        .into_iter()
        .chain(borders.clone().map(|(form, _)| form))
        .collect();
    let [rows, cols] = &unfolding.extents;
    let extents = [batch, rows, cols].concat();
    let index = |at: usize| UnfoldedIndex {
        extent: extents[at] as i64,
        steps: forms.iter().map(|form| form.steps[at]).collect(),
    };
    let middle = batch.len() + rows.len();
    let mut indices = [batch.len()..middle, middle..extents.len()]
        .map(|range| joined(range.rev().map(index), forms.len()));
    // The right factor's rows are its depth.
    indices.rotate_left(side);
    let counts = [rows, cols].map(|extents| {
        extents
            .iter()
            .fold(1, |count: i128, &it| count.saturating_mul(it as i128))
    });
    let ends = forms.iter().flat_map(|form| form.range(&extents));
    let mut numbers = ends
        .chain(counts)
        .chain(borders.clone().map(|&(_, extent)| extent as i128));
    Unfolded {
        origin: forms.iter().map(|form| form.constant).collect(),
        indices,
        borders: borders.map(|&(_, extent)| extent as i64).collect(),
        is_wide: numbers.any(|number| number.abs() >= NARROW),
    }
}

/// The fewest indices that step as these do, innermost first, since each costs a division.
fn joined(
    indices: impl Iterator<Item = UnfoldedIndex<i64>>,
    coordinates: usize,
) -> Vec<UnfoldedIndex<i64>> {
    let mut joined = Vec::<UnfoldedIndex<i64>>::new();
    for index in indices.filter(|index| index.extent > 1) {
        let continues = |inner: &&mut UnfoldedIndex<i64>| {
            let mut steps = inner.steps.iter().zip(&index.steps);
            steps.all(|(step, &outer)| step.checked_mul(inner.extent) == Some(outer))
        };
        match joined.last_mut().filter(continues) {
            Some(inner) => inner.extent = inner.extent.saturating_mul(index.extent),
            None => joined.push(index),
        }
    }
    if joined.is_empty() {
        joined.push(UnfoldedIndex {
            extent: 1,
            steps: vec![0; coordinates],
        });
    }
    joined
}
