//! The `vcl` command. Each subcommand lives in the module of its name.

mod bench;
mod bundle;
mod calibrate;
#[cfg(feature = "llvm")]
mod characterize;
mod collect;
mod completions;
mod db;
mod devices;
mod emit;
mod explain;
mod features;
mod flags;
#[cfg(feature = "llvm")]
mod lower;
mod operand;
mod output;
mod run;
mod signature;
mod solve;
mod statements;
mod supervisor;
mod sweep;
mod system;
mod train;
mod tune;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Run, tune and inspect OpenCL and CUDA kernels
#[derive(Parser)]
#[command(name = "vcl", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices, and why any cannot be used
    Devices(devices::Args),
    /// Run statements, and print or save their targets
    Run(run::Args),
    /// Solve a sparse system A * x = b by iteration, or a dense one by its factors
    Solve(solve::Args),
    /// Print the kernels of statements as OpenCL C or CUDA
    Emit(emit::Args),
    /// Time statements under the chosen profiles
    Bench(bench::Args),
    /// Show the plan, the ranked variants, their features and the choice
    Explain(explain::Args),
    /// Search for the fastest variants, and store the winners
    Tune(tune::Args),
    /// Compile programs ahead, so that an application needs no compiler
    Bundle(bundle::Args),
    /// Count the instructions, memory accesses and resources of OpenCL and CUDA kernels
    Features(features::Args),
    /// Show kernels' arguments, attributes, and local and private memory
    Signature(signature::Args),
    /// Run kernels on the host, and report AIWC's metrics of what they do
    #[cfg(feature = "llvm")]
    Characterize(characterize::Args),
    /// Print kernels as functions that run a whole work-group, in LLVM IR
    #[cfg(feature = "llvm")]
    Lower(lower::Args),
    /// Run a minute of micro-benchmarks, so that untimed choices suit this device
    Calibrate(calibrate::Args),
    /// Time variants of many programs and shapes, as training data
    Collect(collect::Args),
    /// Fit a ranking model to stored timings
    Train(train::Args),
    /// List, export, import or clear stored results
    Db(db::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Bench(args) => bench::run(args),
        Command::Bundle(args) => bundle::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Run(args) => run::run(args),
        Command::Solve(args) => solve::run(args),
        Command::Completions(args) => completions::run(args, Cli::command()),
        Command::Devices(args) => devices::run(args),
        Command::Emit(args) => emit::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Tune(args) => tune::run(args),
        Command::Collect(args) => collect::run(args),
        Command::Train(args) => train::run(args),
        Command::Db(args) => db::run(args),
        Command::Features(args) => features::run(args),
        Command::Signature(args) => signature::run(args),
        #[cfg(feature = "llvm")]
        Command::Characterize(args) => characterize::run(args),
        #[cfg(feature = "llvm")]
        Command::Lower(args) => lower::run(args),
    }
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}
