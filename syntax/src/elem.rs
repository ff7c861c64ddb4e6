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

/// What a type's bits mean.
#[derive(Clone, Copy)]
enum Kind {
    Float,
    Signed,
    Unsigned,
    Mask,
}

/// All that is known of a type. A new one, such as a complex type, is a row and perhaps a kind.
struct Row {
    name: &'static str,
    kind: Kind,
    /// The size of one element in memory.
    bytes: usize,
    /// The type that holds it in registers.
    compute: Elem,
    /// The type that holds its running sums.
    accumulator: Elem,
}

impl Elem {
    #[inline]
    const fn row(self) -> Row {
        use Elem::{Bf16, Bool, F16, F32, F64, I32, I64, U32, U64};
        let (name, kind, bytes, compute, accumulator) = match self {
            F16 => ("f16", Kind::Float, 2, F32, F32),
            Bf16 => ("bf16", Kind::Float, 2, F32, F32),
            F32 => ("f32", Kind::Float, 4, F32, F32),
            F64 => ("f64", Kind::Float, 8, F64, F64),
            I32 => ("i32", Kind::Signed, 4, I32, I32),
            U32 => ("u32", Kind::Unsigned, 4, U32, U32),
            I64 => ("i64", Kind::Signed, 8, I64, I64),
            U64 => ("u64", Kind::Unsigned, 8, U64, U64),
            Bool => ("bool", Kind::Mask, 1, Bool, U32),
        };
        Row {
            name,
            kind,
            bytes,
            compute,
            accumulator,
        }
    }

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
        self.row().name
    }

    /// The number type of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::NUMBERS.into_iter().find(|elem| elem.name() == name)
    }

    /// Bytes that one stored element takes.
    #[inline]
    pub const fn bytes(self) -> usize {
        self.row().bytes
    }

    /// Whether this is one of the four floating-point types.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.row().kind, Kind::Float)
    }

    /// Whether this is a 16-bit float, which is a storage format only.
    #[inline]
    pub const fn is_half(self) -> bool {
        self.is_float() && self.bytes() == 2
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self.row().kind, Kind::Signed)
    }

    /// The type in which arithmetic on this one is done.
    #[inline]
    pub const fn compute(self) -> Self {
        self.row().compute
    }

    /// The type in which elements of this one, or their products, are summed.
    pub const fn accumulator(self) -> Self {
        self.row().accumulator
    }
}

impl fmt::Display for Elem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
