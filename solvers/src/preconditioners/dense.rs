//! Inverts small dense matrices on the host.

use std::ops::Range;

use vcl::{Device, Matrix, vcl};

/// A square matrix, as its rows.
pub(super) type Square = Vec<Vec<f64>>;

/// The rows and columns in `span`, of the matrix that has these rows.
pub(super) fn principal<R: Iterator<Item = (usize, f64)>>(
    row: impl Fn(usize) -> R,
    span: Range<usize>,
) -> Square {
    let dense = |i| {
        let mut elements = vec![0.0; span.len()];
        for (j, value) in row(i).filter(|(j, _)| span.contains(j)) {
            elements[j - span.start] = value;
        }
        elements
    };
    span.clone().map(dense).collect()
}

pub(super) struct Inverse {
    /// In row-major order.
    pub elements: Vec<f64>,
    /// If not, the matrix is singular, and this is the inverse of one that has some more on its
    /// diagonal. That still solves any system that has a solution.
    pub is_exact: bool,
}

/// The inverse in row-major order, by LU, unless a change of `tolerance` relative to the matrix's diagonal
/// might make it singular.
pub(super) fn invert_regular(matrix: &Square, tolerance: f64) -> vcl::Result<Option<Vec<f64>>> {
    let n = matrix.len();
    if n == 0 {
        return Ok(None);
    }
    let a = Matrix::from_row_major(&Device::host(), n, n, &matrix.concat())?;
    let (factors, order, sizes) = vcl! {
        let roots = sqrt(abs(diag(a)));
        let sizes = outer(roots, roots);
        let (factors, order) = lu(a ./ sizes);
        (factors, order, sizes)
    }?;
    if !vcl!(all(abs(diag(factors)) > tolerance))?.get()? {
        return Ok(None);
    }
    let (inverse, size) = vcl! {
        let scaled = solve(upper(factors), solve(unit_lower(factors), eye(n)[order, ..]));
        (scaled ./ sizes, max(row_sum(abs(scaled))))
    }?;
    (size.get()? * tolerance < 1.0)
        .then(|| inverse.to_row_major())
        .transpose()
}

/// Gauss-Jordan elimination with complete pivoting. A pivot counts as 0 if it is within `tolerance`
/// of it, relative to the diagonal.
pub(super) fn invert(matrix: &Square, tolerance: f64) -> Inverse {
    let n = matrix.len();
    let largest = |row: &[f64]| row.iter().fold(0f64, |most, value| most.max(value.abs()));
    let scale = |i: usize| {
        let size = [matrix[i][i].abs(), largest(&matrix[i])]
            .into_iter()
            .find(|&size| size > 0.0);
        size.unwrap_or(1.0).sqrt().recip()
    };
    let scales: Vec<_> = (0..n).map(scale).collect();
    let scaled = |i: usize| {
        (0..n)
            .map(|j| scales[i] * matrix[i][j] * scales[j])
            .collect()
    };
    let mut a: Square = (0..n).map(scaled).collect();
    let (mut swaps, mut order, mut is_exact) = (Vec::new(), Vec::from_iter(0..n), true);
    for k in 0..n {
        let (i, j) = pivot(&a, k);
        a.swap(k, i);
        a.iter_mut().for_each(|row| row.swap(k, j));
        order.swap(k, i);
        swaps.push((i, j));
        if a[k][k].abs() <= tolerance {
            (a[k][k], is_exact) = (1f64.copysign(matrix[order[k]][order[k]]), false);
        }
        let mut leading = std::mem::take(&mut a[k]);
        let inverse = std::mem::replace(&mut leading[k], 1.0).recip();
        leading.iter_mut().for_each(|value| *value *= inverse);
        for row in a
            .iter_mut()
            .filter(|row| row.get(k).is_some_and(|&it| it != 0.0))
        {
            let factor = std::mem::take(&mut row[k]);
            row.iter_mut()
                .zip(&leading)
                .for_each(|(value, lead)| *value -= factor * lead);
        }
        a[k] = leading;
    }
    // A swap of the matrix's rows is one of its inverse's columns.
    for (k, &(i, j)) in swaps.iter().enumerate().rev() {
        a.swap(k, j);
        a.iter_mut().for_each(|row| row.swap(k, i));
    }
    let elements = (0..n * n)
        .map(|at| scales[at / n] * a[at / n][at % n] * scales[at % n])
        .collect();
    Inverse { elements, is_exact }
}

/// The place of the next pivot. One on the diagonal is preferred, since it keeps symmetry.
fn pivot(a: &Square, k: usize) -> (usize, usize) {
    let (mut place, mut best) = ((k, k), 0.0);
    for (i, row) in a.iter().enumerate().skip(k) {
        for (j, value) in row.iter().enumerate().skip(k) {
            let merit = value.abs() * if i == j { 4.0 } else { 1.0 };
            if merit > best {
                (place, best) = ((i, j), merit);
            }
        }
    }
    place
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matrix_with_no_diagonal_is_inverted() {
        let a = vec![
            vec![0.0, 2.0, 0.0],
            vec![0.0, 0.0, 4.0],
            vec![8.0, 1.0, 0.0],
        ];
        let inverse = invert(&a, 1e-15);
        let expected = [-0.0625, 0.0, 0.125, 0.5, 0.0, 0.0, 0.0, 0.25, 0.0];
        assert!(inverse.is_exact);
        assert!(
            inverse
                .elements
                .iter()
                .zip(expected)
                .all(|(got, want)| (got - want).abs() < 1e-15)
        );
    }

    #[test]
    fn only_a_regular_matrix_is_inverted_by_its_factors() -> vcl::Result<()> {
        let inverse = invert_regular(&vec![vec![4.0, 2.0], vec![0.0, -16.0]], 1e-15)?;
        assert_eq!(inverse, Some(vec![0.25, 0.03125, 0.0, -0.0625]));
        assert_eq!(
            invert_regular(&vec![vec![-2.0, 2.0], vec![2.0, -2.0]], 1e-15)?,
            None
        );
        Ok(())
    }

    #[test]
    fn a_singular_matrix_still_solves_what_can_be_solved() {
        let inverse = invert(&vec![vec![-2.0, 2.0], vec![2.0, -2.0]], 1e-15);
        let x = [0, 2].map(|at| inverse.elements[at] - inverse.elements[at + 1]);
        assert!(!inverse.is_exact && (2.0 * (x[1] - x[0]) - 1.0).abs() < 1e-15);
    }
}
