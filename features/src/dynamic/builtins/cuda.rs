//! What CUDA and LLVM have beyond OpenCL's built-ins, and their names for those.

use super::{Body, Call, Signature, body};
use crate::dynamic::lower::{ANSWER, POST};
use crate::dynamic::machine::warp::{Lane, Request, SIZE, Shuffle, Vote};
use crate::dynamic::number::{Class, Element};

/// OpenCL's name for a function of the C library, or for an intrinsic.
pub fn opencl_name(name: &str) -> Option<&str> {
    let Some(intrinsic) = name.strip_prefix("llvm.") else {
        return name.strip_suffix('f');
    };
    Some(match intrinsic.split('.').collect::<Vec<_>>()[..] {
        ["nvvm", "membar", ..] => "mem_fence",
        ["nvvm", "atomic", "load", "inc", ..] => "atomic_uinc_wrap",
        ["nvvm", "atomic", "load", "dec", ..] => "atomic_udec_wrap",
        ["powi", ..] => "pown",
        [name, ..] => name,
        [] => return None,
    })
}

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    let arity = signature.params.len();
    if name.starts_with(ANSWER) {
        return Some(body(|call| {
            call.set_bits(0, call.machine.lanes[call.machine.item].answer)
        }));
    }
    if let Some(operation) = name.strip_prefix(POST) {
        return collective(operation.strip_prefix("llvm.nvvm.")?, arity);
    }
    let lane: fn(&Call, usize) -> u64 = match (name, arity) {
        ("llvm.trap" | "llvm.debugtrap", 0) => {
            return Some(body(|call| call.machine.fail("reaches a trap")));
        }
        ("__assert_fail", _) => return Some(body(|call| call.machine.fail("fails an assertion"))),
        ("llvm.nvvm.mul24.i", 2) => |c, _| (low24(c.bits(0, 0)) * low24(c.bits(1, 0))) as u64,
        ("llvm.nvvm.mul24.ui", 2) => |c, _| (c.bits(0, 0) & 0xff_ffff) * (c.bits(1, 0) & 0xff_ffff),
        ("llvm.nvvm.mulhi.ull", 2) => {
            |c, _| ((u128::from(c.bits(0, 0)) * u128::from(c.bits(1, 0))) >> 64) as u64
        }
        ("llvm.nvvm.prmt", 3) => permute,
        ("llvm.nvvm.read.ptx.sreg.clock64", 0) => |c, _| c.machine.registers.clock,
        _ => return None,
    };
    Some(body(move |call| call.map_bits(lane)))
}

fn low24(bits: u64) -> i64 {
    (bits << 40) as i64 >> 40
}

/// Each of four nibbles picks a byte of the first two arguments; its top bit asks for the sign alone.
fn permute(call: &Call, _: usize) -> u64 {
    let bytes = (call.bits(1, 0) << 32 | call.bits(0, 0)).to_le_bytes();
    let picked = [0, 4, 8, 12].map(|shift| {
        let nibble = (call.bits(2, 0) >> shift) as usize;
        let byte = bytes[nibble & 7];
        if nibble & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        }
    });
    Element::new(Class::Unsigned, 4).read(&picked, 0)
}

/// Posts a lane's part in a collective operation.
fn collective(name: &str, arity: usize) -> Option<Body> {
    Some(match (&name.split('.').collect::<Vec<_>>()[..], arity) {
        (["shfl", "sync", mode, "i32" | "f32"], 4) => {
            let kind = match *mode {
                "idx" => Shuffle::Index,
                "up" => Shuffle::Up,
                "down" => Shuffle::Down,
                _ => Shuffle::Xor,
            };
            body(move |c| {
                // Bits 8 to 12 of the last argument are the mask of the lane's segment.
                let width = (SIZE as u32 - (c.bits(3, 0) >> 8 & 31) as u32).next_power_of_two();
                post(
                    c,
                    Request::Shuffle {
                        kind,
                        offset: c.bits(2, 0) as u32,
                        width,
                    },
                    c.bits(0, 0),
                    c.bits(1, 0),
                );
            })
        }
        (["vote", kind, "sync"], 2) => {
            let request = vote(kind)?;
            body(move |c| post(c, request, c.bits(0, 0), c.bits(1, 0)))
        }
        (["barrier0", kind], 1) => {
            let request = vote(kind)?;
            body(move |c| {
                let value = c.bits(0, 0);
                c.machine.lanes[c.machine.item] = Lane {
                    request: Some(request),
                    mask: 0,
                    value,
                    answer: 0,
                    in_group: true,
                };
            })
        }
        (["bar", "warp", "sync"], 1) => {
            body(|c| post(c, Request::Vote(Vote::All), c.bits(0, 0), 0))
        }
        (["activemask"], 0) => body(|c| post(c, Request::Active, 0, 0)),
        _ => return None,
    })
}

fn vote(kind: &str) -> Option<Request> {
    Some(Request::Vote(match kind {
        "all" | "and" => Vote::All,
        "any" | "or" => Vote::Any,
        "popc" => Vote::Count,
        "ballot" => Vote::Ballot,
        _ => return None,
    }))
}

fn post(call: &mut Call, request: Request, mask: u64, value: u64) {
    let lane = Lane {
        request: Some(request),
        mask: mask as u32,
        value,
        ..Lane::default()
    };
    call.machine.lanes[call.machine.item] = lane;
}
