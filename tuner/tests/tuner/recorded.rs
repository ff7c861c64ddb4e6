//! Searches replayed on three whole spaces that an H100 timed.

use vcl_tuner::search::{Score, random_trials};
use vcl_tuner::{Archive, Ranker, Space, Tiers};

fn spaces() -> Vec<Space> {
    Archive::from_json(include_str!("../h100.json"))
        .unwrap()
        .spaces
}

fn scores(ranker: impl Fn(&Space) -> Ranker) -> Vec<Score> {
    let score = |space| Score::of(space, &ranker(space), 16).unwrap();
    spaces().iter().map(score).collect()
}

fn geomean(scores: &[Score], share: impl Fn(&Score) -> f64) -> f64 {
    let logarithms = scores.iter().map(|score| share(score).ln());
    (logarithms.sum::<f64>() / scores.len() as f64).exp()
}

#[test]
fn eight_timings_come_near_the_best_with_no_model() {
    let scores = scores(|_| Ranker::ANALYTIC);
    assert!(geomean(&scores, |score| score.quick) >= 0.97, "{scores:?}");
    let trials: usize = scores.iter().map(|score| score.trials).sum();
    assert!((trials as f64) < spaces().iter().map(random_trials).sum());
}

#[test]
fn the_shipped_model_chooses_well_in_spaces_that_it_never_saw() {
    for tiers in [Tiers::ALL, Tiers::RESOURCE] {
        let shipped = scores(|space| Ranker {
            tiers,
            ..Ranker::for_machine(&space.machine)
        });
        assert!(
            geomean(&shipped, |score| score.predict) >= 0.95,
            "{shipped:?}"
        );
    }
}

#[test]
fn what_the_compilers_report_changes_a_real_choice() {
    let choices = |tiers| {
        let scores = scores(|_| Ranker { model: None, tiers });
        Vec::from_iter(scores.iter().map(|score| score.predict))
    };
    assert_ne!(choices(Tiers::ALL), choices(Tiers::DERIVED));
}
