//! How many bytes of values are live at once.

use super::Graph;

/// A place where a value is read.
#[derive(Clone, Copy)]
struct Use {
    value: usize,
    user: usize,
    block: usize,
}

/// For each block, the most bytes that are live between two of its instructions.
pub(super) fn peak_bytes(graph: &Graph) -> Vec<u64> {
    let uses_by = |user| {
        graph.inputs_of(user).iter().map(move |input| Use {
            value: input.node,
            user,
            block: input.block,
        })
    };
    let mut uses: Vec<_> = (0..graph.nodes.len()).flat_map(uses_by).collect();
    uses.sort_by_key(|each| each.value);
    let mut ranges = Ranges {
        graph,
        entering: vec![0; graph.blocks.len()],
        changes: vec![0; graph.nodes.len()],
        live_in: vec![None; graph.blocks.len()],
        live_out: vec![None; graph.blocks.len()],
    };
    for uses in uses.chunk_by(|a, b| a.value == b.value) {
        ranges.add(uses[0].value, uses);
    }
    let peak = |(block, &entering): (usize, &i128)| {
        let (mut live, mut peak) = (entering, entering);
        for node in graph.nodes_of(block) {
            live += ranges.changes[node];
            peak = peak.max(live);
        }
        u64::try_from(peak).unwrap_or(u64::MAX)
    };
    ranges.entering.iter().enumerate().map(peak).collect()
}

/// The sum of the live ranges so far.
struct Ranges<'g> {
    graph: &'g Graph,
    /// The bytes that are live at the start of each block.
    entering: Vec<i128>,
    /// The bytes that each node makes, less those that it is the last to read.
    changes: Vec<i128>,
    /// For each block, the latest value found to be live at its start.
    live_in: Vec<Option<usize>>,
    /// The same at its end.
    live_out: Vec<Option<usize>>,
}

impl Ranges<'_> {
    /// Walks back from each of `uses`, which are in the order of their users, to the definition.
    fn add(&mut self, value: usize, uses: &[Use]) {
        let (nodes, mark) = (&self.graph.nodes, Some(value));
        let bytes = i128::from(nodes[value].bytes);
        self.changes[value] += bytes;
        let mut pending = Vec::new();
        for each in uses {
            if nodes[each.user].is_phi {
                self.live_out[each.block] = mark;
            }
            pending.push(each.block);
        }
        while let Some(block) = pending.pop() {
            if block != nodes[value].block && self.live_in[block].replace(value) != mark {
                self.entering[block] += bytes;
                for &from in &self.graph.blocks[block].predecessors {
                    self.live_out[from] = mark;
                    pending.push(from);
                }
            }
        }
        // Marking the block leaves its earlier uses out.
        for each in uses.iter().rev() {
            if self.live_out[each.block].replace(value) != mark {
                self.changes[each.user] -= bytes;
            }
        }
    }
}
