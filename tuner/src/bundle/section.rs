//! What a bundle holds for one kind of device.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;

use serde::{Deserialize, Serialize};
use vcl_generator::plan::Fusion;
use vcl_generator::{Nest, Profile, Routine, Target, print, templates};
use vcl_runtime::{Binary, Device, compile_for_cuda};
use xxhash_rust::xxh3::xxh3_128;

use super::home::Home;
use crate::space::digest;
use crate::{Choice, Origin, Result};

/// Its fields, in order, are a file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Section {
    pub home: Home,
    /// By the digest of a nest's body.
    profiles: BTreeMap<String, Vec<Kept>>,
    /// Whether programs that have two plans take the split one, by the key of those plans.
    fusions: BTreeMap<String, (bool, Origin)>,
    /// The image and the compiler's log, by [`Source::digest`].
    binaries: BTreeMap<u128, (Vec<u8>, String)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Kept {
    class: String,
    profile: String,
    origin: Origin,
}

/// A variant's code with none of the user's words, so that it serves every spelling of a statement.
pub(crate) struct Source {
    pub routine: Routine,
    pub text: String,
    pub digest: u128,
}

impl Source {
    pub fn of(profile: &Profile, nest: &Nest, target: &Target) -> Result<Self> {
        let mut nest = nest.clone();
        nest.statements.clear();
        for (at, array) in nest.arrays.iter_mut().enumerate() {
            array.name = format!("array{at}").into();
        }
        for (at, (_, name)) in nest.inputs.iter_mut().enumerate() {
            *name = format!("number{at}").into();
        }
        let routine = templates::build(profile, &nest, target)?;
        let text = print(&routine, target);
        Ok(Self {
            routine,
            digest: xxh3_128(text.as_bytes()),
            text,
        })
    }
}

impl Section {
    pub(super) fn new(home: Home) -> Self {
        Self {
            home,
            profiles: BTreeMap::new(),
            fusions: BTreeMap::new(),
            binaries: BTreeMap::new(),
        }
    }

    pub(super) fn add_fusion(&mut self, key: String, fusion: Fusion, origin: Origin) {
        self.fusions.insert(key, (fusion == Fusion::Split, origin));
    }

    /// Adds a choice, ahead of any earlier one for its class, and compiles it if its source is new.
    pub(super) fn add(
        &mut self,
        nest: &Nest,
        choice: &Choice,
        target: &Target,
        device: Option<&Device>,
    ) -> Result<()> {
        let Source {
            text, digest: key, ..
        } = Source::of(&choice.profile, nest, target)?;
        if let Entry::Vacant(place) = self.binaries.entry(key) {
            let Binary { image, log, .. } = match device {
                // SAFETY: the source is the print of a template's routine.
                Some(device) => unsafe { device.binary_of(&text) },
                None => compile_for_cuda(
                    self.home.capability().expect("only CUDA needs no device"),
                    &text,
                ),
            }?;
            place.insert((image, log));
        }
        let new = Kept {
            class: nest.class().to_string(),
            profile: choice.profile.to_string(),
            origin: choice.origin,
        };
        let kept = self
            .profiles
            .entry(digest(&nest.body.key(target)))
            .or_default();
        kept.retain(|old| (&old.class, &old.profile) != (&new.class, &new.profile));
        kept.insert(0, new);
        Ok(())
    }

    pub fn fusion(&self, key: &str) -> Option<(Fusion, Origin)> {
        let &(is_split, origin) = self.fusions.get(key)?;
        Some((
            if is_split {
                Fusion::Split
            } else {
                Fusion::Resident
            },
            origin,
        ))
    }

    /// The profiles that fit a nest: those of its class, and then the one that small calls share.
    /// With `any_class`, those of other classes follow.
    pub fn profiles(
        &self,
        nest: &Nest,
        target: &Target,
        any_class: bool,
    ) -> Vec<(Profile, Origin)> {
        let Some(kept) = self.profiles.get(&digest(&nest.body.key(target))) else {
            return Vec::new();
        };
        let class = nest.class().to_string();
        let shared = templates::shared(nest, target).map(|profile| profile.to_string());
        let distance = |it: &&Kept| match () {
            () if it.class == class => 0,
            () if shared.as_ref() == Some(&it.profile) => 1,
            () => 2,
        };
        let mut near = Vec::from_iter(kept.iter().filter(|it| any_class || distance(it) < 2));
        near.sort_by_key(distance);
        let fitting = |it: &Kept| {
            let profile = templates::resolve(&it.profile.parse().ok()?, nest, target).ok()?;
            Some((profile, it.origin))
        };
        near.into_iter().filter_map(fitting).collect()
    }

    pub fn binary(&self, source: &Source) -> Option<Binary> {
        let (image, log) = self.binaries.get(&source.digest)?.clone();
        Some(Binary {
            image,
            log,
            ptx: String::new(),
        })
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let choices: usize = self.profiles.values().map(Vec::len).sum();
        let bytes: usize = self.binaries.values().map(|(image, _)| image.len()).sum();
        let (home, binaries) = (&self.home, self.binaries.len());
        write!(
            f,
            "{home}: {choices} choices, {binaries} binaries, {bytes} bytes"
        )
    }
}
