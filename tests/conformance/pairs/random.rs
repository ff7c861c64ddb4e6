//! Random formulas over pairs, under random profiles.

use fastrand::Rng;
use vcl_generator::Elem;

use super::{eager, fusing, pair_nests, quota};
use crate::case::{Case, Fill};
use crate::devices::{each, setting};
use crate::runner::Runner;

fn one_of(rng: &mut Rng, choices: &[&str]) -> String {
    choices[rng.usize(..choices.len())].to_owned()
}

/// A source, some element-wise work on it, and one or two sinks.
fn draw(seed: u64) -> Case {
    let rng = &mut Rng::with_seed(seed);
    let elem = rng
        .choice([Elem::F32, Elem::F32, Elem::F64, Elem::Bf16, Elem::F16])
        .unwrap();
    let (rows, cols) = (rng.usize(40..150), rng.usize(40..200));
    let [depth, breadth] = [(); 2].map(|()| rng.choice([1, 2, 3, 4, 5, 8]).unwrap());
    let source = one_of(
        rng,
        &[
            "X * Z.t()",
            "(Z * X.t()).t()",
            "(2 * X) * abs(Z).t()",
            "|i, j| sum(|k| abs(X[i, k] - Z[j, k]))",
            "|i, j| min(|k| X[i, k] + 2 * Z[j, k])",
        ],
    );
    let mut text = format!("let S = {source}; ");
    for _ in 0..rng.usize(..4) {
        let step = one_of(
            rng,
            &[
                "S / 2 + as_rows(v)",
                "S - as_cols(2 * w)",
                "max(S, M)",
                "relu(S) - 1",
                "S - as_cols(row_max(S))",
                "S - as_rows(col_min(S))",
                "lower(S)",
                "|i, j| select(abs(i - j) < 30, S[i, j], -2)",
            ],
        );
        text += &format!("let S = {step}; ");
    }
    // The evaluator would round 16-bit weights after they are divided, and the templates do so before.
    let attention = if elem.is_half() {
        "row_softmax(S / 4) * v"
    } else {
        "row_softmax(S / 4) * V"
    };
    let sinks = [(); 2].map(|()| {
        one_of(
            rng,
            &[
                "row_sum(abs(S))",
                "row_argmin(S)",
                "col_argmax(S)",
                "col_min(S)",
                "max(S)",
                "abs(S) * v",
                "w * relu(S)",
                "relu(S) * V",
                "row_logsumexp(S / 4)",
                attention,
                "row_sum((S > 1) as u32)",
            ],
        )
    });
    text += &if rng.bool() {
        format!("({})", sinks.join(", "))
    } else {
        sinks[0].clone()
    };
    let [x, z, m, v] = [(); 4].map(|()| one_of(rng, &["", "", ":col"]));
    let operands = format!(
        "X:{rows}x{depth}{x} Z:{cols}x{depth}{z} M:{rows}x{cols}{m} V:{cols}x{breadth}{v} v:{cols} w:{rows}"
    );
    Case::filled(&text, elem, &operands, Fill::Grid)
}

#[test]
fn random_formulas_reach_the_pair_templates_and_the_panels() {
    each(|device| {
        let first = setting("VCL_TEST_SEED").unwrap_or(0);
        let count = setting("VCL_TEST_COUNT").unwrap_or(quota(device, [2, 0]).min(12) as u64);
        let (mut reached, mut assigned, mut bounded) = (0, 0, 0);
        for seed in first..first + count {
            let case = draw(seed);
            let runner =
                fusing(device, Some(seed)).unwrap_or_else(|| eager(Runner::generic(device)));
            let outcome = runner
                .run(&case)
                .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            reached += u64::from(match runner.target.is_cpu() {
                true => !runner.plan(&case).loops.is_empty(),
                false => pair_nests(&outcome) > 0,
            });
            (assigned, bounded) = (assigned + outcome.assigned, bounded + outcome.bounded);
        }
        println!(
            "{reached} of {count} programs store no product, and {bounded} of {assigned} results are bounded"
        );
        assert!(3 * reached >= 2 * count && 10 * bounded >= 9 * assigned);
        Ok(())
    });
}
