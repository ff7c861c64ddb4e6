//! Rust's integers.

/// A primitive integer.
#[diagnostic::on_unimplemented(
    message = "expected a Rust integer, found `{Self}`",
    label = "bounds, steps and lengths are known before the program runs"
)]
pub trait Integer {
    /// The value.
    fn value(&self) -> i128;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $integer {
            fn value(&self) -> i128 {
                *self as i128
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize);

#[diagnostic::do_not_recommend]
impl<T: Integer> Integer for &T {
    fn value(&self) -> i128 {
        T::value(self)
    }
}
