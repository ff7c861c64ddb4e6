//! Interpolates from aggregates, so that the near-null vectors are reproduced on each.

use rayon::prelude::*;
use vcl::Csr;

use super::aggregation::{Aggregates, Nodes};
use crate::entries::{each_row, row, span};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::real::Real;

/// A vector is dropped from an aggregate if no more than this share of its squared norm there lies
/// outside the span of those before it.
const DEPENDENT: f64 = 1e-12;

/// Smoothing is given up if the coarse matrix would take more multiplications than this for each
/// entry of the fine one and each vector squared, as it does around a graph's hubs.
const MOST_WORK: f64 = 100.0;

/// A level's near-null vectors, and its nodes.
pub(super) struct NearNull {
    count: usize,
    /// For each unknown, its element of every vector.
    elements: Vec<f64>,
    pub nodes: Nodes,
}

impl NearNull {
    pub fn new(rows: usize, options: &Options) -> Result<Self> {
        let nodes = match options.block_size.unwrap_or(1) {
            1 => Nodes::Single,
            size if rows.is_multiple_of(size) => Nodes::Runs((0..=rows).step_by(size).collect()),
            size => {
                return Err(Error::Input(format!(
                    "multigrid's block size, {size}, does not divide the {rows} rows"
                )));
            }
        };
        let (given, size) = (&options.near_null, options.block_size.unwrap_or(1));
        // By default each of a node's unknowns has a constant vector of its own.
        let count = if given.is_empty() { size } else { given.len() };
        let element = |at: usize| match given.get(at % count) {
            Some(vector) => vector[at / count],
            None => f64::from(at / count % size == at % count),
        };
        Ok(Self {
            count,
            elements: each_row(rows * count).map(element).collect(),
            nodes,
        })
    }

    fn of_unknown(&self, i: usize) -> &[f64] {
        &self.elements[i * self.count..][..self.count]
    }
}

/// The prolongator before smoothing. On each aggregate, its columns are an orthonormal basis of the
/// near-null vectors.
pub(super) struct Tentative<'a> {
    aggregates: &'a Aggregates,
    near_null: &'a NearNull,
    /// The first column of each aggregate, and then the number of columns.
    starts: Vec<usize>,
    /// For each unknown, its entries in those columns, with room for one for each vector.
    entries: Vec<f64>,
}

impl<'a> Tentative<'a> {
    /// It also gives the coarse vectors that it takes to the fine ones.
    pub fn new(aggregates: &'a Aggregates, near_null: &'a NearNull) -> (Self, NearNull) {
        let k = near_null.count;
        let mut factors = vec![0.0; aggregates.count * k * k];
        for (i, own) in near_null.elements.chunks(k).enumerate() {
            let Some(aggregate) = aggregates.of_unknown(i) else {
                continue;
            };
            for (gram, a) in factors[aggregate * k * k..].chunks_mut(k).zip(own) {
                gram.iter_mut().zip(own).for_each(|(sum, b)| *sum += a * b);
            }
        }
        factors
            .par_chunks_mut(k * k)
            .for_each(|gram| cholesky(gram, k));
        let kept = |aggregate: usize| {
            let rows = factors[aggregate * k * k..][..k * k].chunks(k).enumerate();
            rows.filter(|(at, row)| row[*at] > 0.0)
        };

        let mut entries: Vec<_> = near_null.elements.par_iter().copied().collect();
        entries.par_chunks_mut(k).enumerate().for_each(|(i, own)| {
            for (column, (at, row)) in aggregates
                .of_unknown(i)
                .into_iter()
                .flat_map(kept)
                .enumerate()
            {
                let entry = own[at] / row[at];
                (at + 1..k).for_each(|later| own[later] -= entry * row[later]);
                own[column] = entry;
            }
        });
        let (mut starts, mut elements) = (vec![0], Vec::new());
        for aggregate in 0..aggregates.count {
            kept(aggregate).for_each(|(_, row)| elements.extend_from_slice(row));
            starts.push(elements.len() / k);
        }
        let nodes = match k {
            1 => Nodes::Single,
            _ => {
                let mut runs = starts.clone();
                runs.dedup();
                Nodes::Runs(runs)
            }
        };
        (
            Self {
                aggregates,
                near_null,
                starts,
                entries,
            },
            NearNull {
                count: k,
                elements,
                nodes,
            },
        )
    }

    pub fn cols(&self) -> usize {
        self.starts[self.aggregates.count]
    }

    /// Adds a multiple of row `i` to some entries.
    #[inline]
    fn add_row(&self, i: usize, weight: f64, to: &mut Vec<(usize, f64)>) {
        if let Some(aggregate) = self.aggregates.of_unknown(i) {
            let columns = self.starts[aggregate]..self.starts[aggregate + 1];
            to.extend(
                columns
                    .zip(&self.entries[i * self.near_null.count..])
                    .map(|(j, entry)| (j, weight * entry)),
            );
        }
    }

    /// The prolongator after one sweep of damped Jacobi. With one vector, weak connections are moved
    /// to the diagonal in a way that keeps that vector, so that the coarse matrix stays sparse.
    pub fn smoothed<T: Real>(&self, a: &Csr<T>, diagonal: &[f64], radius: f64) -> Result<Csr<T>> {
        let strength = self
            .aggregates
            .strength
            .as_ref()
            .filter(|_| self.near_null.count == 1);
        let element = |i: usize| self.near_null.of_unknown(i)[0];
        let p = Csr::<T>::from_rows(a.rows(), self.cols(), |i, entries| {
            let (damping, mut own) = (4.0 / (3.0 * radius * diagonal[i]), 1.0);
            for (j, value) in row(a, i).filter(|&(_, value)| value != 0.0) {
                if j == i {
                    own -= damping * value;
                } else if strength.is_some_and(|it| !it.is_strong(i, j, value)) && element(i) != 0.0
                {
                    own -= damping * value * element(j) / element(i);
                } else {
                    self.add_row(j, -damping * value, entries);
                }
            }
            self.add_row(i, own, entries);
        })?;
        let len = |i: usize| span(&p, i).len() as u64;
        let work = |i: usize| {
            len(i).saturating_mul(
                row(a, i)
                    .map(|(j, _)| len(j))
                    .sum::<u64>()
                    .min(p.cols() as u64),
            )
        };
        let work = each_row(a.rows())
            .map(work)
            .reduce(|| 0, u64::saturating_add);
        if work as f64 <= MOST_WORK * (a.nnz() * self.near_null.count.pow(2)) as f64 {
            return Ok(p);
        }
        Ok(Csr::from_rows(a.rows(), self.cols(), |i, entries| {
            self.add_row(i, 1.0, entries)
        })?)
    }
}

/// Overwrites a Gram matrix with its upper Cholesky factor, which has a row of zeros for each
/// vector that depends on those before it.
fn cholesky(gram: &mut [f64], k: usize) {
    for i in 0..k {
        let (above, row) = gram.split_at_mut(i * k);
        let (row, square) = (
            &mut row[..k],
            above.chunks(k).map(|row| row[i] * row[i]).sum::<f64>(),
        );
        for earlier in above.chunks(k) {
            (i..k).for_each(|j| row[j] -= earlier[i] * earlier[j]);
        }
        let scale = if row[i] > DEPENDENT * square {
            row[i].sqrt().recip()
        } else {
            0.0
        };
        row[..i].fill(0.0);
        row.iter_mut().for_each(|value| *value *= scale);
    }
}
