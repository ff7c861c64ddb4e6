//! Products of a value with its own transpose.

use vcl_generator::Elem;

use crate::case::Case;
use crate::devices::{self, each};
use crate::plain::Cell;
use crate::runner::Runner;

const OPERANDS: &str = "X:1030x520 Y:1030x520 v:520";

#[test]
fn only_a_symmetric_product_is_halved() {
    let runner = Runner::generic(&vcl::Device::host());
    let case = Case::new("", Elem::F32, OPERANDS);
    for (text, is_halved, temporaries) in [
        ("X.t() * X", true, 1),
        ("|i, j| dot(X[.., i], X[.., j])", true, 1),
        ("let D = X - as_rows(v); D.t() * D", true, 2),
        ("abs(X).t() * abs(X)", true, 2),
        ("X.t() * Y", false, 0),
        ("abs(X).t() * relu(X)", false, 2),
        ("X[1.., ..].t() * X[..1029, ..]", false, 0),
        ("X[.., 1..].t() * X", false, 0),
        ("let D = X; X *= 2; D.t() * X", false, 1),
    ] {
        let plan = runner.plan(&Case {
            text: text.into(),
            ..case.clone()
        });
        let halved = plan
            .steps
            .iter()
            .any(|step| step.nest.body.triangle.is_some());
        assert_eq!(
            (halved, plan.temporaries.len()),
            (is_halved, temporaries),
            "{text}"
        );
    }
}

#[test]
fn a_halved_product_is_whole() {
    // Row `k` of `X` is `k % 3 - 1` times one vector, plus a unit at column `k % 520`.
    let line = |i: usize| (i % 7) as f64 - 2.0;
    let element = |k: usize, i: usize| ((k % 3) as f64 - 1.0) * line(i) + f64::from(k % 520 == i);
    let case = Case::new("X.t() * X + 1", Elem::F32, "X:1030x520")
        .with("X", |at| Cell::real(element(at / 520, at % 520)));
    each(|device| {
        if devices::is_brief(device) {
            return Ok(());
        }
        let found = Runner::generic(device).results(&case).remove(0);
        for at in (0..520 * 520).step_by(97) {
            let sum: f64 = (0..1030)
                .map(|k| element(k, at / 520) * element(k, at % 520))
                .sum();
            assert!(
                matches!(found.cells[at], Cell::Real(it, _) if it == sum + 1.0),
                "element {at}"
            );
        }
        Ok(())
    });
}
