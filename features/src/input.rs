//! Kernel files and their formats.

use std::path::Path;

#[cfg(feature = "llvm")]
use crate::clang::Source;
use crate::{Error, Language, Options, Result};

/// The largest file that is read.
pub(crate) const MAX_FILE_BYTES: u64 = 256 << 20;

/// What a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Source: `.cl` or `.cu`.
    Source(Language),
    /// LLVM bitcode or textual IR: `.bc` or `.ll`.
    Ir,
    /// NVIDIA's portable assembly: `.ptx`.
    Ptx,
}

impl Format {
    /// The format that the extension of `path` stands for, in upper or lower case.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "cl" => Some(Self::Source(Language::OpenCl)),
            "cu" => Some(Self::Source(Language::Cuda)),
            "bc" | "ll" => Some(Self::Ir),
            "ptx" => Some(Self::Ptx),
            _ => None,
        }
    }
}

/// What can be made of a file in each format.
pub(crate) trait FromInput: Sized {
    fn ptx(text: &str) -> Result<Self>;
    #[cfg(feature = "llvm")]
    fn ir(bytes: &[u8], options: &Options) -> Result<Self>;
    #[cfg(feature = "llvm")]
    fn source(source: Source, language: Language, options: &Options) -> Result<Self>;

    #[cfg_attr(not(feature = "llvm"), allow(unused_variables))]
    fn file(path: &Path, options: &Options) -> Result<Self> {
        match check_file(path)? {
            Format::Ptx => Self::ptx(&String::from_utf8_lossy(&read_file(path)?)),
            #[cfg(feature = "llvm")]
            Format::Ir => Self::ir(&read_file(path)?, options),
            #[cfg(feature = "llvm")]
            Format::Source(language) => Self::source(Source::File(path), language, options),
            #[cfg(not(feature = "llvm"))]
            _ => Err(Error::LlvmDisabled),
        }
    }
}

/// The format of the file at `path`, once it is known to be a plain file of a readable size.
pub(crate) fn check_file(path: &Path) -> Result<Format> {
    let metadata = path.metadata().map_err(|reason| Error::Read {
        path: path.to_owned(),
        reason,
    })?;
    let problem = match Format::of(path) {
        _ if !metadata.is_file() => "not a regular file".to_owned(),
        _ if metadata.len() > MAX_FILE_BYTES => format!("larger than {} MiB", MAX_FILE_BYTES >> 20),
        None => "not a .cl, .cu, .bc, .ll or .ptx file".to_owned(),
        Some(format) => return Ok(format),
    };
    Err(Error::Invalid(problem))
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|reason| Error::Read {
        path: path.to_owned(),
        reason,
    })
}
