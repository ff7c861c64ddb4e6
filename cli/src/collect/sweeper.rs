//! Takes the lines of a corpus through a device's tuner.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use vcl_tuner::{Database, ForcedProfiles, Mode, Policy, Precision, Sampling, Session, Tuner};

use super::corpus::Line;
use super::shapes::SHAPES_PER_CLASS;
use crate::flags::DeviceArgs;

/// What a sweep did.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    pub spaces: usize,
    pub variants: usize,
    /// Whether it reached the corpus's end.
    pub complete: bool,
}

/// A device that records its timings in a store.
pub struct Sweeper {
    pub policy: Policy,
    is_cpu: bool,
}

impl Sweeper {
    /// Refuses the flags that no sweep can take, on any machine.
    pub fn check(flags: &DeviceArgs) -> Result<()> {
        ensure!(
            flags.profile.forced.is_empty(),
            "this command draws its own profiles"
        );
        Ok(())
    }

    pub fn new(flags: &DeviceArgs, store: Database) -> Result<Self> {
        Self::check(flags)?;
        let device = flags.open()?;
        ensure!(
            device.backend() != vcl::Backend::Host,
            "the host has no profiles: choose a CUDA or OpenCL device"
        );
        let tuner = Tuner::with_database(device.runtime().clone(), store);
        let precision = Precision::allowing(flags.profile.tf32, flags.profile.split_f32);
        Ok(Self {
            policy: Policy::new(
                tuner.into(),
                Mode::Off,
                ForcedProfiles::default(),
                precision,
            ),
            is_cpu: device.info().kind == vcl::DeviceKind::Cpu,
        })
    }

    /// Samples each line at so many shapes. Lines take turns, a class of shapes at a time.
    pub fn sweep(
        &self,
        lines: &[Line],
        shapes: u32,
        sampling: &Sampling,
        session: &Session<'_>,
    ) -> Result<Totals> {
        let mut turns = Vec::new();
        for line in lines {
            let drawn = line.draw(shapes, sampling.seed, self.is_cpu);
            // Lines start at different sizes, so that a run which is cut short has met all sizes.
            let turn = |nth: u32| {
                (nth / SHAPES_PER_CLASS + line.number as u32) % shapes.div_ceil(SHAPES_PER_CLASS)
            };
            turns.extend(
                (0..)
                    .zip(drawn)
                    .map(|(nth, operands)| (turn(nth), line, operands)),
            );
        }
        turns.sort_by_key(|(turn, ..)| *turn);
        let mut totals = Totals::default();
        for (_, line, operands) in turns {
            let outline = line.bind(operands)?;
            for variants in
                self.policy
                    .collect(vcl::internal::bound(&outline), sampling, session)?
            {
                totals.variants += variants;
                totals.spaces += usize::from(variants > 0);
            }
            if !sampling.has_time() {
                return Ok(totals);
            }
        }
        totals.complete = true;
        Ok(totals)
    }
}
