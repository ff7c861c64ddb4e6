//! Keys that tell which accesses and branches the lanes of a warp would execute together.
//!
//! A key is a hash of an instruction and of the current trip of each loop around it. Every loop gets
//! a variable that holds the part of that hash which its instructions share.

use std::collections::HashMap;

use crate::dynamic::edit::Builder;
use crate::dynamic::lower::Item;
use crate::ir::{Block, FlowGraph, Opcode, Value};

/// Odd numbers with no pattern in their bits. The first is added for each trip, the second for each
/// instruction, and the third multiplies the hash on entry to an inner loop.
const TRIP: u64 = 0x9e37_79b9_7f4a_7c15;
const SITE: u64 = 0xbf58_476d_1ce4_e5b9;
const NEST: u64 = 0x94d0_49bb_1331_11eb;

pub struct Steps<'m> {
    /// For each block in a loop, the variable of its innermost loop.
    hashes: HashMap<Block<'m>, Value<'m>>,
    sites: u64,
}

impl<'m> Steps<'m> {
    /// Adds the loops' variables. The blocks must not be split while keys are still being made.
    pub fn new(item: &Item<'m>) -> Self {
        let graph = FlowGraph::new(item.function);
        let mut edges = vec![Vec::new(); graph.blocks.len()];
        for (from, block) in graph.blocks.iter().enumerate() {
            for next in block.successors() {
                edges[graph.numbers[&next]].push(from);
            }
        }
        let mut variables: Vec<Value<'m>> = Vec::new();
        for found in &graph.forest.loops {
            let header = graph.blocks[found.header];
            let b = item
                .editor
                .before(header.instructions().next().unwrap_or(header.end()));
            let hash = b.phi(b.int(64));
            let next = item.editor.before(header.start()).add(hash, b.word(TRIP));
            let first = found.parent.map_or(b.word(0), |parent| {
                let outer = graph.blocks[graph.forest.loops[parent].header];
                item.editor
                    .before(outer.end())
                    .mul(variables[parent], b.word(NEST))
            });
            for from in &edges[found.header] {
                let is_latch = found.latches.contains(from);
                hash.add_incoming(if is_latch { next } else { first }, graph.blocks[*from]);
            }
            variables.push(hash);
        }
        let innermost = graph.blocks.iter().zip(&graph.forest.innermost);
        Self {
            hashes: innermost
                .filter_map(|(block, place)| Some((*block, variables[(*place)?])))
                .collect(),
            sites: 0,
        }
    }

    /// The key of a new instruction at the builder's place.
    pub fn key(&mut self, b: &Builder<'m>) -> Value<'m> {
        self.sites += 1;
        let site = b.word(self.sites.wrapping_mul(SITE));
        match self.hashes.get(&b.current_block()) {
            Some(hash) => b.binary(Opcode::LLVMAdd, *hash, site),
            None => site,
        }
    }
}
