//! The `vcl` command. Each subcommand lives in the module of its name.

mod worker;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Run, tune and inspect OpenCL and CUDA kernels
#[derive(Parser)]
#[command(name = "vcl", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {}
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
