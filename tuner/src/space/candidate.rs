//! One profile of a space, with its features and the outcome of trying it.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vcl_features::FeatureSet;
use vcl_generator::{Settings, Workload};

use super::upgrade::RecordedWorkload;

/// One profile of a space.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Candidate {
    /// The whole profile.
    #[serde(with = "as_text")]
    pub profile: Settings,
    /// What is known without compiling.
    pub derived: Workload,
    /// What the compilers made of it, if it was compiled.
    pub compiled: Option<Arc<Compiled>>,
    /// What came of trying it, if it was tried.
    pub outcome: Option<Outcome>,
}

impl Candidate {
    /// Its measured time. A time of zero or NaN is none.
    pub fn microseconds(&self) -> Option<f64> {
        match self.outcome {
            Some(Outcome::Timed(time)) if time.is_finite() && time > 0.0 => Some(time),
            _ => None,
        }
    }

    /// Whether it was tried, and must not be chosen.
    pub fn failed(&self) -> bool {
        self.outcome.is_some() && self.microseconds().is_none()
    }

    /// The name of its template.
    pub fn template(&self) -> &str {
        self.profile.template.as_deref().unwrap_or_default()
    }
}

/// A candidate as an export holds it.
#[derive(Deserialize)]
pub(super) struct RecordedCandidate {
    #[serde(with = "as_text")]
    profile: Settings,
    derived: RecordedWorkload,
    compiled: Option<Arc<Compiled>>,
    outcome: Option<Outcome>,
}

impl RecordedCandidate {
    /// The candidate, in a space whose elements have this size.
    pub fn complete(self, elem_bytes: u32) -> Candidate {
        Candidate {
            derived: self.derived.complete(&self.profile, elem_bytes),
            profile: self.profile,
            compiled: self.compiled,
            outcome: self.outcome,
        }
    }
}

mod as_text {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};
    use vcl_generator::Settings;

    pub fn serialize<S: Serializer>(settings: &Settings, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(settings)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Settings, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

/// The features of a variant's main kernel that take a compiler. They do not depend on sizes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Compiled {
    /// The static tier: instructions in clang's LLVM IR.
    pub statics: Option<Tier>,
    /// The resource tier: the driver's report, and instructions in its PTX.
    pub resources: Option<Tier>,
}

/// The features that one compiler gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tier {
    /// The features.
    pub features: FeatureSet,
    /// How long compiling and reading took.
    pub seconds: f64,
}

impl Compiled {
    /// A feature of the resource tier.
    pub fn resource(&self, name: &str) -> Option<f64> {
        self.resources.as_ref()?.features.get(name)
    }
}

/// What came of trying a candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It gave the right answer in this many microseconds.
    Timed(f64),
    /// The compiler refused it.
    BuildFailed(String),
    /// The driver refused to run it.
    LaunchFailed(String),
    /// It gave a wrong answer, or wrote outside its output.
    Wrong(String),
    /// The clock gave zero or NaN.
    BadTiming,
    /// It was launched, and its process never reported back.
    Lost,
}

impl Outcome {
    /// The outcome of a right answer that the clock says took `microseconds`.
    pub fn timed(microseconds: f64) -> Self {
        if microseconds.is_finite() && microseconds > 0.0 {
            Self::Timed(microseconds)
        } else {
            Self::BadTiming
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timed(microseconds) => write!(f, "{microseconds:.2} µs"),
            Self::BuildFailed(reason) => write!(f, "did not build: {reason}"),
            Self::LaunchFailed(reason) => write!(f, "did not launch: {reason}"),
            Self::Wrong(reason) => write!(f, "wrong: {reason}"),
            Self::BadTiming => f.write_str("the clock gave no time"),
            Self::Lost => f.write_str("crashed, hung or was interrupted"),
        }
    }
}
