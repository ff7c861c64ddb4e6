//! What a trace says about each step of a program, and how a call reports to the traces that are on.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use vcl_runtime::Mark;
use vcl_tuner::Decision;

use super::{Written, record};
use crate::Device;

/// A row of the table: the statements that a step serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub text: String,
    /// The file and the line of the first of them.
    pub line: Option<(&'static str, u32)>,
    pub device: String,
}

/// One step of a plan.
#[derive(Debug)]
pub(super) struct Step {
    pub subject: Subject,
    /// Whether it is the plan's first for its subject, so that its runs count as the subject's calls.
    pub is_first: bool,
    /// In seconds.
    pub roofline: f64,
    /// Its family and its profile.
    pub kernel: String,
}

/// The part of a prepared program that traces need. Nothing is worked out until one is on.
pub(crate) struct Traced {
    written: Written,
    steps: OnceLock<Vec<Arc<Step>>>,
}

impl Traced {
    /// That of a program that has been planned and compiled since `started`.
    pub fn new(written: Written, started: Instant) -> Self {
        super::start_from_environment();
        let taken = started.elapsed();
        record(|recorder| recorder.prepared(written.line_of(""), started, taken));
        let steps = OnceLock::new();
        Self { written, steps }
    }

    /// What a call of the decision's launches is to be observed by.
    #[cold]
    pub fn observer(&self, device: &Device, decision: &Decision) -> impl Fn(Option<usize>, Mark) {
        let steps = self.steps.get_or_init(|| self.describe(device, decision));
        move |step, mark| {
            let (step, mark) = (step.map(|step| &steps[step]), Arc::new(mark));
            record(|recorder| recorder.reached(device, step.cloned(), mark.clone()));
        }
    }

    fn describe(&self, device: &Device, decision: &Decision) -> Vec<Arc<Step>> {
        let (rooflines, mut seen) = (
            device.configuration().policy.rooflines(decision),
            HashSet::new(),
        );
        let steps = decision
            .nests()
            .zip(rooflines)
            .map(|((nest, choice), roofline)| {
                let words = Vec::from_iter(
                    nest.statements
                        .iter()
                        .map(|text| Vec::from_iter(text.split_whitespace()).join(" ")),
                );
                let subject = Subject {
                    text: words.join("; "),
                    line: self
                        .written
                        .line_of(nest.statements.first().map_or("", |text| text)),
                    device: device.id().to_owned(),
                };
                let family = nest.body.family();
                Arc::new(Step {
                    is_first: seen.insert(subject.clone()),
                    subject,
                    roofline,
                    kernel: choice.map_or_else(
                        || family.to_string(),
                        |it| format!("{family}: {}", it.profile),
                    ),
                })
            });
        steps.collect()
    }
}
