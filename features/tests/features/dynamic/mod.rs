//! Lowering and running kernels.

mod aiwc;
mod builtins;
mod cuda;
mod faults;
mod launches;
mod lowering;
mod peers;
mod sim;
mod warps;

use std::path::{Path, PathBuf};

use vcl_features::Language;
use vcl_features::dynamic::{Argument, Launch, Program, Run, Settings};

fn data(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/features/data")
        .join(name)
}

fn compile(source: &str, language: Language) -> Program {
    Program::from_source(source, language, &Program::options())
        .unwrap_or_else(|error| panic!("{error}"))
}

fn ints(values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    values.into_iter().flat_map(i32::to_le_bytes).collect()
}

fn as_ints(bytes: &[u8]) -> Vec<i32> {
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(i32::from_le_bytes)
        .collect()
}

/// Runs a kernel whose only argument is a buffer of `len` zeros.
fn run_on_ints(
    program: &Program,
    kernel: &str,
    [groups, size]: [u64; 2],
    len: usize,
) -> vcl_features::Result<(Run, Vec<i32>)> {
    let launch = Launch::new(
        kernel,
        [groups, 1, 1],
        [size, 1, 1],
        vec![Argument::Buffer(0)],
    );
    let mut buffers = [vec![0; 4 * len]];
    let mut settings = Settings::default();
    settings.budget = 200_000;
    let run = program.run(&launch, &mut buffers, &settings)?;
    Ok((run, as_ints(&buffers[0])))
}

#[track_caller]
fn assert_metrics(run: &Run, expected: &[(&str, f64)]) {
    let features = run.features();
    let found: Vec<_> = expected
        .iter()
        .map(|&(name, _)| (name, features.get(name).unwrap()))
        .collect();
    assert_eq!(found, expected);
}
