//! The copies and the passes that large operands are spared on a GPU.

use vcl::Device;
use vcl_generator::plan::nest::Op;
use vcl_generator::{Elem, Family, Plan};

use crate::case::{Case, Fill};
use crate::devices::{self, each};
use crate::plain::Cell;
use crate::runner::Runner;

/// A GPU with fast `f64`, for which a few hundred elements are many.
fn eager(runner: Runner) -> Runner {
    let mut runner = runner.like_a_gpu();
    runner.target.unit_cells = 4096 / runner.target.units;
    runner.target.capabilities.f64_slowdown = Some(2);
    runner
}

fn plan(case: &Case) -> Plan {
    eager(Runner::generic(&Device::host())).plan(case)
}

/// Checks cases on every device, but only the first where compiling is slow.
fn check(cases: &[Case]) {
    each(|device| {
        let is_brief = devices::is_brief(device);
        for (seed, case) in (0..).zip(&cases[..if is_brief { 1 } else { cases.len() }]) {
            eager(Runner::generic(device)).check(case);
            if !is_brief {
                eager(Runner::drawn(device, seed)).check(case);
            }
        }
        Ok(())
    });
}

#[test]
fn thin_products_centre_and_scale_their_factors_without_a_copy() {
    const RAGGED: &str = "X:203x7 Y:203x5 m:7 w:203 s:scalar C:7x5:col";
    const ALIGNED: &str = "X:1096x24 Y:1096x8:col m:24 w:1096 T:3x40x16 t:3x16";
    let cases = [
        (
            Elem::F32,
            RAGGED,
            "let D = X - as_rows(m); D.t() * (D .* as_cols(w))",
        ),
        (
            Elem::F64,
            RAGGED,
            "C = (as_cols(w) .* X + s).t() * (Y ./ as_cols(0 * w + 4))",
        ),
        (
            Elem::F32,
            ALIGNED,
            "(X - as_rows(m)).t() * (Y - as_cols(w))",
        ),
        (
            Elem::F64,
            ALIGNED,
            "((X - as_cols(w)) .* as_rows(m)) * X[..8, ..].t()",
        ),
        (Elem::Bf16, ALIGNED, "((X - as_rows(m)).t() * Y) as f32"),
        (
            Elem::F32,
            ALIGNED,
            "let D = T - (|b, i in 0..40, j| t[b, j]); D.t() * T",
        ),
    ]
    .map(|(elem, operands, text)| Case::new(text, elem, operands));
    for case in &cases[..5] {
        let plan = plan(case);
        assert!(
            plan.steps.iter().any(|step| step.nest.body.is_adjusted()),
            "{case}"
        );
        assert!(plan.temporaries.iter().all(|it| it.len <= 1096), "{case}");
    }
    check(&cases);
}

#[test]
fn a_column_has_its_mean_and_its_variance_from_one_pass() {
    let standardised =
        "let D = X - as_rows(col_mean(X)); D .* as_rows(rsqrt(col_mean(D .* D) + 1))";
    let cases = [
        (standardised, "X:301x5", 2),
        ("(col_mean(X), col_var(X))", "X:301x12", 1),
        ("row_var(X)", "X:6x301:col", 1),
        ("let m = mean(x); sum(pow(x - m, 2))", "x:3001", 1),
    ]
    .map(|(text, operands, passes)| {
        let case = Case::filled(text, Elem::F32, operands, Fill::Noise);
        assert_eq!(plan(&case).steps.len(), passes, "{case}");
        case
    });
    check(&cases);
}

#[test]
fn one_pass_loses_nothing_to_a_large_mean_or_to_a_first_outlier() {
    const ROWS: usize = 4096;
    let columns: [fn(usize) -> f64; 5] = [
        |row| 1e6 + 128.0 * (row % 2) as f64,
        |_| 0.5f64.powi(100),
        |row| if row == 0 { 2e15 } else { 0.0 },
        |row| if row == 9 { f64::INFINITY } else { 1.0 },
        |row| if row == 0 { f64::NAN } else { 1.0 },
    ];
    let case = Case::new("col_var(X)", Elem::F32, "X:4096x5").with("X", |at| {
        Cell::real(columns[at % 5](at / 5)).stored(Elem::F32)
    });
    let found = eager(Runner::generic(&Device::host()))
        .results(&case)
        .remove(0);
    let values = Vec::from_iter(found.cells.iter().map(|cell| match *cell {
        Cell::Real(value, _) => value,
        _ => f64::NAN,
    }));
    let outlier = 4e30 * (ROWS - 1) as f64 / (ROWS * ROWS) as f64;
    assert!(
        (values[0] - 4096.0).abs() < 0.01 && values[1] == 0.0,
        "{values:?}"
    );
    assert!((values[2] / outlier - 1.0).abs() < 1e-6, "{values:?}");
    assert!(values[3].is_nan() && values[4].is_nan(), "{values:?}");
}

#[test]
fn shifted_views_of_one_operand_are_read_as_one_array() {
    let cases = [
        (
            "Y[1..40, 1..22] = X[..39, 1..22] + X[2.., 1..22] + X[1..40, ..21] + X[1..40, 2..] - 4 * X[1..40, 1..22] .* Y[1..40, 1..22]",
            "Y:41x23 X:41x23",
        ),
        ("X[1.., ..20] - X[..18, 3..] + 2 * X[1.., 1..21] + as_rows(v)", "X:19x23 v:20"),
        ("Y = X[1.., ..20] - X[..18, 3..] + X[1.., 2..22]", "Y:18x20:col X:19x23:col"),
        ("T[1.., 1.., ..9] + T[..6, 1.., 1..] - T[1.., ..7, 1..] .* T[1.., 1.., 1..]", "T:7x8x10"),
        ("let P = pad(T, 0); |i, j, k| P[i - 1, j, k] + P[i, j + 1, k] - P[i, j, k - 1] + 2 * P[i, j, k + 1] + 3 * P[i, j, k]", "T:7x9x10"),
    ]
    .map(|(text, operands)| Case::new(text, Elem::F32, operands));
    for case in &cases {
        let plan = plan(case);
        let body = &plan.steps[0].nest.body;
        let mut gathered = Vec::from_iter(body.values.iter().filter_map(|value| match value.op {
            Op::Gather { array, .. } => Some(array),
            _ => None,
        }));
        assert!(
            gathered.len() >= 3 && body.family() == Family::Matrix,
            "{case}"
        );
        gathered.dedup();
        assert_eq!((gathered.len(), plan.steps.len()), (1, 1), "{case}");
    }
    check(&cases);
}
