//! Choosing and searching, with no device.

use vcl_tuner::search::{Budget, Replay, Search, finish};
use vcl_tuner::{Outcome, Ranker, Space, Tiers};

use crate::support::{made_up_space, resources};

fn predict(recorded: &Space, tiers: Tiers) -> usize {
    let ranker = Ranker { model: None, tiers };
    let mut evaluator = Replay::new(recorded, tiers, 4);
    let mut space = evaluator.blank();
    let choice =
        Search::new(&mut space, &ranker).predict(&mut evaluator, &Budget::predict(recorded));
    assert_eq!(space.timed().count(), 0);
    choice.unwrap()
}

/// The winner of a quick search, and its trials.
fn tune(recorded: &Space, incumbent: Option<usize>) -> (usize, Vec<usize>) {
    let mut evaluator = Replay::new(recorded, Tiers::ALL, 4);
    let mut space = evaluator.blank();
    let ranker = Ranker::ANALYTIC;
    let mut search = Search::new(&mut space, &ranker);
    incumbent.inspect(|&index| search.try_out(&mut evaluator, index).unwrap());
    search
        .explore(&mut evaluator, &Budget::quick(recorded))
        .unwrap();
    let trials = search.trials;
    (
        finish(&mut space, &mut evaluator, incumbent)
            .unwrap()
            .unwrap(),
        trials,
    )
}

#[test]
fn a_compiled_feature_changes_the_choice() {
    let mut space = made_up_space(|_, _| 10.0);
    let [uncompiled, favourite] = [Tiers::DERIVED, Tiers::ALL].map(|tiers| predict(&space, tiers));
    space.candidates[favourite].compiled = resources(255.0, 800.0);
    assert_ne!(predict(&space, Tiers::ALL), favourite);
    assert_eq!(predict(&space, Tiers::DERIVED), uncompiled);
}

#[test]
fn a_favourite_that_does_not_build_gives_way() {
    let mut space = made_up_space(|_, _| 10.0);
    let favourite = predict(&space, Tiers::ALL);
    space.candidates[favourite].outcome = Some(Outcome::BuildFailed("no".into()));
    assert_ne!(predict(&space, Tiers::ALL), favourite);
}

#[test]
fn a_quick_search_times_eight_and_takes_the_fastest() {
    let space = made_up_space(|_, candidate| 10.0 + candidate.derived.groups.sqrt());
    let (winner, trials) = tune(&space, None);
    assert_eq!(trials.len(), 8);
    assert!(
        trials
            .iter()
            .any(|&trial| space.is_generic(&space.candidates[trial]))
    );
    let time = |index: usize| space.candidates[index].microseconds().unwrap();
    assert!(trials.iter().all(|&trial| time(winner) <= time(trial)));
}

#[test]
fn timings_steer_the_search_where_the_estimate_would_not_go() {
    let plain = made_up_space(|space, candidate| Ranker::ANALYTIC.microseconds(space, candidate));
    let (_, undisturbed) = tune(&plain, None);
    let mut surprising = plain.clone();
    for &index in &undisturbed[..4] {
        surprising.candidates[index].outcome = Some(Outcome::Timed(100.0));
    }
    let (_, steered) = tune(&surprising, None);
    assert_eq!(steered[0], undisturbed[0]);
    assert_ne!(steered, undisturbed);
}

#[test]
fn a_time_of_zero_or_nan_never_wins() {
    let mut space = made_up_space(|_, _| 10.0);
    let (_, trials) = tune(&space, None);
    for (&index, time) in trials.iter().zip([0.0, f64::NAN, -1.0]) {
        space.candidates[index].outcome = Some(Outcome::Timed(time));
        assert_eq!(Outcome::timed(time), Outcome::BadTiming);
    }
    let (winner, _) = tune(&space, Some(trials[0]));
    assert_eq!(space.candidates[winner].microseconds(), Some(10.0));
}

#[test]
fn only_a_near_tie_keeps_the_incumbent() {
    let mut space = made_up_space(|_, _| 10.0);
    for (time, kept) in [(10.05, true), (10.5, false)] {
        space.candidates[7].outcome = Some(Outcome::Timed(time));
        assert_eq!(tune(&space, Some(7)).0 == 7, kept);
    }
}

#[test]
fn the_search_stops_at_the_roofline() {
    let mut space = made_up_space(|space, _| space.problem.demand.bytes / 1e6);
    (space.machine.bandwidth, space.machine.cache_bytes) = (Some(1e12), 1e6);
    assert_eq!(tune(&space, None).1.len(), 1);
}

#[test]
fn a_shortlist_that_all_spills_is_followed_by_another() {
    let mut space = made_up_space(|_, _| 10.0);
    let mut spilling = Vec::new();
    for _ in 0..Budget::predict(&space).shortlist + 1 {
        let favourite = predict(&space, Tiers::ALL);
        assert!(!spilling.contains(&favourite), "{spilling:?}");
        space.candidates[favourite].compiled = resources(255.0, 800.0);
        spilling.push(favourite);
    }
}
