//! `vcl devices`: what can run kernels here, and why the rest cannot.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use vcl_runtime::{Device, Info, Kind, Listing, Missing, Unusable};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (listing, missing) = (Device::list(), Device::missing());
    let best = Device::best().map_err(|error| eprintln!("warning: {error}"));
    let default = best.ok().map(|device| device.info().id.as_str());
    if args.json {
        output::json(&describe(&listing, &missing, default))?;
    } else {
        output::with(|out| print(out, &listing, &missing, default))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Its name in JSON, and for people.
fn names(kind: Kind) -> [&'static str; 2] {
    match kind {
        Kind::Cpu => ["cpu", "CPU"],
        Kind::DiscreteGpu => ["gpu", "GPU"],
        Kind::IntegratedGpu => ["gpu", "Integrated GPU"],
        _ => ["accelerator", "Accelerator"],
    }
}

fn describe(listing: &Listing, missing: &[Missing], default: Option<&str>) -> Value {
    let device = |info: &Info| {
        json!({
            "id": info.id,
            "backend": info.backend.name(),
            "kind": names(info.kind)[0],
            "integrated": info.kind == Kind::IntegratedGpu,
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
    let unusable = |it: &Unusable| json!({"id": it.id, "backend": it.backend.name(), "name": it.name, "reason": it.reason});
    let missing = missing.iter();
    let missing = missing.map(|it| json!({"backend": it.backend.name(), "reason": it.reason}));
    json!({
        "default": default,
        "devices": Vec::from_iter(listing.devices.iter().map(Device::info).map(device)),
        "unusable": Vec::from_iter(listing.unusable.iter().map(unusable)),
        "missing": Vec::from_iter(missing),
    })
}

fn print(
    out: &mut dyn Write,
    listing: &Listing,
    missing: &[Missing],
    default: Option<&str>,
) -> io::Result<()> {
    for info in listing.devices.iter().map(Device::info) {
        let is_default = default == Some(&info.id);
        let mark = if is_default { " (default)" } else { "" };
        writeln!(out, "{:10}{}{mark}", info.id, info.name)?;
        let (units, memory) = (info.target.units, HumanBytes(info.memory_bytes));
        let size = format!("{}, {units} units, {memory}", names(info.kind)[1]);
        let details = [&size, &info.architecture, &info.driver].map(String::as_str);
        let details = Vec::from_iter(details.into_iter().filter(|text| !text.is_empty()));
        writeln!(out, "{:10}{}", "", details.join(", "))?;
        for caveat in &info.caveats {
            writeln!(out, "{:10}note: {caveat}", "")?;
        }
    }
    for Unusable {
        id, name, reason, ..
    } in &listing.unusable
    {
        match name.is_empty() {
            true => writeln!(out, "{id:10}not usable: {reason}")?,
            false => writeln!(out, "{id:10}{name}\n{:10}not usable: {reason}", "")?,
        }
    }
    let is_explained = |it: &&Missing| {
        listing
            .unusable
            .iter()
            .any(|device| device.backend == it.backend)
    };
    for missing in missing.iter().filter(|it| !is_explained(it)) {
        let backend = missing.backend.name();
        writeln!(out, "{backend:10}not available: {}", missing.reason)?;
    }
    Ok(())
}
