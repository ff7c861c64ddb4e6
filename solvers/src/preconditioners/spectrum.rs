//! Bounds the spectrum of a matrix that is scaled by its diagonal.

use rayon::prelude::*;
use vcl::Csr;

use crate::entries::{TASK_ROWS, each_row, row};
use crate::real::Real;

const LANCZOS_STEPS: usize = 10;
const SAMPLED_ROWS: usize = 1 << 16;
/// Lanczos' estimates come from below, and after that many steps are seldom further off than this.
const MARGIN: f64 = 1.1;

/// About the least upper bound on the eigenvalues of `A` with each row divided by its diagonal
/// entry, none of which is 0.
pub(super) fn radius<T: Real>(a: &Csr<T>, diagonal: &[f64], is_symmetric: bool) -> f64 {
    let disc = |i: usize| row(a, i).map(|(_, value)| value.abs()).sum::<f64>() / diagonal[i].abs();
    let gershgorin = each_row(a.rows()).map(disc).reduce(|| 1.0, f64::max);
    let sign = diagonal[0].signum();
    if !is_symmetric || diagonal.par_iter().any(|value| value.signum() != sign) {
        return gershgorin;
    }
    // No eigenvalue of a leading block is greater than the matrix's, so a small one may settle it.
    let is_settled = a.rows() > 2 * SAMPLED_ROWS
        && lanczos(a, &diagonal[..SAMPLED_ROWS], gershgorin) >= gershgorin;
    if is_settled {
        gershgorin
    } else {
        lanczos(a, diagonal, gershgorin)
    }
}

/// An estimate, with its margin and at most `bound`, for the leading block that has this diagonal.
fn lanczos<T: Real>(a: &Csr<T>, diagonal: &[f64], bound: f64) -> f64 {
    let sign = diagonal[0].signum();
    // The scaled matrix is symmetric in the inner product that the diagonal weights.
    let noise =
        |i: usize| (fastrand::Rng::with_seed(i as u64).f64() - 0.5) / diagonal[i].abs().sqrt();
    let mut v: Vec<_> = each_row(diagonal.len()).map(noise).collect();
    let mut previous = vec![0.0; v.len()];
    let mut norm = update(&mut v, |i, &mut value| sign * diagonal[i] * value * value).sqrt();
    let (mut tridiagonal, mut ratio, mut estimate) = (Vec::new(), 0.0, 0.0);
    for step in 0..LANCZOS_STEPS {
        // The vectors are divided by their norms only as they are used.
        let alpha = update(&mut previous, |i, w| {
            let product = row(a, i)
                .filter_map(|(j, value)| Some(value * v.get(j)?))
                .sum::<f64>();
            *w = product / (diagonal[i] * norm) - ratio * *w;
            sign * diagonal[i] * *w * v[i]
        }) / norm;
        tridiagonal.push((alpha, if step == 0 { 0.0 } else { norm }));
        estimate = MARGIN * greatest_eigenvalue(&tridiagonal, bound);
        if estimate >= bound {
            break;
        }
        let next = update(&mut previous, |i, w| {
            *w -= alpha / norm * v[i];
            sign * diagonal[i] * *w * *w
        });
        std::mem::swap(&mut v, &mut previous);
        (ratio, norm) = (next.sqrt() / norm, next.sqrt());
        if norm < 1e-8 {
            break;
        }
    }
    estimate.clamp(1.0, bound)
}

/// Lets `change` write each element, and sums what it gives.
fn update(vector: &mut [f64], change: impl Fn(usize, &mut f64) -> f64 + Sync) -> f64 {
    let task = |(task, values): (usize, &mut [f64])| {
        let indexed = (task * TASK_ROWS..).zip(values);
        indexed.map(|(i, value)| change(i, value)).sum::<f64>()
    };
    let sums: Vec<_> = vector
        .par_chunks_mut(TASK_ROWS)
        .enumerate()
        .map(task)
        .collect();
    sums.iter().sum()
}

/// Bisects with Sturm's sequence. Each row is its diagonal entry and the entry to the left of that.
fn greatest_eigenvalue(tridiagonal: &[(f64, f64)], bound: f64) -> f64 {
    let (mut low, mut high) = (0.0, bound);
    for _ in 0..24 {
        let (middle, mut pivot) = (0.5 * (low + high), 1.0);
        let is_above_all = tridiagonal.iter().all(|&(alpha, beta)| {
            pivot = middle - alpha - beta * beta / pivot;
            pivot > 0.0
        });
        *(if is_above_all { &mut high } else { &mut low }) = middle;
    }
    high
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::entries::diagonal;

    #[test]
    fn the_radius_is_near_the_greatest_eigenvalue_whatever_the_scaling() {
        for sign in [1.0, -1.0] {
            // A ring whose scaled eigenvalues reach 2 at the most, with its rows and columns scaled.
            let scale = |i: usize| 10f64.powi(i as i32 % 4);
            let a = Csr::<f64>::from_rows(1000, 1000, |i, row| {
                let entries = [((i + 999) % 1000, -1.0), (i, 2.0), ((i + 1) % 1000, -1.0)];
                row.extend(entries.map(|(j, value)| (j, sign * scale(i) * value * scale(j))));
            });
            let a = a.unwrap();
            let radius = radius(&a, &diagonal(&a), true);
            assert!((2.0..=2.2).contains(&radius), "{radius}");
        }
    }
}
