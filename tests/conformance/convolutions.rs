//! Convolutions over many channels, which run as products whose patches are never stored.

use fastrand::Rng;
use vcl::{Device, Tensor, vcl};
use vcl_generator::{Elem, Plan};

use crate::agree::agree;
use crate::case::Case;
use crate::devices::{compiles, each, setting};
use crate::runner::{Pick, Runner};

const CHANNELS_LAST: &str = "Y = relu(|n, y in 0..7, x in 0..6, k| \
    sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[k, r, s, c]) + b[k])";
const CHANNELS_FIRST: &str = "Y = relu(|n, k, y in 0..11, x in 0..11| \
    sum(|c, r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[k, c, r, s]) + b[k])";

fn plan(case: &Case) -> Plan {
    Runner::generic(&Device::host()).plan(case)
}

/// Checks that a case has a product with an unfolded factor, and gives it back.
#[track_caller]
fn unfolded(text: &str, elem: Elem, operands: &str) -> Case {
    let case = Case::new(text, elem, operands);
    let steps = plan(&case).steps;
    let mut factors = steps.iter().flat_map(|step| &step.nest.body.unfolded);
    assert!(factors.any(Option::is_some), "nothing is unfolded: {case}");
    case
}

#[test]
fn a_convolution_with_bias_and_relu_is_one_nest_in_either_layout() {
    let cases = [
        unfolded(
            CHANNELS_LAST,
            Elem::F32,
            "Y:2x7x6x9 X:2x7x6x12 W:9x3x3x12 b:9",
        ),
        unfolded(
            CHANNELS_FIRST,
            Elem::F32,
            "Y:2x9x11x11 X:2x5x11x11 W:9x5x3x3 b:9",
        ),
    ];
    for case in &cases {
        assert_eq!(plan(case).steps.len(), 1, "{case}");
    }
    each(|device| {
        // On an OpenCL CPU, which compiles slowly, each layout meets one of the two templates.
        Runner::generic(device).check(&cases[0]);
        match compiles(device) {
            true => Runner::generic(device).like_a_gpu().check(&cases[1]),
            false => Runner::generic(device).check(&cases[1]),
        };
        Ok(())
    });
}

#[test]
fn sixteen_bit_channels_are_moved_last_so_that_tensor_cores_take_them() {
    let case = unfolded(
        CHANNELS_FIRST,
        Elem::Bf16,
        "Y:2x9x11x11 X:2x8x11x11 W:9x8x3x3 b:9",
    );
    let plan = plan(&case);
    let product = &plan.steps.last().unwrap().nest;
    let factors = product.body.factors().unwrap();
    assert_eq!(factors.map(|array| product.alignment_of(array)), [8, 8]);
    assert_eq!(plan.steps.len(), 3);
    agree([case]);
}

#[test]
fn other_spellings_of_convolutions_agree_with_the_plain_evaluator() {
    let operands = "X:2x8x9x4 G:2x8x9x10 W:10x3x2x4 V:3x2x4x10 K:2x8x3x2x2 U:10x3x2x8 x:90 B:20x9";
    let cases = [
        // The gradients of the filters and of the input.
        (
            Elem::F32,
            "|k, r in 0..3, s in 0..2, c| sum(|n, y, x| G[n, y, x, k] * pad(X, 0)[n, y + r - 1, x + s, c])",
        ),
        (
            Elem::F64,
            "|n, y in 0..8, x in 0..9, c| sum(|r, s, k| pad(G, 0)[n, y - r + 1, x - s, k] * U[k, r, s, c])",
        ),
        (
            Elem::I32,
            "|n, y in 0..6, x in 0..4, k| sum(|r in 0..3, s in 0..2, c| X[n, y + r, 2 * x + s, c] * W[k, 2 - r, 1 - s, c])",
        ),
        (
            Elem::F16,
            "|n, k, y in 0..3, x in 0..5| sum(|r, s, c| pad(2 * X, 0)[n, 3 * y + 2 * r - 2, 2 * x + 3 * s - 1, c] * V[r, s, c, k])",
        ),
        (
            Elem::F32,
            "|n, y in 0..8, x in 0..9, g, k| sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, 2 * g + c] * K[g, k, r, s, c])",
        ),
        (
            Elem::F32,
            "|n, y in 0..6, x in 0..8, k| sum(|r, s, c| (X[n, y + r, x + s, c] as f64) * (W[k, r, s, c] as f64))",
        ),
        (Elem::I64, "|i in 0..71, j| sum(|k| x[i + k] * B[k, j])"),
        (
            Elem::F32,
            "|i in 0..20, j in 0..30| sum(|k in 0..50| pad(x, 0)[i - k + 9] * x[j + k])",
        ),
        (
            Elem::F32,
            "let P = |n, y in 0..6, x in 0..8, r in 0..3, s in 0..2, c| X[n, y + r, x + s, c]; X = 0; \
            |n, y, x, k| sum(|r, s, c| P[n, y, x, r, s, c] * W[k, r, s, c])",
        ),
    ];
    agree(cases.map(|(elem, text)| unfolded(text, elem, operands)));
}

#[test]
fn a_pointwise_convolution_with_a_stride_merges_its_pixels_without_a_copy() {
    let text = "|n, y in 0..5, x in 0..6, k| sum(|c| X[n, 2 * y, 2 * x + 1, c] * W[k, c])";
    let case = unfolded(text, Elem::F32, "X:9x11x13x5 W:8x5");
    let plan = plan(&case);
    assert_eq!((plan.steps.len(), plan.steps[0].nest.rows), (1, 270));
    agree([case]);
}

#[test]
fn padding_hides_no_infinity_of_the_filters_and_reads_none_of_the_input() {
    each(|device| {
        let x = Tensor::from_fn(device, [2, 3, 1], |[n, ..]| [1.0, f32::INFINITY][n])?;
        let w = Tensor::from_fn(device, [8, 3, 1], |[k, r, _]| match (k, r) {
            (7, 0) => f32::INFINITY,
            _ => 1.0,
        })?;
        let y = vcl!(|n, i in 0..3, k| sum(|r, c| pad(x, 0)[n, i + r - 1, c] * w[k, r, c]))?
            .to_vec()?;
        assert_eq!([y[0], y[8], y[16], y[15]], [2.0, 3.0, 2.0, f32::INFINITY]);
        assert!(y[7].is_nan());
        Ok(())
    });
}

/// A convolution along one or two axes, with any strides, dilations, padding and order of axes.
fn random(rng: &mut Rng, largest: usize) -> Case {
    let elem = rng
        .choice([
            Elem::F32,
            Elem::F32,
            Elem::F64,
            Elem::F16,
            Elem::Bf16,
            Elem::I32,
        ])
        .unwrap();
    let (members, filters) = (rng.usize(1..3), rng.usize(8..20));
    let channels = rng.choice([1, 2, 3, 4, 8, 16, 19]).unwrap();
    // Each axis has a subscript and an extent.
    let axis = |subscript: &str, extent: usize| (subscript.to_string(), extent);
    let (mut input, mut weights) = (vec![axis("n", members)], vec![axis("k", filters)]);
    let (mut result, mut summed) = (vec![String::from("n")], vec![String::from("c")]);
    let rank = rng.usize(1..3);
    for at in 0..rank {
        let (taps, len) = (
            rng.usize(2..5),
            rng.usize(2..[largest * largest, largest][rank - 1]),
        );
        let (stride, dilation) = (rng.usize(1..3), rng.usize(1..3));
        let reach = (len - 1) * stride + (taps - 1) * dilation;
        let (before, after) = (
            rng.usize(..=reach.min(4) / 2),
            rng.usize(..=reach.min(4) / 2),
        );
        let subscript = match rng.u8(..4) {
            0 => format!(
                "{stride} * y{at} - {dilation} * r{at} + {} - {before}",
                (taps - 1) * dilation
            ),
            _ => format!("{stride} * y{at} + {dilation} * r{at} - {before}"),
        };
        input.push((subscript, reach + 1 - before - after));
        weights.push(axis(&format!("r{at}"), taps));
        result.push(format!("y{at} in 0..{len}"));
        summed.push(format!("r{at}"));
    }
    input.insert(rng.choice([1, rank + 1]).unwrap(), axis("c", channels));
    weights.insert(rng.choice([0, 1, rank + 1]).unwrap(), axis("c", channels));
    result.insert(rng.choice([0, 1, rank + 1]).unwrap(), "k".into());
    rng.shuffle(&mut summed);
    let subscripts =
        |axes: &[(String, usize)]| Vec::from_iter(axes.iter().map(|it| it.0.clone())).join(", ");
    let shape =
        |axes: &[(String, usize)]| Vec::from_iter(axes.iter().map(|it| it.1.to_string())).join("x");
    let text = format!(
        "|{}| sum(|{}| pad(X, 0)[{}] * W[{}]) + b[k]",
        result.join(", "),
        summed.join(", "),
        subscripts(&input),
        subscripts(&weights),
    );
    Case::new(
        &text,
        elem,
        &format!("X:{} W:{} b:{filters}", shape(&input), shape(&weights)),
    )
}

#[test]
fn random_convolutions_agree_with_the_plain_evaluator_under_drawn_profiles() {
    each(|device| {
        let is_slow = crate::devices::is_slow(device);
        let (count, largest) = match setting::<u64>("VCL_TEST_PROFILES") {
            None if is_slow => (2, 5),
            None => (12, 5),
            Some(_) => (40, 13),
        };
        let mut products = 0;
        for seed in 0..count {
            let case = random(&mut Rng::with_seed(seed), largest);
            let reached = Runner::drawn(device, seed).check(&case).reached;
            products += u64::from(reached.keys().any(|name| name.starts_with("product")));
        }
        assert!(products >= count / 2, "{products} of {count} were products");
        Ok(())
    });
}

#[test]
#[ignore = "needs a CUDA GPU of sm_90"]
fn warpgroups_take_unfolded_factors_on_either_side() {
    let gradient = "|k, r in 0..3, s in 0..3, c| sum(|n, y, x| G[n, y, x, k] * pad(X, 0)[n, y + r - 1, x + s - 1, c])";
    let cases = [
        unfolded(
            CHANNELS_LAST,
            Elem::Bf16,
            "Y:7x7x6x136 X:7x7x6x24 W:136x3x3x24 b:136",
        ),
        unfolded(
            CHANNELS_FIRST,
            Elem::F16,
            "Y:3x72x11x11 X:3x16x11x11 W:72x16x3x3 b:72",
        ),
        unfolded(gradient, Elem::F16, "G:3x5x6x72 X:3x5x6x16"),
    ];
    let device = Device::open("cuda").unwrap();
    for settings in [
        "template=wgmma",
        "template=wgmma,tile_rows=256,tile_cols=128,consumers=2,stages=2,cluster=1,splits=1",
    ] {
        for case in &cases {
            let mut runner = Runner::generic(&device);
            runner.pick = Pick::Preferred(settings);
            let reached = runner.check(case).reached;
            assert!(
                reached.contains_key("product/wgmma/Gpu"),
                "{case}: {reached:?}"
            );
        }
    }
}
