//! The state of one thread that runs work-groups, and what compiled code may ask of it.

mod bytes;
pub(super) mod memory;
pub(super) mod pages;
mod schedule;
pub(super) mod warp;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::CheckedBytes;
use memory::{Access, AddressSpaces, Region, Space};
use pages::Pages;

use super::lower::{Geometry, Wait};
use super::trace::{Branches, Direction, Locality, Request, Totals};

/// A group's trace counts as long from this many accesses. Its length is checked at that interval.
const LONG_TRACE: u64 = 1 << 23;
/// The same for one work-item's trace, which is where an endless loop shows first.
const LONG_ITEM_TRACE: u64 = 1 << 20;
/// The size of an access in a trace. A work-item's trace may have as many bytes as the budget has
/// instructions.
const ACCESS_BYTES: u64 = 8;

/// The most that a launch may print.
const MAX_PRINTED: usize = 64 << 20;

/// One argument or result of a built-in: up to 16 lanes of up to 8 bytes.
pub(super) type Slot = [u8; 128];

/// A built-in function, which reads its arguments from the machine's slots.
pub(super) type Builtin = Box<dyn Fn(&mut Machine) + Send + Sync>;

/// What the instrumented kernel expects of the machine that runs it.
#[derive(Default)]
pub(super) struct Requirements {
    pub segments: usize,
    pub branch_sites: usize,
    pub builtins: Vec<Builtin>,
    /// The most arguments that any built-in is called with.
    pub most_arguments: usize,
    /// Why a work-item waits at the start of each region.
    pub waits: Vec<Wait>,
    /// The size of the largest load or store.
    pub widest_access: usize,
    pub frame_bytes: usize,
}

/// What all threads of a launch share.
pub(super) struct Shared<'a> {
    pub requirements: &'a Requirements,
    pub regions: &'a [Region],
    pub pages: Option<&'a Pages<'a>>,
    pub local_bytes: usize,
    pub group_size: [u64; 3],
    pub groups: [u64; 3],
    pub geometry: Geometry,
    /// The instructions that one group may execute.
    pub budget: u64,
    /// Held by the one group that may have a long trace, so that endless loops on many threads
    /// cannot fill the memory.
    pub long_trace: Mutex<()>,
    /// The lowest number of a group that has faulted.
    pub first_fault: AtomicU64,
}

/// The fields that compiled code reads and writes by their offsets.
#[repr(C)]
pub(super) struct Registers {
    pub geometry: Geometry,
    /// The instructions that the group has executed.
    pub clock: u64,
    /// Every loop ends once `clock` is past this. A fault sets it to 0.
    pub limit: u64,
    /// What `clock` was at the running work-item's last load or store, or 0.
    pub last_access: u64,
    /// The counters of `Totals::segments`.
    pub segments: *mut u64,
    /// The slots of `Machine::slots`.
    pub slots: *mut Slot,
}

/// One work-item's progress, in instructions.
#[derive(Clone, Copy, Default)]
struct Progress {
    total: u64,
    at_last_barrier: u64,
    at_last_access: u64,
}

/// Compiled code holds a pointer to this, which is also one to its `Registers` and `Geometry`.
#[repr(C)]
pub(super) struct Machine<'a> {
    pub registers: Registers,
    pub shared: &'a Shared<'a>,
    /// The running group, numbered x fastest.
    group: u64,
    long_trace: Option<MutexGuard<'a, ()>>,
    pub memory: AddressSpaces<'a>,
    pub totals: Totals,
    /// A built-in's result, then its arguments.
    pub slots: Vec<Slot>,
    /// Where a refused load or store goes, so that compiled code needs no path for it.
    pub sink: Vec<u8>,
    /// Tells the access being made from all others of its work-item, and matches it with those that
    /// other lanes make at the same instruction and loop trip.
    pub step: u64,
    /// The running work-item, numbered x fastest within its group.
    pub item: usize,
    /// What `clock` was when the running work-item resumed.
    resumed_at: Option<u64>,
    progress: Vec<Progress>,
    pub lanes: Vec<warp::Lane>,
    pub printed: Vec<u8>,
    /// The first thing that went wrong in this group.
    pub fault: Option<String>,
}

impl<'a> Machine<'a> {
    pub fn new(shared: &'a Shared<'a>) -> Self {
        let requirements = shared.requirements;
        let items = shared.group_size.iter().product::<u64>() as usize;
        let mut slots = vec![[0; size_of::<Slot>()]; 1 + requirements.most_arguments];
        let mut totals = Totals {
            segments: vec![0; requirements.segments],
            locality: Locality::new(items),
            branches: Branches::new(requirements.branch_sites),
            ..Totals::default()
        };
        Self {
            registers: Registers {
                geometry: shared.geometry,
                clock: 0,
                limit: 0,
                last_access: 0,
                segments: totals.segments.as_mut_ptr(),
                slots: slots.as_mut_ptr(),
            },
            shared,
            group: 0,
            long_trace: None,
            memory: AddressSpaces::new(
                shared.regions,
                shared.pages,
                shared.local_bytes,
                items * requirements.frame_bytes / 8,
            ),
            totals,
            slots,
            sink: vec![0; requirements.widest_access],
            step: 0,
            item: 0,
            resumed_at: None,
            progress: vec![Progress::default(); items],
            lanes: vec![warp::Lane::default(); items],
            printed: Vec::new(),
            fault: None,
        }
    }

    pub fn items(&self) -> usize {
        self.progress.len()
    }

    /// Prepares for the group with this number, counted x fastest.
    pub fn start_group(&mut self, group: u64) {
        self.registers.geometry.group_id[..3]
            .copy_from_slice(&unflatten(group, self.shared.groups));
        self.group = group;
        self.registers.clock = 0;
        self.registers.limit = self.shared.budget;
        self.memory.clear();
        self.progress.fill(Progress::default());
        self.lanes.fill(warp::Lane::default());
        self.totals.branches.start_group();
    }

    /// Lets other groups have a long trace, and returns what went wrong in this one.
    pub fn end_group(&mut self) -> Option<String> {
        if self.fault.is_some() {
            self.shared.first_fault.fetch_min(self.group, Relaxed);
        }
        self.long_trace = None;
        self.fault.take()
    }

    /// Keeps traces from filling the memory. `own` is the length of the running work-item's.
    #[cold]
    fn limit_trace(&mut self, own: u64) {
        let budget = self.shared.budget;
        if own.is_multiple_of(LONG_ITEM_TRACE) && own > budget / ACCESS_BYTES {
            return self.fail(&format!(
                "is still looping after {own} accesses with no barrier, \
                 which is more than the budget of {budget} instructions allows"
            ));
        }
        let is_long = own >= LONG_ITEM_TRACE || self.totals.locality.traced() >= LONG_TRACE;
        if self.long_trace.is_none() && is_long {
            self.long_trace = Some(
                self.shared
                    .long_trace
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner),
            );
        }
        if self.shared.first_fault.load(Relaxed) < self.group {
            self.fail("is stopped, since an earlier group has faulted");
        }
    }

    /// Checks an access without counting it.
    #[inline(always)]
    pub fn locate(&mut self, access: Access) -> Option<(CheckedBytes, Space)> {
        let found = self.memory.translate(access);
        if found.is_none() && self.fault.is_none() {
            self.fail(&self.memory.explain(access));
        }
        found
    }

    /// Checks and counts an access. It may wait for another group, so hold no lock across it.
    ///
    /// It is inlined so that the access stays in registers.
    #[inline(always)]
    pub fn access(&mut self, access: Access) -> Option<CheckedBytes> {
        let (bytes, space) = self.locate(access)?;
        if let Some(count) = self.totals.accesses.get_mut(space as usize) {
            *count += 1;
            let own = self
                .totals
                .locality
                .record(self.item, access.address, access.direction);
            if count.is_multiple_of(LONG_TRACE) || own.is_multiple_of(LONG_ITEM_TRACE) {
                self.limit_trace(own);
            }
        }
        let request = match (space, access.direction) {
            (Space::Global, Direction::Read) => Request::GlobalLoad,
            (Space::Global, Direction::Write) => Request::GlobalStore,
            (Space::Local, _) => Request::Local,
            (Space::Constant | Space::Private, _) => return Some(bytes),
        };
        let warps = &mut self.totals.warps;
        warps.access(self.step, request, access.address, access.bytes);
        // A built-in may make several accesses in one call.
        self.step = self.step.wrapping_add(1);
        Some(bytes)
    }

    /// A counted load. `bytes` stays as it is after a fault.
    pub fn read(&mut self, address: u64, alignment: usize, bytes: &mut [u8]) {
        if let Some(from) = self.access(access(address, bytes.len(), alignment, Direction::Read)) {
            from.load(bytes);
        }
    }

    /// A counted store.
    pub fn write(&mut self, address: u64, alignment: usize, bytes: &[u8]) {
        if let Some(to) = self.access(access(address, bytes.len(), alignment, Direction::Write)) {
            to.store(bytes.iter().copied());
        }
    }

    /// Takes the cost of a bulk operation from the budget, so that a loop of them ends in time too.
    pub fn charge(&mut self, instructions: u64) {
        self.registers.limit = self.registers.limit.saturating_sub(instructions);
    }

    /// What the running group has taken from its budget.
    pub fn spent(&self) -> u64 {
        let charged = self.shared.budget - self.registers.limit;
        self.registers.clock.saturating_add(charged)
    }

    pub fn check_printed(&mut self, bytes: usize) {
        if bytes > MAX_PRINTED {
            self.fail(&format!(
                "prints past the limit of {} MiB",
                MAX_PRINTED >> 20
            ));
        }
    }

    /// Records that the running work-item did something wrong. Every loop of the group then ends.
    #[cold]
    pub fn fail(&mut self, what: &str) {
        if self.fault.is_none() {
            self.fault = Some(format!("{} {what}", self.describe(self.item)));
        }
        self.registers.limit = 0;
    }

    fn describe(&self, item: usize) -> String {
        let local = unflatten(item as u64, self.shared.group_size);
        let [gx, gy, gz, _] = self.registers.geometry.group_id;
        let offset = self.registers.geometry.global_offset;
        let [x, y, z] = [0, 1, 2].map(|d| {
            ([gx, gy, gz][d] * self.shared.group_size[d] + local[d]).wrapping_add(offset[d])
        });
        format!("work-item ({x}, {y}, {z}) in group ({gx}, {gy}, {gz})")
    }
}

pub(super) fn access(address: u64, bytes: usize, alignment: usize, direction: Direction) -> Access {
    Access {
        address,
        bytes: bytes as u64,
        alignment: alignment as u64,
        direction,
    }
}

fn unflatten(index: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
}
