//! Groups global loads into the waits that they share.
//!
//! Waits are numbered from 1 along each path. A compiler moves a load up within its block, so a
//! load joins the earliest wait that its address, the barriers and the stores before it allow. It
//! does not leave its block, so it cannot join a wait that an earlier block has sat through.

use std::collections::BTreeMap;

use super::Graph;
use super::graph::Root;
use super::region::Region;

/// How far a path has come.
#[derive(Clone, Default)]
struct Progress {
    /// The last wait that no more loads can join.
    closed: u64,
    /// The last wait that any load has joined.
    issued: u64,
    /// The bytes in each wait that is still open.
    batches: BTreeMap<u64, u64>,
    /// What `issued` was at the latest store to each root.
    stores: BTreeMap<Root, u64>,
}

impl Progress {
    /// Takes the worse of two paths.
    fn join(&mut self, other: &Self) {
        self.closed = self.closed.max(other.closed);
        self.issued = self.issued.max(other.issued);
        join_maps(&mut self.batches, &other.batches);
        join_maps(&mut self.stores, &other.stores);
    }

    fn close(&mut self, wait: u64) {
        self.closed = self.closed.max(wait);
        self.batches.retain(|&wait, _| wait > self.closed);
        self.stores.retain(|_, wait| *wait > self.closed);
    }

    /// Adds a load whose address is known after the wait `address`. Returns the wait that it joins.
    fn load(&mut self, root: Root, bytes: u64, address: u64) -> u64 {
        let stores = self.stores.iter().filter(|store| store.0.may_alias(root));
        let wait = 1 + stores.fold(self.closed.max(address), |wait, store| wait.max(*store.1));
        self.issued = self.issued.max(wait);
        let batch = self.batches.entry(wait).or_default();
        *batch = batch.saturating_add(bytes);
        wait
    }
}

fn join_maps<K: Copy + Ord>(into: &mut BTreeMap<K, u64>, from: &BTreeMap<K, u64>) {
    for (&key, &value) in from {
        let entry = into.entry(key).or_default();
        *entry = value.max(*entry);
    }
}

pub(super) struct Waits<'g> {
    graph: &'g Graph,
    /// For each node, the wait in its own region after which its value is known, or 0.
    ready: Vec<u64>,
}

impl<'g> Waits<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            ready: vec![0; graph.nodes.len()],
        }
    }

    /// The most waits on any path, and the most bytes in any wait.
    pub fn measure(&mut self, region: &Region) -> (u64, u64) {
        let mut after: Vec<Progress> = Vec::with_capacity(region.steps.len());
        let (mut waits, mut bytes) = (0, 0);
        for step in &region.steps {
            let mut progress = Progress::default();
            for &from in &step.predecessors {
                progress.join(&after[from]);
            }
            match step.block {
                Some(block) => bytes = bytes.max(self.run(block, region, &mut progress)),
                None => progress.close(progress.issued),
            }
            waits = waits.max(progress.issued);
            after.push(progress);
        }
        (waits, bytes)
    }

    /// Takes `progress` through `block`. Returns the most bytes in a wait that its loads joined.
    fn run(&mut self, block: usize, region: &Region, progress: &mut Progress) -> u64 {
        let graph = self.graph;
        let (mut used, mut bytes) = (0, 0);
        for index in graph.nodes_of(block) {
            let node = &graph.nodes[index];
            let inputs = graph.local_inputs(index, region.places);
            let mut ready = inputs.map(|input| self.ready[input]).max().unwrap_or(0);
            if node.cost > 0 {
                used = used.max(ready);
            }
            if node.effect.loads > 0 {
                ready = progress.load(graph.accessed(index), node.effect.load_bytes, ready);
                bytes = bytes.max(progress.batches[&ready]);
            }
            if node.effect.stores {
                // A copy has no value: it uses what it has loaded itself.
                used = used.max(if node.bytes == 0 { ready } else { 0 });
                progress
                    .stores
                    .insert(graph.accessed(index), progress.issued);
            }
            if node.effect.orders {
                progress.close(progress.issued);
            }
            self.ready[index] = ready;
        }
        progress.close(used);
        bytes
    }
}
