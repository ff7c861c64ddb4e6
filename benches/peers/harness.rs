//! Times contenders through criterion, and keeps each one's median for the tables.

use std::cell::{Cell, LazyCell, OnceCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use vcl::{Backend, Device, Dialect, Program, Tuning};
use vcl_generator::plan::Fusion;

use crate::Result;
use crate::blas::Peer;
use crate::case::{Set, Sets};
use crate::report::{self, Measurement};

pub const TUNED: &str = "vcl";
pub const DEFAULT: &str = "vcl default";
/// CUDA timed as OpenCL must be, for comparing the two.
pub const WALL_CLOCK: &str = "vcl wall clock";
/// The fewest bytes that a case can move, at the bandwidth of a copy on the device.
pub const COPY: &str = "copy time";

/// A batch has so many calls that its start and end do not count.
const BATCH_TIME: Duration = Duration::from_millis(2);
const COPIED_BYTES: usize = 256 << 20;

/// One row of a table.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub suite: &'static str,
    pub device: &'a Device,
    pub case: &'a str,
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
    fn time(self, samples: usize, batch: impl Fn()) -> Vec<Duration> {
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
    /// Those of the program that is being timed.
    profiles: Rc<Cell<String>>,
}

impl Harness {
    pub fn new() -> Result<Self> {
        let tuning = match std::env::var("VCL_BENCH_EFFORT").as_deref() {
            Ok("off") => Tuning::Off,
            Ok("quick") => Tuning::Quick,
            Ok("full") | Err(_) => Tuning::Full,
            Ok(other) => {
                return Err(
                    format!("VCL_BENCH_EFFORT is off, quick or full, not `{other}`").into(),
                );
            }
        };
        let criterion = Criterion::default()
            .sample_size(10)
            .nresamples(1001)
            .warm_up_time(Duration::from_millis(5))
            .measurement_time(Duration::from_millis(40))
            .configure_from_args();
        Ok(Self {
            criterion,
            tuning,
            measurements: Vec::new(),
            profiles: Rc::default(),
        })
    }

    /// Has criterion sample `seconds_per_call`, which gives one figure or more for about so
    /// many calls. Says whether the filter let it run.
    pub fn sample(
        &mut self,
        row: Row<'_>,
        contender: &str,
        mut seconds_per_call: impl FnMut(usize) -> Vec<f64>,
    ) -> bool {
        let mut all = Vec::new();
        let mut group = self.criterion.benchmark_group(format!(
            "{}/{}/{}",
            row.suite,
            row.device.id(),
            row.case
        ));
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
        let rounds = LazyCell::new(|| {
            (0..sets).for_each(&call);
            let round = clock.time(1, || (0..sets).for_each(&call))[0];
            (BATCH_TIME.div_duration_f64(round).ceil() as usize).clamp(1, 1024 / sets)
        });
        self.sample(row, contender, |calls| {
            let batch = *rounds * sets;
            let times = clock.time(calls.div_ceil(batch), || {
                (0..batch).for_each(|n| call(n % sets))
            });
            times
                .iter()
                .map(|time| time.as_secs_f64() / batch as f64)
                .collect()
        })
    }

    /// Times a case as a first meeting runs it, and then tuned. Says whether the latter ran.
    pub fn time_ours(&mut self, row: Row<'_>, sets: &Sets<'_>) -> bool {
        let (device, count, profiles) = (row.device, sets.case.set_count(), self.profiles.clone());
        let prepare = |tuning: Tuning| {
            device.set_tuning(tuning);
            let programs = sets.programs();
            profiles.set(profiles_of(&programs[0]));
            programs
        };
        let tuning = self.tuning;
        let (untuned, tuned) = (
            LazyCell::new(|| prepare(Tuning::Predict)),
            LazyCell::new(|| prepare(tuning)),
        );
        let run = |program: &Program| program.run().expect("the program runs");
        // The host has no profiles.
        if device.backend() != Backend::Host {
            self.time(row, DEFAULT, Clock::Device(device), count, |set| {
                run(&untuned[set])
            });
        }
        let ran = self.time(row, TUNED, Clock::Device(device), count, |set| {
            run(&tuned[set])
        });
        if device.backend() == Backend::Cuda {
            self.time(row, WALL_CLOCK, Clock::Wall(device), count, |set| {
                run(&tuned[set])
            });
        }
        ran
    }

    /// Times each peer on a case, and checks that its result is ours.
    pub fn time_peers(
        &mut self,
        row: Row<'_>,
        sets: &Sets<'_>,
        peers: &[Peer],
        call: impl Fn(&Peer, &Set),
    ) -> Result {
        let ours = OnceCell::new();
        for peer in peers {
            let elsewhere = sets.case.on(&peer.device);
            let theirs = if peer.device == sets.device {
                sets
            } else {
                &elsewhere
            };
            let run = |set: &Set| {
                peer.device
                    .with_raw(|_| call(peer, set))
                    .expect("the device works")
            };
            if !self.time(
                row,
                peer.name,
                Clock::Device(&peer.device),
                sets.case.set_count(),
                |set| run(&theirs.get()[set]),
            ) {
                continue;
            }
            let ours = ours.get_or_init(|| {
                sets.get()[0]
                    .outcome(|| sets.programs()[0].run().expect("it runs"))
                    .expect("it reads")
            });
            let theirs = theirs.get()[0].outcome(|| run(&theirs.get()[0]))?;
            let norm = |values: &mut dyn Iterator<Item = f64>| {
                values.map(|value| value * value).sum::<f64>().sqrt()
            };
            let error = norm(&mut ours.iter().zip(&theirs).map(|(a, b)| a - b))
                / norm(&mut theirs.iter().copied());
            // Tuning checks rounding against a reference; this only shows that both did one job.
            if error.is_nan() || error > 0.01 {
                return Err(format!(
                    "{} and vcl differ by {error:.1e} on {}",
                    peer.name, row.case
                )
                .into());
            }
        }
        Ok(())
    }

    /// Records the time in which a copy on the device would move a case's fewest bytes.
    pub fn record_copy_time(&mut self, row: Row<'_>, sets: &Sets<'_>) -> Result {
        let runtime = row.device.runtime();
        let plan = vcl_generator::plan(
            sets.programs()[0].bound(),
            &runtime.info().target,
            Fusion::Resident,
        );
        let bytes: f64 = plan.steps.iter().map(|step| step.group.bytes()).sum();
        let (from, to) = (runtime.alloc(COPIED_BYTES)?, runtime.alloc(COPIED_BYTES)?);
        from.fill(&[0x35, 0xc2, 0x9e, 0x3f])?;
        let copies = 8;
        let times = Clock::Wall(row.device).time(6, || {
            (0..copies).for_each(|_| to.copy_from(&from).expect("it copies"))
        });
        let seconds = median(times.iter().map(Duration::as_secs_f64).collect());
        self.record(
            row,
            COPY,
            1e6 * seconds * bytes / (2 * copies * COPIED_BYTES) as f64,
        );
        Ok(())
    }
}

fn profiles_of(program: &Program) -> String {
    let dialect = match program.device().backend() {
        Backend::Cuda => Dialect::Cuda,
        Backend::OpenCl => Dialect::OpenCl,
        _ => return String::new(),
    };
    let source = program.source(dialect).expect("the program compiles");
    let profiles = source
        .lines()
        .filter_map(|line| Some(line.split_once(": template=")?.1));
    profiles.collect::<Vec<_>>().join(" + ")
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn is_gpu(device: &Device) -> bool {
    !device.runtime().info().target.is_cpu()
}
