//! `vcl signature`: kernels' arguments, attributes and memory.

use std::borrow::Cow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use vcl_features::{Argument, SCHEMA_VERSION, Signature};

use crate::sweep::{Rows, Style, Sweep, csv_path, csv_row, printable, to_json};

const COLUMNS: [&str; 8] = [
    "file",
    "name",
    "symbol",
    "attributes",
    "local_bytes",
    "private_bytes",
    "dimensions",
    "args",
];

/// The arguments of `vcl signature`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sweep: Sweep,
}

#[derive(Serialize)]
struct Row<'a> {
    schema: u32,
    file: Cow<'a, str>,
    #[serde(flatten)]
    kernel: &'a Signature,
}

/// Writes the signature of every kernel in the files named.
pub fn run(Args { sweep }: Args) -> Result<ExitCode> {
    let style = sweep.style();
    let header = if style == Style::Csv {
        csv_row(COLUMNS)
    } else {
        String::new()
    };
    sweep.run(header, |path, options| {
        let write = |kernel: &Signature| match style {
            Style::Table => table(path, kernel),
            Style::Csv => csv(path, kernel),
            Style::Json => to_json(&Row {
                schema: SCHEMA_VERSION,
                file: path.to_string_lossy(),
                kernel,
            }),
        };
        let kernels = Signature::from_file(path, &options)?;
        Ok(Rows {
            lines: kernels.iter().map(write).collect(),
            kernels: Some(kernels.into_iter().map(|kernel| kernel.name).collect()),
            warnings: Vec::new(),
        })
    })
}

fn table(path: &Path, kernel: &Signature) -> String {
    let mut lines = vec![
        format!("{} ({})", kernel.name, path.display()),
        format!(
            "  dimensions {}, local bytes {}, private bytes {}",
            kernel.dimensions, kernel.local_bytes, kernel.private_bytes
        ),
    ];
    if !kernel.attributes.is_empty() {
        lines.push(format!("  {}", kernel.attributes));
    }
    for (index, argument) in kernel.args.iter().enumerate() {
        let base = match argument.base_type == argument.type_name {
            true => String::new(),
            false => format!(" ({})", argument.base_type),
        };
        lines.push(format!("  {index:>2}  {}{base}", declaration(argument)));
    }
    lines.iter().map(|line| printable(line) + "\n").collect()
}

fn csv(path: &Path, kernel: &Signature) -> String {
    csv_row([
        csv_path(path),
        kernel.name.clone(),
        kernel.symbol.clone(),
        kernel.attributes.clone(),
        kernel.local_bytes.to_string(),
        kernel.private_bytes.to_string(),
        kernel.dimensions.to_string(),
        kernel
            .args
            .iter()
            .map(declaration)
            .collect::<Vec<_>>()
            .join(", "),
    ])
}

/// The argument much as OpenCL declares it, such as `global const float* restrict x`.
fn declaration(argument: &Argument) -> String {
    let space = format!("{:?}", argument.address_space).to_lowercase();
    let qualifiers = argument.qualifiers.iter().map(String::as_str);
    let (after, before): (Vec<_>, Vec<_>) = qualifiers.partition(|each| *each == "restrict");
    let place = if argument.access == "none" {
        &space
    } else {
        &argument.access
    };
    let words = [
        &[place.as_str()][..],
        &before,
        &[&argument.type_name],
        &after,
        &[&argument.name],
    ];
    words.concat().join(" ").trim_end().to_owned()
}
