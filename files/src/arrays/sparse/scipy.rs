//! The archives that SciPy's `save_npz` writes.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;
use vcl_sparse::{Csr, check_size};
use vcl_syntax::Elem;

use super::matrix::{Sparse, widen};
use crate::arrays::archive::Npz;
use crate::arrays::array::{Array, Elements, Stored};
use crate::arrays::datum::Datum;
use crate::arrays::npy;

pub(in crate::arrays) fn is_scipy(archive: &Npz) -> bool {
    ["format", "shape", "data"]
        .iter()
        .all(|name| archive.has(name))
}

pub(in crate::arrays) fn read_scipy(archive: &mut Npz) -> Result<Sparse> {
    let format = npy::read_word(archive.member(Some("format"))?.0).context("in `format`")?;
    let shape = integers(archive, "shape", 1)?;
    let [rows, cols] = shape[..] else {
        bail!(
            "a sparse matrix has 2 axes, and this array has {}",
            shape.len()
        );
    };
    let (Ok(rows), Ok(cols)) = (rows.try_into(), cols.try_into()) else {
        bail!("its shape is {rows}x{cols}");
    };
    check_size(rows, cols, 0)?;
    let rank = match &*format {
        "csr" | "csc" | "coo" => 1,
        "dia" => 2,
        "bsr" => 3,
        _ => bail!(
            "its format is `{}`, not csr, csc, coo, bsr or dia",
            format.escape_debug()
        ),
    };
    let data = Data::read(archive, rank)?;
    let has_coords = archive.has("coords");
    let mut list = |name| integers(archive, name, 1);
    let matrix = match &*format {
        "csr" => Csr::new(rows, cols, list("indptr")?, list("indices")?, &data.values)?,
        "csc" => Csr::new(cols, rows, list("indptr")?, list("indices")?, &data.values)
            .context("in its transpose, which is what csc stores")?
            .transpose(),
        "dia" => diagonals([rows, cols], &list("offsets")?, &data)?,
        "bsr" => blocks([rows, cols], &list("indptr")?, &list("indices")?, &data)?,
        _ if has_coords => {
            let coords = integers(archive, "coords", 2)?;
            let (i, j) = coords.split_at(coords.len() / 2);
            Csr::from_coo(rows, cols, i, j, &data.values)?
        }
        _ => Csr::from_coo(rows, cols, list("row")?, list("col")?, &data.values)?,
    };
    Ok(Sparse::typed(matrix, data.elem))
}

/// Reads an array of this rank, and converts its elements in row-major order.
fn member<T: Send>(
    archive: &mut Npz,
    name: &str,
    rank: usize,
    convert: impl Fn(Datum) -> Result<T> + Sync,
) -> Result<(Vec<usize>, Elem, Vec<T>)> {
    let read = archive
        .read(Some(name))
        .with_context(|| format!("in `{name}`"))?;
    let Array {
        extents,
        elements:
            Elements::Stored(Stored {
                elem,
                column_major,
                bytes,
                ..
            }),
        ..
    } = read
    else {
        unreachable!("an archive's arrays have a type");
    };
    ensure!(
        extents.len() == rank,
        "`{name}` has {} axes, not {rank}",
        extents.len()
    );
    let stored_at = |at: usize| match column_major {
        true => {
            (extents.iter().rev())
                .fold((at, 0), |(rest, to), extent| {
                    (rest / extent, to * extent + rest % extent)
                })
                .1
        }
        false => at,
    };
    let element = |at| convert(Datum::decode(elem, &bytes[stored_at(at) * elem.bytes()..]));
    let elements = (0..bytes.len() / elem.bytes())
        .into_par_iter()
        .map(element)
        .collect::<Result<_>>();
    Ok((
        extents,
        elem,
        elements.with_context(|| format!("in `{name}`"))?,
    ))
}

fn integers(archive: &mut Npz, name: &str, rank: usize) -> Result<Vec<i64>> {
    let integer = |datum| match datum {
        Datum::Integer(integer) => {
            i64::try_from(integer).with_context(|| format!("{integer} is too large"))
        }
        _ => bail!("its type is not an integer type"),
    };
    Ok(member(archive, name, rank, integer)?.2)
}

/// The array of values, in row-major order.
struct Data {
    extents: Vec<usize>,
    elem: Elem,
    values: Vec<f64>,
}

impl Data {
    fn read(archive: &mut Npz, rank: usize) -> Result<Self> {
        let (extents, elem, values) = member(archive, "data", rank, widen)?;
        Ok(Self {
            extents,
            elem,
            values,
        })
    }
}

/// Each row of `data` is a diagonal, indexed by column. Its zeros are padding, as in SciPy's `tocsr`.
fn diagonals([rows, cols]: [usize; 2], offsets: &[i64], data: &Data) -> Result<Csr<f64>> {
    let (count, len) = (data.extents[0], data.extents[1]);
    ensure!(
        offsets.len() == count,
        "there are {} offsets but {count} diagonals",
        offsets.len()
    );
    let mut triplets = Vec::new();
    for (&offset, diagonal) in offsets.iter().zip(data.values.chunks_exact(len.max(1))) {
        for (col, &value) in (0i64..).zip(diagonal).take(cols) {
            let row = col.saturating_sub(offset);
            if value != 0.0 && (0..rows as i64).contains(&row) {
                triplets.push((row as u32, col as u32, value));
            }
        }
    }
    Ok(Csr::from_triplets(rows, cols, triplets)?)
}

/// Each entry of the compressed rows is a dense block, all of whose elements become entries.
fn blocks(
    [rows, cols]: [usize; 2],
    starts: &[i64],
    columns: &[i64],
    data: &Data,
) -> Result<Csr<f64>> {
    let (count, height, width) = (data.extents[0], data.extents[1], data.extents[2]);
    ensure!(
        rows.checked_rem(height) == Some(0) && cols.checked_rem(width) == Some(0),
        "blocks of {height}x{width} do not tile a matrix of {rows}x{cols}"
    );
    Csr::new(
        rows / height,
        cols / width,
        starts,
        columns,
        vec![0f32; count],
    )
    .context("in its matrix of blocks")?;
    let mut triplets = Vec::with_capacity(data.values.len());
    let mut values = data.values.iter();
    for (row, span) in starts.windows(2).enumerate() {
        for &col in &columns[span[0] as usize..span[1] as usize] {
            for (at, &value) in values.by_ref().take(height * width).enumerate() {
                let (i, j) = (row * height + at / width, col as usize * width + at % width);
                triplets.push((i as u32, j as u32, value));
            }
        }
    }
    Ok(Csr::from_triplets(rows, cols, triplets)?)
}
