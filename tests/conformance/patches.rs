//! Nests that compute their offsets, at sizes that the host takes in several patches, the last ones ragged.

use vcl::Device;
use vcl_generator::Elem;

use crate::case::Case;
use crate::runner::Runner;

fn agree_on_the_host(operands: &str, cases: &[(Elem, &str)]) {
    let host = Device::host();
    for &(elem, text) in cases {
        Runner::generic(&host).check(&Case::new(text, elem, operands));
    }
}

#[test]
fn borders_and_strides_hold_in_every_patch() {
    agree_on_the_host(
        "A:79x53 B:79x53 x:4099 y:4099 W:2x3",
        &[
            (
                Elem::F32,
                "B = |i in 0..79, j in 0..53| sum(|r, s| pad(A, 0)[i + 77 * r - 2, 2 * j - 3 * s] * W[r, s])",
            ),
            (
                Elem::Bf16,
                "B -= |i in 0..79, j in 0..53| max(|r in 0..2, s in 0..2| pad(A, -9)[82 - i - r, j - s]) * W[0, 1]",
            ),
            (
                Elem::I64,
                "B = |i in 0..79, j in 0..53| pad(A, 0)[i + j - 9, j] + wrap(A)[i - 1, 3 * j] + edge(A)[i + 1, j - 2] * (i - j)",
            ),
            (
                Elem::F64,
                "y = |i in 0..4099| pad(x, 0)[i - 2050] - pad(x, 0)[9000 - 3 * i] + pad(x, 0)[i + 5000]",
            ),
            (Elem::I32, "B[..;-1, ..;-1] = A; y[..;-2] = x[..2050]"),
        ],
    );
}

#[test]
fn patches_lie_along_any_indices_that_are_long_enough() {
    agree_on_the_host(
        "A:700x4x3 B:700x3x2 X:2x19x17x3 Y:2x19x17x3 W:3x3x3 Z:17x3x19x2",
        &[
            (Elem::F32, "(A * B, row_min(A.t()))"),
            (
                Elem::F16,
                "Y += |n, y in 0..19, x in 0..17, c| sum(|r, s| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[r, s, c])",
            ),
            (
                Elem::U32,
                "let old = X; X = permute(Z, 3, 2, 0, 1) + Y; Y = old",
            ),
        ],
    );
}

#[test]
fn a_long_window_is_summed_without_drift() -> vcl::Result<()> {
    let (host, terms) = (Device::host(), 3000);
    let x = vcl::Vector::full(&host, 2 * terms, 0.1f32)?;
    let sums = vcl::vcl!(|i in 0..terms| sum(|k in 0..terms| pad(x, 0)[i + k - 1]))?.to_vec()?;
    for (at, sum) in sums.into_iter().enumerate() {
        let exact = f64::from(0.1f32) * (terms - usize::from(at == 0)) as f64;
        assert!((f64::from(sum) / exact - 1.0).abs() < 2e-6, "{sum} at {at}");
    }
    Ok(())
}
