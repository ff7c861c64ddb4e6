//! Random well-typed programs, under random profiles, against the plain evaluator.

mod expression;
mod program;
mod tensors;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use vcl::Device;
use vcl_generator::plan::Fusion;
use vcl_syntax::tree::{Node, Op, Reducer};

use crate::case::Case;
use crate::devices::{self, say, setting};
use crate::runner::{Outcome, Runner};

/// The failures after which a run stops.
const MAX_FAILURES: usize = 10;

fn seeds(device: &Device) -> impl Iterator<Item = u64> {
    let usual = if devices::compiles(device) { 8 } else { 400 };
    let count = setting("VCL_TEST_COUNT").unwrap_or(usual);
    let first = setting("VCL_TEST_SEED").unwrap_or(0);
    devices::shard(first..first + count)
}

/// Whether simplifying may apply a rule that moves a rounding or a NaN in a way that the evaluator
/// does not follow. Such a program runs as written, and `simplify` tests those rules on integers.
fn is_reordered(case: &Case) -> bool {
    let tree = case.tree();
    let is_product = |node: &Node| matches!(node.op, Op::Product { .. });
    let has = |wanted: &dyn Fn(&Node) -> bool| tree.nodes.iter().any(wanted);
    let sums = |node: &Node| {
        matches!(
            node.op,
            Op::Dot | Op::Reduce(Reducer::Sum | Reducer::Mean, _)
        )
    };
    let structured = has(&|node| matches!(node.op, Op::Outer | Op::Diag));
    let sums_a_product =
        has(&|node| sums(node) && node.args.iter().any(|&arg| is_product(&tree[arg])));
    sums_a_product || structured && (has(&is_product) || has(&sums))
}

fn run(device: &Device, seed: u64) -> Result<Outcome, String> {
    let case = program::generate(seed);
    let mut runner = Runner::drawn(device, seed);
    runner.simplifies = !is_reordered(&case);
    if seed % 7 == 6 {
        runner.fusion = Fusion::Split;
    }
    // Shown with `--nocapture`, for a fault that takes the process with it.
    println!("seed {seed}: {case}");
    let outcome = catch_unwind(AssertUnwindSafe(|| runner.run(&case)));
    outcome.unwrap_or_else(|_| Err(format!("a panic\n  in {case}")))
}

#[test]
fn programs_agree_with_the_plain_evaluator() {
    devices::each(|device| {
        let (mut reached, mut failures) = (BTreeMap::<String, usize>::new(), 0);
        let (mut programs, mut bounded) = (0.0, 0.0);
        for seed in seeds(device) {
            match run(device, seed) {
                Ok(outcome) => {
                    programs += 1.0;
                    bounded += (outcome.bounded + 1) as f64 / (outcome.assigned + 1) as f64;
                    for (name, count) in outcome.reached {
                        *reached.entry(name).or_default() += count;
                    }
                }
                Err(error) => {
                    failures += 1;
                    say(&format!(
                        "FAILED: VCL_DEVICE={} VCL_TEST_SEED={seed} VCL_TEST_COUNT=1 \
                         cargo test --test conformance random\n  {error}",
                        device.id()
                    ));
                }
            }
            if failures == MAX_FAILURES || device.runtime().is_lost() {
                break;
            }
        }
        let (id, share) = (device.id(), bounded / programs);
        say(&format!(
            "{id}: {programs} programs passed, with {:.0}% of their results bounded: {reached:?}",
            100.0 * share
        ));
        assert_eq!(failures, 0, "programs failed on {id}");
        assert!(programs < 100.0 || share > 0.8, "the bounds are too loose");
        Ok(())
    });
}
