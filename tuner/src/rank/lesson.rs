//! What one device's own timings add to a model that was fitted elsewhere.
//!
//! Boosting goes on from where the model's training stopped. So a timing corrects the predictions of
//! candidates with like features, whatever their statements.

use serde::{Deserialize, Serialize};
use vcl_generator::templates::workload::Engine;
use xxhash_rust::xxh3::xxh3_64;

use super::boost::Table;
use super::model::{Model, Node};
use super::view::CandidateView;
use crate::{Machine, Space, Tiers};

/// A space shows the memory's speed if it moves at least this many bytes.
const STREAMED_BYTES: f64 = 16e6;
/// The shares of a device's peak between which a good product's speed is taken to lie.
const PRODUCT_SHARES: [f64; 2] = [0.4, 1.0];

/// The best rates that a device has been seen to reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ceilings {
    /// Bytes a second, by a large sweep.
    pub bandwidth: Option<f64>,
    /// Operations a second, by an `f32` product on ordinary lanes.
    pub flops: Option<f64>,
}

impl Ceilings {
    /// Those of some timed spaces.
    pub fn of(spaces: &[&Space]) -> Self {
        let best = |work: &dyn Fn(&Space, usize) -> Option<f64>| {
            let rates = spaces.iter().filter_map(|space| {
                let (index, microseconds) = space.fastest()?;
                Some(1e6 * work(space, index)? / microseconds)
            });
            rates.reduce(f64::max)
        };
        Self {
            bandwidth: best(&|space, _| {
                Some(space.problem.demand.bytes).filter(|&bytes| bytes >= STREAMED_BYTES)
            }),
            flops: best(&|space, index| {
                let (demand, workload) = (&space.problem.demand, &space.candidates[index].derived);
                let counts = workload.tile.is_some()
                    && workload.engine == Engine::Lanes
                    && demand.elem_bytes == 4;
                counts.then_some(demand.flops)
            }),
        }
    }

    /// Gives a machine the bandwidth that its driver does not tell, and slows or speeds its clock if
    /// its products are far from the peak that is guessed for it.
    pub fn describe(self, machine: &mut Machine) {
        machine.bandwidth = machine.bandwidth.or(self.bandwidth.map(Machine::peak_for));
        if let Some(flops) = self.flops {
            let share = flops / (1e6 * machine.hardware().peak_flops(Engine::Lanes, 4));
            machine.clock *= share / share.clamp(PRODUCT_SHARES[0], PRODUCT_SHARES[1]);
        }
    }
}

/// What a store keeps of a device beside its timings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lesson {
    /// What calibrating measured.
    pub ceilings: Ceilings,
    /// The timings of the device that the store held.
    pub timings: usize,
    /// The hash of the model that the trees belong to.
    model: u64,
    /// For each of its stages, the trees that are added.
    trees: Vec<Vec<Vec<Node>>>,
}

impl Lesson {
    /// Fits the errors that a model makes on spaces of one device, which `ceilings` describe.
    pub fn fit(model: &Model, spaces: &[&Space], ceilings: Ceilings) -> Self {
        let described = |space: &&Space| {
            let mut space = Space::clone(space);
            ceilings.describe(&mut space.machine);
            space
        };
        let spaces = Vec::from_iter(spaces.iter().map(described));
        let trees = |position| {
            let mut table = table(model, position, &spaces);
            match table.is_misleading() {
                true => Vec::new(),
                false => table.boost(),
            }
        };
        Self {
            ceilings,
            timings: spaces.iter().map(|space| space.timed().count()).sum(),
            model: xxh3_64(&model.to_bytes()),
            trees: (0..model.stages.len()).map(trees).collect(),
        }
    }

    /// Adds its trees to a model, if that is the one that they were fitted to.
    pub fn teach(&self, model: &mut Model) {
        if self.model != xxh3_64(&model.to_bytes()) {
            return;
        }
        for (stage, trees) in model.stages.iter_mut().zip(&self.trees) {
            let own = stage.trees.len();
            stage.trees.extend_from_slice(trees);
            if !stage.is_sound() {
                stage.trees.truncate(own);
            }
        }
    }
}

/// The timings that one of a model's stages judges, with its predictions.
fn table(model: &Model, position: usize, spaces: &[Space]) -> Table {
    let (stage, mut table) = (&model.stages[position], Table::default());
    for space in spaces {
        let start = table.measured.len();
        for (index, time) in space.timed() {
            let candidate = &space.candidates[index];
            if model.stage(candidate.template(), Tiers::of(candidate).and(stage.tiers))
                != Some(position)
            {
                continue;
            }
            let view = CandidateView::new(space, candidate, stage.tiers, &model.constants);
            let row = stage.row(&view);
            table.measured.push(time.ln());
            table.predicted.push(view.baseline().ln() + stage.sum(&row));
            table.columns.resize(row.len(), Vec::new());
            table
                .columns
                .iter_mut()
                .zip(row)
                .for_each(|(column, value)| column.push(value));
        }
        table
            .spaces
            .extend(Some(start..table.measured.len()).filter(|rows| !rows.is_empty()));
    }
    table
}
