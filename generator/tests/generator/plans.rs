//! Which nests and temporaries the planner makes.

use vcl_generator::Family::{Columns, Matrix, Product, Reduction, Resident, Rows, Scalar, Vector};
use vcl_generator::kernel::routine::Arg;
use vcl_generator::plan::Fusion;
use vcl_generator::{Family, Plan, Target, templates};

use crate::support::{plan, program};

const OPERANDS: &str = "A=f32:64x64 B=f32:64x64 M=f32:64x64 F=f32:64x64:col a=f32 b=f32 \
    p=f32:64 q=f32:64 r=f32:64 t=f32:64 x=f32:64 y=f32:64 z=f32:64";

fn outline(plan: &Plan) -> (Vec<Family>, Vec<usize>) {
    let families = plan.steps.iter().map(|step| step.nest.body.family());
    (
        families.collect(),
        plan.temporaries
            .iter()
            .map(|temporary| temporary.len)
            .collect(),
    )
}

#[track_caller]
fn expect(text: &str, families: &[Family], temporaries: &[usize]) {
    assert_eq!(
        outline(&plan(text, OPERANDS)),
        (families.to_vec(), temporaries.to_vec()),
        "{text}"
    );
}

#[test]
fn element_wise_work_and_totals_fuse() {
    expect("a = b * 2", &[Scalar], &[]);
    expect("w = 2*x + 3*y - z", &[Vector], &[]);
    expect("swap(x, y)", &[Vector], &[]);
    expect("C = A + B", &[Vector], &[]);
    expect("C = A + B.t()", &[Matrix], &[]);
    expect("s = dot(x + y, x - y)", &[Reduction], &[]);
    expect("x += a*p; r -= a*q; s = dot(r, r)", &[Reduction], &[]);
    expect("s = norm_2(x) + max(y)", &[Reduction], &[]);
}

#[test]
fn layout_and_transposition_fold_into_one_direction() {
    expect("y = A * x", &[Rows], &[]);
    expect("y = F.t() * x", &[Rows], &[]);
    expect("y = A.t() * x", &[Columns], &[]);
    expect("y = F * x", &[Columns], &[]);
}

#[test]
fn products_take_operands_and_epilogues() {
    expect("y = a * A * x + b * y", &[Rows], &[]);
    expect("y = 2*A*x + 3*B*x", &[Rows], &[]);
    expect("y = (A + B) * x", &[Rows], &[]);
    expect("C = relu(A * B + as_rows(x)) .* M", &[Product], &[]);
    expect("F = A * B + F", &[Product], &[]);
    expect("y = A * B * x", &[Rows, Rows], &[64]);
    expect("C = (A + M) * B", &[Vector, Product], &[4096]);
}

#[test]
fn rows_stay_resident() {
    expect("y = A.t() * (A * x)", &[Resident], &[]);
    expect("y = F * (F.t() * x)", &[Resident], &[]);
    expect("q = A * p; y = A.t() * r", &[Resident], &[]);
    expect(
        "let e = sigmoid(A * x) - t; y = A.t() * e; a = dot(e, e)",
        &[Resident],
        &[],
    );
    expect(
        "let E = exp(A - as_cols(row_max(A))); A = E ./ as_cols(row_sum(E))",
        &[Resident],
        &[],
    );
    expect(
        "A += outer(p, q) + outer(r, t); x = b * A.t() * y + z; w = a * A * x",
        &[Columns, Rows],
        &[],
    );
}

#[test]
fn the_split_plan_sweeps_again() {
    let program = program("y = A.t() * (A * x)", OPERANDS);
    let split = vcl_generator::plan(&program, &Target::opencl_gpu(), Fusion::Split);
    assert_eq!(outline(&split), (vec![Rows, Columns], vec![64]));
}

#[test]
fn only_real_overlap_makes_a_temporary() {
    expect("x = A * x", &[Rows, Vector], &[64]);
    expect("x[1..] = x[..63]", &[Vector, Vector], &[63]);
    expect("A = A.t()", &[Vector, Matrix], &[4096]);
    expect("x = x / x[0]", &[Scalar, Vector], &[1]);
    expect("x[..;2] = x[1..;2]", &[Vector], &[]);
    expect("A[1.., 1..] -= outer(A[1.., 0], A[0, 1..])", &[Matrix], &[]);
    expect("let old = x; x += y; z = old", &[Vector], &[]);
}

#[test]
fn an_iteration_of_conjugate_gradients_takes_three_groups() {
    let text = "let q = A * p; let alpha = a / dot(p, q); x += alpha * p; r -= alpha * q; \
        let next = dot(r, r); p = r + next / a * p; a = next";
    assert_eq!(
        outline(&plan(text, OPERANDS)).0[..3],
        [Rows, Reduction, Vector]
    );
}

#[test]
fn common_and_unused_values_are_not_computed_twice() {
    let plan = plan("let unused = A * B; y = A * x; z = A * x", OPERANDS);
    assert_eq!(outline(&plan), (vec![Rows], vec![]));
    assert_eq!(
        plan.steps[0]
            .nest
            .body
            .reductions(vcl_generator::plan::nest::Level::Row)
            .count(),
        1
    );
}

#[test]
fn long_sums_split_at_the_argument_limit_and_reuse_temporaries() {
    let names: Vec<_> = (0..600).map(|index| format!("v{index}")).collect();
    let operands: String = names.iter().map(|name| format!("{name}=f32:64 ")).collect();
    let (plan, target) = (
        plan(&format!("y = {}", names.join(" + ")), &operands),
        Target::opencl_gpu(),
    );
    assert!(plan.steps.len() < 30 && plan.temporaries.len() == 2);
    for step in &plan.steps {
        let routine = templates::build(
            &templates::generic(&step.nest, &target).unwrap(),
            &step.nest,
            &target,
        )
        .unwrap();
        let params = &routine.kernels[0].params;
        assert!(8 * params.len() <= target.argument_bytes);
        assert!(
            params
                .iter()
                .any(|param| matches!(param.arg, Arg::Array(_)) && param.written)
        );
    }
    assert!(plan.steps[1..].iter().all(|step| step.split.is_some()));
}
