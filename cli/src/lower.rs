//! `vcl lower`: prints the work-group functions of a file's kernels.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_features::dynamic::{Program, Simulation};

use crate::characterize::{CompileArgs, is_simulation};
use crate::sweep::printable;
use crate::{output, worker};

#[derive(clap::Args)]
pub struct Args {
    /// A .cl, .cu, .bc or .ll file, or a .sim file that names one
    file: PathBuf,
    /// The kernel to lower [default: each in turn, or the .sim file's]
    #[arg(value_name = "KERNEL", conflicts_with = "kernel")]
    name: Option<String>,
    /// The same as KERNEL
    #[arg(short, long, value_name = "KERNEL")]
    kernel: Option<String>,
    #[command(flatten)]
    compile: CompileArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    worker::supervise(|| {
        let (file, options) = (&args.file, args.compile.options());
        let mut kernel = args.name.or(args.kernel);
        let program = if is_simulation(file) {
            let simulation = Simulation::from_file(file, &options)?;
            kernel.get_or_insert_with(|| simulation.launch().kernel.clone());
            simulation.program().clone()
        } else {
            Program::from_file(file, &options).with_context(|| printable(file))?
        };
        let kernels = kernel
            .as_deref()
            .map_or_else(|| program.kernels(), |name| vec![name]);
        ensure!(!kernels.is_empty(), "{} has no kernel", printable(file));
        let modules = kernels.iter().map(|kernel| program.lower(kernel));
        let text = modules.collect::<Result<Vec<_>, _>>()?.join("\n");
        output::text(&text)?;
        Ok(ExitCode::SUCCESS)
    })
}
