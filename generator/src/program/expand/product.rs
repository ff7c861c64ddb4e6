//! Finds matrix products among sums, however they are spelt.

use std::cmp::Reverse;

use super::sliding::{Sliding, picked};
use super::symmetry::halving_pays;
use crate::program::build::Builder;
use crate::program::shape::PerAxis;
use crate::program::shape::places;
use crate::program::unfolding::{Form, Unfolding};
use crate::program::{Cells, Expr, Node, NodeId, Reduction, Span};
use crate::{Binary, Shape, Target};

/// A batch of products with fewer cells each than this runs as a plain sum, since each member
/// would leave most of a tile empty.
const LEAST_BATCHED_CELLS: usize = 256;

/// The side of a large tile of a product.
const TILE: usize = 128;

/// A side of a product that is this long wastes little of its last tile, and is merged no further.
const LONG_SIDE: usize = 8 * TILE;

/// A convolution with fewer filters than this is a plain sum if its window is no larger than
/// [`SMALL_WINDOW`], since that is unrolled and shares its loads.
const LEAST_FILTERS: usize = 8;
const SMALL_WINDOW: usize = 64;

/// One of the two factors of a sum's terms.
struct Factor {
    value: NodeId,
    /// The axis of the terms along which each of its own lies.
    axes: PerAxis,
    /// The axes of the terms that are merged into its side of the product.
    side: PerAxis,
    /// Where its elements lie, by the indices of the terms, if it is read without being stored.
    sliding: Option<Sliding>,
}

/// The terms of a sum of products.
struct Terms {
    extents: PerAxis,
    /// The axes that are summed, in the order in which they are merged.
    depth: PerAxis,
}

impl Terms {
    fn shape(&self, axes: &[usize]) -> Shape {
        axes.iter().map(|&axis| self.extents[axis]).collect()
    }

    fn count(&self, axes: &[usize]) -> usize {
        self.shape(axes).count()
    }

    /// The shape of a batch of matrices, whose rows and columns each merge some axes.
    fn matrices(&self, batch: &[usize], sides: [PerAxis; 2]) -> Shape {
        let sides = sides.map(|axes| self.count(&axes));
        self.shape(batch)
            .extents()
            .into_iter()
            .chain(sides)
            .collect()
    }
}

impl Builder {
    /// Builds a sum as a product, if it sums axes that two factors share, each of which also has an
    /// axis that the other lacks. The result's other axes are a batch.
    pub(super) fn matrix_product(&mut self, node: &Node, target: &Target) -> Option<NodeId> {
        let Expr::Reduce {
            op: Reduction::Sum,
            terms,
            span: Span::Whole | Span::Chained | Span::Bracketed,
        } = node.expr
        else {
            return None;
        };
        let Expr::Binary(Binary::Mul, a, b) = self[terms].expr else {
            return None;
        };
        let (&Expr::Broadcast(a, a_axes), &Expr::Broadcast(b, b_axes)) =
            (&self[a].expr, &self[b].expr)
        else {
            return None;
        };
        let (extents, kept) = (self[terms].shape.extents(), node.shape.rank());
        let depth = PerAxis::from_iter(kept..extents.len());
        let is_shared = |axis| a_axes.contains(axis) && b_axes.contains(axis);
        if !depth.iter().all(is_shared) {
            return None;
        }
        let mut terms = Terms { extents, depth };
        let mut factors = [
            self.factor(&terms, a, a_axes, b_axes)?,
            self.factor(&terms, b, b_axes, a_axes)?,
        ];
        self.order_depth(&mut terms, &factors);
        factors.sort_by_key(|factor| factor.side[factor.side.len() - 1]);
        split_batch(&terms, &mut factors);

        let [rows, cols] = factors.each_ref().map(|factor| factor.side);
        let batch = PerAxis::from_iter(
            (0..kept).filter(|axis| !rows.contains(axis) && !cols.contains(axis)),
        );
        let order = [&batch[..], &rows, &cols].concat();
        if !batch.is_empty() && terms.count(&order[batch.len()..]) < LEAST_BATCHED_CELLS {
            return None;
        }
        let is_thin = terms.count(&rows).min(terms.count(&cols)) < LEAST_FILTERS
            && terms.count(&terms.depth) <= SMALL_WINDOW;
        let is_unsteady = |sliding: &Sliding| !batch.iter().all(|&axis| sliding.is_steady(axis));
        let mut slidings = factors.iter().filter_map(|factor| factor.sliding.as_ref());
        if slidings.any(|sliding| is_thin || is_unsteady(sliding)) {
            return None;
        }

        let [a, b] = factors;
        let only_lower = a.sliding.is_none()
            && rows.len() + cols.len() == 2
            && halving_pays(
                target,
                node.elem,
                terms.count(&rows),
                terms.count(&terms.depth),
            )
            && self.are_mirrored([(a.value, a.axes), (b.value, b.axes)], [rows[0], cols[0]]);
        let left = self.matrices(&terms, a, &batch, [rows, terms.depth])?;
        let right = self.matrices(&terms, b, &batch, [terms.depth, cols])?;
        let product = Expr::Product(
            left,
            right,
            Cells {
                row_axes: rows.len(),
                only_lower,
            },
        );
        let mut product = self.push(product, node.elem, terms.shape(&order));
        if only_lower {
            product = self.symmetric(product);
        }
        Some(self.broadcast(product, &order, node.shape))
    }

    /// Decides how a factor is read, and which axes its side of the product merges. `None` if it has
    /// no axis of its own, or would have to be unfolded in memory.
    fn factor(
        &mut self,
        terms: &Terms,
        value: NodeId,
        axes: PerAxis,
        others: PerAxis,
    ) -> Option<Factor> {
        let mut own = PerAxis::from_iter(axes.into_iter().filter(|axis| !others.contains(axis)));
        own.sort();
        let (&innermost, is_deep) = (own.last()?, terms.depth.len() > 1);
        let side = match is_deep {
            true => own,
            false => self.even_side(terms, value, axes, own),
        };
        let (slides, len) = (self.slides(value), terms.count(&side));
        let is_short = len < TILE && terms.count(&own) >= len.max(1) * LONG_SIDE / TILE;
        let is_memory = matches!(self[value].expr, Expr::Load(_));
        let rank = terms.extents.len();
        let count = self[value].shape.count();
        let sliding = (slides || is_short && is_memory)
            .then(|| self.sliding(value)?.at(&picked(&axes, rank), rank))
            .flatten()
            // A matrix that only has a border is better copied, for the templates that need strides.
            .filter(|it| is_deep || is_short || count / 2 >= self[it.source].shape.count())
            .map(|sliding| self.with_runs(sliding, innermost, &terms.depth));
        if slides && is_deep && sliding.is_none() {
            return None;
        }
        let side = if sliding.is_some() { own } else { side };
        Some(Factor {
            value,
            axes,
            side,
            sliding,
        })
    }

    /// The longest side that needs no copy: one of a factor's own axes, with as many of those just
    /// before it as step evenly with it, until it is long. The rest are left to the batch, along which
    /// the work after the product may have any strides.
    fn even_side(&self, terms: &Terms, value: NodeId, axes: PerAxis, own: PerAxis) -> PerAxis {
        let strides = self.strides_of(value);
        let stride = |axis: usize| strides[places(&[axis], &axes)[0]];
        let is_stored = !matches!(self[value].expr, Expr::Load(_));
        let ending_at = |last: usize| {
            let mut side = PerAxis::from_iter([last]);
            while let Some(before) = side[0].checked_sub(1).filter(|axis| own.contains(axis)) {
                let is_even = is_stored
                    || stride(side[0]).checked_mul(terms.extents[side[0]]) == Some(stride(before));
                if !is_even || terms.count(&side) >= LONG_SIDE {
                    break;
                }
                side.insert(0, before);
            }
            side
        };
        let sides = own.into_iter().map(ending_at);
        sides
            .max_by_key(|side| terms.count(side))
            .expect("it has an axis")
    }

    /// Merges the summed axes in the order in which the memory of the larger factor has them.
    fn order_depth(&self, terms: &mut Terms, [a, b]: &[Factor; 2]) {
        let size = |factor: &&Factor| (factor.sliding.is_some(), self[factor.value].shape.count());
        let larger = std::cmp::max_by_key(a, b, size);
        match (&larger.sliding, &self[larger.value].expr) {
            (Some(sliding), _) => terms
                .depth
                .sort_by_key(|&axis| Reverse(self.distance(sliding, axis))),
            (None, Expr::Load(view)) => {
                terms
                    .depth
                    .sort_by_key(|&axis| Reverse(view.strides[places(&[axis], &larger.axes)[0]]));
            }
            (None, _) => {}
        }
    }

    /// A factor of 16-bit floats is rounded to its type. If it is reshaped from a computed value, this has that
    /// stored so, in place of a wider copy and a pass to round it.
    fn rounded_early(&mut self, factor: NodeId) -> NodeId {
        let Node { elem, shape, .. } = self[factor];
        match self[factor].expr {
            Expr::Reshape(source)
                if elem.is_half()
                    && !matches!(self[source].expr, Expr::Load(_) | Expr::Cast(_)) =>
            {
                let rounded = self.cast(source, elem);
                self.reshape(rounded, shape)
            }
            _ => factor,
        }
    }

    /// A factor as a batch of matrices, whose rows and columns merge these axes of the terms.
    fn matrices(
        &mut self,
        terms: &Terms,
        factor: Factor,
        batch: &[usize],
        sides: [PerAxis; 2],
    ) -> Option<NodeId> {
        let (order, whole) = (
            [batch, &sides[0], &sides[1]].concat(),
            terms.matrices(batch, sides),
        );
        if let Some(sliding) = factor.sliding {
            let form = |axis: usize| match order.iter().position(|&known| known == axis) {
                Some(place) => Form::index(place, order.len()),
                None => Form::constant(0, order.len()),
            };
            let forms: Vec<_> = (0..terms.extents.len()).map(form).collect();
            let Sliding {
                source,
                subscripts,
                borders,
            } = sliding.at(&forms, order.len())?;
            let extents = sides.map(|axes| terms.shape(&axes).extents());
            let unfolding = Unfolding {
                extents,
                subscripts,
                borders,
            };
            return Some(self.push(
                Expr::Unfolded(source, unfolding.into()),
                self[source].elem,
                whole,
            ));
        }
        // It is merged before it is repeated, so that a copy is no larger than it is.
        let own = PerAxis::from_iter(
            order
                .iter()
                .copied()
                .filter(|axis| factor.axes.contains(axis)),
        );
        let value = self.rounded_early(factor.value);
        let sorted = self.broadcast(value, &places(&factor.axes, &own), terms.shape(&own));
        let leading = &own[..own.len() - sides[0].len() - sides[1].len()];
        let Node { elem, shape, .. } = self[sorted];
        let matrices = terms.matrices(leading, sides);
        let is_stored = shape != matrices && !matches!(self[sorted].expr, Expr::Load(_));
        // A factor is rounded to its type, so its copy need not be wider.
        let rounded = if is_stored {
            self.cast(sorted, elem)
        } else {
            sorted
        };
        let merged = self.reshape(rounded, matrices);
        let mut laid = places(leading, &order);
        laid.extend([batch.len(), batch.len() + 1]);
        Some(self.broadcast(merged, &laid, whole))
    }
}

/// Where the rows' axes come among those of the columns, as filters do between images and pixels, the
/// result would have to be permuted afterwards. This leaves the axes before the rows to the batch
/// instead, if those after them fill their tiles well.
fn split_batch(terms: &Terms, [rows, cols]: &mut [Factor; 2]) {
    let (before, after) = cols
        .side
        .split_at(cols.side.partition_point(|&axis| axis < rows.side[0]));
    let is_steady = |sliding: &Sliding| before.iter().all(|&axis| sliding.is_steady(axis));
    let len = terms.count(after);
    let wasted = len.div_ceil(TILE).saturating_mul(TILE) - len;
    if cols.sliding.as_ref().is_some_and(is_steady) && wasted <= len / 6 {
        cols.side = after.iter().copied().collect();
    }
}
