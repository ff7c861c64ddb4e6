//! The columns of a table: our default and tuned choices, the peers, and the copy time.

use std::cell::{LazyCell, OnceCell};
use std::time::Duration;

use vcl::{Backend, Device, Dialect, Program, Tuning};
use vcl_tuner::Tuner;

use crate::Result;
use crate::blas::Peer;
use crate::case::{Set, Sets};
use crate::harness::{Clock, Harness, Row, median};

pub const TUNED: &str = "vcl";
pub const DEFAULT: &str = "vcl default";
/// CUDA timed as OpenCL must be, for comparing the two.
pub const WALL_CLOCK: &str = "vcl wall clock";
/// The fewest bytes that a case can move, at the bandwidth of a copy on the device.
const COPY: &str = "copy time";

const COPIED_BYTES: usize = 256 << 20;

/// Makes the device choose as on first meeting each statement: by features, from an empty store.
/// Binaries still come from the cache.
pub fn choose_by_default(device: &Device) {
    vcl::internal::use_empty_store(device);
    device.set_tuning(Tuning::Predict);
}

/// Makes the device take stored winners, and search for those that are missing.
pub fn choose_by_tuning(device: &Device, tuning: Tuning) {
    vcl::internal::set_tuner(device, Tuner::new(device.runtime().clone()));
    device.set_tuning(tuning);
}

impl Harness {
    /// Times a case by default, and then tuned. Says whether the filter let the latter run.
    pub fn time_ours(&mut self, row: Row<'_>, sets: &Sets<'_>) -> bool {
        let (device, count) = (row.device, sets.case.set_count());
        let (tuning, profiles) = (self.tuning, self.profiles.clone());
        let programs = || {
            let programs = sets.programs();
            profiles.set(profiles_of(&programs[0]));
            programs
        };
        let untuned = LazyCell::new(|| {
            choose_by_default(device);
            programs()
        });
        let tuned = LazyCell::new(|| {
            choose_by_tuning(device, tuning);
            programs()
        });
        let run = |program: &Program| program.run().expect("the program runs");
        let (run_untuned, run_tuned) = (|set| run(&untuned[set]), |set| run(&tuned[set]));
        // The host has no profiles.
        if device.backend() != Backend::Host
            && self.time(row, DEFAULT, Clock::Device(device), count, run_untuned)
        {
            self.time_forced(row, &untuned)
                .expect("the profiles are well formed");
        }
        let ran = self.time(row, TUNED, Clock::Device(device), count, run_tuned);
        if device.backend() == Backend::Cuda {
            self.time(row, WALL_CLOCK, Clock::Wall(device), count, run_tuned);
        }
        ran
    }

    /// Times a program, on each of its sets of operands in turn, under each profile that `VCL_BENCH_PROFILES` gives for its case.
    pub fn time_forced(&mut self, row: Row<'_>, programs: &[Program]) -> Result {
        let lines = std::env::var("VCL_BENCH_PROFILES").unwrap_or_default();
        for profile in lines
            .lines()
            .filter_map(|line| line.strip_prefix(row.case)?.strip_prefix(' '))
        {
            row.device.force(profile.parse()?);
            match programs[0].run() {
                Ok(()) => drop(self.time(
                    row,
                    profile,
                    Clock::Device(row.device),
                    programs.len(),
                    |set| programs[set].run().expect("it runs"),
                )),
                Err(error) => eprintln!("skipped: {error}"),
            }
            row.device.clear_forced_profiles();
        }
        Ok(())
    }

    /// Times each peer on a case, and checks that its result is ours.
    pub fn time_peers(
        &mut self,
        row: Row<'_>,
        sets: &Sets<'_>,
        peers: &[Peer],
        call: impl Fn(&Peer, &Set),
    ) -> Result {
        let (ours, count) = (OnceCell::new(), sets.case.set_count());
        for peer in peers {
            let elsewhere = sets.case.on(&peer.device);
            let theirs = if peer.device == sets.device {
                sets
            } else {
                &elsewhere
            };
            let run = |set: usize| {
                let set = &theirs.get()[set];
                let outcome = peer.device.with_raw(|_| call(peer, set));
                outcome.expect("the device works");
            };
            if !self.time(row, peer.name, Clock::Device(&peer.device), count, run) {
                continue;
            }
            let ours = ours.get_or_init(|| {
                let run = || sets.programs()[0].run().expect("it runs");
                sets.get()[0].outcome(run).expect("it reads")
            });
            let error = relative_error(ours, &theirs.get()[0].outcome(|| run(0))?);
            // Tuning checks rounding against a reference; this only shows that both did one job.
            if error.is_nan() || error > 0.01 {
                let (peer, case) = (peer.name, row.case);
                return Err(format!("{peer} and vcl differ by {error:.1e} on {case}").into());
            }
        }
        Ok(())
    }

    /// Records the time in which a copy on the device would move a case's fewest bytes.
    pub fn record_copy_time(&mut self, row: Row<'_>, sets: &Sets<'_>) -> Result {
        let bytes = vcl::internal::fewest_bytes(&sets.programs()[0])?;
        let table = (row.suite, row.device.id().to_owned());
        if !self.bandwidths.contains_key(&table) {
            let bandwidth = copy_bandwidth(row.device)?;
            self.bandwidths.insert(table.clone(), bandwidth);
        }
        self.record(row, COPY, 1e6 * bytes / self.bandwidths[&table]);
        Ok(())
    }
}

fn relative_error(ours: &[f64], theirs: &[f64]) -> f64 {
    let error: f64 = ours.iter().zip(theirs).map(|(a, b)| (a - b).powi(2)).sum();
    let size: f64 = theirs.iter().map(|value| value * value).sum();
    (error / size).sqrt()
}

/// The bytes that a copy reads and writes in a second.
fn copy_bandwidth(device: &Device) -> Result<f64> {
    let runtime = device.runtime();
    let (from, to) = (runtime.alloc(COPIED_BYTES)?, runtime.alloc(COPIED_BYTES)?);
    from.fill(&[0x35, 0xc2, 0x9e, 0x3f])?;
    let copies = 8;
    let batch = || (0..copies).for_each(|_| to.copy_from(&from).expect("it copies"));
    let times = Clock::Wall(device).time(6, batch);
    let seconds = median(times.iter().map(Duration::as_secs_f64).collect());
    Ok((2 * copies * COPIED_BYTES) as f64 / seconds)
}

pub fn profiles_of(program: &Program) -> String {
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
