//! The errors that training and adapting reduce.
//!
//! Only the order within a space matters, and only near its top. So most of each space's common
//! error is taken out, and the weight goes to the candidates that are fast or are predicted to be.

/// The total weight of each space, however many of its candidates were timed.
const SPACE_WEIGHT: f64 = 20.0;
/// A candidate's weight falls by a factor of e for each such step of the logarithm of its time.
const WEIGHT_DECAY: f64 = 0.2;
/// The weight that even a slow candidate keeps, beside the fastest's 1.
const LEAST_WEIGHT: f64 = 0.03;
/// Errors beyond this logarithm count in proportion to their size, and not its square.
const LARGE_ERROR: f64 = 0.05;
/// The part of a space's common error that is kept, so that plans can be compared by time.
const COMMON_SHARE: f64 = 0.05;

/// The error and the weight of each of one space's candidates, from the logarithms of their
/// measured and predicted times.
pub(crate) fn residuals(measured: &[f64], predicted: &[f64]) -> Vec<(f64, f64)> {
    let [fastest, lowest] =
        [measured, predicted].map(|times| times.iter().copied().fold(f64::MAX, f64::min));
    let weighted_error = |(measured, predicted): (&f64, &f64)| {
        let lag = (measured - fastest).min(predicted - lowest);
        (
            predicted - measured,
            LEAST_WEIGHT + (-lag / WEIGHT_DECAY).exp(),
        )
    };
    let mut errors = Vec::from_iter(measured.iter().zip(predicted).map(weighted_error));
    let (rough, total) = mean(&errors);
    for (error, weight) in &mut errors {
        *weight *= SPACE_WEIGHT / total / (((*error - rough) / LARGE_ERROR).powi(2) + 1.0).sqrt();
    }
    let removed = removed_error(&errors);
    errors.iter_mut().for_each(|(error, _)| *error -= removed);
    errors
}

/// The part of a space's common error that does not count, from pairs of an error and a weight.
pub(crate) fn removed_error(errors: &[(f64, f64)]) -> f64 {
    (1.0 - COMMON_SHARE) * mean(errors).0
}

/// The weighted mean of pairs of a value and a weight, and their total weight.
fn mean(pairs: &[(f64, f64)]) -> (f64, f64) {
    let total: f64 = pairs.iter().map(|(_, weight)| weight).sum();
    let sum: f64 = pairs.iter().map(|(value, weight)| value * weight).sum();
    (sum / total, total)
}
