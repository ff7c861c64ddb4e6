//! Output buffers, against PoCL's and `oclgrind-kernel`'s.

use std::process::Command;
use std::{fs, ptr};

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::types::CL_BLOCKING;
use vcl_features::Language;
use vcl_features::dynamic::{Argument, Launch, Program, Settings};

use super::{as_ints, compile, data, ints};

const SOURCE: &str = include_str!("../data/peers.cl");

pub type Buffers = Vec<Vec<u8>>;

/// A program that PoCL has built.
pub struct Pocl(Context, opencl3::program::Program);

impl Pocl {
    pub fn build(source: &str) -> Self {
        let device = crate::pocl::pocl();
        let context = Context::from_device(&device).unwrap();
        let program =
            opencl3::program::Program::create_and_build_from_source(&context, source, "-w");
        Self(context, program.unwrap_or_else(|log| panic!("{log}")))
    }

    pub fn run(&self, launch: &Launch, mut buffers: Buffers) -> Buffers {
        let kernel = Kernel::create(&self.1, &launch.kernel).unwrap();
        let queue = CommandQueue::create_default(&self.0, 0).unwrap();
        let local = launch.group_size.map(|size| size as usize);
        let global = global_size(launch).map(|size| size as usize);
        // SAFETY: each argument has its parameter's type, and each transfer blocks and fits its buffer.
        unsafe {
            let upload = |bytes: &mut Vec<u8>| {
                Buffer::<u8>::create(
                    &self.0,
                    CL_MEM_COPY_HOST_PTR,
                    bytes.len(),
                    bytes.as_mut_ptr().cast(),
                )
            };
            let memory: Vec<_> = buffers
                .iter_mut()
                .map(|bytes| upload(bytes).unwrap())
                .collect();
            for (index, argument) in (0..).zip(&launch.arguments) {
                match argument {
                    Argument::Buffer(buffer) => kernel.set_arg(index, &memory[*buffer].get()),
                    Argument::Local(bytes) => kernel.set_arg_local_buffer(index, *bytes as usize),
                    Argument::Value(bytes) if bytes.len() == 4 => {
                        kernel.set_arg(index, &bytes.as_chunks::<4>().0[0])
                    }
                    Argument::Value(bytes) => kernel.set_arg(index, &bytes.as_chunks::<16>().0[0]),
                    other => panic!("{other:?}"),
                }
                .unwrap();
            }
            queue
                .enqueue_nd_range_kernel(
                    kernel.get(),
                    3,
                    ptr::null(),
                    global.as_ptr(),
                    local.as_ptr(),
                    &[],
                )
                .unwrap();
            for (memory, bytes) in memory.iter().zip(&mut buffers) {
                queue
                    .enqueue_read_buffer(memory, CL_BLOCKING, 0, bytes, &[])
                    .unwrap();
            }
        }
        buffers
    }
}

fn global_size(launch: &Launch) -> [u64; 3] {
    [0, 1, 2].map(|axis| launch.groups[axis] * launch.group_size[axis])
}

/// The buffers and the lines printed. Data goes in and out as integers.
fn oclgrind(launch: &Launch, buffers: &Buffers) -> (Buffers, String) {
    let sizes = [global_size(launch), launch.group_size].concat();
    let words = |values: Vec<String>| values.join(" ");
    let listed = |bytes: &[u8], dump| {
        format!(
            "<size={} int {dump}> {}",
            bytes.len(),
            words(as_ints(bytes).iter().map(i32::to_string).collect())
        )
    };
    let mut lines = vec![
        "peers.cl".to_owned(),
        launch.kernel.clone(),
        words(sizes.iter().map(u64::to_string).collect()),
    ];
    lines.extend(launch.arguments.iter().map(|argument| match argument {
        Argument::Buffer(buffer) => listed(&buffers[*buffer], "dump"),
        Argument::Value(bytes) => listed(bytes, ""),
        Argument::Local(bytes) => format!("<size={bytes}>"),
        other => panic!("{other:?}"),
    }));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, lines.join("\n") + "\n").unwrap();
    let mut command = Command::new("oclgrind-kernel");
    let output = command
        .args(["--num-threads", "1"])
        .arg(file.path())
        .current_dir(data(""))
        .output()
        .expect("this test needs oclgrind-kernel, which `scripts/install test` installs");
    assert_eq!(
        String::from_utf8_lossy(&output.stderr),
        "",
        "{}",
        launch.kernel
    );
    let text = String::from_utf8(output.stdout).unwrap();
    let mut parts = text.split("\nArgument ");
    let printed = parts.next().unwrap().to_owned();
    let values = |dump: &str| {
        ints(
            dump.lines()
                .filter_map(|line| line.split_once(" = "))
                .map(|(_, value)| value.parse().unwrap()),
        )
    };
    (parts.map(values).collect(), printed)
}

/// Small whole numbers, which every order of floating-point operations sums alike.
fn noise(len: usize) -> impl Iterator<Item = i32> {
    (0..len as u32).map(|i| ((i + 7).wrapping_mul(2_654_435_761) >> 20) as i32 % 37 - 18)
}

fn floats(len: usize) -> Vec<u8> {
    noise(len).flat_map(|n| (n as f32).to_le_bytes()).collect()
}

fn cases() -> Vec<(Launch, Buffers)> {
    let case = |name, groups, size, buffers: Buffers, rest: &[Argument]| {
        let arguments = (0..buffers.len())
            .map(Argument::Buffer)
            .chain(rest.iter().cloned());
        (
            Launch::new(name, groups, size, arguments.collect()),
            buffers,
        )
    };
    let (int, zeros) = (
        |n| Argument::Value(ints([n])),
        |len: usize| vec![0; 4 * len],
    );
    vec![
        case(
            "convolve1d",
            [3, 1, 1],
            [16, 1, 1],
            vec![floats(52), floats(5), zeros(48)],
            &[int(5), Argument::Local(64)],
        ),
        case(
            "convolve2d",
            [3, 3, 1],
            [8, 8, 1],
            vec![floats(576), floats(9), zeros(576)],
            &[int(24)],
        ),
        case(
            "depthwise",
            [2, 3, 2],
            [3, 2, 2],
            vec![floats(144), floats(36), zeros(144)],
            &[int(6)],
        ),
        case(
            "transpose",
            [3, 3, 1],
            [8, 8, 1],
            vec![floats(576), zeros(576)],
            &[int(24)],
        ),
        case(
            "scan",
            [3, 1, 1],
            [24, 1, 1],
            vec![ints(noise(72)), zeros(72)],
            &[Argument::Local(96)],
        ),
        case(
            "histogram",
            [16, 1, 1],
            [32, 1, 1],
            vec![ints(noise(512)), zeros(23)],
            &[],
        ),
        case(
            "shade",
            [4, 1, 1],
            [8, 1, 1],
            vec![floats(128), zeros(128)],
            &[Argument::Value(
                [0.5f32, -1.0, 0.25, 0.0].map(f32::to_le_bytes).concat(),
            )],
        ),
        case("swap", [8, 1, 1], [4, 1, 1], vec![zeros(32)], &[]),
        case(
            "structures",
            [2, 1, 1],
            [8, 1, 1],
            vec![zeros(64)],
            &[Argument::Value(ints([3, 10, 20, 30]))],
        ),
        case(
            "copies",
            [2, 1, 1],
            [8, 1, 1],
            vec![floats(64), zeros(64)],
            &[],
        ),
    ]
}

fn ours(program: &Program, launch: &Launch, mut buffers: Buffers) -> (Buffers, String) {
    let run = program.run(launch, &mut buffers, &Settings::default());
    (
        buffers,
        String::from_utf8(run.unwrap_or_else(|error| panic!("{error}")).printed).unwrap(),
    )
}

/// Bit for bit, except for `shade`, whose built-ins may each be a few units in the last place apart.
fn assert_agree(launch: &Launch, ours: &Buffers, theirs: &Buffers) {
    let (ours, theirs) = (as_ints(&ours.concat()), as_ints(&theirs.concat()));
    if launch.kernel != "shade" {
        return assert_eq!(ours, theirs, "{}", launch.kernel);
    }
    assert_eq!(ours.len(), theirs.len());
    for [a, b] in ours
        .into_iter()
        .zip(theirs)
        .map(|(a, b)| [a, b].map(|bits| f32::from_bits(bits as u32)))
    {
        assert!(
            (a - b).abs() <= 16.0 * f32::EPSILON * b.abs().max(1.0),
            "{a} against {b}"
        );
    }
}

#[test]
fn buffers_agree_with_pocl() {
    let pocl = Pocl::build(SOURCE);
    let program = compile(SOURCE, Language::OpenCl);
    for (launch, buffers) in cases() {
        assert_agree(
            &launch,
            &ours(&program, &launch, buffers.clone()).0,
            &pocl.run(&launch, buffers),
        );
    }
}

#[test]
fn buffers_and_printed_text_agree_with_oclgrind() {
    let program = compile(SOURCE, Language::OpenCl);
    for (launch, buffers) in cases() {
        let theirs = oclgrind(&launch, &buffers);
        let ours = ours(&program, &launch, buffers);
        assert_agree(&launch, &ours.0, &theirs.0);
        assert_eq!(ours.1, theirs.1);
    }
}

#[test]
fn buffers_do_not_depend_on_the_optimiser() {
    let programs = ["0", "3"].map(|level| {
        let mut options = Program::options();
        options.optimization = level.parse().unwrap();
        Program::from_source(SOURCE, Language::OpenCl, &options).unwrap()
    });
    for (launch, buffers) in cases() {
        let [plain, optimised] = programs
            .each_ref()
            .map(|program| ours(program, &launch, buffers.clone()));
        assert_eq!(plain, optimised, "{}", launch.kernel);
    }
}

/// PoCL 3.1 lets a group's work-items share one copy, so it is no reference here.
#[test]
fn each_work_item_has_its_own_copy_of_a_structure() {
    let source = "typedef struct { int v[2]; } Pair;
        kernel void k(global int* out, Pair p) { int i = get_global_id(0); p.v[i % 2] += i; out[i] = p.v[0] + p.v[1]; }";
    let arguments = vec![Argument::Buffer(0), Argument::Value(ints([10, 20]))];
    let launch = Launch::new("k", [1; 3], [4, 1, 1], arguments);
    let (buffers, _) = ours(
        &compile(source, Language::OpenCl),
        &launch,
        vec![vec![0; 16]],
    );
    assert_eq!(as_ints(&buffers[0]), [30, 31, 32, 33]);
}
