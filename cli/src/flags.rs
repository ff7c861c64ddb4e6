//! The flags that choose a device and force profiles.

use anyhow::{Context, Result};
use vcl::{Backend, Device};
use vcl_generator::{Family, Nest, Profile, Settings, Target, templates};

/// One `--profile`.
#[derive(Clone, Debug)]
pub struct Forced {
    /// The family that it is for, if one is named.
    pub family: Option<Family>,
    pub settings: Settings,
}

impl std::str::FromStr for Forced {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let first_key = text.split('=').next().unwrap_or_default();
        let (family, settings) = match first_key.split_once('.') {
            Some((name, _)) => {
                let names: Vec<_> = Family::ALL.iter().map(|family| family.name()).collect();
                let family = Family::from_name(name).with_context(|| {
                    format!(
                        "there is no family `{name}`; there are {}",
                        names.join(", ")
                    )
                })?;
                // The family may be repeated before each key.
                (Some(family), text.replace(&format!("{name}."), ""))
            }
            None => (None, text.to_owned()),
        };
        let settings = settings.parse()?;
        templates::check_keys(&settings)?;
        Ok(Self { family, settings })
    }
}

/// The flags that shape generated code.
#[derive(clap::Args, Clone, Debug)]
pub struct ProfileArgs {
    /// Force a profile, or part of one, on one family or on every group. May be repeated
    #[arg(long = "profile", value_name = "[FAMILY.]KEY=VALUE,...")]
    pub forced: Vec<Forced>,

    /// Let f32 matrix products use TF32
    #[arg(long)]
    pub tf32: bool,
}

impl ProfileArgs {
    /// The last settings that name a family, else the last that name none.
    pub fn settings(&self, family: Family) -> Option<&Settings> {
        let last = |family| self.forced.iter().rfind(|forced| forced.family == family);
        let forced = last(Some(family)).or_else(|| last(None));
        forced.map(|forced| &forced.settings)
    }

    /// The forced profile for a group, else the generic one.
    pub fn choose(&self, nest: &Nest, target: &Target) -> Result<Profile> {
        let family = nest.body.family();
        match self.settings(family) {
            Some(settings) => templates::resolve(settings, nest, target)
                .with_context(|| format!("the profile `{settings}` does not fit a {family} group")),
            None => Ok(templates::generic(nest, target)?),
        }
    }
}

/// The flags of commands that run on a device.
#[derive(clap::Args, Clone, Debug)]
pub struct DeviceArgs {
    /// cuda[:N], opencl[:N] or host [default: VCL_DEVICE, else the best]
    #[arg(long, value_parser = parse_device)]
    pub device: Option<String>,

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

impl DeviceArgs {
    /// Opens the device, and applies the flags to it.
    pub fn open(&self) -> Result<Device> {
        let device = self
            .device
            .as_deref()
            .map_or_else(Device::best, Device::open)?;
        device.allow_tf32(self.profile.tf32);
        for Forced { family, settings } in &self.profile.forced {
            device.force(*family, None, settings.clone())?;
        }
        if device.backend() == Backend::Host && !self.profile.forced.is_empty() {
            eprintln!("warning: the host has no profiles, so --profile changes nothing");
        }
        Ok(device)
    }
}
