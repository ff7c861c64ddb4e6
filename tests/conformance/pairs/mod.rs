//! Products and distances that are only reduced: in panels, and in the pair templates.

mod cases;
mod plans;
mod random;

use vcl::Device;
use vcl_generator::plan::Step;
use vcl_generator::target::MatrixUnits;
use vcl_generator::templates;
use vcl_generator::{Elem, Family};

use self::cases::{FUSED, HOSTILE, IN_PANELS};
use crate::case::{Case, Fill};
use crate::devices::shard;
use crate::devices::{self, each, setting};
use crate::plain::{Cell, Tensor};
use crate::runner::{Outcome, Pick, Runner};

/// A runner that takes a few hundred cells for a panel, and so treats small cases as large ones.
fn eager(mut runner: Runner) -> Runner {
    runner.target.unit_cells = (400 / runner.target.units).max(1);
    runner
}

/// A runner that stores every product.
fn unfused(device: &Device) -> Runner {
    let mut runner = Runner::generic(device);
    runner.target.unit_cells = usize::MAX;
    runner
}

/// The runner that reaches the pair templates on a device, unless it is the host.
fn fusing(device: &Device, seed: Option<u64>) -> Option<Runner> {
    let mut runner = eager(Runner::generic(device).like_a_gpu());
    runner.pick = seed.map_or(Pick::Generic, |seed| {
        Pick::Drawn(fastrand::Rng::with_seed(seed))
    });
    if quota(device, [0, 0]) == 0 {
        // An OpenCL CPU takes many seconds to compile a large tile.
        runner.pick =
            Pick::Preferred("template=pair,down=8,across=4,lane_rows=2,lane_cols=2,splits=2");
    }
    devices::compiles(device).then_some(runner)
}

/// How many of a test's cases a device runs. Unless `VCL_TEST_PROFILES` is set, the host and an OpenCL
/// CPU run only so many, since the one interprets slowly and the other compiles slowly.
fn quota(device: &Device, [host, compiling]: [usize; 2]) -> usize {
    match Runner::generic(device).target.is_cpu() && setting::<u64>("VCL_TEST_PROFILES").is_none() {
        true if devices::compiles(device) => {
            if compiling == 0 {
                devices::say(&format!("skipping {device}: it compiles too slowly"));
            }
            compiling
        }
        true => host,
        false => usize::MAX,
    }
}

/// The generic profiles, and then as many drawn ones as are asked for.
fn seeds() -> impl Iterator<Item = Option<u64>> {
    [None]
        .into_iter()
        .chain((0..setting("VCL_TEST_PROFILES").unwrap_or(0)).map(Some))
}

fn pair_nests(outcome: &Outcome) -> usize {
    let reached = outcome.reached.iter();
    let pairs = reached.filter(|(name, _)| name.starts_with(Family::Pair.name()));
    pairs.map(|(_, count)| count).sum()
}

#[test]
fn panels_agree_with_the_evaluator() {
    each(|device| {
        let runner = eager(Runner::generic(device));
        let fusable = FUSED
            .iter()
            .map(|&(elem, operands, text, _)| (elem, operands, text));
        let cases = IN_PANELS
            .into_iter()
            .chain(fusable.filter(|_| runner.target.is_cpu()));
        let count = quota(device, [5, 0]);
        for (at, (elem, operands, text)) in shard(cases.enumerate()).take(count) {
            let case = Case::new(text, elem, operands);
            let has_loop = !runner.plan(&case).loops.is_empty();
            assert!(has_loop || at >= IN_PANELS.len(), "no panels: {case}");
            runner.check(&case);
        }
        Ok(())
    });
}

#[test]
fn the_pair_templates_agree_with_the_evaluator() {
    each(|device| {
        let count = quota(device, [0, 1]);
        for &(elem, operands, text, nests) in shard(&FUSED).take(count) {
            let case = Case::new(text, elem, operands);
            for runner in seeds().filter_map(|seed| fusing(device, seed)) {
                assert_eq!(pair_nests(&runner.check(&case)), nests, "{case}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_product_that_is_computed_twice_has_one_rounding() {
    const TEXT: &str = "let S = X * Z.t(); let m = row_max(S); let c = col_max(S); \
        (sum((S == max(S)) as u32), sum((S == as_cols(m)) as u32), sum((S == as_rows(c)) as u32))";
    each(|device| {
        for depth in [19, 300].into_iter().take(quota(device, [1, 0])) {
            let (rows, cols) = (8 * depth + 3, 8 * depth + 50);
            let case = Case::filled(
                TEXT,
                Elem::F32,
                &format!("X:{rows}x{depth} Z:{cols}x{depth}"),
                Fill::Noise,
            );
            let runner = eager(Runner::generic(device));
            if runner.target.is_cpu() && depth > 19 {
                continue;
            }
            let plan = runner.plan(&case);
            assert!(
                plan.temporaries.iter().all(|it| it.len < rows * cols / 2),
                "it is stored"
            );
            let counts = runner
                .results(&case)
                .into_iter()
                .map(|it| it.cells[0].to_string());
            assert_eq!(
                Vec::from_iter(counts),
                [1, rows, cols].map(|it| it.to_string())
            );
        }
        Ok(())
    });
}

/// Requires the same NaNs, infinities and integers, and floats that are within rounding.
fn assert_alike(found: &[Tensor], expected: &[Tensor], case: &Case) {
    for (found, expected) in found.iter().zip(expected) {
        // Values are at most 2, and each plan rounds both its weights and its result to 16 bits.
        let tolerance = match found.elem {
            Elem::Bf16 => 8.0 / 256.0,
            Elem::F16 => 8.0 / 2048.0,
            _ => 2e-5,
        };
        for (at, (&a, &b)) in found.cells.iter().zip(&expected.cells).enumerate() {
            let is_alike = match (a, b) {
                (Cell::Real(a, _), Cell::Real(b, _)) if a.is_finite() && b.is_finite() => {
                    (a - b).abs() <= tolerance * b.abs().max(1.0)
                }
                _ => a.to_string() == b.to_string(),
            };
            assert!(
                is_alike,
                "element {at} is {a}, and {b} when the product is stored\n  in {case}"
            );
        }
    }
}

#[test]
fn masked_rows_nans_and_ties_are_as_when_the_product_is_stored() {
    let host = Device::host();
    each(|device| {
        let count = quota(device, [1, 1]);
        for make in shard(HOSTILE).take(count) {
            for elem in [Elem::F32, Elem::Bf16].into_iter().take(count) {
                let case = make(elem);
                let expected = unfused(&host).results(&case);
                let sliced = (quota(device, [1, 0]) > 0).then(|| eager(Runner::generic(device)));
                for runner in seeds()
                    .filter_map(|seed| fusing(device, seed))
                    .chain(sliced)
                {
                    let plan = runner.plan(&case);
                    let is_fused = plan
                        .steps
                        .iter()
                        .any(|step| step.nest.body.family() == Family::Pair);
                    assert!(is_fused || !plan.loops.is_empty(), "it is stored: {case}");
                    assert_alike(&runner.results(&case), &expected, &case);
                }
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "it needs a GPU with tensor cores"]
fn both_tensor_core_engines_agree_with_the_stored_product() {
    const TEXT: &str = "let S = Q * K.t() * 0.25; \
        row_softmax(|b, i, j| select(j <= i + 40, S[b, i, j], -1 / 0)) * V";
    let (host, ran) = (Device::host(), std::cell::Cell::new(0));
    each(|device| {
        let Some(generic) = fusing(device, None).filter(|it| it.target.capabilities.inline_ptx)
        else {
            return Ok(());
        };
        for (elem, depth, breadth) in shard([
            (Elem::Bf16, 64, 64),
            (Elem::F16, 128, 128),
            (Elem::Bf16, 72, 80),
            (Elem::F16, 17, 3),
        ]) {
            let operands = format!("Q:2x300x{depth} K:2x421x{depth} V:2x421x{breadth}");
            let case = Case::filled(TEXT, elem, &operands, Fill::Noise);
            let expected = unfused(&host).results(&case);
            for warpgroups in [
                "warpgroups=0",
                "warpgroups=1",
                "warpgroups=0,stages=1,splits=1",
                "warpgroups=1,stages=1,splits=1",
            ] {
                let runner = Runner {
                    pick: Pick::Preferred(warpgroups),
                    ..generic.clone()
                };
                let (settings, target) = (warpgroups.parse().unwrap(), &runner.target);
                let resolves =
                    |step: &Step| templates::resolve(&settings, &step.nest, target).is_ok();
                let exists = warpgroups.starts_with("warpgroups=0")
                    || target.capabilities.matrix_units >= MatrixUnits::Warpgroup;
                assert!(
                    !exists || depth != 64 || runner.plan(&case).steps.iter().any(resolves),
                    "{warpgroups} does not fit {operands}"
                );
                println!("{operands} {warpgroups}");
                assert_alike(&runner.results(&case), &expected, &case);
                ran.set(ran.get() + 1);
            }
        }
        Ok(())
    });
    assert!(ran.get() > 0, "there is no CUDA device");
}
