//! What a device's own timings add to a shipped model.

use vcl_generator::{Elem, Target};
use vcl_tuner::rank::{Ceilings, Lesson, Model};
use vcl_tuner::search::Score;
use vcl_tuner::{Outcome, Ranker, Space};

use crate::support::{made_up_space, over_matrix, untimed_space};

/// Some of a space, on a GPU that is like the model's but for taking twice as long in groups of over 64 lanes.
fn on_another_gpu(text: &str, rows: usize, cols: usize) -> Space {
    let mut space = untimed_space(&over_matrix(text, Elem::F32, rows, cols), Target::cuda(90));
    space.candidates = space.candidates.into_iter().step_by(3).collect();
    let shipped = Ranker::for_machine(&space.machine);
    for index in 0..space.candidates.len() {
        let candidate = &space.candidates[index];
        let slowdown = if candidate.derived.group_size > 64.0 {
            2.0
        } else {
            1.0
        };
        space.candidates[index].outcome = Some(Outcome::Timed(
            slowdown * shipped.microseconds(&space, candidate),
        ));
    }
    space
}

#[test]
fn timings_of_some_statements_improve_the_choice_for_another() {
    let timed = [
        ("y = A * x", 2000, 3000),
        ("x = A.t() * y", 9000, 1000),
        ("y[0] = sum(A)", 3000, 3000),
    ];
    let timed = timed.map(|(text, rows, cols)| on_another_gpu(text, rows, cols));
    let unseen = on_another_gpu("y = row_max(abs(A))", 5000, 4000);
    let shipped = Ranker::for_machine(&unseen.machine);
    let model = shipped.model.as_deref().unwrap();
    let lesson = Lesson::fit(model, &timed.each_ref(), Ceilings::default());
    let share = |mut model: Model, is_taught: bool| {
        if is_taught {
            lesson.teach(&mut model);
        }
        let ranker = Ranker {
            model: Some(model.into()),
            ..Ranker::ANALYTIC
        };
        Score::of(&unseen, &ranker, 1).unwrap().predict
    };
    let [before, after] = [false, true].map(|is_taught| share(model.clone(), is_taught));
    assert!(before < 0.7 && after > 0.85, "{before} became {after}");

    let mut other = model.clone();
    other.machine.name.push('2');
    assert_eq!(share(other, true), before);
}

#[test]
fn timings_that_are_only_noise_teach_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    let noisy = |rows| {
        let mut space = on_another_gpu("y = A * x", rows, 3000);
        space.candidates = random.choose_multiple(space.candidates, 5);
        let shipped = Ranker::for_machine(&space.machine);
        for index in 0..space.candidates.len() {
            let time = shipped.microseconds(&space, &space.candidates[index]);
            space.candidates[index].outcome = Some(Outcome::Timed(time * (1.0 + random.f64())));
        }
        space
    };
    let spaces = Vec::from_iter((2000..14_000).step_by(1000).map(noisy));
    let shipped = Ranker::for_machine(&spaces[0].machine).model.unwrap();
    let mut taught = Model::clone(&shipped);
    Lesson::fit(&shipped, &Vec::from_iter(&spaces), Ceilings::default()).teach(&mut taught);
    assert!(taught.to_bytes() == shipped.to_bytes());
}

#[test]
fn ceilings_fill_in_only_what_a_driver_does_not_tell() {
    let space = made_up_space(|space, _| space.problem.demand.bytes / 5e5);
    let ceilings = Ceilings::of(&[&space]);
    assert_eq!(
        (ceilings.bandwidth.map(f64::round), ceilings.flops),
        (Some(5e11), None)
    );
    let mut machine = space.machine.clone();
    ceilings.describe(&mut machine);
    assert_eq!(machine.hardware().bytes_per_microsecond.round(), 5e5);
    machine.bandwidth = Some(7e11);
    let slow = Ceilings {
        flops: Some(1e12),
        ..ceilings
    };
    slow.describe(&mut machine);
    assert_eq!(machine.bandwidth, Some(7e11));
    assert!(machine.clock < space.machine.clock / 10.0);
}
