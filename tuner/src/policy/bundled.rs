//! Decisions that come whole from a bundle, with nothing compiled and no store opened.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once};

use vcl_generator::plan::Fusion;
use vcl_generator::{Nest, Program, Target, plan, templates};
use vcl_runtime::{Device, Module};

use super::cache::{Cache, Cached};
use super::fusion::Plans;
use super::settings::ForcedProfiles;
use crate::bundle::{Section, Source};
use crate::decision::nests;
use crate::{Bundle, Choice, Decision, Origin, Precision, lock};

/// A section of a bundle, on a device that can run it.
pub(super) struct Bundled {
    section: Arc<Section>,
    device: Device,
    target: Target,
    cache: Cache,
    /// By [`Source::digest`].
    loaded: Mutex<HashMap<u128, Arc<Module>>>,
}

impl Bundled {
    /// The sections that a device can run, those made for its own number of units first.
    pub fn all(bundle: &Bundle, device: &Device, precision: Precision) -> Vec<Self> {
        let on_device = |section: &Arc<Section>| {
            Some(Self {
                target: Target {
                    precision,
                    ..section.home.target_on(device.info())?
                },
                section: section.clone(),
                device: device.clone(),
                cache: Cache::new(),
                loaded: Mutex::default(),
            })
        };
        let mut all = Vec::from_iter(bundle.sections.iter().filter_map(on_device));
        all.sort_by_key(|it| it.target.units != device.info().target.units);
        all
    }

    /// How a program runs, if the section has all its kernels and no other profile is forced on one.
    /// The error says what it lacks.
    pub fn decide(&self, program: &Program, forced: &ForcedProfiles) -> Result<Decision, String> {
        let target = &self.target;
        let plans = Plans::of(program, plan(program, target, Fusion::Resident), target);
        let fusion = plans.has_two().then(|| {
            let kept = self.section.fusion(&plans.key());
            kept.unwrap_or((Fusion::Resident, Origin::Generic))
        });
        let plan = plans.take(fusion);
        let choose = |nest| {
            let choice = self.choose(nest)?;
            let obeys = |settings| {
                templates::resolve(settings, nest, target).is_ok_and(|it| it == choice.profile)
            };
            match forced.of(nest).is_none_or(obeys) {
                true => Ok(choice),
                false => Err(lacking(nest, "under the forced profile")),
            }
        };
        let choices = nests(&plan).map(choose).collect::<Result<_, _>>()?;
        Ok(Decision {
            target: target.clone(),
            plan,
            fusion,
            is_bundled: true,
            choices,
        })
    }

    fn choose(&self, nest: &Nest) -> Result<Arc<Choice>, String> {
        let (target, slot) = (&self.target, self.cache.slot(nest, &self.target));
        if let Some(known) = slot.find(|it| templates::check(&it.profile, nest, target).is_ok()) {
            return Ok(known.choice);
        }
        // A profile for other sizes may be slow, but it is better than an error.
        let any_class = self.device.lacks_compiler().is_some();
        for (profile, origin) in self.section.profiles(nest, target, any_class) {
            let Ok(source) = Source::of(&profile, nest, target) else {
                continue;
            };
            let refused = |error| {
                static WARNED: Once = Once::new();
                let device = &self.device.info().id;
                WARNED.call_once(|| {
                    eprintln!("vcl: warning: {device} cannot load a bundled binary: {error}")
                });
                lacking(nest, "that the driver loads")
            };
            if let Some(module) = self.load(source).map_err(refused)? {
                let choice = Arc::new(Choice {
                    profile,
                    origin,
                    module: Some(module),
                    replaces: None,
                    examined: Vec::new(),
                });
                slot.put(
                    Cached {
                        choice: choice.clone(),
                        provisional: false,
                    },
                    None,
                );
                return Ok(choice);
            }
        }
        Err(lacking(nest, "at these sizes and for this version of vcl"))
    }

    fn load(&self, source: Source) -> vcl_runtime::Result<Option<Arc<Module>>> {
        if let Some(module) = lock(&self.loaded).get(&source.digest) {
            return Ok(Some(module.clone()));
        }
        let Some(binary) = self.section.binary(&source) else {
            return Ok(None);
        };
        // SAFETY: the binary was compiled from this very source, for the section's home.
        let module = unsafe {
            self.device
                .load_binary(&source.routine, source.text, &binary)
        }?;
        // Unloading a module that another thread put there waits for the device, so the lock is released first.
        let replaced = lock(&self.loaded).insert(source.digest, module.clone());
        drop(replaced);
        Ok(Some(module))
    }
}

fn lacking(nest: &Nest, how: &str) -> String {
    let statements = nest.statements.join("; ");
    format!(
        "no bundle has kernels for `{}` {how}",
        vcl_syntax::abbreviate(&statements, 200)
    )
}
