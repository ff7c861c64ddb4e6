//! The types that systems are solved in.

/// `f32` or `f64`.
pub trait Real: vcl::Float {}

impl Real for f32 {}
impl Real for f64 {}

pub(crate) fn epsilon<T: Real>() -> f64 {
    T::EPSILON.to_f64()
}

pub(crate) fn widen<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|value| value.to_f64()).collect()
}

pub(crate) fn narrow<T: Real>(values: &[f64]) -> Vec<T> {
    values.iter().copied().map(T::from_f64).collect()
}
