//! A file of each version of the store and of the export, as vcl wrote it.
//!
//! Users hold such files, so these are never remade: a new version adds its own. Those of version 1
//! come from an empty cache folder, PoCL, and these commands:
//!
//! ```sh
//! vcl tune 'y = A * x' A=f32:96x128 x=f32:128 --effort quick
//! vcl tune 'y = A.t() * (A * x)' A=f64:96x128 x=f64:128 --effort quick
//! vcl db export --measurements export-1.json
//! ```

use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Program, Shape, Target, plan, templates};
use vcl_runtime::Device;
use vcl_tuner::{Archive, Database, Entry, Machine, Mode, Policy, Problem, Purpose, Space, Tuner};

use crate::support::{over_matrix, program};

const STORE: &[u8] = include_bytes!("../formats/store-1.sqlite");
const EXPORT: &str = include_str!("../formats/export-1.json");

const GEMV: &str = "y = A * x";
const ATAX: &str = "y = A.t() * (A * x)";
const GEMV_WINNER: &str =
    "template=stream,width=8,lanes=1,row_lanes=1,rows=4,unroll=4,split=0,groups=4";

/// The device that the files were made on.
const TARGET: Target = Target {
    max_group_size: 1024,
    shared_bytes: 512 * 1024,
    ..Target::opencl_cpu(2)
};

const DRIFT: &str = "users' tuned results would no longer be found. A key digests the `Debug` text \
    of a group's body and of the target, and the generator's `VERSION`";

fn read(bytes: &[u8]) -> Archive {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    std::fs::write(&path, bytes).unwrap();
    Archive::from_file(&path).unwrap()
}

fn gemv() -> Program {
    over_matrix(GEMV, Elem::F32, 96, 128)
}

fn atax() -> Program {
    let (matrix, vector) = (Shape::Matrix(96, 128), Shape::Vector(128));
    let operands = [("A", matrix), ("x", vector), ("y", vector)];
    program(
        ATAX,
        &operands.map(|(name, shape)| (name, Elem::F64, shape)),
    )
}

fn space_of<'a>(archive: &'a Archive, entry: &Entry) -> Option<&'a Space> {
    let mut spaces = archive.spaces.iter();
    spaces.find(|space| space.problem.class_key() == entry.key)
}

#[test]
fn the_store_and_the_export_hold_the_same() {
    assert_eq!(read(STORE), read(EXPORT.as_bytes()));
}

#[test]
fn choices_are_read() {
    let choices = read(STORE).choices;
    let device = "opencl pthread-haswell-AMD EPYC (2 units)";
    let expected = Entry {
        device: device.into(),
        machine: format!(
            "{device}, driver Portable Computing Language 3.1+debian, OpenCL 3.0 PoCL 3.1+debian  \
             Linux, None+Asserts, RELOC, SPIR, LLVM 15.0.6, SLEEF, DISTRO, POCL_DEBUG"
        ),
        key: "1fa7041247f5d3c0c6726bdb9a6fa671 2^7 x 2^7 x 2^0, aligned to 4".into(),
        shape: "96x128".into(),
        statements: GEMV.into(),
        elem: "f32".into(),
        choice: GEMV_WINNER.into(),
        microseconds: Some(10.88629411764706),
        made: 1_798_211_242_329,
    };
    assert_eq!((choices.len(), &choices[0]), (5, &expected));
    assert!(choices[1..].iter().all(|entry| entry.statements == ATAX));
    assert_eq!(choices[4].choice, "fusion=resident");
}

#[test]
fn measurements_are_read() {
    let archive = read(STORE);
    let timings = archive
        .spaces
        .iter()
        .map(|space| (&*space.problem.family, space.timed().count()));
    assert_eq!(
        Vec::from_iter(timings),
        [("resident", 4), ("columns", 8), ("rows", 8), ("rows", 8)]
    );

    let space = &archive.spaces[3];
    assert_eq!(space.problem.title(), "y = A * x (f32 96x128)");
    assert_eq!(
        (space.problem.demand.bytes, space.machine.clock),
        (50048.0, 2.445e9)
    );
    let (fastest, microseconds) = space.fastest().unwrap();
    assert_eq!(space.candidates[fastest].profile.to_string(), GEMV_WINNER);
    assert_eq!(microseconds, 10.88629411764706);

    let first = &space.candidates[0];
    let statics = first.compiled.as_ref().unwrap().statics.as_ref().unwrap();
    assert_eq!(first.derived.requested_bytes, 74624.0);
    assert_eq!(statics.features.get("loop.instructions"), Some(47.0));
}

#[test]
fn each_step_still_finds_its_winner_and_its_measurements() {
    let archive = read(STORE);
    let plans = [
        (gemv(), Fusion::Resident),
        (atax(), Fusion::Resident),
        (atax(), Fusion::Split),
    ];
    let steps = plans
        .iter()
        .flat_map(|(program, fusion)| plan(program, &TARGET, *fusion).steps);
    let steps = Vec::from_iter(steps);
    assert_eq!(steps.len(), 4);

    for (step, entry) in steps.iter().zip(&archive.choices) {
        let problem = Problem::of(&step.nest, &TARGET);
        assert_eq!(problem.class_key(), entry.key, "{DRIFT}");
        let settings = entry.choice.parse().unwrap();
        let profile = templates::resolve(&settings, &step.nest, &TARGET).unwrap();
        assert_eq!(profile.to_string(), entry.choice);

        let space = space_of(&archive, entry).unwrap();
        assert_eq!(problem.key(), space.problem.key());
        assert_eq!(space.machine.key(), entry.machine);
        assert_eq!(space.machine.device_key(), entry.device);
    }
}

/// Either verdict must be obeyed, since an estimate would agree with one of them.
#[test]
fn a_program_still_finds_its_fusion() {
    let program = atax();
    for (choice, steps) in [("fusion=resident", 1), ("fusion=split", 2)] {
        let entry = Entry {
            device: Machine::of(Device::host().info()).device_key(),
            choice: choice.into(),
            ..read(STORE).choices.remove(4)
        };
        let tuner = Tuner::with_database(Device::host(), Database::in_memory().unwrap());
        tuner.embed(Archive {
            choices: vec![entry],
            spaces: Vec::new(),
        });
        // SAFETY: it only plans, and runs no kernel.
        let tuner = unsafe { tuner.standing_in_for(Machine::of(Device::host().info()), TARGET) };
        let policy = Policy::new(
            tuner.into(),
            Mode::Predict,
            Default::default(),
            Default::default(),
        );
        let (plan, _) = policy.plan(&program, Purpose::Run).unwrap();
        assert_eq!(plan.steps.len(), steps, "{DRIFT}");
    }
}
