//! Element-wise operations on tiles.

use std::mem::MaybeUninit;

use half::{bf16, f16};
use vcl_generator::kernel::maths::philox;
use vcl_generator::plan::nest::{Axis, Body, Op, ValueId};
use vcl_generator::{Binary, Elem, Unary};

use crate::Region;
use crate::lane::{Integer, Lane, with_bits, with_number, with_types};
use crate::math::{Function, Real};
use crate::simd::vectorized;
use crate::tile::{Extent, Tile};

/// Computes a value over a region from its operands' tiles, into `out`.
///
/// # Safety
///
/// The tiles have their values' types and the region's extent. `out` and `spares` are
/// separate room, each for a tile.
pub(crate) unsafe fn compute(
    body: &Body,
    id: ValueId,
    at: &Region,
    operands: &[Tile],
    out: *mut u8,
    spares: [*mut u8; 3],
) {
    let (mut op, extent) = (body[id].op, at.extent());
    let (squared, mut operands) = ([*operands.first().unwrap_or(&Tile::NONE); 2], operands);
    if let Some(base) = body.squared(id) {
        (op, operands) = (Op::Binary(Binary::Mul, base, base), &squared);
    }
    let (elem, first) = match op {
        Op::Unary(_, a) | Op::Binary(_, a, _) | Op::Cast(_, a) => (body[a].elem, body[a].elem),
        _ => (body[id].elem, Elem::Bool),
    };
    let mut args = [Tile::NONE; 3];
    let keeps_splats = matches!(op, Op::Binary(op, ..) if is_arithmetic(op) && elem.is_float())
        && !operands.iter().all(|tile| tile.splat);
    for (k, &tile) in operands.iter().enumerate() {
        args[k] = tile;
        if !keeps_splats {
            let elem = if k == 0 { first } else { elem };
            // SAFETY: passed on from the caller.
            args[k] = unsafe { tile.spread(elem, extent, spares[k]) };
        }
    }
    let extent = match op {
        Op::Position(_) => extent,
        _ => extent.flattened(&args),
    };
    // Each loop below reads and writes the types that the body gives, as `Loops` requires.
    let loops = Loops {
        args,
        extent,
        out,
        spares,
    };
    match op {
        Op::Position(axis) => loops.position(axis, at),
        Op::Unary(Unary::Not, _) => loops.map(|a: u8| a ^ 1),
        Op::Unary(op, _) => match elem {
            Elem::F32 => loops.real_unary::<f32>(op),
            Elem::F64 => loops.real_unary::<f64>(op),
            _ => with_types!(elem, T => loops.unary::<T>(op);
                I32 = i32, U32 = u32, I64 = i64, U64 = u64),
        },
        Op::Binary(op, ..) => match elem {
            Elem::F32 => loops.real_binary::<f32>(op),
            Elem::F64 => loops.real_binary::<f64>(op),
            Elem::Bool => loops.on_bits::<u8>(op),
            _ if op == Binary::Philox => loops.zip(philox::stream),
            _ => with_types!(elem, T => loops.on_bits::<T>(op);
                I32 = i32, U32 = u32, I64 = i64, U64 = u64),
        },
        Op::Select(..) => with_bits!(elem, T => loops.select::<T>()),
        Op::Cast(to, _) => loops.cast(elem, to),
        _ => unreachable!("loads and reductions are steps of their own"),
    }
}

const fn is_arithmetic(op: Binary) -> bool {
    matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
}

/// Operands and room for a result, all of one extent. Its methods are sound as long as they
/// are called with the tiles' own types, and with splats only where they say so.
#[derive(Clone, Copy)]
struct Loops {
    args: [Tile; 3],
    extent: Extent,
    out: *mut u8,
    /// Room for a copy of each operand, which one that was a splat already occupies.
    spares: [*mut u8; 3],
}

/// Fills a row. As a parameter, `out` is known to overlap nothing, so the loop vectorises.
#[inline(always)]
fn fill<R>(out: &mut [MaybeUninit<R>], element: impl Fn(usize) -> R) {
    let mut j = 0;
    while j < out.len() {
        out[j] = MaybeUninit::new(element(j));
        j += 1;
    }
}

impl Loops {
    #[inline(always)]
    fn arg<T: Copy>(self, k: usize, i: usize) -> impl Fn(usize) -> T {
        let row = self.args[k].row::<T>(i);
        // SAFETY: callers stay within the extent, and read only column 0 of a splat.
        #[inline(always)]
        move |j| unsafe { *row.add(j) }
    }

    /// Fills each row with a function of the column.
    #[inline(always)]
    fn rows<R, F: Fn(usize) -> R>(self, row: impl Fn(usize) -> F) {
        let Extent { height, width } = self.extent;
        for i in 0..height {
            let start = self.out.cast::<MaybeUninit<R>>().wrapping_add(i * width);
            // SAFETY: `out` is room for the extent that nothing else refers to.
            let out = unsafe { std::slice::from_raw_parts_mut(start, width) };
            fill(out, row(i));
        }
    }

    /// Applies a function to the first operand, without wide vectors.
    #[inline(always)]
    fn each<T: Copy, R>(self, f: impl Fn(T) -> R + Copy) {
        self.rows(|i| {
            let a = self.arg(0, i);
            #[inline(always)]
            move |j| f(a(j))
        });
    }

    fn map<T: Lane, R>(self, f: impl Fn(T) -> R + Copy) {
        vectorized::<T>(
            #[inline(always)]
            move |_| self.each(f),
        );
    }

    fn zip<T: Lane, R>(self, f: impl Fn(T, T) -> R + Copy) {
        vectorized::<T>(
            #[inline(always)]
            move |_| {
                self.rows(|i| {
                    let (a, b) = (self.arg(0, i), self.arg(1, i));
                    move |j| f(a(j), b(j))
                });
            },
        );
    }

    /// Like [`Loops::zip`], but one operand may be a splat.
    fn zip_splats<T: Lane>(self, f: impl Fn(T, T) -> T + Copy) {
        match self.args.map(|tile| tile.splat) {
            [true, ..] => self.with_splat(0, f),
            [_, true, _] => self.with_splat(1, move |splat, a| f(a, splat)),
            _ => self.zip(f),
        }
    }

    fn with_splat<T: Lane>(self, k: usize, f: impl Fn(T, T) -> T + Copy) {
        vectorized::<T>(
            #[inline(always)]
            move |_| {
                self.rows(|i| {
                    let (splat, other) = (self.arg(k, i)(0), self.arg(1 - k, i));
                    move |j| f(splat, other(j))
                });
            },
        );
    }

    fn position(self, axis: Axis, at: &Region) {
        let (top, left) = (at.rows.start, at.cols.start);
        self.rows(|i| move |j| if axis == Axis::Row { top + i } else { left + j } as u64);
    }

    fn select<T: Copy>(self) {
        self.rows(|i| {
            let (mask, a, b) = (self.arg::<u8>(0, i), self.arg::<T>(1, i), self.arg(2, i));
            move |j| std::hint::select_unpredictable(mask(j) != 0, a(j), b(j))
        });
    }

    fn unary<T: Lane>(self, op: Unary) {
        match op {
            Unary::Neg => self.map(|a: T| a.neg()),
            Unary::IsNan => self.map(|a: T| u8::from(a.is_nan())),
            Unary::Abs => self.map(|a: T| a.abs()),
            Unary::Sign => self.map(|a: T| a.sign()),
            Unary::Relu => self.map(|a: T| if a < T::ZERO { T::ZERO } else { a }),
            Unary::Floor | Unary::Ceil | Unary::Round | Unary::Trunc => self.each(|a: T| a),
            _ => unreachable!("`{}` takes floats", op.name()),
        }
    }

    fn real_unary<T: Real>(self, op: Unary) {
        match op {
            Unary::Neg | Unary::IsNan | Unary::Abs | Unary::Sign | Unary::Relu => {
                self.unary::<T>(op);
            }
            Unary::Sqrt => self.map(|a: T| a.root()),
            Unary::Rsqrt => self.map(|a: T| T::ONE / a.root()),
            Unary::Floor => self.map(|a: T| a.floor()),
            Unary::Ceil => self.map(|a: T| a.ceil()),
            Unary::Round => self.map(|a: T| a.round_ties_even()),
            Unary::Trunc => self.map(|a: T| a.trunc()),
            _ => self.function::<T>(Function::Unary(op), 1),
        }
    }

    /// Applies a function of so many operands to the whole tile at once, so that short rows
    /// still fill its vectors.
    fn function<T: Real>(self, function: Function, arity: usize) {
        let (extent, len) = (self.extent, self.extent.area());
        let elem = if size_of::<T>() == 4 {
            Elem::F32
        } else {
            Elem::F64
        };
        // SAFETY: the tiles have this type and extent, and each spare and `out` is separate room
        // for as much. A tile that lies in its spare is dense, so it is not copied there again.
        unsafe {
            let slice = |k: usize| {
                let tile = self.args[k].packed(elem, extent, self.spares[k]);
                std::slice::from_raw_parts(tile.row::<T>(0), len)
            };
            let first = slice(0);
            let second = if arity == 2 { slice(1) } else { first };
            let out = std::slice::from_raw_parts_mut(self.out.cast(), len);
            function.apply(first, second, out);
        }
    }

    fn binary<T: Lane>(self, op: Binary) {
        let [a, b, _] = self.args;
        let swapped = Self {
            args: [b, a, Tile::NONE],
            ..self
        };
        match op {
            Binary::Add => self.zip(T::add),
            Binary::Sub => self.zip(T::sub),
            Binary::Mul => self.zip(T::mul),
            Binary::Div => self.zip(T::div),
            Binary::Pow if !T::IS_FLOAT => self.zip(T::pow),
            Binary::Min => self.zip(T::lesser),
            Binary::Max => self.zip(T::greater),
            Binary::Lt => self.zip(|a: T, b| u8::from(a < b)),
            Binary::Le => self.zip(|a: T, b| u8::from(a <= b)),
            Binary::Gt => swapped.binary::<T>(Binary::Lt),
            Binary::Ge => swapped.binary::<T>(Binary::Le),
            Binary::Eq => self.zip(|a: T, b| u8::from(a == b)),
            Binary::Ne => self.zip(|a: T, b| u8::from(a != b)),
            _ => unreachable!("`{}` does not take this type", op.name()),
        }
    }

    fn real_binary<T: Real>(self, op: Binary) {
        match op {
            Binary::Add => self.zip_splats(<T as Lane>::add),
            Binary::Sub => self.zip_splats(<T as Lane>::sub),
            Binary::Mul => self.zip_splats(<T as Lane>::mul),
            Binary::Div => self.zip_splats(<T as Lane>::div),
            Binary::Pow | Binary::Atan2 | Binary::Hypot => {
                self.function::<T>(Function::Binary(op), 2)
            }
            _ => self.binary::<T>(op),
        }
    }

    fn on_bits<T: Integer>(self, op: Binary) {
        match op {
            Binary::And => self.zip(|a: T, b| a & b),
            Binary::Or => self.zip(|a: T, b| a | b),
            Binary::Xor => self.zip(|a: T, b| a ^ b),
            Binary::Rem => self.zip(T::remainder),
            Binary::Shl => self.zip(T::shifted_left),
            Binary::Shr => self.zip(T::shifted_right),
            _ => self.binary::<T>(op),
        }
    }

    #[allow(clippy::unnecessary_cast)]
    fn cast(self, from: Elem, to: Elem) {
        with_types!(from, S => match to {
            Elem::F16 => self.each(|a: S| f16::from_f32(a.odd_f32()).to_f32()),
            Elem::Bf16 => self.each(|a: S| bf16::from_f32(a.odd_f32()).to_f32()),
            Elem::Bool => self.each(|a: S| u8::from(a != S::ZERO)),
            _ => with_number!(to, T => self.each(|a: S| a as T)),
        }; Bool = u8, F32 = f32, F64 = f64, I32 = i32, U32 = u32, I64 = i64, U64 = u64);
    }
}
