//! Works out the [`Dependences`] of each region of a function: a loop without the loops inside it,
//! or the code outside every loop.

mod chains;
mod graph;
mod liveness;
mod region;
mod waits;

pub(super) use self::graph::{Effect, Graph};
use self::region::Region;
use crate::Dependences;
use crate::loops::Forest;

/// Each region, as the index of its loop or `None`, with its dependences.
pub(super) fn analyse(graph: &Graph, forest: &Forest) -> Vec<(Option<usize>, Dependences)> {
    let peaks = liveness::peak_bytes(graph);
    let mut chains = chains::Chains::new(graph);
    let mut waits = waits::Waits::new(graph);
    let measure = |region: Region| {
        let (shortest_path, longest_path) = region.path_lengths(graph);
        let (load_waits, batch_bytes) = waits.measure(&region);
        let guarded = region
            .guarded_blocks()
            .flat_map(|block| graph.nodes_of(block));
        let found = Dependences {
            critical_path: chains.critical(&region),
            carried_path: chains.carried(&region),
            load_waits,
            batch_bytes,
            live_bytes: region.blocks().map(|block| peaks[block]).max().unwrap_or(0),
            shortest_path,
            longest_path,
            guarded_loads: guarded.map(|node| graph.nodes[node].effect.loads).sum(),
        };
        (region.place, found)
    };
    Region::all(graph, forest)
        .into_iter()
        .map(measure)
        .collect()
}
