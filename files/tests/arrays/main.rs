//! Every format, in the forms in which people save it, and damaged.

mod binary;
mod sparse;
mod text;

use std::io::Write;

use flate2::write::GzEncoder;
use vcl_files::arrays::{self, Datum, Elements};
use vcl_syntax::Elem;

/// The extents of a file's array and its values in row-major order, or the whole error.
fn read(file: &str, bytes: &[u8], name: Option<&str>) -> Result<(Vec<usize>, Vec<f64>), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(file);
    std::fs::write(&path, bytes).unwrap();
    let array = arrays::read(&path, name).map_err(|error| format!("{error:#}"))?;
    let decode = |elem: Elem, bytes: &[u8]| {
        let elements = bytes.chunks_exact(elem.bytes());
        Vec::from_iter(elements.map(|bytes| Datum::decode(elem, bytes).to_f64()))
    };
    let values = match (array.elements, &array.extents[..]) {
        (Elements::Stored(stored), &[rows, cols]) if stored.column_major => {
            let values = decode(stored.elem, &stored.bytes);
            Vec::from_iter((0..rows * cols).map(|at| values[at % cols * rows + at / cols]))
        }
        (Elements::Stored(stored), _) => decode(stored.elem, &stored.bytes),
        (Elements::Entries(entries), extents) => {
            let mut bytes = vec![0; 8 * extents[0] * extents[1]];
            let strides = [extents[1], 1];
            entries.add_to(&mut bytes, Elem::F64, strides).unwrap();
            decode(Elem::F64, &bytes)
        }
    };
    Ok((array.extents, values))
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Checks a file as it is, compressed under a name in capitals, and under a name that says nothing.
#[track_caller]
fn reads(file: &str, bytes: impl AsRef<[u8]>, extents: &[usize], values: &[f64]) {
    let bytes = bytes.as_ref();
    let expected = Ok((extents.to_vec(), values.to_vec()));
    let compressed = format!("{file}.gz").to_uppercase();
    for (file, contents) in [(file, bytes), (&compressed, &gzip(bytes)), ("data", bytes)] {
        let found = read(file, contents, None);
        assert_eq!(found, expected, "{file}: {}", bytes.escape_ascii());
    }
}

#[track_caller]
fn refuses(file: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let found = read(file, bytes.as_ref(), None);
    let is_named = found.as_ref().is_err_and(|error| error.contains(cause));
    assert!(is_named, "{}: {found:?}", bytes.as_ref().escape_ascii());
}
