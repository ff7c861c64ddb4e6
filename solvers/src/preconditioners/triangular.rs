//! Solves with sparse triangular factors on the device, exactly, in a loop of parallel stages.
//!
//! Both substitutions are written as one list of short sums, each over the right side and earlier
//! sums; a long row becomes a tree of them. The sums are sorted into levels, and consecutive levels
//! are merged, by substituting one sum into another, while the sums stay short. Every stage then has
//! the same shape, so one kernel serves them all.

use vcl::{Csr, Device, Tensor, Vector};

use crate::entries::{at, row};
use crate::error::{Error, Result};
use crate::operator::Statements;
use crate::real::Real;

/// About how many terms a device can sum in the time that it takes to start a stage.
const CPU_STAGE_TERMS: usize = 1 << 12;
const GPU_STAGE_TERMS: usize = 1 << 18;
/// Merging levels may lengthen sums to this many terms.
const MERGED_TERMS: usize = 16;

/// A value's number and its weight. The right side's elements are the first values.
type Term = (usize, f64);

/// Sorts terms by their values, and sums those that share one.
fn merge(terms: &mut Vec<Term>) {
    terms.sort_by_key(|&(j, _)| j);
    terms.dedup_by(|later, kept| {
        let repeats = later.0 == kept.0;
        if repeats {
            kept.1 += later.1;
        }
        repeats
    });
}

/// Sums in an order in which they can be computed. Sum `k` is value `inputs + k`.
struct Sums {
    inputs: usize,
    terms: Vec<Term>,
    starts: Vec<usize>,
    /// The row of the factors that each comes from.
    rows: Vec<usize>,
}

impl Sums {
    fn new(inputs: usize) -> Self {
        Self {
            inputs,
            terms: Vec::new(),
            starts: vec![0],
            rows: Vec::new(),
        }
    }

    /// The substitutions with `L` and then `U`, and the value of each element of the solution.
    fn substituting(factors: &Csr<f64>, most_terms: usize) -> (Self, Vec<usize>) {
        let n = factors.rows();
        let (mut sums, mut latest, mut terms) = (Self::new(n), Vec::from_iter(0..n), Vec::new());
        for (i, is_upper) in (0..n)
            .map(|i| (i, false))
            .chain((0..n).rev().map(|i| (i, true)))
        {
            let scale = if is_upper {
                at(factors, i, i).recip()
            } else {
                1.0
            };
            let known =
                row(factors, i).filter(|&(j, value)| j != i && (j > i) == is_upper && value != 0.0);
            terms.clear();
            terms.extend(known.map(|(j, value)| (latest[j], -scale * value)));
            if is_upper || !terms.is_empty() {
                terms.push((latest[i], scale));
                while terms.len() > most_terms {
                    terms = terms
                        .chunks(most_terms)
                        .map(|part| (sums.push(i, part), 1.0))
                        .collect();
                }
                latest[i] = sums.push(i, &terms);
            }
        }
        (sums, latest)
    }

    fn push(&mut self, row: usize, terms: &[Term]) -> usize {
        self.terms.extend_from_slice(terms);
        self.starts.push(self.terms.len());
        self.rows.push(row);
        self.inputs + self.rows.len() - 1
    }

    fn values(&self) -> std::ops::Range<usize> {
        self.inputs..self.inputs + self.rows.len()
    }

    fn terms(&self, value: usize) -> &[Term] {
        &self.terms[self.starts[value - self.inputs]..self.starts[value - self.inputs + 1]]
    }

    /// For each value, the length of the longest chain of sums that leads to it.
    fn levels(&self) -> Vec<usize> {
        let mut levels = vec![0; self.inputs];
        for value in self.values() {
            let deepest = self
                .terms(value)
                .iter()
                .map(|&(other, _)| levels[other])
                .max();
            levels.push(deepest.unwrap_or(0) + 1);
        }
        levels
    }

    /// The same sums, in runs in which none needs another. It also gives the length of each run,
    /// and renumbers `results`.
    fn in_runs(&self, most_terms: usize, results: &mut [usize]) -> (Self, Vec<usize>) {
        let (levels, mut order) = (self.levels(), Vec::from_iter(self.values()));
        order.sort_by_key(|&value| levels[value]);
        let (mut sorted, mut numbers) =
            (Self::new(self.inputs), Vec::from_iter(0..self.values().end));
        let (mut runs, mut first, mut terms) = (Vec::new(), self.inputs, Vec::new());
        for value in order {
            let own = self
                .terms(value)
                .iter()
                .map(|&(other, weight)| (numbers[other], weight));
            terms.clear();
            for (other, weight) in own.clone() {
                match other < first {
                    true => terms.push((other, weight)),
                    false => terms.extend(
                        sorted
                            .terms(other)
                            .iter()
                            .map(|&(deeper, share)| (deeper, weight * share)),
                    ),
                }
            }
            merge(&mut terms);
            if terms.len() > most_terms {
                runs.push(sorted.values().end - first);
                (first, terms) = (sorted.values().end, own.collect());
            }
            numbers[value] = sorted.push(self.rows[value - self.inputs], &terms);
        }
        runs.push(sorted.values().end - first);
        results
            .iter_mut()
            .for_each(|value| *value = numbers[*value]);
        (sorted, runs)
    }
}

/// Statements that solve `L * U * y = x`. `factors` has `U`, and below it `L` but for its unit
/// diagonal. `name` is that of the preconditioner.
pub(super) fn solves<T: Real>(
    name: &'static str,
    device: &Device,
    factors: &Csr<f64>,
) -> Result<Statements> {
    let n = factors.rows();
    let stage_terms = if device.info().kind.is_gpu() {
        GPU_STAGE_TERMS
    } else {
        CPU_STAGE_TERMS
    };
    let usual_terms = (factors.nnz() / n / 2 + 1).max(2) * 5 / 4;
    let (mut sums, mut results) = Sums::substituting(factors, usual_terms);
    let depth = sums.levels().into_iter().max().unwrap_or(1);
    let most_terms = (stage_terms * depth / (4 * sums.rows.len()))
        .min(MERGED_TERMS)
        .max(usual_terms);
    if most_terms > usual_terms {
        (sums, results) = Sums::substituting(factors, most_terms);
    }
    let (sums, runs) = sums.in_runs(most_terms, &mut results);

    let stages_at = |width: usize| runs.iter().map(|run| run.div_ceil(width)).sum::<usize>();
    let widths = std::iter::successors(Some(4), |width| Some(width + width / 4));
    let widths = widths.take_while(|&width| width <= 4 * n);
    let width = widths
        .min_by_key(|&width| stages_at(width) * (stage_terms + width * most_terms))
        .unwrap_or(4);
    let stages = stages_at(width);
    if i32::try_from(n + stages * width * most_terms).is_err() {
        return Err(Error::in_row(
            name,
            n - 1,
            "ends factors that are too large to solve with",
        ));
    }

    // Where each value lies in `work`: the right side, and then each stage's sums.
    let (mut places, mut end) = (Vec::from_iter(0..n), n);
    for &run in &runs {
        places.extend(end..end + run);
        end += run.next_multiple_of(width);
    }
    let shape = [stages, most_terms, width];
    let (mut sources, mut weights) = (
        vec![0u32; shape.iter().product()],
        vec![T::default(); shape.iter().product()],
    );
    for value in sums.values() {
        let (stage, slot) = ((places[value] - n) / width, (places[value] - n) % width);
        for (k, &(other, weight)) in sums.terms(value).iter().enumerate() {
            let at = (stage * most_terms + k) * width + slot;
            (sources[at], weights[at]) = (places[other] as u32, T::from_f64(weight));
            if !weights[at].to_f64().is_finite() {
                return Err(Error::in_row(
                    name,
                    sums.rows[value - n],
                    "has factors that overflow",
                ));
            }
        }
    }

    let mut statements = Statements::default();
    statements.bind("sources", &Tensor::from_slice(device, shape, &sources)?);
    statements.bind("weights", &Tensor::from_slice(device, shape, &weights)?);
    statements.bind(
        "results",
        &Vector::from_fn(device, n, |i| places[results[i]] as u32)?,
    );
    statements.bind("work", &mut Vector::<T>::zeros(device, end)?);
    // A statement that both gathered from `work` and wrote it would first copy all of it.
    statements.bind("sums", &mut Vector::<T>::zeros(device, width)?);
    statements.push(format!(
        "work[..{n}] = x;
        for stage in 0..{stages} {{
            sums = |i| sum(|k| weights[stage, k, i] * work[sources[stage, k, i]]);
            reshape(work[{n}..], {stages}, {width})[stage, ..] = sums;
        }}
        y = work[results];"
    ));
    Ok(statements)
}
