//! Element types.

use std::fmt;

/// The type of one element of a scalar, vector or matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Elem {
    F16,
    Bf16,
    F32,
    F64,
    I32,
    U32,
    I64,
    U64,
    /// A mask. Stored as one byte, 0 or 1.
    Bool,
}

impl Elem {
    /// The types that hold numbers: all but [`Elem::Bool`].
    pub const NUMBERS: [Self; 8] = [
        Self::F16,
        Self::Bf16,
        Self::F32,
        Self::F64,
        Self::I32,
        Self::U32,
        Self::I64,
        Self::U64,
    ];

    /// The type's name in Rust.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::I32 => "i32",
            Self::U32 => "u32",
            Self::I64 => "i64",
            Self::U64 => "u64",
            Self::Bool => "bool",
        }
    }

    /// The number type of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NUMBERS.into_iter().find(|elem| elem.name() == name)
    }

    /// Bytes that one stored element takes.
    pub const fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// Whether this is one of the four floating-point types.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// Whether this is a 16-bit float, which is a storage format only.
    pub const fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }

    /// The type in which arithmetic on this one is done.
    pub const fn compute(self) -> Self {
        if self.is_half() { Self::F32 } else { self }
    }
}

impl fmt::Display for Elem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
