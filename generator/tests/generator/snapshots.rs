//! The source that users read.

use vcl_generator::plan::Fusion;
use vcl_generator::{Target, print, templates};

use crate::support::{first_nest, program};

fn source(text: &str, operands: &str, settings: &str, target: &Target) -> String {
    let nest = first_nest(text, operands);
    let profile = templates::resolve(&settings.parse().unwrap(), &nest, target).unwrap();
    print(&templates::build(&profile, &nest, target).unwrap(), target)
}

#[test]
fn matrix_vector_product() {
    let (text, operands) = (
        "y = a * A * x + b * y",
        "A=f32:4096x4096 x=f32:4096 y=f32:4096 a=f32 b=f32",
    );
    let gpu = "template=stream,width=2,lanes=64,row_lanes=2,rows=1,unroll=1,split=0,groups=16";
    let cpu = "template=stream,width=8,lanes=1,row_lanes=1,rows=1,unroll=2,split=0,groups=4";
    insta::assert_snapshot!("gemv_cuda", source(text, operands, gpu, &Target::cuda(90)));
    insta::assert_snapshot!(
        "gemv_opencl",
        source(text, operands, gpu, &Target::opencl_gpu())
    );
    insta::assert_snapshot!(
        "gemv_cpu",
        source(text, operands, cpu, &Target::opencl_cpu(8))
    );
}

#[test]
fn resident_rows() {
    let (text, operands) = ("y = A.t() * (A * x)", "A=f32:4096x128 x=f32:128");
    let profile =
        "template=resident,width=2,lanes=64,row_lanes=1,rows=1,unroll=1,split=0,ragged=0,groups=2";
    insta::assert_snapshot!(
        "atax_cuda",
        source(text, operands, profile, &Target::cuda(75))
    );
    insta::assert_snapshot!(
        "atax_opencl",
        source(text, operands, profile, &Target::opencl_gpu())
    );
}

#[test]
fn crossing_rows() {
    let (text, operands) = ("row_sum(A .* B.t())", "A=f32:4096x4096 B=f32:4096x4096");
    let gpu = "template=crossing,width=2,lanes=8,row_lanes=8,rows=2,split=4,groups=16";
    let cpu = "template=crossing,width=2,lanes=1,row_lanes=1,rows=2,split=0,groups=4";
    for (name, profile, target) in [
        ("crossing_cuda", gpu, Target::cuda(90)),
        ("crossing_opencl", gpu, Target::opencl_gpu()),
        ("crossing_cpu", cpu, Target::opencl_cpu(8)),
    ] {
        insta::assert_snapshot!(name, source(text, operands, profile, &target));
    }
}

#[test]
fn single_precision_hides_no_doubles() {
    for target in [
        Target::cuda(90),
        Target::opencl_gpu(),
        Target::opencl_cpu(2),
    ] {
        let source = source(
            "y = 0.5 * x + sigmoid(x)",
            "x=f32:100",
            "template=stream",
            &target,
        );
        assert!(
            source.contains("0.5f") && !source.contains("double") && !source.contains("fp64"),
            "{source}"
        );
    }
}

#[test]
fn panels() {
    let cases = [
        (
            "eliminate",
            "solve(A, b)",
            "A=f32:99x4x4 b=f32:99x4",
            "template=eliminate",
        ),
        ("reflect", "qr(A)", "A=f32:99x4x4", "template=reflect"),
        (
            "substitute",
            "solve(unit_lower(A), B)",
            "A=f32:4x4 B=f32:4x100",
            "template=substitute,rows=8,chunk=8,lanes=32",
        ),
        (
            "chain",
            "solve(unit_lower(A), b)",
            "A=f32:64x64 b=f32:64",
            "template=chain",
        ),
        ("serial", "cholesky(A)", "A=f32:99x4x4", "template=serial"),
    ];
    for (name, text, operands, settings) in cases {
        let targets = match name {
            "serial" => vec![("cpu", Target::opencl_cpu(2))],
            _ => vec![("cuda", Target::cuda(90)), ("opencl", Target::opencl_gpu())],
        };
        for (dialect, target) in targets {
            let plan = vcl_generator::plan(&program(text, operands), &target, Fusion::Resident);
            let nest = &plan
                .steps
                .iter()
                .find(|step| step.nest.body.panel().is_some())
                .unwrap()
                .nest;
            let profile = templates::resolve(&settings.parse().unwrap(), nest, &target).unwrap();
            let source = print(&templates::build(&profile, nest, &target).unwrap(), &target);
            insta::assert_snapshot!(format!("{name}_{dialect}"), source);
        }
    }
}

/// Takes a template's first profile that has these settings.
fn snapshot(settings: &str, text: &str, operands: &str, targets: &[(&str, Target)]) {
    let template = settings.split(',').next().unwrap();
    for (dialect, target) in targets {
        let source = source(text, operands, &format!("template={settings}"), target);
        insta::assert_snapshot!(format!("{template}_{dialect}"), source);
    }
}

fn both_dialects() -> [(&'static str, Target); 2] {
    [("cuda", Target::cuda(75)), ("opencl", Target::opencl_gpu())]
}

#[test]
fn scalars_transposes_windows_and_segments() {
    let filter = "|y in 0..1022, x in 0..1022| sum(|r, s| X[y + r, x + s] * W[r, s])";
    let segments = "|i in 0..4096| sum(|k in p[i]..p[i + 1]| x[k])";
    for (settings, text, operands) in [
        ("scalar", "a * a", "a=f32"),
        ("transpose", "A + B.t()", "A=f32:2048x2048 B=f32:2048x2048"),
        ("window", filter, "X=f32:1024x1024 W=f32:3x3"),
        ("segments", segments, "p=u32:4097 x=f32:100000"),
    ] {
        snapshot(settings, text, operands, &both_dialects());
    }
}

#[test]
fn scans_sorts_and_scatters() {
    let operands = "A=f32:4096x64 x=f32:4000000 i=u32:4000000 counts=u32:256 sums=f32:256";
    for (settings, text) in [
        ("scan", "cumsum(x)"),
        ("bitonic", "row_sort(A)"),
        ("radix,items=4", "sort(x)"),
        ("atomics", "let k = i; counts[k] += 1"),
        ("runs,items=4", "let k = i; sums[k] += x"),
    ] {
        snapshot(settings, text, operands, &both_dialects());
    }
}

#[test]
fn products() {
    let [single, half] =
        ["f32", "f16"].map(|elem| format!("A={elem}:2048x2048 B={elem}:2048x2048"));
    let simt =
        "simt,tile_rows=32,tile_cols=32,tile_depth=4,lane_rows=2,lane_cols=2,width=1,store_width=1";
    let mma = "mma,tile_rows=32,tile_cols=32,warp_rows=16,warp_cols=16";
    let wgmma = "wgmma,tile_rows=64,tile_cols=64";
    snapshot(simt, "A * B", &single, &both_dialects());
    snapshot(
        "panels",
        "A * B",
        &single,
        &[("cpu", Target::opencl_cpu(8))],
    );
    snapshot(mma, "A * B", &half, &[("cuda", Target::cuda(80))]);
    snapshot(wgmma, "A * B", &half, &[("cuda", Target::cuda(90))]);
}
