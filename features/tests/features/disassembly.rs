//! The original's columns against a count of clang's own disassembly, made from its text alone.

use std::collections::HashMap;
use std::process::Command;

use vcl_features::{Module, Options, Totals};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/features/data/mixed.cl");

fn class(opcode: &str) -> &'static str {
    match opcode {
        "add" | "sub" | "mul" | "udiv" | "sdiv" | "urem" | "srem" => "binOps",
        "fadd" | "fsub" | "fmul" | "fdiv" | "frem" => "binOps",
        "shl" | "lshr" | "ashr" | "and" | "or" | "xor" => "bitBinOps",
        "extractelement" | "insertelement" | "shufflevector" => "vecOps",
        "extractvalue" | "insertvalue" => "aggOps",
        "load" => "loadOps",
        "store" => "storeOps",
        _ => "otherOps",
    }
}

/// The columns that one line of disassembly adds to.
fn columns(line: &str) -> Vec<&'static str> {
    if line.starts_with("define ") || line.starts_with("declare ") {
        return vec!["functions"];
    }
    let Some(instruction) = line
        .strip_prefix("  ")
        .filter(|rest| !rest.starts_with([' ', ']']))
    else {
        return Vec::new();
    };
    let instruction = instruction
        .split_once(" = ")
        .map_or(instruction, |(_, rest)| rest);
    let opcode = instruction.split(' ').next().unwrap();
    let mut columns = vec!["totalOps", class(opcode)];
    match opcode {
        "br" | "ret" | "switch" | "unreachable" => columns.push("bbs"),
        "load" | "store" => columns.push(match instruction.rsplit_once(", ptr ").unwrap().1 {
            pointer if pointer.starts_with("addrspace(3)") => "lMemAcc",
            pointer if pointer.starts_with("addrspace(") => "gMemAcc",
            _ => "pMemAcc",
        }),
        _ => {}
    }
    columns
}

#[test]
fn totals_agree_with_the_text() {
    for level in ["0", "3"] {
        let clang = std::env::var_os("VCL_CLANG").unwrap_or("clang-19".into());
        let output = Command::new(clang)
            .args([
                "-x",
                "cl",
                "-target",
                "spir64",
                "-S",
                "-emit-llvm",
                "-o",
                "-",
                SOURCE,
            ])
            .args(
                [format!("-O{level}")]
                    .into_iter()
                    .chain((level == "0").then(|| "-fgnu89-inline".into())),
            )
            .output()
            .unwrap();
        let mut expected = HashMap::new();
        for column in String::from_utf8_lossy(&output.stdout)
            .lines()
            .flat_map(columns)
        {
            *expected.entry(column).or_insert(0) += 1;
        }
        assert!(expected["totalOps"] > 100);

        let mut options = Options::default();
        options.optimization = level.parse().unwrap();
        let totals = Module::from_file(SOURCE, &options).unwrap().totals;
        for (name, count) in totals.columns() {
            assert_eq!(
                count,
                expected.get(name).copied().unwrap_or(0),
                "{name} at -O{level}"
            );
        }
        assert_eq!(Totals::from_file(SOURCE, &options).unwrap(), totals);
        assert_eq!(Module::from_ir(&output.stdout).unwrap().totals, totals);
    }
}
