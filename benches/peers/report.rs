//! The closing tables, in Markdown, and the CSV file.

use std::fs::OpenOptions;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::contenders::{DEFAULT, TUNED, WALL_CLOCK};

const CSV: &str = "VCL_BENCH_CSV";

/// Our CUDA kernels, as a peer of our OpenCL ones on the same GPU.
const OUR_CUDA: &str = "vcl on CUDA";

/// One cell of a table, and one line of the CSV file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Measurement {
    pub suite: String,
    pub device: String,
    pub device_name: String,
    pub case: String,
    pub contender: String,
    pub microseconds: f64,
    /// The profiles that ran, for our own contenders.
    pub profiles: String,
}

/// Adds a measurement to the CSV file, if there is one.
pub fn append(measurement: &Measurement) -> Result {
    let Some(path) = std::env::var_os(CSV) else {
        return Ok(());
    };
    let file = OpenOptions::new().append(true).create(true).open(path)?;
    let mut writer = csv::WriterBuilder::new()
        .has_headers(file.metadata()?.len() == 0)
        .from_writer(file);
    writer.serialize(measurement)?;
    Ok(writer.flush()?)
}

/// Prints the tables of all that the CSV file holds, or else of this process's measurements.
pub fn publish(measured: &[Measurement]) -> Result {
    let measurements: Vec<Measurement> =
        match std::env::var_os(CSV).filter(|path| std::fs::exists(path).unwrap_or(true)) {
            Some(path) => csv::Reader::from_path(path)?
                .deserialize()
                .collect::<csv::Result<_>>()?,
            None => measured.to_vec(),
        };
    for first in distinct(&measurements, |measurement| {
        (&measurement.suite, &measurement.device)
    }) {
        let alike = |other: &&Measurement| {
            other.suite == first.suite && other.device_name == first.device_name
        };
        let column = |other: &Measurement| match (
            other.device == first.device,
            other.contender == WALL_CLOCK,
        ) {
            (true, false) => Some(other.clone()),
            (false, true) => Some(Measurement {
                contender: OUR_CUDA.to_owned(),
                ..other.clone()
            }),
            _ => None,
        };
        println!(
            "\n### {} on {} ({})\n",
            first.suite, first.device, first.device_name
        );
        let mut table: Vec<_> = measurements
            .iter()
            .filter(alike)
            .filter_map(column)
            .collect();
        table.sort_by_key(|measurement| {
            [DEFAULT, TUNED]
                .iter()
                .position(|ours| *ours == measurement.contender)
                .unwrap_or(2)
        });
        print_table(&table);
    }
    Ok(())
}

/// The first measurement with each key.
fn distinct<'a, K: PartialEq>(
    measurements: &'a [Measurement],
    key: impl Fn(&'a Measurement) -> K,
) -> Vec<&'a Measurement> {
    let is_first = |&(index, measurement): &(usize, _)| {
        !measurements[..index]
            .iter()
            .any(|other| key(other) == key(measurement))
    };
    measurements
        .iter()
        .enumerate()
        .filter(is_first)
        .map(|(_, measurement)| measurement)
        .collect()
}

/// Prints microseconds, then our default and tuned speeds over each peer's, then the first of
/// those over the second.
fn print_table(measurements: &[Measurement]) {
    let cases = distinct(measurements, |measurement| &measurement.case);
    let contenders: Vec<_> = distinct(measurements, |measurement| &measurement.contender)
        .iter()
        .map(|first| first.contender.as_str())
        .collect();
    let time = |case: &Measurement, contender: &str| {
        let found = measurements
            .iter()
            .rfind(|other| other.case == case.case && other.contender == contender);
        found.map(|found| found.microseconds)
    };
    let peers = contenders
        .iter()
        .filter(|&&contender| contender != TUNED && contender != DEFAULT);
    let mut ratios = Vec::new();
    for &peer in peers {
        ratios.push((format!("default over {peer}"), peer, DEFAULT));
        ratios.push((format!("speed over {peer}"), peer, TUNED));
    }
    ratios.push(("default over tuned".to_owned(), TUNED, DEFAULT));
    ratios.retain(|(_, slow, fast)| contenders.contains(slow) && contenders.contains(fast));
    let ratio =
        |case, (_, slow, fast): &(String, &str, &str)| Some(time(case, slow)? / time(case, fast)?);

    let line = |cells: Vec<String>| println!("| {} |", cells.join(" | "));
    let cell = |value: Option<f64>, digits: usize| {
        value.map_or_else(String::new, |value| format!("{value:.digits$}"))
    };
    let headings = contenders
        .iter()
        .map(|contender| format!("{contender}, µs"))
        .chain(ratios.iter().map(|ratio| ratio.0.clone()));
    line(["Case".to_owned()].into_iter().chain(headings).collect());
    println!("|---|{}", "--:|".repeat(contenders.len() + ratios.len()));
    for &case in &cases {
        let times = contenders
            .iter()
            .map(|contender| time(case, contender))
            .map(|time| {
                cell(
                    time,
                    usize::from(time < Some(1000.0)) + usize::from(time < Some(10.0)),
                )
            });
        line(
            [case.case.clone()]
                .into_iter()
                .chain(times)
                .chain(ratios.iter().map(|columns| cell(ratio(case, columns), 2)))
                .collect(),
        );
    }
    let geomean = |columns| {
        let logs: Vec<_> = cases
            .iter()
            .filter_map(|case| ratio(case, columns))
            .map(f64::ln)
            .collect();
        cell(
            (logs.len() > 1).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp()),
            2,
        )
    };
    line(
        ["Geomean".to_owned()]
            .into_iter()
            .chain(contenders.iter().map(|_| String::new()))
            .chain(ratios.iter().map(geomean))
            .collect(),
    );
}
