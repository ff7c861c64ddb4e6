//! An argument's `<header>`, and the values that it describes.

use super::tokens::{Tokens, quote};
use crate::dynamic::number::Element;

/// Where an argument's values come from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Values<'a> {
    #[default]
    Listed,
    Fill(&'a str),
    Range(&'a str),
    Uninitialised,
    Null,
}

#[derive(Default)]
pub struct Header<'a> {
    pub size: Option<usize>,
    pub element: Option<Element>,
    pub values: Values<'a>,
    pub read_only: bool,
    pub write_only: bool,
    pub hex: bool,
    pub dump: bool,
    /// The earlier argument whose buffer this one shares.
    pub same: Option<usize>,
    /// How far into its buffer the argument points.
    pub offset: Option<u64>,
}

impl<'a> Header<'a> {
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let mut header = Self::default();
        for word in text.split_whitespace() {
            match word
                .split_once('=')
                .map_or((word, None), |(key, value)| (key, Some(value)))
            {
                ("size", Some(bytes)) => {
                    let bytes = bytes
                        .parse()
                        .map_err(|_| format!("{} is not a size in bytes", quote(bytes)))?;
                    once(&mut header.size, bytes, "size")?;
                }
                ("same", Some(index)) => once(&mut header.same, number(index)?, "argument")?,
                ("offset", Some(bytes)) => once(&mut header.offset, number(bytes)?, "offset")?,
                ("fill", Some(value)) => header.initialise(Values::Fill(value))?,
                ("range", Some(range)) => header.initialise(Values::Range(range))?,
                ("noinit", None) => header.initialise(Values::Uninitialised)?,
                ("null", None) => header.initialise(Values::Null)?,
                ("ro", None) => header.read_only = true,
                ("wo", None) => header.write_only = true,
                ("hex", None) => header.hex = true,
                ("dump", None) => header.dump = true,
                _ => {
                    let element = Element::named(word)
                        .ok_or_else(|| format!("unknown header word {}", quote(word)))?;
                    once(&mut header.element, element, "type")?;
                }
            }
        }
        if header.read_only && header.write_only {
            return Err("`ro` and `wo` exclude each other".into());
        }
        if header.offset.is_some() && (header.read_only || header.write_only) {
            return Err("`offset` goes with neither `ro` nor `wo`".into());
        }
        if header.same.is_some()
            && (header.size.is_some() || header.dump || header.values != Values::Listed)
        {
            return Err("`same` goes only with `offset`, `ro` or `wo`".into());
        }
        Ok(header)
    }

    fn initialise(&mut self, values: Values<'a>) -> Result<(), String> {
        match std::mem::replace(&mut self.values, values) {
            Values::Listed => Ok(()),
            _ => Err("give only one of `fill`, `range`, `noinit` and `null`".into()),
        }
    }

    /// The argument's bytes. Listed values are taken from `tokens`.
    pub fn bytes(
        &self,
        size: usize,
        element: Element,
        tokens: &mut Tokens,
    ) -> Result<Vec<u8>, String> {
        if !size.is_multiple_of(element.bytes) {
            return Err(format!(
                "size={size} is no multiple of the element's {} bytes",
                element.bytes
            ));
        }
        let (count, mut bytes) = (size / element.bytes, vec![0; size]);
        match self.values {
            Values::Listed => {
                let what = format!("{count} values");
                for index in 0..count {
                    let word = tokens
                        .word(&what)
                        .map_err(|error| format!("{error} after {index}"))?;
                    element.write(&mut bytes, index, self.value(word, element)?);
                }
            }
            Values::Fill(word) => {
                let bits = self.value(word, element)?;
                (0..count).for_each(|index| element.write(&mut bytes, index, bits));
            }
            Values::Range(range) => self.range(range, element, &mut bytes)?,
            Values::Uninitialised | Values::Null => {}
        }
        Ok(bytes)
    }

    /// The bits of one value. Negative values of unsigned types wrap, as they do in C.
    fn value(&self, word: &str, element: Element) -> Result<u64, String> {
        let bits = match element.bytes {
            4 if element.is_float() => word.parse::<f32>().ok().map(|x| x.to_bits().into()),
            _ if element.is_float() => word.parse().ok().map(|x| element.encode(x)),
            _ => {
                let span = 1i128 << element.bits();
                let greatest = if self.hex {
                    span - 1
                } else {
                    element.range().1
                };
                let fits = |n: &i128| (-span / 2..=greatest).contains(n);
                self.integer(word).filter(fits).map(|n| n as u64)
            }
        };
        bits.ok_or_else(|| format!("{} is not a value of the argument's type", quote(word)))
    }

    fn integer(&self, word: &str) -> Option<i128> {
        if self.hex {
            return i128::from_str_radix(&word.to_lowercase().replacen("0x", "", 1), 16).ok();
        }
        word.parse().ok()
    }

    /// Adds the step in the element's own arithmetic, as Oclgrind does.
    fn range(&self, range: &str, element: Element, bytes: &mut [u8]) -> Result<(), String> {
        let [first, step, last] = range.split(':').collect::<Vec<_>>()[..] else {
            return Err(format!(
                "expected range=FIRST:STEP:LAST, found {}",
                quote(range)
            ));
        };
        let [first, step, last] = [
            self.value(first, element)?,
            self.value(step, element)?,
            self.value(last, element)?,
        ];
        let count = bytes.len() / element.bytes;
        let steps = count.saturating_sub(1);
        let ends_there = if element.is_float() {
            let [first, step, last] = [first, step, last].map(|bits| element.real(bits));
            let slack = step.abs() / 2.0 + last.abs() * libm::scalbn(2.0, -element.format().0);
            (first + step * steps as f64 - last).abs() <= slack
        } else {
            element.integer(first.wrapping_add(step.wrapping_mul(steps as u64)))
                == element.integer(last)
        };
        if !ends_there {
            return Err(format!(
                "the range {} does not have the {count} values that fill the argument",
                quote(range)
            ));
        }
        let mut bits = first;
        for index in 0..count {
            element.write(bytes, index, bits);
            bits = match element.is_float() {
                true => element.encode(element.real(bits) + element.real(step)),
                false => bits.wrapping_add(step),
            };
        }
        Ok(())
    }
}

pub fn number<T: std::str::FromStr>(word: &str) -> Result<T, String> {
    word.parse()
        .map_err(|_| format!("{} is not a whole number", quote(word)))
}

fn once<T>(field: &mut Option<T>, value: T, what: &str) -> Result<(), String> {
    field
        .replace(value)
        .map_or(Ok(()), |_| Err(format!("the {what} is given twice")))
}
