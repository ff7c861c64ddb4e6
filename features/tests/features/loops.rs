//! Loops, their depths and their trip counts.

use vcl_features::{Language, Module, Options};

use crate::assert_counts;
use crate::counts::kernel;

fn rolled() -> Options {
    let mut options = Options::default();
    options.unroll = false;
    options
}

#[test]
fn constant_trip_counts_are_found() {
    let cases = [
        ("int i = 0; i < 100; i++", Some(100)),
        ("int i = 5; i < 100; i += 7", Some(14)),
        ("int i = 10; i >= -10; i -= 2", Some(11)),
        ("uint i = 128; i > 0; i >>= 1", Some(8)),
        ("int i = 128; i > 0; i /= 2", Some(8)),
        ("int i = 1; i < 1000; i *= 3", Some(7)),
        ("ulong i = 0; i < 5000000000; i++", Some(5_000_000_000)),
        ("uint i = 0; i < 4000000000u; i += 2", Some(2_000_000_000)),
        ("uchar i = 250; i != 4; i++", Some(10)),
        ("int i = 0; i < n; i++", None),
        ("int i = n; i < 100; i++", None),
        ("int i = 0; i < 100 && x[i]; i++", None),
    ];
    let write = |(index, (header, _)): (usize, &(&str, _))| {
        format!(
            "kernel void k{index}(global volatile int* x, int n) {{ for ({header}) x[i] = 1; }}\n"
        )
    };
    let source: String = cases.iter().enumerate().map(write).collect();
    let kernels = Module::from_source(&source, Language::OpenCl, &rolled())
        .unwrap()
        .kernels;
    assert_eq!(kernels.len(), cases.len());
    for (kernel, (header, trips)) in kernels.iter().zip(cases) {
        let found: Vec<_> = kernel.loops.iter().map(|each| each.trip_count).collect();
        assert_eq!(found, [trips], "for ({header})");
    }
}

#[test]
fn a_callees_loops_nest_in_the_callers() {
    let source = "
        __attribute__((noinline)) float total(local float* tile) {
            float sum = 0;
            for (int i = 0; i < 48; i++) sum += tile[i];
            return sum;
        }
        kernel void k(global float* x, local float* tile, int n) {
            for (int i = 0; i < n; i++) {
                barrier(CLK_LOCAL_MEM_FENCE);
                x[i] = total(tile);
            }
        }";
    let kernel = kernel(source, Language::OpenCl, &rolled());
    let shape: Vec<_> = kernel
        .loops
        .iter()
        .map(|each| (each.parent, each.depth, each.trip_count))
        .collect();
    assert_eq!(shape, [(None, 1, None), (Some(0), 2, Some(48))]);
    assert_counts(
        &kernel.loops[0].counts,
        &[("barriers", 1), ("global_stores", 1), ("flops", 0)],
    );
    assert_counts(
        &kernel.loops[1].counts,
        &[("local_load_bytes", 4), ("flops", 1)],
    );
    assert_eq!(kernel.features().get("loop_depth"), Some(2.0));

    let weighted = kernel.weighted(|_| 10.0);
    assert_eq!(
        (weighted.get("flops"), weighted.get("barriers")),
        (Some(480.0), Some(10.0))
    );
}

#[test]
fn a_test_at_the_top_and_a_cycle_with_two_ways_in() {
    let ir = "define spir_kernel void @k(i1 %c) {
        entry: br label %top
        top:
          %i = phi i32 [ 0, %entry ], [ %next, %body ]
          %done = icmp sge i32 %i, 12
          br i1 %done, label %fork, label %body
        body:
          %next = add i32 %i, 1
          br label %top
        fork: br i1 %c, label %left, label %right
        left: br label %right
        right: br i1 %c, label %left, label %end
        end: ret void
    }";
    let loops = &Module::from_ir(ir.as_bytes()).unwrap().kernels[0].loops;
    assert_eq!(
        Vec::from_iter(loops.iter().map(|each| each.trip_count)),
        [Some(12)]
    );
}
