//! Matrix Market files, in array and coordinate form.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use vcl_generator::Shape;

use super::{Contents, Datum, Given};

/// The most elements in a matrix once it is made dense.
const MAX_DENSE: u64 = 1 << 32;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// What the first line says.
#[derive(Clone, Copy)]
struct Banner {
    coordinate: bool,
    field: Field,
    symmetry: Symmetry,
}

pub(super) fn read(path: &Path) -> Result<Given> {
    parse(&std::fs::read(path)?)
}

pub(super) fn parse(bytes: &[u8]) -> Result<Given> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    // A line ends in LF, CRLF or CR.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let mut lines = (1..).zip(lines.map(str::trim));
    let first = lines.find(|(_, line)| !line.is_empty());
    let banner = Banner::parse(first.context("it is empty")?.1)?;
    let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('%'));

    let (number, line) = lines.next().context("it ends before its sizes")?;
    let ([rows, cols], count) = (banner.sizes(line)).with_context(|| format!("line {number}"))?;
    let mut positions = banner.array_positions(rows, cols);
    let (mut entries, mut found) = (Vec::new(), 0);
    for (number, line) in lines {
        let mut add = |position, datum| {
            found += 1;
            ensure!(found <= count, "there are more than {count} entries");
            banner.add(&mut entries, position, datum)
        };
        let words: Vec<_> = line.split_whitespace().collect();
        let added = if banner.coordinate {
            let entry = banner.entry(&words, [rows, cols]);
            entry.and_then(|(position, datum)| add(position, datum))
        } else {
            let value = |word| add(positions.next().unwrap_or_default(), banner.value(word)?);
            words.into_iter().try_for_each(value)
        };
        added.with_context(|| format!("line {number}"))?;
    }
    ensure!(
        found == count,
        "its sizes promise {count} entries, but it holds {found}"
    );
    if banner.symmetry != Symmetry::General {
        check_triangle(&entries)?;
    }
    let mut given = Given::new(None, Shape::Matrix(rows, cols), Contents::Entries(entries));
    given.may_be_vector = cols == 1;
    Ok(given)
}

/// Refuses a symmetric file that lists both triangles, which mirroring would double.
fn check_triangle(entries: &[([usize; 2], Datum)]) -> Result<()> {
    // Each entry off the diagonal is followed by its mirror image.
    let off_diagonal = entries.iter().map(|entry| entry.0).filter(|[i, j]| i != j);
    let listed: BTreeSet<_> = off_diagonal.step_by(2).collect();
    match listed.iter().find(|&&[i, j]| listed.contains(&[j, i])) {
        Some([i, j]) => bail!(
            "it is symmetric, but lists both ({0}, {1}) and ({1}, {0}); mark it `general`",
            i + 1,
            j + 1
        ),
        None => Ok(()),
    }
}

impl Banner {
    fn parse(line: &str) -> Result<Self> {
        let line = line.to_ascii_lowercase();
        let words: Vec<_> = line.trim_start_matches('%').split_whitespace().collect();
        let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
            bail!("its first line is not `%%MatrixMarket matrix FORMAT FIELD SYMMETRY`");
        };
        let coordinate = match format {
            "coordinate" => true,
            "array" => false,
            _ => bail!("its format is neither `array` nor `coordinate`"),
        };
        let field = match field {
            "real" | "double" => Field::Real,
            "integer" | "unsigned-integer" => Field::Integer,
            "pattern" if coordinate => Field::Pattern,
            "complex" => bail!("complex matrices are not supported"),
            _ => bail!("its field is not `real`, `integer`, or `pattern` in coordinate form"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => bail!("its symmetry is not `general`, `symmetric` or `skew-symmetric`"),
        };
        Ok(Self {
            coordinate,
            field,
            symmetry,
        })
    }

    /// The extents, and the number of entries that follow.
    fn sizes(self, line: &str) -> Result<([usize; 2], usize)> {
        let numbers: Result<Vec<usize>, _> = line.split_whitespace().map(str::parse).collect();
        let (rows, cols, count) = match (numbers.as_deref(), self.coordinate) {
            (Ok(&[rows, cols, count]), true) => (rows, cols, Some(count)),
            (Ok(&[rows, cols]), false) => (rows, cols, None),
            (_, true) => bail!("expected the numbers of rows, columns and entries"),
            (_, false) => bail!("expected the numbers of rows and columns"),
        };
        ensure!(
            rows.max(1).saturating_mul(cols.max(1)) as u64 <= MAX_DENSE,
            "{rows}x{cols} is too large to make dense: the limit is {MAX_DENSE} elements"
        );
        ensure!(
            self.symmetry == Symmetry::General || rows == cols,
            "a symmetric matrix must be square, not {rows}x{cols}"
        );
        let in_array = match self.symmetry {
            Symmetry::General => rows * cols,
            Symmetry::Symmetric => rows * (rows + 1) / 2,
            Symmetry::Skew => rows * rows.saturating_sub(1) / 2,
        };
        Ok(([rows, cols], count.unwrap_or(in_array)))
    }

    /// An array lists its columns in order; a symmetric one, their lower parts.
    fn array_positions(self, rows: usize, cols: usize) -> impl Iterator<Item = [usize; 2]> {
        (0..if rows == 0 { 0 } else { cols }).flat_map(move |j| {
            let top = match self.symmetry {
                Symmetry::General => 0,
                Symmetry::Symmetric => j,
                Symmetry::Skew => j + 1,
            };
            (top..rows).map(move |i| [i, j])
        })
    }

    fn entry(self, words: &[&str], [rows, cols]: [usize; 2]) -> Result<([usize; 2], Datum)> {
        let (i, j, datum) = match (words, self.field) {
            ([i, j], Field::Pattern) => (i, j, Datum::Integer(1)),
            (_, Field::Pattern) => bail!("expected a row and a column"),
            ([i, j, value], _) => (i, j, self.value(value)?),
            _ => bail!("expected a row, a column and a value"),
        };
        let index = |word: &str, axis: &str, extent: usize| {
            let index = word.parse().ok().filter(|at| (1..=extent).contains(at));
            index.with_context(|| format!("the {axis} is not a number from 1 to {extent}"))
        };
        let position = [index(i, "row", rows)? - 1, index(j, "column", cols)? - 1];
        Ok((position, datum))
    }

    fn value(self, word: &str) -> Result<Datum> {
        // Fortran writes the exponent of a double with a D.
        let datum = Datum::parse(word)
            .or_else(|error| Datum::parse(&word.replace(['d', 'D'], "e")).map_err(|_| error))?;
        match (self.field, datum) {
            (Field::Real, _) => Ok(Datum::Real(datum.to_f64())),
            (_, Datum::Integer(_)) => Ok(datum),
            (_, Datum::Real(real)) => bail!("{real:?} is in a matrix of integers"),
        }
    }

    /// Adds an entry, and its mirror image if it has one.
    fn add(
        self,
        entries: &mut Vec<([usize; 2], Datum)>,
        [i, j]: [usize; 2],
        datum: Datum,
    ) -> Result<()> {
        entries.push(([i, j], datum));
        match self.symmetry {
            Symmetry::Symmetric if i != j => entries.push(([j, i], datum)),
            Symmetry::Skew if i != j => entries.push(([j, i], datum.negated())),
            Symmetry::Skew => ensure!(
                datum.to_f64() == 0.0,
                "a skew-symmetric matrix has zeros on its diagonal"
            ),
            _ => {}
        }
        Ok(())
    }
}
