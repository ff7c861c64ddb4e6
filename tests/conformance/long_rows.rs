//! Rows that stay resident across a cluster.

use vcl_generator::Elem;

use crate::case::Case;
use crate::devices::each;
use crate::runner::{Pick, Runner};

#[test]
#[ignore = "it needs a GPU with clusters"]
fn a_cluster_keeps_long_rows_resident() {
    const LONG: &str = "A:3x49201 x:49201 y:3";
    const TALL: &str = "A:37x600 x:600 y:37";
    let cases = [
        (Elem::F32, LONG, "A = row_softmax(A)", "template=clustered"),
        (
            Elem::F64,
            LONG,
            "y = A * x; x = A.t() * y",
            "template=clustered",
        ),
        (
            Elem::F32,
            TALL,
            "row_softmax(A) .* as_rows(x)",
            "width=4,lanes=32,cluster=2,unroll=3,ahead=1,clusters=5,resident=1",
        ),
        (
            Elem::F64,
            TALL,
            "A.t() * (A * x - y)",
            "width=2,lanes=64,cluster=4,unroll=2,ahead=1,clusters=3,resident=1",
        ),
        (
            Elem::Bf16,
            TALL,
            "let D = A - as_cols(row_max(A) + row_min(A)); y = row_sum(abs(D)); col_argmax(D)",
            "width=1,lanes=64,cluster=8,unroll=2,ahead=0,clusters=2,resident=2",
        ),
    ];
    let ran = std::cell::Cell::new(false);
    each(|device| {
        let mut runner = Runner::generic(device);
        for (elem, operands, text, profile) in cases
            .into_iter()
            .filter(|_| Runner::generic(device).target.capabilities.clusters)
        {
            runner.pick = Pick::Preferred(profile);
            let outcome = runner.check(&Case::new(text, elem, operands));
            assert!(
                outcome.reached.contains_key("resident/clustered/Gpu"),
                "{text}: {:?}",
                outcome.reached
            );
            ran.set(true);
        }
        Ok(())
    });
    assert!(ran.get(), "no device has clusters");
}
