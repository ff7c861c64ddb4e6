//! The formats that hold arrays by name: `.npz` and safetensors. Only the one asked for is read.

use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use vcl_syntax::{Elem, abbreviate};
use zip::{CompressionMethod, ZipArchive};

use super::array::{Array, Elements, Encoding};
use super::format::Format;
use super::npy;
use super::source::MAX_EXPANDED_BYTES;

/// The most that deflate can expand one byte to.
const MAX_DEFLATE_RATIO: u64 = 1032;
/// The longest header of a safetensors file, as in its specification.
const MAX_SAFETENSORS_HEADER: u64 = 100_000_000;
/// The most names that a message lists.
const MAX_LISTED: usize = 12;

/// The error for an archive of several arrays, when none was named.
#[derive(Debug)]
pub struct NameNeeded(String);

impl fmt::Display for NameNeeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "it holds several arrays, so name one of {}", self.0)
    }
}

/// The name that is `wanted`, or the only one.
fn choose(mut names: Vec<String>, wanted: Option<&str>) -> Result<String> {
    names.sort();
    let listed = || {
        let quote = |name: &String| format!("`{}`", abbreviate(name, 80).escape_debug());
        let first = Vec::from_iter(names.iter().take(MAX_LISTED).map(quote)).join(", ");
        match names.len().saturating_sub(MAX_LISTED) {
            0 => first,
            rest => format!("{first} and {rest} more"),
        }
    };
    match (wanted, &names[..]) {
        (_, []) => bail!("it holds no array"),
        (None, [only]) => Ok(only.clone()),
        (None, _) => bail!(NameNeeded(listed())),
        (Some(wanted), _) if names.iter().any(|name| name == wanted) => Ok(wanted.to_owned()),
        (Some(wanted), _) => bail!("it has no array `{wanted}`, only {}", listed()),
    }
}

/// An open `.npz` file.
pub(super) struct Npz {
    archive: ZipArchive<BufReader<File>>,
    len: u64,
    names: Vec<String>,
}

impl Npz {
    pub fn open(file: File) -> Result<Self> {
        let len = file.metadata()?.len();
        let archive =
            ZipArchive::new(BufReader::new(file)).context("it is not a whole zip archive")?;
        let members = archive.file_names().collect::<Result<Vec<_>, _>>()?;
        let names =
            (members.iter()).filter_map(|member| member.strip_suffix(".npy").map(String::from));
        Ok(Self {
            names: names.collect(),
            archive,
            len,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|held| held == name)
    }

    /// The `.npy` file of the array that is `wanted`, or of the only one, and its length.
    pub fn member(&mut self, wanted: Option<&str>) -> Result<(impl Read, u64)> {
        let (name, archive_len) = (choose(self.names.clone(), wanted)?, self.len);
        let member = self.archive.by_name(&format!("{name}.npy"))?;
        let len = member.size();
        let most = match member.compression() {
            CompressionMethod::Stored => archive_len,
            _ => {
                ensure!(
                    len <= MAX_EXPANDED_BYTES,
                    "the array expands to {len} bytes, and the limit is {MAX_EXPANDED_BYTES}; save \
                     it without compression"
                );
                archive_len.saturating_mul(MAX_DEFLATE_RATIO)
            }
        };
        ensure!(
            len <= most,
            "the array claims {len} bytes, which an archive of {archive_len} cannot hold"
        );
        Ok((member, len))
    }

    pub fn read(&mut self, wanted: Option<&str>) -> Result<Array> {
        let (member, len) = self.member(wanted)?;
        Ok(Array {
            format: Format::Npz,
            ..npy::read(member, len)?
        })
    }
}

pub(super) fn read_safetensors(mut file: File, wanted: Option<&str>) -> Result<Array> {
    let mut prefix = [0; 8];
    (file.read_exact(&mut prefix)).context("it ends inside its header")?;
    let header_len = u64::from_le_bytes(prefix);
    ensure!(
        header_len <= MAX_SAFETENSORS_HEADER,
        "its header claims {header_len} bytes, and the limit is {MAX_SAFETENSORS_HEADER}"
    );
    let data_start = prefix.len() as u64 + header_len;
    let held = file.metadata()?.len().checked_sub(data_start);
    let held = held.context("it ends inside its header")?;
    // Deserializing also checks that each tensor's offsets agree with its shape and type.
    let header: Metadata = serde_json::from_reader(BufReader::new((&file).take(header_len)))
        .context("the header is damaged")?;
    let claimed = header.data_len() as u64;
    ensure!(
        claimed == held,
        "the header describes {claimed} bytes, but the file holds {held}"
    );
    let name = choose(header.offset_keys(), wanted)?;
    let tensor = header.info(&name).context("the header is damaged")?;
    let elem = match tensor.dtype {
        Dtype::BOOL => Elem::Bool,
        Dtype::F16 => Elem::F16,
        Dtype::BF16 => Elem::Bf16,
        Dtype::F32 => Elem::F32,
        Dtype::F64 => Elem::F64,
        Dtype::I8 | Dtype::I16 | Dtype::I32 => Elem::I32,
        Dtype::U8 | Dtype::U16 | Dtype::U32 => Elem::U32,
        Dtype::I64 => Elem::I64,
        Dtype::U64 => Elem::U64,
        other => bail!("its type is {other}; save it as BOOL, integers, F16, BF16, F32 or F64"),
    };
    let encoding = Encoding {
        elem,
        bytes: tensor.dtype.bitsize() / 8,
        big_endian: false,
    };
    let (start, end) = tensor.data_offsets;
    file.seek(SeekFrom::Start(data_start + start as u64))?;
    Ok(Array {
        extents: tensor.shape.clone(),
        elements: Elements::Stored(encoding.read(file, (end - start) as u64)?),
        format: Format::Safetensors,
    })
}
