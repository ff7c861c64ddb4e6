//! `vcl completions`: a script that teaches a shell the commands and flags.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "vcl", &mut script);
    crate::output::with(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
