//! Numbers as written.

use crate::{Elem, rounding};

/// A literal's absolute value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Magnitude {
    /// Written without a point or an exponent, so it suits any number type.
    Integer(u64),
    /// An `f64` that rounds to each narrower float as the written number does, and the nearest `f64`.
    Float(f64, f64),
}

/// A number, `true` or `false`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Literal {
    /// The absolute value.
    pub magnitude: Magnitude,
    /// Whether a minus sign stands before it.
    pub negative: bool,
    /// The type that it names itself.
    pub suffix: Option<Elem>,
}

impl Literal {
    pub(crate) const fn mask(value: bool) -> Self {
        Self {
            magnitude: Magnitude::Integer(value as u64),
            negative: false,
            suffix: Some(Elem::Bool),
        }
    }

    /// Reads a number token, or says what is wrong with it.
    pub(crate) fn parse(token: &str) -> Result<Self, &'static str> {
        let token = token.replace('_', "");
        let (radix, body) = match token.split_at_checked(2) {
            Some(("0x", body)) => (16, body),
            Some(("0o", body)) => (8, body),
            Some(("0b", body)) if body != "f16" => (2, body),
            _ => (10, token.as_str()),
        };
        let suffix = Elem::NUMBERS
            .into_iter()
            .filter(|elem| body.ends_with(elem.name()) && (radix == 10 || !elem.is_float()))
            .max_by_key(|elem| elem.name().len());
        let digits = &body[..body.len() - suffix.map_or(0, |elem| elem.name().len())];
        let is_integer = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
        let magnitude = if is_integer && !suffix.is_some_and(Elem::is_float) {
            let too_large = |_| "this integer is too large; write it as a float";
            Magnitude::Integer(u64::from_str_radix(digits, radix).map_err(too_large)?)
        } else if let (10, Ok(nearest)) = (radix, digits.parse())
            && suffix.is_none_or(Elem::is_float)
        {
            Magnitude::Float(rounding::f64_of_decimal(digits, nearest), nearest)
        } else {
            return Err("this is not a number of an element type; a product needs a `*`");
        };
        Ok(Self {
            magnitude,
            negative: false,
            suffix,
        })
    }
}
