//! The power iteration.

use vcl::{Scalar, vcl};

use super::{EigenOptions, Eigenpairs, Problem, check_finite, relative};
use crate::error::Result;
use crate::linear::Linear;
use crate::real::Real;
use crate::routine::Routine;
use crate::workspace::Workspace;

const STEP: &str = "
    v = w / size;
    w = A(v);
    value = dot(v, w);
    size = norm_2(w);
    residual = norm_2(w - value * v);
    products += 1;
    stop = select(residual > tolerance * abs(value), 0, 1);
";

/// The eigenvalue of greatest magnitude, of any square matrix or operator, and its vector.
///
/// Each product gains the ratio of the two greatest magnitudes, so it does not converge if those are equal, as a
/// complex pair's are. For a symmetric matrix, [`lanczos`](crate::lanczos) takes far fewer products.
///
/// ```
/// use vcl::{Device, Matrix};
/// use vcl_solvers::{EigenOptions, power_iteration};
///
/// let a = Matrix::from_row_major(&Device::host(), 2, 2, &[1.0f64, 2.0, 3.0, 2.0])?;
/// let found = power_iteration(&a, &EigenOptions::default())?;
/// assert!(found.converged && (found.values[0] - 4.0).abs() < 1e-9);
/// # Ok::<(), vcl_solvers::Error>(())
/// ```
pub fn power_iteration<T: Real>(
    a: &(impl Linear<T> + ?Sized),
    options: &EigenOptions,
) -> Result<Eigenpairs<T>> {
    let mut problem = Problem::new(a, options)?;
    let mut workspace = Workspace::new(&problem.matrix.device);
    let mut products = Scalar::new(&workspace.device, 0u64)?;
    workspace.add_vectors("v w", problem.matrix.rows)?;
    workspace.add_scalars("value size residual stop")?;
    workspace.bind("products", &mut products);
    workspace.bind("tolerance", T::from_f64(problem.tolerance));
    let start = problem.noise();
    workspace.write("w", &start)?;
    workspace.write(
        "size",
        &[start.iter().map(|it| it * it).sum::<f64>().sqrt()],
    )?;

    let trips = options.max_products.min(i32::MAX as usize);
    Routine::repeating(trips, STEP, problem.system(), &workspace)?.run(&mut workspace)?;

    let (values, residual) = (workspace.read("value")?, workspace.read("residual")?[0]);
    check_finite(&[values[0], residual])?;
    Ok(Eigenpairs {
        converged: workspace.read("stop")? == [1.0],
        residuals: vec![relative(residual, values[0].abs())],
        values,
        vectors: vcl!(reshape({ workspace.vector("v") }, 1, -1))?,
        products: products.get()? as usize,
    })
}
