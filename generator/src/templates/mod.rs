//! Templates, which turn a nest and a profile into a routine.

mod cluster;
mod collective;
pub mod estimate;
mod pair;
mod panel;
mod product;
pub mod profile;
mod small;
mod sparse;
mod sweep;
mod values;
mod warpgroup;
pub mod workload;

pub use self::small::small_class;
use crate::kernel::ir::Builder;
use crate::plan::nest::{Axis, Body, Class, Op};
use crate::templates::profile::{Parameters, Unfit};
use crate::{Nest, Profile, Routine, Settings, Target, Workload};

/// A nest on a device: what a template is asked about.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub nest: &'a Nest,
    pub target: &'a Target,
    /// If the routine is to serve every call of a small class, that class.
    pub small: Option<Class>,
}

impl<'a> Job<'a> {
    fn new(nest: &'a Nest, target: &'a Target) -> Self {
        Self {
            nest,
            target,
            small: None,
        }
    }

    /// The class of the calls that the routine is to serve.
    fn class(self) -> Class {
        self.small.unwrap_or_else(|| self.nest.class())
    }

    /// Starts one of the nest's kernels.
    pub fn kernel(self, name: &str, group_size: usize) -> Builder {
        Builder::for_nest(name, group_size, self.nest, self.target)
    }
}

/// What only some nests have, and only some templates handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extra {
    /// Loads or stores at computed offsets.
    Indirection,
    Segments,
    Batch,
    /// A factor that is unfolded from its array.
    Unfolding,
    /// A factor that is centred or scaled as it is read.
    Adjustment,
    /// The entries of a sparse matrix.
    Pattern,
    /// A scan, a sort, or a scatter with repeats.
    Collective,
    /// A solve or a factorisation.
    Panel,
    /// A formula over pairs of lines.
    Pair,
}

impl Extra {
    fn of(body: &Body) -> impl Iterator<Item = Self> {
        let all = [
            (Self::Indirection, body.is_indirect()),
            (Self::Segments, body.segment.is_some()),
            (Self::Batch, body.batch > 0),
            (Self::Unfolding, body.unfolded.iter().any(Option::is_some)),
            (Self::Adjustment, body.is_adjusted()),
            (Self::Pattern, body.pattern.is_some()),
            (Self::Collective, body.is_collective()),
            (Self::Panel, body.panel().is_some()),
            (Self::Pair, body.lines.is_some()),
        ];
        all.into_iter()
            .filter_map(|(extra, has)| has.then_some(extra))
    }
}

/// Lanes in a warp.
const WARP: usize = 32;

/// The 4-byte registers of a GPU's unit.
const UNIT_REGISTERS: usize = 1 << 16;

/// The greatest power of two that is at most `count`, or else 1.
fn floor_power(count: usize) -> usize {
    1 << count.max(1).ilog2()
}

/// One way to carry out nests, implemented by the struct of its parameters.
pub(crate) trait Template: Parameters {
    const NAME: &'static str;

    /// It is offered no nest with any other extras.
    const HANDLES: &'static [Extra] = &[];

    /// Whether the template handles this kind of body on this kind of device.
    fn serves(job: Job<'_>) -> bool;

    /// The profiles worth trying besides the generic ones. Those that fail [`Template::check`] are dropped later.
    fn space(_: Job<'_>) -> Vec<Self> {
        Vec::new()
    }

    /// Sound profiles that need no ranking, best first.
    fn generic(job: Job<'_>) -> Vec<Self>;

    /// Profiles for a whole small class, best first. Whether one fits should not depend on the
    /// sizes within that class, since each that is used costs a compilation.
    fn shared(_: Job<'_>) -> Vec<Self> {
        Vec::new()
    }

    /// Refuses unless the profile gives a right routine for this call's exact sizes. A forced
    /// profile may hold any values at all.
    fn check(&self, job: Job<'_>) -> Result<(), Unfit>;

    /// Builds a checked profile. Of the nest's sizes it may use only [`Job::class`], since the
    /// routine goes on to serve every call of that class that passes the check.
    fn build(&self, job: Job<'_>) -> Routine;

    /// Describes a checked profile without building it.
    fn workload(&self, job: Job<'_>) -> Workload;
}

/// A [`Template`] with its type erased.
struct Entry {
    name: &'static str,
    keys: &'static [&'static str],
    serves: fn(Job<'_>) -> bool,
    space: fn(Job<'_>) -> Vec<Profile>,
    generic: fn(Job<'_>) -> Vec<Profile>,
    shared: fn(Job<'_>) -> Vec<Profile>,
    check: fn(&[usize], Job<'_>) -> Result<(), Unfit>,
    build: fn(&[usize], Job<'_>) -> Routine,
    workload: fn(&[usize], Job<'_>) -> Workload,
}

impl Entry {
    const fn of<T: Template>() -> Self {
        fn fitting<T: Template>(candidates: Vec<T>, job: Job<'_>) -> Vec<Profile> {
            let profile = |params: T| Profile {
                template: T::NAME,
                keys: T::KEYS,
                values: params.values(),
            };
            candidates
                .into_iter()
                .filter(|params| params.check(job).is_ok())
                .map(profile)
                .collect()
        }
        Self {
            name: T::NAME,
            keys: T::KEYS,
            serves: |job| {
                Extra::of(&job.nest.body).all(|extra| T::HANDLES.contains(&extra)) && T::serves(job)
            },
            space: |job| fitting(T::space(job), job),
            generic: |job| fitting(T::generic(job), job),
            shared: |job| fitting(T::shared(job), job),
            check: |values, job| T::from_values(values).check(job),
            build: |values, job| T::from_values(values).build(job),
            workload: |values, job| T::from_values(values).workload(job),
        }
    }

    fn named(name: &str) -> Result<&'static Self, Unfit> {
        TEMPLATES
            .iter()
            .find(|entry| entry.name == name)
            .ok_or_else(|| {
                let names: Vec<_> = TEMPLATES.iter().map(|entry| entry.name).collect();
                Unfit::new(format!(
                    "there is no template `{name}`; there are {}",
                    names.join(", ")
                ))
            })
    }
}

/// Every template. The generic profile comes from the first that offers one.
static TEMPLATES: &[Entry] = &[
    Entry::of::<sweep::Scalar>(),
    Entry::of::<sweep::Transpose>(),
    Entry::of::<sweep::Crossing>(),
    Entry::of::<sweep::Clustered>(),
    Entry::of::<sweep::Resident>(),
    Entry::of::<sweep::Window>(),
    Entry::of::<sweep::Stream>(),
    Entry::of::<sweep::Segments>(),
    Entry::of::<product::Wgmma>(),
    Entry::of::<product::Mma>(),
    Entry::of::<product::Simt>(),
    Entry::of::<product::Cpu>(),
    Entry::of::<sparse::Csr>(),
    Entry::of::<sparse::Shares>(),
    Entry::of::<sparse::Slices>(),
    Entry::of::<sparse::CsrProduct>(),
    Entry::of::<sparse::Entries>(),
    Entry::of::<collective::Scan>(),
    Entry::of::<collective::Bitonic>(),
    Entry::of::<collective::Radix>(),
    Entry::of::<collective::Atomics>(),
    Entry::of::<collective::Runs>(),
    Entry::of::<panel::Eliminate>(),
    Entry::of::<panel::Substitute>(),
    Entry::of::<panel::Chain>(),
    Entry::of::<panel::Reflect>(),
    Entry::of::<panel::Serial>(),
    Entry::of::<pair::Tensor>(),
    Entry::of::<pair::Lanes>(),
];

fn serving(job: Job<'_>) -> impl Iterator<Item = &'static Entry> {
    TEMPLATES.iter().filter(move |entry| (entry.serves)(job))
}

/// Every profile worth trying for a nest, the generic ones included. All fit it.
pub fn space(nest: &Nest, target: &Target) -> Vec<Profile> {
    let job = Job::new(nest, target);
    let mut profiles: Vec<_> = serving(job)
        .flat_map(|entry| [entry.generic, entry.space])
        .flat_map(|list| list(job))
        .collect();
    profiles.extend(shared(nest, target));
    let mut seen = std::collections::HashSet::new();
    profiles.retain(|profile| seen.insert(profile.clone()));
    profiles
}

/// A sound profile that depends only on the nest and the target.
pub fn generic(nest: &Nest, target: &Target) -> Result<Profile, Unfit> {
    let job = Job::new(nest, target);
    check_types(job)?;
    let own = || serving(job).find_map(|entry| (entry.generic)(job).into_iter().next());
    let first = shared(nest, target).or_else(own);
    first.ok_or_else(|| Unfit::new("no template fits these sizes on this device"))
}

/// Whether a nest's generic profile keeps its rows resident across a cluster. That reads them once
/// where all else reads them again, so it needs no ranking.
pub fn is_clustered(nest: &Nest, target: &Target) -> bool {
    let (job, entry) = (Job::new(nest, target), Entry::of::<sweep::Clustered>());
    (entry.serves)(job) && !(entry.generic)(job).is_empty()
}

/// The generic profile of a small call, whose routine serves all of its [`small_class`].
pub fn shared(nest: &Nest, target: &Target) -> Option<Profile> {
    let job = Job {
        small: Some(small_class(nest, target)?),
        ..Job::new(nest, target)
    };
    serving(job).find_map(|entry| (entry.shared)(job).into_iter().next())
}

fn check_types(job: Job<'_>) -> Result<(), Unfit> {
    let doubles = job
        .nest
        .body
        .values
        .iter()
        .any(|value| value.elem == crate::Elem::F64);
    Unfit::unless(job.target.fp64 || !doubles, "the device has no f64")
}

/// Whether a profile fits a call's sizes, strides and alignment, and the device.
pub fn check(profile: &Profile, nest: &Nest, target: &Target) -> Result<(), Unfit> {
    let job = Job::new(nest, target);
    let entry = Entry::named(profile.template)?;
    check_types(job)?;
    Unfit::unless(
        (entry.serves)(job),
        "the template does not serve this statement on this device",
    )?;
    (entry.check)(&profile.values, job)
}

/// Checks that some template has all of these settings, before there is a nest to fit.
pub fn check_keys(settings: &Settings) -> Result<(), Unfit> {
    matching(settings, TEMPLATES.iter()).map(drop)
}

/// The template that `settings` name, or else those of `entries`, that have all their keys.
/// There is at least one.
fn matching(
    settings: &Settings,
    entries: impl Iterator<Item = &'static Entry>,
) -> Result<Vec<&'static Entry>, Unfit> {
    let entries: Vec<_> = match &settings.template {
        Some(name) => vec![Entry::named(name)?],
        None => entries.collect(),
    };
    let has_keys = |entry: &&Entry| {
        settings
            .params
            .iter()
            .all(|(key, _)| entry.keys.contains(&key.as_str()))
    };
    let (matching, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(has_keys);
    if matching.is_empty() {
        let describe = |entry: &&Entry| format!("`{}` takes {}", entry.name, entry.keys.join(", "));
        let known: Vec<_> = others.iter().map(describe).collect();
        return Err(Unfit::new(format!(
            "no template takes all of `{settings}`: {}",
            known.join("; ")
        )));
    }
    Ok(matching)
}

/// Completes settings to a profile that fits the nest. The parameters left out come from a
/// generic profile if that fits, else from the first in the space that does.
pub fn resolve(settings: &Settings, nest: &Nest, target: &Target) -> Result<Profile, Unfit> {
    let job = Job::new(nest, target);
    let mut refusal = None;
    for entry in matching(settings, serving(job))? {
        let blank = Profile {
            template: entry.name,
            keys: entry.keys,
            values: vec![1; entry.keys.len()],
        };
        let partial = settings.params.len() < entry.keys.len() && (entry.serves)(job);
        let lists = [entry.generic, entry.space].into_iter().filter(|_| partial);
        let offered: Vec<_> = lists.flat_map(|list| list(job)).collect();
        let is_bare = partial && offered.is_empty();
        for mut profile in offered.into_iter().chain([blank]) {
            for (key, value) in entry.keys.iter().zip(&mut profile.values) {
                let given = settings.params.iter().find(|(name, _)| name == key);
                *value = given.map_or(*value, |(_, value)| *value);
            }
            match check(&profile, nest, target) {
                Ok(()) => return Ok(profile),
                Err(unfit) if is_bare => refusal.get_or_insert(Unfit::new(format!(
                    "{unfit}; `{}` has no profile of its own here, so the parameters left out are 1", entry.name))),
                Err(unfit) => refusal.get_or_insert(unfit),
            };
        }
    }
    Err(refusal.expect("at least one profile was tried"))
}

/// Builds the routine for a profile.
pub fn build(profile: &Profile, nest: &Nest, target: &Target) -> Result<Routine, Unfit> {
    check(profile, nest, target)?;
    let is_shared = shared(nest, target).as_ref() == Some(profile);
    let job = Job {
        small: small_class(nest, target).filter(|_| is_shared),
        ..Job::new(nest, target)
    };
    let mut routine = (Entry::named(profile.template)?.build)(&profile.values, job);
    routine.repeat_scratch(nest.body.batch);
    routine.heading = nest
        .statements
        .iter()
        .map(|text| text.to_string())
        .collect();
    routine
        .heading
        .push(format!("{}: {profile}", nest.body.family()));
    Ok(routine)
}

/// The derived features of a profile.
pub fn workload(profile: &Profile, nest: &Nest, target: &Target) -> Result<Workload, Unfit> {
    check(profile, nest, target)?;
    let workload = Entry::named(profile.template)?.workload;
    Ok(workload(&profile.values, Job::new(nest, target))
        .repeated(nest.members())
        .finite())
}

/// Whether a profile runs a nest in the general way, which works out an offset for each cell. That is
/// left for the subscripts that no template has a schedule for.
pub fn is_general(profile: &Profile, nest: &Nest) -> bool {
    let body = &nest.body;
    let gathered = body.values.iter().filter_map(|value| match value.op {
        Op::Gather { offset, .. } => Some(offset),
        _ => None,
    });
    let mut offsets = gathered.chain(body.stores.iter().filter_map(|store| store.offset));
    profile.template == sweep::Stream::NAME
        && offsets.any(|offset| body[offset].level.varies(Axis::Col))
}
