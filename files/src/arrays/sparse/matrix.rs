//! A sparse matrix as a file holds it, before it has been given a type.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;
use vcl_sparse::{Csr, Pattern, Value};
use vcl_syntax::Elem;

use crate::arrays::array::{Array, Elements};
use crate::arrays::datum::Datum;

/// A sparse matrix from a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    /// Its entries, each as the nearest `f64`.
    pub matrix: Csr<f64>,
    /// The type of its values, if the file gives them a float type.
    pub elem: Option<Elem>,
    /// Whether the file declares them to be integers, which no type may round.
    pub exact: bool,
    /// The rows before it that the file has, but that were dropped.
    pub(super) skipped: usize,
    /// The few decimal numbers that would round wrongly from their nearest `f64`, with their places.
    pub(super) beside_ties: Vec<([usize; 2], Datum)>,
}

impl From<Csr<f64>> for Sparse {
    fn from(matrix: Csr<f64>) -> Self {
        Self {
            elem: None,
            ..Self::typed(matrix, Elem::F64)
        }
    }
}

impl Sparse {
    /// Takes values that a binary file holds in the type `elem`.
    pub(super) fn typed(matrix: Csr<f64>, elem: Elem) -> Self {
        Self {
            matrix,
            elem: elem.is_float().then_some(elem),
            exact: !elem.is_float(),
            skipped: 0,
            beside_ties: Vec::new(),
        }
    }

    /// Takes the elements of a dense matrix that are not zero.
    pub fn of_dense(array: &Array) -> Result<Self> {
        let [rows, cols] = array.extents[..] else {
            bail!(
                "a sparse matrix has 2 axes, and this array has {}",
                array.extents.len()
            );
        };
        let (mut triplets, mut beside_ties) = (Vec::new(), Vec::new());
        let mut add = |([i, j], datum): ([usize; 2], Datum)| -> Result<()> {
            if datum.to_f64() != 0.0 {
                triplets.push((i, j, widen(datum)?));
            }
            if matches!(datum, Datum::BesideTie { .. }) {
                beside_ties.push(([i, j], datum));
            }
            Ok(())
        };
        match &array.elements {
            Elements::Entries(entries) => {
                entries.list.iter().copied().try_for_each(add)?;
                let matrix = Csr::from_triplets(rows, cols, triplets)?;
                Ok(Self {
                    matrix,
                    elem: None,
                    exact: entries.exact,
                    skipped: 0,
                    beside_ties,
                })
            }
            Elements::Stored(stored) => {
                for (at, bytes) in stored.bytes.chunks_exact(stored.elem.bytes()).enumerate() {
                    let place = if stored.column_major {
                        [at % rows, at / rows]
                    } else {
                        [at / cols, at % cols]
                    };
                    add((place, Datum::decode(stored.elem, bytes)))?;
                }
                Ok(Self::typed(
                    Csr::from_triplets(rows, cols, triplets)?,
                    stored.elem,
                ))
            }
        }
    }

    /// Drops the other rows, and numbers those that stay from 0.
    pub fn keep_rows(mut self, rows: Range<usize>) -> Self {
        let whole = &self.matrix;
        if rows.len() == whole.rows() {
            return self;
        }
        let starts = &whole.starts()[rows.start..=rows.end];
        let span = starts[0] as usize..starts[rows.len()] as usize;
        let starts = starts.iter().map(|start| start - starts[0]).collect();
        let pattern = Pattern::from_canonical(
            rows.len(),
            whole.cols(),
            starts,
            whole.columns()[span.clone()].to_vec(),
        );
        self.matrix = Csr::from_canonical(pattern, whole.values()[span].to_vec());
        self.skipped += rows.start;
        self.beside_ties.retain(|([row, _], _)| rows.contains(row));
        self.beside_ties
            .iter_mut()
            .for_each(|([row, _], _)| *row -= rows.start);
        self
    }

    /// The type to read it as when none is asked for: its own, else `f32`, or `f64` for integers
    /// that `f32` would round.
    pub fn natural_type(&self) -> Elem {
        let values = || self.matrix.values().par_iter();
        let are_wide_integers = || {
            values().all(|value| value.fract() == 0.0)
                && values().any(|&value| f64::from(value as f32) != value)
        };
        self.elem.unwrap_or_else(|| {
            if are_wide_integers() {
                Elem::F64
            } else {
                Elem::F32
            }
        })
    }

    /// Rounds the values to `T`. It refuses one that would overflow, and an integer that would change.
    pub fn into_csr<T: Value>(self) -> Result<Csr<T>> {
        let (elem, mut matrix) = (elem_of::<T>(), self.matrix);
        if elem != Elem::F64 {
            for ([row, col], datum) in self.beside_ties {
                if matrix.get(row, col) == Some(datum.to_f64()) {
                    let before = matrix
                        .row(row)
                        .0
                        .partition_point(|&other| (other as usize) < col);
                    let at = matrix.starts()[row] as usize + before;
                    matrix.values_mut()[at] = datum.narrowing();
                }
            }
        }
        let exact = self.exact;
        let is_lost = |&value: &f64| match T::narrow(value).widen() {
            rounded if exact => rounded != value,
            rounded => value.is_finite() && !rounded.is_finite(),
        };
        if let Some(at) = matrix.values().par_iter().position_first(is_lost) {
            let (row, col, value) = matrix.triplets().nth(at).expect("each value has a place");
            let row = self.skipped + row;
            let checked = match exact {
                true => Datum::Integer(value as i128).check_exact(elem),
                false => Datum::Real(value).check(elem),
            };
            checked.with_context(|| format!("at row {row}, column {col}, counting from 0"))?;
        }
        let (pattern, values) = matrix.into_parts();
        Ok(Csr::from_canonical(
            pattern,
            values.into_iter().map(T::narrow).collect(),
        ))
    }
}

/// The nearest `f64`, which must hold an integer exactly.
pub(super) fn widen(datum: Datum) -> Result<f64> {
    if matches!(datum, Datum::Integer(integer) if integer.unsigned_abs() > 1 << f64::MANTISSA_DIGITS)
    {
        datum.check_exact(Elem::F64)?;
    }
    Ok(datum.to_f64())
}

/// Tells the four types of values apart by their size and range.
pub(super) fn elem_of<T: Value>() -> Elem {
    match size_of::<T>() {
        8 => Elem::F64,
        4 => Elem::F32,
        _ if T::narrow(1e30).widen().is_finite() => Elem::Bf16,
        _ => Elem::F16,
    }
}
