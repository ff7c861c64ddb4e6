//! `vcl devices`: what can run kernels here, and why a back end cannot.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use vcl_runtime::{Device, Info, Listing};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let listing = Device::list();
    let best = Device::best().map_err(|error| eprintln!("warning: {error}"));
    let default = best.ok().map(|device| device.info().id.as_str());
    if args.json {
        output::json(&describe(&listing, default))?;
    } else {
        output::with(|out| print(out, &listing, default))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn kind(info: &Info) -> &'static str {
    if info.target.is_cpu() { "cpu" } else { "gpu" }
}

fn describe(listing: &Listing, default: Option<&str>) -> Value {
    let device = |info: &Info| {
        json!({
            "id": info.id,
            "backend": info.backend.name(),
            "kind": kind(info),
            "name": info.name,
            "vendor": info.vendor,
            "architecture": info.architecture,
            "driver": info.driver,
            "compiler": info.compiler,
            "units": info.target.units,
            "memory_bytes": info.memory_bytes,
            "max_buffer_bytes": info.max_buffer_bytes,
            "f64": info.target.fp64,
            "caveats": info.caveats,
        })
    };
    let missing = listing.missing.iter();
    let missing = missing.map(|it| json!({"backend": it.backend.name(), "reason": it.reason}));
    json!({
        "default": default,
        "devices": Vec::from_iter(listing.devices.iter().map(device)),
        "missing": Vec::from_iter(missing),
    })
}

fn print(out: &mut dyn Write, listing: &Listing, default: Option<&str>) -> io::Result<()> {
    for info in &listing.devices {
        let is_default = default == Some(&info.id);
        let mark = if is_default { " (default)" } else { "" };
        writeln!(out, "{:10}{}{mark}", info.id, info.name)?;
        let (units, memory) = (info.target.units, HumanBytes(info.memory_bytes));
        let size = format!("{}, {units} units, {memory}", kind(info).to_uppercase());
        let details = [&size, &info.architecture, &info.driver].map(String::as_str);
        let details = Vec::from_iter(details.into_iter().filter(|text| !text.is_empty()));
        writeln!(out, "{:10}{}", "", details.join(", "))?;
        for caveat in &info.caveats {
            writeln!(out, "{:10}note: {caveat}", "")?;
        }
    }
    for missing in &listing.missing {
        let backend = missing.backend.name();
        writeln!(out, "{backend:10}not available: {}", missing.reason)?;
    }
    Ok(())
}
