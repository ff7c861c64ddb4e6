//! Searches replayed on eight whole spaces that an H100 timed, of every family.

use std::sync::LazyLock;

use flate2::read::GzDecoder;
use vcl_tuner::search::{Score, random_trials};
use vcl_tuner::{Archive, Ranker, Space, Tiers};

pub static SPACES: LazyLock<Vec<Space>> = LazyLock::new(|| {
    let export = GzDecoder::new(&include_bytes!("../h100.json.gz")[..]);
    let export = std::io::read_to_string(export).unwrap();
    Archive::from_json(&export).unwrap().spaces
});

fn scores(ranker: impl Fn(&Space) -> Ranker) -> Vec<Score> {
    let score = |space| Score::of(space, &ranker(space), 16).unwrap();
    SPACES.iter().map(score).collect()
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
    assert!((trials as f64) < SPACES.iter().map(random_trials).sum());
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
