//! A function's control-flow graph.

use std::collections::HashMap;

use super::{Block, Value};
use crate::loops::Forest;

/// A function's blocks, numbered from its entry, and their loops.
pub(crate) struct FlowGraph<'m> {
    pub blocks: Vec<Block<'m>>,
    pub numbers: HashMap<Block<'m>, usize>,
    pub forest: Forest,
}

impl<'m> FlowGraph<'m> {
    pub fn new(function: Value<'m>) -> Self {
        let blocks: Vec<_> = function.blocks().collect();
        let numbers: HashMap<_, _> = blocks.iter().copied().zip(0..).collect();
        let successors: Vec<_> = blocks
            .iter()
            .map(|block| block.successors().map(|next| numbers[&next]).collect())
            .collect();
        Self {
            forest: Forest::new(&successors),
            blocks,
            numbers,
        }
    }
}
