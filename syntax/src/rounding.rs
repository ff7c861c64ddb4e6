//! Rounding to odd, which lets a number pass through one float on its way to a narrower one.
//!
//! Rounding to nearest twice goes wrong when the first result is a tie of the second type.
//! Rounding to odd gives an inexact number that neighbour whose last bit is set. No tie of a type
//! with at least two bits fewer has that bit, so the second rounding is that of the number itself.

use std::cmp::Ordering;

/// A number rounded to odd, from which it rounds rightly to `f16` and `bf16`.
#[inline]
pub fn f32_of(value: f64) -> f32 {
    let nearest = value as f32;
    match f64::from(nearest).abs().partial_cmp(&value.abs()) {
        Some(Ordering::Greater) => f32::from_bits((nearest.to_bits() - 1) | 1),
        Some(Ordering::Less) => f32::from_bits(nearest.to_bits() | 1),
        _ => nearest,
    }
}

/// An integer rounded to odd, from which it rounds rightly to every narrower float.
#[inline]
pub fn f64_of_integer(value: i128) -> f64 {
    let magnitude = value.unsigned_abs();
    let excess = (u128::BITS - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let kept = magnitude >> excess;
    let odd = kept | u128::from(kept << excess != magnitude);
    let rounded = (odd << excess) as f64;
    if value < 0 { -rounded } else { rounded }
}

/// An `f64` that rounds to every narrower float as a decimal number does. `nearest` is what
/// `text` parses to, and is also the answer unless it could be a tie.
pub fn f64_of_decimal(text: &str, nearest: f64) -> f64 {
    // A tie has one bit more than `bf16`, `f16` or `f32`, or fewer among their subnormals.
    let bits = f64::MANTISSA_DIGITS - (nearest.to_bits() | 1 << 52).trailing_zeros();
    let small = nearest.abs() < 2f64.powi(-14) && bits <= 25;
    if !nearest.is_normal() || !(small || matches!(bits, 9 | 12 | 25)) {
        return nearest;
    }
    // Every tie has fewer significant decimal digits than this, so they are exact.
    let (written, exact) = (digits(text), digits(&format!("{nearest:.120e}")));
    let step = match written.cmp(&exact) {
        Ordering::Less => -1,
        Ordering::Equal => 0,
        Ordering::Greater => 1,
    };
    f64::from_bits(nearest.to_bits().wrapping_add_signed(step))
}

/// The significant digits of a decimal number. Those of two numbers that are very close compare
/// as their magnitudes do, unless a power of ten lies between them, and no finite tie is one.
fn digits(text: &str) -> String {
    let mantissa = text.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    let digits: String = mantissa.filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_inexact_number_becomes_odd() {
        assert_eq!(f32_of(1.5), 1.5);
        assert_eq!(f32_of(-1.0 - 1e-12), -1.0 - f32::EPSILON);
        assert_eq!(f32_of(1.0 - 1e-12), 1f32.next_down());
        assert_eq!(f32_of(1e300), f32::MAX);
        assert_eq!(f32_of(1e-300), f32::from_bits(1));
        assert_eq!(f64_of_integer(i128::MIN), -2f64.powi(127));
        assert_eq!(f64_of_integer((1 << 60) + 1), 2f64.powi(60).next_up());
    }

    #[test]
    fn a_decimal_beside_a_tie_keeps_its_side() {
        let read = |text: &str| f64_of_decimal(text, text.parse().unwrap());
        let tie = 1.00048828125f64;
        assert_eq!(read("0100.0488281250e-2"), tie);
        assert_eq!(read("1.00048828125000000000001"), tie.next_up());
        assert_eq!(read("-1.00048828124999999999999"), -tie.next_down());
        // The nearest `f64` to this one is a tie of `f32`.
        assert_eq!(read("7.038531e-26") as f32, 7.038531e-26f32);
        assert_ne!(7.038531e-26f64 as f32, 7.038531e-26f32);
    }
}
