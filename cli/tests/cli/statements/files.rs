//! Operands in files. `vcl-files` tests each format's forms.

use super::{attempt, printed};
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

#[test]
fn a_table_of_one_line_is_a_vector_unless_a_matrix_is_needed() {
    let folder = Folder::with(&[("x.out", "# x\n1.0e+00\n2.0e+00\n"), ("row.csv", "3,4\n")]);
    let given = "x=x.out r=row.csv";
    assert_eq!(printed(&folder, "x + r", given), "result = [4, 6]\n");
    assert_eq!(printed(&folder, "(r * x)[0, 0]", given), "result = 11\n");
}

#[test]
fn integers_keep_their_digits() {
    let market = |value| format!("%%MatrixMarket matrix array integer general\n1 2\n{value}\n3");
    let folder = Folder::with(&[
        ("small.mtx", &market("1")),
        ("int.mtx", &market("16777217")),
        ("long.mtx", &market("9007199254740993")),
        ("int.csv", "16777217,3,5"),
    ]);
    folder.write("u8.npy", npy(1, "|u1", false, "(2,)", &[255, 1]));
    for (statement, given, expected) in [
        ("A / 2", "A=small.mtx", "[[0.5, 1.5]]"),
        ("A", "A=int.mtx", "[[16777217, 3]]"),
        ("A", "A=long.mtx", "[[9007199254740993, 3]]"),
        ("A", "A=int.csv", "[16777217, 3, 5]"),
        ("A", "A=f32:int.csv", "[16777216, 3, 5]"),
        ("A + 1", "A=u8.npy", "[256, 2]"),
        ("A / 2", "A=f32:u8.npy", "[127.5, 0.5]"),
    ] {
        let shown = printed(&folder, statement, given);
        assert_eq!(shown, format!("result = {expected}\n"), "{given}");
    }
    let rounded = attempt(&folder, "A * x", "A=int.mtx x=f32:2");
    assert!(
        rounded.err.contains("16777217 would become"),
        "{}",
        rounded.err
    );
}

#[test]
fn an_array_of_an_archive_is_named_after_a_colon() {
    let header = br#"{"col":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},
        "dense/kernel:0":{"dtype":"BF16","shape":[1],"data_offsets":[1,3]}}"#;
    let folder = Folder::with(&[]);
    let bytes = [&header.len().to_le_bytes()[..], header, &[7, 0xc0, 0x3f]].concat();
    folder.write("m.safetensors", bytes);
    let given = "a=bf16:m.safetensors:col b=m.safetensors:dense/kernel:0";
    assert_eq!(printed(&folder, "a + b", given), "result = [8.5]\n");
    let unnamed = attempt(&folder, "a", "a=m.safetensors").err;
    let advice = "`col`, `dense/kernel:0`, as m.safetensors:NAME";
    assert!(unnamed.contains(advice), "{unnamed}");
}

#[test]
fn a_negative_zero_is_printed_with_its_point() {
    let printed = Folder::with(&[]).output("run y=-x x=[0.0,1] --device host");
    assert!(printed.contains("[-0.0, -1]"), "{printed}");
}
