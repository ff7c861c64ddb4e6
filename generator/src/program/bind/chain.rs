//! Regroups a chain of products by cost.

use super::build::Builder;
use crate::program::NodeId;

/// The longest chain of matrices whose best grouping is searched for, at a cubic cost.
const SEARCHED: usize = 16;

impl Builder {
    /// The product of factors that were written without parentheses, so hold at most one vector.
    pub fn chain(&mut self, factors: &[NodeId]) -> NodeId {
        let (scalars, arrays): (Vec<_>, Vec<_>) =
            factors.iter().partition(|&&id| self.shape(id).rank() == 0);
        if arrays.len() < 2 {
            return self.outward_from(0, factors);
        }
        let vector = arrays.iter().position(|&id| self.shape(id).rank() == 1);
        let product = match vector {
            Some(vector) => self.outward_from(vector, &arrays),
            None => self.matrices(&arrays),
        };
        if scalars.is_empty() {
            return product;
        }
        // Scaling comes last, where it fuses with the store of the product.
        let scale = self.outward_from(0, &scalars);
        self.product(scale, product)
    }

    /// Multiplies one factor by each of those before it, then by each of those after it.
    fn outward_from(&mut self, start: usize, factors: &[NodeId]) -> NodeId {
        let before = factors[..start].iter().rev();
        let left = before.fold(factors[start], |right, &left| self.product(left, right));
        let after = factors[start + 1..].iter();
        after.fold(left, |left, &right| self.product(left, right))
    }

    fn matrices(&mut self, factors: &[NodeId]) -> NodeId {
        // Factor `i` has `extents[i]` rows and `extents[i + 1]` columns.
        let rows = self.shape(factors[0]).extents()[0];
        let cols = factors.iter().map(|&id| self.shape(id).extents()[1]);
        let extents: Vec<_> = [rows].into_iter().chain(cols).collect();
        if factors.len() <= SEARCHED {
            return self.grouped(factors, &best_splits(&extents), 0, factors.len() - 1);
        }
        // Working outward from the narrowest extent costs at most twice the best.
        let narrowest = (0..extents.len()).min_by_key(|&at| extents[at]);
        match factors.split_at(narrowest.unwrap_or(0)) {
            ([], right) => self.outward_from(0, right),
            (left, []) => self.outward_from(left.len() - 1, left),
            (left, right) => {
                let left = self.outward_from(left.len() - 1, left);
                let right = self.outward_from(0, right);
                self.product(left, right)
            }
        }
    }

    fn grouped(
        &mut self,
        factors: &[NodeId],
        splits: &Splits,
        first: usize,
        last: usize,
    ) -> NodeId {
        if first == last {
            return factors[first];
        }
        let split = splits[first][last];
        let left = self.grouped(factors, splits, first, split - 1);
        let right = self.grouped(factors, splits, split, last);
        self.product(left, right)
    }
}

/// For the factors `first..=last`, the first factor of the right half.
type Splits = [[usize; SEARCHED]; SEARCHED];

/// The grouping with the fewest multiplications. Among equals, that of the text.
fn best_splits(extents: &[usize]) -> Splits {
    let mut costs = [[0.0; SEARCHED]; SEARCHED];
    let mut splits = [[0; SEARCHED]; SEARCHED];
    for last in 1..extents.len() - 1 {
        for first in (0..last).rev() {
            costs[first][last] = f64::INFINITY;
            for split in (first + 1..=last).rev() {
                let own: f64 = [first, split, last + 1]
                    .map(|at| extents[at] as f64)
                    .iter()
                    .product();
                let cost = costs[first][split - 1] + costs[split][last] + own;
                if cost < costs[first][last] {
                    (costs[first][last], splits[first][last]) = (cost, split);
                }
            }
        }
    }
    splits
}
