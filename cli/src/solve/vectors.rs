//! Reading the right side and the guess, and writing the solution.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use vcl_files::arrays::{self, Datum, write_npy};
use vcl_solvers::Real;

use crate::operand::{self, elem_of, spell};

/// Reads a vector, or a matrix of one row or column, and rounds it to `T`.
pub fn read<T: Real>(text: &str) -> Result<Vec<T>> {
    let (given, wanted) = (operand::parse(text)?, elem_of(T::TYPE));
    let extents = given.shape.extents();
    if extents.iter().filter(|&&extent| extent != 1).count() > 1 {
        bail!("it is {}, and must be one vector", given.shape);
    }
    let (len, elem) = (given.shape.count(), given.elem.unwrap_or(wanted));
    let operand = given.settle("B", elem, 0)?;
    let bytes = operand.bytes()?;
    let mut values = Vec::from_iter(
        bytes
            .chunks_exact(elem.bytes())
            .map(|it| Datum::decode(elem, it).to_f64()),
    );
    if let Some(pattern) = &operand.pattern {
        let matrix = pattern.with_values(std::mem::replace(&mut values, vec![0.0; len]))?;
        matrix
            .triplets()
            .for_each(|(row, col, value)| values[row + col] = value);
    }
    let narrow = |(row, value): (usize, f64)| {
        let rounded = T::narrow(value);
        ensure!(
            rounded.widen().is_finite() || !value.is_finite(),
            "{value:?} in row {row} does not fit in {wanted}"
        );
        Ok(rounded)
    };
    values.into_iter().enumerate().map(narrow).collect()
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
}

pub fn parse_destination(text: &str) -> Result<PathBuf, &'static str> {
    match &*extension(Path::new(text)) {
        "" | "npy" | "mtx" | "mm" | "csv" | "tsv" | "txt" => Ok(text.into()),
        _ => Err("expected a name that ends in .npy, .mtx, .csv, .tsv or .txt"),
    }
}

/// Writes a vector in the format that `path` names, or as `.npy` if it names none.
pub fn write<T: Real>(out: &mut dyn Write, path: &Path, vector: &[T]) -> io::Result<()> {
    let elem = elem_of(T::TYPE);
    let mut bytes = arrays::zeroed(vector.len(), elem).map_err(io::Error::other)?;
    for (value, place) in vector.iter().zip(bytes.chunks_exact_mut(elem.bytes())) {
        Datum::Real(value.widen()).encode(elem, place);
    }
    match &*extension(path) {
        "" | "npy" => return write_npy(out, elem, &[vector.len()], false, &bytes),
        "mtx" | "mm" => writeln!(
            out,
            "%%MatrixMarket matrix array real general\n{} 1",
            vector.len()
        )?,
        _ => {}
    }
    bytes
        .chunks_exact(elem.bytes())
        .try_for_each(|element| writeln!(out, "{}", spell(elem, element)))
}
