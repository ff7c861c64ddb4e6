//! Reads the shifted views of one operand, and its affine gathers, as gathers from a single array. The
//! `window` template then sees which of their elements are the same, and loads each once.

use std::cmp::Reverse;

use super::Lowering;
use crate::plan::access::{Access, Axes, Reach};
use crate::plan::draft::Draft;
use crate::plan::graph::Graph;
use crate::plan::nest::{Axis, Level, Op, Value, ValueId};
use crate::program::shape::{PerAxis, count};
use crate::{Binary, Elem, Family, Number, Shape, View};

/// Fewer views than this share too little to give up a plain sweep.
const LEAST_VIEWS: usize = 3;

/// Views that are further apart than this along an index do not meet in one patch.
const FARTHEST: i128 = 8;

/// An array, and how far it lies from the first of its kind along each index.
type Shifted = (usize, PerAxis<i64>);

impl Draft {
    /// Rewrites a large element-wise nest that has such arrays, and says whether it did. That leaves
    /// arrays and values that nothing uses.
    pub fn share_shifted_views(&mut self, graph: &Graph<'_>) -> bool {
        let runs_along_rows = |access: &Access| access.strides.last().is_some_and(|&it| it <= 1);
        let suits = self.body.family() == Family::Matrix
            && self.body.batch == 0
            && !self.body.is_step
            && count(&self.domain.extents) >= graph.limits.large
            && self.body.stores_at(Level::Cell).count() == self.body.stores.len()
            && self.accesses.iter().all(runs_along_rows);
        let kinds = if suits {
            self.shifted_views()
        } else {
            Vec::new()
        };
        if kinds.is_empty() {
            return false;
        }
        let (values, positions) = (
            std::mem::take(&mut self.body.values),
            std::mem::take(&mut self.positions),
        );
        let mut lowering = Lowering::of(self, graph, &[], graph.tasks[0].target);
        let mut shared = vec![None; lowering.draft.accesses.len()];
        for kind in &kinds {
            let array = lowering.draft.spanning(kind);
            for &(own, shift) in kind {
                shared[own] = Some((array, lowering.shifted_offset(own, shift)));
            }
        }
        let mut moved = Vec::<ValueId>::new();
        for Value { op, elem, level } in values {
            let op = op.map(|id| moved[id.0]);
            let (own, more, guard) = match op {
                Op::Load(array) => (shared[array], None, None),
                Op::Gather {
                    array,
                    offset,
                    guard,
                } => (shared[array], Some(offset), guard),
                _ => (None, None, None),
            };
            moved.push(match own {
                Some((array, offset)) => {
                    let offset =
                        more.map_or(offset, |more| lowering.binary(Binary::Add, offset, more));
                    lowering.value(
                        Op::Gather {
                            array,
                            offset,
                            guard,
                        },
                        elem,
                        Level::Cell,
                    )
                }
                None => lowering.value(op, elem, level),
            });
        }
        for (own, old) in self.positions.iter_mut().zip(positions) {
            *own = own.or(old.map(|id| moved[id.0]));
        }
        let moved = |id: ValueId| moved[id.0];
        for store in &mut self.body.stores {
            store.value = moved(store.value);
            (store.offset, store.guard) = (store.offset.map(moved), store.guard.map(moved));
        }
        true
    }

    /// Whether an array is only read, cell by cell, at places that depend on no data.
    fn is_read_steadily(&self, array: usize) -> bool {
        let body = &self.body;
        let mut reads = body
            .values
            .iter()
            .filter(|it| it.op.arrays().contains(&array));
        let is_steady = |read: &Value| {
            let mut sources = body
                .sources(read.op.operands())
                .into_iter()
                .zip(&body.values);
            read.level == Level::Cell
                && sources.all(|(is_used, it)| !is_used || it.op.arrays().is_empty())
        };
        let is_plain = matches!(
            self.accesses[array].reach,
            Reach::InPlace | Reach::Gathered(_)
        );
        is_plain && !body.writes(array) && reads.all(is_steady)
    }

    /// Each set of arrays that are near shifts of each other, in the order of their offsets.
    fn shifted_views(&self) -> Vec<Vec<Shifted>> {
        let mut arrays =
            Vec::from_iter((0..self.accesses.len()).filter(|&it| self.is_read_steadily(it)));
        arrays.sort_by_key(|&array| self.accesses[array].view.offset);
        let mut kinds = Vec::<Vec<Shifted>>::new();
        for array in arrays {
            let own = &self.accesses[array];
            let near = kinds
                .iter_mut()
                .find_map(|kind| Some((shift(&self.accesses[kind[0].0], own)?, kind)));
            match near {
                Some((shift, kind)) => kind.push((array, shift)),
                None => kinds.push(vec![(array, own.strides.iter().map(|_| 0).collect())]),
            }
        }
        // Whole rows that are shifted stay aligned, and a plain sweep reads them in wide accesses.
        let is_unaligned = |(_, shift): &Shifted| shift.last() != Some(&0);
        kinds.retain(|kind| {
            kind.len() >= LEAST_VIEWS && (self.body.is_indirect() || kind.iter().any(is_unaligned))
        });
        kinds
    }

    /// Adds an array that spans all of a set.
    fn spanning(&mut self, kind: &[Shifted]) -> usize {
        let views = kind.iter().map(|&(array, _)| self.accesses[array].view);
        let (first, last) = (
            self.accesses[kind[0].0].view,
            views.map(|view| view.last()).max(),
        );
        let len = last.expect("the set has arrays") + 1 - first.offset;
        let view = View {
            offset: first.offset,
            ..View::dense(first.storage, first.elem, Shape::Vector(len))
        };
        self.array(self.access(view, Axes::new(), Reach::Gathered(0)))
    }
}

/// The steps along each index that lead from one access to another, if they are few.
fn shift(from: &Access, to: &Access) -> Option<PerAxis<i64>> {
    let mut rest = to.view.offset as i128 - from.view.offset as i128;
    if from.view.storage != to.view.storage || to.view.shape.count() == 0 {
        return None;
    }
    let mut order =
        PerAxis::from_iter((0..to.strides.len()).filter(|&index| to.strides[index] > 0));
    order.sort_by_key(|&index: &usize| Reverse(to.strides[index]));
    let mut shift: PerAxis<i64> = to.strides.iter().map(|_| 0).collect();
    for index in order {
        let stride = to.strides[index] as i128;
        let steps = (rest + stride / 2).div_euclid(stride);
        shift[index] = (steps.abs() <= FARTHEST).then_some(steps as i64)?;
        rest -= steps * stride;
    }
    (rest == 0).then_some(shift)
}

impl Lowering<'_> {
    /// What an array's shift and its even strides add to an offset in the array that spans it.
    fn shifted_offset(&mut self, array: usize, shift: PerAxis<i64>) -> ValueId {
        let (access, domain) = (self.draft.accesses[array], self.draft.domain);
        let constant = |it: &mut Self, steps: i64| {
            it.map(
                Op::Constant(Number::from_i128(Elem::U64, steps.into())),
                Elem::U64,
            )
        };
        let mut offset = constant(self, 0);
        for axis in Axis::BOTH {
            for index in domain
                .indices(axis)
                .filter(|&index| access.strides[index] > 0)
            {
                let mut steps = constant(self, shift[index]);
                if access.stride(&domain, axis).is_some() {
                    let position = self.position(index);
                    steps = self.binary(Binary::Add, position, steps);
                }
                let step = self.times(steps, access.strides[index]);
                offset = self.binary(Binary::Add, offset, step);
            }
        }
        offset
    }
}
