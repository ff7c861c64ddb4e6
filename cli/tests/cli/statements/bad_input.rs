//! Bad input gets a message that names the cause, and nothing is written.

use super::files::npy;
use super::{attempt, has_opencl};
use crate::folder::Folder;

#[track_caller]
fn refuses(folder: &Folder, statements: &str, rest: &str, code: i32, cause: &str) {
    let run = attempt(folder, statements, &format!("{rest} --out out"));
    let context = format!("{statements} {rest}: {}", run.err);
    assert_eq!((run.code, run.out.as_str()), (code, ""), "{context}");
    assert!(run.err.contains(cause), "{context}");
    assert!(!folder.path().join("out").exists(), "{context}");
}

#[test]
fn mistakes_in_statements_and_operands() {
    let folder = Folder::with(&[]);
    for (statements, rest, cause) in [
        ("y = A * * x", "", "`*`"),
        ("y = sqr(x)", "x=1", "did you mean `sqrt`"),
        ("y = A * x", "A=f32:2x3 x=[1,2]", "2x3"),
        ("y = A * x", "A=f32:2x3", "`x` has no value"),
        ("y += x", "x=[1]", "`y` has no value"),
        ("y = x", "x=1 x=2", "given twice"),
        ("y = x + z", "x=f32:2 z=f64:2", "types differ"),
        ("y = x[k]", "x=[1] k=0.5", "takes an integer"),
        ("y = x[k]", "x=[1] k=1", "x[k]"),
        ("y = x", "x=[[1,2],[3]]", "row 2 has 1"),
        ("y = x", "x=[1,,2]", "missing"),
        ("y = x", "x=[1,2", "not closed"),
        ("y = x", "x=[[[[[[[1]]]]]]]", "at most 6 dimensions"),
        ("y = x", "x=[[[1]],[[2,3]]]", "part 2 has another shape"),
        ("y = x", "x=u32:[-1]", "-1 does not fit in u32"),
        ("y = x", "x=i32:[0.5]", "0.5 does not fit in i32"),
        ("y = x", "x=1e39", "does not fit in f32"),
        ("y = x", "x=f32:1x1x1x1x1x1x2", "the limit is 6"),
        ("y = x", "x=f32:2x2x2:col", "row-major"),
        ("y = x", "x=data.txt", "expected a file that exists"),
        ("y = x", "x=absent.npy", "absent.npy"),
        ("y = x", "x=f32:9999999x9999999", "bytes"),
        ("y = x", "x=f32:99999999999x99999999999", "too large"),
        ("y = outer(x, x)", "x=f64:1000000", "bytes"),
        ("result = x; x", "x=1", "closing expression"),
        ("y = x", "x=1 --device cuda:99", "cuda"),
    ] {
        refuses(&folder, statements, rest, 1, cause);
    }
}

#[test]
fn bad_usage_has_a_status_of_its_own() {
    let folder = Folder::with(&[]);
    for (rest, cause) in [
        ("x", "NAME=VALUE"),
        ("x=1 --type f128", "bf16"),
        ("x=1 --device gpu", "opencl[:N]"),
        ("x=1 --profile width", "KEY=VALUE"),
        ("x=1 --profile colour=3", "colour"),
        ("x=1 --profile row.width=4", "rows"),
    ] {
        refuses(&folder, "y = x", rest, 2, cause);
    }
}

#[test]
fn a_profile_that_does_not_fit() {
    let folder = Folder::with(&[]);
    if has_opencl() {
        let rest = "x=f32:64 --device opencl --profile vector.width=3";
        refuses(&folder, "y = x + x", rest, 1, "width=3");
    }
}

#[test]
fn damaged_npy_files() {
    let folder = Folder::with(&[]);
    let file = |descr, shape, len| npy(1, descr, false, shape, &vec![0; len]);
    let nested = "(".repeat(60);
    for (bytes, cause) in [
        (Vec::new(), "does not start as"),
        (
            file("<f4", "(2,)", 8)[..20].to_vec(),
            "ends inside its header",
        ),
        (file("<f4", "(2,)", 7), "holds 7"),
        (file("<f4", "(1000000000000,)", 8), "holds 8"),
        (file("<f4", "(99999999999, 99999999999)", 8), "too large"),
        (file("<f4", "(1, 1, 1, 1, 1, 1, 2)", 8), "7 dimensions"),
        (file("<f4", &nested, 8), "plain array"),
        (file("<c8", "(1,)", 8), "<c8"),
        (file("|O", "(1,)", 8), "|O"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "limit"),
    ] {
        folder.write("x.npy", bytes);
        refuses(&folder, "y = x", "x=x.npy", 1, cause);
    }
}

#[test]
fn damaged_matrix_market_files() {
    let folder = Folder::with(&[]);
    for (rest, cause) in [
        ("coordinate real", "first line"),
        ("coordinate complex general\n1 1 0", "complex"),
        ("coordinate real general\n2 2 9999999999\n1 1 1", "holds 1"),
        ("coordinate real general\n9999999 9999999 0", "too large"),
        ("coordinate real general\n2 2 1\n0 1 1", "line 3: the row"),
        (
            "coordinate real general\n2 2 1\n1 1 1,5",
            "`1,5` is not a number",
        ),
        ("coordinate real symmetric\n2 3 0", "square"),
        (
            "coordinate pattern symmetric\n2 2 2\n1 2\n2 1",
            "lists both",
        ),
        ("array real general\n60000 60000\n1", "holds 1"),
        ("array real general\n1 1\n1\n2", "line 4: there are more"),
        ("array integer general\n1 1\n1.5", "integers"),
    ] {
        folder.write("A.mtx", format!("%%MatrixMarket matrix {rest}\n"));
        refuses(&folder, "B = A", "A=A.mtx", 1, cause);
    }
}

#[test]
fn no_file_is_replaced_unless_all_can_be() {
    let folder = Folder::with(&[("out/y.npy", "old"), ("out/z.npy/kept", "")]);
    let run = attempt(&folder, "y = x; z = x", "x=[1] --out out");
    assert!(run.code == 1 && run.err.contains("z.npy"), "{}", run.err);
    assert_eq!(folder.read("out/y.npy"), "old");
    assert_eq!(folder.path().join("out").read_dir().unwrap().count(), 2);
}

#[test]
fn a_search_refuses_standard_input() {
    let run = Folder::with(&[]).run("tune y=2*x x=/dev/stdin");
    assert!(
        run.code != 0 && run.err.contains("save it to a file"),
        "{}",
        run.err
    );
}
