//! Verifying, timing and remembering candidates on an OpenCL device.

use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use vcl_generator::kernel::routine::{Arg, Size};
use vcl_generator::plan::Fusion;
use vcl_generator::plan::nest::Axis;
use vcl_generator::{Elem, Profile, Program, Routine, Shape, Target, templates};
use vcl_runtime::Device;
use vcl_tuner::{
    Archive, Database, Effort, Event, Explanation, ForcedProfiles, Machine, Mode, Origin, Outcome,
    Policy, Purpose, Sampling, Session, Task, Tuner,
};

use crate::support::{first_nest, opencl, opencl_cpu, over_matrix, program};

/// The length of a vector that is too long to take a shared kernel, and so gets a prediction.
const LARGE: usize = (1 << 20) + 1;

/// A device with an empty store.
struct Bench {
    device: Device,
    target: Target,
    folder: TempDir,
}

impl Bench {
    fn new() -> Option<Self> {
        opencl().map(Self::on)
    }

    fn on(device: Device) -> Self {
        Self {
            target: device.info().target.clone(),
            folder: tempfile::tempdir().unwrap(),
            device,
        }
    }

    fn database(&self) -> Database {
        Database::open(&self.folder.path().join("store")).unwrap()
    }

    /// A tuner, as a new process would have.
    fn tuner(&self) -> Tuner {
        let tuner = Tuner::with_database(self.device.clone(), self.database());
        // SAFETY: the target is the device's own, or a GPU whose kernels any device runs.
        unsafe { tuner.standing_in_for(Machine::of(self.device.info()), self.target.clone()) }
    }

    /// Tries the generic profile alone, and returns how many candidates were tried.
    fn collect_generic(&self, program: &Program, session: &Session<'_>) -> usize {
        let policy = policy(self.tuner(), Mode::Off, None);
        policy
            .collect(program, &generic_alone(), session)
            .unwrap()
            .iter()
            .sum()
    }

    /// What is recorded for the generic profile when it is given `cols` for its columns.
    fn outcome(&self, program: &Program, cols: impl Fn(&Size) -> Size + Sync) -> Outcome {
        let rewrite = |_: &Profile, routine: &mut Routine| change_cols(routine, &cols);
        let mut session = Session::default();
        // SAFETY: the kernels go at most one element past a row, which is inside the guard band.
        unsafe { session.rewrite_with(&rewrite) };
        self.database().clear().unwrap();
        self.collect_generic(program, &session);
        let mut space = self.database().spaces().unwrap().remove(0);
        space.candidates.remove(0).outcome.unwrap()
    }
}

fn generic_alone() -> Sampling {
    Sampling {
        families: Vec::new(),
        compile_only: None,
        thorough: false,
        profiles: 1,
        seed: 0,
        deadline: None,
    }
}

fn policy(tuner: Tuner, mode: Mode, profile: Option<&str>) -> Policy {
    let mut forced = ForcedProfiles::default();
    profile.inspect(|profile| forced.insert(None, None, profile.parse().unwrap()));
    Policy::new(Arc::new(tuner), mode, forced, Default::default())
}

/// The origin and the profile of a program's first nest.
fn chosen(policy: &Policy, program: &Program, purpose: Purpose) -> (Origin, String) {
    let decision = policy.decide(program, purpose).unwrap();
    let choice = decision.nests().next().unwrap().1.unwrap();
    (choice.origin, choice.profile.to_string())
}

fn change_cols(routine: &mut Routine, change: impl Fn(&Size) -> Size) {
    for param in routine
        .kernels
        .iter_mut()
        .flat_map(|kernel| &mut kernel.params)
    {
        if let Arg::Size(cols @ Size::Extent(Axis::Col)) = &param.arg {
            param.arg = Arg::Size(change(cols));
        }
    }
}

#[test]
fn a_candidate_that_does_too_little_or_too_much_is_rejected_and_recorded() {
    let Some(bench) = Bench::new() else { return };
    let programs = [
        over_matrix("x = 2 * x", Elem::F32, 1, LARGE),
        over_matrix("x = x + 1", Elem::I32, 1, 1001),
        over_matrix("y = A * x", Elem::F16, 33, 1001),
        over_matrix("y[0] = sum(log(x))", Elem::F32, 1, 1001),
    ];
    for program in &programs {
        let right = bench.outcome(program, Size::clone);
        assert!(
            matches!(right, Outcome::Timed(_)),
            "{:?}: {right}",
            program.statements
        );
        let half = bench.outcome(program, |cols| cols.div_ceil(2));
        let past_the_end = bench.outcome(program, |cols| cols.plus(1));
        for wrong in [half, past_the_end] {
            assert!(
                matches!(wrong, Outcome::Wrong(_)),
                "{:?}: {wrong}",
                program.statements
            );
        }
    }
}

#[test]
fn a_loops_counter_keeps_scratch_reads_inside_their_arrays() {
    // A CPU with few cores takes this formula in a loop of panels, where a GPU would fuse it.
    let Some(mut bench) = opencl_cpu().map(Bench::on) else {
        return;
    };
    bench.target.units = 2;
    let shape = Shape::of(&[4, 768, 32]);
    let operands = ["Q", "K", "V", "Y"].map(|name| (name, Elem::Bf16, shape));
    let attention = program("Y = row_softmax(Q * K.t()) * V", &operands);
    let sampling = Sampling {
        families: vec![vcl_generator::Family::Matrix],
        ..generic_alone()
    };
    let policy = policy(bench.tuner(), Mode::Off, None);
    policy
        .collect(&attention, &sampling, &Session::default())
        .unwrap();
    let tried = Vec::from_iter(
        bench
            .database()
            .spaces()
            .unwrap()
            .into_iter()
            .flat_map(|space| space.candidates),
    );
    assert!(tried.iter().any(|it| it.template() == "window"));
    assert!(tried.iter().all(|it| !it.failed()), "{tried:?}");
}

#[test]
fn a_gpu_compares_large_outputs_itself() {
    let Some(mut bench) = Bench::new() else {
        return;
    };
    bench.target = Target::opencl_gpu();
    let program = over_matrix("x = 2 * x", Elem::F32, 1, LARGE);
    assert!(matches!(
        bench.outcome(&program, Size::clone),
        Outcome::Timed(_)
    ));
    assert!(matches!(
        bench.outcome(&program, |cols| cols.plus(1)),
        Outcome::Wrong(_)
    ));
}

#[test]
fn a_candidate_that_never_reported_back_is_not_launched_again() {
    let Some(bench) = Bench::new() else { return };
    let program = over_matrix("x = 2 * x", Elem::F32, 1, LARGE);
    let die = |event| {
        assert!(
            !matches!(event, Event::Begin(Task::Launch(_))),
            "the process dies"
        )
    };
    let dies = std::panic::AssertUnwindSafe(|| {
        let mut session = Session::default();
        session.observer = &die;
        bench.collect_generic(&program, &session)
    });
    assert!(std::panic::catch_unwind(dies).is_err());
    let space = bench.database().spaces().unwrap().remove(0);
    assert_eq!(space.candidates[0].outcome, Some(Outcome::Lost));
    assert_eq!(bench.collect_generic(&program, &Session::default()), 0);
}

#[test]
fn choices_come_in_order_and_are_remembered() {
    let Some(bench) = Bench::new() else { return };
    let (target, shape) = (&bench.target, Shape::Vector(LARGE));
    let program = program("x = 2 * x", &[("x", Elem::F32, shape)]);
    let nest = first_nest(&program, target);
    let choose = |tuner, mode, forced| chosen(&policy(tuner, mode, forced), &program, Purpose::Run);
    let (origin, predicted) = choose(bench.tuner(), Mode::Predict, None);
    assert_eq!(origin, Origin::Predicted);
    assert_eq!(bench.database().all_entries().unwrap()[0].choice, predicted);
    assert_eq!(bench.database().counts().unwrap(), (0, 0));

    // The prediction becomes wrong but fast, and must lose its place.
    let rewrite = |profile: &Profile, routine: &mut Routine| {
        if profile.to_string() == predicted {
            change_cols(routine, |cols| cols.div_ceil(8));
        }
    };
    let trials = Mutex::new(0);
    let count =
        |event| *trials.lock().unwrap() += usize::from(matches!(event, Event::Tried { .. }));
    let mut session = Session::default();
    // SAFETY: the rewrite only shortens the rows.
    unsafe { session.rewrite_with(&rewrite) };
    session.observer = &count;
    let tuning = policy(bench.tuner(), Mode::Predict, None);
    let decision = tuning.tune(&program, Effort::Quick, &session).unwrap();
    let explanation = Explanation::of(&decision, tuning.tuner()).unwrap();
    let report = explanation.steps[0].choice.as_ref().unwrap();
    assert!((2..=8).contains(&*trials.lock().unwrap()));
    assert_ne!(report.profile, predicted);
    assert!(
        explanation
            .to_string()
            .contains(&format!("rejected {predicted}: wrong"))
    );

    let tuned = (Origin::Tuned, report.profile.clone());
    assert_eq!(choose(bench.tuner(), Mode::Predict, None), tuned);
    assert_eq!(choose(bench.tuner(), Mode::Full, None), tuned);
    let generic = templates::generic(&nest, target).unwrap().to_string();
    assert_eq!(
        choose(bench.tuner(), Mode::Off, None),
        (Origin::Generic, generic.clone())
    );
    assert_eq!(
        choose(bench.tuner(), Mode::Full, Some(&generic)),
        (Origin::Forced, generic.clone())
    );

    // Embedded results hold under another driver, and with no store.
    let mut export = Archive::of(&bench.database(), false).unwrap();
    export.choices[0].machine = "another driver".into();
    let elsewhere = Tuner::with_database(bench.device.clone(), Database::in_memory().unwrap());
    assert_eq!(elsewhere.embed(export), 1);
    assert_eq!(choose(elsewhere, Mode::Predict, None), tuned);

    // The store's own winner comes before an embedded one, however fast that claims to be.
    let mut export = Archive::of(&bench.database(), false).unwrap();
    (export.choices[0].choice, export.choices[0].microseconds) = (predicted, Some(1e-3));
    let here = bench.tuner();
    assert_eq!(here.embed(export), 1);
    assert_eq!(choose(here, Mode::Predict, None), tuned);
}

#[test]
fn a_stored_winner_that_does_not_fit_is_passed_over() {
    let Some(bench) = Bench::new() else { return };
    let program = over_matrix("x = 2 * x", Elem::F32, 1, LARGE);
    let choose = || {
        chosen(
            &policy(bench.tuner(), Mode::Predict, None),
            &program,
            Purpose::Run,
        )
    };
    let predicted = choose();
    assert_eq!(predicted.0, Origin::Predicted);
    let mut winner = bench.database().all_entries().unwrap().remove(0);
    winner.microseconds = Some(1.0);
    for unfit in ["template=stream,width=3", "template=gone", "nonsense"] {
        (winner.choice, winner.made) = (unfit.into(), winner.made + 1);
        let (choices, spaces) = (vec![winner.clone()], Vec::new());
        assert_eq!(
            bench
                .database()
                .merge(&Archive { choices, spaces })
                .unwrap(),
            (1, 0)
        );
        assert_eq!(choose(), predicted);
    }
}

#[test]
fn rows_stay_resident_unless_they_are_too_few_and_too_long() {
    let folder = tempfile::tempdir().unwrap();
    let database = || Database::open(&folder.path().join("store")).unwrap();
    let is_resident = |rows, cols, mode| {
        let program = over_matrix("x = A.t() * (A * x)", Elem::F32, rows, cols);
        let machine = Machine {
            units: 2.0,
            vector_bytes: 32.0,
            clock: 2.4e9,
            cache_bytes: 32e6,
            ..Machine::of(Device::host().info())
        };
        let tuner = Tuner::with_database(Device::host(), database());
        // SAFETY: it only plans, and runs no kernel.
        let tuner = unsafe { tuner.standing_in_for(machine, Target::opencl_cpu(2)) };
        let (_, fusion) = policy(tuner, mode, None)
            .plan(&program, Purpose::Run)
            .unwrap();
        fusion.unwrap().0 == Fusion::Resident
    };
    assert!(is_resident(20_000, 1024, Mode::Predict));
    assert!(!is_resident(2, 1 << 24, Mode::Predict));
    assert_eq!(database().all_entries().unwrap().len(), 2);
    assert!(is_resident(2, 1 << 24, Mode::Off));
}

#[test]
fn inspecting_stores_nothing_and_a_run_adopts_or_replaces_its_prediction() {
    let Some(bench) = Bench::new() else { return };
    let program = over_matrix("x = 2 * x", Elem::F32, 1, LARGE);
    for (mode, origin) in [
        (Mode::Predict, Origin::Predicted),
        (Mode::Quick, Origin::Tuned),
    ] {
        bench.database().clear().unwrap();
        let policy = policy(bench.tuner(), mode, None);
        let inspected = chosen(&policy, &program, Purpose::Inspect);
        assert_eq!(inspected.0, Origin::Predicted);
        assert_eq!(bench.database().all_entries().unwrap(), []);

        let run = chosen(&policy, &program, Purpose::Run);
        assert_eq!(run.0, origin);
        assert!(mode != Mode::Predict || run == inspected);
        assert_eq!(bench.database().all_entries().unwrap()[0].choice, run.1);
        assert_eq!(chosen(&policy, &program, Purpose::Inspect), run);
    }
}
