//! Reads the compiled tiers from what clang and the driver make of a variant's main kernel.

use vcl_features::{Counts, Dependences, FeatureSet, Kernel, Loop};
use vcl_generator::Target;
use vcl_runtime::Module;

use crate::rank::COUNTED;

/// The static tier. It is absent without the feature `llvm`, or if clang cannot be run.
#[cfg(feature = "llvm")]
pub(super) fn statics(source: &str, kernel: &str, target: &Target) -> Option<FeatureSet> {
    use vcl_features::{Language, Options};

    let mut options = Options::default();
    options.time_limit = std::time::Duration::from_secs(5);
    let language = match target.dialect {
        vcl_generator::Dialect::Cuda => Language::Cuda,
        _ => Language::OpenCl,
    };
    // Clang knows no architecture from `sm_100` on, and the default one serves for those.
    let known = target
        .capabilities
        .architecture()
        .filter(|name| !name.starts_with("sm_1"));
    if let Some(Ok(architecture)) = known.map(|name| name.parse()) {
        options.architecture = architecture;
    }
    let module = vcl_features::Module::from_source(source, language, &options).ok()?;
    counts_of(&module, kernel)
}

#[cfg(not(feature = "llvm"))]
pub(super) fn statics(_source: &str, _kernel: &str, _target: &Target) -> Option<FeatureSet> {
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
    if let Some(counts) = ptx.and_then(|ptx| counts_of(&ptx, kernel)) {
        features.extend(counts.iter());
    }
    features
}

fn counts_of(module: &vcl_features::Module, kernel: &str) -> Option<FeatureSet> {
    let mut kernels = module.kernels.iter();
    kernels.find(|each| each.name == kernel).map(summarise)
}

fn count(counts: &Counts, name: &str) -> f64 {
    counts.get(name).unwrap_or(0) as f64
}

fn moved_bytes(counts: &Counts) -> f64 {
    count(counts, "global_load_bytes") + count(counts, "global_store_bytes")
}

/// Splits a kernel's counts between its main loop, which does most work in a trip, and the rest.
/// Of two loops that do the same work, the longer is the one for ragged edges.
fn summarise(kernel: &Kernel) -> FeatureSet {
    let work = |counts: &Counts| {
        let arithmetic = count(counts, "flops") + count(counts, "matrix_flops");
        moved_bytes(counts) + arithmetic - 1e-6 * count(counts, "instructions")
    };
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
