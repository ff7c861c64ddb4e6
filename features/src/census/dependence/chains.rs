//! The longest chains of instructions in which each uses the value of the one before.

use std::collections::BTreeMap;

use super::Graph;
use super::region::Region;

/// Each table has an entry for every node, which only the node's own region uses.
pub(super) struct Chains<'g> {
    graph: &'g Graph,
    /// The longest chain that ends with the node.
    depths: Vec<u64>,
    /// The [`bit`] of each `phi` in the header that the node depends on.
    sources: Vec<u64>,
}

/// Several `phi`s may share a bit, which only makes a search longer.
fn bit(phi: usize) -> u64 {
    1 << (phi % 64)
}

impl<'g> Chains<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            depths: vec![0; graph.nodes.len()],
            sources: vec![0; graph.nodes.len()],
        }
    }

    pub fn critical(&mut self, region: &Region) -> u64 {
        let graph = self.graph;
        let mut longest = 0;
        for node in region.blocks().flat_map(|block| graph.nodes_of(block)) {
            let inputs = graph.local_inputs(node, region.places);
            let before = inputs.map(|input| self.depths[input]).max();
            self.depths[node] = before.unwrap_or(0) + graph.nodes[node].cost;
            longest = longest.max(self.depths[node]);
        }
        longest
    }

    /// The longest chain from a `phi` in the header to the value that it takes on the next trip.
    pub fn carried(&mut self, region: &Region) -> u64 {
        let graph = self.graph;
        let Some(header) = region.place.and(region.blocks().next()) else {
            return 0;
        };
        let phis = graph
            .nodes_of(header)
            .filter(|&node| graph.nodes[node].is_phi);
        phis.clone().for_each(|phi| self.sources[phi] = bit(phi));
        for node in region.blocks().flat_map(|block| graph.nodes_of(block)) {
            for input in graph.local_inputs(node, region.places) {
                self.sources[node] |= self.sources[input];
            }
        }
        phis.map(|phi| self.cycle(phi, region)).max().unwrap_or(0)
    }

    /// Walks back from the next values of `phi`, latest node first, through those that use it.
    fn cycle(&self, phi: usize, region: &Region) -> u64 {
        let graph = self.graph;
        let next = graph.inputs_of(phi).iter().map(|input| input.node);
        let mut pending: BTreeMap<usize, u64> = next
            .filter(|&node| region.places[graph.nodes[node].block] == region.place)
            .map(|node| (node, 0))
            .collect();
        while let Some((node, after)) = pending.pop_last() {
            if node == phi {
                return after;
            }
            let inputs = graph.local_inputs(node, region.places);
            for input in inputs.filter(|&input| self.sources[input] & bit(phi) != 0) {
                let length = pending.entry(input).or_default();
                *length = (after + graph.nodes[node].cost).max(*length);
            }
        }
        0
    }
}
