//! Writing sparse matrices as Matrix Market, and for SciPy's `load_npz`.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use rayon::prelude::*;
use vcl_sparse::{Csr, Value};
use vcl_syntax::Elem;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::matrix::elem_of;
use crate::Replacement;
use crate::arrays::format::Format;
use crate::arrays::npy::{write_npy, write_word};

/// The entries that one task formats.
const BLOCK_ENTRIES: usize = 1 << 15;

/// Writes a matrix for SciPy if `path` ends in `.npz`, and else as Matrix Market, which `.gz` compresses.
pub fn write_sparse<T: Value>(path: &Path, matrix: &Csr<T>) -> io::Result<()> {
    let is_gzip = path
        .extension()
        .is_some_and(|last| last.eq_ignore_ascii_case("gz"));
    let is_npz = match Format::of_name(path) {
        None | Some(Format::MatrixMarket) => false,
        Some(Format::Npz) if !is_gzip => true,
        Some(_) => {
            return Err(io::Error::other(
                "a sparse matrix is written as .mtx, .mtx.gz or .npz",
            ));
        }
    };
    let mut out = Replacement::begin(path)?;
    match is_npz {
        true => write_scipy(&mut out, matrix)?,
        false => write_blocks(&mut out, matrix, is_gzip)?,
    }
    out.commit()
}

/// Writes Matrix Market's general coordinate form, with the fewest digits that give each value back.
pub fn write_market<T: Value>(out: impl Write, matrix: &Csr<T>) -> io::Result<()> {
    write_blocks(out, matrix, false)
}

/// Formats blocks of entries on all cores. Under gzip, each block is a member of its own.
fn write_blocks<T: Value>(mut out: impl Write, matrix: &Csr<T>, is_gzip: bool) -> io::Result<()> {
    let (rows, cols, count) = (matrix.rows(), matrix.cols(), matrix.nnz());
    let format = |block: &usize| -> io::Result<Vec<u8>> {
        let mut text = Vec::new();
        if *block == 0 {
            writeln!(
                text,
                "%%MatrixMarket matrix coordinate real general\n{rows} {cols} {count}"
            )?;
        }
        let span = block * BLOCK_ENTRIES..count.min((block + 1) * BLOCK_ENTRIES);
        for (row, at) in matrix.pattern().rows_of(span.clone()).zip(span) {
            let (i, j, value) = (
                row + 1,
                matrix.columns()[at] + 1,
                matrix.values()[at].widen(),
            );
            match size_of::<T>() {
                8 => writeln!(text, "{i} {j} {value:?}")?,
                _ => writeln!(text, "{i} {j} {:?}", value as f32)?,
            }
        }
        if !is_gzip {
            return Ok(text);
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&text)?;
        encoder.finish()
    };
    let blocks = Vec::from_iter(0..count.div_ceil(BLOCK_ENTRIES).max(1));
    for batch in blocks.chunks(4 * rayon::current_num_threads()) {
        let texts: Vec<_> = batch.par_iter().map(format).collect();
        texts
            .into_iter()
            .try_for_each(|text| out.write_all(&text?))?;
    }
    Ok(())
}

/// Writes a `csr_array`. SciPy has no 16-bit floats, so those are widened to `f32`.
fn write_scipy<T: Value>(out: impl Write, matrix: &Csr<T>) -> io::Result<()> {
    let values = matrix.values().iter().map(|value| value.widen());
    let (elem, data): (_, Vec<u8>) = match elem_of::<T>() {
        Elem::F64 => (Elem::F64, values.flat_map(f64::to_ne_bytes).collect()),
        _ => (
            Elem::F32,
            values
                .flat_map(|value| (value as f32).to_ne_bytes())
                .collect(),
        ),
    };
    let shape = [matrix.rows() as i64, matrix.cols() as i64];
    let arrays: [(_, _, &[usize], &[u8]); 5] = [
        (
            "indices",
            Elem::I32,
            &[matrix.nnz()],
            bytemuck::cast_slice(matrix.columns()),
        ),
        (
            "indptr",
            Elem::I32,
            &[matrix.rows() + 1],
            bytemuck::cast_slice(matrix.starts()),
        ),
        ("shape", Elem::I64, &[2], bytemuck::cast_slice(&shape)),
        ("data", elem, &[matrix.nnz()], &data),
        ("_is_array", Elem::Bool, &[], &[1]),
    ];
    let mut archive = ZipWriter::new_stream(out);
    // Nothing is compressed, so that an archive of any size can be read back.
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file("format.npy", options)?;
    write_word(&mut archive, "csr")?;
    for (name, elem, extents, bytes) in arrays {
        archive.start_file(
            format!("{name}.npy"),
            options.large_file(bytes.len() >= 1 << 31),
        )?;
        let mut member = BufWriter::new(&mut archive);
        write_npy(&mut member, elem, extents, false, bytes)?;
        member.flush()?;
    }
    archive.finish()?;
    Ok(())
}
