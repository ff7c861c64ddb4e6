//! The bytes of a file, which may be compressed with gzip or come from a pipe.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::bufread::MultiGzDecoder;

/// The most that a `.gz` file or a compressed member of an archive may expand to, and the most
/// that a pipe may give.
pub(super) const MAX_EXPANDED_BYTES: u64 = 4 << 30;
/// The same for text, whose numbers take several times its size while they are read.
pub(super) const MAX_EXPANDED_TEXT_BYTES: u64 = 1 << 30;

/// gzip's signature, and the code of its only method.
const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// Enough of a file's start to tell its format.
const HEAD_BYTES: u64 = 256;

/// An open file that can be read any number of times.
pub(super) struct Source {
    file: File,
    is_gzip: bool,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(!path.is_dir(), "it is a folder");
        let mut file = File::open(path)?;
        if !file.metadata()?.is_file() {
            file = spool(file.take(MAX_EXPANDED_BYTES + 1))?;
            ensure!(
                file.metadata()?.len() <= MAX_EXPANDED_BYTES,
                "it gives more than a pipe's limit of {MAX_EXPANDED_BYTES} bytes; save it first"
            );
        }
        let mut source = Self {
            file,
            is_gzip: false,
        };
        source.is_gzip = source.head()?.starts_with(GZIP_MAGIC);
        Ok(source)
    }

    /// The contents from their start, expanded.
    pub fn stream(&self) -> io::Result<Box<dyn Read + '_>> {
        (&self.file).rewind()?;
        let reader = BufReader::new(&self.file);
        Ok(match self.is_gzip {
            true => Box::new(MultiGzDecoder::new(reader)),
            false => Box::new(reader),
        })
    }

    /// The most bytes that may be taken from [`stream`](Self::stream) without [`len`](Self::len).
    pub fn limit(&self) -> u64 {
        if self.is_gzip {
            MAX_EXPANDED_BYTES
        } else {
            u64::MAX
        }
    }

    /// The first bytes of the contents.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.stream()?.take(HEAD_BYTES).read_to_end(&mut head)?;
        Ok(head)
    }

    /// The length of the contents. gzip does not record it reliably, so a compressed file is
    /// expanded once and discarded, up to `max_expanded` bytes.
    pub fn len(&self, max_expanded: u64) -> Result<u64> {
        if !self.is_gzip {
            return Ok(self.file.metadata()?.len());
        }
        let counted = io::copy(&mut self.stream()?.take(max_expanded + 1), &mut io::sink());
        let len = counted.context("its gzip data is damaged")?;
        ensure!(
            len <= max_expanded,
            "it expands to more than the limit of {max_expanded} bytes; decompress it first"
        );
        Ok(len)
    }

    /// The contents as a file, for formats that are not read in order.
    pub fn into_file(mut self) -> Result<File> {
        if self.is_gzip {
            self.len(MAX_EXPANDED_BYTES)?;
            return spool(self.stream()?);
        }
        self.file.rewind()?;
        Ok(self.file)
    }
}

/// Copies a stream to a temporary file that has no name.
fn spool(mut stream: impl Read) -> Result<File> {
    let mut copy = || {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut stream, &mut file)?;
        file.rewind().map(|()| file)
    };
    copy().context("cannot copy it to a temporary file")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;

    use super::*;

    #[test]
    fn every_member_of_a_gzip_file_counts_towards_the_limit() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for _ in 0..3 {
            let mut member = GzEncoder::new(file.as_file(), Default::default());
            member.write_all(&[0; 1000]).unwrap();
        }
        let source = Source::open(file.path()).unwrap();
        assert_eq!(source.len(3000).unwrap(), 3000);
        let error = source.len(2999).unwrap_err().to_string();
        assert!(error.contains("limit of 2999 bytes"), "{error}");
    }
}
