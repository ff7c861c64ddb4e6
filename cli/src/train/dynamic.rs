//! `vcl train --evaluate --dynamic`: the ablation with sampled dynamic features.
//!
//! A recorded space holds no kernels, so its nest is drawn from the corpus again.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use vcl_tuner::Space;
use vcl_tuner::dynamic::{add_tier, find_nest, stand_in};

use crate::collect::corpus::Corpus;

#[derive(clap::Args)]
pub struct DynamicArgs {
    /// Add the metrics of `vcl characterize`, from one work-group of each variant, to the static tier
    #[arg(long, requires = "evaluate", conflicts_with = "test")]
    dynamic: bool,

    /// The --corpus that the timings were collected with
    #[arg(long, value_name = "FILE", requires = "dynamic")]
    corpus: Option<PathBuf>,

    /// The --shapes that they were collected with
    #[arg(long, value_name = "N", default_value_t = 24, requires = "dynamic", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    shapes: u32,

    /// The --seed that they were collected with
    #[arg(long, default_value_t = 0, requires = "dynamic")]
    seed: u64,
}

impl DynamicArgs {
    /// Adds the features, if they are asked for, to the spaces of devices whose names hold `only`.
    pub fn enrich(&self, mut spaces: Vec<Space>, only: &str) -> Result<Vec<Space>> {
        if !self.dynamic {
            return Ok(spaces);
        }
        spaces.retain(|space| space.machine.device_key().contains(only));
        let corpus = self
            .corpus
            .as_deref()
            .map_or_else(Corpus::built_in, Corpus::read)?;
        // What a GPU draws, and then what a CPU draws.
        let mut outlines = [Vec::new(), Vec::new()];
        for (outlines, cpu) in outlines.iter_mut().zip([false, true]) {
            for line in corpus.lines.iter().filter(|line| !line.generates_pattern()) {
                for operands in line.draw(self.shapes, self.seed, cpu) {
                    outlines.push(line.bind(operands)?);
                }
            }
        }
        let (mut timed, mut enriched) = (0, 0);
        for space in &mut spaces {
            timed += space.timed().count();
            let target = stand_in(&space.machine);
            let programs = outlines[usize::from(space.machine.cpu)]
                .iter()
                .map(vcl::internal::bound);
            if let Some(nest) = find_nest(&space.problem, programs, &target) {
                let candidates = space
                    .candidates
                    .par_iter_mut()
                    .filter(|each| each.microseconds().is_some());
                enriched += candidates
                    .map(|each| usize::from(add_tier(each, &nest, &target)))
                    .sum::<usize>();
            }
        }
        ensure!(
            enriched > 0 || timed == 0,
            "no timed variant could be run: give the --corpus, --shapes and --seed of `vcl collect`"
        );
        eprintln!("added dynamic features to {enriched} of {timed} timed variants");
        Ok(spaces)
    }
}
