//! Offsets, stores to lanes, races, and the bound on a launch's work.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vcl_features::dynamic::{Argument, BufferSource, Launch, Program, Settings};
use vcl_features::{Error, Language, Optimization};

use super::{as_ints, assert_metrics, compile, ints};

#[test]
fn a_store_to_some_lanes_is_no_read() {
    let source = "
        kernel void two(global int4* v) { size_t i = get_global_id(0); v[i].y = 1; v[i].z = 2; }
        kernel void swizzle(global int4* v) { v[0].zy = (int2)(2, 1); }
        kernel void three(global int3* v) { v[0].y = 1; v[0].z = 2; }
        kernel void moved(global int4* v) { v[0].yz = v[0].xy; }
        kernel void added(global int4* v) { v[0].y += 1; }";
    for optimization in [Optimization::O0, Optimization::Oz] {
        let mut options = Program::options();
        options.optimization = optimization;
        let program = Program::from_source(source, Language::OpenCl, &options).unwrap();
        let run = |kernel| {
            let launch = Launch::new(kernel, [1; 3], [1; 3], vec![Argument::WriteOnly(0)]);
            let mut buffers = [ints([7; 4])];
            let run = program.run(&launch, &mut buffers, &Settings::default());
            run.map(|run| (run, as_ints(&buffers[0])))
        };
        for kernel in ["two", "swizzle", "three"] {
            let (run, values) = run(kernel).unwrap();
            assert_eq!(values[..3], [7, 1, 2], "{kernel}");
            assert_metrics(&run, &[("total_reads", 0.0)]);
        }
        for kernel in ["moved", "added"] {
            assert!(run(kernel).unwrap_err().to_string().contains("write-only"));
        }
    }
}

#[test]
fn one_executable_serves_launches_with_offsets() {
    let source = "kernel void k(global int* x) { x[get_global_id(0)] = 10 * get_work_dim() + get_global_offset(0); }";
    let executable = compile(source, Language::OpenCl).executable("k").unwrap();
    let mut buffers = [ints([0; 5])];
    let inside = |offset| vec![Argument::Inside { buffer: 0, offset }];
    let mut launch = Launch::new("k", [1; 3], [1; 3], inside(0));
    let mut run =
        |launch: &Launch| executable.run(launch, &mut buffers, &Settings::default(), drop);
    run(&launch).unwrap();
    (launch.global_offset, launch.dimensions, launch.arguments) = ([2, 0, 0], 1, inside(4));
    run(&launch).unwrap();
    launch.arguments = inside(21);
    assert!(run(&launch).unwrap_err().to_string().contains("offset 21"));
    assert_eq!(as_ints(&buffers[0]), [30, 0, 0, 12, 0]);
}

#[test]
fn groups_that_race_leave_bytes_that_one_of_them_wrote() {
    let source = "kernel void k(global uchar* x) {
        uchar own = 1 + get_group_id(0) % 4;
        for (int i = 0; i < 20; i++) { vstore16((uchar16)own, 0, x); vstore16(vload16(0, x), 1, x); x[i] = own; }
    }";
    let launch = Launch::new("k", [256, 1, 1], [1; 3], vec![Argument::Buffer(0)]);
    let (mut buffers, mut settings) = ([vec![0; 32]], Settings::default());
    settings.threads = 4.try_into().ok();
    let program = compile(source, Language::OpenCl);
    program.run(&launch, &mut buffers, &settings).unwrap();
    assert!(buffers[0].iter().all(|byte| (1..=4).contains(byte)));
}

#[test]
fn a_launch_past_the_total_budget_is_refused_early_and_can_be_sampled() {
    let source = "kernel void k(global volatile int* x) { for (int i = 0; i < 1000; i++) x[0]++; }";
    let program = compile(source, Language::OpenCl);
    let launch = Launch::new("k", [1_000_000, 1, 1], [1; 3], vec![Argument::Buffer(0)]);
    let (mut buffers, mut settings) = ([ints([0])], Settings::default());
    (settings.total_budget, settings.threads) = (Some(10_000_000), 1.try_into().ok());
    let error = program.run(&launch, &mut buffers, &settings).unwrap_err();
    assert!(
        matches!(
            error,
            Error::TooLong {
                instructions: 4_000_000_000..20_000_000_000,
                ..
            }
        ),
        "{error}"
    );
    assert!(as_ints(&buffers[0])[0] < 10_000);

    settings.sample = 5.try_into().ok();
    let run = program.run(&launch, &mut buffers, &settings).unwrap();
    assert_metrics(&run, &[("work_groups", 1e6), ("work_groups_run", 5.0)]);
}

/// One buffer, of which only `bytes` can be read.
struct Source {
    size: [u64; 1],
    bytes: Vec<u8>,
    bytes_read: AtomicUsize,
}

impl BufferSource for Source {
    fn sizes(&self) -> &[u64] {
        &self.size
    }

    fn read(&self, _: usize, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let known = self
            .bytes
            .get(offset as usize..offset as usize + bytes.len());
        bytes.copy_from_slice(known.ok_or(io::Error::other("it is gone"))?);
        self.bytes_read.fetch_add(bytes.len(), Relaxed);
        Ok(())
    }
}

#[test]
fn a_copy_gives_the_same_run_from_the_pages_that_are_touched() {
    let source = "
        typedef struct { int words[20000]; } Block;
        kernel void all(global int* x) {
            int i = 4 * get_global_id(0) + 1;
            int4 v = vload4(0, x + i);
            if (v.x != i || v.w != i + 3) printf(\"wrong at %d\", i);
            x[i + 1] = 0;
        }
        kernel void few(global volatile int* x) {
            x[9000] = 7;
            *(global Block*)(x + 500000) = *(global Block*)(x + 100);
            printf(\"%d %d %d %d %d\", x[9001], x[499999], x[508900], x[519999], x[1000002]);
        }";
    let program = compile(source, Language::OpenCl);
    let bytes = Vec::from_iter((0..1_000_003).flat_map(i32::to_le_bytes));
    let run = |kernel, groups, lanes, readable: usize| {
        let source = Source {
            size: [bytes.len() as u64],
            bytes: bytes[..readable].to_vec(),
            bytes_read: 0.into(),
        };
        let launch = Launch::new(
            kernel,
            [groups, 1, 1],
            [lanes, 1, 1],
            vec![Argument::Buffer(0)],
        );
        let (executable, settings) = (program.executable(kernel).unwrap(), Settings::default());
        let run = executable.run_on_copy(&launch, &source, &settings, drop)?;
        let whole = executable.run(&launch, &mut [bytes.clone()], &settings, drop)?;
        // Some ratios are NaN, which equals nothing.
        assert_eq!(format!("{run:?}"), format!("{whole:?}"));
        Ok::<_, Error>((run.printed, source.bytes_read.into_inner()))
    };
    let (printed, bytes_read) = run("all", 200, 100, bytes.len()).unwrap();
    assert!(printed.is_empty() && bytes_read >= 320_000);
    let (printed, bytes_read) = run("few", 1, 1, bytes.len()).unwrap();
    assert_eq!(printed, b"9001 499999 7 20099 1000002");
    assert!(bytes_read < bytes.len() / 8, "{bytes_read}");
    let error = run("few", 1, 1, 1 << 20).unwrap_err().to_string();
    assert!(
        error.contains("cannot read its buffers: it is gone"),
        "{error}"
    );
}
