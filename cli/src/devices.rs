//! `vcl devices`: what can run kernels here, and why the rest cannot.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use vcl::inspect::DeviceInfo;
use vcl::{Device, DeviceKind, Missing, Unusable};

use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

struct Listing {
    devices: Vec<DeviceInfo>,
    unusable: Vec<Unusable>,
    missing: Vec<Missing>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let listing = Listing {
        devices: Device::list().iter().map(Device::info).collect(),
        unusable: Device::unusable(),
        missing: Device::missing(),
    };
    let best = Device::best().map_err(|error| eprintln!("warning: {error}"));
    let default = best.as_ref().ok().map(Device::id);
    if args.json {
        output::json(&describe(&listing, default))?;
    } else {
        output::with(|out| print(out, &listing, default))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Its name in JSON, and for people.
fn names(kind: DeviceKind) -> [&'static str; 2] {
    match kind {
        DeviceKind::Cpu => ["cpu", "CPU"],
        DeviceKind::DiscreteGpu => ["gpu", "GPU"],
        DeviceKind::IntegratedGpu => ["gpu", "Integrated GPU"],
        _ => ["accelerator", "Accelerator"],
    }
}

fn describe(listing: &Listing, default: Option<&str>) -> Value {
    let device = |info: &DeviceInfo| {
        json!({
            "id": info.id,
            "backend": info.backend.name(),
            "kind": names(info.kind)[0],
            "integrated": info.kind == DeviceKind::IntegratedGpu,
            "name": info.name,
            "vendor": info.vendor,
            "architecture": info.architecture,
            "driver": info.driver,
            "compiler": info.compiler,
            "units": info.units,
            "memory_bytes": info.memory_bytes,
            "max_buffer_bytes": info.max_buffer_bytes,
            "f64": info.has_f64,
            "caveats": info.caveats,
        })
    };
    let unusable = |it: &Unusable| json!({"id": it.id, "backend": it.backend.name(), "name": it.name, "reason": it.reason});
    let missing = listing.missing.iter();
    let missing = missing.map(|it| json!({"backend": it.backend.name(), "reason": it.reason}));
    json!({
        "default": default,
        "devices": Vec::from_iter(listing.devices.iter().map(device)),
        "unusable": Vec::from_iter(listing.unusable.iter().map(unusable)),
        "missing": Vec::from_iter(missing),
    })
}

fn print(out: &mut dyn Write, listing: &Listing, default: Option<&str>) -> io::Result<()> {
    for info in &listing.devices {
        let is_default = default == Some(&info.id);
        let mark = if is_default { " (default)" } else { "" };
        writeln!(out, "{:10}{}{mark}", info.id, info.name)?;
        let (units, memory) = (info.units, HumanBytes(info.memory_bytes));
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
    for missing in listing.missing.iter().filter(|it| !is_explained(it)) {
        let backend = missing.backend.name();
        writeln!(out, "{backend:10}not available: {}", missing.reason)?;
    }
    Ok(())
}
