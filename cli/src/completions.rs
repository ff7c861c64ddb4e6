//! `vcl completions`: a script that teaches a shell the commands and flags.

use std::process::ExitCode;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The shell that will read the script
    shell: clap_complete::Shell,
}

/// `command` describes the whole command line.
pub fn run(args: Args, mut command: clap::Command) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "vcl", &mut script);
    crate::output::with(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}
