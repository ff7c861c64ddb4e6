//! The only host functions that an instrumented kernel calls.
//!
//! Each takes the running thread's machine, and then 64-bit integers. A `step` is a key from
//! [`super::steps`].

use crate::dynamic::machine::Machine;
use crate::dynamic::machine::memory::Access;
use crate::dynamic::trace::Direction;

/// A host function, as the instrumentation names it.
#[derive(Clone, Copy)]
pub enum Hook {
    /// `(address, bytes, alignment, step)`: the host address to load from.
    Load,
    /// `(address, bytes, alignment, step)`: the host address to store to.
    Store,
    /// `(address, bytes, alignment)`: the host address of a vector of which some lanes are about to
    /// be stored. It is checked as a store, and is not counted.
    LoadForStore,
    /// `(site, condition, step)`: a conditional branch is taken or not.
    Branch,
    /// `(target, step)`: a `switch` jumps to the block with this number.
    Switch,
    /// `(number, step)`: calls a built-in on the machine's slots.
    Builtin,
    /// `(item)`: a work-item starts or resumes.
    Resume,
    /// `()`: the region to run next.
    NextRegion,
    /// `()`: the clock has passed its limit.
    Overrun,
    /// `()`: a work-item is where none may be.
    Trap,
}

impl Hook {
    pub fn address(self) -> u64 {
        let function = match self {
            Self::Load => access::<false> as *const (),
            Self::Store => access::<true> as *const (),
            Self::LoadForStore => load_for_store as *const (),
            Self::Switch => switch as *const (),
            Self::Branch => branch as *const (),
            Self::Builtin => builtin as *const (),
            Self::Resume => resume as *const (),
            Self::NextRegion => next_region as *const (),
            Self::Overrun => overrun as *const (),
            Self::Trap => trap as *const (),
        };
        function.expose_provenance() as u64
    }
}

extern "C" fn access<const STORE: bool>(
    machine: &mut Machine,
    address: u64,
    bytes: u64,
    alignment: u64,
    step: u64,
) -> *mut u8 {
    machine.step = step;
    let direction = if STORE {
        Direction::Write
    } else {
        Direction::Read
    };
    let found = machine.access(Access {
        address,
        bytes,
        alignment,
        direction,
    });
    found.map_or(machine.sink.as_mut_ptr(), |bytes| bytes.start())
}

extern "C" fn load_for_store(
    machine: &mut Machine,
    address: u64,
    bytes: u64,
    alignment: u64,
) -> *mut u8 {
    // If this is refused, so is the store, which reports it.
    let found = machine.memory.translate(Access {
        address,
        bytes,
        alignment,
        direction: Direction::Write,
    });
    found.map_or(machine.sink.as_mut_ptr(), |(bytes, _)| bytes.start())
}

extern "C" fn switch(machine: &mut Machine, target: u64, step: u64) -> u64 {
    machine.totals.warps.branch(step, target);
    0
}

extern "C" fn branch(machine: &mut Machine, site: u64, condition: u64, step: u64) -> u64 {
    machine.totals.warps.branch(step, condition);
    machine
        .totals
        .branches
        .record(site as usize, condition != 0);
    0
}

extern "C" fn builtin(machine: &mut Machine, number: u64, step: u64) -> u64 {
    machine.step = step;
    if machine.fault.is_none() {
        machine.shared.requirements.builtins[number as usize](machine);
    }
    0
}

extern "C" fn resume(machine: &mut Machine, item: u64) -> u64 {
    machine.resume(item as usize);
    0
}

extern "C" fn next_region(machine: &mut Machine) -> u64 {
    machine.next_region()
}

extern "C" fn overrun(machine: &mut Machine) -> u64 {
    machine.fail(&format!(
        "is still looping after its group has spent the budget of {} instructions",
        machine.shared.budget
    ));
    0
}

extern "C" fn trap(machine: &mut Machine) -> u64 {
    machine.fail("reaches a trap, or code that the compiler found to have undefined behaviour");
    0
}
