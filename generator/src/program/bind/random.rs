//! Random numbers, as element-wise functions of a seed and a position.
//!
//! A seed's stream is the blocks of Philox4x32-10 under that key, for the counters 0, 1, 2 and so
//! on. An `f64` takes two of its 32-bit words, and any other float one.

use std::f64::consts::TAU;

use vcl_syntax::tree::Distribution;

use crate::program::NodeId;
use crate::program::build::Builder;
use crate::program::position::Position;
use crate::program::shape::count;
use crate::{Binary, Elem, Shape, Unary};

/// The words in one block of the stream.
const BLOCK: usize = 4;

impl Builder {
    /// A value of this shape, whose positions run over its axes after the first `outer`.
    pub(super) fn random(
        &mut self,
        distribution: Distribution,
        elem: Elem,
        seed: NodeId,
        shape: Shape,
        outer: usize,
    ) -> NodeId {
        let extents = shape.extents();
        let mut position = None;
        for axis in outer..extents.len() {
            let step = count(&extents[axis + 1..]);
            // A shift shows compilers that each row starts a block, which its neighbours then share.
            let shift = if step.is_multiple_of(BLOCK) {
                BLOCK.ilog2()
            } else {
                0
            };
            let step = step >> shift;
            let mut own = self.position(
                Position {
                    step,
                    ..Position::of(axis)
                },
                shape,
            );
            if shift > 0 {
                own = self.with_constant(Binary::Shl, own, shift.into());
            }
            position = Some(position.map_or(own, |others| self.binary(Binary::Add, others, own)));
        }
        let position = position.unwrap_or_else(|| self.integer(Elem::U64, 0));
        match distribution {
            Distribution::Uniform => {
                let digits = match elem {
                    Elem::Bf16 => 8,
                    Elem::F16 => 11,
                    Elem::F32 => f32::MANTISSA_DIGITS,
                    _ => f64::MANTISSA_DIGITS,
                };
                let bits = self.random_bits(elem, position, seed);
                self.fraction(bits, digits, elem, 0.0)
            }
            Distribution::Normal => self.normal(elem, position, seed),
        }
    }

    /// The stream's `u64` at a position if the float is an `f64`, and else its `u32`.
    fn random_bits(&mut self, elem: Elem, position: NodeId, seed: NodeId) -> NodeId {
        if elem == Elem::F64 {
            return self.binary(Binary::Philox, position, seed);
        }
        let pair = self.with_constant(Binary::Shr, position, 1.0);
        let bits = self.binary(Binary::Philox, pair, seed);
        // The count wraps, to 32 for an odd position and to 0 for an even one.
        let distance = self.with_constant(Binary::Shl, position, 5.0);
        let word = self.binary(Binary::Shr, bits, distance);
        self.cast(word, Elem::U32)
    }

    /// The leading `digits` of some bits, plus `nudge` in the last place, as a binary fraction.
    fn fraction(&mut self, bits: NodeId, digits: u32, elem: Elem, nudge: f64) -> NodeId {
        let dropped = 8 * self[bits].elem.bytes() as u32 - digits;
        let leading = self.with_constant(Binary::Shr, bits, dropped.into());
        let mut whole = self.cast(leading, elem.compute());
        if nudge != 0.0 {
            whole = self.with_constant(Binary::Add, whole, nudge);
        }
        let fraction = self.with_constant(Binary::Mul, whole, 0.5f64.powi(digits as i32));
        self.cast(fraction, elem)
    }

    /// The Box-Muller transform, which gives two neighbours one radius and one angle.
    fn normal(&mut self, elem: Elem, position: NodeId, seed: NodeId) -> NodeId {
        let (wide, odd) = (
            elem.compute(),
            self.with_constant(Binary::Or, position, 1.0),
        );
        let even = self.with_constant(Binary::Xor, odd, 1.0);
        let [for_radius, for_angle] = [even, odd].map(|at| {
            let bits = self.random_bits(wide, at, seed);
            // The nudge keeps the logarithm finite.
            self.fraction(bits, 8 * wide.bytes() as u32, wide, 0.5)
        });
        let logarithm = self.unary(Unary::Log, for_radius);
        let square = self.with_constant(Binary::Mul, logarithm, -2.0);
        let radius = self.unary(Unary::Sqrt, square);
        let angle = self.with_constant(Binary::Mul, for_angle, TAU);
        let [cos, sin] = [Unary::Cos, Unary::Sin].map(|op| self.unary(op, angle));
        let is_odd = self.binary(Binary::Eq, position, odd);
        let direction = self.select(is_odd, sin, cos);
        let value = self.binary(Binary::Mul, radius, direction);
        self.cast(value, elem)
    }
}
