//! `vcl characterize` and `vcl lower`.

use serde_json::{Value, json};

use super::Folder;

const SOURCE: &str = r#"
kernel void twice(global const int* in, global int* out) {
    local int tile[2];
    tile[get_local_id(0)] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = FACTOR * tile[1 - get_local_id(0)];
    if (get_global_id(0) == 0)
        printf("hello %d\n", FACTOR);
}
kernel void spin(global volatile int* x) { printf("spinning\n"); while (*x == 0) {} }
"#;
const TWICE: &str = "k.cl twice 4 1 1 2 1 1\n<size=16 range=1:1:4>\n<size=16 noinit dump>\n";
/// What `oclgrind-kernel` prints for [`TWICE`].
const SHOWN: &str = "hello 2\n\nArgument 'out': 16 bytes\n  out[0] = 4\n  out[1] = 2\n  out[2] = 8\n  out[3] = 6\n\n";

fn folder() -> Folder {
    Folder::with(&[
        ("in/k.cl", SOURCE),
        ("in/twice.sim", TWICE),
        ("in/spin.sim", "k.cl spin 1 1 1 1 1 1 <size=4 fill=0>"),
        (
            "in/short.sim",
            "k.cl twice 4 1 1 2 1 1\n<size=8 fill=0>\n<size=16 fill=0>",
        ),
        ("in/broken.sim", "k.cl twice 4 1 1 2 1 1\n<size=16 fil=0>"),
        ("damaged.bc", "BC\u{c0}\u{de} and no more"),
        ("damaged.sim", "damaged.bc k 1 1 1 1 1 1"),
    ])
}

#[test]
fn the_report_follows_what_the_kernel_prints_and_dumps() {
    let out = folder().output("characterize in/twice.sim -DFACTOR=2");
    let report = out.strip_prefix(SHOWN).unwrap_or_else(|| panic!("{out}"));
    assert!(
        report.starts_with("Kernel twice: ran 2 of 2 work-groups\n"),
        "{report}"
    );
    let rows: Vec<Vec<_>> = report
        .lines()
        .filter(|line| line.starts_with("  "))
        .map(|line| line.split_whitespace().collect())
        .collect();
    assert_eq!(rows.len(), 74);
    assert!(
        rows.iter().all(|row| row.len() > 2),
        "a metric has no explanation: {report}"
    );
    assert!(
        rows.iter()
            .any(|row| row[..2] == ["total_barriers_hit", "4"])
    );
}

#[test]
fn csv_is_alone_on_standard_output_and_is_saved_without_overwriting() {
    let folder = folder();
    folder.write("out/aiwc_twice_0.csv", "earlier");
    let run = folder.run("characterize in/twice.sim -DFACTOR=2 --csv --save out");
    assert_eq!(run.err, SHOWN);
    let transfers =
        "metric,kernel,count\ntransfer: host to device,twice,1\ntransfer: device to host,twice,1\n";
    let metrics = run.out.strip_suffix(transfers).unwrap();
    assert!(metrics.starts_with("metric,category,count\nkernel_name,Meta,twice\n"));
    assert_eq!(metrics.lines().count(), 77);
    let saved = ["twice_0", "twice_1", "memory_transfers_0"]
        .map(|name| folder.read(&format!("out/aiwc_{name}.csv")));
    assert_eq!(saved, ["earlier", metrics, transfers]);
}

#[test]
fn json_holds_numbers_and_says_how_much_ran() {
    let found = folder().json("characterize in/twice.sim -DFACTOR=2 --json --sample 1");
    let (entry, metrics) = (&found[0], &found[0]["metrics"]);
    assert_eq!(
        [
            &entry["groups"],
            &entry["groups_run"],
            &metrics["work_items"]
        ],
        [2, 1, 2]
    );
    assert_eq!(
        entry["transfers"],
        json!({"host_to_device": 1, "device_to_host": 1})
    );
    assert_eq!(
        (metrics.as_object().unwrap().len(), &metrics["rereads"]),
        (76, &json!(1.0))
    );
}

#[test]
fn a_cuda_file_takes_its_types_from_the_source_and_its_shared_size_last() {
    let source = r#"extern "C" __global__ void k(float2* x, unsigned long long n) {
        extern __shared__ float s[];
        s[threadIdx.x] = x[threadIdx.x].x + n;
        __syncthreads();
        x[threadIdx.x].y = __shfl_xor_sync(3, s[threadIdx.x], 1);
    }"#;
    let folder = Folder::with(&[
        ("k.cu", source),
        (
            "k.sim",
            "k.cu k 2 1 1 2 1 1 <size=16 dump> 0.5 0 1.5 0 <size=8> 10 <size=8>",
        ),
    ]);
    let out = folder.output("characterize k.sim");
    assert!(
        out.contains("  x[1] = 11.5\n  x[2] = 1.5\n  x[3] = 10.5\n"),
        "{out}"
    );
    assert!(
        folder
            .output("lower k.sim")
            .contains("%s is the launch's dynamic shared memory")
    );
}

#[test]
fn generated_kernels_are_characterized_in_both_dialects() {
    for dialect in ["opencl", "cuda"] {
        let found = folder().json(&format!(
            "characterize s=sum(x)*a x=f32:50000 a=2 --json --dialect {dialect}"
        ));
        let launches = found.as_array().unwrap();
        let total = |read: fn(&Value) -> &Value| {
            launches
                .iter()
                .map(|launch| read(launch).as_u64().unwrap())
                .sum::<u64>()
        };
        assert_eq!(total(|launch| &launch["transfers"]["host_to_device"]), 1);
        assert_eq!(total(|launch| &launch["transfers"]["device_to_host"]), 1);
        // No access is wider than four elements.
        assert!(total(|launch| &launch["metrics"]["total_global_memory_accessed"]) >= 50_000 / 4);
    }
}

#[test]
fn lower_prints_each_kernel_or_the_one_named() {
    let defined = |line| {
        let out = folder().output(line);
        Vec::from_iter(out.lines().filter_map(|line| {
            Some(
                line.strip_prefix("define void @")?
                    .split_once('(')?
                    .0
                    .to_owned(),
            )
        }))
    };
    assert_eq!(
        defined("lower in/k.cl -DFACTOR=2"),
        ["twice.workgroup", "spin.workgroup"]
    );
    assert_eq!(defined("lower in/k.cl spin -DFACTOR=2"), ["spin.workgroup"]);
}

#[test]
fn bad_input_ends_with_a_message() {
    let folder = folder();
    for (line, expected) in [
        (
            "characterize in/short.sim -DFACTOR=2",
            "kernel `twice`: work-item (2, 0, 0) in group (1, 0, 0) reads 4 bytes out of bounds",
        ),
        (
            "characterize in/spin.sim -DFACTOR=2 --budget 9000",
            "budget of 9000 instructions. If the loop does end, raise --budget",
        ),
        (
            "characterize in/broken.sim -DFACTOR=2",
            "in/broken.sim: line 2: argument `in`: unknown header word `fil=0`",
        ),
        (
            "characterize in/twice.sim",
            "undeclared identifier 'FACTOR'",
        ),
        (
            "characterize damaged.sim",
            "damaged.bc: not valid LLVM 19 IR",
        ),
        ("characterize missing.sim", "cannot read missing.sim"),
        ("characterize in/k.cl", "describe them in a .sim file"),
        ("characterize in/twice.sim x=1", "go with statements"),
        ("characterize y=x+1", "`x` has no value"),
        (
            "lower in/k.cl other -DFACTOR=2",
            "no kernel is called `other`; the program has twice, spin",
        ),
    ] {
        let run = folder.run(line);
        assert!(
            run.code == 1 && run.err.contains(expected),
            "{line}: {}",
            run.err
        );
    }
}

#[test]
fn a_launch_that_is_too_long_is_refused_with_a_sample_that_fits() {
    let folder = Folder::with(&[
        (
            "long.cl",
            "kernel void k(global float* p) { float a = p[0]; for (int i = 0; i < 1000; i++) a = sin(a); p[0] = a; }",
        ),
        ("long.sim", "long.cl k 100000000 1 1 1 1 1 <size=8 fill=0>"),
    ]);
    let run = folder.run("characterize long.sim --total-budget 1e7");
    assert!(
        run.code == 1 && run.err.contains("as with --sample "),
        "{}",
        run.err
    );
    let sample = |flag: &str| {
        folder.output(&format!(
            "characterize long.sim --total-budget 1e7 --sample 3{flag}"
        ))
    };
    assert!(sample("").contains("ran 3 of 100000000 work-groups, as a sample"));
    assert!(sample(" --csv").contains("work_groups,Meta,100000000\nwork_groups_run,Meta,3\n"));
}

#[test]
fn arguments_in_a_sim_file_may_share_a_buffer() {
    let folder = Folder::with(&[(
        "k.cl",
        "kernel void k(global int* a, global int* b) { b[get_global_id(0)] = a[0] + get_work_dim(); }",
    )]);
    let run = |rest: &str| {
        folder.write("k.sim", format!("k.cl k 1 1 1 1 1 1 {rest}"));
        folder.run("characterize k.sim")
    };
    let shared = run("<dimensions=1 global_offset=1,0,0> <size=12 fill=5 dump> <same=0 offset=4>");
    assert!(
        shared.out.contains("a[1] = 5\n  a[2] = 6\n"),
        "{}{}",
        shared.out,
        shared.err
    );
    assert!(
        run("<same=1> <size=4 fill=0>")
            .err
            .contains("no earlier buffer")
    );
    assert!(run("<global_offset=1> <null> <null>").err.contains("X,Y,Z"));
}
