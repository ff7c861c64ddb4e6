//! Checks lists of cases on every device, within the time that compiling for a CPU allows.

use vcl::Device;
use vcl_generator::Elem;

use crate::case::Case;
use crate::devices::{self, each, setting};
use crate::runner::Runner;

/// Checks a case under its generic profiles, and on a device that compiles under drawn ones too. An
/// OpenCL CPU compiles slowly, and draws them only if `VCL_TEST_PROFILES` is set.
pub fn check(device: &Device, case: &Case) {
    Runner::generic(device).check(case);
    if devices::compiles(device) && !devices::is_brief(device) {
        for seed in 1..=setting("VCL_TEST_PROFILES").unwrap_or(1) {
            Runner::drawn(device, seed).check(case);
        }
    }
}

/// The host and GPUs run every case. An OpenCL CPU runs the first alone, under its generic
/// profiles, unless `VCL_TEST_PROFILES` is set, as it is by `make tensors`.
pub fn agree(cases: impl IntoIterator<Item = Case>) {
    let cases: Vec<_> = cases.into_iter().collect();
    each(|device| {
        let count = if devices::is_brief(device) {
            1
        } else {
            cases.len()
        };
        cases[..count].iter().for_each(|case| check(device, case));
        Ok(())
    });
}

/// [`agree`], for statements with their types that share a list of operands.
pub fn agree_on(operands: &str, cases: &[(Elem, &str)]) {
    agree(
        cases
            .iter()
            .map(|&(elem, text)| Case::new(text, elem, operands)),
    );
}
