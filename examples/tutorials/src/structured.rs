//! Jobs for which vcl has no routine, written out as statements or with a plain loop.

use std::f64::consts::PI;

use anyhow::Result;
use vcl::{Csr, Device, SparseMatrix, Vector, assert_close, vcl};

use crate::iterative::laplacian_entries;

/// Stockham's transform of a length that is a power of two. Complex numbers are two vectors.
fn transform(re: &mut Vector<f64>, im: &mut Vector<f64>, sign: f64) -> Result<()> {
    let half = re.len() as i64 / 2;
    for stage in 0..re.len().ilog2() {
        // Transforms of this length are joined in pairs.
        let len = 1i64 << stage;
        vcl! {
            let at = iota(2 * half) as i64;
            let even = at / (2 * len) * len + at % len;
            let angle = sign * PI * (at % (2 * len)) as f64 / len as f64;
            let (a, b, c, d) = (re[even], im[even], re[even + half], im[even + half]);
            re = a + c .* cos(angle) - d .* sin(angle);
            im = b + c .* sin(angle) + d .* cos(angle);
        }?;
    }
    Ok(())
}

pub fn fft(device: &Device) -> Result<()> {
    let signal = Vector::from_fn(device, 16, |i| {
        1.0 + (2.0 * PI * 3.0 * i as f64 / 16.0).sin()
    })?;
    let (mut re, mut im) = (signal.clone(), Vector::zeros(device, 16)?);
    transform(&mut re, &mut im, -1.0)?;
    let spectrum = |peaks: &[(usize, f64)]| {
        Vec::from_iter((0..16).map(|k| {
            peaks
                .iter()
                .find(|peak| peak.0 == k)
                .map_or(0.0, |peak| peak.1)
        }))
    };
    assert_close!(re, spectrum(&[(0, 16.0)]));
    assert_close!(im, spectrum(&[(3, -8.0), (13, 8.0)]));
    transform(&mut re, &mut im, 1.0)?;
    assert_close!(vcl!(re / 16)?, signal);
    Ok(())
}

/// Products with matrices that a vector defines. None is stored, but each takes time for all its elements.
pub fn matrices(device: &Device) -> Result<()> {
    let (c, x) = (
        Vector::linspace(device, 1.0f32, 5.0, 5)?,
        Vector::from_slice(device, &[1.0, 10.0, 100.0])?,
    );
    let (circulant, toeplitz, hankel, vandermonde) = vcl!((
        |i in 0..3| sum(|j| wrap(c[..3])[i - j] * x[j]),
        |i in 0..3| sum(|j| c[i - j + 2] * x[j]),
        |i in 0..3| sum(|j| c[i + j] * x[j]),
        |i in 0..3| sum(|j| pow(c[i + 1], j as f32) * x[j]),
    ))?;
    assert_close!(circulant, [231.0, 312.0, 123.0]);
    assert_close!(toeplitz, [123.0, 234.0, 345.0]);
    assert_close!(hankel, [321.0, 432.0, 543.0]);
    assert_close!(vandermonde, [421.0, 931.0, 1641.0]);
    Ok(())
}

/// Cuthill and McKee's order of a connected graph: breadth first, taking the lesser degrees first.
fn cuthill_mckee(a: &Csr<f64>) -> Vec<usize> {
    let degree = |node: &usize| a.row(*node).0.len();
    let (mut order, mut is_seen) = (
        Vec::from_iter((0..a.rows()).min_by_key(degree)),
        vec![false; a.rows()],
    );
    for next in 0..a.rows() {
        is_seen[order[next]] = true;
        let neighbours = a.row(order[next]).0.iter().map(|&node| node as usize);
        let mut fresh =
            Vec::from_iter(neighbours.filter(|&node| !std::mem::replace(&mut is_seen[node], true)));
        fresh.sort_by_key(degree);
        order.extend(fresh);
    }
    order
}

pub fn bandwidth_reduction(device: &Device) -> Result<()> {
    let (side, n) = (10, 100);
    let shuffled = laplacian_entries(side)
        .into_iter()
        .map(|(i, j, value)| (37 * i % n, 37 * j % n, value));
    let a = Csr::from_triplets(n, n, Vec::from_iter(shuffled))?;
    let ones = cuthill_mckee(&a)
        .into_iter()
        .enumerate()
        .map(|(new, old)| (new, old, 1.0));
    let p = Csr::from_triplets(n, n, Vec::from_iter(ones))?;
    let b = p.mul(&a)?.mul(&p.transpose())?;
    let [before, after] = [&a, &b].map(|it| {
        it.triplets()
            .fold(0, |all, (i, j, _)| all.max(i.abs_diff(j)))
    });
    println!("the bandwidth falls from {before} to {after}");
    assert!(after <= side + 1);

    let [A, B, P] = [a, b, p].map(|it| SparseMatrix::new(device, &it));
    let (A, B, P, x) = (A?, B?, P?, Vector::linspace(device, 0.0, 1.0, n)?);
    assert_close!(vcl!(P.t() * (B * (P * x)))?, vcl!(A * x)?);
    Ok(())
}
