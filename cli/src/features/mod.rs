//! `vcl features`: static features of anyone's kernels.

mod accesses;
mod cells;
mod per_file;
mod per_kernel;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use vcl_features::{Format, Language, Module, Optimization, Options, Totals};

use self::per_file::PerFile;
use self::per_kernel::{Launch, PerKernel};
use crate::sweep::{Rows, Style, Sweep};

/// The arguments of `vcl features`.
#[derive(clap::Args)]
pub struct Args {
    /// One row per kernel, with its callees, operations by type, bytes by address space and loops
    #[arg(long)]
    per_kernel: bool,
    /// List each load and store in the table, with its strides and its line (implies --per-kernel)
    #[arg(long)]
    accesses: bool,
    /// Add registers, spills, shared memory and occupancy for .cu files (implies --per-kernel)
    #[arg(long)]
    resources: bool,
    /// Threads per block, for occupancy [default: the kernel's __launch_bounds__, or 256]
    #[arg(long, value_name = "N", requires = "resources", value_parser = clap::value_parser!(u32).range(1..=1024))]
    group_size: Option<u32>,
    /// Bytes of dynamic shared memory per block, for occupancy
    #[arg(
        long,
        value_name = "BYTES",
        requires = "resources",
        default_value_t = 0
    )]
    dynamic_shared: u64,
    /// How hard clang optimises: 0, 1, 2, 3, s or z
    #[arg(
        short = 'O',
        value_name = "LEVEL",
        default_value = "3",
        overrides_with = "optimization"
    )]
    optimization: Optimization,
    /// Keep loops rolled, unless a pragma asks otherwise
    #[arg(long)]
    no_unroll: bool,
    #[command(flatten)]
    sweep: Sweep,
    /// Read one file, and leave out the column of paths
    #[arg(short, value_name = "FILE", conflicts_with_all = ["paths", "directory"], allow_hyphen_values = true, help_heading = ORIGINAL)]
    file: Option<PathBuf>,
    /// Search a folder
    #[arg(short, value_name = "DIR", allow_hyphen_values = true, help_heading = ORIGINAL)]
    directory: Vec<PathBuf>,
    /// Ignored: clang no longer needs libclc
    #[arg(short = 'l', value_name = "DIR", help_heading = ORIGINAL)]
    _libclc: Option<PathBuf>,
}

const ORIGINAL: &str = "Options of openCLFeatureExtract";

/// Writes the features of every file named.
pub fn run(mut args: Args) -> Result<ExitCode> {
    args.sweep
        .paths
        .extend(args.file.iter().chain(&args.directory).cloned());
    let adjusted = |mut options: Options| {
        (options.optimization, options.unroll) = (args.optimization, !args.no_unroll);
        options
    };
    let style = args.sweep.style();

    if args.per_kernel || args.resources || args.accesses {
        let launch = Launch {
            group_size: args.group_size,
            dynamic_shared_bytes: args.dynamic_shared,
        };
        let report = PerKernel {
            style,
            launch: args.resources.then_some(launch),
        };
        return args.sweep.run(report.header(), |path, mut options| {
            options.access_patterns = args.accesses || style != Style::Table;
            report.rows(path, &adjusted(options))
        });
    }
    let report = PerFile {
        style,
        with_path: args.file.is_none(),
    };
    args.sweep.run(report.header(), |path, options| {
        let options = adjusted(options);
        // A CUDA file's kernels are read too, to tell which of its templates have no instance.
        if Format::of(path) == Some(Format::Source(Language::Cuda)) {
            let module = Module::from_file(path, &options)?;
            return Ok(Rows::about(&module, vec![report.row(path, &module.totals)]));
        }
        Ok(Rows {
            lines: vec![report.row(path, &Totals::from_file(path, &options)?)],
            ..Rows::default()
        })
    })
}
