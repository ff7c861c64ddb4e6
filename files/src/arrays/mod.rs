//! Reading arrays from `.npy`, `.npz`, safetensors, Matrix Market and delimited text, any of which
//! may be compressed with gzip, and writing them as `.npy`.

mod archive;
mod array;
mod datum;
mod format;
mod market;
mod npy;
mod source;
mod table;

use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

pub use self::archive::NameNeeded;
pub use self::array::{Array, Elements, Entries, Stored, zeroed};
pub use self::datum::Datum;
pub use self::format::Format;
use self::format::decode;
pub use self::npy::write_npy;
use self::source::{MAX_EXPANDED_BYTES, MAX_EXPANDED_TEXT_BYTES, Source};

/// Reads the array at `path`. Only an archive of several arrays needs the `name` of one.
///
/// The extension decides the format, and the contents do if it is unknown.
pub fn read(path: &Path, name: Option<&str>) -> Result<Array> {
    read_as(path, Format::of_name(path), name)
}

/// Like [`read`], in `format` if one is given, and else in the one that the contents show.
pub fn read_as(path: &Path, format: Option<Format>, name: Option<&str>) -> Result<Array> {
    let source = Source::open(path)?;
    let format = match format {
        Some(format) => format,
        None => Format::of_contents(&source.head()?),
    };
    ensure!(
        name.is_none() || format.is_archive(),
        "it holds one array, which has no name"
    );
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
        Format::Npz => archive::read_npz(source.into_file()?, name),
        Format::Safetensors => archive::read_safetensors(source.into_file()?, name),
        Format::MatrixMarket => market::parse(&decode(&text()?)),
        Format::Table => table::parse(&decode(&text()?)),
    }
}
