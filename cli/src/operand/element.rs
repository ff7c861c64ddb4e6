//! Single elements, as text and as bytes.

use anyhow::{Result, bail, ensure};
use half::{bf16, f16};
use vcl_generator::Elem;

/// A number of no particular type. Masks are 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Datum {
    Integer(i128),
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

    /// Refuses a number that the type would change by more than rounding.
    pub(super) fn check(self, elem: Elem) -> Result<()> {
        let mut bytes = [0; 8];
        self.encode(elem, &mut bytes[..elem.bytes()]);
        let fits = match (self, decode(elem, &bytes)) {
            (_, Self::Real(stored)) => stored.is_finite() || !self.to_f64().is_finite(),
            (Self::Integer(own), Self::Integer(stored)) => own == stored,
            (Self::Real(own), Self::Integer(stored)) => own == stored as f64,
        };
        match self {
            _ if fits => Ok(()),
            Self::Integer(integer) => bail!("{integer} does not fit in {elem}"),
            Self::Real(real) => bail!("{real:?} does not fit in {elem}"),
        }
    }

    /// Writes it as one element.
    #[inline]
    pub(super) fn encode(self, elem: Elem, place: &mut [u8]) {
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
}

/// The element at the start of `bytes`.
pub fn decode(elem: Elem, bytes: &[u8]) -> Datum {
    fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
        *bytes.first_chunk().expect("a whole element")
    }
    match elem {
        Elem::F16 => Datum::Real(f16::from_ne_bytes(first(bytes)).into()),
        Elem::Bf16 => Datum::Real(bf16::from_ne_bytes(first(bytes)).into()),
        Elem::F32 => Datum::Real(f32::from_ne_bytes(first(bytes)).into()),
        Elem::F64 => Datum::Real(f64::from_ne_bytes(first(bytes))),
        Elem::I32 => Datum::Integer(i32::from_ne_bytes(first(bytes)).into()),
        Elem::U32 => Datum::Integer(u32::from_ne_bytes(first(bytes)).into()),
        Elem::I64 => Datum::Integer(i64::from_ne_bytes(first(bytes)).into()),
        Elem::U64 => Datum::Integer(u64::from_ne_bytes(first(bytes)).into()),
        Elem::Bool => Datum::Integer((bytes[0] != 0).into()),
    }
}

/// The element at the start of `bytes`, as text that reads back as the same value.
pub fn spell(elem: Elem, bytes: &[u8]) -> String {
    let text = match (decode(elem, bytes), elem) {
        (Datum::Integer(mask), Elem::Bool) => (mask != 0).to_string(),
        (Datum::Integer(integer), _) => integer.to_string(),
        (Datum::Real(real), Elem::F64) => format!("{real:?}"),
        (Datum::Real(real), _) => format!("{:?}", real as f32),
    };
    text.strip_suffix(".0").map_or(text.clone(), str::to_owned)
}
