//! The metrics, against AIWC's values and against counts that follow from the source.

use std::fs;

use vcl_features::Language;
use vcl_features::dynamic::{Argument, Launch, Program, Run, Settings, Simulation};

use super::{as_ints, assert_metrics, compile, data, run_on_ints};

const KERNELS: [&str; 4] = ["conv2d", "reduce", "transpose", "vecadd"];

fn run(name: &str, extension: &str, settings: &Settings) -> Run {
    let text = fs::read_to_string(data(&format!("aiwc/{name}.sim"))).unwrap();
    let (folder, program) = (tempfile::tempdir().unwrap(), format!("{name}.{extension}"));
    fs::copy(data("aiwc").join(&program), folder.path().join(&program)).unwrap();
    let path = folder.path().join("run.sim");
    fs::write(&path, text.replacen(&format!("{name}.cl"), &program, 1)).unwrap();
    Simulation::from_file(path, &Program::options())
        .unwrap()
        .run(settings)
        .unwrap()
}

/// Compares the rows that have a reference value and that `is_compared` takes.
fn compare(name: &str, extension: &str, is_compared: fn(&str) -> bool) {
    let run = run(name, extension, &Settings::default());
    let reference = fs::read_to_string(data(&format!("aiwc/{name}.csv"))).unwrap();
    assert_eq!((reference.lines().count(), run.metrics.len()), (60, 76));
    for (expected, metric) in reference.lines().skip(1).zip(&run.metrics) {
        let row = format!("{},{},{}", metric.name, metric.category, metric.value);
        if expected.ends_with(',') {
            assert!(
                row.starts_with(expected),
                "{name}: {row} in place of {expected}"
            );
        } else if is_compared(expected) {
            assert_eq!(row, expected, "{name}");
        }
    }
}

#[test]
fn every_value_matches_on_the_given_ir() {
    KERNELS
        .iter()
        .for_each(|name| compare(name, "ll", |_| true));
}

#[test]
fn memory_and_barriers_match_from_source() {
    let is_stable = |row: &str| {
        [",Memory,", "work_items", "barriers"]
            .iter()
            .any(|part| row.contains(part))
    };
    KERNELS
        .iter()
        .for_each(|name| compare(name, "cl", is_stable));
}

#[test]
fn stretches_between_barriers_belong_to_their_work_item() {
    // transpose.ll has 22 instructions up to its barrier and 10 after; the 31st is its 4th access.
    let expected = [
        ("min_ITB", 10.0),
        ("max_ITB", 22.0),
        ("median_ITB", 16.0),
        ("min_IPT", 32.0),
        ("max_IPT", 32.0),
        ("freedom_to_reorder", 31.0 / 4.0),
    ];
    assert_metrics(&run("transpose", "ll", &Settings::default()), &expected);
}

#[test]
fn the_promised_metrics_are_added() {
    let expected = [("total_branch_sites", 2.0), ("opcodes_90pc", 8.0)];
    assert_metrics(&run("conv2d", "ll", &Settings::default()), &expected);
    assert_metrics(
        &run("reduce", "ll", &Settings::default()),
        &[("total_branch_sites", 3.0)],
    );
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let with = |threads: usize| {
        let mut settings = Settings::default();
        settings.threads = threads.try_into().ok();
        run("reduce", "ll", &settings)
    };
    assert_eq!(with(1), with(5));
}

#[test]
fn a_sample_is_spread_over_the_grid() {
    let source = "kernel void k(global int* x) { x[get_group_id(0)] = 1; printf(\"%d \", (int)get_group_id(0)); }";
    let launch = Launch::new("k", [9, 1, 1], [1; 3], vec![Argument::Buffer(0)]);
    let (mut buffers, mut settings) = ([vec![0; 36]], Settings::default());
    settings.sample = 3.try_into().ok();
    let run = compile(source, Language::OpenCl)
        .run(&launch, &mut buffers, &settings)
        .unwrap();
    assert_eq!(as_ints(&buffers[0]), [0, 1, 0, 0, 1, 0, 0, 1, 0]);
    assert_eq!(
        (run.groups, run.groups_run, &run.printed[..]),
        (9, 3, &b"1 4 7 "[..])
    );
    assert_metrics(&run, &[("work_items", 3.0), ("total_writes", 3.0)]);
}

#[test]
fn accesses_inside_built_ins_and_through_generic_pointers_count_in_their_space() {
    let source = "
        __attribute__((noinline)) int get(const int* p) { return *p; }
        kernel void k(global int* x) {
            local int shared[4];
            int own = 5, lane = get_local_id(0);
            atomic_xchg(&shared[lane], vload4(0, x).w + 1);
            x[4 + lane] = get(&own) + get(shared + lane) + get(x) + (to_local((int*)x) == 0);
            atomic_fetch_add((global atomic_int*)x + 8, 2);
        }";
    let (run, out) = run_on_ints(&compile(source, Language::OpenCl), "k", [1, 4], 9).unwrap();
    assert_eq!(out, [0, 0, 0, 0, 7, 7, 7, 7, 8]);
    let expected = [
        ("total_global_memory_accessed", 20.0),
        ("total_local_memory_accessed", 12.0),
        ("max_SIMD_width", 4.0),
    ];
    assert_metrics(&run, &expected);
}

#[test]
fn a_callee_counts_as_written_each_time_that_it_runs() {
    let ir = "
        define i32 @twice(i32 %x) { %y = add i32 %x, %x \n ret i32 %y }
        define spir_kernel void @k(ptr addrspace(1) %out) {
          %a = call i32 @twice(i32 3)
          %b = call i32 @twice(i32 %a)
          store i32 %b, ptr addrspace(1) %out
          ret void
        }";
    let (run, out) = run_on_ints(&Program::from_ir(ir).unwrap(), "k", [1, 1], 1).unwrap();
    assert_eq!(out, [12]);
    assert_metrics(
        &run,
        &[
            ("total_instruction_count", 8.0),
            ("opcode", 4.0),
            ("freedom_to_reorder", 7.0),
        ],
    );
}
