//! The built-in functions, in scalar and vector form. They run on the host, lane by lane.

mod atomic;
mod cuda;
mod integer;
mod maths;
mod memory;
mod printf;
mod vector;

use std::ops::Range;

use super::machine::{Builtin, Machine, Slot};
use super::number::Element;

/// The instructions that each lane of a call takes from the budget.
const LANE_COST: u64 = 4;

/// A type that fits a [`Slot`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub element: Element,
    /// 1 to 16.
    pub lanes: usize,
}

/// The types at one call.
pub(super) struct Signature {
    pub result: Shape,
    pub params: Vec<Shape>,
    /// What the first argument points to, where the mangled name tells.
    pub pointee: Option<Shape>,
}

type Body = Box<dyn Fn(&mut Call) + Send + Sync>;

fn body(function: impl Fn(&mut Call) + Send + Sync + 'static) -> Body {
    Box::new(function)
}

/// Finds a function at one call's types, by OpenCL's name for it, or by CUDA's, C's or LLVM's.
pub(super) fn resolve(name: &str, signature: Signature) -> Option<Builtin> {
    let families = [
        integer::resolve,
        maths::resolve,
        vector::resolve,
        atomic::resolve,
        printf::resolve,
        memory::resolve,
        cuda::resolve,
    ];
    let find = |name: &str| {
        families
            .iter()
            .find_map(|resolve| resolve(name, &signature))
    };
    let body = find(name).or_else(|| find(cuda::opencl_name(name)?))?;
    let widest = signature.params.first().map_or(1, |first| first.lanes);
    let cost = LANE_COST * widest.max(signature.result.lanes) as u64;
    Some(Box::new(move |machine| {
        machine.charge(cost);
        body(&mut Call {
            machine,
            signature: &signature,
        });
    }))
}

/// A call in progress. A scalar argument answers for every lane.
struct Call<'a, 'p> {
    machine: &'a mut Machine<'p>,
    signature: &'a Signature,
}

impl Call<'_, '_> {
    fn lanes(&self, argument: usize) -> Range<usize> {
        0..self.signature.params[argument].lanes
    }

    fn bits(&self, argument: usize, lane: usize) -> u64 {
        let Shape { element, lanes } = self.signature.params[argument];
        element.read(&self.machine.slots[1 + argument], lane.min(lanes - 1))
    }

    fn integer(&self, argument: usize, lane: usize) -> i128 {
        self.signature.params[argument]
            .element
            .integer(self.bits(argument, lane))
    }

    fn real(&self, argument: usize, lane: usize) -> f64 {
        self.signature.params[argument]
            .element
            .real(self.bits(argument, lane))
    }

    fn set_bits(&mut self, lane: usize, bits: u64) {
        self.signature
            .result
            .element
            .write(&mut self.machine.slots[0], lane, bits);
    }

    /// Sets each lane of the result.
    fn map_bits(&mut self, lane: impl Fn(&Call, usize) -> u64) {
        for index in 0..self.signature.result.lanes {
            self.set_bits(index, lane(self, index));
        }
    }

    fn map_integers(&mut self, lane: impl Fn(&Call, usize) -> i128) {
        self.map_bits(|call, index| lane(call, index) as u64);
    }

    fn map_reals(&mut self, lane: impl Fn(&Call, usize) -> f64) {
        self.map_bits(|call, index| call.signature.result.element.encode(lane(call, index)));
    }
}
