//! Measurements in the formats that other auto-tuners read.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use vcl_tuner::{Candidate, Outcome, Space};

use crate::output;

/// Stands for the time of a measurement, which is not kept.
const NO_TIMESTAMP: &str = "1970-01-01 00:00:00+00:00";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Foreign {
    /// The T4 results format
    T4,
    /// Kernel Tuner's cache file, which its simulation mode replays
    KernelTuner,
}

impl Foreign {
    /// Writes `FAMILY-ID.json` in `folder` for each space.
    pub fn export(self, spaces: &[Space], folder: &Path) -> Result<()> {
        let failed = || format!("cannot write in {}", folder.display());
        std::fs::create_dir_all(folder).with_context(failed)?;
        for space in spaces {
            let family = vcl::Family::from_name(&space.problem.family);
            let family = family.map_or("space", |family| family.name());
            let text = match self {
                Self::T4 => t4(space).to_string(),
                Self::KernelTuner => kernel_tuner(space),
            };
            let path = folder.join(format!("{family}-{}.json", &space.id()[..12]));
            vcl_files::replace(&path, text).with_context(failed)?;
        }
        output::text(&format!("wrote {} files\n", spaces.len()))
    }
}

/// `template`, and every parameter that any of the space's templates has, in the order in
/// which JSON objects list them.
fn keys(space: &Space) -> Vec<&str> {
    let params = space
        .candidates
        .iter()
        .flat_map(|candidate| &candidate.profile.params);
    let names = params.map(|(name, _)| name.as_str()).chain(["template"]);
    Vec::from_iter(BTreeSet::from_iter(names))
}

/// A candidate's value for a key; 0 if its template has no such parameter.
fn value(candidate: &Candidate, key: &str) -> Value {
    let mut params = candidate.profile.params.iter();
    match key {
        "template" => candidate.template().into(),
        _ => params
            .find(|(name, _)| name == key)
            .map_or(0, |(_, value)| *value)
            .into(),
    }
}

fn configuration(candidate: &Candidate, keys: &[&str]) -> Map<String, Value> {
    keys.iter()
        .map(|&key| (key.to_owned(), value(candidate, key)))
        .collect()
}

fn milliseconds(candidate: &Candidate) -> Option<f64> {
    candidate.microseconds().map(|time| time / 1e3)
}

fn compile_milliseconds(candidate: &Candidate) -> f64 {
    let tier = candidate
        .compiled
        .as_ref()
        .and_then(|compiled| compiled.resources.as_ref());
    tier.map_or(0.0, |tier| tier.seconds * 1e3)
}

fn t4(space: &Space) -> Value {
    let keys = keys(space);
    let result = |candidate: &Candidate| {
        let time = milliseconds(candidate);
        let invalidity = match candidate.outcome {
            _ if time.is_some() => "correct",
            Some(Outcome::BuildFailed(_)) => "compile",
            Some(Outcome::Wrong(_)) => "correctness",
            _ => "runtime",
        };
        let measurement = time.map(|time| json!({"name": "time", "value": time, "unit": "ms"}));
        json!({
            "configuration": configuration(candidate, &keys),
            "times": {"compilation_time": compile_milliseconds(candidate), "runtimes": time.as_slice()},
            "invalidity": invalidity,
            "correctness": u8::from(time.is_some()),
            "objectives": ["time"],
            "measurements": measurement.as_slice(),
        })
    };
    json!({
        "schema_version": "1.0.0",
        "metadata": {"timeunit": "milliseconds", "device": space.machine.key(), "kernel": space.problem.title()},
        "results": space.candidates.iter().map(result).collect::<Vec<_>>(),
    })
}

fn kernel_tuner(space: &Space) -> String {
    let keys = keys(space);
    let choices = |&key: &&str| {
        let mut values: Vec<_> = space
            .candidates
            .iter()
            .map(|each| value(each, key))
            .collect();
        values.sort_by_cached_key(|value| (value.as_u64(), value.to_string()));
        values.dedup();
        (key.to_owned(), values.into())
    };
    let entry = |candidate: &Candidate| {
        let word = |key: &&str| value(candidate, key).to_string().replace('"', "");
        let name = keys.iter().map(word).collect::<Vec<_>>().join(",");
        let time = milliseconds(candidate);
        let failure = match candidate.outcome {
            Some(Outcome::BuildFailed(_)) => "CompilationFailedConfig",
            _ => "RuntimeFailedConfig",
        };
        let mut entry = configuration(candidate, &keys);
        let figures = [
            ("time", time.map_or(json!(failure), Value::from)),
            ("times", json!(time.as_slice())),
            ("compile_time", json!(compile_milliseconds(candidate))),
            ("verification_time", json!(0)),
            ("benchmark_time", json!(time.unwrap_or(0.0))),
            ("strategy_time", json!(0)),
            ("framework_time", json!(0)),
            ("timestamp", json!(NO_TIMESTAMP)),
        ];
        entry.extend(figures.map(|(name, figure)| (name.to_owned(), figure)));
        (name, entry.into())
    };
    let header = json!({
        "device_name": space.machine.name,
        "kernel_name": space.problem.family,
        "problem_size": space.problem.demand.extents,
        "tune_params_keys": keys,
        "tune_params": keys.iter().map(choices).collect::<Map<_, _>>(),
        "objective": "time",
    });
    let cache: Value = space
        .candidates
        .iter()
        .map(entry)
        .collect::<Map<_, _>>()
        .into();
    // Kernel Tuner takes a file that does not end in two braces for one that was cut short.
    let header = header.to_string();
    format!("{},\"cache\":{cache}\n}}\n", &header[..header.len() - 1])
}
