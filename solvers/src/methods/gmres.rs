//! Restarted GMRES, preconditioned on the right, with classical Gram-Schmidt applied twice.
//!
//! The rows of `V` are the basis, and those of `H` the columns of the Hessenberg matrix, whose
//! subdiagonal is `below`. To know the residual, the device needs only `last`, the last row of the
//! product of the Givens rotations. The host solves the small least-squares problem once a cycle.

use vcl::Matrix;

use super::Recurrence;
use crate::error::Result;
use crate::real::{Real, widen};
use crate::routine::{Routine, System};
use crate::workspace::Workspace;

pub(super) const RECURRENCE: Recurrence = Recurrence {
    vectors: "u v w z",
    scalars: "beta pivot rest largest",
    start: "
        w = residual; beta = scale;
        V = 0; h = 0; again = 0;
        last = select(place == 0, 1, 0);
        rest = 1; largest = 0;
    ",
    step: "
        v = w / beta;
        let row = steps;
        V[row, ..] = v;
        z = M(v);
        w = A(z);
        h[..rows] = dots(V[..rows, ..], w);
        u = w - h[..rows] * V[..rows, ..];
        again[..rows] = dots(V[..rows, ..], u);
        w = u - again[..rows] * V[..rows, ..];
        beta = norm_2(w);

        let column = steps;
        H[column, ..] = h + again;
        below[column] = beta;
        pivot = sum(last .* (h + again));
        let gamma = hypot(pivot, beta);
        largest = max(largest, gamma);
        let singular = gamma <= negligible * largest;
        last = select(place == steps + 1, pivot / gamma, (-beta / gamma) * last);
        rest *= select(singular, 1, beta / gamma);
        let estimate = rest;
        let divisor = gamma;
        let indefinite = false;
        let broken = singular | (beta == 0);
    ",
    confirmation: None,
};

const UPDATE: &str = "
    w = V.t() * h;
    z = M(w);
    x += scale * z;
";

/// The `rows` of the stage that follows so many steps of a cycle. A step reads all of its stage's
/// rows of `V`, though some are still zero. On a small system that costs less than a stage's kernels.
pub(crate) fn stage_end(steps: usize, unknowns: usize) -> usize {
    (2 * steps).max(if unknowns < 1 << 18 { 32 } else { 8 })
}

/// What GMRES has beyond its recurrence.
pub(crate) struct Cycle<T> {
    hessenberg: Matrix<T>,
    update: Routine<T>,
}

impl<T: Real> Cycle<T> {
    /// Adds the memory for cycles of this length to a workspace that has the recurrence's.
    pub fn new(len: usize, system: System<'_, T>, workspace: &mut Workspace<T>) -> Result<Self> {
        workspace.add_vectors("h again below last", len)?;
        workspace.add_matrix("V", len, system.matrix.rows)?;
        let place = vcl::Vector::from_fn(&workspace.device, len, |at| at as i32)?;
        workspace.bind("place", &place);
        Ok(Self {
            hessenberg: workspace.add_matrix("H", len, len)?,
            update: Routine::new(UPDATE, system, workspace)?,
        })
    }

    /// Moves `x` to the best point that a cycle of so many steps has found.
    pub fn finish(
        &self,
        steps: usize,
        negligible: f64,
        workspace: &mut Workspace<T>,
    ) -> Result<()> {
        let (mut columns, below) = (
            widen(&self.hessenberg.to_row_major()?),
            workspace.read("below")?,
        );
        let columns = columns.chunks_mut(below.len()).take(steps);
        let mut weights = least_squares(columns, &below, negligible);
        weights.resize(below.len(), 0.0);
        workspace.write("h", &weights)?;
        self.update.run(workspace)
    }
}

/// The weights of a Hessenberg matrix's columns that come closest to the first unit vector. It
/// stops at a column that depends on those before it, or is not finite.
fn least_squares<'a>(
    columns: impl Iterator<Item = &'a mut [f64]>,
    below: &[f64],
    negligible: f64,
) -> Vec<f64> {
    let (mut rotations, mut triangle, mut right) =
        (Vec::<(f64, f64)>::new(), Vec::new(), Vec::new());
    let (mut rest, mut largest) = (1.0, 0f64);
    for (j, column) in columns.enumerate() {
        for (i, &(c, s)) in rotations.iter().enumerate() {
            (column[i], column[i + 1]) = (
                c * column[i] + s * column[i + 1],
                c * column[i + 1] - s * column[i],
            );
        }
        let gamma = column[j].hypot(below[j]);
        largest = largest.max(gamma);
        if !gamma.is_finite() || gamma <= negligible * largest {
            break;
        }
        let (c, s) = (column[j] / gamma, below[j] / gamma);
        column[j] = gamma;
        rotations.push((c, s));
        triangle.push(column);
        right.push(c * rest);
        rest *= -s;
    }
    for (j, column) in triangle.iter().enumerate().rev() {
        right[j] /= column[j];
        for i in 0..j {
            right[i] -= column[i] * right[j];
        }
    }
    right
}
