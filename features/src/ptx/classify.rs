//! What each PTX instruction counts as.

use super::parse::Instruction;
use crate::counts::{Counter, Shape};
use crate::totals::Class;
use crate::{AddressSpace, Counts};

/// The size of a type such as `u32` or `f16x2`, and whether it is floating-point.
pub(super) fn type_shape(modifier: &str) -> Option<(Shape, bool)> {
    let size = ["bf", "tf", "f", "b", "s", "u"]
        .iter()
        .find_map(|kind| modifier.strip_prefix(kind))?;
    let (bits, lanes) = size.split_once('x').unwrap_or((size, "1"));
    let shape = Shape {
        bits: bits.parse::<u8>().ok()?.into(),
        lanes: lanes.parse::<u8>().ok()?.into(),
    };
    Some((shape, modifier.contains('f')))
}

/// The number after `letter` in a modifier such as `v4`, or else 1.
pub(super) fn multiplier<'a>(mut modifiers: impl Iterator<Item = &'a str>, letter: char) -> u64 {
    modifiers
        .find_map(|modifier| modifier.strip_prefix(letter)?.parse::<u8>().ok())
        .map_or(1, u64::from)
}

pub(super) fn state_space(modifier: &str) -> Option<AddressSpace> {
    match modifier {
        "global" => Some(AddressSpace::Global),
        "const" => Some(AddressSpace::Constant),
        "shared" => Some(AddressSpace::Local),
        "local" => Some(AddressSpace::Private),
        _ => None,
    }
}

impl Instruction<'_> {
    fn shape(&self) -> (Shape, bool) {
        let word = (Shape { bits: 32, lanes: 1 }, false);
        self.modifiers().rev().find_map(type_shape).unwrap_or(word)
    }

    fn bytes(&self) -> u64 {
        match self.root() {
            // Each thread holds one register of each 8 x 8 matrix.
            "ldmatrix" | "stmatrix" => 4 * multiplier(self.modifiers(), 'x'),
            _ => self.shape().0.bits * self.shape().0.lanes * multiplier(self.modifiers(), 'v') / 8,
        }
    }

    /// Its class among the columns of openCLFeatureExtract. Parameters are not memory there.
    pub fn class(&self) -> Class {
        let space = self
            .modifiers()
            .find_map(state_space)
            .unwrap_or(AddressSpace::Generic);
        match self.root() {
            "ld" | "st" if self.has("param") => Class::Other,
            "ld" | "ldu" => Class::Load(space),
            "st" => Class::Store(space),
            "ldmatrix" => Class::Load(AddressSpace::Local),
            "stmatrix" => Class::Store(AddressSpace::Local),
            "add" | "addc" | "sub" | "subc" | "mul" | "mul24" | "mad" | "madc" | "mad24"
            | "fma" | "div" | "rem" => Class::Binary,
            "shl" | "shr" | "shf" | "and" | "or" | "xor" | "not" | "lop3" => Class::Bitwise,
            "mov" if self.operands.contains('{') => Class::Vector,
            _ => Class::Other,
        }
    }

    pub fn count(&self, counts: &mut Counts) {
        counts.add(Counter::Instructions, 1);
        match self.class() {
            Class::Load(space) => return counts.load(space, self.bytes()),
            Class::Store(space) => return counts.store(space, self.bytes()),
            _ => {}
        }
        let (shape, is_float) = self.shape();
        match self.root() {
            "mma" => self.count_matrix(32, counts),
            "wmma" if self.has("mma") => self.count_matrix(32, counts),
            "wgmma" if self.has("mma_async") => self.count_matrix(128, counts),
            "cp" => self.count_copy(counts),
            root => match (self.event(), float_kind(root).filter(|_| is_float)) {
                (Some(event), _) => counts.add(event, 1),
                (None, Some(kind)) => counts.float(kind, shape),
                (None, None) => self
                    .lane_counter()
                    .into_iter()
                    .for_each(|kind| counts.add(kind, shape.lanes)),
            },
        }
    }

    /// The counter of an instruction that counts once, whatever its type.
    fn event(&self) -> Option<Counter> {
        Some(match self.root() {
            "bar" | "barrier" if self.has("warp") => Counter::Fences,
            "bar" | "barrier" if !self.has("arrive") => Counter::Barriers,
            "mbarrier" if self.has("try_wait") || self.has("test_wait") => Counter::Barriers,
            "membar" | "fence" => Counter::Fences,
            "atom" | "red" => Counter::Atomics,
            "shfl" | "vote" | "match" | "redux" => Counter::Shuffles,
            "bra" if self.guarded => Counter::Branches,
            "brx" => Counter::Branches,
            "call" => Counter::Calls,
            "tex" | "tld4" | "suld" => Counter::ImageReads,
            "sust" => Counter::ImageWrites,
            _ => return None,
        })
    }

    fn lane_counter(&self) -> Option<Counter> {
        Some(match self.root() {
            "set" | "setp" | "testp" => Counter::Comparisons,
            "selp" | "slct" => Counter::Selects,
            "cvt" if self.modifiers().filter_map(type_shape).any(|ty| ty.1) => Counter::Conversions,
            "div" | "rem" => Counter::IntDivs,
            "min" | "max" | "abs" | "neg" | "popc" | "clz" | "brev" | "bfe" | "bfi" | "bfind"
            | "prmt" | "sad" | "dp2a" | "dp4a" => Counter::IntOps,
            _ if matches!(self.class(), Class::Binary | Class::Bitwise) => Counter::IntOps,
            _ => return None,
        })
    }

    /// A product of the shape `m16n8k16`, say, is shared between `threads`.
    fn count_matrix(&self, threads: u64, counts: &mut Counts) {
        let volume = |modifier: &str| {
            let (m, rest) = modifier.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            [m, n, k]
                .iter()
                .map(|side| side.parse::<u16>().ok().map(u64::from))
                .product::<Option<u64>>()
        };
        counts.add(Counter::MatrixOps, 1);
        counts.add(
            Counter::MatrixFlops,
            2 * self.modifiers().find_map(volume).unwrap_or(0) / threads,
        );
    }

    /// A copy names its destination's space, then its source's, and its size third.
    fn count_copy(&self, counts: &mut Counts) {
        let mut spaces = self.modifiers().filter_map(state_space);
        let (Some(to), Some(from)) = (spaces.next(), spaces.next()) else {
            return;
        };
        let size = self
            .operands
            .split(',')
            .nth(2)
            .filter(|_| !self.has("tensor"));
        let bytes = size.and_then(|size| size.trim().parse().ok()).unwrap_or(0);
        counts.add(Counter::AsyncCopies, 1);
        counts.load(from, bytes);
        counts.store(to, bytes);
    }
}

fn float_kind(root: &str) -> Option<Counter> {
    Some(match root {
        "add" | "sub" => Counter::FloatAdds,
        "mul" => Counter::FloatMuls,
        "fma" | "mad" => Counter::FloatFmas,
        "div" | "rcp" => Counter::FloatDivs,
        "sqrt" | "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => Counter::FloatSpecials,
        "min" | "max" | "abs" | "neg" | "copysign" => Counter::FloatOthers,
        _ => return None,
    })
}
