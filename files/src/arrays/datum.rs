//! Single numbers, between text and the bytes of an element.

use std::fmt;

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use vcl_syntax::Elem;

/// A number of no particular type. Masks are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum {
    /// One that was written with digits alone.
    Integer(i128),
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
            Self::Real(real) => real,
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
            Self::Real(stored) => stored.is_finite() || !self.to_f64().is_finite(),
            Self::Integer(_) => self.is_exact_in(elem),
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
            Self::Real(real) => real as i128,
        };
        match elem {
            Elem::F16 => place.copy_from_slice(&f16::from_f64(self.to_f64()).to_ne_bytes()),
            Elem::Bf16 => place.copy_from_slice(&bf16::from_f64(self.to_f64()).to_ne_bytes()),
            Elem::F32 => place.copy_from_slice(&(self.to_f64() as f32).to_ne_bytes()),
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
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}
