//! Spreads a launch's groups over threads, and merges their results.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::bind::Bindings;
use super::jit::{Code, Entry};
use super::lower::Geometry;
use super::machine::pages::Pages;
use super::machine::{Machine, Requirements, Shared};
use super::trace::Totals;
use super::{Launch, Progress, Settings};
use crate::{Error, Result, Signature};

const MAX_GROUP_SIZE: u64 = 4096;
/// The most work-items that are run. A larger grid can still be sampled.
const MAX_WORK_ITEMS: u64 = 1 << 32;
/// The most private memory in one group.
const MAX_FRAMES_BYTES: u64 = 256 << 20;
const MAX_THREADS: usize = 256;
/// A thread merges its counts per address into the shared ones once they take this much memory.
const FOOTPRINT_BYTES: usize = 4 << 20;

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// Once one part in this many of the total budget is spent, a launch that is on course for twice the
/// budget is refused. The margin allows for launches whose first groups are the slowest.
const FORECAST_AFTER: u64 = 500;

/// The groups of a launch, and those that are to run.
pub(super) struct Grid {
    groups: [u64; 3],
    group_size: [u64; 3],
    geometry: Geometry,
    pub total: u64,
    pub sampled: u64,
}

impl Grid {
    pub fn new(kernel: &Signature, launch: &Launch, settings: &Settings) -> Result<Self> {
        let Launch {
            groups, group_size, ..
        } = *launch;
        let product = |sizes: [u64; 3]| sizes.into_iter().fold(1, u64::saturating_mul);
        let (total, items) = (product(groups), product(group_size));
        let sampled = settings
            .sample
            .map_or(total, |sample| total.min(sample.get()));
        let most = kernel
            .max_work_group_size
            .unwrap_or(MAX_GROUP_SIZE)
            .min(MAX_GROUP_SIZE);
        let problem = match kernel.reqd_work_group_size {
            _ if total == 0 || items == 0 => "a size is 0".to_owned(),
            _ if items > most => {
                format!("a group of {items} work-items is past the limit of {most}")
            }
            Some(size) if size != group_size => {
                format!("requires groups of {size:?}, not {group_size:?}")
            }
            _ if total.saturating_mul(items) == u64::MAX => {
                "the work-items cannot be counted in 64 bits".to_owned()
            }
            _ if sampled * items > MAX_WORK_ITEMS => {
                format!("more than {MAX_WORK_ITEMS} work-items: run a sample of the groups")
            }
            _ => {
                let padded = |[x, y, z]: [u64; 3], rest| [x, y, z, rest];
                return Ok(Self {
                    geometry: Geometry {
                        group_size: padded(group_size, 1),
                        groups: padded(groups, 1),
                        group_id: [0; 4],
                        dimensions: launch.dimensions.into(),
                        global_offset: padded(launch.global_offset, 0),
                    },
                    groups,
                    group_size,
                    total,
                    sampled,
                });
            }
        };
        Err(Error::Invalid(problem))
    }

    pub fn items(&self) -> u64 {
        self.group_size.iter().product()
    }

    /// The group in the middle of one of `sampled` equal runs.
    fn group(&self, turn: u64) -> u64 {
        ((2 * u128::from(turn) + 1) * u128::from(self.total) / (2 * u128::from(self.sampled)))
            as u64
    }
}

pub(super) struct Outcome {
    pub totals: Totals,
    pub printed: Vec<u8>,
    pub fault: Option<String>,
    /// The instructions that the whole launch would take, if it was stopped for that reason.
    pub forecast: Option<u64>,
}

/// The results of all threads. A group is known by its turn, which is its place among those that run.
#[derive(Default)]
struct Results {
    totals: Totals,
    printed: BTreeMap<u64, Vec<u8>>,
    printed_bytes: usize,
    faults: BTreeMap<u64, String>,
    forecast: Option<u64>,
}

/// Deals the groups out to the threads.
struct Scheduler<'a> {
    entry: Entry,
    arguments: &'a [u8],
    shared: Shared<'a>,
    grid: &'a Grid,
    /// Turns are taken in order and always finished, so the first fault is always found.
    next_turn: AtomicU64,
    groups_done: AtomicU64,
    /// The instructions that the finished groups took.
    spent: AtomicU64,
    total_budget: u64,
    results: Mutex<Results>,
}

pub(super) fn run(
    code: &Code,
    requirements: &Requirements,
    bindings: &Bindings,
    pages: Option<&Pages>,
    grid: &Grid,
    settings: &Settings,
    observe: &mut dyn FnMut(Progress),
) -> Result<Outcome> {
    if grid.items() * requirements.frame_bytes as u64 > MAX_FRAMES_BYTES {
        return Err(Error::Invalid(format!(
            "a group needs more than {} MiB of private memory",
            MAX_FRAMES_BYTES >> 20
        )));
    }
    let scheduler = Scheduler {
        entry: code.entry,
        arguments: &bindings.arguments,
        shared: Shared {
            requirements,
            regions: &bindings.regions,
            pages,
            local_bytes: bindings.local_bytes as usize,
            group_size: grid.group_size,
            groups: grid.groups,
            geometry: grid.geometry,
            budget: settings.budget,
            long_trace: Mutex::default(),
            first_fault: AtomicU64::new(u64::MAX),
        },
        grid,
        next_turn: AtomicU64::new(0),
        groups_done: AtomicU64::new(0),
        spent: AtomicU64::new(0),
        total_budget: settings.total_budget.unwrap_or(u64::MAX),
        results: Mutex::default(),
    };
    let threads = settings
        .threads
        .or_else(|| thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        // Nothing is sent on this channel. It closes when the last thread ends.
        let (running, ended) = mpsc::channel::<()>();
        let threads = grid.sampled.min(threads.min(MAX_THREADS) as u64) as usize;
        for running in std::iter::repeat_n(running, threads) {
            let work = || {
                scheduler.work();
                drop(running);
            };
            thread::Builder::new()
                .stack_size(code.stack_bytes)
                .spawn_scoped(scope, work)?;
        }
        while ended.recv_timeout(PROGRESS_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            observe(Progress {
                groups_done: scheduler.groups_done.load(Relaxed),
                groups: grid.sampled,
            });
        }
        std::io::Result::Ok(())
    })
    .map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
    let mut results = std::mem::take(&mut *scheduler.results());
    let (last, fault) = results.faults.pop_first().unzip();
    Ok(Outcome {
        printed: results
            .printed
            .range(..=last.unwrap_or(u64::MAX))
            .flat_map(|(_, text)| text)
            .copied()
            .collect(),
        totals: results.totals,
        fault,
        forecast: results.forecast,
    })
}

impl Scheduler<'_> {
    fn results(&self) -> MutexGuard<'_, Results> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self) {
        let mut machine = Machine::new(&self.shared);
        let turns = std::iter::repeat_with(|| self.next_turn.fetch_add(1, Relaxed));
        for turn in turns.take_while(|turn| *turn < self.grid.sampled) {
            machine.start_group(self.grid.group(turn));
            let frames = machine.memory.frames.as_mut_ptr();
            // SAFETY: the code was instrumented for this launch, and `bind` has packed its arguments.
            // It touches only the machine, its frames, and addresses that the machine has checked.
            unsafe { (self.entry)(self.arguments.as_ptr(), (&raw mut machine).cast(), frames) };
            self.collect(turn, &mut machine);
        }
        self.results().totals.merge(machine.totals);
    }

    /// Adds a finished group's instructions, and stops a launch that is too long for its budget.
    fn account(&self, instructions: u64) {
        let spent = self
            .spent
            .fetch_add(instructions, Relaxed)
            .saturating_add(instructions);
        let done = self.groups_done.fetch_add(1, Relaxed) + 1;
        if spent < self.total_budget / FORECAST_AFTER
            || self.next_turn.load(Relaxed) >= self.grid.sampled
        {
            return;
        }
        let forecast = (spent as f64 / done as f64 * self.grid.sampled as f64) as u64;
        if spent > self.total_budget || forecast / 2 > self.total_budget {
            self.next_turn.store(self.grid.sampled, Relaxed);
            self.results().forecast = Some(forecast);
        }
    }

    fn collect(&self, turn: u64, machine: &mut Machine) {
        self.account(machine.spent());
        if !machine.printed.is_empty() {
            let mut results = self.results();
            results.printed_bytes += machine.printed.len();
            results
                .printed
                .insert(turn, std::mem::take(&mut machine.printed));
            machine.check_printed(results.printed_bytes);
        }
        if let Some(fault) = machine.end_group() {
            self.next_turn.store(self.grid.sampled, Relaxed);
            self.results().faults.insert(turn, fault);
        }
        if machine.totals.footprint.bytes() > FOOTPRINT_BYTES {
            self.results()
                .totals
                .footprint
                .absorb(&mut machine.totals.footprint);
        }
    }
}
