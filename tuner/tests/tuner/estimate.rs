//! What the estimate depends on, and that records and models of vcl 0.1.0 still rank as they did.

use std::collections::BTreeSet;

use vcl_generator::{Elem, Shape, Target, Workload, templates};
use vcl_tuner::rank::Model;
use vcl_tuner::{Ranker, Space};

use crate::recorded::SPACES;
use crate::support::{first_nest, over_matrix, program, untimed_space};

/// Spaces that between them hold every tunable template of vcl 0.1.0.
fn spaces() -> Vec<Space> {
    let square = |text, elem| {
        let operands = ["A", "B", "C"].map(|name| (name, elem, Shape::Matrix(2100, 2100)));
        program(text, &operands)
    };
    let programs = [
        over_matrix("y = A * x", Elem::F32, 3000, 2048),
        square("C = A + B.t()", Elem::F32),
        square("C = A * B", Elem::F32),
        square("C = A * B.t()", Elem::F16),
    ];
    let on_both = |program| {
        [Target::cuda(90), Target::opencl_cpu(2)].map(|target| untimed_space(program, target))
    };
    let spaces = Vec::from_iter(programs.iter().flat_map(on_both));
    let candidates = spaces.iter().flat_map(|space| &space.candidates);
    let seen = BTreeSet::from_iter(candidates.map(|candidate| candidate.template()));
    let released = [
        "mma",
        "panels",
        "resident",
        "simt",
        "stream",
        "transpose",
        "wgmma",
    ];
    assert!(released.iter().all(|name| seen.contains(name)), "{seen:?}");
    spaces
}

#[test]
fn neither_the_estimate_nor_a_shipped_model_reads_a_name_or_a_parameter() {
    for mut space in spaces() {
        space.problem.generic.clear();
        let shipped = Ranker::for_machine(&space.machine);
        let mut renamed = space.clone();
        renamed.problem.family = "new".to_owned();
        for candidate in space.candidates.iter().step_by(5) {
            let mut unknown = candidate.clone();
            unknown.profile = "template=new,knob=3".parse().unwrap();
            for ranker in [&Ranker::ANALYTIC, &shipped] {
                let time = ranker.microseconds(&space, candidate);
                assert!(time > 0.0);
                assert_eq!(
                    ranker.microseconds(&renamed, &unknown),
                    time,
                    "{}",
                    candidate.profile
                );
            }
        }
    }
}

#[test]
fn a_workload_is_read_back_whole_from_a_record_of_either_age() {
    for space in spaces() {
        let mut record = serde_json::to_value(&space).unwrap();
        let read = |record| serde_json::from_value::<Space>(record).unwrap();
        assert!(read(record.clone()) == space, "{}", space.problem.title());
        for candidate in record["candidates"].as_array_mut().unwrap() {
            let workload = candidate["derived"].as_object_mut().unwrap();
            for added in ["main_kernel", "streams", "tile", "pipeline"] {
                workload.remove(added).unwrap();
            }
        }
        for (old, new) in read(record).candidates.iter().zip(&space.candidates) {
            // That release never narrowed a tile, so its records imply the profile's own sides.
            let mut new = new.clone();
            if let (Some(tile), "wgmma") = (&mut new.derived.tile, old.template()) {
                let (_, cols) = old
                    .profile
                    .params
                    .iter()
                    .find(|(key, _)| key == "tile_cols")
                    .unwrap();
                tile.sides[1] = *cols as f64;
            }
            assert_eq!(*old, new);
        }
    }
}

#[test]
fn an_old_record_has_the_workloads_that_templates_give_today() {
    let recorded = SPACES.iter().find(|space| space.problem.is_product());
    let operands = [("A", 2304, 1280), ("B", 2816, 1280), ("C", 2304, 2816)];
    let operands = operands.map(|(name, rows, cols)| (name, Elem::F16, Shape::Matrix(rows, cols)));
    let target = Target::cuda(90);
    let nest = first_nest(&program("C = abs(A * B.t())", &operands), &target);
    for candidate in &recorded.unwrap().candidates {
        let profile = templates::resolve(&candidate.profile, &nest, &target).unwrap();
        let (old, new) = (
            &candidate.derived,
            templates::workload(&profile, &nest, &target).unwrap(),
        );
        if profile.template != "wgmma" {
            assert_eq!(*old, new, "{profile}");
        }
        // `wgmma` has since come to stage results and narrow tiles. These are what such a record lacks.
        let filled = |it: &Workload| {
            (
                it.main_kernel,
                it.streams,
                it.pipeline,
                it.tile
                    .map(|it| (it.sides[0], it.depth, it.splits, it.cluster)),
            )
        };
        assert_eq!(filled(old), filled(&new), "{profile}");
    }
}

/// Users' models were trained to correct the estimate of vcl 0.1.0, on its features. This is that
/// release's model with the first 12 trees of each stage, and the times are those that it predicts.
#[test]
fn a_model_of_the_first_release_predicts_what_it_did() {
    let model = Model::from_bytes(include_bytes!("../formats/model-2.bin")).unwrap();
    let ranker = Ranker {
        model: Some(model.into()),
        ..Ranker::ANALYTIC
    };
    let geomean = |space: &Space| {
        let each = space.candidates.iter();
        let logarithms = each.map(|candidate| ranker.microseconds(space, candidate).ln());
        (logarithms.sum::<f64>() / space.candidates.len() as f64).exp()
    };
    let times = Vec::from_iter(SPACES.iter().map(|space| format!("{:.3}", geomean(space))));
    assert_eq!(
        times.join(" "),
        "41.065 28.262 40.915 45.342 32.280 87.492 6.620 4.483"
    );
}
