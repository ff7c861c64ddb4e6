//! Reading arrays from `.npy`, `.npz`, safetensors, Matrix Market and delimited text, any of which
//! may be compressed with gzip, and writing them as `.npy`. Sparse matrices are read from any of
//! those and from SciPy's archives, and written as Matrix Market or for SciPy.

mod archive;
mod array;
mod datum;
mod format;
mod market;
mod npy;
mod source;
mod sparse;
mod table;

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};

pub use self::archive::NameNeeded;
use self::archive::Npz;
pub use self::array::{Array, Elements, Entries, Stored, zeroed};
pub use self::datum::Datum;
pub use self::format::Format;
use self::format::decode;
pub use self::npy::write_npy;
use self::source::{MAX_EXPANDED_BYTES, MAX_EXPANDED_TEXT_BYTES, Source};
pub use self::sparse::{Sparse, write_market, write_sparse};

/// Reads the array at `path`. Only an archive of several arrays needs the `name` of one.
///
/// The extension decides the format, and the contents do if it is unknown.
pub fn read(path: &Path, name: Option<&str>) -> Result<Array> {
    read_as(path, Format::of_name(path), name)
}

/// Like [`read`], in `format` if one is given, and else in the one that the contents show.
pub fn read_as(path: &Path, format: Option<Format>, name: Option<&str>) -> Result<Array> {
    let (source, format) = open(path, format, name)?;
    read_dense(source, format, name)
}

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    /// An array of any rank.
    Dense(Array),
    /// A sparse matrix.
    Sparse(Sparse),
}

/// Like [`read`], but a matrix that SciPy's `save_npz` wrote is read whole, and stays sparse.
pub fn read_either(path: &Path, name: Option<&str>) -> Result<Contents> {
    let (source, format) = open(path, Format::of_name(path), name)?;
    read_contents(source, format, name)
}

/// Reads a sparse matrix. A format that lists every element gives those that are not zero.
pub fn read_sparse(path: &Path, name: Option<&str>) -> Result<Sparse> {
    read_sparse_rows(path, name, &|rows| 0..rows).map(|(matrix, _)| matrix)
}

/// Like [`read_sparse`], but gives only the rows that `select` picks from their number, and that number.
///
/// Matrix Market's coordinate form is filtered while it is read. Any other is read whole first.
pub fn read_sparse_rows(
    path: &Path,
    name: Option<&str>,
    select: &dyn Fn(usize) -> Range<usize>,
) -> Result<(Sparse, usize)> {
    let (source, format) = open(path, Format::of_name(path), name)?;
    let streamed = match format {
        Format::MatrixMarket => sparse::read_coordinates(&source, select)?,
        _ => None,
    };
    let matrix = match streamed {
        Some(matrix) => matrix,
        None => match read_contents(source, format, name)? {
            Contents::Dense(array) => Sparse::of_dense(&array)?,
            Contents::Sparse(matrix) => matrix,
        },
    };
    let rows = matrix.matrix.rows();
    Ok((matrix.keep_rows(select(rows)), rows))
}

fn open(path: &Path, format: Option<Format>, name: Option<&str>) -> Result<(Source, Format)> {
    let source = Source::open(path)?;
    let format = match format {
        Some(format) => format,
        None => Format::of_contents(&source.head()?),
    };
    ensure!(
        name.is_none() || format.is_archive(),
        "it holds one array, which has no name"
    );
    Ok((source, format))
}

fn read_contents(source: Source, format: Format, name: Option<&str>) -> Result<Contents> {
    if format != Format::Npz || name.is_some() {
        return read_dense(source, format, name).map(Contents::Dense);
    }
    let mut archive = Npz::open(source.into_file()?)?;
    match sparse::is_scipy(&archive) {
        true => sparse::read_scipy(&mut archive).map(Contents::Sparse),
        false => archive.read(None).map(Contents::Dense),
    }
}

fn read_dense(source: Source, format: Format, name: Option<&str>) -> Result<Array> {
    let text = || -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(source.len(MAX_EXPANDED_TEXT_BYTES)?.try_into()?)?;
        source.stream()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    match format {
        Format::Npy => {
            let len = source.len(MAX_EXPANDED_BYTES)?;
            npy::read(source.stream()?, len)
        }
        Format::Npz => {
            let mut archive = Npz::open(source.into_file()?)?;
            ensure!(
                name.is_some() || !sparse::is_scipy(&archive),
                "it holds a sparse matrix of SciPy's, not a dense array"
            );
            archive.read(name)
        }
        Format::Safetensors => archive::read_safetensors(source.into_file()?, name),
        Format::MatrixMarket => market::parse(&decode(&text()?)),
        Format::Table => table::parse(&decode(&text()?)),
    }
}
