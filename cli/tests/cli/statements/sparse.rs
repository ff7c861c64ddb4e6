//! Sparse operands and results.

use serde_json::json;

use super::{attempt, printed};
use crate::folder::{Folder, has_opencl};

/// `[[0.1, 0, 2], [0, 0, 0], [2, 0, 0]]`, with an explicit zero in its last place.
const MARKET: &str =
    "%%MatrixMarket matrix coordinate real symmetric\n3 3 3\n1 1 0.1\n3 1 2\n3 3 0\n";

fn folder() -> Folder {
    let huge =
        "%%MatrixMarket matrix coordinate pattern general\n3000 2000000000 1\n7 1999999999\n";
    let folder = Folder::with(&[
        ("a.mtx", MARKET),
        ("huge.mtx", huge),
        ("a.csv", "0,1\n2,0\n"),
    ]);
    folder.write(
        "a.npz",
        include_bytes!("../../../../files/tests/scipy/csc.npz"),
    );
    folder
}

#[test]
fn each_kind_of_value_can_be_sparse() {
    let folder = folder();
    for (statements, operands, expected) in [
        ("S * x", "S=[[1,0],[0,2]]:sparse x=[nan,3]", "[NaN, 6]"),
        ("values(S)", "S=a.mtx:sparse", "[0.1, 2, 2, 0]"),
        ("values(S)", "S=a.csv:sparse", "[1, 2]"),
        ("row_sum(S)", "S=a.npz", "[3, -3, 0, 9]"),
        ("row_sum(S)", "S=f32:a.npz:sparse", "[3, -3, 0, 9]"),
        ("S", "S=a.npz:shape", "[4, 6]"),
        ("sum(S)", "S=huge.mtx:sparse", "1"),
    ] {
        assert_eq!(
            printed(&folder, statements, operands),
            format!("result = {expected}\n")
        );
    }
}

#[test]
fn a_sparse_matrix_takes_the_type_that_is_asked_for_or_demanded() {
    let folder = folder();
    for (operands, expected) in [
        ("S=a.mtx:sparse x=[1,0,0]", "f32"),
        ("S=f64:a.mtx:sparse x=[1,0,0]", "f64"),
        ("S=a.mtx:sparse x=[1,0,0] --type f64", "f64"),
        ("S=a.mtx:sparse x=f64:[1,0,0]", "f64"),
    ] {
        let found = folder.json(&format!("run S*x {operands} --device host --json"));
        assert_eq!(
            found["result"],
            json!({"type": expected, "shape": [3], "values": [0.1, 0, 2]})
        );
    }
}

#[test]
fn sparse_targets_and_results_are_printed_and_saved() {
    let folder = folder();
    let (statements, operand) = ("S *= 2; T = -S; abs(T).t()", "S=[[0,1,2],[3,0,0]]:sparse");
    let text = printed(&folder, statements, operand);
    assert!(
        text.starts_with("S = [(0, 1, 2),\n     (0, 2, 4),\n     (1, 0, 6)]  (f32:2x3:sparse)\n"),
        "{text}"
    );
    let found: serde_json::Value = printed(&folder, statements, &format!("{operand} --json"))
        .parse()
        .unwrap();
    let expected = json!({
        "type": "f32", "shape": [2, 3], "sparse": true,
        "starts": [0, 2, 3], "columns": [1, 2, 0], "values": [-2, -4, -6],
    });
    assert_eq!(found["T"], expected);

    printed(&folder, statements, &format!("{operand} --out saved"));
    let expected =
        "%%MatrixMarket matrix coordinate real general\n3 2 3\n1 2 6.0\n2 1 2.0\n3 1 4.0\n";
    assert_eq!(folder.read("saved/result.mtx"), expected);
    assert_eq!(
        printed(&folder, "values(S)", "S=saved/S.mtx:sparse"),
        "result = [2, 4, 6]\n"
    );
}

#[test]
fn what_cannot_be_sparse_is_refused() {
    let folder = folder();
    for (operand, cause) in [
        ("S=i32:a.mtx:sparse", "holds floats, not i32"),
        (
            "S=f32:8x8:sparse",
            "a shape does not say where its entries lie",
        ),
        ("S=[1,2]:sparse", "has 2 axes, and this array has 1"),
        ("S=a.mtx:col:sparse", "has no layout"),
        ("S=missing.mtx:sparse", "cannot read missing.mtx"),
        ("S=f16:[[1e6]]:sparse", "does not fit in f16"),
    ] {
        let run = attempt(&folder, "sum(S)", operand);
        assert!(
            run.code == 1 && run.err.contains(cause),
            "{operand}: {}",
            run.err
        );
    }
}

#[test]
fn every_command_takes_sparse_operands_and_a_forced_format() {
    let (folder, program) = (folder(), "y=S*x S=a.mtx:sparse x=[10,1,1]");
    let emit = |format| {
        folder.output(&format!(
            "emit {program} --dialect cuda --sparse-format {format}"
        ))
    };
    assert!(emit("sliced").contains("slices") && !emit("csr").contains("slices"));
    if !has_opencl() {
        return;
    }
    let on_device = |command: &str| {
        folder.output(&format!(
            "{command} {program} --device opencl --sparse-format sliced"
        ))
    };
    assert_eq!(on_device("run"), "y = [3, 0, 20]\n");
    assert!(on_device("explain").contains("slices"));
    assert!(on_device("bench --samples 1").contains("GB/s"));
    assert!(on_device("tune --effort quick").contains("slices"));
    #[cfg(feature = "llvm")]
    assert!(on_device("characterize").contains("slices"));
}
