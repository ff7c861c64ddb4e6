//! `vcl calibrate`: times micro-benchmarks, and fits the ranking to a device by them.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use vcl_tuner::{Sampling, Session};

use crate::collect::Sweeper;
use crate::collect::corpus::Corpus;
use crate::db::StoreArgs;
use crate::flags::DeviceArgs;
use crate::output;
use crate::supervisor::{SupervisorArgs, parse_seconds};

/// The shapes of each micro-benchmark.
const SHAPES: u32 = 6;
/// The profiles of each that have been drawn by the end of each round. A slow compiler ends early.
const ROUNDS: [usize; 5] = [3, 8, 24, 64, 160];

#[derive(clap::Args)]
pub struct Args {
    /// Start nothing new after this long
    #[arg(long, default_value = "60", value_parser = parse_seconds)]
    seconds: Duration,

    #[command(flatten)]
    store: StoreArgs,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    supervisor: SupervisorArgs,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct Calibration {
    /// All that the store holds of the device.
    timings: usize,
    bytes_per_second: Option<f64>,
    flops_per_second: Option<f64>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let work = |session: &Session<'_>, spent| args.measure(session, spent);
    args.supervisor
        .run_for(args.seconds, work, |calibration| args.print(&calibration))
}

impl Args {
    fn measure(&self, session: &Session<'_>, spent: Duration) -> Result<Calibration> {
        let deadline = Some(Instant::now() + self.seconds.saturating_sub(spent));
        let probes = Corpus::parse(include_str!("collect/probes.txt"))?;
        let sweeper = Sweeper::new(&self.device, self.store.open()?)?;
        for profiles in ROUNDS {
            let sampling = Sampling {
                families: Vec::new(),
                compile_only: None,
                profiles,
                seed: 0,
                thorough: false,
                deadline,
            };
            if !sweeper
                .sweep(&probes.lines, SHAPES, &sampling, session)?
                .complete
            {
                break;
            }
        }
        let lesson = sweeper
            .policy
            .tuner()
            .context("the device has no tuner")?
            .calibrate()?;
        ensure!(
            lesson.timings > 0,
            "nothing was timed in {:?}: give more --seconds",
            self.seconds
        );
        Ok(Calibration {
            timings: lesson.timings,
            bytes_per_second: lesson.ceilings.bandwidth,
            flops_per_second: lesson.ceilings.flops,
        })
    }

    fn print(&self, calibration: &Calibration) -> Result<()> {
        if self.json {
            return output::json(calibration);
        }
        let rate = |rate: Option<f64>, unit| {
            rate.map_or("not reached in time".to_owned(), |it| {
                format!("{:.1} {unit}", it / 1e9)
            })
        };
        output::text(&format!(
            "memory: {}\nf32 products: {}\npredictions on this device now follow its {} timings\n",
            rate(calibration.bytes_per_second, "GB/s"),
            rate(calibration.flops_per_second, "GFLOP/s"),
            calibration.timings
        ))
    }
}
