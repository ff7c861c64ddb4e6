//! Sectors, bank conflicts and divergence, against values worked out by hand.

use vcl_features::Language;
use vcl_features::dynamic::Run;

use super::{assert_metrics, compile, run_on_ints};

/// Runs two groups of 64, so four warps, on a buffer `x`. `i` is the global id and `l` the local one.
fn run(body: &str) -> Run {
    let source = format!(
        "kernel void k(global volatile int* x) {{
            local volatile int tile[4096];
            int i = get_global_id(0), l = get_local_id(0);
            {body}
        }}"
    );
    let program = compile(&source, Language::OpenCl);
    run_on_ints(&program, "k", [2, 64], 8192).unwrap().0
}

#[test]
fn sectors_follow_the_stride() {
    for (index, sectors) in [
        ("0", 1),
        ("i", 4),
        ("i + 1", 5),
        ("127 - i", 4),
        ("2 * i", 8),
        ("32 * i", 32),
        ("i % 2 * 64", 2),
    ] {
        let expected = [
            ("global_load_requests", 4.0),
            ("global_load_sectors", f64::from(4 * sectors)),
            ("global_store_requests", 4.0),
            ("global_store_sectors", 16.0),
            ("warp_coverage", 1.0),
        ];
        assert_metrics(&run(&format!("x[4096 + i] = x[{index}];")), &expected);
    }
}

#[test]
fn bank_conflicts_are_the_passes_beyond_the_fewest() {
    for (index, conflicts) in [
        ("l", 0),
        ("0", 0),
        ("2 * l", 1),
        ("32 * l", 31),
        ("33 * l", 0),
        ("l / 2 * 32", 15),
    ] {
        let expected = [
            ("local_requests", 4.0),
            ("bank_conflicts_per_request", conflicts.into()),
        ];
        assert_metrics(&run(&format!("x[i] = tile[{index}];")), &expected);
    }
    let wide = run("x[i] = ((local volatile long*)tile)[l];");
    assert_metrics(&wide, &[("bank_conflicts", 0.0)]);
}

#[test]
fn a_branch_diverges_only_within_a_warp() {
    for (condition, divergent, stores) in [
        ("l < 32", 0.0, 2.0),
        ("l < 16", 2.0, 2.0),
        ("l & 1", 4.0, 4.0),
    ] {
        let expected = [
            ("warp_branches", 4.0),
            ("divergent_branches", divergent),
            ("global_store_requests", stores),
        ];
        assert_metrics(&run(&format!("if ({condition}) x[i] = 1;")), &expected);
    }
    let switch = run(
        "switch (l / 16) { case 0: case 1: x[0] = 1; break; case 2: tile[0] = 1; break; case 5: x[1] += 1; }",
    );
    assert_metrics(
        &switch,
        &[("warp_branches", 4.0), ("divergent_branches", 2.0)],
    );
}

#[test]
fn lanes_that_access_memory_on_different_trips_make_different_requests() {
    let run = run("int n = tile[0] + 4;
        for (int a = 0; a < n; a++) {
            for (int b = 0; b < n; b++) if ((l & 15) == 4 * a + b) x[i] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
        }");
    assert_metrics(
        &run,
        &[
            ("global_store_requests", 64.0),
            ("global_store_sectors", 128.0),
        ],
    );
}
