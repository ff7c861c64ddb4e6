//! Element-wise operations.

macro_rules! operations {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $name {
            $($variant,)*
        }

        impl $name {
            /// Every operation of this arity.
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The function's name; for an operator, a word for it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

operations! {
    /// An operation on one element.
    Unary {
        Neg = "neg",
        Not = "not",
        IsNan = "is_nan",
        Abs = "abs",
        Sqrt = "sqrt",
        Rsqrt = "rsqrt",
        Exp = "exp",
        Exp2 = "exp2",
        Exp10 = "exp10",
        Expm1 = "expm1",
        Log = "log",
        Log2 = "log2",
        Log10 = "log10",
        Log1p = "log1p",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Asin = "asin",
        Acos = "acos",
        Atan = "atan",
        Sinh = "sinh",
        Cosh = "cosh",
        Tanh = "tanh",
        Asinh = "asinh",
        Acosh = "acosh",
        Atanh = "atanh",
        Erf = "erf",
        Erfc = "erfc",
        Floor = "floor",
        Ceil = "ceil",
        Round = "round",
        Trunc = "trunc",
        Sign = "sign",
        Sigmoid = "sigmoid",
        Relu = "relu",
        IsFinite = "is_finite",
        Lgamma = "lgamma",
        Erfinv = "erfinv",
    }
}

operations! {
    /// An operation on two elements of one type. `Philox` has no spelling: it gives the `u64` at a
    /// position in the random stream of a seed.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        Div = "div",
        Pow = "pow",
        Min = "min",
        Max = "max",
        Atan2 = "atan2",
        Hypot = "hypot",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
        Eq = "eq",
        Ne = "ne",
        And = "and",
        Or = "or",
        Xor = "xor",
        Rem = "rem",
        Shl = "shl",
        Shr = "shr",
        Philox = "philox",
    }
}

impl Binary {
    /// Whether the operation compares two numbers and gives a mask.
    pub const fn compares(self) -> bool {
        matches!(
            self,
            Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne
        )
    }
}
