//! Reads the mangled names under which OpenCL's built-ins and CUDA's kernels appear.
//!
//! A demangling crate gives text. Running a built-in needs its parameters' signs, lanes and address
//! spaces as values, so the small part of the Itanium grammar that OpenCL uses is read here.

/// The deepest nesting of types that is read.
const MAX_NESTING: usize = 32;

/// A number's type. LLVM's own types do not say whether an integer is signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Signed { bits: u32 },
    Unsigned { bits: u32 },
    Float { bits: u32 },
}

/// The type of a parameter, without `const` and `volatile`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Param {
    Void,
    /// A scalar has one lane.
    Number {
        scalar: Scalar,
        lanes: u32,
    },
    Pointer {
        address_space: u32,
        to: Box<Param>,
    },
    /// An image, event, enumeration or structure.
    Named(String),
}

/// A function's name and parameters, as its source spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Symbol {
    /// With namespaces, and without template arguments.
    pub name: String,
    /// Stops at the first type that is not understood, and is empty for a name not mangled.
    pub params: Vec<Param>,
}

impl Symbol {
    /// Reads an Itanium symbol such as `_Z6vload4mPU3AS1Kf`. Any other text is its own name.
    pub fn parse(symbol: &str) -> Self {
        let mut reader = Reader {
            rest: symbol,
            seen: Vec::new(),
        };
        let Some(name) = reader.name() else {
            return Self {
                name: symbol.to_owned(),
                params: Vec::new(),
            };
        };
        let params = std::iter::from_fn(|| reader.param(0))
            .map(|(_, param)| param)
            .filter(|param| *param != Param::Void);
        Self {
            name,
            params: params.collect(),
        }
    }
}

/// A type with the address space that qualifies it.
type Qualified = (u32, Param);

struct Reader<'a> {
    rest: &'a str,
    /// The types that `S_`, `S0_` and so on refer back to.
    seen: Vec<Qualified>,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn number(&mut self) -> Option<u32> {
        let rest = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = self.rest[..self.rest.len() - rest.len()].parse().ok()?;
        self.rest = rest;
        Some(number)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number()? as usize;
        let (identifier, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(identifier)
    }

    fn name(&mut self) -> Option<String> {
        self.eat("_Z").then_some(())?;
        let nested = self.eat("N");
        let mut parts = Vec::new();
        loop {
            self.eat("L");
            let Some(part) = self.identifier() else { break };
            // Each compiler has its own name for an anonymous namespace.
            parts.extend((!part.starts_with("_GLOBAL__N")).then_some(part));
            if !nested {
                break;
            }
        }
        self.eat("E");
        (!parts.is_empty()).then(|| parts.join("::"))
    }

    fn scalar(&mut self) -> Option<Scalar> {
        use Scalar::{Float, Signed, Unsigned};
        let codes = [
            ("b", Unsigned { bits: 1 }),
            ("c", Signed { bits: 8 }),
            ("a", Signed { bits: 8 }),
            ("h", Unsigned { bits: 8 }),
            ("s", Signed { bits: 16 }),
            ("t", Unsigned { bits: 16 }),
            ("i", Signed { bits: 32 }),
            ("j", Unsigned { bits: 32 }),
            ("l", Signed { bits: 64 }),
            ("m", Unsigned { bits: 64 }),
            ("x", Signed { bits: 64 }),
            ("y", Unsigned { bits: 64 }),
            ("Dh", Float { bits: 16 }),
            ("DF16_", Float { bits: 16 }),
            ("f", Float { bits: 32 }),
            ("d", Float { bits: 64 }),
        ];
        codes
            .into_iter()
            .find(|(code, _)| self.eat(code))
            .map(|(_, scalar)| scalar)
    }

    fn param(&mut self, nesting: usize) -> Option<Qualified> {
        if nesting > MAX_NESTING {
            return None;
        }
        if self.eat("v") {
            return Some((0, Param::Void));
        }
        if let Some(scalar) = self.scalar() {
            return Some((0, Param::Number { scalar, lanes: 1 }));
        }
        if self.eat("S") {
            return self.substitution();
        }
        let compound = self.compound(nesting + 1)?;
        self.seen.push(compound.clone());
        Some(compound)
    }

    fn substitution(&mut self) -> Option<Qualified> {
        let (digits, rest) = self.rest.split_once('_')?;
        self.rest = rest;
        let index = match digits {
            "" => 0,
            _ => usize::from_str_radix(digits, 36).ok()?.checked_add(1)?,
        };
        self.seen.get(index).cloned()
    }

    fn compound(&mut self, nesting: usize) -> Option<Qualified> {
        if self.eat("P") {
            let (address_space, to) = self.param(nesting)?;
            return Some((
                0,
                Param::Pointer {
                    address_space,
                    to: Box::new(to),
                },
            ));
        }
        if self.eat("Dv") {
            let lanes = self.number()?;
            self.eat("_");
            return Some((
                0,
                Param::Number {
                    scalar: self.scalar()?,
                    lanes,
                },
            ));
        }
        if self.eat("U7_Atomic") {
            return self.param(nesting);
        }
        if !self.rest.starts_with(['U', 'r', 'V', 'K']) {
            return Some((0, Param::Named(self.identifier()?.to_owned())));
        }
        let address_space = match self.eat("U") {
            true => self.identifier()?.strip_prefix("AS")?.parse().ok()?,
            false => 0,
        };
        self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
        Some((address_space, self.param(nesting)?.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_pointers_and_substitutions_are_read() {
        let float4 = Param::Number {
            scalar: Scalar::Float { bits: 32 },
            lanes: 4,
        };
        let pointer = Param::Pointer {
            address_space: 3,
            to: Box::new(float4.clone()),
        };
        let symbol = Symbol::parse("_Z6sincosDv4_fPU3AS3S_");
        assert_eq!(
            (symbol.name.as_str(), symbol.params),
            ("sincos", vec![float4, pointer])
        );
    }

    #[test]
    fn names_survive_what_is_not_understood() {
        for (symbol, name) in [
            ("printf", "printf"),
            ("_Z99short", "_Z99short"),
            ("_ZL6hiddenv", "hidden"),
            ("_ZN4blas4axpyIfEEvPT_", "blas::axpy"),
        ] {
            assert_eq!(Symbol::parse(symbol).name, name);
        }
    }
}
