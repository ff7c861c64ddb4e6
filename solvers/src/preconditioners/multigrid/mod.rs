//! Smoothed-aggregation multigrid, after Vaněk, Mandel and Brezina, applied as one V-cycle.
//!
//! Each level is smoothed by a Chebyshev polynomial before and after its correction, so the cycle is
//! symmetric if the matrix is. The coarsest level is solved by its dense inverse. A level with
//! nothing to aggregate is only smoothed.

mod aggregation;
mod prolongation;

use std::borrow::Cow;

use rayon::prelude::*;
use vcl::{Csr, Device, Matrix, Operand, SparseMatrix, Vector};

use self::aggregation::Aggregates;
use self::prolongation::{NearNull, Tentative};
use super::{chebyshev, dense, jacobi, spectrum};
use crate::entries::{self, each_row, from_rows, row};
use crate::error::Result;
use crate::operator::Statements;
use crate::options::Options;
use crate::real::{Real, epsilon, narrow};

const NAME: &str = "multigrid";
const COARSEST_ROWS: usize = 200;
const MOST_LEVELS: usize = 24;
/// A level that keeps more than this share of the rows is not worth making.
const LEAST_COARSENING: f64 = 0.8;
/// The share of the spectral radius from which the smoother damps.
const SMOOTHED_FROM: f64 = 1.0 / 6.0;
/// Roundings within which a coarse matrix's pivot is taken for a null vector's.
const NULL_ROUNDINGS: f64 = 1024.0;

pub(super) fn new<T: Real>(
    device: &Device,
    a: &Csr<T>,
    matrix: Operand,
    is_symmetric: bool,
    options: &Options,
) -> Result<Statements> {
    let mut cycle = Statements::default();
    let (mut a, mut near_null) = (Cow::Borrowed(a), NearNull::new(a.rows(), options)?);
    let (mut finest, mut ascent) = (Some(matrix), Vec::new());
    for l in 0.. {
        // A level reads its right side from `b`, and leaves its correction in `e`.
        let (b, e) = match l {
            0 => ("x".into(), "y".into()),
            _ => (format!("b{l}"), format!("e{l}")),
        };
        let zeros = || Vector::<T>::zeros(device, a.rows());
        if l > 0 {
            cycle.bind(&b, &mut zeros()?);
            cycle.bind(&e, &mut zeros()?);
        }
        if a.rows() <= COARSEST_ROWS {
            cycle.bind("coarsest", &inverse(device, &a, l)?);
            cycle.push(format!("{e} = coarsest * {b};"));
            break;
        }

        let diagonal = entries::diagonal(&a);
        let reciprocals = jacobi::reciprocals::<T>(NAME, &diagonal)?;
        // Uploads, and the pass that picks aggregates, use one core each, so other work joins them.
        let finest = finest.take();
        let ((matrix, reciprocals), (radius, aggregates)) = rayon::join(
            || {
                (
                    finest.map_or_else(|| upload(device, &a), Ok),
                    Vector::from_slice(device, &reciprocals),
                )
            },
            || {
                rayon::join(
                    || spectrum::radius(&a, &diagonal, is_symmetric),
                    || Aggregates::of(&a, &diagonal, &near_null.nodes),
                )
            },
        );
        let [first, second] = chebyshev::weights::<T, 2>(radius, SMOOTHED_FROM);
        cycle.bind(format!("A{l}"), matrix?);
        cycle.bind(format!("d{l}"), &reciprocals?);
        cycle.bind(format!("u{l}"), &mut zeros()?);
        cycle.bind(format!("first{l}"), first);
        cycle.bind(format!("second{l}"), second);
        let u = format!("u{l}");
        let sweep = |to: &str, from: &str, weight: &str| {
            format!("{to} = {from} + {weight}{l} * d{l} .* ({b} - A{l} * {from});")
        };
        cycle.push(format!("{u} = first{l} * d{l} .* {b};"));
        cycle.push(sweep(&e, &u, "second"));
        ascent.extend([sweep(&e, &u, "first"), sweep(&u, &e, "second")]);

        let aggregates = aggregates?;
        let (tentative, coarse_near_null) = Tentative::new(&aggregates, &near_null);
        let coarse_rows = tentative.cols();
        if coarse_rows == 0
            || coarse_rows as f64 > LEAST_COARSENING * a.rows() as f64
            || l + 1 == MOST_LEVELS
        {
            break;
        }
        let p = tentative.smoothed(&a, &diagonal, radius)?;
        let r = p.transpose();
        let ((prolongator, restrictor), coarse) = rayon::join(
            || rayon::join(|| upload(device, &p), || upload(device, &r)),
            || galerkin(&r, &a, &p, &diagonal),
        );
        cycle.bind(format!("P{l}"), prolongator?);
        cycle.bind(format!("R{l}"), restrictor?);
        cycle.push(format!("{u} = {b} - A{l} * {e};"));
        cycle.push(format!("b{} = R{l} * {u};", l + 1));
        ascent.push(format!("{e} += P{l} * e{};", l + 1));
        (a, near_null) = (Cow::Owned(coarse?), coarse_near_null);
    }
    ascent
        .iter()
        .rev()
        .for_each(|statement| cycle.push(statement));
    Ok(cycle)
}

/// Puts a matrix on the device, and has it choose its format now and not at its first product.
fn upload<T: Real>(device: &Device, a: &Csr<T>) -> Result<Operand> {
    let matrix = SparseMatrix::new(device, a)?;
    matrix.format();
    Ok((&matrix).into())
}

/// `R * A * P`. Where a column of `P` is a null vector of `A`, as on a whole component of a graph,
/// the coarse diagonal is only rounding, and is replaced by the size that it would otherwise have.
fn galerkin<T: Real>(r: &Csr<T>, a: &Csr<T>, p: &Csr<T>, diagonal: &[f64]) -> Result<Csr<T>> {
    let coarse = r.mul(&a.mul(p)?)?;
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
    from_rows(n, n, |i, entries| {
        entries.extend(row(&coarse, i).chain(replacement(i).map(|size| (i, size))))
    })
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
    let inverse = dense::invert(
        &dense::principal(|i| row(a, i), 0..n),
        roundings * epsilon::<T>(),
    );
    Ok(Matrix::from_row_major(
        device,
        n,
        n,
        &narrow(&inverse.elements),
    )?)
}
