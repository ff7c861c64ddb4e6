//! Runs the `vcl` commands in the manual's samples, through a shell as its reader would.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use vcl_features::Nvrtc;

use crate::folder::Folder;

const MATMUL: &str = "kernel void matmul(global float* a, global float* b, global float* c) {
    for (int k = 0; k < 64; k++) c[get_global_id(0)] += a[k] * b[k];
}";
const REDUCE_CL: &str = "kernel void reduce(global int* x) { x[0] += x[1]; }";
const REDUCE_CU: &str = "__global__ void reduce(int* x) { x[0] += x[1]; }";
const REDUCE_SIM: &str = "reduce.cl reduce 1 1 1 1 1 1 <size=8 fill=1>";

/// Commands with any of these take minutes or a GPU, so only their flags are checked.
const COSTLY: [&str; 6] = [
    "vcl calibrate",
    "vcl tune",
    "vcl collect",
    "vcl train",
    "vcl db import",
    "template=mma",
];

/// A command, with its output if the manual shows that.
struct Sample {
    command: String,
    output: Option<String>,
}

fn samples_in(page: &str) -> Vec<Sample> {
    let mut samples = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        if let Some(session) = block.strip_prefix("console\n$ ") {
            let (command, output) = session.split_once('\n').unwrap();
            samples.push(Sample {
                command: command.to_owned(),
                output: Some(output.to_owned()),
            });
        } else if block.starts_with("sh\n") {
            let commands = block.lines().filter(|line| line.starts_with("vcl "));
            samples.extend(commands.map(|line| Sample {
                command: line.split(" #").next().unwrap().to_owned(),
                output: None,
            }));
        }
    }
    samples
}

fn samples() -> Vec<Sample> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let docs = fs::read_dir(root.join("docs")).unwrap();
    let pages = docs.map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|end| end == "md"));
    pages
        .chain([root.join("README.md")])
        .flat_map(|path| samples_in(&fs::read_to_string(path).unwrap()))
        .collect()
}

/// Runs a command that must succeed, and gives what it printed.
fn shell(folder: &Folder, command: &str) -> String {
    let output = Command::new("sh")
        .arg("-c")
        .arg(format!("vcl() {{ \"$0\" \"$@\"; }}; {command}"))
        .arg(env!("CARGO_BIN_EXE_vcl"))
        .current_dir(folder.path())
        .env("VCL_CACHE_DIR", folder.path().join(".cache"))
        .env("sweeps", "rows")
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command}\n{errors}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn documented_commands_run() {
    let folder = Folder::with(&[
        ("kernels/matmul.cl", MATMUL),
        ("matmul.cl", MATMUL),
        ("reduce.cl", REDUCE_CL),
        ("reduce.cu", REDUCE_CU),
        ("reduce.sim", REDUCE_SIM),
        ("programs.txt", "y = A * x @ A=f32:64x64 x=f32:64"),
    ]);
    #[cfg(unix)]
    crate::features::applications::build(&folder, "my-app");
    let samples = samples();
    assert!(samples.iter().any(|sample| sample.output.is_some()));
    for Sample { command, output } in samples {
        let skip = |error: &_| {
            assert!(std::env::var_os("VCL_REQUIRE").is_none(), "{error}");
            let _ = writeln!(std::io::stderr(), "skipping `{command}`: {error}");
        };
        let lacks_nvrtc = (command.contains("--resources") || command.contains("--extend"))
            && Nvrtc::load().inspect_err(skip).is_err();
        if lacks_nvrtc || COSTLY.iter().any(|words| command.contains(words)) {
            shell(&folder, &format!("{command} --help"));
            continue;
        }
        let small = command.replace("8192", "64").replace("4096", "64");
        let printed = shell(&folder, &small);
        assert!(output.is_none_or(|shown| shown == printed), "{printed}");
    }
}
