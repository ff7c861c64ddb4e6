//! The only host functions that an instrumented kernel calls.
//!
//! Each takes the running thread's machine, and then 64-bit integers.

use super::Machine;
use super::memory::Access;
use crate::dynamic::trace::Direction;

/// A host function, as the instrumentation names it.
#[derive(Clone, Copy)]
pub enum Hook {
    /// `(address, bytes, alignment)`: the host address to load from.
    Load,
    /// `(address, bytes, alignment)`: the host address to store to.
    Store,
    /// `(site, condition)`
    Branch,
    /// `(number)`: calls a built-in on the machine's slots.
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
) -> *mut u8 {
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
    found.unwrap_or(machine.sink.as_mut_ptr())
}

extern "C" fn branch(machine: &mut Machine, site: u64, condition: u64) -> u64 {
    machine
        .totals
        .branches
        .record(site as usize, condition != 0);
    0
}

extern "C" fn builtin(machine: &mut Machine, number: u64) -> u64 {
    if machine.fault.is_none() {
        machine.plan.needs.builtins[number as usize].call(machine);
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
        machine.plan.budget
    ));
    0
}

extern "C" fn trap(machine: &mut Machine) -> u64 {
    machine.fail("reaches a trap, or code that the compiler found to have undefined behaviour");
    0
}
