//! The winners in a store and an export of the first release are still used.
//!
//! Users hold such files, so these are never remade. That release wrote them under PoCL, into an
//! empty cache folder, by `vcl tune STATEMENTS OPERANDS --effort quick` for each program of
//! `winners.txt` and then `vcl db export`. Under each program, that file has the winners as they
//! were printed. The tests stand in for the recorded machine, so they hold on any other.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use flate2::read::GzDecoder;
use tempfile::TempDir;
use vcl::inspect::{Known, Outline, Placeholder, Statements};
use vcl::{ArrayType, Device, ElementType, Family, Layout, Tuning, internal};
use vcl_generator::Target;
use vcl_generator::plan::Fusion;
use vcl_tuner::{Archive, Database, Origin, Policy, Purpose, Tuner};

use crate::support::{alone, compiling};

const STORE: &[u8] = include_bytes!("../released/tuning.sqlite.gz");
const EXPORT: &str = include_str!("../released/export.json");
const WINNERS: &str = include_str!("../released/winners.txt");

/// What the recorded machine generated code for.
const TARGET: Target = Target {
    max_group_size: 1024,
    shared_bytes: 1 << 20,
    vector_bytes: 64,
    ..Target::opencl_cpu(2)
};

/// A program, and what won for it.
struct Case {
    line: &'static str,
    outline: Outline,
    fusion: Option<(Fusion, Origin)>,
    profiles: Vec<&'static str>,
}

/// Reads `STATEMENTS @ NAME=TYPE:SHAPE[:col]...`. A value of another form is an `f32` number.
fn outline(line: &str) -> Outline {
    let (text, operands) = line.split_once(" @ ").unwrap();
    let statements = Statements::parse(text).unwrap();
    let value = |name: &str| {
        let mut pairs = operands.split(' ').filter_map(|it| it.split_once('='));
        Some(Vec::from_iter(pairs.find(|it| it.0 == name)?.1.split(':')))
    };
    let values = Vec::from_iter(statements.operands().map(|used| value(used.name)));
    let known = |value: &Option<Vec<&str>>| match value.as_deref() {
        Some([ty, shape, ..]) => Known::Typed(
            ElementType::from_name(ty).unwrap(),
            shape.split('x').map(|it| it.parse().unwrap()).collect(),
        ),
        Some(_) => Known::Typed(ElementType::F32, Vec::new()),
        None => Known::Nothing,
    };
    let types = statements.infer(&Vec::from_iter(values.iter().map(known)), &[]);
    let placeholder = |(value, ty): (&Option<Vec<&str>>, ArrayType)| match value.as_deref() {
        Some([_]) => Placeholder::from(2.0f32),
        Some([.., "col"]) => ArrayType::new(ty.element_type, &ty.shape, Layout::ColMajor).into(),
        _ => ty.into(),
    };
    let placeholders = Vec::from_iter(values.iter().zip(types.unwrap()).map(placeholder));
    statements.outline(&placeholders, &[]).unwrap()
}

fn cases() -> impl Iterator<Item = Case> {
    WINNERS.split("\n\n").map(|paragraph| {
        let mut lines = paragraph.lines().peekable();
        let line = lines.next().unwrap();
        let fusion = lines.next_if(|line| line.starts_with("fusion="));
        Case {
            line,
            outline: outline(line),
            fusion: fusion.map(|choice| match choice {
                "fusion=split" => (Fusion::Split, Origin::Tuned),
                _ => (Fusion::Resident, Origin::Tuned),
            }),
            profiles: lines.collect(),
        }
    })
}

/// A copy of the store.
struct Store(TempDir);

impl Store {
    fn new() -> Self {
        let (folder, mut bytes) = (tempfile::tempdir().unwrap(), Vec::new());
        GzDecoder::new(STORE).read_to_end(&mut bytes).unwrap();
        std::fs::write(folder.path().join("store"), bytes).unwrap();
        Self(folder)
    }

    fn open(&self) -> Database {
        Database::open(&self.0.path().join("store")).unwrap()
    }

    /// A tuner of `device` that takes itself for the recorded machine, and reads `database`.
    fn tuner(&self, device: &Device, database: Database) -> Tuner {
        let machine = self.open().spaces().unwrap().remove(0).machine;
        let tuner = Tuner::with_database(device.runtime().clone(), database);
        // SAFETY: these tests launch no kernel.
        unsafe { tuner.standing_in_for(machine, TARGET) }
    }
}

#[test]
fn the_store_and_the_export_open_whole() {
    let store = Store::new();
    let archive = Archive::of(&store.open(), true).unwrap();
    assert_eq!(archive.choices.len(), 21);
    assert_eq!(archive.choices, Archive::from_json(EXPORT).unwrap().choices);
    assert_eq!(store.open().counts().unwrap(), (18, 138));
    let candidates = archive.spaces.iter().flat_map(|space| &space.candidates);
    let is_whole =
        |it: &&vcl_tuner::Candidate| it.microseconds().is_some() && it.compiled.is_some();
    assert_eq!(candidates.filter(is_whole).count(), 138);
}

/// This needs no device, since it stops short of compiling.
#[test]
fn every_family_and_both_fusions_find_their_winners() {
    let store = Store::new();
    let exported = store.tuner(&Device::host(), Database::in_memory().unwrap());
    assert_eq!(exported.embed(Archive::from_json(EXPORT).unwrap()), 21);
    for tuner in [store.tuner(&Device::host(), store.open()), exported] {
        let tuner = Arc::new(tuner);
        let policy = Policy::new(
            tuner.clone(),
            Tuning::Predict,
            Default::default(),
            Default::default(),
        );
        let mut families = BTreeSet::new();
        for case in cases() {
            let program = internal::bound(&case.outline);
            let (plan, fusion) = policy.plan(program, Purpose::Inspect).unwrap();
            assert_eq!(fusion, case.fusion, "{}", case.line);
            let mut found = Vec::new();
            for step in &plan.steps {
                families.insert(step.nest.body.family());
                let stored = tuner.stored(&step.nest, &TARGET).into_iter().next();
                let tuned = stored.filter(|(_, origin)| *origin == Origin::Tuned);
                found.push(tuned.map_or("none".into(), |(profile, _)| profile.to_string()));
            }
            assert_eq!(found, case.profiles, "{}", case.line);
        }
        // A scalar statement has one profile, and is never tuned.
        let tuned = [
            Family::Vector,
            Family::Matrix,
            Family::Reduction,
            Family::Rows,
            Family::Columns,
            Family::Resident,
            Family::Product,
        ];
        assert_eq!(families, BTreeSet::from(tuned));
    }
}

#[test]
fn a_device_compiles_the_winners_of_the_store_and_of_the_export() {
    alone(|| {
        for device in compiling().filter(|device| device.backend() == vcl::Backend::OpenCl) {
            let store = Store::new();
            device.set_tuning(Tuning::Predict);
            let check = || {
                for case in cases() {
                    let kernels = case.outline.kernels(device).unwrap();
                    let headings = kernels.source().lines();
                    let profiles = headings.filter_map(|line| line.get(line.find("template=")?..));
                    assert_eq!(Vec::from_iter(profiles), case.profiles, "{}", case.line);
                }
            };
            internal::set_tuner(device, store.tuner(device, store.open()));
            check();
            internal::set_tuner(device, store.tuner(device, Database::in_memory().unwrap()));
            assert_eq!(device.import_tuning(EXPORT).unwrap(), 21);
            check();
        }
    });
}
