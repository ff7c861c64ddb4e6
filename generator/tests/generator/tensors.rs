//! Large calls on tensors get the templates that were made for them, and NVRTC accepts those.

use vcl_generator::plan::Fusion;
use vcl_generator::{Target, print, templates};

use crate::support::{nest, nvrtc, plan, program};

/// Statements, their operands, and the template of their first nest.
#[rustfmt::skip]
const PROGRAMS: [(&str, &str, &str); 17] = [
    ("relu(|n, y in 0..28, x in 0..28, k| sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[k, r, s, c]) + b[k])",
        "X=f32:64x28x28x128 W=f32:128x3x3x128 b=f32:128", "simt"),
    ("|n, k, y in 0..56, x in 0..56| sum(|c, r, s| pad(X, 0)[n, c, y + r - 1, x + s - 1] * W[k, c, r, s])",
        "X=f32:32x64x56x56 W=f32:64x64x3x3", "simt"),
    ("|n, y in 0..28, x in 0..28, k| sum(|r, s, c| pad(X, 0)[n, y + r - 1, x + s - 1, c] * W[k, r, s, c])",
        "X=bf16:64x28x28x128 W=bf16:128x3x3x128", "wgmma"),
    ("|n, i in 0..1048576, k| sum(|r, c| pad(X, 0)[n, i - r, c] * W[k, r, c])",
        "X=f64:64x1048576x64 W=f64:64x4x64", "mma"),
    ("A * B", "A=bf16:64x1024x128 B=bf16:64x128x1024", "wgmma"),
    ("A * B.t()", "A=f16:4x16x1024x128 B=f16:16x1024x128", "wgmma"),
    ("permute(X, 0, 2, 3, 1)", "X=f32:64x3x56x56", "window"),
    ("|n, c, y in 0..56, x in 0..56| sum(|r, s| pad(X, 0)[n, c, y + r - 3, x + s - 3] * W[c, r, s])",
        "X=f32:32x96x56x56 W=f32:96x7x7", "window"),
    ("let P = pad(X, 0); |i, j, k| P[i - 1, j, k] + P[i + 1, j, k] + P[i, j - 1, k] + P[i, j + 1, k] + P[i, j, k - 1] + P[i, j, k + 1] - 6 * P[i, j, k]",
        "X=f32:512x512x512", "window"),
    ("A * B", "A=f32:1048576x4x4 B=f32:1048576x4x4", "window"),
    ("permute(X, 0, 2, 3, 1)", "X=f32:64x256x56x56", "transpose"),
    ("cumsum(x)", "x=f32:67108864", "scan"),
    ("row_cummax(X)", "X=bf16:8192x8192", "scan"),
    ("row_sort(X)", "X=f64:1000x100", "bitonic"),
    ("argsort(x)", "x=f32:67108864", "radix"),
    ("let bins = ids; h[bins] += 1", "h=i32:256 ids=i32:67108864", "atomics"),
    ("let rows = ids; H[rows, ..] += X", "H=f32:1000x64 X=f32:1048576x64 ids=i32:1048576", "runs"),
];

#[test]
fn a_batch_that_fills_the_device_takes_wide_tiles_and_no_slices() {
    let batch = nest("A * B", "A=f32:512x128x128 B=f32:512x128x128");
    let profile = templates::generic(&batch, &Target::cuda(90))
        .unwrap()
        .to_string();
    assert!(
        profile.contains("splits=1,") && !profile.contains("tile_rows=16"),
        "{profile}"
    );
}

#[test]
fn only_subscripts_that_no_template_schedules_take_the_general_nest() {
    let is_general = |text| {
        let nest = nest(text, "X=f32:2048x2048 ids=i32:2048");
        templates::is_general(
            &templates::generic(&nest, &Target::cuda(90)).unwrap(),
            &nest,
        )
    };
    assert!(is_general("sum(|i, j| X[i, j] * X[j * j % 7, i])"));
    assert!(
        !is_general("let rows = ids; X[rows, ..]")
            && !is_general("|i, j| pad(X, 0)[i, j + 1] + X[i, j]")
    );
}

#[test]
fn tall_panels_compile_for_clusters() {
    let Some(nvrtc) = nvrtc() else { return };
    let target = Target::cuda(90);
    for text in ["lu(A)", "qr(A)"] {
        let plan = vcl_generator::plan(&program(text, "A=f64:600x600"), &target, Fusion::Resident);
        let nest = plan
            .steps
            .iter()
            .map(|step| &step.nest)
            .find(|nest| nest.body.panel().is_some())
            .unwrap();
        let profile = templates::generic(nest, &target).unwrap();
        assert_eq!(profile.get("cluster"), Some(8));
        let source = print(&templates::build(&profile, nest, &target).unwrap(), &target);
        nvrtc.compile(&source, "sm_90a", &[]).unwrap();
    }
}

#[test]
fn tensor_programs_get_their_templates_and_compile_for_cuda() {
    let (target, nvrtc) = (Target::cuda(90), nvrtc());
    for (text, operands, template) in PROGRAMS {
        for (number, step) in plan(text, operands).steps.iter().enumerate() {
            let profile = templates::generic(&step.nest, &target).unwrap();
            let source = print(
                &templates::build(&profile, &step.nest, &target).unwrap(),
                &target,
            );
            assert!(
                number > 0 || profile.template == template,
                "{text}: {profile}"
            );
            if let Some(Err(error)) = nvrtc.as_ref().map(|it| it.compile(&source, "sm_90a", &[])) {
                panic!("{source}\n{error}");
            }
        }
    }
}

#[test]
fn every_step_of_a_large_factorisation_has_a_profile_on_every_device() {
    let small = Target {
        max_group_size: 64,
        shared_bytes: 16 << 10,
        ..Target::opencl_gpu()
    };
    for target in [
        Target::cuda(90),
        Target::cuda(75),
        Target::opencl_gpu(),
        small,
        Target::opencl_cpu(2),
    ] {
        // It is too wide for a tree, so its panels are as tall as it is. It has thousands of steps.
        let wide = ("qr(A)", "A=f32:8200x2100");
        let programs = [
            ("qr(A)", "A=f64:300000x40"),
            ("solve(A, b)", "A=f64:300x300 b=f64:300"),
        ];
        for (text, operands) in programs
            .into_iter()
            .chain((target == Target::opencl_gpu()).then_some(wide))
        {
            let (plan, mut seen) = (
                vcl_generator::plan(&program(text, operands), &target, Fusion::Resident),
                std::collections::HashSet::new(),
            );
            for nest in plan
                .steps
                .iter()
                .map(|step| &step.nest)
                .filter(|nest| nest.body.panel().is_some() || seen.insert(nest.body.clone()))
            {
                assert!(
                    templates::generic(nest, &target).is_ok(),
                    "{text} of {operands} on {target:?}"
                );
            }
        }
    }
}
