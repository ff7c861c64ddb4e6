//! NumPy's `.npy` format.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use vcl_syntax::Elem;

use super::array::{Array, Elements, Encoding, Stored};
use super::format::{Format, NPY_MAGIC};

/// The longest header, as in NumPy.
const MAX_HEADER: usize = 10_000;

/// Reads a file of `len` bytes.
pub(super) fn read(mut reader: impl Read, len: u64) -> Result<Array> {
    let preamble = read_preamble(&mut reader)?;
    let header = NpyHeader::from_reader(&preamble[..]).context("the header is damaged")?;
    let encoding = encoding(&header.dtype())?;
    let extents = header.shape().iter().map(|&extent| extent.try_into());
    let extents = extents.collect::<Result<Vec<usize>, _>>()?;
    let claimed = (header.shape().iter()).fold(encoding.bytes as u64, |bytes, &extent| {
        bytes.saturating_mul(extent)
    });
    let held = len.saturating_sub(preamble.len() as u64);
    ensure!(
        held == claimed,
        "the header gives the shape {extents:?}, which is {claimed} bytes, but the file holds {held}"
    );
    let stored = Stored {
        column_major: header.order() == Order::Fortran,
        ..encoding.read(&mut reader, claimed)?
    };
    // An archive checks a member's checksum when its end is read.
    ensure!(reader.read(&mut [0])? == 0, "it is longer than it claims");
    Ok(Array {
        extents,
        elements: Elements::Stored(stored),
        format: Format::Npy,
    })
}

/// Reads a file that holds one short word in ASCII, as bytes or as a Unicode string.
pub(super) fn read_word(mut reader: impl Read) -> Result<String> {
    read_preamble(&mut reader)?;
    let mut bytes = Vec::new();
    reader.take(64).read_to_end(&mut bytes)?;
    Ok(bytes
        .into_iter()
        .filter(|&byte| byte != 0)
        .map(char::from)
        .collect())
}

/// Writes one word as a string of bytes.
pub(super) fn write_word(out: impl Write, word: &str) -> io::Result<()> {
    let dtype = format!("|S{}", word.len())
        .parse()
        .map_err(io::Error::other)?;
    let options = npyz::WriteOptions::<[u8]>::new().dtype(DType::Plain(dtype));
    let mut writer = options.shape(&[]).writer(out).begin_nd()?;
    writer.push(word.as_bytes())?;
    writer.finish()
}

/// Reads all that precedes the elements, and refuses what `npyz` cannot safely be given: that crate
/// allocates any length of header, takes exponential time over nested brackets, and multiplies
/// extents unchecked.
fn read_preamble(reader: &mut impl Read) -> Result<Vec<u8>> {
    let mut preamble = Vec::new();
    let mut more = |count: usize| -> Result<Vec<u8>> {
        let mut part = Vec::new();
        reader.by_ref().take(count as u64).read_to_end(&mut part)?;
        preamble.extend(&part);
        let is_npy = preamble.starts_with(NPY_MAGIC);
        ensure!(is_npy, "it does not start as a .npy file does");
        ensure!(part.len() == count, "it ends inside its header");
        Ok(part)
    };
    let width = match more(8)?[6..] {
        [1, 0] => 2,
        [2 | 3, 0] => 4,
        ref other => bail!("its format is {}.{}, not 1 to 3", other[0], other[1]),
    };
    let len = (more(width)?.iter()).rfold(0, |len, &byte| len << 8 | usize::from(byte));
    ensure!(
        len <= MAX_HEADER,
        "its header claims {len} bytes, and the limit is {MAX_HEADER}"
    );
    more(len)?;
    let start = preamble.len() - len;
    // Python 2 wrote a long integer as `3L`.
    for at in start + 1..preamble.len() {
        if preamble[at] == b'L' && preamble[at - 1].is_ascii_digit() {
            preamble[at] = b' ';
        }
    }
    let text = str::from_utf8(&preamble[start..]).context("the header is damaged")?;
    ensure!(
        text.matches(['(', '[', '{']).count() <= 2,
        "its header does not describe a plain array of numbers"
    );
    let extents = text.split(['(', '[', ')', ']']).nth(1).unwrap_or_default();
    let count = extents.split_terminator(',').try_fold(1u64, |count, text| {
        let extent = match text.trim() {
            "" => 1,
            digits => digits.parse::<u64>().ok()?,
        };
        count.checked_mul(extent.max(1))
    });
    ensure!(count.is_some(), "its shape is damaged or too large");
    Ok(preamble)
}

fn encoding(dtype: &DType) -> Result<Encoding> {
    let DType::Plain(ty) = dtype else {
        bail!("it holds records, not numbers");
    };
    let elem = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, 1) => Elem::Bool,
        (TypeChar::Float, 2) => Elem::F16,
        (TypeChar::Float, 4) => Elem::F32,
        (TypeChar::Float, 8) => Elem::F64,
        (TypeChar::Int, 1 | 2 | 4) => Elem::I32,
        (TypeChar::Int, 8) => Elem::I64,
        (TypeChar::Uint, 1 | 2 | 4) => Elem::U32,
        (TypeChar::Uint, 8) => Elem::U64,
        _ => bail!("its type is `{ty}`; save it as bool, integers, float16, float32 or float64"),
    };
    Ok(Encoding {
        elem,
        bytes: ty.size_field() as usize,
        big_endian: ty.endianness() == Endianness::Big,
    })
}

/// Writes dense elements. NumPy has no `bf16`, so those are widened to `f32`.
pub fn write_npy(
    out: impl Write,
    elem: Elem,
    extents: &[usize],
    column_major: bool,
    bytes: &[u8],
) -> io::Result<()> {
    fn typed<T: AutoSerialize>(
        out: impl Write,
        extents: &[usize],
        order: Order,
        elements: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let extents = Vec::from_iter(extents.iter().map(|&extent| extent as u64));
        let options = npyz::WriteOptions::new().default_dtype().order(order);
        let mut writer = options.shape(&extents).writer(out).begin_nd()?;
        writer.extend(elements)?;
        writer.finish()
    }
    let order = if column_major {
        Order::Fortran
    } else {
        Order::C
    };
    let elements = bytes.chunks_exact(elem.bytes());
    macro_rules! as_stored {
        ($ty:ty) => {
            typed::<$ty>(
                out,
                extents,
                order,
                elements.map(bytemuck::pod_read_unaligned),
            )
        };
    }
    match elem {
        Elem::F16 => as_stored!(half::f16),
        Elem::F32 => as_stored!(f32),
        Elem::F64 => as_stored!(f64),
        Elem::I32 => as_stored!(i32),
        Elem::U32 => as_stored!(u32),
        Elem::I64 => as_stored!(i64),
        Elem::U64 => as_stored!(u64),
        Elem::Bf16 => typed(
            out,
            extents,
            order,
            elements.map(|b| half::bf16::from_ne_bytes([b[0], b[1]]).to_f32()),
        ),
        Elem::Bool => typed(out, extents, order, elements.map(|mask| mask[0] != 0)),
    }
}
