//! Models and their files.

use std::sync::Arc;

use vcl_generator::templates::estimate::Constants;
use vcl_tuner::rank::{Model, Node, Stage};
use vcl_tuner::{Ranker, Space, Tiers};

use crate::support::made_up_space;

/// A stage that adds `below` if `feature` is under 40, and 0 otherwise.
fn stump(template: &str, tiers: Tiers, feature: &str, below: f32, children: [u16; 3]) -> Stage {
    let node = |value, split| Node { value, split };
    let tree = vec![
        node(0.0, Some((0, 40.0, children))),
        node(below, None),
        node(0.0, None),
    ];
    Stage::new(
        tiers,
        vec![template.to_owned()],
        vec![feature.to_owned()],
        vec![tree],
    )
}

fn model(space: &Space, children: [u16; 3]) -> Model {
    let template = space.candidates[1].template();
    Model {
        machine: space.machine.clone(),
        constants: Constants::BUILT_IN,
        stages: vec![
            stump(template, Tiers::ALL, "static.loops", 3.0, children),
            stump(
                template,
                Tiers::RESOURCE,
                "resource.registers",
                1.0,
                children,
            ),
            stump(template, Tiers::DERIVED, "param.width", -1.0, children),
        ],
    }
}

#[test]
fn a_candidate_is_judged_by_the_richest_stage_whose_tiers_it_has() {
    let space = made_up_space(|_, _| 1.0);
    let ranker = Ranker {
        model: Some(Arc::new(
            Model::from_bytes(&model(&space, [1, 2, 2]).to_bytes()).unwrap(),
        )),
        tiers: Tiers::ALL,
    };
    let correction = |candidate: &_| {
        let [learnt, analytic] =
            [&ranker, &Ranker::ANALYTIC].map(|each| each.microseconds(&space, candidate));
        (learnt / analytic).ln()
    };
    let mut candidate = space.candidates[1].clone();
    assert!((correction(&candidate) - 1.0).abs() < 1e-9);
    assert_eq!(
        ranker.contributions(&space, &candidate),
        [("resource.registers", 1.0)]
    );
    candidate.compiled = None;
    assert!((correction(&candidate) + 1.0).abs() < 1e-9);
    // A stage that reads parameters says nothing of another template. One that reads none does.
    candidate.profile.template = Some("unseen".to_owned());
    assert_eq!(correction(&candidate), 0.0);
    candidate.compiled = space.candidates[1].compiled.clone();
    assert!((correction(&candidate) - 1.0).abs() < 1e-9);
}

#[test]
fn a_model_of_another_schema_or_a_damaged_one_is_refused() {
    let space = made_up_space(|_, _| 1.0);
    let bytes = model(&space, [1, 2, 2]).to_bytes();
    let refusal = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err().to_string();
    for version in 0..3 {
        let mut other = bytes.clone();
        other["vcl model\n".len() + version] += 1;
        assert!(refusal(&other).contains("feature schema"));
    }
    for length in 0..bytes.len() {
        refusal(&bytes[..length]);
    }
    for children in [[0, 2, 2], [1, 2, 3]] {
        assert!(refusal(&model(&space, children).to_bytes()).contains("damaged"));
    }
}
