//! Finds whether a CPU can take neighbouring results of a window as one vector.

use crate::plan::nest::{Axis, Body, MergedIndex, Op, ValueId};
use crate::program::Reduction;
use crate::{Binary, Elem};

/// How a value changes from one result to the next along the last index.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pace {
    Still,
    /// It is a 64-bit integer that goes up by one.
    Unit,
    /// It is computed from elements that lie side by side.
    Vector,
    Other,
}

pub(super) struct Paces<'a> {
    body: &'a Body,
    /// The axis that the last index is part of.
    axis: Axis,
    values: Vec<Pace>,
}

impl<'a> Paces<'a> {
    pub fn of(body: &'a Body, (axis, last): (Axis, MergedIndex)) -> Self {
        let mut paces = Self {
            body,
            axis,
            values: Vec::new(),
        };
        let indices = body
            .merged
            .iter()
            .flat_map(|it| it.indices.iter().flatten());
        for id in (0..body.values.len()).map(ValueId) {
            paces
                .values
                .push(match indices.clone().any(|index| index.value == Some(id)) {
                    true if last.value == Some(id) => Pace::Unit,
                    true => Pace::Still,
                    false => paces.derive(id),
                });
        }
        paces
    }

    fn derive(&self, id: ValueId) -> Pace {
        use Pace::{Other, Still, Unit, Vector};
        let (op, is_long) = (
            self.body[id].op,
            matches!(self.body[id].elem, Elem::I64 | Elem::U64),
        );
        let operands = Vec::from_iter(op.operands().into_iter().map(|id| self.values[id.0]));
        let pace = match (op, &operands[..]) {
            (Op::Position(axis), _) if axis == self.axis => Unit,
            (Op::Load(array), _) => self.access(array, None, None),
            (
                Op::Gather {
                    array,
                    offset,
                    guard,
                },
                _,
            ) => self.access(array, Some(offset), guard),
            (Op::Cast(..), [Unit]) if is_long => Unit,
            (Op::Binary(Binary::Add | Binary::Sub, ..), [Unit, Still])
            | (Op::Binary(Binary::Add, ..), [Still, Unit]) => Unit,
            (
                Op::Reduce {
                    op: Reduction::ArgMin | Reduction::ArgMax,
                    ..
                },
                _,
            ) => Other,
            (Op::Reduce { .. }, [Still | Vector]) => Vector,
            _ if operands.iter().all(|&pace| pace == Still) => Still,
            _ if operands.iter().all(|pace| matches!(pace, Still | Vector))
                && !matches!(op, Op::Check { .. }) =>
            {
                Vector
            }
            _ => Other,
        };
        if pace == Vector && is_long {
            Other
        } else {
            pace
        }
    }

    /// The pace of the elements that an access reaches.
    fn access(&self, array: usize, offset: Option<ValueId>, guard: Option<ValueId>) -> Pace {
        let (ty, merged) = (self.body.arrays[array], self.body.merged.as_ref());
        let is_still = merged.is_some_and(|it| it.is_still[array][self.axis as usize]);
        let [offset, guard] =
            [offset, guard].map(|id| id.map_or(Pace::Still, |id| self.values[id.0]));
        match (is_still, offset, guard) {
            (true, Pace::Still, Pace::Still) => Pace::Still,
            _ if ty.elem == Elem::Bool => Pace::Other,
            (true, Pace::Unit, Pace::Still) => Pace::Vector,
            (false, Pace::Still, Pace::Still) if ty.unit == Some(self.axis) => Pace::Vector,
            _ => Pace::Other,
        }
    }

    pub fn is_vector(&self, id: ValueId) -> bool {
        self.values[id.0] == Pace::Vector
    }

    /// Whether every store writes a vector that can be computed as one.
    pub fn allow_vectors(&self) -> bool {
        self.body.stores.iter().all(|store| {
            self.is_vector(store.value)
                && store.guard.is_none()
                && self.access(store.array, store.offset, None) == Pace::Vector
        })
    }
}
