//! Atomic operations: OpenCL's built-ins, CUDA's, and LLVM's instructions, under one set of names.

use std::sync::{Mutex, PoisonError};

use super::{Body, Call, Shape, Signature, body};
use crate::dynamic::machine::access;
use crate::dynamic::machine::memory::Space;
use crate::dynamic::number::{Class, Element};
use crate::dynamic::trace::Direction;

/// Locks chosen by address serve every width and type, however the host's buffers are aligned.
static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];

/// What to store, if anything, given the type, the old bits and the operands.
type Update = fn(Element, u64, [u64; 2]) -> Option<u64>;

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    let name = name
        .strip_prefix("atomic_")
        .or(name.strip_prefix("atom_"))?;
    let name = name
        .trim_start_matches("fetch_")
        .trim_end_matches("_explicit");
    let arity = signature.params.len();
    match (name, arity) {
        (_, 0) => None,
        ("store" | "init", 2..) => Some(body(|call| store(call, call.bits(1, 0)))),
        ("flag_clear", _) => Some(body(|call| call.machine.write(call.bits(0, 0), 4, &[0; 4]))),
        ("flag_test_and_set", _) => Some(body(|call| {
            let old = apply(
                call,
                Element::new(Class::Signed, 4),
                |_, _, _| Some(1),
                [0; 2],
            );
            call.set_bits(0, (old != 0).into());
        })),
        ("compare_exchange_strong" | "compare_exchange_weak", 3..) => Some(body(compare_exchange)),
        _ => {
            let (operands, update) = update(name)?;
            let Shape { element, .. } = if operands > 0 {
                *signature.params.get(operands)?
            } else {
                signature.result
            };
            Some(body(move |call| {
                let values = [1, 2].map(|argument| call.bits(argument.min(operands), 0));
                let old = apply(call, element, update, values);
                call.set_bits(0, old);
            }))
        }
    }
}

/// An operation, and how many operands follow its pointer.
fn update(name: &str) -> Option<(usize, Update)> {
    Some(match name {
        "load" => (0, |_, _, _| None),
        "inc" => (0, |_, old, _| Some(old.wrapping_add(1))),
        "dec" => (0, |_, old, _| Some(old.wrapping_sub(1))),
        "xchg" | "exchange" => (1, |_, _, [x, _]| Some(x)),
        "add" => (1, |t, old, [x, _]| {
            Some(combine(t, old, x, |a, b| a + b, |a, b| a + b))
        }),
        "sub" => (1, |t, old, [x, _]| {
            Some(combine(t, old, x, |a, b| a - b, |a, b| a - b))
        }),
        "min" => (1, |t, old, [x, _]| {
            Some(combine(t, old, x, i128::min, f64::min))
        }),
        "max" => (1, |t, old, [x, _]| {
            Some(combine(t, old, x, i128::max, f64::max))
        }),
        "umin" => (1, |_, old, [x, _]| Some(old.min(x))),
        "umax" => (1, |_, old, [x, _]| Some(old.max(x))),
        "and" => (1, |_, old, [x, _]| Some(old & x)),
        "nand" => (1, |_, old, [x, _]| Some(!(old & x))),
        "or" => (1, |_, old, [x, _]| Some(old | x)),
        "xor" => (1, |_, old, [x, _]| Some(old ^ x)),
        "uinc_wrap" => (1, |_, old, [top, _]| {
            Some(if old >= top { 0 } else { old + 1 })
        }),
        "udec_wrap" => (1, |_, old, [top, _]| {
            Some(if old == 0 || old > top { top } else { old - 1 })
        }),
        "cmpxchg" => (2, exchange_if_equal),
        _ => return None,
    })
}

fn exchange_if_equal(_: Element, old: u64, [expected, new]: [u64; 2]) -> Option<u64> {
    (old == expected).then_some(new)
}

fn combine(
    element: Element,
    a: u64,
    b: u64,
    integers: fn(i128, i128) -> i128,
    reals: fn(f64, f64) -> f64,
) -> u64 {
    match element.class {
        Class::Float => element.encode(reals(element.real(a), element.real(b))),
        _ => integers(element.integer(a), element.integer(b)) as u64,
    }
}

/// Updates what the first argument points to, and returns its old bits. This is one read, and one
/// write if something is stored.
fn apply(call: &mut Call, element: Element, update: Update, operands: [u64; 2]) -> u64 {
    let (address, machine) = (call.bits(0, 0), &mut *call.machine);
    let bytes = element.bytes;
    let [read, write] =
        [Direction::Read, Direction::Write].map(|way| access(address, bytes, bytes, way));
    // Counting an access may wait for another group, which may need the lock.
    let Some(from) = machine.access(read) else {
        return 0;
    };
    let guard = lock(machine.memory.space(address), address);
    let mut word = [0; 8];
    from.load(&mut word);
    let old = u64::from_le_bytes(word);
    if let Some(new) = update(element, old, operands)
        && let Some((to, _)) = machine.locate(write)
    {
        to.store(new.to_le_bytes());
        drop(guard);
        machine.access(write);
    }
    old
}

/// Only global memory is shared between threads.
fn lock(space: Option<Space>, address: u64) -> Option<impl Drop> {
    let lock = &LOCKS[(address / 8) as usize % LOCKS.len()];
    (space == Some(Space::Global)).then(|| lock.lock().unwrap_or_else(PoisonError::into_inner))
}

fn store(call: &mut Call, bits: u64) {
    let (address, bytes) = (call.bits(0, 0), call.signature.params[1].element.bytes);
    if let Some(to) = call
        .machine
        .access(access(address, bytes, bytes, Direction::Write))
    {
        let _guard = lock(call.machine.memory.space(address), address);
        to.store(bits.to_le_bytes());
    }
}

/// OpenCL 2.0's form, which takes the expected value by pointer and corrects it on failure.
fn compare_exchange(call: &mut Call) {
    let (element, pointer) = (call.signature.params[2].element, call.bits(1, 0));
    let mut word = [0; 8];
    call.machine
        .read(pointer, element.bytes, &mut word[..element.bytes]);
    let expected = u64::from_le_bytes(word);
    let old = apply(
        call,
        element,
        exchange_if_equal,
        [expected, call.bits(2, 0)],
    );
    if old != expected {
        call.machine
            .write(pointer, element.bytes, &old.to_le_bytes()[..element.bytes]);
    }
    call.set_bits(0, (old == expected).into());
}
