//! Random numbers, as the manual defines them.

use vcl_syntax::tree::Distribution;
use vcl_syntax::{Binary, Elem, Unary};

use super::{Cell, function};

/// A word of the blocks of Philox4x32-10 for the counters 0, 1, 2 and so on.
fn word(seed: u64, position: usize) -> u64 {
    const LOW: u64 = 0xffff_ffff;
    let (mut x, mut key) = ([position as u64 / 4, 0, 0, 0], [seed & LOW, seed >> 32]);
    for _ in 0..10 {
        let (p, q) = (0xd251_1f53 * x[0], 0xcd9e_8d57 * x[2]);
        x = [
            q >> 32 ^ x[1] ^ key[0],
            q & LOW,
            p >> 32 ^ x[3] ^ key[1],
            p & LOW,
        ];
        key = [(key[0] + 0x9e37_79b9) & LOW, (key[1] + 0xbb67_ae85) & LOW];
    }
    x[position % 4]
}

/// The bits of an element, and how many there are.
fn bits(seed: u64, position: usize, elem: Elem) -> (u64, i32) {
    match elem {
        Elem::F64 => (
            word(seed, 2 * position) | word(seed, 2 * position + 1) << 32,
            64,
        ),
        _ => (word(seed, position), 32),
    }
}

pub fn element(distribution: Distribution, seed: u64, position: usize, elem: Elem) -> Cell {
    if distribution == Distribution::Uniform {
        let digits = match elem {
            Elem::Bf16 => 8,
            Elem::F16 => 11,
            Elem::F32 => 24,
            _ => 53,
        };
        let (bits, count) = bits(seed, position, elem);
        return Cell::real((bits >> (count - digits)) as f64 / 2f64.powi(digits));
    }
    let wide = elem.compute();
    let with = |x: Cell, op, y: f64| x.binary(op, Cell::real(y).stored(wide), wide);
    let [radius, angle] = [position & !1, position | 1].map(|at| {
        let (bits, count) = bits(seed, at, elem);
        let nudged = with(Cell::Int(bits.into()).stored(wide), Binary::Add, 0.5);
        with(nudged, Binary::Mul, 0.5f64.powi(count))
    });
    let square = with(function::unary(Unary::Log, radius, wide), Binary::Mul, -2.0);
    let angle = with(angle, Binary::Mul, std::f64::consts::TAU);
    let direction = function::unary([Unary::Cos, Unary::Sin][position % 2], angle, wide);
    function::unary(Unary::Sqrt, square, wide)
        .binary(Binary::Mul, direction, wide)
        .stored(elem)
}
