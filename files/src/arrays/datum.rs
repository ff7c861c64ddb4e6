//! Single numbers, between text and the bytes of an element.

use std::fmt;

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use vcl_syntax::{Elem, rounding};

/// A number of no particular type. Masks are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum {
    /// One that was written with digits alone.
    Integer(i128),
    /// A decimal number whose nearest `f64` may be a tie of a narrower float, though it is not.
    BesideTie {
        /// That `f64`.
        nearest: f64,
        /// Its neighbour on the number's side, which rounds as the number does.
        narrowing: f64,
    },
    /// Any other.
    Real(f64),
}

impl Datum {
    /// Reads a decimal number, `inf` or `nan`.
    pub fn parse(text: &str) -> Result<Self> {
        if let Ok(integer) = text.parse() {
            return Ok(Self::Integer(integer));
        }
        let quoted = || vcl_syntax::abbreviate(text, 40);
        let Ok(real) = text.parse::<f64>() else {
            bail!("`{}` is not a number", quoted().escape_debug());
        };
        let in_digits = text.contains(|c: char| c.is_ascii_digit());
        ensure!(real.is_finite() || !in_digits, "{} is too large", quoted());
        let (nearest, narrowing) = (real, rounding::f64_of_decimal(text, real));
        if narrowing.to_bits() != nearest.to_bits() {
            return Ok(Self::BesideTie { nearest, narrowing });
        }
        Ok(Self::Real(real))
    }

    /// Like [`Datum::parse`], but the exponent may also follow a D, as Fortran writes a double's.
    pub(super) fn parse_fortran(text: &str) -> Result<Self> {
        Self::parse(text)
            .or_else(|error| Self::parse(&text.replace(['d', 'D'], "e")).map_err(|_| error))
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Real(real) | Self::BesideTie { nearest: real, .. } => real,
        }
    }

    /// An `f64` that rounds to each narrower float as this number does.
    pub(super) fn narrowing(self) -> f64 {
        match self {
            Self::Integer(integer) => rounding::f64_of_integer(integer),
            Self::Real(real)
            | Self::BesideTie {
                narrowing: real, ..
            } => real,
        }
    }

    /// The sum. Adding zero changes nothing, not even the sign of a zero.
    pub(super) fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer(a.saturating_add(b)),
            _ if other.to_f64() == 0.0 => self,
            _ => Self::Real(self.to_f64() + other.to_f64()),
        }
    }

    pub(super) fn negated(self) -> Self {
        match self {
            Self::Integer(integer) => Self::Integer(integer.saturating_neg()),
            Self::Real(real) => Self::Real(-real),
            Self::BesideTie { nearest, narrowing } => Self::BesideTie {
                nearest: -nearest,
                narrowing: -narrowing,
            },
        }
    }

    /// What it becomes as an element of this type.
    fn stored_as(self, elem: Elem) -> Self {
        let mut bytes = [0; 8];
        self.encode(elem, &mut bytes[..elem.bytes()]);
        Self::decode(elem, &bytes)
    }

    /// Whether the type holds it with no rounding.
    pub(super) fn is_exact_in(self, elem: Elem) -> bool {
        match (self, self.stored_as(elem)) {
            (Self::Integer(own), Self::Real(stored)) => stored.is_finite() && own == stored as i128,
            (Self::Real(own), Self::Integer(stored)) => own == stored as f64,
            (own, stored) => own == stored,
        }
    }

    /// Refuses a number that the type would change by more than rounding.
    pub(super) fn check(self, elem: Elem) -> Result<()> {
        let fits = match self.stored_as(elem) {
            Self::Integer(_) => self.is_exact_in(elem),
            stored => stored.to_f64().is_finite() || !self.to_f64().is_finite(),
        };
        ensure!(fits, "{self} does not fit in {elem}");
        Ok(())
    }

    /// Refuses a number that the type would change at all.
    pub(super) fn check_exact(self, elem: Elem) -> Result<()> {
        self.check(elem)?;
        ensure!(
            self.is_exact_in(elem),
            "{self} would become {} in {elem}; read the file as a wider type, and round it with \
             `as {elem}` if that is meant",
            self.stored_as(elem)
        );
        Ok(())
    }

    /// Writes it as one element.
    #[inline]
    pub fn encode(self, elem: Elem, place: &mut [u8]) {
        let integer = || match self {
            Self::Integer(integer) => integer,
            _ => self.to_f64() as i128,
        };
        let odd = || rounding::f32_of(self.narrowing());
        match elem {
            Elem::F16 => place.copy_from_slice(&f16::from_f32(odd()).to_ne_bytes()),
            Elem::Bf16 => place.copy_from_slice(&bf16::from_f32(odd()).to_ne_bytes()),
            Elem::F32 => place.copy_from_slice(&(self.narrowing() as f32).to_ne_bytes()),
            Elem::F64 => place.copy_from_slice(&self.to_f64().to_ne_bytes()),
            Elem::I32 | Elem::U32 => place.copy_from_slice(&(integer() as u32).to_ne_bytes()),
            Elem::I64 | Elem::U64 => place.copy_from_slice(&(integer() as u64).to_ne_bytes()),
            Elem::Bool => place[0] = u8::from(integer() != 0),
        }
    }

    /// The element at the start of `bytes`.
    pub fn decode(elem: Elem, bytes: &[u8]) -> Self {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("a whole element")
        }
        match elem {
            Elem::F16 => Self::Real(f16::from_ne_bytes(first(bytes)).into()),
            Elem::Bf16 => Self::Real(bf16::from_ne_bytes(first(bytes)).into()),
            Elem::F32 => Self::Real(f32::from_ne_bytes(first(bytes)).into()),
            Elem::F64 => Self::Real(f64::from_ne_bytes(first(bytes))),
            Elem::I32 => Self::Integer(i32::from_ne_bytes(first(bytes)).into()),
            Elem::U32 => Self::Integer(u32::from_ne_bytes(first(bytes)).into()),
            Elem::I64 => Self::Integer(i64::from_ne_bytes(first(bytes)).into()),
            Elem::U64 => Self::Integer(u64::from_ne_bytes(first(bytes)).into()),
            Elem::Bool => Self::Integer((bytes[0] != 0).into()),
        }
    }
}

impl fmt::Display for Datum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            _ => write!(f, "{:?}", self.to_f64()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_rounds_once_to_its_type() {
        let cases = [
            ("1.00048828125001", Elem::F16, 1.0009765625),
            ("1.000488281250000000000001", Elem::F16, 1.0009765625),
            ("1.000488281250000000000001", Elem::F64, 1.00048828125),
            ("65519.999", Elem::F16, 65504.0),
            ("-1.00390625000001", Elem::Bf16, -1.0078125),
            ("9259400833873739777", Elem::Bf16, 9295429630892703744.0),
            ("9223372586610589697", Elem::F32, 9223373136366403584.0),
            ("7.038531e-26", Elem::F32, 7.038531e-26f32.into()),
        ];
        for (text, elem, expected) in cases {
            let (datum, mut bytes) = (Datum::parse(text).unwrap(), vec![0; elem.bytes()]);
            datum.check(elem).unwrap();
            datum.encode(elem, &mut bytes);
            assert_eq!(Datum::decode(elem, &bytes), Datum::Real(expected), "{text}");
        }
    }
}
