//! A function's values as a graph of plain indices.

use std::collections::HashMap;
use std::ops::Range;

use crate::ir::{Block, Layout, Opcode, Value};
use crate::loops::Forest;

/// What one instruction does. Memory that cannot be traced is taken to be global.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::census) struct Effect {
    /// What it adds to the count of instructions.
    pub instructions: u64,
    /// Its loads from global memory.
    pub loads: u64,
    pub load_bytes: u64,
    /// Whether it writes global memory.
    pub stores: bool,
    /// Whether it is a barrier or a fence, which no load crosses.
    pub orders: bool,
}

/// What a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Root {
    /// The `noalias` parameter with this index.
    Restricted(usize),
    /// Other parameters, or variables.
    Plain,
    Unknown,
}

impl Root {
    pub fn may_alias(self, other: Self) -> bool {
        self == other || self == Self::Unknown || other == Self::Unknown
    }

    fn join(self, other: Self) -> Self {
        if self == other { self } else { Self::Unknown }
    }
}

/// A parameter or an instruction.
#[derive(Debug, Default)]
pub(super) struct Node {
    pub block: usize,
    /// The size of its value.
    pub bytes: u64,
    /// 1, or 0 if it only names or moves values.
    pub cost: u64,
    pub is_phi: bool,
    pub effect: Effect,
    /// Only pointers have one.
    root: Option<Root>,
    inputs: Range<usize>,
}

/// An operand that is not a constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Input {
    pub node: usize,
    /// The block in which it is read, which for a `phi` is the one that it comes from.
    pub block: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct BasicBlock {
    pub nodes: Range<usize>,
    pub instructions: u64,
    pub predecessors: Vec<usize>,
    pub returns: bool,
}

/// The reachable code of a function. A node comes after its inputs, except along a jump backwards.
///
/// A cast that changes no bit and a constant offset from a pointer take neither time nor a
/// register, so they have no node: their users read their operand.
pub(in crate::census) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) blocks: Vec<BasicBlock>,
    inputs: Vec<Input>,
}

impl Graph {
    /// `code` has the instructions of each block of `function`, and `numbers` the blocks' indices.
    pub fn new<'m>(
        function: Value<'m>,
        code: &[Vec<(Value<'m>, Effect)>],
        numbers: &HashMap<Block<'m>, usize>,
        forest: &Forest,
        layout: Layout,
    ) -> Self {
        let mut graph = Self {
            nodes: Vec::new(),
            blocks: vec![BasicBlock::default(); code.len()],
            inputs: Vec::new(),
        };
        let mut values = Vec::new();
        let mut nodes = HashMap::with_capacity(code.iter().map(Vec::len).sum());
        let parameters = function.parameters().map(|each| (each, Effect::default()));
        let mut parameters = Some(parameters);
        for &block in &forest.order {
            let first = values.len();
            let entry = parameters.take().into_iter().flatten();
            for (value, effect) in entry.chain(code[block].iter().copied()) {
                graph.blocks[block].instructions += effect.instructions;
                graph.blocks[block].returns = value.opcode() == Some(Opcode::LLVMRet);
                if !is_transparent(value) {
                    nodes.insert(value, values.len());
                    let node = Node::new(value, values.len(), block, effect, layout);
                    graph.nodes.push(node);
                    values.push(value);
                } else if let Some(&base) = value.operand(0).and_then(|base| nodes.get(&base)) {
                    nodes.insert(value, base);
                }
            }
            graph.blocks[block].nodes = first..values.len();
            graph.blocks[block].predecessors = forest.predecessors[block].clone();
        }
        graph.connect(&values, &nodes, numbers);
        graph.trace_roots(&values);
        graph
    }

    fn connect<'m>(
        &mut self,
        values: &[Value<'m>],
        nodes: &HashMap<Value<'m>, usize>,
        numbers: &HashMap<Block<'m>, usize>,
    ) {
        let input = |value, block: usize| {
            // Only an unreachable block has no node.
            let node = *nodes.get(&value)?;
            (!self.blocks[block].nodes.is_empty()).then_some(Input { node, block })
        };
        for (node, value) in self.nodes.iter_mut().zip(values) {
            let first = self.inputs.len();
            if node.is_phi {
                let read = |(each, from)| input(each, numbers[&from]);
                self.inputs.extend(value.incoming().filter_map(read));
            } else {
                let read = |each| input(each, node.block);
                self.inputs.extend(value.operands().filter_map(read));
            }
            node.inputs = first..self.inputs.len();
        }
    }

    /// Carries the roots of parameters to the pointers that are worked out from them.
    fn trace_roots(&mut self, values: &[Value]) {
        let derived: Vec<_> = (0..values.len())
            .filter(|&node| is_derived_pointer(values[node]))
            .collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in &derived {
                let root = self.joined_root(node);
                changed |= std::mem::replace(&mut self.nodes[node].root, root) != root;
            }
        }
    }

    fn joined_root(&self, node: usize) -> Option<Root> {
        let inputs = self.inputs_of(node).iter();
        inputs
            .filter_map(|input| self.nodes[input.node].root)
            .reduce(Root::join)
    }

    /// What the load or store `node` reaches.
    pub(super) fn accessed(&self, node: usize) -> Root {
        self.joined_root(node).unwrap_or(Root::Plain)
    }

    pub(super) fn nodes_of(&self, block: usize) -> Range<usize> {
        self.blocks[block].nodes.clone()
    }

    pub(super) fn inputs_of(&self, node: usize) -> &[Input] {
        &self.inputs[self.nodes[node].inputs.clone()]
    }

    /// The inputs of `node` that are made earlier in the same trip of its own region.
    pub(super) fn local_inputs<'g>(
        &'g self,
        node: usize,
        places: &'g [Option<usize>],
    ) -> impl Iterator<Item = usize> + 'g {
        let place = move |node: usize| places[self.nodes[node].block];
        let inputs = self.inputs_of(node).iter().map(|input| input.node);
        let first = match self.nodes[node].is_phi {
            true => self.blocks[self.nodes[node].block].nodes.start,
            false => node,
        };
        inputs.filter(move |&input| input < first && place(input) == place(node))
    }
}

impl Node {
    fn new(value: Value, index: usize, block: usize, effect: Effect, layout: Layout) -> Self {
        let is_pointer = value.ty().address_space().is_some();
        let root = (is_pointer && !is_derived_pointer(value)).then(|| match value.opcode() {
            None if value.has_attribute("noalias") => Root::Restricted(index),
            None | Some(Opcode::LLVMAlloca) => Root::Plain,
            Some(_) => Root::Unknown,
        });
        Self {
            block,
            bytes: layout.access_bytes(value.ty()),
            cost: u64::from(effect.instructions > 0 && !is_free(value)),
            is_phi: value.opcode() == Some(Opcode::LLVMPHI),
            effect,
            root,
            inputs: 0..0,
        }
    }
}

fn is_transparent(value: Value) -> bool {
    use Opcode::{LLVMAddrSpaceCast, LLVMBitCast, LLVMFreeze, LLVMGetElementPtr};
    match value.opcode() {
        Some(LLVMBitCast | LLVMAddrSpaceCast | LLVMFreeze) => true,
        Some(LLVMGetElementPtr) => value.operands().skip(1).all(|i| i.constant().is_some()),
        _ => false,
    }
}

fn is_free(value: Value) -> bool {
    use Opcode::*;
    matches!(
        value.opcode(),
        Some(
            LLVMPHI
                | LLVMAlloca
                | LLVMTrunc
                | LLVMPtrToInt
                | LLVMIntToPtr
                | LLVMExtractElement
                | LLVMInsertElement
                | LLVMShuffleVector
                | LLVMExtractValue
                | LLVMInsertValue
        )
    )
}

fn is_derived_pointer(value: Value) -> bool {
    use Opcode::{LLVMGetElementPtr, LLVMPHI, LLVMSelect};
    matches!(
        value.opcode(),
        Some(LLVMGetElementPtr | LLVMPHI | LLVMSelect)
    ) && value.ty().address_space().is_some()
}
