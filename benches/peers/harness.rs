//! Times contenders through criterion, and keeps each one's median for the tables.

use std::cell::{Cell, LazyCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use vcl::{Device, Tuning};

use crate::Result;
use crate::report::{self, Measurement};

/// A batch has so many calls that its start and end do not count.
const BATCH_TIME: Duration = Duration::from_millis(2);
const SAMPLES: usize = 10;

/// One row of a table.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub suite: &'static str,
    pub device: &'a Device,
    pub case: &'a str,
}

impl Row<'_> {
    fn name(self) -> String {
        format!("{}/{}/{}", self.suite, self.device.id(), self.case)
    }
}

/// How a batch of calls is timed.
#[derive(Clone, Copy)]
pub enum Clock<'a> {
    /// As [`Device::time`] does: a graph replay between events on CUDA, else the wall clock.
    Device(&'a Device),
    /// From the first call until the device has finished the last.
    Wall(&'a Device),
}

impl Clock<'_> {
    pub fn time(self, samples: usize, batch: impl Fn()) -> Vec<Duration> {
        let run = || {
            batch();
            Ok(())
        };
        let wall = |device: &Device| {
            let start = Instant::now();
            batch();
            device.sync().map(|()| start.elapsed())
        };
        match self {
            Self::Device(device) => device.time(samples, run),
            Self::Wall(device) => (0..samples).map(|_| wall(device)).collect(),
        }
        .expect("the device runs the batch")
    }
}

pub struct Harness {
    criterion: Criterion,
    /// Stored results are reused, so that a long run can be taken in parts.
    pub tuning: Tuning,
    pub measurements: Vec<Measurement>,
    /// How long the device idles before each contender is timed.
    pub rest: Duration,
    /// Those of the program that is being timed.
    pub profiles: Rc<Cell<String>>,
    /// A copy's bytes per second, for each suite and device.
    pub bandwidths: HashMap<(&'static str, String), f64>,
    /// This process takes every `shards`th of `rows` from the `shard`th.
    shard: usize,
    shards: usize,
    /// The names of those met so far, whether or not they ran.
    rows: Vec<String>,
}

fn tuning_from_environment() -> Result<Tuning> {
    match std::env::var("VCL_BENCH_EFFORT").as_deref() {
        Ok("off") => Ok(Tuning::Off),
        Ok("quick") => Ok(Tuning::Quick),
        Ok("full") | Err(_) => Ok(Tuning::Full),
        Ok(other) => Err(format!("VCL_BENCH_EFFORT is off, quick or full, not `{other}`").into()),
    }
}

fn shard_from_environment() -> Result<(usize, usize)> {
    let text = std::env::var("VCL_BENCH_SHARD").unwrap_or_else(|_| "0/1".into());
    let parse = |(shard, shards): (&str, &str)| shard.parse().ok().zip(shards.parse().ok());
    let parsed = text.split_once('/').and_then(parse);
    let valid = parsed.filter(|(shard, shards)| shard < shards);
    Ok(valid.ok_or(format!(
        "VCL_BENCH_SHARD is K/N with K below N, not `{text}`"
    ))?)
}

impl Harness {
    pub fn new() -> Result<Self> {
        let (shard, shards) = shard_from_environment()?;
        let criterion = Criterion::default()
            .sample_size(SAMPLES)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(5))
            .measurement_time(Duration::from_millis(40))
            .configure_from_args();
        Ok(Self {
            criterion,
            tuning: tuning_from_environment()?,
            measurements: Vec::new(),
            rest: Duration::ZERO,
            profiles: Rc::default(),
            bandwidths: HashMap::new(),
            shard,
            shards,
            rows: Vec::new(),
        })
    }

    /// Whether a row is in this process's shard. Every process must meet the rows in one order.
    pub fn takes(&mut self, row: Row<'_>) -> bool {
        let name = row.name();
        let known = self.rows.iter().rposition(|other| *other == name);
        let index = known.unwrap_or_else(|| {
            self.rows.push(name);
            self.rows.len() - 1
        });
        index % self.shards == self.shard
    }

    /// Has criterion sample `seconds_per_call`, which gives one figure or more for about so
    /// many calls. Says whether the filter and the shard let it run.
    pub fn sample(
        &mut self,
        row: Row<'_>,
        contender: &str,
        mut seconds_per_call: impl FnMut(usize) -> Vec<f64>,
    ) -> bool {
        if !self.takes(row) {
            return false;
        }
        let (mut group, mut all) = (self.criterion.benchmark_group(row.name()), Vec::new());
        group
            .sampling_mode(SamplingMode::Flat)
            .bench_function(contender, |bencher| {
                bencher.iter_custom(|calls| {
                    let samples = seconds_per_call(calls as usize);
                    all.extend(&samples);
                    Duration::from_secs_f64(
                        samples.iter().sum::<f64>() / samples.len() as f64 * calls as f64,
                    )
                });
            });
        group.finish();
        let ran = !all.is_empty();
        if ran {
            self.record(row, contender, median(all) * 1e6);
        }
        ran
    }

    pub fn record(&mut self, row: Row<'_>, contender: &str, microseconds: f64) {
        let measurement = Measurement {
            suite: row.suite.to_owned(),
            device: row.device.id().to_owned(),
            device_name: row.device.name().to_owned(),
            case: row.case.to_owned(),
            contender: contender.to_owned(),
            microseconds,
            profiles: self.profiles.take(),
        };
        report::append(&measurement).expect("VCL_BENCH_CSV can be written");
        self.measurements.push(measurement);
    }

    /// Times back-to-back calls, each on the next of `sets` operand sets.
    pub fn time(
        &mut self,
        row: Row<'_>,
        contender: &str,
        clock: Clock<'_>,
        sets: usize,
        call: impl Fn(usize),
    ) -> bool {
        let rest = self.rest;
        let rounds = LazyCell::new(|| {
            (0..sets).for_each(&call);
            let round = clock.time(1, || (0..sets).for_each(&call))[0];
            std::thread::sleep(rest);
            (BATCH_TIME.div_duration_f64(round).ceil() as usize).clamp(1, 1024 / sets)
        });
        // Each use of a clock begins with untimed batches. So once criterion has warmed up, all of
        // its samples are taken in one use.
        let (mut taken, mut least) = (Vec::new(), 1);
        self.sample(row, contender, |calls| {
            let batch = *rounds * sets;
            let wanted = calls.div_ceil(batch);
            if taken.len() < wanted {
                taken = clock.time(wanted.max(least), || {
                    (0..batch).for_each(|n| call(n % sets))
                });
                least = SAMPLES;
            }
            let per_call = |time: Duration| time.as_secs_f64() / batch as f64;
            taken.drain(..wanted).map(per_call).collect()
        })
    }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn is_gpu(device: &Device) -> bool {
    !device.runtime().info().target.is_cpu()
}
