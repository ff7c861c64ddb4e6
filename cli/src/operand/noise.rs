//! Operands that are given by shape alone.

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use vcl::{ArrayType, Layout};
use vcl_files::arrays::Datum;
use vcl_syntax::Elem;

use super::element::elem_of;
use super::shape::Shape;

/// Reads `LEN`, `ROWSxCOLS` or more extents. Gives `None` for text that is not meant as a shape.
pub(super) fn parse_shape(text: &str) -> Option<Result<Shape>> {
    let is_shape = text.bytes().all(|c| c.is_ascii_digit() || c == b'x');
    is_shape.then(|| {
        let extents: Result<Vec<usize>, _> = text.split('x').map(str::parse).collect();
        match extents.as_deref() {
            Ok(extents) => Shape::of(extents),
            Err(error) => Err(anyhow!(
                "`{text}` is not LEN or ROWSxCOLS, or more extents: {error}"
            )),
        }
    })
}

/// The output function of SplitMix64. Noise is a fixed function of position, so it is the same
/// in every release, in either layout and on any number of threads.
fn mix(index: u64, key: u64) -> u64 {
    let z = key.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// What fixes the noise of an operand.
pub(super) fn key(name: &str, seed: u64) -> u64 {
    (name.bytes()).fold(mix(0, seed), |key, byte| mix(byte.into(), key))
}

/// Fills an operand with floats from -1 to 1, integers from -100 or 0 to 100, or fair masks.
pub(super) fn fill(array_type: &ArrayType, key: u64, bytes: &mut [u8]) {
    const CHUNK: usize = 1 << 16;
    let (elem, [rows, cols]) = (
        elem_of(array_type.element_type),
        [0, 1].map(|axis| array_type.shape.get(axis).copied().unwrap_or(1)),
    );
    let chunks = bytes.par_chunks_mut(CHUNK * elem.bytes()).enumerate();
    chunks.for_each(|(chunk, bytes)| {
        for (at, place) in (chunk * CHUNK..).zip(bytes.chunks_exact_mut(elem.bytes())) {
            let index = match array_type.layout {
                Layout::RowMajor => at,
                Layout::ColMajor => at % rows * cols + at / rows,
            };
            let bits = mix(index as u64, key) >> 11;
            let datum = match elem {
                Elem::Bool => Datum::Integer((bits % 2).into()),
                Elem::I32 | Elem::I64 => Datum::Integer(i128::from(bits % 201) - 100),
                Elem::U32 | Elem::U64 => Datum::Integer((bits % 101).into()),
                _ => Datum::Real(bits as f64 * f64::EPSILON - 1.0),
            };
            datum.encode(elem, place);
        }
    });
}
