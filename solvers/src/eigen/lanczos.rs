//! Lanczos' method, with full reorthogonalisation and thick restarts (Wu and Simon, 2000).
//!
//! The rows of `V` are an orthonormal basis, and the lower triangle of `H` is the matrix in that basis. The
//! device fills both. The host finds the eigenvectors of `H`, and the best of them start the next basis.

use vcl::{Matrix, Scalar, vcl};

use super::symmetric::decomposed;
use super::{EigenOptions, Eigenpairs, End, Problem, check_finite, relative};
use crate::choice::acts_symmetrically;
use crate::error::{Error, Result};
use crate::linear::Linear;
use crate::real::{Real, narrow, widen};
use crate::routine::Routine;
use crate::workspace::Workspace;

const MAX_COUNT: usize = 128;
/// The basis has twice as many rows as there are wanted eigenvalues, and this many more.
const SPARE_ROWS: usize = 30;

/// Takes out of `w` its parts along the basis. If the second pass removes much, `w` lay in the basis.
const ORTHOGONALISE: &str = "
    h = V * w;
    u = w - h * V;
    again = V * u;
    w = u - again * V;
    beta = norm_2(w);
    spent = select(beta > 0.5 * norm_2(u), 0, 1);
";

/// The basis, and what extends it.
struct Basis<T> {
    problem: Problem<T>,
    workspace: Workspace<T>,
    vectors: Matrix<T>,
    projected: Matrix<T>,
    /// How many rows it has so far.
    len: Scalar<i32>,
    extend: Routine<T>,
    orthogonalise: Routine<T>,
}

impl<T: Real> Basis<T> {
    fn new(problem: Problem<T>, rows: usize) -> Result<Self> {
        let mut workspace = Workspace::new(&problem.matrix.device);
        let mut len = Scalar::new(&workspace.device, 0)?;
        workspace.add_vectors("u v w", problem.matrix.rows)?;
        workspace.add_vectors("h again", rows)?;
        workspace.add_scalars("beta spent stop")?;
        workspace.write("spent", &[1.0])?;
        workspace.bind("len", &mut len);
        workspace.bind("rows", rows as i32);
        let step = format!(
            "v = w / beta;
            let row = len;
            V[row, ..] = v;
            w = A(v);
            {ORTHOGONALISE}
            let filled = len;
            H[filled, ..] = h + again;
            len += 1;
            stop = select(len == rows, 1, spent);"
        );
        Ok(Self {
            vectors: workspace.add_matrix("V", rows, problem.matrix.rows)?,
            projected: workspace.add_matrix("H", rows, rows)?,
            extend: Routine::repeating(rows, &step, problem.system(), &workspace)?,
            orthogonalise: Routine::new(ORTHOGONALISE, problem.system(), &workspace)?,
            len,
            problem,
            workspace,
        })
    }

    /// Fills it, and gives `H`. Where the rows so far span an invariant subspace, it goes on from noise.
    fn fill(&mut self) -> Result<Vec<f64>> {
        while (self.len.get()? as usize) < self.vectors.rows() {
            if self.workspace.read("spent")? == [1.0] {
                self.workspace.write("w", &self.problem.noise())?;
                self.orthogonalise.run(&mut self.workspace)?;
            }
            self.extend.run(&mut self.workspace)?;
            check_finite(&self.workspace.read("beta")?)?;
        }
        Ok(widen(&self.projected.to_vec()?))
    }

    /// Makes these eigenvectors of `H` its first rows, and clears the rest.
    fn restart(&mut self, kept: &[(f64, Vec<f64>)]) -> Result<()> {
        let (device, rows) = (&self.workspace.device, self.vectors.rows());
        let (mut weights, mut values) = (vec![0.0; rows * rows], vec![0.0; rows * rows]);
        for (row, (value, vector)) in kept.iter().enumerate() {
            weights[row * rows..][..rows].copy_from_slice(vector);
            values[row * rows + row] = *value;
        }
        let weights = Matrix::from_row_major(device, rows, rows, &narrow::<T>(&weights))?;
        vcl!(self.vectors = weights * self.vectors)?;
        self.projected.copy_from_slice(&narrow(&values))?;
        Ok(self.len.set(kept.len() as i32)?)
    }

    /// The norm of `A * v - value * v` for each of its first rows, after a restart.
    fn residuals(&mut self, count: usize) -> Result<Vec<f64>> {
        let text = "v = V[len, ..];\n w = A(v);\n beta = norm_2(w - H[len, len] * v);";
        let measure = Routine::new(text, self.problem.system(), &self.workspace)?;
        let residual = |row| {
            self.len.set(row as i32)?;
            measure.run(&mut self.workspace)?;
            Ok(self.workspace.read("beta")?[0])
        };
        (0..count).map(residual).collect()
    }
}

/// Up to 128 eigenvalues at one end of the spectrum of a symmetric matrix or operator, and their vectors.
///
/// It keeps `2 * count + 30` vectors, and a copy of them while it restarts. Like any method that starts
/// from one vector, it may find a repeated eigenvalue fewer times than it occurs.
///
/// ```
/// use vcl::{Device, Matrix};
/// use vcl_solvers::{EigenOptions, End, lanczos};
///
/// let a = Matrix::from_fn(&Device::host(), 100, 100, |i, j| if i == j { i as f64 } else { 0.0 })?;
/// let found = lanczos(&a, 2, End::Greatest, &EigenOptions::default())?;
/// assert!(found.converged);
/// vcl::assert_close!(found.values, [99.0, 98.0]);
/// # Ok::<(), vcl_solvers::Error>(())
/// ```
pub fn lanczos<T: Real>(
    a: &(impl Linear<T> + ?Sized),
    count: usize,
    end: End,
    options: &EigenOptions,
) -> Result<Eigenpairs<T>> {
    let problem = Problem::new(a, options)?;
    let (size, tolerance) = (problem.matrix.rows, problem.tolerance);
    if !(1..=size.min(MAX_COUNT)).contains(&count) {
        let most = size.min(MAX_COUNT);
        return Err(Error::Input(format!(
            "{count} eigenvalues are asked for, and 1 to {most} can be found"
        )));
    }
    if !acts_symmetrically("A", problem.system())? {
        let rule =
            "Lanczos' method takes a symmetric matrix with no NaN or infinity, and this one is not";
        return Err(Error::Input(rule.into()));
    }
    let rows = size.min(2 * count + SPARE_ROWS);
    let (mut basis, mut products, mut greatest) = (Basis::new(problem, rows)?, rows, 0f64);
    let pairs = loop {
        let mut pairs = decomposed(&basis.fill()?, rows);
        let rank = |value: f64| match end {
            End::Greatest => -value,
            End::Least => value,
            End::Dominant => -value.abs(),
        };
        pairs.sort_by(|a, b| rank(a.0).total_cmp(&rank(b.0)));
        greatest = pairs
            .iter()
            .fold(greatest, |all, pair| all.max(pair.0.abs()));
        // The recurrence gives each residual with no product, but leaves out rounding, for which half is kept.
        let beta = basis.workspace.read("beta")?[0];
        let is_found = |(_, vector): &(f64, Vec<f64>)| {
            (beta * vector[rows - 1]).abs() <= tolerance / 2.0 * greatest
        };
        if rows == size || products >= options.max_products || pairs[..count].iter().all(is_found) {
            pairs.truncate(count);
            break pairs;
        }
        let kept = (count + rows) / 2;
        basis.restart(&pairs[..kept])?;
        products += rows - kept;
    };
    basis.restart(&pairs)?;
    let values = Vec::from_iter(pairs.iter().map(|pair| pair.0));
    let residuals = Vec::from_iter(
        basis
            .residuals(count)?
            .into_iter()
            .map(|it| relative(it, greatest)),
    );
    Ok(Eigenpairs {
        converged: residuals.iter().all(|&residual| residual <= tolerance),
        vectors: basis.vectors.view(..count, ..)?.try_clone()?,
        values,
        residuals,
        products,
    })
}
