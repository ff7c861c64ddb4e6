//! Dependences of small kernels whose answers follow from their text.

use vcl_features::{Dependences, Kernel, Language, Module, Options};

use crate::counts::kernel;

/// A kernel with the parameters `%a`, `%b` (both `noalias`), `%p`, `%q`, `%n` and `%c`.
fn from_ir(body: &str) -> Kernel {
    let ir = format!(
        "target triple = \"spir64\"
        declare void @barrier(i32)
        define spir_kernel void @k(G noalias %a, G noalias %b, G %p, G %q, i64 %n, i1 %c) {{
        entry: {body} }}"
    );
    let module = Module::from_ir(ir.replace('G', "ptr addrspace(1)").as_bytes());
    module.unwrap_or_else(|e| panic!("{e}")).kernels.remove(0)
}

fn waits(found: Option<Dependences>) -> (u64, u64) {
    found.map(|d| (d.load_waits, d.batch_bytes)).unwrap()
}

#[test]
fn every_field_of_a_loop_and_of_the_code_around_it() {
    let kernel = from_ir(
        "br label %top
        top:
          %i = phi i64 [ 0, %entry ], [ %next, %join ]
          %sum = phi float [ 0.0, %entry ], [ %twice, %join ]
          %at = getelementptr float, G %a, i64 %i
          %v = load <4 x float>, G %at
          br i1 %c, label %extra, label %join
        extra:
          %beyond = getelementptr float, G %at, i64 4
          %w = load float, G %beyond
          br label %join
        join:
          %x = phi float [ %w, %extra ], [ 1.0, %top ]
          %y = extractelement <4 x float> %v, i32 0
          %product = fmul float %x, %y
          %once = fadd float %sum, %product
          %twice = fadd float %once, %y
          %next = add i64 %i, 1
          %done = icmp eq i64 %next, %n
          br i1 %done, label %end, label %top
        end:
          store float %twice, G %b
          ret void",
    );
    assert_eq!(
        Vec::from_iter(kernel.loops[0].dependences.unwrap().iter()),
        [
            // %at, %v, %product, %once and %twice.
            ("critical_path", 5),
            ("carried_path", 2),
            ("load_waits", 1),
            ("batch_bytes", 20),
            // %a, %b, %n and %c; then %i, %sum, %at and %v.
            ("live_bytes", 25 + 8 + 4 + 8 + 16),
            ("shortest_path", 13),
            ("longest_path", 16),
            ("guarded_loads", 1),
        ]
    );
    let outside = kernel.dependences.unwrap();
    assert_eq!(
        Vec::from_iter(outside.iter().map(|field| field.1)),
        [1, 0, 0, 0, 25, 3, 3, 0]
    );
}

#[test]
fn what_lies_between_two_loads_decides_whether_they_share_a_wait() {
    const USE: &str = "%sum = add i64 %first, 1";
    const NEXT: &str = "br label %next\n next:";
    const LOOP: &str = "br label %top\n top: br i1 %c, label %top, label %next\n next:";
    for (between, from, expected) in [
        ("", "%q", 1),
        (USE, "%q", 1),
        ("%at = getelementptr i8, G %q, i64 %first", "%at", 2),
        ("call void @barrier(i32 1)", "%q", 2),
        ("store i64 %first, G %p", "%q", 2),
        ("store i64 %first, G %a", "%a", 2),
        ("store i64 %first, G %a", "%b", 1),
        ("store i64 %first, G %a", "%q", 1),
        ("%r = select i1 %c, G %a, G %b\n store i8 0, G %r", "%b", 2),
        ("store i64 %first, ptr addrspace(3) null", "%q", 1),
        (NEXT, "%q", 1),
        (&format!("{NEXT} {USE}"), "%q", 1),
        (&format!("{USE}\n {NEXT}"), "%q", 2),
        (&format!("store i8 0, G %p\n {NEXT}"), "%q", 2),
        (LOOP, "%q", 2),
    ] {
        let body = format!("%first = load i64, G %p\n {between}\n load i32, G {from}\n ret void");
        let bytes = if expected == 1 { 12 } else { 8 };
        assert_eq!(
            waits(from_ir(&body).dependences),
            (expected, bytes),
            "{between}"
        );
    }
}

#[test]
fn the_two_sides_of_a_branch_do_not_add_up() {
    let side = |name| {
        format!("{name}: %{name}.v = load i32, G %p\n store i32 %{name}.v, G %q\n br label %end\n")
    };
    let (yes, no) = (side("yes"), side("no"));
    let body =
        format!("br i1 %c, label %yes, label %no\n {yes} {no} end: load i8, G %p\n ret void");
    let found = from_ir(&body).dependences;
    assert_eq!(waits(found), (2, 4));
    let paths = found.map(|d| (d.shortest_path, d.longest_path, d.guarded_loads));
    assert_eq!(paths, Some((6, 6, 2)));
}

#[test]
fn a_chain_from_one_loop_variable_to_another_is_not_carried() {
    let kernel = from_ir(
        "br label %top
        top:
          %i = phi i64 [ 0, %entry ], [ %next, %top ]
          %sum = phi i64 [ 0, %entry ], [ %more, %top ]
          %square = mul i64 %i, %i
          %cube = mul i64 %square, %i
          %more = add i64 %sum, %cube
          %next = add i64 %i, 1
          br label %top",
    );
    let found = kernel.loops[0].dependences.unwrap();
    assert_eq!((found.critical_path, found.carried_path), (3, 1));
    assert_eq!(
        kernel.dependences.unwrap().longest_path,
        0,
        "it never returns"
    );
}

#[test]
fn odd_control_flow_is_read() {
    let kernel = from_ir(
        "br label %outer
        outer: br label %inner
        inner: switch i64 %n, label %inner [ i64 0, label %outer  i64 1, label %fork ]
        fork: br i1 %c, label %left, label %right
        left: br i1 %c, label %right, label %end
        right: br i1 %c, label %left, label %end
        dead: %own = add i64 %own, 1
          br label %end
        end: %last = phi i64 [ %own, %dead ], [ 0, %left ], [ %n, %right ]
          ret void",
    );
    let loops = kernel.loops.iter().map(|each| each.dependences);
    let paths = [kernel.dependences].into_iter().chain(loops);
    let paths = paths.map(|found| found.map(|d| (d.shortest_path, d.longest_path)));
    assert_eq!(Vec::from_iter(paths.flatten()), [(5, 6), (1, 1), (1, 1)]);
}

#[test]
fn restrict_lets_loads_pass_stores_in_both_languages() {
    for (restrict, expected) in [("__restrict__", (1, 32)), ("", (2, 16))] {
        let opencl = format!(
            "kernel void k(global float* {restrict} y, global const float* {restrict} x, int n) {{
                #pragma nounroll
                for (int i = 0; i < n; i += 2, x += 8) {{
                    vstore4(2 * vload4(0, x), i, y);
                    vstore4(3 * vload4(1, x), i + 1, y);
                }}
            }}"
        );
        let cuda = format!(
            "__device__ float4 times(float a, float4 v) {{ return {{a * v.x, a * v.y, a * v.z, a * v.w}}; }}
            __global__ void k(float4* {restrict} y, const float4* {restrict} x, int n) {{
                #pragma nounroll
                for (int i = 0; i < n; i += 2, x += 2) {{
                    y[i] = times(2, x[0]);
                    y[i + 1] = times(3, x[1]);
                }}
            }}"
        );
        for (source, language) in [(opencl, Language::OpenCl), (cuda, Language::Cuda)] {
            let kernel = kernel(&source, language, &Options::default());
            assert_eq!(waits(kernel.loops[0].dependences), expected, "{source}");
        }
    }
}
