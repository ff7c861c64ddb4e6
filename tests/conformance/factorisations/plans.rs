//! How many kernels and how much memory solves take.

use std::collections::HashSet;

use vcl::Device;
use vcl_generator::plan::Timing;
use vcl_generator::program::panel::Method;
use vcl_generator::{Elem, Plan, Target, templates};

use super::dense::Dense;
use crate::case::{Case, Fill};
use crate::runner::Runner;

fn plan(text: &str, operands: &str) -> Plan {
    let runner = Runner {
        target: Target::cuda(90),
        ..Runner::generic(&Device::open("host").unwrap())
    };
    runner.plan(&Case::new(text, Elem::F32, operands))
}

/// The positions of the steps that factor a panel of LU.
fn lu_panels(plan: &Plan) -> Vec<usize> {
    let factors = |&at: &usize| {
        plan.steps[at]
            .nest
            .body
            .panel_parts()
            .any(|(_, it)| it == Method::LuOrder)
    };
    (0..plan.steps.len()).filter(factors).collect()
}

#[test]
fn a_batch_of_small_matrices_is_one_kernel_with_the_work_around_it() {
    let texts = [
        "x -= 0.5 * solve(A + B.t(), x .* x)",
        "B = relu(solve(spd(A), 2 * B))",
        "B += inv(exp(A))",
        "B = cholesky(abs(A)) / 2",
        "d = max(det(A), 0) + log_abs_det(A)",
        "let (F, p) = lu(A - B); (2 * F, p)",
        "qr(A .* B)",
        "let (Q, R) = qr(A[.., ..20, ..]); (Q - B[.., ..20, ..20], 2 * R)",
        "let (Q, R) = qr(2 * A[.., .., ..7]); (abs(Q), R .* B[.., ..7, ..7])",
        "x[.., ..5] -= 0.5 * lstsq(A[.., .., ..5] + 1, abs(B[.., .., 0]))",
        "relu(lstsq(2 * A[.., ..5, ..], B[.., ..5, ..3]))",
    ];
    for text in texts {
        assert_eq!(
            plan(text, "A:9x32x32 B:9x32x32 x:9x32 d:9").steps.len(),
            1,
            "{text}"
        );
    }
}

#[test]
fn a_matrix_is_factored_once_until_it_changes() {
    let operands = "A:64x64 x:64 y:64";
    let once = lu_panels(&plan("solve(A, x)", operands)).len();
    let shared = plan(
        "x = solve(2 * A, x); y = inv(2 * A) * y; det(2 * A)",
        operands,
    );
    assert_eq!(lu_panels(&shared).len(), once);
    let changed = plan("x = solve(A, x); A[0, 0] = 1; y = solve(A, y)", operands);
    assert_eq!(lu_panels(&changed).len(), 2 * once);
    let steady = plan("for k in 0..9 { x = solve(A + eye(64), x) }", operands);
    assert!(
        lu_panels(&steady)
            .iter()
            .all(|at| !steady.loops[0].steps.contains(at))
    );
    let moving = plan(
        "for k in 0..9 { x = solve(A, x); A += outer(x, y) }",
        operands,
    );
    assert!(
        lu_panels(&moving)
            .iter()
            .all(|at| moving.loops[0].steps.contains(at))
    );
}

#[test]
fn kept_factors_give_what_fresh_ones_do() {
    let runner = Runner::generic(&Device::open("host").unwrap());
    // The length of a text seeds its noise.
    let run = |text: &str| {
        let results = runner.results(&Case::filled(
            &format!("{text:300}"),
            Elem::F64,
            "A:40x40 T:50x40 x:40",
            Fill::Noise,
        ));
        Dense::members(&results[0], 1, [40, 1])
    };
    let trip = "v = lstsq(T, T * solve(A, v)); A[3, ..] += v / norm_2(v);";
    assert_eq!(
        run(&format!("let mut v = x; for k in 0..3 {{ {trip} }} v")),
        run(&format!("let mut v = x; {} v", trip.repeat(3)))
    );
}

#[test]
fn a_solve_works_in_one_copy_of_its_operands() {
    for text in [
        "solve(A, B)",
        "solve(spd(A), B)",
        "lstsq(A, B)",
        "cholesky(A)",
        "lu(A)",
    ] {
        let taken: usize = plan(text, "A:1000x1000 B:1000x10")
            .temporaries
            .iter()
            .map(|it| it.len)
            .sum();
        assert!(taken < 1_500_000, "{text} takes {taken}");
    }
}

#[test]
fn a_new_size_reuses_the_kernels_of_a_solve() {
    let (target, mut kernels, mut counts) = (Target::cuda(90), HashSet::new(), Vec::new());
    for n in [1000, 700, 804, 932] {
        for step in plan("solve(A, x)", &format!("A:{n}x{n} x:{n}")).steps {
            kernels.insert((
                templates::generic(&step.nest, &target).unwrap(),
                step.nest.body,
            ));
        }
        counts.push(kernels.len());
    }
    assert!(counts[0] <= 20 && counts[3] <= counts[0] + 1, "{counts:?}");
}

#[test]
fn each_later_block_of_a_large_matrix_is_factored_beside_an_update() {
    let mut runner = Runner::generic(&Device::host());
    runner.target = Target {
        unit_cells: 1,
        ..Target::cuda(90)
    };
    // Those are all the panels of every block but the first and the last.
    for (text, panels) in [
        ("cholesky(A)", 6 * 2),
        ("lu(A)", 6 * 2),
        ("let (Q, R) = qr(A); R", 2 * 4),
    ] {
        let (mut is_running, mut overlapped) = (false, 0);
        for step in runner.plan(&Case::new(text, Elem::F32, "A:512x512")).steps {
            is_running =
                step.timing == Timing::Aside || is_running && step.timing == Timing::InOrder;
            let factors = |(_, method)| {
                matches!(
                    method,
                    Method::Cholesky | Method::LuOrder | Method::Reflectors
                )
            };
            overlapped += usize::from(is_running && step.nest.body.panel_parts().any(factors));
        }
        assert_eq!(overlapped, panels, "{text}");
    }
}
