//! Reading `.sim` files.

use std::fs;

use vcl_features::Result;
use vcl_features::dynamic::{Argument, Program, Simulation};

/// A kernel of an `int` buffer, a `float` buffer, local memory and a `short`.
const PROGRAM: &str = r#"
define spir_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(3) %c, i16 %d)
    !kernel_arg_addr_space !0 !kernel_arg_type !1 !kernel_arg_name !2 { ret void }
!0 = !{i32 1, i32 1, i32 3, i32 0}
!1 = !{!"int*", !"float2*", !"Pair*", !"short"}
!2 = !{!"a", !"b", !"c", !"d"}
"#;

fn read(text: impl AsRef<[u8]>) -> Result<Simulation> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.ll"), PROGRAM).unwrap();
    fs::write(folder.path().join("k.sim"), text).unwrap();
    Simulation::from_file(folder.path().join("k.sim"), &Program::options())
}

fn with_first(argument: &str) -> Result<Simulation> {
    read(format!(
        "k.ll\nk\n4 1 1\n2 1 1\n{argument}\n<null>\n<size=8>\n<size=2> 7\n"
    ))
}

#[test]
fn headers_give_the_values_that_oclgrind_dumps() {
    for (argument, values) in [
        ("<size=12 dump> 1 # one\n -2\t+3", "1 -2 3"),
        ("<size=12 range=5:-2:1 dump>", "5 3 1"),
        ("< dump size=8 float fill=0.1 >", "0.1 0.1"),
        (
            "<size=24 double range=1e10:0.5e10:2e10 dump>",
            "1e+10 1.5e+10 2e+10",
        ),
        ("<size=8 hex dump>ff 0xFFFFFFFF", "0x000000ff 0xffffffff"),
        ("<size=2 uchar dump wo> 255 0", "255 0"),
        ("<size=4 half dump ro> 0.5 -inf", "0.5 -inf"),
        ("<size=4 noinit dump>", "0"),
    ] {
        let simulation = with_first(argument).unwrap();
        let text = simulation.dumps().next().unwrap().to_string();
        let found: Vec<_> = text
            .lines()
            .filter_map(|line| Some(line.split_once(" = ")?.1))
            .collect();
        assert_eq!(found.join(" "), values);
        assert_eq!(
            simulation.initialised_buffers(),
            u64::from(!argument.contains("noinit"))
        );
    }
}

#[test]
fn layout_and_encoding_do_not_matter() {
    let text = "\u{feff}# A comment\r\nk.ll k 4 2 1 2 1 1 <size=4 ro> 1 <size=8 fill=2><size=8>\r\n<size=2>7";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let simulation = read(bytes).unwrap();
        let launch = simulation.launch();
        assert_eq!((launch.groups, launch.group_size), ([2, 2, 1], [2, 1, 1]));
        assert_eq!(
            launch.arguments,
            [
                Argument::ReadOnly(0),
                Argument::Buffer(1),
                Argument::Local(8),
                Argument::Value(vec![7, 0])
            ]
        );
    }
}

#[test]
fn a_malformed_argument_is_named_with_its_line() {
    for (argument, expected) in [
        (
            "<size=8> 1",
            "line 6: argument `a`: expected 2 values, found an argument's header after 1",
        ),
        (
            "<size=4> 1 2",
            "line 5: argument `b`: expected a header such as <size=4>, found `2`",
        ),
        ("<size=4> 1.5", "line 5: argument `a`: `1.5` is not a value"),
        ("<size=1 char> 128", "`128` is not a value"),
        (
            "<size=4 fill=1",
            "line 5: argument `a`: the header has no closing",
        ),
        ("<fill=1>", "needs size=BYTES"),
        ("<size=-4>", "`-4` is not a size"),
        ("<size=6 fill=1>", "no multiple"),
        ("<size=4 dunp>", "unknown header word `dunp`"),
        ("<size=4 int float>", "the type is given twice"),
        ("<size=4 fill=1 noinit>", "only one of"),
        ("<size=4 ro wo>", "exclude each other"),
        ("<size=4 null>", "`null` goes with no other word"),
        ("<size=8 range=0:1:2>", "does not have the 2 values"),
        ("<size=8 float range=0:0:2>", "does not have the 2 values"),
        ("<size=8 range=0:1>", "expected range=FIRST:STEP:LAST"),
        ("<size=999999999999 fill=0>", "the limit of 4 GiB"),
    ] {
        let error = with_first(argument).unwrap_err().to_string();
        assert!(
            error.contains("k.sim: line ") && error.contains(expected),
            "{error}"
        );
    }
}

#[test]
fn a_malformed_launch_is_named_with_its_line() {
    for (text, expected) in [
        (
            "",
            "line 1: expected the program's path, found the end of the file",
        ),
        (
            "\nmissing.cl",
            "line 2: the program `missing.cl` is neither",
        ),
        ("k.ll\nj", "line 2: no kernel is called `j`"),
        (
            "k.ll\nk\n4 0 1",
            "line 3: expected three global sizes of 1 or more, found `0`",
        ),
        (
            "k.ll\nk\n4 1 1\n3 1 1",
            "line 4: the local sizes [3, 1, 1] do not divide",
        ),
        (
            "k.ll k 1 1 1 1 1 1\n<null>\n",
            "line 2: argument `b`: expected a header",
        ),
        (
            "k.ll k 1 1 1 1 1 1 <null> <null> <size=4>\n<size=4> 1",
            "line 2: argument `d`: its type, short, needs size=2",
        ),
        (
            "k.ll k 1 1 1 1 1 1 <null> <null> <size=4> <size=2> 1\n<size=4>",
            "line 2: expected the end of the file after 4 arguments",
        ),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
