//! What becomes of a statement that keeps running slowly.

use vcl::{Tuning, Vector, vcl};

use crate::support::{Spans, child, compiling, is_child, passed};

#[test]
fn a_slow_statement_is_named_once_and_searched_only_on_request() {
    if !is_child() {
        let cache = tempfile::tempdir().unwrap();
        let printed = passed(child().env("VCL_CACHE_DIR", cache.path()).output().unwrap());
        let notes = printed.matches("note: `y += x` takes ").count();
        assert_eq!(notes, compiling().take(1).count(), "{printed}");
        assert!(!printed.contains("warning"), "{printed}");
        return;
    }
    let searches = Spans::install("tune");
    for device in compiling() {
        vcl::internal::make_impatient(device);
        for (tuning, expected) in [
            (Tuning::Off, 0),
            (Tuning::Predict, 0),
            (Tuning::Predict, 0),
            (Tuning::Adapt, 1),
        ] {
            device.set_tuning(tuning);
            let [x, mut y] = [2.0f32, 1.0].map(|value| Vector::full(device, 1, value).unwrap());
            (0..40).for_each(|_| vcl!(y += x).unwrap());
            assert_eq!(
                (y.to_vec().unwrap(), searches.take()),
                (vec![81.0], expected),
                "{tuning:?}"
            );
        }
        assert!(device.export_tuning().contains("y += x"));
    }
}
