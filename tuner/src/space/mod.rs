//! A space: one nest's candidates on one machine, with all that is known of each.
//!
//! Spaces hold no device and no kernel, so a recorded one ranks and replays as a live one does.

mod machine;
mod problem;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vcl_features::FeatureSet;
use vcl_generator::templates::workload::Engine;
use vcl_generator::{Settings, Workload};

pub use machine::Machine;
pub use problem::Problem;

/// A hash of `text` that is the same in every process and version.
pub(crate) fn digest(text: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(text.as_bytes()))
}

/// The candidates for one problem on one machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    /// The device.
    pub machine: Machine,
    /// The nest and its sizes.
    pub problem: Problem,
    /// Every profile that fits, or those of them that were recorded.
    pub candidates: Vec<Candidate>,
}

impl Space {
    /// What the store knows it by.
    pub fn id(&self) -> String {
        digest(&format!("{} {}", self.machine.key(), self.problem.key()))
    }

    /// Whether a candidate has the generic profile.
    pub fn is_generic(&self, candidate: &Candidate) -> bool {
        candidate.profile.to_string() == self.problem.generic
    }

    /// The position and time of the fastest candidate that was timed.
    pub fn fastest(&self) -> Option<(usize, f64)> {
        self.timed().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The position and microseconds of every candidate that was timed.
    pub fn timed(&self) -> impl Iterator<Item = (usize, f64)> {
        let candidates = self.candidates.iter().enumerate();
        candidates.filter_map(|(index, candidate)| Some((index, candidate.microseconds()?)))
    }
}

/// One profile of a space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    /// The whole profile.
    #[serde(with = "as_text")]
    pub profile: Settings,
    /// What is known without compiling.
    pub derived: Derived,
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

macro_rules! derived {
    ($($field:ident,)*) => {
        /// The derived tier: the numbers of a [`Workload`], which documents them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        #[allow(missing_docs)]
        pub struct Derived {
            $(pub $field: f64,)*
            /// 0 for lanes, 1 for `mma` and 2 for `wgmma`.
            pub engine: u8,
        }

        impl From<&Workload> for Derived {
            fn from(workload: &Workload) -> Self {
                Self {
                    $($field: if workload.$field.is_finite() { workload.$field } else { 0.0 },)*
                    engine: match workload.engine {
                        Engine::Lanes => 0,
                        Engine::Mma => 1,
                        Engine::Wgmma => 2,
                    },
                }
            }
        }

        impl Derived {
            /// Every field under its name as a feature.
            pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
                [
                    $((concat!("derived.", stringify!($field)), self.$field),)*
                    ("derived.engine", f64::from(self.engine)),
                ]
                .into_iter()
            }
        }
    };
}

derived! {
    launches,
    groups,
    group_size,
    shared_bytes,
    registers,
    requested_bytes,
    scratch_bytes,
    access_bytes,
    run_bytes,
    bytes_in_flight,
    steps,
    tail_steps,
    barriers,
    exchanges,
    utilization,
    reuse,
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
