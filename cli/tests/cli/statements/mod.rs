//! `vcl devices`, `run`, `emit`, `bench` and `completions`.

mod bad_input;
mod emit;
mod files;
mod sparse;

use serde_json::json;

use crate::folder::{Folder, Run, has_opencl};

/// Runs statements on the host, with operands and flags that hold no spaces.
fn attempt(folder: &Folder, statements: &str, rest: &str) -> Run {
    let mut arguments = vec!["run", statements];
    arguments.extend(rest.split_whitespace());
    folder.run_with(&[("VCL_DEVICE", "host")], &arguments)
}

#[track_caller]
fn printed(folder: &Folder, statements: &str, rest: &str) -> String {
    let run = attempt(folder, statements, rest);
    assert_eq!((run.code, run.err.as_str()), (0, ""));
    run.out
}

#[test]
fn targets_and_closing_expressions_are_printed() {
    let folder = Folder::with(&[]);
    for (statements, operands, expected) in [
        ("y = A * x", "A=[[1,2],[3,4]] x=[1,1]", "y = [3, 7]\n"),
        (
            "vcl!< x = A * x >",
            "A=[[1,2],[3,4]]:col x=[1,1]",
            "x = [3, 7]\n",
        ),
        (
            "A += 1",
            "A=[[1,2],[3,4]]:col",
            "A = [[2, 3],\n     [4, 5]]\n",
        ),
        (
            "permute(T, 2, 0, 1)",
            "T=[[[1,2]],[[3,4]]]",
            "result = [[[1],\n           [3]],\n          [[2],\n           [4]]]\n",
        ),
        (
            "all(abs(T) <= 1) & (sum(T * 0 + 1) == 48)",
            "T=f32:2x2x3x4",
            "result = true\n",
        ),
        ("x[m] = 9", "x=[1,2] m=[false,true]", "x = [1, 9]\n"),
        ("s += a; s * a", "s=1 a=0.5", "s = 1.5\nresult = 0.75\n"),
        (
            "(x > 1, argmax(x))",
            "x=[1,nan]",
            "result_0 = [false, false]\nresult_1 = 1\n",
        ),
        (
            "x[k..] = k; iota(n)",
            "x=[0,0,0] k=1 n=2",
            "x = [0, 1, 1]\nresult = [0, 1]\n",
        ),
        (
            "select(m, x, 0)",
            "m=[true,false] x=[-inf,2]",
            "result = [-inf, 0]\n",
        ),
        ("x + x", "x=[]", "result = []\n"),
    ] {
        assert_eq!(printed(&folder, statements, operands), expected);
    }
}

#[test]
fn untyped_values_take_the_flag_then_their_use_then_f32() {
    let folder = Folder::with(&[]);
    for (operands, expected) in [
        ("x=[7] a=3", "2.3333333"),
        ("x=[7] a=3 --type f64", "2.3333333333333335"),
        ("x=u32:[7] a=3", "2"),
        ("x=[18446744073709551615] a=1u64", "18446744073709551615"),
        ("x=[7] a=3bf16", "2.328125"),
    ] {
        let expected = format!("result = [{expected}]\n");
        assert_eq!(printed(&folder, "x / a", operands), expected);
    }
}

#[test]
fn noise_is_fixed_by_name_and_seed_alone() {
    let folder = Folder::with(&[]);
    let noise = |name: &str, rest: &str| printed(&folder, name, &format!("{name}={rest}"));
    let first = noise("A", "f64:3x2");
    assert_eq!(first, noise("A", "f64:3x2:col"));
    assert_ne!(first, noise("B", "f64:3x2"));
    assert_ne!(first, noise("A", "f64:3x2 --seed 1"));
    let uniform = "(abs(min(x) + 1) < 0.01) & (norm_inf(x) <= 1) & (abs(mean(x)) < 0.02)";
    assert_eq!(printed(&folder, uniform, "x=f32:70000"), "result = true\n");
}

#[test]
fn json_keeps_types_shapes_and_special_values() {
    let folder = Folder::with(&[]);
    assert_eq!(
        folder.json("run B=A./0;any(B[0,..]>0) A=[[1,0],[-1,1]] --device host --json"),
        json!({
            "B": {"type": "f32", "shape": [2, 2], "values": [["inf", "NaN"], ["-inf", "inf"]]},
            "result": {"type": "bool", "shape": [], "values": true},
        })
    );
}

#[test]
fn an_operand_with_a_greek_name_reaches_a_kernel() {
    let folder = Folder::with(&[]);
    if has_opencl() {
        let variables = [("VCL_TUNE", "off")];
        let run = folder.run_with(
            &variables,
            &["run", "α = 0.5 * x", "x=[3]", "--device=opencl"],
        );
        assert_eq!(run.out, "α = [1.5]\n", "{}", run.err);
    }
}

#[test]
fn bench_counts_one_run() {
    let folder = Folder::with(&[]);
    let report = folder.json("bench y=A*x A=f32:8x4 x=f32:4 --device host --samples 1 --json");
    assert!(report["microseconds"].as_f64().unwrap() > 0.0);
    let counts = ["launches", "bytes", "flops"].map(|key| report[key].as_u64().unwrap());
    assert_eq!(counts, [1, 4 * (32 + 4 + 8), 2 * 32]);
}

#[test]
fn each_back_end_has_a_device_or_a_reason() {
    let listing = Folder::with(&[]).json("devices --json");
    for backend in ["cuda", "opencl", "host"] {
        let has = |list: &str, key: &str| {
            let mut entries = listing[list].as_array().unwrap().iter();
            entries.any(|it| it["backend"] == backend && it[key].as_str().unwrap() != "")
        };
        assert!(has("devices", "name") || has("missing", "reason"));
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::with(&[]).output(&format!("completions {shell}"));
        assert!(script.contains("dialect") && script.contains("bench"));
    }
}

#[test]
fn no_color_turns_colour_off() {
    let help = |no_color| {
        let variables = [("CLICOLOR_FORCE", "1"), ("NO_COLOR", no_color)];
        Folder::with(&[]).run_with(&variables, &["--help"]).out
    };
    assert!(help("").contains('\x1b') && !help("1").contains('\x1b'));
}
