//! Checks lists of cases on every device, within the time that compiling for a CPU allows.

use vcl_generator::Elem;

use crate::case::Case;
use crate::devices::{self, each, setting};
use crate::indices::check;
use crate::runner::Runner;

/// The host and GPUs run every case. An OpenCL CPU runs the first alone, under its generic
/// profiles, unless `VCL_TEST_PROFILES` is set, as it is by `make tensors`.
pub fn agree(cases: impl IntoIterator<Item = Case>) {
    let cases: Vec<_> = cases.into_iter().collect();
    each(|device| {
        let runner = Runner::generic(device);
        let is_slow = devices::is_slow(device);
        match setting::<u64>("VCL_TEST_PROFILES") {
            None if is_slow => drop(runner.check(&cases[0])),
            _ => cases.iter().for_each(|case| check(device, case)),
        }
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
