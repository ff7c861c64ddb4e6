//! NumPy's `.npy` format, for the library and the command line.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriterBuilder};
use vcl_generator::{Elem, Shape, View};

use crate::Layout;

/// The longest header, as in NumPy.
const MAX_HEADER: usize = 10_000;

/// The contents of a file.
pub struct Npy {
    /// The type of its elements.
    pub elem: Elem,
    /// Its rank and extents.
    pub shape: Shape,
    /// The order of its elements.
    pub layout: Layout,
    /// The elements, in the machine's byte order.
    pub bytes: Vec<u8>,
}

/// Reads the file at `path`.
pub fn read(path: &Path) -> Result<Npy> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    // A pipe has no length.
    let (len, mut reader) = (
        metadata.is_file().then_some(metadata.len()),
        BufReader::new(file),
    );
    let preamble = read_preamble(&mut reader)?;
    let header = NpyHeader::from_reader(&preamble[..]).context("the header is damaged")?;
    let (elem, swapped) = element_type(&header.dtype())?;
    let shape = match *header.shape() {
        [] => Shape::Scalar,
        [len] => Shape::Vector(len.try_into()?),
        [rows, cols] => Shape::Matrix(rows.try_into()?, cols.try_into()?),
        ref shape => bail!("it has {} dimensions, and the limit is 2", shape.len()),
    };
    let claimed = (shape.count() as u64).saturating_mul(elem.bytes() as u64);
    let holds = |held: u64| {
        ensure!(
            held == claimed,
            "the header says {elem}:{shape}, which is {claimed} bytes, but the file holds {held}"
        );
        Ok(())
    };
    let mut bytes = Vec::new();
    if let Some(len) = len {
        holds(len.saturating_sub(preamble.len() as u64))?;
        bytes.try_reserve_exact(claimed.try_into()?)?;
    }
    holds(reader.take(claimed).read_to_end(&mut bytes)? as u64)?;
    if swapped {
        (bytes.chunks_exact_mut(elem.bytes())).for_each(<[u8]>::reverse);
    }
    if elem == Elem::Bool {
        bytes.iter_mut().for_each(|mask| *mask = (*mask).min(1));
    }
    let layout = match header.order() {
        Order::C => Layout::RowMajor,
        Order::Fortran => Layout::ColMajor,
    };
    Ok(Npy {
        elem,
        shape,
        layout,
        bytes,
    })
}

/// Reads all that precedes the elements, and refuses what the library cannot safely be given:
/// it allocates any length of header, takes exponential time over nested brackets, and
/// multiplies extents unchecked.
fn read_preamble(reader: &mut impl Read) -> Result<Vec<u8>> {
    let mut preamble = Vec::new();
    let mut more = |count: usize| -> Result<Vec<u8>> {
        let mut part = Vec::new();
        reader.by_ref().take(count as u64).read_to_end(&mut part)?;
        preamble.extend(&part);
        let is_npy = preamble.starts_with(b"\x93NUMPY");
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
    let text = String::from_utf8(more(len)?).context("the header is damaged")?;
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

/// The type, and whether its bytes are in the other order.
fn element_type(dtype: &DType) -> Result<(Elem, bool)> {
    let DType::Plain(ty) = dtype else {
        bail!("it holds records, not numbers");
    };
    let elem = match (ty.type_char(), ty.size_field()) {
        (TypeChar::Bool, 1) => Elem::Bool,
        (TypeChar::Float, 2) => Elem::F16,
        (TypeChar::Float, 4) => Elem::F32,
        (TypeChar::Float, 8) => Elem::F64,
        (TypeChar::Int, 4) => Elem::I32,
        (TypeChar::Int, 8) => Elem::I64,
        (TypeChar::Uint, 4) => Elem::U32,
        (TypeChar::Uint, 8) => Elem::U64,
        _ => bail!(
            "its type is `{ty}`; save it as bool, float16, float32, float64, int32, uint32, \
             int64 or uint64"
        ),
    };
    Ok((elem, ty.endianness() != Endianness::of_machine()))
}

/// Writes a whole storage. NumPy has no `bf16`, so those are widened to `f32`.
pub fn write(out: impl Write, view: View, bytes: &[u8]) -> io::Result<()> {
    fn typed<T: AutoSerialize>(
        out: impl Write,
        View { shape, strides, .. }: View,
        elements: impl Iterator<Item = T>,
    ) -> io::Result<()> {
        let by_columns = shape.rank() == 2 && strides[1] > 1;
        let order = if by_columns { Order::Fortran } else { Order::C };
        let extents = shape.extents().map(|extent| extent as u64);
        let options = npyz::WriteOptions::new().default_dtype().order(order);
        let options = options.shape(&extents[..shape.rank()]).writer(out);
        let mut writer = options.begin_nd()?;
        writer.extend(elements)?;
        writer.finish()
    }
    let elem = view.elem;
    let elements = bytes.chunks_exact(elem.bytes());
    macro_rules! as_stored {
        ($ty:ty) => {
            typed::<$ty>(out, view, elements.map(bytemuck::pod_read_unaligned))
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
            view,
            elements.map(|b| half::bf16::from_ne_bytes([b[0], b[1]]).to_f32()),
        ),
        Elem::Bool => typed(out, view, elements.map(|mask| mask[0] != 0)),
    }
}
