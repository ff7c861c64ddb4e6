//! How many kernels a run of small sizes needs.

use std::collections::HashSet;

use vcl_generator::plan::Fusion;
use vcl_generator::{Target, plan, print, templates};

use crate::support::{nest, program};

/// Statements and their operands, in which `#` stands for the size that changes.
const RUNS: [(&str, &str); 24] = [
    (
        "let s = K[..#, ..] * q; let e = exp(s - max(s)); o = V[..#, ..].t() * (e / sum(e))",
        "K=f32:512x128 V=f32:512x128 q=f32:128",
    ),
    (
        "s = K[..#, ..] * q; let e = exp(s - max(s)); p = e / sum(e); o = V[..#, ..].t() * p",
        "K=f16:512x64 V=f16:512x64 q=f16:64",
    ),
    (
        "let s = K.t() * q; let e = exp(s - max(s)); o = V * (e / sum(e))",
        "K=f32:100x# V=f32:100x# q=f32:100",
    ),
    (
        "let S = Q * K.t(); let E = exp(S - as_cols(row_max(S))); O = (E ./ as_cols(row_sum(E))) * V",
        "Q=f16:#x64 K=f16:#x64 V=f16:#x64",
    ),
    ("y = 2 * x + z", "x=f32:# z=f32:#"),
    ("y = x[#..] .* z[#..]", "x=bf16:600 z=bf16:600"),
    ("s = dot(x, z); i = argmax(x)", "x=f64:# z=f64:#"),
    ("C = A + B", "A=f32:#x# B=f32:#x#"),
    ("C = A + B", "A=f32:#x1024 B=f32:#x1024"),
    ("C = A + B.t()", "A=f32:#x# B=f32:#x#"),
    ("C = A.t()", "A=f32:#x1000"),
    ("s = sum(A[..#, ..#])", "A=f32:511x511"),
    (
        "A[#.., #..] -= outer(x[#..], x[#..])",
        "A=f64:512x512 x=f64:512",
    ),
    ("y = A * x", "A=f32:#x# x=f32:#"),
    ("y = A * x", "A=f32:#x#:col x=f32:#"),
    ("y = A * x", "A=f16:#x2048 x=f16:2048"),
    ("y = A.t() * x", "A=f32:#x1001 x=f32:#"),
    ("y = col_max(A); z = row_sum(A)", "A=f32:2000x#"),
    ("y = A.t() * (A * x)", "A=f32:#x# x=f32:#"),
    (
        "let E = exp(A - as_cols(row_max(A))); P = E ./ as_cols(row_sum(E))",
        "A=f32:48x#",
    ),
    ("C = A * B", "A=f32:#x# B=f32:#x#"),
    ("C = A.t() * B", "A=f64:#x# B=f64:#x#"),
    (
        "C = relu(A * B.t() + as_rows(b))",
        "A=bf16:#x768 B=bf16:768x768 b=bf16:768",
    ),
    ("C = A.t() * A", "A=f16:#x96"),
];

fn targets() -> [Target; 3] {
    [
        Target::cuda(90),
        Target::opencl_gpu(),
        Target::opencl_cpu(8),
    ]
}

#[test]
fn a_run_of_small_sizes_needs_at_most_six_binaries() {
    let edges = [31, 48, 64, 96, 100, 128, 129, 256, 257, 511];
    for (target, (text, operands)) in targets().iter().flat_map(|it| RUNS.map(|run| (it, run))) {
        let mut sources = HashSet::new();
        for size in (1..=6).chain([8, 16]).chain(edges) {
            let [text, operands] = [text, operands].map(|it| it.replace('#', &size.to_string()));
            for step in plan(&program(&text, &operands), target, Fusion::Resident).steps {
                let profile = templates::generic(&step.nest, target).unwrap();
                let is_shared = templates::shared(&step.nest, target).as_ref() == Some(&profile);
                assert!(is_shared || step.nest.body.rank == 0, "{text} {operands}");
                let mut routine = templates::build(&profile, &step.nest, target).unwrap();
                routine.heading.clear();
                sources.insert(print(&routine, target));
            }
        }
        let count = sources.len();
        assert!(count <= 6, "{count} for {text} {operands} on {target:?}");
    }
}

#[test]
fn large_calls_keep_kernels_of_their_own() {
    let calls = [
        ("y = 2 * x", "x=f32:1048576"),
        ("y = A * x", "A=f32:512x512 x=f32:512"),
        ("y = A * x", "A=f32:100000x3 x=f32:3"),
        ("y = A * x", "A=f32:64x4096 x=f32:4096"),
        ("C = A * B", "A=f32:512x512 B=f32:512x512"),
        ("C = A * B", "A=f32:16x1024 B=f32:1024x1024"),
        ("C = A * B", "A=f32:64x4096 B=f32:4096x64"),
    ];
    for (text, operands) in calls {
        for target in targets() {
            let shared = templates::shared(&nest(text, operands), &target);
            assert_eq!(shared, None, "{text} {operands}");
        }
    }
}

#[test]
fn a_batch_is_small_only_if_all_its_members_together_are() {
    let mut nest = nest("C = A * B", "A=f32:128x128 B=f32:128x128");
    for (members, is_small) in [(8, true), (1000, false)] {
        nest.batch = [members].into_iter().collect();
        let class = templates::small_class(&nest, &Target::cuda(90));
        assert_eq!(class.is_some(), is_small, "{members}");
    }
}
