//! A device's settings at one time, and the policy that follows from them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use vcl_generator::target::Precision;
use vcl_generator::{Program, Target};
use vcl_tuner::{Decision, ForcedProfiles, Mode, Policy, Purpose, Review, Tuner};

use crate::bundle::{self, Recorder};
use crate::{Error, Result};

/// What the user has set.
#[derive(Clone, Default)]
pub(crate) struct Preferences {
    pub tf32: bool,
    pub split_f32: bool,
    /// `None` leaves it to `VCL_TUNE`.
    pub tuning: Option<Mode>,
    pub forced: ForcedProfiles,
    /// `None` on the host, which has nothing to choose.
    pub tuner: Option<Arc<Tuner>>,
    /// For tests: every program counts as slow at once.
    pub is_impatient: bool,
    pub recorder: Option<Arc<Recorder>>,
}

/// A change of settings replaces this whole, so a call never sees a mixture.
pub(crate) struct Configuration {
    /// Unique in the process.
    pub epoch: u64,
    pub preferences: Preferences,
    pub policy: Policy,
    /// What is wrong with `VCL_TUNE`, which every decision reports.
    refusal: Option<Error>,
}

fn tuning_from_environment() -> Result<Mode> {
    let value = std::env::var_os("VCL_TUNE").unwrap_or_default();
    match &*value.to_string_lossy() {
        "off" => Ok(Mode::Off),
        "" | "predict" => Ok(Mode::Predict),
        "adapt" => Ok(Mode::Adapt),
        "quick" => Ok(Mode::Quick),
        "full" => Ok(Mode::Full),
        other => Err(Error::Setting(format!(
            "VCL_TUNE is `{other}`: expected off, predict, adapt, quick or full"
        ))),
    }
}

impl Configuration {
    /// `target` is the device's own.
    pub fn new(target: &Target, preferences: Preferences) -> Self {
        static EPOCHS: AtomicU64 = AtomicU64::new(0);
        let mode = preferences.tuning.map_or_else(tuning_from_environment, Ok);
        let policy = match preferences.tuner.clone() {
            Some(tuner) => Policy::new(
                tuner,
                mode.clone().unwrap_or_default(),
                preferences.forced.clone(),
                Precision::allowing(preferences.tf32, preferences.split_f32),
            )
            .with_bundle(&bundle::installed()),
            None => Policy::for_host(target.clone()),
        };
        Self {
            epoch: EPOCHS.fetch_add(1, Ordering::Relaxed),
            preferences,
            policy,
            refusal: mode.err(),
        }
    }

    /// As [`Policy::review`].
    pub fn review(&self, decision: &Decision) -> Option<Review> {
        let review = self.policy.review(decision)?;
        Some(if self.preferences.is_impatient {
            review.impatient()
        } else {
            review
        })
    }

    /// How a program runs under these settings.
    pub fn decide(&self, program: &Program, purpose: Purpose) -> Result<Decision> {
        if let Some(error) = &self.refusal {
            return Err(error.clone());
        }
        let decision = self.policy.decide(program, purpose)?;
        if let (Some(recorder), Purpose::Run) = (&self.preferences.recorder, purpose) {
            recorder.take(program, &decision)?;
        }
        Ok(decision)
    }
}
