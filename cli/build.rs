//! Compiles the OpenCL layer that `vcl characterize` has applications load.
//!
//! `cargo install` installs only programs, so the command carries the shared library inside it.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=layer");
    if env::var_os("CARGO_FEATURE_LLVM").is_none() || env::var_os("CARGO_CFG_UNIX").is_none() {
        return;
    }
    let variable = |name| env::var_os(name).expect("cargo sets it for build scripts");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([
        "layer/lib.rs",
        "--crate-name=vcl_layer",
        "--crate-type=cdylib",
        "--edition=2024",
    ]);
    rustc.args([
        "-Copt-level=2",
        "-Cpanic=abort",
        "-Cstrip=symbols",
        "--cap-lints=allow",
    ]);
    if variable("CARGO_CFG_TARGET_VENDOR") != "apple" {
        // A loader may unload its layers at exit, while the driver still holds their callbacks.
        rustc.arg("-Clink-arg=-Wl,-z,nodelete");
    }
    rustc.arg("--target").arg(variable("TARGET"));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc
        .arg("-o")
        .arg(Path::new(&variable("OUT_DIR")).join("layer.so"));
    let status = rustc.status().expect("rustc can be started");
    assert!(status.success(), "the OpenCL layer does not compile");
}
