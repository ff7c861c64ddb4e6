//! All the eigenvalues of a small symmetric matrix, on the host, by Jacobi's rotations.

/// Convergence is quadratic, so about eight sweeps are usual.
const MAX_SWEEPS: usize = 50;

/// Turns two rows of a square matrix by an angle that has this cosine and sine.
fn rotate(rows: &mut [Vec<f64>], [p, q]: [usize; 2], [cos, sin]: [f64; 2]) {
    let [first, second] = rows.get_disjoint_mut([p, q]).expect("the rows differ");
    for (x, y) in first.iter_mut().zip(second) {
        (*x, *y) = (cos * *x - sin * *y, sin * *x + cos * *y);
    }
}

/// Each eigenvalue with its unit vector, in no order, from the lower triangle of a row-major matrix.
pub(super) fn decomposed(lower: &[f64], size: usize) -> Vec<(f64, Vec<f64>)> {
    let square = |element: &dyn Fn(usize, usize) -> f64| {
        Vec::from_iter((0..size).map(|i| Vec::from_iter((0..size).map(|j| element(i, j)))))
    };
    let mut a = square(&|i, j| lower[i.max(j) * size + i.min(j)]);
    let mut vectors = square(&|i, j| f64::from(i == j));
    let greatest = a
        .iter()
        .flatten()
        .fold(0f64, |all, element| all.max(element.abs()));
    for _ in 0..MAX_SWEEPS {
        let mut is_diagonal = true;
        for (p, q) in (0..size).flat_map(|q| (0..q).map(move |p| (p, q))) {
            if a[p][q].abs() <= f64::EPSILON / 16.0 * greatest {
                continue;
            }
            is_diagonal = false;
            let cotangent = (a[q][q] - a[p][p]) / (2.0 * a[p][q]);
            let tan = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
            let (cos, shift) = (tan.hypot(1.0).recip(), tan * a[p][q]);
            let diagonal = [a[p][p] - shift, a[q][q] + shift];
            rotate(&mut a, [p, q], [cos, tan * cos]);
            rotate(&mut vectors, [p, q], [cos, tan * cos]);
            (a[p][p], a[q][q], a[p][q], a[q][p]) = (diagonal[0], diagonal[1], 0.0, 0.0);
            (0..size).for_each(|i| (a[i][p], a[i][q]) = (a[p][i], a[q][i]));
        }
        if is_diagonal {
            break;
        }
    }
    (0..size).map(|i| a[i][i]).zip(vectors).collect()
}
