//! `printf`, with OpenCL's vector conversions, and CUDA's `vprintf`.

use super::{Body, Call, Signature, body};
use crate::dynamic::machine::{Machine, access};
use crate::dynamic::number::{Class, Element, general, scientific, significant};
use crate::dynamic::trace::Direction;

/// The greatest width or precision.
const MAX_FIELD: usize = 4096;

pub fn resolve(name: &str, signature: &Signature) -> Option<Body> {
    match (name, signature.params.len()) {
        ("printf", 1..) => Some(body(|call| print(call, Source::Arguments(1)))),
        ("vprintf", 2) => Some(body(|call| print(call, Source::Packed(call.bits(1, 0))))),
        _ => None,
    }
}

/// Where the next value is.
enum Source {
    Arguments(usize),
    /// At the next naturally aligned address.
    Packed(u64),
}

impl Source {
    /// The type and the lanes of the next value. In memory it would have the type `packed`.
    fn next(&mut self, call: &mut Call, packed: Element) -> Option<(Element, Vec<u64>)> {
        match self {
            Self::Arguments(argument) => {
                let element = call.signature.params.get(*argument)?.element;
                let lanes = call
                    .lanes(*argument)
                    .map(|lane| call.bits(*argument, lane))
                    .collect();
                *argument += 1;
                Some((element, lanes))
            }
            Self::Packed(next) => {
                let address = next.checked_next_multiple_of(packed.bytes as u64)?;
                let mut word = [0; 8];
                call.machine.read(address, 1, &mut word[..packed.bytes]);
                *next = address.wrapping_add(packed.bytes as u64);
                Some((packed, vec![u64::from_le_bytes(word)]))
            }
        }
    }
}

fn print(call: &mut Call, mut source: Source) {
    let format = string(call.machine, call.bits(0, 0));
    let mut text = Vec::new();
    let mut rest = format.as_slice();
    while let Some((&byte, tail)) = rest.split_first() {
        rest = tail;
        if byte != b'%' || take(&mut rest, b"%") {
            text.push(byte);
        } else if convert(call, &mut source, &mut rest, &mut text).is_none() {
            let format = String::from_utf8_lossy(&format);
            return call.machine.fail(&format!(
                "calls printf with the format {format:?}, which is malformed or lacks a value"
            ));
        }
    }
    call.set_bits(0, 0);
    call.machine.charge((format.len() + text.len()) as u64 * 8);
    call.machine.printed.extend(text);
    call.machine.check_printed(call.machine.printed.len());
}

/// A C string. Reading it is checked, but counts as no access.
fn string(machine: &mut Machine, start: u64) -> Vec<u8> {
    let bytes = (0..).map_while(|offset| {
        let (place, _) =
            machine.locate(access(start.wrapping_add(offset), 1, 1, Direction::Read))?;
        let mut byte = [0];
        place.load(&mut byte);
        Some(byte[0]).filter(|byte| *byte != 0)
    });
    bytes.collect()
}

fn take(rest: &mut &[u8], prefix: &[u8]) -> bool {
    rest.strip_prefix(prefix).map(|tail| *rest = tail).is_some()
}

fn take_all<'a>(rest: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let (taken, tail) = rest.split_at(rest.iter().take_while(|byte| set.contains(byte)).count());
    *rest = tail;
    taken
}

/// A width or precision: digits, or `*` for the next value.
fn number(call: &mut Call, source: &mut Source, rest: &mut &[u8]) -> Option<isize> {
    let int = Element::new(Class::Signed, 4);
    let number = if take(rest, b"*") {
        int.integer(source.next(call, int)?.1[0]) as isize
    } else {
        let mut digits = take_all(rest, b"0123456789").iter();
        digits.try_fold(0isize, |n, digit| {
            n.checked_mul(10)?.checked_add((digit - b'0').into())
        })?
    };
    (number.unsigned_abs() <= MAX_FIELD).then_some(number)
}

/// Reads one conversion from after its `%`, and prints it.
fn convert(
    call: &mut Call,
    source: &mut Source,
    rest: &mut &[u8],
    text: &mut Vec<u8>,
) -> Option<()> {
    let flags = take_all(rest, b"-+ #0");
    let width = number(call, source, rest)?;
    let precision = if take(rest, b".") {
        usize::try_from(number(call, source, rest)?).ok()
    } else {
        None
    };
    take_all(rest, b"v0123456789");
    let length = take_all(rest, b"hlzjt");
    let letter = *rest.split_off_first()?;
    let bytes = match (letter, length) {
        (b's' | b'p', _) => 8,
        (_, b"hh") => 1,
        (_, b"h") => 2,
        (_, b"" | b"hl") => 4,
        _ => 8,
    };
    let packed = match letter.to_ascii_lowercase() {
        b'a' | b'e' | b'f' | b'g' => Element::new(Class::Float, 8),
        _ => Element::new(Class::Signed, bytes.max(4)),
    };
    let field = Field {
        flags,
        width,
        precision,
        letter,
    };
    let (element, lanes) = source.next(call, packed)?;
    let integer = |class| Element::new(class, bytes.min(element.bytes));
    for (lane, bits) in lanes.into_iter().enumerate() {
        text.extend((lane > 0).then_some(b','));
        text.extend(match letter {
            b'd' | b'i' => field.integer(integer(Class::Signed).integer(bits)),
            b'o' | b'u' | b'x' | b'X' | b'p' => {
                field.integer(integer(Class::Unsigned).integer(bits))
            }
            b'c' => field.pad("", &[bits as u8], false),
            b's' => {
                let string = string(call.machine, bits);
                field.pad(
                    "",
                    &string[..precision.unwrap_or(usize::MAX).min(string.len())],
                    false,
                )
            }
            _ if packed.is_float() => field.real(element.real(bits)),
            _ => return None,
        });
    }
    Some(())
}

/// How one value is to be laid out.
struct Field<'a> {
    flags: &'a [u8],
    /// Negative to pad on the right.
    width: isize,
    precision: Option<usize>,
    letter: u8,
}

impl Field<'_> {
    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        match negative {
            true => "-",
            false if self.has(b'+') => "+",
            false if self.has(b' ') => " ",
            false => "",
        }
    }

    fn pad(&self, prefix: &str, digits: &[u8], zeros: bool) -> Vec<u8> {
        let gap = self
            .width
            .unsigned_abs()
            .saturating_sub(prefix.len() + digits.len());
        let prefix = prefix.as_bytes();
        let mut text = if self.has(b'-') || self.width < 0 {
            [prefix, digits, &vec![b' '; gap]].concat()
        } else if zeros && self.has(b'0') {
            [prefix, &vec![b'0'; gap], digits].concat()
        } else {
            [&vec![b' '; gap], prefix, digits].concat()
        };
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        text
    }

    fn integer(&self, value: i128) -> Vec<u8> {
        let (magnitude, least) = (value.unsigned_abs(), self.precision.unwrap_or(1));
        let marked = self.letter == b'p' || self.has(b'#') && value != 0;
        let digits = match self.letter {
            _ if value == 0 && least == 0 => String::new(),
            b'o' => format!("{magnitude:0least$o}"),
            b'x' | b'X' | b'p' => format!("{magnitude:0least$x}"),
            _ => format!("{magnitude:0least$}"),
        };
        let prefix = match self.letter {
            b'd' | b'i' => self.sign(value < 0),
            b'o' if self.has(b'#') && !digits.starts_with('0') => "0",
            b'x' | b'X' | b'p' if marked => "0x",
            _ => "",
        };
        self.pad(prefix, digits.as_bytes(), self.precision.is_none())
    }

    fn real(&self, value: f64) -> Vec<u8> {
        let (x, precision) = (value.abs(), self.precision.unwrap_or(6));
        let sign = self.sign(value.is_sign_negative());
        if !x.is_finite() {
            return self.pad(sign, general(x, 1).as_bytes(), false);
        }
        let (mark, mut digits) = match self.letter.to_ascii_lowercase() {
            b'a' => ("0x", hexadecimal(x, self.precision)),
            b'e' => ("", scientific(x, precision)),
            b'f' => ("", format!("{x:.precision$}")),
            _ if self.has(b'#') => ("", significant(x, precision)),
            _ => ("", general(x, precision)),
        };
        if self.has(b'#') && !digits.contains('.') {
            digits.insert(digits.find(['e', 'p']).unwrap_or(digits.len()), '.');
        }
        self.pad(&format!("{sign}{mark}"), digits.as_bytes(), true)
    }
}

/// C's `%a` of a finite magnitude, without its `0x`.
fn hexadecimal(x: f64, precision: Option<usize>) -> String {
    let exponent = if x == 0.0 {
        0
    } else {
        libm::ilogb(x).max(-1022)
    };
    let kept = precision.unwrap_or(13).min(13);
    let scaled = libm::scalbn(x, 4 * kept as i32 - exponent).round_ties_even() as u64;
    let digits = format!("{scaled:0width$x}", width = kept + 1);
    let (whole, fraction) = digits.split_at(1);
    let fraction = match precision {
        Some(precision) => format!("{fraction:0<precision$}"),
        None => fraction.trim_end_matches('0').to_owned(),
    };
    let point = if fraction.is_empty() { "" } else { "." };
    format!("{whole}{point}{fraction}p{exponent:+}")
}
