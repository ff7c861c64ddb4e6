//! The static tier: what clang makes of a variant's main kernel.

use std::time::Duration;

use vcl_features::{
    Access, AddressSpace, FeatureSet, Kernel, Language, Loop, Module, NativeCounts, NativeKernel,
    Options, Pattern,
};
use vcl_generator::{Dialect, Target};

use super::{named, summarise, work};

/// The counts that are weighted by constant trips, as `step.NAME` for one step and
/// `rest.NAME` for all else.
const WEIGHTED: [&str; 14] = [
    "instructions",
    "flops",
    "matrix_flops",
    "int_ops",
    "branches",
    "barriers",
    "shuffles",
    "global_loads",
    "global_load_bytes",
    "global_stores",
    "global_store_bytes",
    "local_loads",
    "local_load_bytes",
    "local_stores",
];

/// Lanes in a warp, which is also the number of banks of shared memory.
const WARP: u64 = 32;
/// Bytes in the smallest transfer from a GPU's memory.
const SECTOR_BYTES: u64 = 32;

type Named = Vec<(String, f64)>;

/// It is absent if clang cannot be run.
pub(in crate::measure) fn statics(source: &str, name: &str, target: &Target) -> Option<FeatureSet> {
    let mut options = Options::default();
    options.time_limit = Duration::from_secs(5);
    let native = (target.is_cpu()).then(|| NativeKernel::from_source(source, &options).ok());
    let language = match target.dialect {
        Dialect::Cuda => Language::Cuda,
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
    options.access_patterns = true;
    let module = Module::from_source(source, language, &options).ok()?;
    let kernel = named(&module, name)?;
    let stepping = stepping_loop(kernel);
    let mut added = weighted(kernel, stepping);
    let depth = stepping.map_or(0, |it| it.depth);
    let accesses = kernel
        .accesses
        .iter()
        .flatten()
        .filter(|it| it.loop_depth >= depth);
    added.extend(patterns(&accesses.collect::<Vec<_>>()));
    let mut native = native.into_iter().flatten().flatten();
    added.extend(
        native
            .find(|it| it.name == name)
            .iter()
            .flat_map(machine_code),
    );
    added.retain(|(_, value)| value.is_finite() && *value != 0.0);
    let mut features = summarise(kernel);
    features.extend(added);
    Some(features)
}

/// The innermost loop of unknown length around the code that does most work. Its trips are the
/// workload's steps.
fn stepping_loop(kernel: &Kernel) -> Option<&Loop> {
    let around =
        |start| std::iter::successors(Some(start), |it: &&Loop| Some(&kernel.loops[it.parent?]));
    let total = |it| {
        let trips = around(it).filter_map(|it| it.trip_count);
        trips.map(|count| count as f64).product::<f64>() * work(&it.counts)
    };
    let busiest = kernel
        .loops
        .iter()
        .max_by(|a, b| total(a).total_cmp(&total(b)))?;
    around(busiest).find(|it| it.trip_count.is_none())
}

/// What a lane executes in one step, and in all the rest. Loops count by their constant trips, or once.
fn weighted(kernel: &Kernel, stepping: Option<&Loop>) -> Named {
    let is_stepping = |it: &Loop| stepping.is_some_and(|stepping| std::ptr::eq(it, stepping));
    let [none, one] =
        [0.0, 1.0].map(|steps| kernel.weighted(|it| if is_stepping(it) { steps } else { 1.0 }));
    let both = |name: &str| {
        let [rest, all] = [&none, &one].map(|counts| counts.get(name).unwrap_or(0.0));
        [
            (format!("step.{name}"), all - rest),
            (format!("rest.{name}"), rest),
        ]
    };
    WEIGHTED.into_iter().flat_map(both).collect()
}

/// The share of the bytes that move in each pattern, and what the known strides cost a warp.
fn patterns(accesses: &[&Access]) -> Named {
    let mut features = Named::new();
    for (space, is_local) in [("global", false), ("local", true)] {
        let here = || {
            accesses
                .iter()
                .filter(|it| (it.space == AddressSpace::Local) == is_local)
        };
        let mut mean = |name: &str, figure: &dyn Fn(&Access) -> Option<f64>| {
            let known = here().filter_map(|it| Some((figure(it)?, it.bytes as f64)));
            let (sum, bytes) = known.fold((0.0, 0.0), |(sum, all), (value, bytes)| {
                (sum + value * bytes, all + bytes)
            });
            features.push((format!("access.{space}_{name}"), sum / bytes));
        };
        for &pattern in Pattern::ALL {
            let name = pattern.name();
            mean(&format!("item_{name}"), &|it| {
                Some(f64::from(it.across_items.pattern == pattern))
            });
            mean(&format!("trip_{name}"), &|it| {
                Some(f64::from(it.across_trips?.pattern == pattern))
            });
        }
        mean("piecewise", &|it| {
            Some(f64::from(it.across_items.piecewise))
        });
        mean("waste", &|it| {
            let (stride, bytes) = (it.across_items.bytes?.unsigned_abs(), it.bytes.max(1));
            Some(match is_local {
                true => bank_conflicts(stride, bytes),
                false => stride.min(SECTOR_BYTES.max(bytes)) as f64 / bytes as f64,
            })
        });
    }
    features
}

/// How many times as long as it might a warp's access to shared memory takes.
fn bank_conflicts(stride: u64, bytes: u64) -> f64 {
    let (words, width) = (stride / 4, bytes.div_ceil(4));
    let ways = if words == 0 {
        1
    } else {
        1 << (words | WARP).trailing_zeros()
    };
    (ways as f64 / width as f64).max(1.0)
}

/// The loop of a CPU's code that does most arithmetic, and the spills of all of it.
fn machine_code(kernel: &NativeKernel) -> Named {
    let all = || kernel.loops.iter().chain([&kernel.outside_loops]);
    let total = |count: fn(&NativeCounts) -> u64| all().map(count).sum::<u64>() as f64;
    let busiest = kernel
        .loops
        .iter()
        .max_by_key(|it| it.vector_bytes + 8 * it.scalar_float_ops);
    let hot = busiest.unwrap_or(&kernel.outside_loops);
    let share = |count: u64| count as f64 / hot.instructions as f64;
    let features = [
        ("instructions", total(|it| it.instructions)),
        ("spills", total(|it| it.spills)),
        ("hot.instructions", hot.instructions as f64),
        ("hot.vector_share", share(hot.vector_ops)),
        (
            "hot.vector_width",
            hot.vector_bytes as f64 / hot.vector_ops as f64,
        ),
        ("hot.scalar_float_share", share(hot.scalar_float_ops)),
        ("hot.shuffle_share", share(hot.shuffles)),
        ("hot.spill_share", share(hot.spills)),
        ("hot.reload_share", share(hot.reloads)),
    ];
    features
        .map(|(name, value)| (format!("native.{name}"), value))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_strides_and_machine_code_are_read() {
        let source =
            "kernel void k(global float* y, global const float* x, global const int* at, int n) {
            size_t i = get_global_id(0);
            float sum = 0;
            _Pragma(\"unroll 1\") for (long j = 0; j < n; j++)
                _Pragma(\"unroll 1\") for (long k = 0; k < 50; k++)
                    sum += x[at[i + (j * 50 + k) * n]] * x[4 * i + j + k];
            y[i] = sum;
        }";
        let features = statics(source, "k", &Target::opencl_cpu(2)).unwrap();
        let get = |name| features.get(name).unwrap();
        assert_eq!(
            [get("step.global_loads"), get("rest.global_stores")],
            [150.0, 1.0]
        );
        for pattern in [
            "access.global_item_unit",
            "access.global_item_constant",
            "access.global_item_data",
        ] {
            assert_eq!(get(pattern), 1.0 / 3.0, "{pattern}");
        }
        assert_eq!(get("access.global_waste"), 2.5);
        assert!(get("native.hot.scalar_float_share") > 0.0);
    }

    #[test]
    fn banks_conflict_by_the_even_part_of_the_stride() {
        let conflicts = [
            (0, 4),
            (4, 4),
            (132, 4),
            (8, 4),
            (128, 4),
            (16, 16),
            (64, 16),
        ];
        let conflicts = conflicts.map(|(stride, bytes)| bank_conflicts(stride, bytes));
        assert_eq!(conflicts, [1.0, 1.0, 1.0, 2.0, 32.0, 1.0, 4.0]);
    }
}
