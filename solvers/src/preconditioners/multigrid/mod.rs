//! Smoothed-aggregation multigrid, after Vaněk, Mandel and Brezina, applied as one V-cycle.
//!
//! Each level is smoothed by a Chebyshev polynomial before and after its correction, so the cycle is
//! symmetric if the matrix is. The coarsest level is solved by its dense inverse. A level with
//! nothing to aggregate is only smoothed.

mod aggregation;
mod cycle;
mod prolongation;

use std::sync::Arc;
use std::{mem, thread};

use rayon::prelude::*;
use vcl::{Csr, Device, Matrix, Operand};

use self::aggregation::Aggregates;
use self::cycle::Cycle;
use self::prolongation::{NearNull, Tentative};
use super::{dense, jacobi, spectrum};
use crate::entries::{self, each_row, row};
use crate::error::Result;
use crate::operator::Statements;
use crate::options::Options;
use crate::real::{Real, epsilon, narrow};

const NAME: &str = "multigrid";
const COARSEST_ROWS: usize = 200;
const MOST_LEVELS: usize = 24;
/// A level that keeps more than this share of the rows is not worth making.
const LEAST_COARSENING: f64 = 0.8;
/// Roundings within which a coarse matrix's pivot is taken for a null vector's.
const NULL_ROUNDINGS: f64 = 1024.0;

pub(super) fn new<T: Real>(
    device: &Device,
    a: &Csr<T>,
    matrix: Operand,
    is_symmetric: bool,
    options: &Options,
) -> Result<Statements> {
    let mut near_null = NearNull::new(a.rows(), options)?;
    thread::scope(|scope| {
        let mut cycle = Cycle::new(device, scope, matrix);
        let mut coarse = None::<Arc<Csr<T>>>;
        for level in 0.. {
            let a = coarse.as_deref().unwrap_or(a);
            if a.rows() <= COARSEST_ROWS {
                cycle.solve(level, &inverse(device, a, level)?)?;
                break;
            }
            if let Some(coarse) = &coarse {
                cycle.upload(format!("A{level}"), coarse);
            }
            let diagonal = entries::diagonal(a);
            let reciprocals = jacobi::reciprocals::<T>(NAME, &diagonal)?;
            let (aggregates, radius) = rayon::join(
                || Aggregates::of(a, &diagonal, &near_null.nodes),
                || spectrum::radius(a, &diagonal, is_symmetric),
            );
            cycle.smooth(level, reciprocals, radius)?;

            let aggregates = aggregates?;
            let (tentative, coarse_near_null) = Tentative::new(&aggregates, &near_null);
            let share = tentative.cols() as f64 / a.rows() as f64;
            if share == 0.0 || share > LEAST_COARSENING || level + 1 == MOST_LEVELS {
                break;
            }
            let p = Arc::new(tentative.smoothed(a, &diagonal, radius)?);
            cycle.upload(format!("P{level}"), &p);
            let (r, product) = rayon::join(|| Arc::new(p.transpose()), || a.mul(&p));
            cycle.upload(format!("R{level}"), &r);
            cycle.correct(level);
            let product = product?;
            let next = Arc::new(galerkin(&r, &product, &diagonal)?);
            drop(tentative);
            // Giving this much memory back to the system takes a while too.
            let spent = (
                p,
                r,
                product,
                diagonal,
                aggregates,
                coarse.replace(next),
                mem::replace(&mut near_null, coarse_near_null),
            );
            scope.spawn(move || drop(spent));
        }
        cycle.finish()
    })
}

/// `R` times `product`, which is `A * P`. Where a column of `P` is a null vector of `A`, as on a whole component of a graph,
/// the coarse diagonal is only rounding, and is replaced by the size that it would otherwise have.
fn galerkin<T: Real>(r: &Csr<T>, product: &Csr<T>, diagonal: &[f64]) -> Result<Csr<T>> {
    let coarse = r.mul(product)?;
    let replacement = |i: usize| {
        let size: f64 = row(r, i)
            .map(|(j, weight)| weight * weight * diagonal[j])
            .sum();
        (entries::at(&coarse, i, i).abs() <= 64.0 * epsilon::<T>() * size.abs()).then_some(size)
    };
    let n = coarse.rows();
    if each_row(n).all(|i| replacement(i).is_none()) {
        return Ok(coarse);
    }
    Ok(Csr::from_rows(n, n, |i, entries| {
        entries.extend(row(&coarse, i).chain(replacement(i).map(|size| (i, size))))
    })?)
}

fn inverse<T: Real>(device: &Device, a: &Csr<T>, level: usize) -> Result<Matrix<T>> {
    let (n, roundings) = (
        a.rows(),
        if level == 0 {
            a.rows() as f64
        } else {
            NULL_ROUNDINGS
        },
    );
    let (matrix, tolerance) = (
        dense::principal(|i| row(a, i), 0..n),
        roundings * epsilon::<T>(),
    );
    let inverse = match dense::invert_regular(&matrix, tolerance)? {
        Some(inverse) => inverse,
        None => dense::invert(&matrix, tolerance).elements,
    };
    Ok(Matrix::from_row_major(device, n, n, &narrow(&inverse))?)
}
