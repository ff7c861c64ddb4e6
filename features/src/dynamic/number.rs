//! The numbers that kernels compute with: their types, bytes, rounding and spelling.

use half::f16;

use crate::mangling::{Param, Scalar};

/// A scalar type. Pointers are `ULONG`, and `bool` is `UCHAR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Element {
    pub class: Class,
    /// 1, 2, 4 or 8.
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Signed,
    Unsigned,
    Float,
}

/// Which neighbour an inexact result takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

impl Rounding {
    /// The mode of a suffix such as `rte`.
    pub fn named(suffix: &str) -> Option<Self> {
        Some(match suffix {
            "rte" => Self::Nearest,
            "rtz" => Self::Zero,
            "rtp" => Self::Up,
            "rtn" => Self::Down,
            _ => return None,
        })
    }

    pub fn to_integer(self, x: f64) -> f64 {
        match self {
            Self::Nearest => x.round_ties_even(),
            Self::Zero => x.trunc(),
            Self::Up => x.ceil(),
            Self::Down => x.floor(),
        }
    }
}

impl Element {
    pub const UCHAR: Self = Self::new(Class::Unsigned, 1);
    pub const HALF: Self = Self::new(Class::Float, 2);

    pub const fn new(class: Class, bytes: usize) -> Self {
        Self { class, bytes }
    }

    /// The type that OpenCL C calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        let (class, bytes) = match name {
            "char" => (Class::Signed, 1),
            "uchar" => (Class::Unsigned, 1),
            "short" => (Class::Signed, 2),
            "ushort" => (Class::Unsigned, 2),
            "int" => (Class::Signed, 4),
            "uint" => (Class::Unsigned, 4),
            "long" => (Class::Signed, 8),
            "ulong" => (Class::Unsigned, 8),
            "half" => (Class::Float, 2),
            "float" => (Class::Float, 4),
            "double" => (Class::Float, 8),
            _ => return None,
        };
        Some(Self::new(class, bytes))
    }

    /// The type and the lanes of a number in a mangled name.
    pub fn of_param(param: &Param) -> Option<(Self, usize)> {
        let Param::Number { scalar, lanes } = *param else {
            return None;
        };
        let (class, bits) = match scalar {
            Scalar::Signed { bits } => (Class::Signed, bits),
            Scalar::Unsigned { bits } => (Class::Unsigned, bits),
            Scalar::Float { bits } => (Class::Float, bits),
        };
        Some((Self::new(class, bits.div_ceil(8) as usize), lanes as usize))
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes as u32
    }

    /// The least and greatest values of an integer type.
    pub fn range(self) -> (i128, i128) {
        let span = 1 << self.bits();
        match self.class {
            Class::Signed => (-span / 2, span / 2 - 1),
            _ => (0, span - 1),
        }
    }

    pub fn saturate(self, value: i128) -> i128 {
        let (least, greatest) = self.range();
        value.clamp(least, greatest)
    }

    /// The bits of the element at `index`.
    pub fn read(self, bytes: &[u8], index: usize) -> u64 {
        // A copy of a length that is known here is one instruction, and any other is a call.
        match self.bytes {
            1 => bytes[index].into(),
            2 => u16::from_le_bytes(bytes.as_chunks().0[index]).into(),
            4 => u32::from_le_bytes(bytes.as_chunks().0[index]).into(),
            _ => u64::from_le_bytes(bytes.as_chunks().0[index]),
        }
    }

    /// Sets the element at `index` to the low bits of `bits`.
    pub fn write(self, bytes: &mut [u8], index: usize, bits: u64) {
        match self.bytes {
            1 => bytes[index] = bits as u8,
            2 => bytes.as_chunks_mut().0[index] = (bits as u16).to_le_bytes(),
            4 => bytes.as_chunks_mut().0[index] = (bits as u32).to_le_bytes(),
            _ => bytes.as_chunks_mut().0[index] = bits.to_le_bytes(),
        }
    }

    /// The integer that the low bits of `bits` stand for.
    pub fn integer(self, bits: u64) -> i128 {
        let spare = 64 - self.bits();
        match self.class {
            Class::Signed => i128::from((bits << spare) as i64 >> spare),
            _ => i128::from(bits << spare >> spare),
        }
    }

    /// The number that `bits` stand for.
    pub fn real(self, bits: u64) -> f64 {
        match (self.class, self.bytes) {
            (Class::Float, 2) => f16::from_bits(bits as u16).into(),
            (Class::Float, 4) => f32::from_bits(bits as u32).into(),
            (Class::Float, _) => f64::from_bits(bits),
            _ => self.integer(bits) as f64,
        }
    }

    /// The bits of the float nearest to `x`.
    pub fn encode(self, x: f64) -> u64 {
        match self.bytes {
            2 => f16::from_f64(self.round(x, Rounding::Nearest))
                .to_bits()
                .into(),
            4 => (x as f32).to_bits().into(),
            _ => x.to_bits(),
        }
    }

    /// A float type's significant bits, and the exponent of its least normal number.
    pub fn format(self) -> (i32, i32) {
        match self.bytes {
            2 => (11, -14),
            4 => (24, -126),
            _ => (53, -1022),
        }
    }

    /// `x` as a value of this float type.
    pub fn round(self, x: f64, mode: Rounding) -> f64 {
        if !x.is_finite() || x == 0.0 {
            return x;
        }
        let (precision, least) = self.format();
        let unit = libm::ilogb(x).max(least) + 1 - precision;
        let rounded = libm::scalbn(mode.to_integer(libm::scalbn(x, -unit)), unit);
        let greatest = libm::scalbn(2.0 - libm::scalbn(1.0, 1 - precision), 1 - least);
        if rounded.abs() <= greatest {
            rounded
        } else if mode.to_integer(0.75f64.copysign(x)) == 0.0 {
            greatest.copysign(x)
        } else {
            f64::INFINITY.copysign(x)
        }
    }

    /// The integer `n` as a value of this float type, rounded once.
    pub fn round_integer(self, n: i128, mode: Rounding) -> f64 {
        let length = 128 - n.unsigned_abs().leading_zeros() as i32;
        let unit = 1 << (length - self.format().0).max(0);
        let (floor, rest) = (n.div_euclid(unit), n.rem_euclid(unit));
        let up = match mode {
            Rounding::Nearest => 2 * rest + (floor & 1) > unit,
            Rounding::Zero => n < 0,
            Rounding::Up => true,
            Rounding::Down => false,
        };
        self.round(((floor + i128::from(up && rest > 0)) * unit) as f64, mode)
    }
}

/// C's `%e` of a finite number.
pub(super) fn scientific(x: f64, decimals: usize) -> String {
    let (mantissa, exponent) = split_scientific(x, decimals);
    format!("{mantissa}e{exponent:+03}")
}

fn split_scientific(x: f64, decimals: usize) -> (String, i32) {
    let text = format!("{x:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned(), exponent.parse().unwrap_or(0))
}

/// C's `%#g` of a finite number, but for a bare final point.
pub(super) fn significant(x: f64, digits: usize) -> String {
    let decimals = digits.max(1) - 1;
    match split_scientific(x, decimals).1 {
        exponent if exponent < -4 || exponent > decimals as i32 => scientific(x, decimals),
        exponent => format!("{x:.*}", (decimals as i32 - exponent) as usize),
    }
}

/// C's `%g`.
pub(super) fn general(x: f64, digits: usize) -> String {
    if !x.is_finite() {
        return x.to_string().to_lowercase();
    }
    let text = significant(x, digits);
    let (mantissa, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
    if mantissa.contains('.') {
        let trimmed = mantissa.trim_end_matches('0').trim_end_matches('.');
        return format!("{trimmed}{exponent}");
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn general_notation_is_that_of_c() {
        let cases = [
            (100.0, "100"),
            (0.00195, "0.00195"),
            (1e-5, "1e-05"),
            (999_999.5, "1e+06"),
            (1_234_567.0, "1.23457e+06"),
            (-0.0, "-0"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        for (x, text) in cases {
            assert_eq!(general(x, 6), text);
        }
    }

    #[test]
    fn rounding_follows_the_mode_at_the_edges() {
        let float = Element::new(Class::Float, 4);
        assert_eq!(Element::HALF.round(1e6, Rounding::Zero), 65504.0);
        assert_eq!(Element::HALF.round(-1e6, Rounding::Up), -65504.0);
        assert_eq!(
            Element::HALF.round(65520.0, Rounding::Nearest),
            f64::INFINITY
        );
        assert_eq!(float.round(1e-60, Rounding::Up), f32::from_bits(1).into());
        let odd = (1 << 60) + (1 << 36) + 1;
        assert_eq!(
            float.round_integer(odd, Rounding::Nearest),
            (odd as f32).into()
        );
        assert_eq!(float.round_integer(-odd, Rounding::Zero), -(2f64.powi(60)));
    }
}
