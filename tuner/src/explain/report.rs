//! What an explanation holds. These types are its JSON.

use serde::Serialize;
use vcl_features::FeatureSet;

use super::pattern::PatternReport;
use crate::Origin;

/// A program's plan, with the variants of each step and the reasons for its choice.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    /// The device.
    pub device: String,
    /// What ranks the variants; `None` on the host, which has none.
    pub ranker: Option<String>,
    /// Where two plans competed: the winner, `resident` or `split`, and how it won.
    pub fusion: Option<(&'static str, Origin)>,
    /// The plan's nests, in order.
    pub steps: Vec<StepReport>,
}

/// One nest of a plan.
#[derive(Clone, Debug, Serialize)]
pub struct StepReport {
    /// The statements that it serves.
    pub statements: String,
    /// Its family.
    pub family: String,
    /// Its element type.
    pub elem: String,
    /// Its extents.
    pub shape: String,
    /// Why it is not part of an earlier step.
    #[serde(rename = "split")]
    pub unfused: Option<&'static str>,
    /// The heads of the loops around it, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<String>,
    /// The sparse matrix that it runs over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<PatternReport>,
    /// The fewest bytes that it can move.
    pub bytes: f64,
    /// The arithmetic that it must do.
    pub flops: f64,
    /// The choice among its variants; `None` on the host.
    pub choice: Option<ChoiceReport>,
    /// Its kernels in OpenCL C.
    pub opencl: Option<String>,
    /// Its kernels in CUDA.
    pub cuda: Option<String>,
}

/// A step's choice of variant.
#[derive(Clone, Debug, Serialize)]
pub struct ChoiceReport {
    /// The chosen profile.
    pub profile: String,
    /// Where it came from.
    pub origin: Origin,
    /// Its measured time, if it has one for these sizes.
    pub microseconds: Option<f64>,
    /// What decided, in words.
    pub reasons: Vec<String>,
    /// The memory's ceiling that the estimate assumes, in bytes a microsecond.
    pub peak_bytes: f64,
    /// The arithmetic's ceiling that it assumes, in operations a microsecond.
    pub peak_flops: f64,
    /// How many profiles fit.
    pub profiles: usize,
    /// The chosen variant, then the others by time, then by prediction, then the failures.
    pub variants: Vec<VariantReport>,
}

/// One variant of a step.
#[derive(Clone, Debug, Serialize)]
pub struct VariantReport {
    /// Its profile.
    pub profile: String,
    /// The time that its features predict.
    pub predicted_microseconds: f64,
    /// The time that was measured.
    pub microseconds: Option<f64>,
    /// Why it cannot be chosen.
    pub failure: Option<String>,
    /// The features of every tier that it has.
    pub features: FeatureSet,
}

impl Explanation {
    /// All of it as a JSON document.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string")
    }
}
