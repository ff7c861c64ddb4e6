//! `vcl explain`: shows a program's plan, its variants, their features and the choice.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use vcl::Explanation;

use crate::flags::DeviceArgs;
use crate::output;
use crate::statements::StatementArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    format: FormatArgs,
}

/// The flags that say how to show an explanation.
#[derive(clap::Args)]
pub struct FormatArgs {
    /// Print JSON, with every feature of every variant
    #[arg(long)]
    json: bool,

    /// Also write a self-contained page with charts, sources and a sortable table
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// An explanation in the forms that were asked for.
#[derive(Serialize, Deserialize)]
pub struct Rendered {
    printed: String,
    page: Option<String>,
}

impl FormatArgs {
    pub fn render(&self, explanation: &Explanation) -> Rendered {
        Rendered {
            printed: match self.json {
                true => explanation.to_json() + "\n",
                false => explanation.to_string(),
            },
            page: self.html.as_ref().map(|_| explanation.to_html()),
        }
    }

    pub fn show(&self, rendered: Rendered) -> Result<()> {
        output::text(&rendered.printed)?;
        match self.html.as_ref().zip(rendered.page) {
            Some((path, page)) => vcl_files::replace(path, page)
                .with_context(|| format!("cannot write {}", path.display())),
            None => Ok(()),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outline = args.statements.bind()?.outline;
    let explanation = outline.explain(&args.device.open()?)?;
    args.format.show(args.format.render(&explanation))?;
    Ok(ExitCode::SUCCESS)
}
