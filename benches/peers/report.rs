//! The closing tables, in Markdown, and the CSV file.

use std::fs::OpenOptions;
use std::io::Write;

use vcl::Backend;

use crate::Result;
use crate::harness::{DEFAULT, Measurement, TUNED, WALL_CLOCK, is_gpu};

/// Our CUDA kernels, as a peer of our OpenCL ones on a GPU.
const OUR_CUDA: &str = "vcl on CUDA";

pub fn publish(measurements: &[Measurement]) -> Result {
    if let Some(path) = std::env::var_os("VCL_BENCH_CSV") {
        let mut file = OpenOptions::new().append(true).create(true).open(path)?;
        if file.metadata()?.len() == 0 {
            writeln!(file, "suite,device,case,contender,microseconds,profiles")?;
        }
        for Measurement {
            suite,
            device,
            case,
            contender,
            microseconds,
            profiles,
        } in measurements
        {
            writeln!(
                file,
                "{suite},{},\"{case}\",{contender},{microseconds:.3},\"{profiles}\"",
                device.id()
            )?;
        }
    }
    for first in distinct(measurements, |measurement| {
        (measurement.suite, measurement.device.id())
    }) {
        let in_suite = || {
            measurements
                .iter()
                .filter(|other| other.suite == first.suite)
        };
        let own = in_suite()
            .filter(|other| other.device == first.device && other.contender != WALL_CLOCK);
        let opencl_gpu = first.device.backend() == Backend::OpenCl && is_gpu(&first.device);
        let cuda = in_suite().filter(|other| opencl_gpu && other.contender == WALL_CLOCK);
        let cuda = cuda.map(|other| Measurement {
            contender: OUR_CUDA.to_owned(),
            ..other.clone()
        });
        println!(
            "\n### {} on {} ({})\n",
            first.suite,
            first.device.id(),
            first.device.name()
        );
        print_table(&own.cloned().chain(cuda).collect::<Vec<_>>());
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

/// Prints microseconds, then our tuned speed over each peer's, then our default speed over that.
fn print_table(measurements: &[Measurement]) {
    let cases = distinct(measurements, |measurement| &measurement.case);
    let contenders: Vec<_> = distinct(measurements, |measurement| &measurement.contender)
        .iter()
        .map(|first| first.contender.as_str())
        .collect();
    let time = |case: &Measurement, contender: &str| {
        let found = measurements
            .iter()
            .find(|other| other.case == case.case && other.contender == contender);
        found.map(|found| found.microseconds)
    };
    let others = contenders
        .iter()
        .filter(|&&contender| contender != TUNED && contender != DEFAULT);
    let mut ratios: Vec<_> = others
        .map(|&peer| (format!("speed over {peer}"), peer, TUNED))
        .collect();
    ratios.extend(
        contenders
            .contains(&DEFAULT)
            .then(|| ("default over tuned".to_owned(), TUNED, DEFAULT)),
    );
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
