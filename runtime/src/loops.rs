//! Enqueues the trips of a loop, and learns when it has stopped.
//!
//! Its kernels test its flag themselves, so the host may enqueue trips past a `break`, and looks
//! at the flag only now and then. On CUDA, a loop that keeps running has a batch of its trips
//! recorded as a graph, so that short kernels do not wait for the host to launch them.

use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::device::MAX_BACKLOG;
use crate::driver::Handle;
use crate::graph::Graph;
use crate::{Backend, Device, Error, Result};

/// Trips before the first look at a flag. The interval then doubles up to the second figure, so
/// that neither the waits nor the empty trips come to much of a loop's time.
const POLLED_TRIPS: [u64; 2] = [4, 32];
/// The launches that may lie between two looks once trips are replayed, which are cheaper.
const POLLED_REPLAYED_LAUNCHES: u64 = 256;

/// A batch has as many whole trips as make about this many launches.
const BATCH_LAUNCHES: u64 = 64;
/// A trip of more launches than this is not recorded, though the loops inside it may be.
const MAX_BATCH_LAUNCHES: u64 = 4096;
/// Recording a batch costs about as much as launching it twice, so it waits until the loop has
/// launched that many.
const BATCHES_BEFORE_RECORDING: u64 = 2;
/// A loop remembers its calls with this many different sets of arguments.
const REMEMBERED_CALLS: usize = 4;

/// A graph of the user's holds every trip, since nothing can be read while it is recorded.
const MAX_RECORDED_LAUNCHES: u64 = 1 << 18;

static REPLAYS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("VCL_LOOP_GRAPHS").is_none_or(|value| value != "0"));

/// How some steps repeat.
#[derive(Debug)]
pub(crate) struct Repetition {
    pub trips: u64,
    /// Those of one trip, with each loop inside it making all its trips.
    launches: u64,
    /// The trips that are recorded together, or `None` if the host must steer each one.
    batch: Option<u64>,
    /// The latest last.
    calls: Mutex<Vec<Calls>>,
}

/// The calls of a loop that had the same arguments.
#[derive(Debug)]
struct Calls {
    /// A graph holds these, so it serves only calls that have the same.
    arguments: Vec<u64>,
    recording: Recording,
    /// Whether the last call went on past every look, as the next one then probably will.
    ran_long: bool,
}

#[derive(Debug)]
enum Recording {
    /// With the trips that have been launched so far.
    NotYet(u64),
    Batch(Graph),
    Refused,
}

impl Repetition {
    /// `breaks_inside` says whether a loop inside this one can stop early.
    pub fn new(trips: u64, launches: u64, breaks_inside: bool) -> Self {
        let batch = (BATCH_LAUNCHES / launches.max(1)).min(trips).max(1);
        Self {
            trips,
            launches: launches.max(1),
            batch: (!breaks_inside && launches <= MAX_BATCH_LAUNCHES).then_some(batch),
            calls: Mutex::default(),
        }
    }

    /// Calls `trip` until one of the masks at `flags` holds. `arguments` are all that can make its
    /// launches differ from those of another call. The caller holds the device's lock.
    pub fn run(
        &self,
        device: &Device,
        flags: &[Handle],
        arguments: impl Iterator<Item = u64> + Clone,
        mut trip: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let graphs = device.driver().graphs();
        if device.is_recording() {
            if self.trips.saturating_mul(self.launches) > MAX_RECORDED_LAUNCHES {
                return Err(Error::Invalid(format!(
                    "a loop that is recorded as a graph can make {MAX_RECORDED_LAUNCHES} launches at most"
                )));
            }
            return (0..self.trips).try_for_each(|_| trip());
        }
        let [first, longest] = match (device.info().backend, flags) {
            (Backend::Host, _) => [1, 1],
            (Backend::OpenCl, []) => [(MAX_BACKLOG as u64).div_ceil(self.launches); 2],
            (_, []) => [u64::MAX; 2],
            _ => POLLED_TRIPS,
        };
        let Some(batch) = self.batch.filter(|_| graphs.is_some() && *REPLAYS) else {
            let launch = |trips| (0..trips).try_for_each(|_| trip());
            return self.poll(device, flags, [first, longest], launch).map(drop);
        };
        let mut remembered = self.calls.lock();
        let calls = Calls::find(&mut remembered, arguments);
        let mut intervals = [first, longest];
        if !flags.is_empty() {
            let longest = (POLLED_REPLAYED_LAUNCHES / self.launches).max(first) / batch * batch;
            intervals = match calls.recording {
                Recording::Batch(_) if calls.ran_long => [longest; 2],
                Recording::Batch(_) => [first.next_multiple_of(batch).min(longest), longest],
                Recording::NotYet(_) => [first.min(longest), longest],
                Recording::Refused => intervals,
            };
        }
        let launch = |trips| calls.recording.launch(device, batch, trips, &mut trip);
        calls.ran_long = self.poll(device, flags, intervals, launch)?;
        Ok(())
    }

    /// Like [`Repetition::run`], with no graph and no trip past a `break`.
    pub fn step_through(
        &self,
        device: &Device,
        flags: &[Handle],
        mut trip: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let interval = if flags.is_empty() { u64::MAX } else { 1 };
        let launch = |trips| (0..trips).try_for_each(|_| trip());
        self.poll(device, flags, [interval; 2], launch).map(drop)
    }

    /// Has `launch` enqueue runs of trips, whose lengths double from the first figure to the
    /// second, with a look at the flags after each. It says whether no look found the loop stopped.
    fn poll(
        &self,
        device: &Device,
        flags: &[Handle],
        [mut interval, longest]: [u64; 2],
        mut launch: impl FnMut(u64) -> Result<()>,
    ) -> Result<bool> {
        let mut left = self.trips;
        while left > interval {
            launch(interval)?;
            if device.has_stopped(flags)? {
                return Ok(false);
            }
            (left, interval) = (left - interval, longest.min(2 * interval));
        }
        launch(left).map(|()| true)
    }
}

impl Calls {
    /// The entry for these arguments, which is added if it is new, and becomes the latest.
    fn find(remembered: &mut Vec<Self>, arguments: impl Iterator<Item = u64> + Clone) -> &mut Self {
        let same = |calls: &Self| calls.arguments.iter().copied().eq(arguments.clone());
        match remembered.iter().rposition(same) {
            Some(position) => remembered[position..].rotate_left(1),
            None => {
                if remembered.len() == REMEMBERED_CALLS {
                    remembered.remove(0);
                }
                remembered.push(Self {
                    arguments: arguments.collect(),
                    recording: Recording::NotYet(0),
                    ran_long: false,
                });
            }
        }
        remembered.last_mut().expect("there is an entry")
    }
}

impl Recording {
    /// Enqueues some trips, with whole batches of them replayed where that is possible.
    ///
    /// A recording or a replay that the driver refuses has run nothing, so launches take its place,
    /// and they report whatever else is wrong.
    fn launch(
        &mut self,
        device: &Device,
        batch: u64,
        mut trips: u64,
        trip: &mut impl FnMut() -> Result<()>,
    ) -> Result<()> {
        while trips >= batch {
            match self {
                Self::NotYet(launched) if *launched < BATCHES_BEFORE_RECORDING * batch => {
                    trip()?;
                    (*launched, trips) = (*launched + 1, trips - 1);
                }
                Self::NotYet(_) => {
                    let body = || (0..batch).try_for_each(|_| trip());
                    let graph = device.undisturbed(|| Graph::record(device, body));
                    *self = graph.map_or(Self::Refused, Self::Batch);
                }
                Self::Batch(graph) => match graph.replay() {
                    Ok(true) => trips -= batch,
                    Err(lost @ Error::DeviceLost(_)) => return Err(lost),
                    _ => *self = Self::Refused,
                },
                Self::Refused => break,
            }
        }
        if let Self::NotYet(launched) = self {
            *launched += trips;
        }
        (0..trips).try_for_each(|_| trip())
    }
}

impl Device {
    /// Waits for the queue, and says whether any flag holds.
    fn has_stopped(&self, flags: &[Handle]) -> Result<bool> {
        self.wait(|driver| {
            let mut mask = [0];
            for &flag in flags {
                driver.read(flag, 0, &mut mask)?;
                if mask != [0] {
                    return Ok(true);
                }
            }
            if flags.is_empty() {
                driver.sync()?;
            }
            Ok(false)
        })
    }
}
