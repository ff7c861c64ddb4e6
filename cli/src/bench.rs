//! `vcl bench`: times statements under the profiles that a run would choose.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use vcl::Program;

use crate::flags::DeviceArgs;
use crate::output;
use crate::statements::StatementArgs;

/// How long a batch of runs should take, for the cost of timing it not to count.
const BATCH: Duration = Duration::from_millis(10);
const MAX_RUNS: f64 = 500.0;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    #[command(flatten)]
    device: DeviceArgs,

    /// How many batches of runs to time
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    samples: u16,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Times and counts are for one run.
#[derive(serde::Serialize)]
struct Report {
    device: String,
    device_name: String,
    /// The median over the batches.
    microseconds: f64,
    min_microseconds: f64,
    max_microseconds: f64,
    samples: u16,
    runs_per_sample: usize,
    launches: usize,
    bytes: u64,
    flops: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let bound = args.statements.bind()?;
    let device = args.device.open()?;
    let (program, _) = bound.upload(&device)?;
    let cost = program.cost()?;

    let estimate = microseconds(&program, 2, 1)?[0];
    let runs = (BATCH.as_secs_f64() * 1e6 / estimate).clamp(1.0, MAX_RUNS) as usize;
    let times = microseconds(&program, args.samples.into(), runs)?;
    let report = Report {
        device: device.id().into(),
        device_name: device.name().into(),
        microseconds: times[times.len() / 2],
        min_microseconds: times[0],
        max_microseconds: times[times.len() - 1],
        samples: args.samples,
        runs_per_sample: runs,
        launches: cost.launches,
        bytes: cost.bytes as u64,
        flops: cost.flops as u64,
    };
    if args.json {
        output::json(&report)?;
    } else {
        output::with(|out| report.print(out))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The time of one run in each of several batches, least first.
fn microseconds(program: &Program, samples: usize, runs: usize) -> Result<Vec<f64>> {
    let batch = || (0..runs).try_for_each(|_| program.run());
    let mut times = program.device().time(samples, batch)?;
    times.sort();
    let per_run = |time: Duration| time.as_nanos().max(1) as f64 / 1e3 / runs as f64;
    Ok(times.into_iter().map(per_run).collect())
}

impl Report {
    fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let giga_per_second = |count: u64| count as f64 / self.microseconds / 1e3;
        writeln!(out, "device    {} ({})", self.device, self.device_name)?;
        writeln!(
            out,
            "time      {:.2} µs (median of {} batches of {}, from {:.2} to {:.2})",
            self.microseconds,
            self.samples,
            self.runs_per_sample,
            self.min_microseconds,
            self.max_microseconds
        )?;
        writeln!(out, "launches  {}", self.launches)?;
        let (bytes, flops) = (self.bytes, self.flops);
        writeln!(
            out,
            "bytes     {bytes} ({:.1} GB/s)",
            giga_per_second(bytes)
        )?;
        writeln!(
            out,
            "flops     {flops} ({:.1} GFLOP/s)",
            giga_per_second(flops)
        )
    }
}
