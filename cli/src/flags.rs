//! The flags that choose a device and force profiles.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use vcl::inspect::VirtualDevice;
use vcl::{Backend, Bundle, Device, Dialect, ForcedProfile};

/// A language that kernels are printed in.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Opencl,
    Cuda,
}

/// The flags that shape generated code.
#[derive(clap::Args, Clone, Debug)]
pub struct ProfileArgs {
    /// Force a profile, or part of one, on one family or on every step. May be repeated
    #[arg(long = "profile", value_name = "[FAMILY.]KEY=VALUE,...")]
    pub forced: Vec<ForcedProfile>,

    /// Let f32 matrix products use TF32
    #[arg(long)]
    pub tf32: bool,

    /// Let large f32 matrix products run as three TF32 products, which is about as accurate as f32
    #[arg(long, conflicts_with = "tf32")]
    pub split_f32: bool,
}

/// What a command generates kernels for.
pub enum Destination {
    Device(Device),
    Virtual(VirtualDevice),
}

impl ProfileArgs {
    fn apply(&self, device: &Device) {
        device.allow_tf32(self.tf32);
        device.allow_split_f32(self.split_f32);
        self.forced
            .iter()
            .for_each(|profile| device.force(profile.clone()));
    }

    /// A virtual device with these flags applied to it.
    pub fn applied(&self, mut device: VirtualDevice) -> VirtualDevice {
        device.allow_tf32(self.tf32);
        device.allow_split_f32(self.split_f32);
        self.forced
            .iter()
            .for_each(|profile| device.force(profile.clone()));
        device
    }

    /// A device that runs kernels, else an architecture, else any GPU that takes the language,
    /// with these flags applied to it.
    pub fn destination(
        &self,
        language: Option<Language>,
        architecture: Option<u32>,
        device: Option<&str>,
    ) -> Result<Destination> {
        let dialect = language.map(|language| match language {
            Language::Opencl => Dialect::OpenCl,
            Language::Cuda => Dialect::Cuda,
        });
        let device = device.map(Device::open).transpose()?;
        let device = device.filter(|device| device.backend() != Backend::Host);
        let described = match (&device, architecture, dialect) {
            (Some(device), ..) => VirtualDevice::like(device),
            (_, Some(sm), _) => VirtualDevice::cuda(sm),
            (.., Some(dialect)) => VirtualDevice::new(dialect),
            _ => bail!("the host runs no kernels, so --dialect must name a language"),
        };
        ensure!(
            dialect.is_none_or(|dialect| dialect == described.dialect()),
            "--dialect is not the language of that device or architecture"
        );
        Ok(match device.inspect(|device| self.apply(device)) {
            Some(device) => Destination::Device(device),
            None => Destination::Virtual(self.applied(described)),
        })
    }
}

/// The flags of commands that run on a device.
#[derive(clap::Args, Clone, Debug)]
pub struct DeviceArgs {
    /// cuda[:N], opencl[:N] or host [default: VCL_DEVICE, else the best]
    #[arg(long, value_parser = parse_device)]
    pub device: Option<String>,

    /// Take kernels from this file of `vcl bundle` where it has them. It holds code that will be run
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,

    #[command(flatten)]
    pub profile: ProfileArgs,
}

/// Checks the form of a device's name, so that a slip in it is bad usage.
pub fn parse_device(id: &str) -> Result<String, &'static str> {
    match id.split_once(':').unwrap_or((id, "0")) {
        ("cuda" | "opencl", index) if index.parse::<usize>().is_ok() => Ok(id.into()),
        _ if id == "host" => Ok(id.into()),
        _ => Err("expected cuda[:N], opencl[:N] or host; `vcl devices` lists them"),
    }
}

pub fn parse_architecture(text: &str) -> Result<u32, &'static str> {
    let digits = text.trim_start_matches("sm_").trim_end_matches('a');
    let sm = digits.parse().ok().filter(|sm| (50..1000).contains(sm));
    sm.ok_or("expected sm_50 or later, such as sm_90")
}

impl DeviceArgs {
    /// Opens the device, and applies the flags to it.
    pub fn open(&self) -> Result<Device> {
        let bundle = self
            .bundle
            .as_deref()
            .map(crate::bundle::read)
            .transpose()?;
        bundle.iter().cloned().for_each(Bundle::install);
        let device = self
            .device
            .as_deref()
            .map_or_else(Device::best, Device::open)?;
        self.profile.apply(&device);
        if bundle.is_some_and(|bundle| !bundle.serves(&device)) {
            eprintln!("warning: the bundle has no kernels for {device}");
        }
        if device.backend() == Backend::Host && !self.profile.forced.is_empty() {
            eprintln!("warning: the host has no profiles, so --profile changes nothing");
        }
        Ok(device)
    }
}
