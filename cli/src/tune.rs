//! `vcl tune`: searches for a program's fastest profiles, and stores them.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use vcl_tuner::Session;

use crate::explain::FormatArgs;
use crate::flags::DeviceArgs;
use crate::statements::StatementArgs;
use crate::supervisor::SupervisorArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    /// How hard to search
    #[arg(long, value_enum, default_value = "full")]
    effort: Effort,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    supervisor: SupervisorArgs,

    #[command(flatten)]
    format: FormatArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Effort {
    /// Time at most 8 variants of each step
    Quick,
    /// Time up to 128, or 64 of a matrix product
    Full,
    /// Time every variant
    Exhaustive,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        args.device.profile.forced.is_empty(),
        "a forced profile leaves nothing to tune: `vcl bench` times one"
    );
    let effort = match args.effort {
        Effort::Quick => vcl_tuner::Effort::Quick,
        Effort::Full => vcl_tuner::Effort::Full,
        Effort::Exhaustive => vcl_tuner::Effort::Exhaustive,
    };
    let search = |session: &Session<'_>, _| {
        let outline = args.statements.bind()?.outline;
        let device = args.device.open()?;
        if device.backend() == vcl::Backend::Host {
            eprintln!("note: the host has no profiles, so there is nothing to tune");
        }
        Ok(args
            .format
            .render(&vcl::internal::tune(&outline, &device, effort, session)?))
    };
    args.supervisor
        .run(search, |rendered| args.format.show(rendered))
}
