//! Builds and compiles one candidate, and reads its compiled features.

use std::sync::Arc;
use std::time::Instant;

use vcl_generator::{Nest, Profile, Routine, Target, print, templates};
use vcl_runtime::{Device, Module};

use super::extract;
use super::session::Session;
use crate::space::digest;
use crate::store::Store;
use crate::{Compiled, Machine, Outcome, Result, Tier};

/// The most of a compiler's log that an outcome keeps.
const MAX_REASON: usize = 400;

/// All that it takes to compile the candidates of one nest.
#[derive(Clone, Copy)]
pub(crate) struct Compiler<'a> {
    pub device: &'a Device,
    pub machine: &'a Machine,
    pub store: &'a Store,
    pub session: &'a Session<'a>,
    pub nest: &'a Nest,
    pub target: &'a Target,
    /// Whether clang is run for the static tier.
    pub with_statics: bool,
}

/// A candidate as code.
pub(crate) struct Variant {
    routine: Routine,
    source: String,
    main_kernel: usize,
    /// Names the code, which many shapes and some profiles share.
    pub code_id: String,
}

pub(super) fn reason(error: impl ToString) -> String {
    let text = error.to_string();
    let words: Vec<_> = text.split_whitespace().collect();
    words.join(" ").chars().take(MAX_REASON).collect()
}

fn refused(error: impl ToString) -> Outcome {
    Outcome::BuildFailed(reason(error))
}

/// Builds and compiles a profile's kernels.
pub(crate) fn compile(
    device: &Device,
    profile: &Profile,
    nest: &Nest,
    target: &Target,
) -> Result<Arc<Module>> {
    let routine = templates::build(profile, nest, target)?;
    // SAFETY: the source is the print of a template's routine.
    Ok(unsafe { device.compile_source(&routine, print(&routine, target)) }?)
}

impl Compiler<'_> {
    pub fn variant(self, profile: &Profile) -> Result<Variant, Outcome> {
        let workload = templates::workload(profile, self.nest, self.target).map_err(refused)?;
        let mut routine = templates::build(profile, self.nest, self.target).map_err(refused)?;
        if let Some(rewrite) = self.session.rewrite {
            rewrite(profile, &mut routine);
        }
        let source = print(&routine, self.target);
        let lines = source.lines().skip_while(|line| line.starts_with("//"));
        let code: Vec<_> = lines.collect();
        let (machine, main_kernel) = (self.machine.key(), workload.main_kernel);
        Ok(Variant {
            code_id: digest(&format!(
                "{} {machine} {main_kernel} {}",
                extract::VERSION,
                code.join("\n")
            )),
            routine,
            source,
            main_kernel,
        })
    }

    /// The variant as the driver compiled it, if the device can launch that.
    pub fn module(self, variant: &Variant) -> Result<Arc<Module>, Outcome> {
        let Variant { routine, .. } = variant;
        let kernels = routine.kernels.iter();
        let launches: Vec<_> = kernels
            .map(|kernel| (&kernel.params, &kernel.groups, kernel.dynamic_shared_bytes))
            .collect();
        let id = &variant.code_id;
        let key = digest(&format!("{id} {launches:?} {:?}", routine.scratch));
        if let Some(module) = self.session.modules.get(&key) {
            return Ok(module);
        }
        // SAFETY: the source is the print of a template's routine, and whoever installed a
        // rewrite has answered for it.
        let module = unsafe { self.device.compile_source(routine, variant.source.clone()) };
        let module = module.map_err(|error| match error {
            vcl_runtime::Error::Build { log, .. } => refused(log),
            other => refused(other),
        })?;
        let mut reports = module.resources().iter();
        if reports.any(|report| report.groups_per_unit == Some(0)) {
            return Err(refused("one group needs more than a unit has"));
        }
        self.session.modules.insert(&key, &module);
        Ok(module)
    }

    /// The variant's compiled tiers. A CPU's driver is slow and reports nothing that helps,
    /// so it is not asked.
    pub fn features(self, variant: &Variant) -> Result<Arc<Compiled>, Outcome> {
        let id = &variant.code_id;
        let known = self.session.features.get(id).or_else(|| {
            let stored = self.store.read(|database| database.variant(id));
            let whole = |compiled: &Compiled| {
                compiled.statics.is_some() || !self.with_statics || !cfg!(feature = "llvm")
            };
            stored.into_iter().find(whole).map(Arc::new)
        });
        let compiled = match known {
            Some(compiled) => compiled,
            None => {
                let compiled = self.extract(variant)?;
                if !self.session.read_only {
                    self.store
                        .write(|database| database.put_variant(id, &compiled));
                }
                Arc::new(compiled)
            }
        };
        self.session.features.insert(id, &compiled);
        Ok(compiled)
    }

    fn extract(self, variant: &Variant) -> Result<Compiled, Outcome> {
        let name = &variant.routine.kernels[variant.main_kernel].name;
        let start = Instant::now();
        let tier = move |features| Tier {
            features,
            seconds: start.elapsed().as_secs_f64(),
        };
        std::thread::scope(|scope| {
            let statics = || extract::statics(&variant.source, name, self.target).map(tier);
            let statics = self.with_statics.then(|| scope.spawn(statics));
            let module = (!self.machine.cpu)
                .then(|| self.module(variant))
                .transpose()?;
            let resources =
                module.map(|module| extract::resources(&module, variant.main_kernel, name));
            Ok(Compiled {
                resources: resources.map(tier),
                statics: statics.and_then(|thread| thread.join().ok().flatten()),
            })
        })
    }
}
