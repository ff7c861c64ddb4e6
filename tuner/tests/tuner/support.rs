//! Programs, spaces and devices for the tests.

use std::io::Write;
use std::sync::Arc;

use vcl_generator::bind::{Operand, bind};
use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Nest, Program, Shape, Storage, Target, View, templates};
use vcl_runtime::{Backend, Device};
use vcl_tuner::{Candidate, Compiled, Machine, Outcome, Problem, Space, Tier};

/// Binds `text` to dense operands.
pub fn program(text: &str, operands: &[(&str, Elem, Shape)]) -> Program {
    let tree = vcl_syntax::parse(text, vcl_syntax::Origin::Text).unwrap();
    let views = tree.operands.iter().enumerate().map(|(index, used)| {
        let &(_, elem, shape) = operands.iter().find(|each| each.0 == used.name).unwrap();
        Operand::View(View::dense(Storage::Operand(index), elem, shape))
    });
    bind(&tree, &views.collect::<Vec<_>>(), &[], &[]).unwrap()
}

pub fn first_nest(program: &Program, target: &Target) -> Nest {
    vcl_generator::plan(program, target, Fusion::Resident)
        .steps
        .remove(0)
        .nest
}

/// `text` over a matrix `A`, a vector `x` for its columns and a vector `y` for its rows.
pub fn over_matrix(text: &str, elem: Elem, rows: usize, cols: usize) -> Program {
    let [a, x, y] = [
        Shape::Matrix(rows, cols),
        Shape::Vector(cols),
        Shape::Vector(rows),
    ];
    program(text, &[("A", elem, a), ("x", elem, x), ("y", elem, y)])
}

/// The first OpenCL device, with a cache folder that is the tests' own.
pub fn opencl() -> Option<Device> {
    or_skip(Device::open("opencl").map_err(|error| error.to_string()))
}

/// The same for the first OpenCL device that is a CPU.
pub fn opencl_cpu() -> Option<Device> {
    let is_wanted =
        |device: &Device| device.info().backend == Backend::OpenCl && device.info().target.is_cpu();
    let found = Device::list().devices.into_iter().find(is_wanted);
    or_skip(found.ok_or("no OpenCL device is a CPU".into()))
}

fn or_skip(found: Result<Device, String>) -> Option<Device> {
    if std::env::var_os("VCL_CACHE_DIR").is_none() {
        vcl_runtime::set_cache_dir(std::env::current_exe().unwrap().with_file_name("vcl-cache"));
    }
    let skip = |error: &_| {
        let required = std::env::var("VCL_REQUIRE").unwrap_or_default();
        assert!(!required.contains("opencl"), "{error}");
        // The test harness hides what `eprintln!` writes in a test that passes.
        let _ = writeln!(std::io::stderr(), "skipping opencl: {error}");
    };
    found.inspect_err(skip).ok()
}

/// The resource tier of a kernel with this many registers and spilled bytes.
pub fn resources(registers: f64, spilled: f64) -> Option<Arc<Compiled>> {
    let features = [("registers", registers), ("spill_store_bytes", spilled)];
    Some(Arc::new(Compiled {
        statics: None,
        resources: Some(Tier {
            features: features.into_iter().collect(),
            seconds: 0.1,
        }),
    }))
}

/// The space of `y = A * x` on a made-up GPU, where each candidate takes what `time` says.
pub fn made_up_space(time: impl Fn(&Space, &Candidate) -> f64) -> Space {
    let program = over_matrix("y = A * x", Elem::F32, 3072, 2048);
    let mut space = untimed_space(&program, Target::cuda(90));
    for index in 0..space.candidates.len() {
        let time = time(&space, &space.candidates[index]);
        space.candidates[index].outcome = Some(Outcome::Timed(time));
    }
    space
}

/// The space of a program's first step on a made-up device.
pub fn untimed_space(program: &Program, target: Target) -> Space {
    let nest = first_nest(program, &target);
    let candidate = |profile: &vcl_generator::Profile| Candidate {
        profile: profile.to_string().parse().unwrap(),
        derived: templates::workload(profile, &nest, &target).unwrap(),
        compiled: resources(32.0, 0.0),
        outcome: None,
    };
    Space {
        machine: Machine {
            cpu: target.is_cpu(),
            units: target.units as f64,
            vector_bytes: target.vector_bytes as f64,
            bandwidth: None,
            ..Machine::of(Device::host().info())
        },
        problem: Problem::of(&nest, &target),
        candidates: templates::space(&nest, &target)
            .iter()
            .map(candidate)
            .collect(),
    }
}
