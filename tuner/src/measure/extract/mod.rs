//! Reads the compiled tiers from what clang and the driver make of a variant's main kernel.

#[cfg(feature = "llvm")]
mod statics;

use vcl_features::{Counts, Dependences, FeatureSet, Kernel, Loop};
use vcl_runtime::Module;

#[cfg(feature = "llvm")]
pub(super) use self::statics::statics;
use crate::rank::COUNTED;

/// Rises when features are added, so that those stored for a variant are read again.
pub(super) const VERSION: u32 = 2;

/// The static tier is absent without the feature `llvm`.
#[cfg(not(feature = "llvm"))]
pub(super) fn statics(
    _source: &str,
    _kernel: &str,
    _target: &vcl_generator::Target,
) -> Option<FeatureSet> {
    None
}

/// The resource tier of the kernel at `position`, whose name is `kernel`.
pub(super) fn resources(module: &Module, position: usize, kernel: &str) -> FeatureSet {
    let report = &module.resources()[position];
    let figures = [
        ("registers", report.registers),
        ("spill_store_bytes", report.spill_store_bytes),
        ("spill_load_bytes", report.spill_load_bytes),
        ("resident_groups", report.groups_per_unit),
        ("private_bytes", Some(report.private_bytes)),
        ("shared_bytes", Some(report.shared_bytes)),
    ];
    let known = |(name, figure): (_, Option<u64>)| Some((name, figure? as f64));
    let mut features: FeatureSet = figures.into_iter().filter_map(known).collect();
    let ptx = module
        .ptx()
        .and_then(|ptx| vcl_features::Module::from_ptx(ptx).ok());
    if let Some(kernel) = ptx.as_ref().and_then(|ptx| named(ptx, kernel)) {
        features.extend(summarise(kernel).iter());
    }
    features
}

fn named<'m>(module: &'m vcl_features::Module, kernel: &str) -> Option<&'m Kernel> {
    module.kernels.iter().find(|each| each.name == kernel)
}

fn count(counts: &Counts, name: &str) -> f64 {
    counts.get(name).unwrap_or(0) as f64
}

fn moved_bytes(counts: &Counts) -> f64 {
    count(counts, "global_load_bytes") + count(counts, "global_store_bytes")
}

/// Of two loops that do the same work, the longer is the one for ragged edges, and counts for less.
fn work(counts: &Counts) -> f64 {
    let arithmetic = count(counts, "flops") + count(counts, "matrix_flops");
    moved_bytes(counts) + arithmetic - 1e-6 * count(counts, "instructions")
}

/// Splits a kernel's counts between its main loop, which does most work in a trip, and the rest.
fn summarise(kernel: &Kernel) -> FeatureSet {
    let loops = kernel.loops.iter();
    let main = loops.max_by(|a, b| work(&a.counts).total_cmp(&work(&b.counts)));
    let (whole, nothing) = (kernel.counts(), Counts::default());
    let trip = main.map_or(&nothing, |main| &main.counts);

    let mut features = Vec::new();
    for name in COUNTED {
        let rest = count(&whole, name) - count(trip, name);
        features.push((format!("loop.{name}"), count(trip, name)));
        features.push((format!("once.{name}"), rest));
    }
    let hot = main.map_or(&whole, |main| &main.counts);
    let instructions = count(hot, "instructions");
    let ratios = [
        ("loops", kernel.loops.len() as f64),
        ("hot.depth", main.map_or(0.0, |main| main.depth.into())),
        ("hot.bytes", moved_bytes(hot)),
        ("hot.bytes_per_instruction", moved_bytes(hot) / instructions),
        (
            "hot.flops_per_instruction",
            count(hot, "flops") / instructions,
        ),
        (
            "hot.loads_per_branch",
            count(hot, "global_loads") / count(hot, "branches"),
        ),
        (
            "hot.load_width",
            count(hot, "global_load_bytes") / count(hot, "global_loads"),
        ),
        (
            "hot.flops_per_local_byte",
            count(hot, "flops") / count(hot, "local_load_bytes"),
        ),
    ];
    features.extend(ratios.map(|(name, value)| (name.to_owned(), value)));
    features.extend(structure(kernel, main));
    features.retain(|(_, value)| value.is_finite() && *value != 0.0);
    features.into_iter().collect()
}

/// The size and the dependences of the main loop (or of a kernel with none), of the loop around
/// it, and of the code outside all loops. Only LLVM's IR gives dependences.
fn structure(kernel: &Kernel, main: Option<&Loop>) -> Vec<(String, f64)> {
    let outside = (&kernel.outside_loops, kernel.dependences);
    let outer = main.and_then(|main| Some(&kernel.loops[main.parent?]));
    let regions = [
        (
            "hot",
            Some(main.map_or(outside, |main| (&main.counts, main.dependences))),
        ),
        (
            "outer",
            outer.map(|outer| (&outer.counts, outer.dependences)),
        ),
        ("outside", Some(outside)),
    ];
    let mut features = Vec::new();
    for (place, region) in regions {
        let Some((counts, dependences)) = region else {
            continue;
        };
        let mut push = |name: &str, value| features.push((format!("{place}.{name}"), value));
        push("instructions", count(counts, "instructions"));
        for (name, value) in dependences.iter().flat_map(Dependences::iter) {
            push(name, value as f64);
        }
    }
    features
}
