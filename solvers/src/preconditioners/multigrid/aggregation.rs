//! Groups a level's nodes into aggregates, along its strong connections.

use rayon::prelude::*;
use vcl::Csr;

use crate::entries::{self, each_row, row};
use crate::error::Result;
use crate::real::Real;

/// A connection is strong if, scaled by the diagonal, it is at least this share of its row's
/// strongest.
const STRONG: f64 = 0.1;

/// Stands for the aggregate of a node that has no connection, which the smoother solves alone.
const NONE: u32 = u32::MAX;

/// Runs of consecutive unknowns that must stay together.
pub(super) enum Nodes {
    /// Each unknown is one.
    Single,
    /// Where each starts, and then where the last ends.
    Runs(Vec<usize>),
}

/// Tells strong connections from weak ones.
pub(super) struct Strength {
    /// For each node, the reciprocal of its diagonal's root, and the least strong connection.
    scales: Vec<f64>,
    thresholds: Vec<f64>,
}

impl Strength {
    fn of<T: Real>(graph: &Csr<T>, diagonal: &[f64]) -> Self {
        let scales: Vec<_> = diagonal
            .par_iter()
            .map(|value| value.abs().sqrt().recip())
            .collect();
        let threshold = |i: usize| {
            let others = row(graph, i).filter(|&(j, _)| j != i);
            STRONG * others.fold(0f64, |most, (j, value)| most.max(value.abs() * scales[j]))
        };
        let thresholds = each_row(graph.rows()).map(threshold).collect();
        Self { scales, thresholds }
    }

    #[inline]
    pub fn is_strong(&self, i: usize, j: usize, value: f64) -> bool {
        j != i && value.abs() * self.scales[j] > self.thresholds[i]
    }
}

pub(super) struct Aggregates {
    pub count: usize,
    /// That of each unknown.
    members: Vec<u32>,
    /// That of the matrix's own entries, if each unknown is a node.
    pub strength: Option<Strength>,
}

impl Aggregates {
    pub fn of<T: Real>(a: &Csr<T>, diagonal: &[f64], nodes: &Nodes) -> Result<Self> {
        let Nodes::Runs(starts) = nodes else {
            let strength = Strength::of(a, diagonal);
            let (count, members) = aggregate(a, &strength);
            return Ok(Self {
                count,
                members,
                strength: Some(strength),
            });
        };
        let runs = starts.windows(2).enumerate();
        let node_of: Vec<_> = runs
            .flat_map(|(node, run)| std::iter::repeat_n(node, run[1] - run[0]))
            .collect();
        // Two nodes are connected by the sum of their block's magnitudes, scaled by the diagonal.
        let roots: Vec<_> = diagonal
            .par_iter()
            .map(|value| value.abs().sqrt())
            .collect();
        let graph = Csr::<f32>::from_rows(starts.len() - 1, starts.len() - 1, |node, entries| {
            for i in starts[node]..starts[node + 1] {
                entries.extend(
                    row(a, i).map(|(j, value)| (node_of[j], value.abs() / (roots[i] * roots[j]))),
                );
            }
        })?;
        let (count, members) = aggregate(&graph, &Strength::of(&graph, &entries::diagonal(&graph)));
        let members = node_of.into_iter().map(|node| members[node]).collect();
        Ok(Self {
            count,
            members,
            strength: None,
        })
    }

    #[inline]
    pub fn of_unknown(&self, i: usize) -> Option<usize> {
        (self.members[i] != NONE).then_some(self.members[i] as usize)
    }
}

/// The number of aggregates, and that of each node.
///
/// A node whose neighbours are all free makes an aggregate with them. That pass is in order, since
/// on a mesh it then tiles the nodes evenly. Each node that is left joins its strongest neighbour.
fn aggregate<T: Real>(graph: &Csr<T>, strength: &Strength) -> (usize, Vec<u32>) {
    let neighbours =
        |i: usize| row(graph, i).filter(move |&(j, value)| strength.is_strong(i, j, value));
    let (mut count, mut members) = (0, vec![NONE; graph.rows()]);
    for i in 0..graph.rows() {
        if members[i] == NONE
            && neighbours(i).all(|(j, _)| members[j] == NONE)
            && neighbours(i).next().is_some()
        {
            neighbours(i).for_each(|(j, _)| members[j] = count);
            (members[i], count) = (count, count + 1);
        }
    }
    let join = |i: usize| {
        if members[i] != NONE {
            return members[i];
        }
        let placed = neighbours(i).filter(|&(j, _)| members[j] != NONE);
        let weighted = placed.map(|(j, value)| (value.abs() * strength.scales[j], members[j]));
        weighted
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map_or(NONE, |best| best.1)
    };
    (count as usize, each_row(graph.rows()).map(join).collect())
}
