//! Telling the formats apart.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::path::Path;

/// What every `.npy` file starts with.
pub(super) const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The formats that are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One NumPy array.
    Npy,
    /// A zip archive of named NumPy arrays.
    Npz,
    /// Named tensors behind a JSON header.
    Safetensors,
    /// Matrix Market's text.
    MatrixMarket,
    /// Rows of numbers, as spreadsheets and `numpy.savetxt` write them.
    Table,
}

impl Format {
    /// The format that a file's extension names, in any letter case, and with or without `.gz`.
    pub fn of_name(path: &Path) -> Option<Self> {
        let extension = |path: &Path| path.extension().map(OsStr::to_ascii_lowercase);
        let extension = match extension(path)? {
            last if last == "gz" => extension(path.file_stem()?.as_ref())?,
            last => last,
        };
        Some(match extension.to_str()? {
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "safetensors" => Self::Safetensors,
            "mtx" | "mm" => Self::MatrixMarket,
            "csv" | "tsv" => Self::Table,
            _ => return None,
        })
    }

    /// The format of a file that starts with `head`.
    pub(super) fn of_contents(head: &[u8]) -> Self {
        let has_banner = || decode(head).to_ascii_lowercase().contains("%matrixmarket");
        match head {
            _ if head.starts_with(NPY_MAGIC) => Self::Npy,
            [b'P', b'K', 3, 4, ..] => Self::Npz,
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            _ if has_banner() => Self::MatrixMarket,
            _ => Self::Table,
        }
    }

    /// Whether it holds any number of arrays, by name.
    pub fn is_archive(self) -> bool {
        matches!(self, Self::Npz | Self::Safetensors)
    }
}

/// Decodes UTF-8, or the UTF-16 that a byte-order mark announces.
pub(super) fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
