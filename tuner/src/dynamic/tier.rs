//! The dynamic tier of features, which only the ablation uses.

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;
use std::time::Instant;

use vcl_features::FeatureSet;
use vcl_features::dynamic::{Program, Settings};
use vcl_generator::plan::Fusion;
use vcl_generator::{Nest, Storage, Target, plan, templates};

use super::buffers::{HostBuffers, compile};
use crate::decision::nests;
use crate::measure::operands::ScratchOperands;
use crate::{Candidate, Machine, Problem};

/// The metrics that add up over groups, and so are also given for each byte of the problem.
const TOTALS: [&str; 7] = [
    "total_instruction_count",
    "SIMD_operand_sum",
    "total_barriers_hit",
    "total_reads",
    "total_writes",
    "total_local_memory_accessed",
    "branches_90pc",
];

/// A target like a recorded machine's, without inline PTX.
pub fn stand_in(machine: &Machine) -> Target {
    let kind = match machine.backend.as_str() {
        _ if machine.cpu => Target::opencl_cpu(1),
        "cuda" => Target::cuda(0),
        _ => Target::opencl_gpu(),
    };
    Target {
        units: machine.units as usize,
        vector_bytes: machine.vector_bytes as usize,
        // Its recorded profiles are known to fit, so the limits need only be high enough.
        shared_bytes: machine.shared_bytes_per_unit as usize,
        max_group_size: kind.max_group_size.max(1024),
        ..kind
    }
}

/// The nest, among those of some programs, that a recorded problem describes.
pub fn find_nest<'a>(
    problem: &Problem,
    mut programs: impl Iterator<Item = &'a vcl_generator::Program>,
    target: &Target,
) -> Option<Nest> {
    let is_it = |nest: &&Nest| {
        let drawn = Problem::of(nest, target);
        drawn.title() == problem.title() && drawn.demand.alignment == problem.demand.alignment
    };
    programs.find_map(|program| {
        nests(&plan(program, target, Fusion::Resident))
            .find(is_it)
            .cloned()
    })
}

/// Runs one group of a candidate's main kernel on zeros, and adds its metrics to the static tier as
/// `dynamic.NAME`, with the time that they took. Returns false if it has no such tier or cannot run.
pub fn add_tier(candidate: &mut Candidate, nest: &Nest, target: &Target) -> bool {
    let start = Instant::now();
    let compiled = candidate.compiled.as_mut().map(Arc::make_mut);
    let Some(tier) = compiled.and_then(|compiled| compiled.statics.as_mut()) else {
        return false;
    };
    let Some(features) = features(&candidate.profile, nest, target) else {
        return false;
    };
    let named = features
        .iter()
        .map(|(name, value)| (format!("dynamic.{name}"), value));
    tier.features.extend(named);
    tier.seconds += start.elapsed().as_secs_f64();
    true
}

fn features(profile: &vcl_generator::Settings, nest: &Nest, target: &Target) -> Option<FeatureSet> {
    let operands = ScratchOperands::of(nest);
    let nest = &operands.nest;
    let profile = templates::resolve(profile, nest, target).ok()?;
    let routine = templates::build(&profile, nest, target).ok()?;
    let main = &routine.kernels[templates::workload(&profile, nest, target)
        .ok()?
        .main_kernel];
    let mut buffers = HostBuffers::new(&operands.numbers);
    for array in 0..nest.arrays.len() {
        buffers.insert(Storage::Operand(array), vec![0; operands.bytes(array)]);
    }
    let launches = buffers.launches(&routine, nest, 0);
    let (_, launch) = launches
        .iter()
        .find(|(kernel, _)| kernel.name == main.name)?;
    let mut settings = Settings::default();
    (settings.sample, settings.threads) = (Some(NonZeroU64::MIN), Some(NonZeroUsize::MIN));
    let program = compile(&routine, target, &Program::options()).ok()?;
    let run = buffers.run(&program, launch, &settings).ok()?;

    let mut features = run.features();
    let per_byte = |name: &str| {
        Some((
            format!("per_byte.{name}"),
            features.get(name)? * run.groups as f64 / nest.bytes(),
        ))
    };
    let totals: Vec<_> = TOTALS.into_iter().filter_map(per_byte).collect();
    features.extend(totals);
    Some(features)
}
