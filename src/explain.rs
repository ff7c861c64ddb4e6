//! Explaining and tuning programs, and bringing tuned results along.

use std::fmt;

use vcl_tuner::{Archive, Decision, Session, Tuner};

use crate::{Device, Effort, Program, Result};

/// How a program runs and why: its plan, the ranked variants of each step, their features,
/// and the choice. It prints as `vcl explain` does.
#[derive(Clone, Debug)]
pub struct Explanation(vcl_tuner::Explanation);

impl Explanation {
    /// The chosen profile of each step, as [`Device::force_profile`] takes it. The host has none.
    pub fn profiles(&self) -> Vec<&str> {
        let choices = self.0.steps.iter().filter_map(|step| step.choice.as_ref());
        choices.map(|choice| choice.profile.as_str()).collect()
    }

    /// All of it as JSON, with every feature of every variant.
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// A self-contained web page, with charts, sources and a sortable table of variants.
    pub fn to_html(&self) -> String {
        self.0.to_html()
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Program {
    /// Tells how it runs now. This compiles a few variants for their features, and neither
    /// runs, times nor stores any.
    ///
    /// Where a first run would search, as under [`Tuning::Quick`](crate::Tuning::Quick), it tells
    /// what is predicted until then.
    pub fn explain(&self) -> Result<Explanation> {
        self.inspect(|decision| self.device().explain(decision))
    }

    /// Searches for its fastest plan and profiles, and stores them for every later call with
    /// the same statements and class of shapes, in this process and in others.
    ///
    /// Candidates run on scratch operands, so its own are neither read nor written. The search
    /// ignores forced profiles, which go on overriding its winner. On the host it does nothing.
    ///
    /// ```
    /// use vcl::{Device, Effort, Vector, program};
    ///
    /// let device = Device::host();
    /// let x = Vector::from_slice(&device, &[2.0f32])?;
    /// let mut y = Vector::from_slice(&device, &[1.0f32])?;
    /// let program = program!(y += x)?;
    /// println!("{}", program.tune(Effort::Quick)?);
    /// program.run()?;
    /// assert_eq!(y.to_vec()?, [3.0]);
    /// # Ok::<(), vcl::Error>(())
    /// ```
    pub fn tune(&self, effort: Effort) -> Result<Explanation> {
        self.device().tune(&self.bound, effort, &Session::default())
    }
}

impl Device {
    /// This device's tuned results, in the form that `vcl db export` writes.
    pub fn export_tuning(&self) -> String {
        let winners = self.configuration().policy.tuner().map(Tuner::winners);
        winners.unwrap_or_default().to_json()
    }

    /// Starts tuned, from the text that `vcl db export` wrote. Returns how many of its results
    /// are for this device; they hold under any driver, until the process ends.
    ///
    /// An application embeds its results with `device.import_tuning(include_str!("tuned.json"))`.
    pub fn import_tuning(&self, export: &str) -> Result<usize> {
        let archive = Archive::from_json(export)?;
        let count = self
            .configuration()
            .policy
            .tuner()
            .map_or(0, |tuner| tuner.embed(archive));
        self.forget_choices();
        Ok(count)
    }

    /// Describes a decision that was made for this device.
    pub(crate) fn explain(&self, decision: &Decision) -> Result<Explanation> {
        let configuration = self.configuration();
        let explanation = vcl_tuner::Explanation::of(decision, configuration.policy.tuner())?;
        Ok(Explanation(explanation))
    }

    /// Searches for a program's fastest plan and profiles, and describes the winners.
    pub(crate) fn tune(
        &self,
        program: &vcl_generator::Program,
        effort: Effort,
        session: &Session<'_>,
    ) -> Result<Explanation> {
        let _span = tracing::debug_span!("tune", ?effort).entered();
        let tuned = self.configuration().policy.tune(program, effort, session);
        // Even a search that failed may have stored the winners of its first steps.
        self.forget_choices();
        self.explain(&tuned?)
    }
}
