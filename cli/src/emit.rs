//! `vcl emit`: the kernels of some statements, and all that it takes to launch them.

use std::process::ExitCode;

use anyhow::Result;

use crate::flags::{Destination, Language, ProfileArgs, parse_architecture, parse_device};
use crate::output;
use crate::statements::StatementArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    /// The language to print
    #[arg(long, required_unless_present = "device")]
    dialect: Option<Language>,

    /// Generate for this CUDA architecture, such as sm_90 [default: sm_75]
    #[arg(long, value_name = "SM", value_parser = parse_architecture, conflicts_with = "device")]
    arch: Option<u32>,

    /// Print what this device runs, and not kernels for any GPU: cuda[:N] or opencl[:N]
    #[arg(long, value_parser = parse_device)]
    device: Option<String>,

    #[command(flatten)]
    profile: ProfileArgs,

    /// Print JSON, with each kernel's arguments, scratch memory and launch geometry
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outline = args.statements.bind()?.outline;
    let destination = args
        .profile
        .destination(args.dialect, args.arch, args.device.as_deref())?;
    let kernels = match destination {
        Destination::Device(device) => outline.kernels(&device)?,
        Destination::Virtual(device) => outline.kernels_for(&device)?,
    };
    match args.json {
        true => output::text(&(kernels.to_json() + "\n"))?,
        false => output::text(kernels.source())?,
    }
    Ok(ExitCode::SUCCESS)
}
