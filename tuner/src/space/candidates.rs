//! All the candidates of one nest on one machine.

use serde::{Deserialize, Serialize};

use super::candidate::{Candidate, RecordedCandidate};
use super::digest::digest;
use super::machine::Machine;
use super::problem::Problem;

/// The candidates for one problem on one machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "RecordedSpace")]
pub struct Space {
    /// The device.
    pub machine: Machine,
    /// The nest and its sizes.
    pub problem: Problem,
    /// Every profile that fits, or those of them that were recorded.
    pub candidates: Vec<Candidate>,
}

/// A space as an export of any release holds it.
#[derive(Deserialize)]
struct RecordedSpace {
    machine: Machine,
    problem: Problem,
    candidates: Vec<RecordedCandidate>,
}

impl From<RecordedSpace> for Space {
    fn from(recorded: RecordedSpace) -> Self {
        let elem_bytes = recorded.problem.demand.elem_bytes;
        let candidates = recorded.candidates.into_iter();
        Self {
            machine: recorded.machine,
            problem: recorded.problem,
            candidates: candidates.map(|each| each.complete(elem_bytes)).collect(),
        }
    }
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
