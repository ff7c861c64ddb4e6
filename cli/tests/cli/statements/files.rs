//! `.npy` and Matrix Market files.

use super::printed;
use crate::folder::Folder;

/// A `.npy` file, as its specification lays it out.
pub fn npy(version: u8, descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    let len = &header.len().to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [
        b"\x93NUMPY",
        &[version, 0][..],
        len,
        header.as_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn npy_in_every_version_and_order() {
    let folder = Folder::with(&[]);
    for (version, descr, fortran) in [(1, "<i4", false), (2, ">i4", true), (3, "<i4", true)] {
        let values = if fortran {
            [1, 4, 2, 5, 3, 6]
        } else {
            [1, 2, 3, 4, 5, 6]
        };
        let bytes = if descr == "<i4" {
            i32::to_le_bytes
        } else {
            i32::to_be_bytes
        };
        let data = values.map(bytes).concat();
        folder.write("a b.NPY", npy(version, descr, fortran, "(2, 3)", &data));
        let run = folder.run_with(&[], &["run", "A[0, ..]", "A=a b.NPY", "--device=host"]);
        assert_eq!(run.out, "result = [1, 2, 3]\n", "{}", run.err);
    }
    folder.write("s.npy", npy(1, "<f2", false, "()", &[0x00, 0x3e]));
    assert_eq!(printed(&folder, "s", "s=s.npy"), "result = 1.5\n");
}

#[test]
fn what_is_written_reads_back() {
    let folder = Folder::with(&[]);
    for elem in ["f16", "bf16", "f32", "f64", "i32", "u32", "i64", "u64"] {
        let given = format!("A={elem}:[[1,2,3],[4,5,6]]:col --out out/new");
        assert_eq!(
            printed(&folder, "A += 1; m = A[.., 0] > 2; sum(A)", &given),
            ""
        );
        let saved = "A=out/new/A.npy m=out/new/m.npy s=out/new/result.npy";
        let read = printed(&folder, "select(m, A[.., 1], s)", saved);
        assert_eq!(read, "result = [27, 6]\n");
    }
}

#[test]
fn matrix_market_in_every_form() {
    let folder = Folder::with(&[]);
    for (rest, expected) in [
        (
            "array real general\n2 2\n1\n2.5\n3D0\n4e-0",
            "[1, 3], [2.5, 4]",
        ),
        ("array integer symmetric\n2 2\n1\n2\n3", "[1, 2], [2, 3]"),
        ("array real skew-symmetric\n2 2\n5", "[0, -5], [5, 0]"),
        (
            "coordinate pattern symmetric\n2 2 2\n2 1\n2 2",
            "[0, 1], [1, 1]",
        ),
        (
            "coordinate integer general\n2 2 3\n1 2 3\n2 1 -1\n1 2 +4",
            "[0, 7], [-1, 0]",
        ),
        (
            "COORDINATE Real General\r\n%\r\n\r\n 2\t2 1\r\n% c\r\n1 1 .5\r\n",
            "[0.5, 0], [0, 0]",
        ),
    ] {
        folder.write("A.mtx", format!("%%MatrixMarket matrix {rest}"));
        let shown = printed(&folder, "B = A", "A=A.mtx").replace("\n    ", "");
        assert_eq!(shown, format!("B = [{expected}]\n"));
    }
}

#[test]
fn a_matrix_market_column_is_a_vector_where_one_is_needed() {
    let text = "\u{feff}%%MatrixMarket matrix array real general\n2 1\n0.1\n0\n";
    let folder = Folder::with(&[("b.mtx", text)]);
    assert_eq!(
        printed(&folder, "b.t()", "b=b.mtx"),
        "result = [[0.1, 0]]\n"
    );
    let square = printed(&folder, "dot(b, b)", "b=f64:b.mtx");
    assert_eq!(square, "result = 0.010000000000000002\n");
}
