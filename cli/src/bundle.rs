//! `vcl bundle`: compiles programs ahead, for an application to ship.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressIterator;
use vcl::Bundle;
use vcl::inspect::VirtualDevice;

use crate::collect::corpus::Corpus;
use crate::flags::{DeviceArgs, parse_architecture};
use crate::output;

const MAX_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
pub struct Args {
    /// Programs, one a line, as `y = A * x @ A=f32:4096x4096 x=f32:4096`
    programs: PathBuf,

    /// The bundle to write
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,

    /// Keep what that bundle already holds, such as other devices' kernels
    #[arg(long)]
    extend: bool,

    /// Compile for these CUDA architectures, such as sm_80,sm_90, and for no device unless one is named
    #[arg(long, value_name = "SM,...", value_delimiter = ',', value_parser = parse_architecture)]
    arch: Vec<u32>,

    #[command(flatten)]
    device: DeviceArgs,
}

pub fn read(path: &Path) -> Result<Bundle> {
    let read = || {
        let metadata = path.metadata()?;
        ensure!(
            metadata.is_file() && metadata.len() <= MAX_BYTES,
            "a bundle is a file of at most 1 GiB"
        );
        // SAFETY: the user has named it as code to run.
        Ok(unsafe { Bundle::from_bytes(&std::fs::read(path)?) }?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn run(args: Args) -> Result<ExitCode> {
    // PoCL's binaries otherwise lack the code for groups of one lane, and it compiles that at the first launch.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("POCL_BINARY_SPECIALIZE_WG", "1-1-1-goffs0-smallgrid") };
    let corpus = Corpus::read(&args.programs)?;
    let outlines = corpus
        .lines
        .iter()
        .map(|line| Ok((line.number, line.outline()?)));
    let outlines = outlines.collect::<Result<Vec<_>>>()?;
    let is_input = args.out.canonicalize().ok() == Some(args.programs.canonicalize()?);
    ensure!(!is_input, "--out names the file of programs");
    let mut bundle = if args.extend {
        read(&args.out)?
    } else {
        Bundle::new()
    };
    let wants_device = args.arch.is_empty() || args.device.device.is_some();
    let device = wants_device.then(|| args.device.open()).transpose()?;
    let absent = |&sm: &u32| args.device.profile.applied(VirtualDevice::cuda(sm));
    let absent = Vec::from_iter(args.arch.iter().map(absent));
    for (number, outline) in outlines.iter().progress() {
        let present = device
            .iter()
            .try_for_each(|device| bundle.add(outline, device));
        present
            .and_then(|()| {
                absent
                    .iter()
                    .try_for_each(|target| bundle.add_for(outline, target))
            })
            .with_context(|| format!("line {number} of {}", args.programs.display()))?;
    }
    vcl_files::replace(&args.out, bundle.to_bytes())
        .with_context(|| format!("cannot write {}", args.out.display()))?;
    output::text(&bundle.to_string())?;
    Ok(ExitCode::SUCCESS)
}
