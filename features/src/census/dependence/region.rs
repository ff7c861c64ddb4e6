//! The control flow of one trip of a loop, or of the code outside loops, which has no cycle.

use super::Graph;
use crate::loops::Forest;

/// A block of a region, or a whole loop inside it.
#[derive(Debug, Default)]
pub(super) struct Step {
    /// `None` for a loop.
    pub block: Option<usize>,
    /// The earlier steps that jump here.
    pub predecessors: Vec<usize>,
    /// Whether it can return, or start the next trip.
    ends: bool,
}

pub(super) struct Region<'f> {
    /// The index of the loop, or `None` outside loops.
    pub place: Option<usize>,
    /// The place of every block in the function.
    pub places: &'f [Option<usize>],
    /// The first is the header or the entry.
    pub steps: Vec<Step>,
}

impl<'f> Region<'f> {
    /// The code outside loops, then each loop.
    pub fn all(graph: &Graph, forest: &'f Forest) -> Vec<Self> {
        let places = &forest.innermost;
        let new = |place| Self {
            place,
            places,
            steps: Vec::new(),
        };
        let loops = (0..forest.loops.len()).map(Some);
        let mut regions: Vec<_> = [None].into_iter().chain(loops).map(new).collect();
        let slot = |place: Option<usize>| place.map_or(0, |index| index + 1);
        let headed_by = |block: usize| places[block].filter(|&i| forest.loops[i].header == block);

        let mut block_steps = vec![0; places.len()];
        let mut loop_steps = vec![0; forest.loops.len()];
        for &block in &forest.order {
            if let Some(index) = headed_by(block) {
                let steps = &mut regions[slot(forest.loops[index].parent)].steps;
                loop_steps[index] = steps.len();
                steps.push(Step::default());
            }
            let steps = &mut regions[slot(places[block])].steps;
            block_steps[block] = steps.len();
            steps.push(Step {
                block: Some(block),
                predecessors: Vec::new(),
                ends: graph.blocks[block].returns,
            });
        }

        // The step of the region `place` that holds `block`, if any does.
        let step = |block: usize, place| {
            let (mut holder, mut step) = (places[block], block_steps[block]);
            while holder != place {
                (step, holder) = (loop_steps[holder?], forest.loops[holder?].parent);
            }
            Some(step)
        };
        for &block in &forest.order {
            for &from in &graph.blocks[block].predecessors {
                let (place, to) = match (headed_by(block), step(from, places[block])) {
                    (Some(index), Some(latch)) => {
                        regions[index + 1].steps[latch].ends = true;
                        continue;
                    }
                    (Some(index), None) => (forest.loops[index].parent, loop_steps[index]),
                    (None, _) => (places[block], block_steps[block]),
                };
                // A jump backwards here closes a cycle that is not a loop.
                let from = step(from, place).filter(|&from| from < to);
                regions[slot(place)].steps[to].predecessors.extend(from);
            }
        }
        regions
    }

    /// The region's own blocks, each after those that lead to it.
    pub fn blocks(&self) -> impl Iterator<Item = usize> {
        self.steps.iter().filter_map(|step| step.block)
    }

    /// The instructions on the shortest and the longest path, or zeros if no path ends.
    pub fn path_lengths(&self, graph: &Graph) -> (u64, u64) {
        let widen = |a: (u64, u64), b: (u64, u64)| (a.0.min(b.0), a.1.max(b.1));
        let mut lengths: Vec<(u64, u64)> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let own = step
                .block
                .map_or(0, |block| graph.blocks[block].instructions);
            let before = step.predecessors.iter().map(|&from| lengths[from]);
            let (shortest, longest) = before.reduce(widen).unwrap_or_default();
            lengths.push((shortest + own, longest + own));
        }
        let ends = self.steps.iter().zip(lengths).filter(|each| each.0.ends);
        ends.map(|each| each.1).reduce(widen).unwrap_or_default()
    }

    /// The blocks that some path avoids: those that a jump passes over, or that lead to no end.
    pub fn guarded_blocks(&self) -> impl Iterator<Item = usize> {
        let mut leads_to_end: Vec<_> = self.steps.iter().map(|step| step.ends).collect();
        // The earliest step that ends, or jumps to a step that has been seen.
        let mut earliest = leads_to_end.iter().position(|&ends| ends).unwrap_or(0);
        let steps = self.steps.iter().enumerate().rev();
        steps.filter_map(move |(index, step)| {
            let guarded = earliest < index || !leads_to_end[index];
            if leads_to_end[index] {
                for &from in &step.predecessors {
                    leads_to_end[from] = true;
                    earliest = earliest.min(from);
                }
            }
            step.block.filter(|_| guarded)
        })
    }
}
