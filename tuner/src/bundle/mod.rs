//! Choices and binaries that an application brings, so that it compiles nothing.
//!
//! A binary is found by the digest of its source, which is generated again before it is loaded. So
//! one that another version of the generator would write differently is never run.

mod home;
mod section;

use std::fmt;
use std::sync::Arc;

use vcl_generator::plan::Fusion;
use vcl_generator::{Program, plan};
use vcl_runtime::Device;
use xxhash_rust::xxh3::xxh3_128;

use self::home::Home;
pub(crate) use self::section::{Section, Source};
use crate::policy::Plans;
use crate::{Decision, Error, Result};

/// Opens a bundle, before the version of its format and a line feed.
const MAGIC: &str = "vcl bundle ";
const VERSION: &str = "1";

/// A section for each kind of device.
#[derive(Clone, Debug, Default)]
pub struct Bundle {
    pub(crate) sections: Vec<Arc<Section>>,
}

impl Bundle {
    /// Adds how a program runs on a device, or with `None` on any CUDA device of the decision's target.
    pub fn add(
        &mut self,
        program: &Program,
        decision: &Decision,
        device: Option<&Device>,
    ) -> Result<()> {
        let home = Home::of(&decision.target, device.map(Device::info))?;
        let at = self.sections.iter().position(|it| it.home == home);
        let at = at.unwrap_or_else(|| {
            self.sections.push(Arc::new(Section::new(home)));
            self.sections.len() - 1
        });
        let section = Arc::make_mut(&mut self.sections[at]);
        if let Some((fusion, origin)) = decision.fusion {
            let plans = Plans::of(
                program,
                plan(program, &decision.target, Fusion::Resident),
                &decision.target,
            );
            if plans.has_two() {
                section.add_fusion(plans.key(), fusion, origin);
            }
        }
        let mut chosen = decision
            .nests()
            .filter_map(|(nest, choice)| Some((nest, choice?)));
        chosen.try_for_each(|(nest, choice)| section.add(nest, choice, &decision.target, device))
    }

    /// Takes up another's sections, ahead of its own.
    pub fn prepend(&mut self, other: Self) {
        self.sections.splice(..0, other.sections);
    }

    /// The compute capabilities of its sections for CUDA.
    pub fn capabilities(&self) -> impl Iterator<Item = u32> {
        self.sections.iter().filter_map(|it| it.home.capability())
    }

    /// Whether it has a section that a device can run.
    pub fn serves(&self, device: &Device) -> bool {
        self.sections
            .iter()
            .any(|it| it.home.target_on(device.info()).is_some())
    }

    /// The first line, the sections in postcard's encoding, and the XXH3 hash of all that.
    pub fn to_bytes(&self) -> Vec<u8> {
        let start = format!("{MAGIC}{VERSION}\n").into_bytes();
        let mut bytes = postcard::to_extend(&self.sections, start).expect("a vector has room");
        bytes.extend(xxh3_128(&bytes).to_le_bytes());
        bytes
    }

    /// Reads what [`Bundle::to_bytes`] wrote.
    ///
    /// # Safety
    /// Its binaries will be run. Damage is found, but forgery is not.
    pub unsafe fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let failed = |reason: &str| Error::Failed(reason.to_owned());
        let damaged = || {
            failed(
                "the bundle is damaged or cut short: make it again, and copy it as a binary file",
            )
        };
        let rest = bytes
            .strip_prefix(MAGIC.as_bytes())
            .ok_or_else(|| failed("not a bundle of vcl"))?;
        let (content, hash) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if xxh3_128(content) != u128::from_le_bytes(*hash) {
            return Err(damaged());
        }
        let Some(sections) = rest.strip_prefix(format!("{VERSION}\n").as_bytes()) else {
            return Err(Error::Failed(format!(
                "the bundle has a later format than {VERSION}, which this version of vcl reads"
            )));
        };
        let sections = postcard::from_bytes(sections).map_err(|_| damaged())?;
        Ok(Self { sections })
    }
}

impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.sections
            .iter()
            .try_for_each(|section| writeln!(f, "{section}"))
    }
}
