//! The cheapest order in which to multiply the factors of a term.
//!
//! Neighbours in the text are multiplied, and an index is summed as soon as all of its factors
//! have met. For a chain of matrices this is the classical search.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::term::Term;
use crate::program::shape::MAX_AXES;

/// The most factors whose best order is searched for, at a cubic cost.
const SEARCHED: usize = 16;

/// The product of some neighbouring factors, summed over the indices that no others have.
#[derive(Clone)]
pub(super) struct Partial {
    /// The positions in [`Order::partials`] of the two that it is made from; `None` for a factor.
    pub halves: Option<[usize; 2]>,
    /// Its indices, each with how many of its factors have it.
    pub indices: Rc<[(usize, usize)]>,
    /// The multiplications and stores that it takes in all.
    pub cost: f64,
    first: usize,
    last: usize,
    /// Whether it is element-wise work, which a matrix product must first store.
    computed: bool,
}

/// The factors of a term, then products of earlier entries. The last is the whole term.
pub(super) struct Order<'a> {
    term: &'a Term,
    /// For each index, how many factors have it. Those of the result are never complete.
    totals: Vec<usize>,
    /// Whether a computed factor of a matrix product is rounded to 16 bits.
    rounds: bool,
    pub partials: Vec<Partial>,
}

impl<'a> Order<'a> {
    /// `None` if every order needs too many axes, or a rounding that was not written.
    pub fn of(term: &'a Term, rounds: bool) -> Option<Self> {
        let mut totals = vec![usize::MAX; term.extents.len()];
        term.summed.iter().for_each(|&index| totals[index] = 0);
        let distinct = |factor: usize| BTreeSet::from_iter(term.indices_of(&term.factors[factor]));
        for index in (0..term.factors.len()).flat_map(distinct) {
            totals[index] = totals[index].saturating_add(1);
        }
        let mut order = Self {
            term,
            totals,
            rounds,
            partials: Vec::new(),
        };
        for (at, factor) in term.factors.iter().enumerate() {
            let indices: Vec<_> = distinct(at).into_iter().map(|index| (index, 1)).collect();
            let open = order.open(&indices);
            let sums = open.len() < indices.len();
            order.partials.push(Partial {
                halves: None,
                cost: if sums { order.size(&indices) } else { 0.0 },
                indices: open,
                first: at,
                last: at,
                computed: factor.computed && !sums,
            });
        }
        match term.factors.len() {
            ..=SEARCHED => order.search()?,
            _ => order.cheapest_first()?,
        }
        Some(order)
    }

    pub fn cost(&self) -> f64 {
        self.partials[self.partials.len() - 1].cost
    }

    fn size(&self, indices: &[(usize, usize)]) -> f64 {
        let extents = indices.iter().map(|&(index, _)| self.term.extents[index]);
        extents.map(|extent| extent as f64).product()
    }

    /// Those of some indices that cannot be summed yet.
    fn open(&self, indices: &[(usize, usize)]) -> Rc<[(usize, usize)]> {
        let open = |&(index, met): &(usize, usize)| met < self.totals[index];
        indices.iter().copied().filter(open).collect()
    }

    /// The product of two neighbours, if it is allowed.
    fn product(&self, halves: [usize; 2]) -> Option<Partial> {
        let [left, right] = halves.map(|half| &self.partials[half]);
        let mut all = left.indices.to_vec();
        for &(index, met) in right.indices.iter() {
            match all.iter_mut().find(|(known, _)| *known == index) {
                Some((_, known)) => *known += met,
                None => all.push((index, met)),
            }
        }
        let indices = self.open(&all);
        let sums = indices.len() < all.len();
        let of_matrices = sums && left.indices.len().max(right.indices.len()) < all.len();
        let mut cost = left.cost + right.cost + self.size(&all);
        for half in [left, right].into_iter().filter(|_| of_matrices) {
            // The text multiplies from the left, so only what starts there was written.
            if self.rounds && half.halves.is_some() && half.first > 0 {
                return None;
            }
            cost += f64::from(half.computed) * self.size(&half.indices);
        }
        (all.len() <= MAX_AXES).then_some(Partial {
            halves: Some(halves),
            indices,
            cost,
            first: left.first,
            last: right.last,
            computed: !sums,
        })
    }

    /// Finds the best order. Among equals, it is that of the text.
    fn search(&mut self) -> Option<()> {
        let count = self.partials.len();
        let mut best = [[None; SEARCHED]; SEARCHED];
        for last in 0..count {
            best[last][last] = Some(last);
            for first in (0..last).rev() {
                let split = |at: usize| self.product([best[first][at - 1]?, best[at][last]?]);
                let products = (first + 1..=last).rev().filter_map(split);
                if let Some(cheapest) = products.min_by(|a, b| a.cost.total_cmp(&b.cost)) {
                    best[first][last] = Some(self.partials.len());
                    self.partials.push(cheapest);
                }
            }
        }
        best[0][count - 1].map(drop)
    }

    /// Makes the cheapest product of two neighbours, again and again.
    fn cheapest_first(&mut self) -> Option<()> {
        let count = self.partials.len();
        // The partial that now starts at each factor, and the one that ends at it.
        let (mut starting, mut ending): (Vec<_>, Vec<_>) = (0..count).map(|at| (at, at)).unzip();
        let mut used = vec![false; 2 * count];
        let offer = |order: &Self, halves: [usize; 2]| {
            let product = order.product(halves)?;
            let added = product.cost
                - halves
                    .map(|half| order.partials[half].cost)
                    .iter()
                    .sum::<f64>();
            Some((added.max(0.0).to_bits(), product.first, halves))
        };
        let mut offers: BTreeSet<_> = (1..count)
            .filter_map(|at| offer(self, [at - 1, at]))
            .collect();
        while self.partials.len() < 2 * count - 1 {
            let (.., halves) = offers.pop_first()?;
            if halves.iter().any(|&half| used[half]) {
                continue;
            }
            halves.iter().for_each(|&half| used[half] = true);
            let (product, at) = (self.product(halves)?, self.partials.len());
            let (first, last) = (product.first, product.last);
            self.partials.push(product);
            (starting[first], ending[last]) = (at, at);
            offers.extend(
                first
                    .checked_sub(1)
                    .and_then(|before| offer(self, [ending[before], at])),
            );
            offers.extend(
                starting
                    .get(last + 1)
                    .and_then(|&after| offer(self, [at, after])),
            );
        }
        Some(())
    }
}
