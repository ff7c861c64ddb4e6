//! Sparse matrices. The samples in `tests/scipy` come from `scripts/scipy_files.py`.

use std::path::{Path, PathBuf};
use std::process::Command;

use half::f16;
use vcl_files::arrays::{self, Contents, Sparse};
use vcl_sparse::{Csr, Value};
use vcl_syntax::Elem;

use crate::gzip;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/scipy")
        .join(name)
}

fn read(file: &str, bytes: impl AsRef<[u8]>) -> Result<Sparse, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(file);
    std::fs::write(&path, bytes).unwrap();
    arrays::read_sparse(&path, None).map_err(|error| format!("{error:#}"))
}

fn market(rest: &str) -> Result<Sparse, String> {
    read("a.mtx", format!("%%MatrixMarket matrix {rest}"))
}

fn entries<T: Value>(matrix: &Csr<T>) -> Vec<(usize, usize, f64)> {
    matrix
        .triplets()
        .map(|(i, j, value)| (i, j, value.widen()))
        .collect()
}

#[test]
fn each_form_that_scipy_writes_gives_the_same_matrix() {
    let expected = [
        (0, 0, 1.0),
        (0, 5, 2.0),
        (1, 2, -3.0),
        (3, 1, 4.0),
        (3, 4, 5.0),
    ];
    for (name, elem, count) in [
        ("csr.npz", Some(Elem::F64), 5),
        ("csc.npz", Some(Elem::F64), 5),
        ("coo.npz", Some(Elem::F64), 5),
        ("dia.npz", Some(Elem::F64), 5),
        ("bsr.npz", Some(Elem::F64), 24),
        ("bsr_fortran.npz", Some(Elem::F64), 24),
        ("coo_repeats.npz", Some(Elem::F64), 5),
        ("csr_int64_stored.npz", Some(Elem::F32), 5),
        ("csr_integers.npz", None, 5),
        ("coordinate.mtx", None, 5),
        ("array.mtx", None, 5),
    ] {
        let bytes = std::fs::read(sample(name)).unwrap();
        for found in [read(name, &bytes), read("data", gzip(&bytes))] {
            let Sparse {
                matrix, elem: own, ..
            } = found.unwrap();
            assert_eq!(
                (matrix.rows(), matrix.cols(), matrix.nnz(), own),
                (4, 6, count, elem),
                "{name}"
            );
            assert!(
                entries(&matrix)
                    .into_iter()
                    .filter(|entry| entry.2 != 0.0)
                    .eq(expected),
                "{name}"
            );
        }
    }
    assert!(matches!(
        arrays::read_either(&sample("csr.npz"), None),
        Ok(Contents::Sparse(_))
    ));
    assert!(matches!(
        arrays::read_either(&sample("csr.npz"), Some("data")),
        Ok(Contents::Dense(_))
    ));
}

#[test]
fn an_archive_that_is_no_real_matrix_is_refused() {
    for (name, cause) in [
        ("bad_complex.npz", "in `data`: its type is `<c8`"),
        ("bad_rank.npz", "this array has 3"),
        ("bad_index.npz", "entry 2 is at row 1, column 6"),
    ] {
        let error = read(name, std::fs::read(sample(name)).unwrap()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    let whole = std::fs::read(sample("bsr.npz")).unwrap();
    let expected = read("a.npz", &whole);
    for at in (0..whole.len()).step_by(7) {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x14;
        let found = read("a.npz", damaged);
        assert!(found.is_err() || found == expected, "byte {at}");
    }
}

#[test]
fn symmetries_are_expanded_and_zeros_are_kept() {
    for (text, expected) in [
        (
            "coordinate real general\n2 2 3\n2 1 0\n1 2 1D1\n1 2 .5",
            &[(0, 1, 10.5), (1, 0, 0.0)][..],
        ),
        (
            "coordinate integer symmetric\n2 2 2\n1 2 3\n1 1 4",
            &[(0, 0, 4.0), (0, 1, 3.0), (1, 0, 3.0)],
        ),
        (
            "coordinate real skew-symmetric\n2 2 1\n2 1 3",
            &[(0, 1, -3.0), (1, 0, 3.0)],
        ),
        (
            "coordinate pattern hermitian\n2 2 1\n2 1",
            &[(0, 1, 1.0), (1, 0, 1.0)],
        ),
        (
            "array real symmetric\n2 2\n0\n7\n1",
            &[(0, 1, 7.0), (1, 0, 7.0), (1, 1, 1.0)],
        ),
        ("coordinate real general\n3 0 0", &[]),
        (
            "coordinate real general\n90000 2000000000 1\n9 2000000000 2",
            &[(8, 1_999_999_999, 2.0)],
        ),
    ] {
        assert_eq!(entries(&market(text).unwrap().matrix), expected, "{text}");
    }
}

#[test]
fn a_range_of_rows_holds_its_mirror_images() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let text = "%%MatrixMarket matrix coordinate real skew-symmetric\n4 4 3\n2 1 1\n4 2 2\n4 1 3";
    std::fs::write(&file, text).unwrap();
    let (block, rows) = arrays::read_sparse_rows(file.path(), None, &|rows| 1..rows - 1).unwrap();
    assert_eq!((rows, block.matrix.rows(), block.matrix.cols()), (4, 2, 4));
    assert_eq!(entries(&block.matrix), [(0, 0, 1.0), (0, 3, -2.0)]);
}

#[test]
fn bad_text_is_refused_with_its_cause() {
    for (text, cause) in [
        (
            "coordinate real general\n2 2 2\n1 1 1",
            "promise 2 entries, but it holds 1",
        ),
        (
            "coordinate real general\n2 2 1\n1 1 1\n\n2 2 1",
            "line 5: there are more than 1",
        ),
        (
            "coordinate real general\n2 2 1\n0 1 1",
            "line 3: the row is not a number from 1 to 2",
        ),
        (
            "coordinate real general\n2 2 1\n1 1 1,5",
            "line 3: `1,5` is not a number",
        ),
        (
            "coordinate real general\n2147483648 2 0",
            "line 2: a sparse matrix has at most 2147483647 rows",
        ),
        (
            "coordinate real general\n2 2 2147483648",
            "at most 2147483647 entries",
        ),
        (
            "coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1",
            "lists both (1, 2) and (2, 1)",
        ),
        (
            "coordinate real skew-symmetric\n2 2 1\n1 1 1",
            "line 3: a skew-symmetric matrix has zeros",
        ),
        (
            "coordinate integer general\n1 1 1\n1 1 9007199254740993",
            "line 3: 9007199254740993",
        ),
        ("coordinate complex general\n1 1 0", "complex"),
        (
            "coordinate real general\n% nothing",
            "ends before its sizes",
        ),
    ] {
        let error = market(text).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_long_file_reads_alike_with_any_line_end_and_encoding() {
    let triplets =
        Vec::from_iter((0..40_000).map(|at| (at / 3, at * 7919 % 5003, at as f64 / 7.0)));
    let matrix = Csr::from_triplets(14_000, 5003, triplets).unwrap();
    let mut text = Vec::new();
    arrays::write_market(&mut text, &matrix).unwrap();
    let text = String::from_utf8(text).unwrap();
    let utf16 = Vec::from_iter(
        "\u{feff}"
            .encode_utf16()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes),
    );
    assert!(read("a.mtx", utf16).unwrap().matrix == matrix);
    for end in ["\n", "\r\n", "\r"] {
        let text = text.replace('\n', end);
        assert!(read("a.mm", &text).unwrap().matrix == matrix);
        assert_eq!(
            read("a.mm", text + "1 1 1").unwrap_err(),
            "line 40003: there are more than 40000 entries"
        );
    }
    let cut = gzip(&text.as_bytes()[..2000]);
    assert!(
        read("a.mtx.gz", &cut[..cut.len() - 4])
            .unwrap_err()
            .contains("damaged")
    );
}

#[test]
fn values_round_once_and_none_is_lost() {
    let one = |field: &str, value: &str| {
        market(&format!("coordinate {field} symmetric\n2 2 1\n2 1 {value}")).unwrap()
    };
    assert_eq!(
        one("real", "7.038531e-26")
            .into_csr::<f32>()
            .unwrap()
            .values(),
        [7.038531e-26; 2]
    );
    assert_eq!(
        one("real", "7.038531e-26")
            .into_csr::<f64>()
            .unwrap()
            .values(),
        [7.038531e-26; 2]
    );
    let overflow = one("real", "7e4").into_csr::<f16>().unwrap_err();
    assert!(
        format!("{overflow:#}").contains("row 0, column 1"),
        "{overflow:#}"
    );
    assert!(one("integer", "16777217").into_csr::<f32>().is_err());
    assert_eq!(one("integer", "16777217").natural_type(), Elem::F64);
    assert_eq!(one("real", "0.1").natural_type(), Elem::F32);
}

/// Writes awkward values in each format.
fn written<T: Value>(folder: &Path) -> (Csr<T>, [PathBuf; 3]) {
    let values = [0.1, -0.0, 1e-40, f64::NEG_INFINITY, 12345.678].map(T::narrow);
    let matrix = Csr::from_coo(4, 3, [0, 0, 2, 2, 2], [0, 2, 0, 1, 2], values).unwrap();
    let paths = ["a.mtx", "a.mtx.gz", "a.npz"].map(|name| folder.join(name));
    paths
        .iter()
        .for_each(|path| arrays::write_sparse(path, &matrix).unwrap());
    (matrix, paths)
}

#[test]
fn what_is_written_reads_back_with_the_same_bits() {
    fn check<T: Value>() {
        let folder = tempfile::tempdir().unwrap();
        let (matrix, paths) = written::<T>(folder.path());
        for path in paths {
            let found = arrays::read_sparse(&path, None)
                .unwrap()
                .into_csr::<T>()
                .unwrap();
            assert_eq!(format!("{found:?}"), format!("{matrix:?}"));
        }
        assert!(arrays::write_sparse(&folder.path().join("a.npy"), &matrix).is_err());
    }
    check::<f64>();
    check::<f32>();
    check::<f16>();
    check::<half::bf16>();
}

#[test]
#[ignore = "needs SciPy: run `make test-scipy`"]
fn scipy_reads_what_is_written() {
    fn check<T: Value>(dtype: &str) {
        let folder = tempfile::tempdir().unwrap();
        let (matrix, paths) = written::<T>(folder.path());
        for path in paths {
            let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/scipy_files.py");
            let python = std::env::var_os("VCL_TEST_PYTHON").unwrap_or("python3".into());
            let output = Command::new(python)
                .arg(script)
                .arg("read")
                .arg(&path)
                .output()
                .unwrap();
            assert!(
                output.status.success(),
                "{}",
                String::from_utf8_lossy(&output.stderr)
            );
            let text = String::from_utf8(output.stdout).unwrap();
            let dtype = if path.ends_with("a.npz") {
                dtype
            } else {
                "float64"
            };
            assert_eq!(text.lines().next(), Some(&*format!("{dtype} 4 3")));
            let entry = |line: &str| {
                let words =
                    Vec::from_iter(line.split(' ').map(|word| word.parse::<f64>().unwrap()));
                (words[0] as usize, words[1] as usize, T::narrow(words[2]))
            };
            assert!(
                text.lines().skip(1).map(entry).eq(matrix.triplets()),
                "{text}"
            );
        }
    }
    check::<f64>("float64");
    check::<f32>("float32");
    check::<f16>("float32");
}
