//! The types of elements.

use std::fmt::{self, Debug, Display};
use std::ops::{Add, Div, Mul, Neg, Sub};

use half::{bf16, f16};
use vcl_generator::{Elem, Number};

mod sealed {
    use vcl_generator::{Elem, Number};

    /// What the crate needs of a stored type, and users cannot name.
    pub trait Sealed {
        const ELEM: Elem;

        fn to_number(self) -> Number;
    }
}

/// What a container can hold: an [`Element`], or `bool` for a mask. Sealed.
#[diagnostic::on_unimplemented(message = "a device cannot store `{Self}`")]
pub trait Stored:
    sealed::Sealed + Copy + Default + Debug + Display + PartialOrd + Send + Sync + 'static
{
    /// This type, as a value.
    const TYPE: ElementType;
}

/// A number type: `f16`, `bf16`, `f32`, `f64`, `i32`, `u32`, `i64` or `u64`. Sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number type of vcl",
    label = "takes `f16`, `bf16`, `f32`, `f64`, `i32`, `u32`, `i64` or `u64`",
    note = "in a statement, `as` converts masks and Rust's other integers"
)]
pub trait Element:
    Stored + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Converts as `as` does.
    fn from_f64(value: f64) -> Self;

    /// Converts as `as` does.
    fn to_f64(self) -> f64;
}

/// A floating-point [`Element`]. Sealed.
#[diagnostic::on_unimplemented(
    message = "expected a float, found `{Self}`",
    label = "takes `f16`, `bf16`, `f32` or `f64`"
)]
pub trait Float: Element + Neg<Output = Self> + vcl_sparse::Value {
    /// The distance from 1 to the next greater value.
    const EPSILON: Self;
}

macro_rules! element_types {
    ($($variant:ident: $ty:ty, |$value:ident| $bits:expr;)*) => {
        /// A [`Stored`] type, as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $(#[doc = concat!("`", stringify!($ty), "`.")] $variant,)*
        }

        impl ElementType {
            pub(crate) const fn elem(self) -> Elem {
                match self {
                    $(Self::$variant => Elem::$variant,)*
                }
            }

            pub(crate) const fn of(elem: Elem) -> Self {
                match elem {
                    $(Elem::$variant => Self::$variant,)*
                }
            }
        }

        $(
            impl Stored for $ty {
                const TYPE: ElementType = ElementType::$variant;
            }

            impl sealed::Sealed for $ty {
                const ELEM: Elem = Elem::$variant;

                #[inline]
                fn to_number(self) -> Number {
                    let $value = self;
                    Number { elem: Self::ELEM.compute(), bits: $bits }
                }
            }
        )*
    };
}

element_types! {
    F16: f16, |value| value.to_f32().to_bits().into();
    Bf16: bf16, |value| value.to_f32().to_bits().into();
    F32: f32, |value| value.to_bits().into();
    F64: f64, |value| value.to_bits();
    I32: i32, |value| value.cast_unsigned().into();
    U32: u32, |value| value.into();
    I64: i64, |value| value.cast_unsigned();
    U64: u64, |value| value;
    Bool: bool, |value| value.into();
}

impl ElementType {
    /// Its name in Rust, such as `f32`.
    pub const fn name(self) -> &'static str {
        self.elem().name()
    }

    /// The type of this name.
    pub fn from_name(name: &str) -> Option<Self> {
        let mask = (name == Self::Bool.name()).then_some(Self::Bool);
        Elem::from_name(name).map(Self::of).or(mask)
    }

    /// The bytes that one element takes.
    pub const fn bytes(self) -> usize {
        self.elem().bytes()
    }
}

/// Evaluates an expression in which `$name` is the Rust type of an [`ElementType`].
macro_rules! with_type {
    ($element_type:expr, $name:ident => $body:expr) => {
        $crate::element::with_type!(@each $element_type, $name, $body;
            F16 $crate::f16, Bf16 $crate::bf16, F32 f32, F64 f64, I32 i32, U32 u32, I64 i64, U64 u64, Bool bool)
    };
    (@each $element_type:expr, $name:ident, $body:expr; $($variant:ident $ty:ty),*) => {
        match $element_type {
            $($crate::ElementType::$variant => {
                type $name = $ty;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

impl Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

macro_rules! elements {
    ($($($ty:ty),*: |$value:ident| $from:expr, $to:expr;)*) => {$($(
        #[diagnostic::do_not_recommend]
        impl Element for $ty {
            fn from_f64($value: f64) -> Self {
                $from
            }

            fn to_f64(self) -> f64 {
                let $value = self;
                $to
            }
        }
    )*)*};
}

elements! {
    f16, bf16: |value| Self::from_f32(vcl_syntax::rounding::f32_of(value)), value.into();
    f32, i32, u32, i64, u64: |value| value as Self, value as f64;
    f64: |value| value, value;
}

macro_rules! floats {
    ($($ty:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Float for $ty {
            const EPSILON: Self = <$ty>::EPSILON;
        }
    )*};
}

floats!(f16, bf16, f32, f64);

/// The bytes of some elements, as a device stores them.
pub(crate) fn bytes_of<T: Stored>(elements: &[T]) -> &[u8] {
    // SAFETY: no stored type has padding.
    unsafe { std::slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// Lets `write` overwrite the bytes of some elements.
pub(crate) fn overwrite<T: Stored, R>(elements: &mut [T], write: impl FnOnce(&mut [u8]) -> R) -> R {
    let (start, len) = (elements.as_mut_ptr().cast(), size_of_val(elements));
    // SAFETY: any bytes are a number, and masks are made valid before they are seen.
    let bytes = unsafe { std::slice::from_raw_parts_mut(start, len) };
    let outcome = write(bytes);
    validate::<T>(bytes);
    outcome
}

/// Makes bytes that came from a device valid elements.
pub(crate) fn validate<T: Stored>(bytes: &mut [u8]) {
    if T::ELEM == Elem::Bool {
        bytes.iter_mut().for_each(|mask| *mask = 1.min(*mask));
    }
}
