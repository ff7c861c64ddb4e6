//! Matrix Market files, in array and coordinate form.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::array::{Array, Elements, Entries};
use super::datum::Datum;
use super::format::Format;

/// The most elements in a matrix once it is made dense.
const MAX_DENSE: u64 = 1 << 32;

/// What the format calls the matrix's field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueKind {
    Real,
    Integer,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Symmetry {
    General,
    Symmetric,
    Skew,
}

/// What the first line says.
#[derive(Clone, Copy)]
pub(super) struct Banner {
    pub coordinate: bool,
    pub values: ValueKind,
    pub symmetry: Symmetry,
    /// Whether an array of one triangle lists the diagonal too.
    lists_diagonal: bool,
}

pub(super) fn parse(text: &str) -> Result<Array> {
    // A line ends in LF, CRLF or CR.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let mut lines = (1..).zip(lines.map(str::trim));
    let first = lines.find(|(_, line)| !line.is_empty());
    let mut banner = Banner::parse(first.context("it is empty")?.1)?;
    let mut lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('%'));

    let (number, line) = lines.next().context("it ends before its sizes")?;
    let sizes = banner.sizes(line).and_then(|sizes @ ([rows, cols], _)| {
        ensure!(
            rows.max(1).saturating_mul(cols.max(1)) as u64 <= MAX_DENSE,
            "{rows}x{cols} is too large to make dense: the limit is {MAX_DENSE} elements"
        );
        Ok(sizes)
    });
    let ([rows, cols], mut count) = sizes.with_context(|| format!("line {number}"))?;
    if !banner.coordinate && !banner.lists_diagonal {
        // The format leaves out a skew-symmetric array's diagonal, but some writers list all of
        // its zeros, and SciPy also reads a file that lists the last.
        let values = lines.clone().flat_map(|(_, line)| line.split_whitespace());
        let extra = values.count().saturating_sub(count);
        banner.lists_diagonal = extra == rows;
        if extra == rows || (extra == 1 && rows > 0) {
            count += extra;
        }
    }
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
            let corner = [rows.saturating_sub(1); 2];
            let value = |word| add(positions.next().unwrap_or(corner), banner.value(word)?);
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
    Ok(Array {
        extents: vec![rows, cols],
        elements: Elements::Entries(Entries {
            list: entries,
            exact: banner.values == ValueKind::Integer,
        }),
        format: Format::MatrixMarket,
    })
}

/// Refuses a symmetric file that lists both triangles, which mirroring would double.
fn check_triangle(entries: &[([usize; 2], Datum)]) -> Result<()> {
    // Each entry off the diagonal is followed by its mirror image.
    let off_diagonal = entries.iter().map(|entry| entry.0).filter(|[i, j]| i != j);
    let listed: BTreeSet<_> = off_diagonal.step_by(2).collect();
    match listed.iter().find(|&&[i, j]| listed.contains(&[j, i])) {
        Some(&position) => Err(both_triangles(position)),
        None => Ok(()),
    }
}

pub(super) fn both_triangles([i, j]: [usize; 2]) -> anyhow::Error {
    let (i, j) = (i + 1, j + 1);
    anyhow!("it is symmetric, but lists both ({i}, {j}) and ({j}, {i}); mark it `general`")
}

impl Banner {
    pub fn parse(line: &str) -> Result<Self> {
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
        let values = match field {
            "real" | "double" => ValueKind::Real,
            "integer" | "unsigned-integer" => ValueKind::Integer,
            "pattern" if coordinate => ValueKind::Pattern,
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
            values,
            symmetry,
            lists_diagonal: symmetry != Symmetry::Skew,
        })
    }

    /// The extents, and the number of entries that follow.
    pub fn sizes(self, line: &str) -> Result<([usize; 2], usize)> {
        let numbers: Result<Vec<usize>, _> = line.split_whitespace().map(str::parse).collect();
        let (rows, cols, count) = match (numbers.as_deref(), self.coordinate) {
            (Ok(&[rows, cols, count]), true) => (rows, cols, Some(count)),
            (Ok(&[rows, cols]), false) => (rows, cols, None),
            (_, true) => bail!("expected the numbers of rows, columns and entries"),
            (_, false) => bail!("expected the numbers of rows and columns"),
        };
        ensure!(
            self.symmetry == Symmetry::General || rows == cols,
            "a symmetric matrix must be square, not {rows}x{cols}"
        );
        let in_array = match self.symmetry {
            Symmetry::General => rows.saturating_mul(cols),
            Symmetry::Symmetric => rows.saturating_mul(rows.saturating_add(1)) / 2,
            Symmetry::Skew => rows.saturating_mul(rows.saturating_sub(1)) / 2,
        };
        Ok(([rows, cols], count.unwrap_or(in_array)))
    }

    /// An array lists its columns in order; a symmetric one, their lower parts.
    fn array_positions(self, rows: usize, cols: usize) -> impl Iterator<Item = [usize; 2]> {
        (0..if rows == 0 { 0 } else { cols }).flat_map(move |j| {
            let top = match self.symmetry {
                Symmetry::General => 0,
                _ if self.lists_diagonal => j,
                _ => j + 1,
            };
            (top..rows).map(move |i| [i, j])
        })
    }

    pub fn entry(self, words: &[&str], [rows, cols]: [usize; 2]) -> Result<([usize; 2], Datum)> {
        let (i, j, datum) = match (words, self.values) {
            ([i, j], ValueKind::Pattern) => (i, j, Datum::Integer(1)),
            // SciPy also takes 1 in place of any value that a pattern lists.
            ([i, j, value], ValueKind::Pattern) => {
                Datum::parse_fortran(value)?;
                (i, j, Datum::Integer(1))
            }
            (_, ValueKind::Pattern) => bail!("expected a row and a column"),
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
        let datum = Datum::parse_fortran(word)?;
        match (self.values, datum) {
            (ValueKind::Real, Datum::Integer(_)) => Ok(Datum::Real(datum.to_f64())),
            (ValueKind::Real, _) | (_, Datum::Integer(_)) => Ok(datum),
            // `3.0` and `1e3` are integers too, while a double holds them exactly.
            (_, Datum::Real(real)) if real.fract() == 0.0 && real.abs() < 2f64.powi(53) => {
                Ok(Datum::Integer(real as i128))
            }
            _ => bail!("{datum} is in a matrix of integers"),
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
        entries.extend(self.mirror([i, j], datum)?.map(|image| ([j, i], image)));
        Ok(())
    }

    /// The value of an entry's mirror image, if it has one.
    pub fn mirror(self, [i, j]: [usize; 2], datum: Datum) -> Result<Option<Datum>> {
        match self.symmetry {
            Symmetry::Symmetric if i != j => Ok(Some(datum)),
            Symmetry::Skew if i != j => Ok(Some(datum.negated())),
            Symmetry::Skew if datum.to_f64() != 0.0 => {
                bail!("a skew-symmetric matrix has zeros on its diagonal")
            }
            _ => Ok(None),
        }
    }
}
