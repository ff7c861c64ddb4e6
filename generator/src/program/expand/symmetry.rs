//! Finds the products of a value with its own transpose, of which one half is enough.

use crate::program::build::Builder;
use crate::program::laid::{Laid, resolved};
use crate::program::shape::PerAxis;
use crate::program::{Expr, NodeId};
use crate::target::MatrixUnits;
use crate::{Elem, Target, View};

/// A smaller product has too few tiles above its diagonal to skip.
const LEAST_SIDE: usize = 512;

/// A shallower one saves less than it costs to mirror the half.
const LEAST_DEPTH: usize = 1024;

/// The most pairs of nodes that are compared.
const COMPARED: usize = 64;

/// Whether a symmetric product of this size is faster as one half and a mirroring.
pub(super) fn halving_pays(target: &Target, elem: Elem, side: usize, depth: usize) -> bool {
    // Tensor cores are so fast on these types that the mirroring would cost about what is saved.
    let is_fast = target.capabilities.matrix_units > MatrixUnits::None
        && (elem.is_half() || elem == Elem::F32 && target.allows_tf32());
    side >= LEAST_SIDE && depth >= LEAST_DEPTH && !is_fast
}

impl Builder {
    /// Whether the second value is the first, with the second of two indices in place of the first.
    pub(super) fn are_mirrored(&self, [a, (b, places)]: [Laid; 2], [row, col]: [usize; 2]) -> bool {
        let renamed = places
            .iter()
            .map(|&index| if index == col { row } else { index });
        let mut pending = vec![[a, (b, renamed.collect())]];
        for _ in 0..COMPARED {
            let Some([a, b]) = pending
                .pop()
                .map(|pair| pair.map(|it| resolved(&self.nodes, it)))
            else {
                return true;
            };
            let (first, second) = (&self[a.0], &self[b.0]);
            let bare = |expr: &Expr| expr.map(|_| NodeId(0));
            let is_equal = match (&first.expr, &second.expr) {
                _ if a == b => true,
                _ if first.elem != second.elem => false,
                (Expr::Load(one), Expr::Load(other)) => {
                    let axes = |view: &View, places: PerAxis| {
                        let mut axes = Vec::from_iter(places.into_iter().zip(view.axes()));
                        axes.sort_unstable();
                        (view.storage, view.offset, axes)
                    };
                    first.statement == second.statement && axes(one, a.1) == axes(other, b.1)
                }
                (Expr::Constant(_) | Expr::Input(_), other) => first.expr == *other,
                (one, other) if one.is_element_wise() => {
                    let operands = first.expr.operands().into_iter().zip(other.operands());
                    pending.extend(operands.map(|(one, other)| [(one, a.1), (other, b.1)]));
                    bare(&first.expr) == bare(other)
                }
                _ => false,
            };
            if !is_equal {
                return false;
            }
        }
        false
    }
}
