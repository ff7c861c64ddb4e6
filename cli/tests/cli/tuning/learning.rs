//! `vcl calibrate`, `vcl train`, and judging models on what they have not seen.

use super::*;

fn has_lesson(home: &Home) -> bool {
    let store = fs::read(home.path("store")).unwrap();
    store
        .windows(b"lessons".len())
        .any(|word| word == b"lessons")
}

#[test]
fn calibrating_is_stored_goes_on_and_is_cleared() {
    let Some(home) = Home::with_opencl() else {
        return;
    };
    // A slow machine may spend all of a short budget on compiling.
    let more_than = |known: u64| {
        let attempt = |seconds| {
            let args = ["calibrate", "--db", "store", "--json", "--seconds", seconds];
            let output = home.command(&args).output().unwrap();
            let report: Value = serde_json::from_slice(&output.stdout).ok()?;
            report["timings"].as_u64().filter(|&count| count > known)
        };
        let found = ["4", "30", "240"].into_iter().find_map(attempt);
        found.expect("nothing more was timed")
    };
    let first = more_than(0);
    assert!(has_lesson(&home));
    more_than(first);
    home.stdout(&["db", "clear", "--db", "store"]);
    assert!(!has_lesson(&home));
    assert!(
        home.refusal(&["calibrate", "--device", "host"], 1)
            .contains("the host has no profiles")
    );
}

#[test]
fn a_family_or_a_device_is_judged_by_a_model_of_the_others() {
    let home = home_with_recordings(36);
    let judge =
        |flags: &[&str]| home.json(&[&["train", "--evaluate", "--least", "8"], flags].concat());
    let families = judge(&["--leave-out", "family"]);
    assert_eq!(families[0]["spaces"].as_array().unwrap().len(), 3);

    // With its one device left out, the store has nothing to fit to.
    let refusal = home.refusal(
        &[
            "train",
            "--evaluate",
            "--least",
            "8",
            "--leave-out",
            "device",
        ],
        1,
    );
    assert!(refusal.contains("at least 32 timings"), "{refusal}");
    let other = fs::read_to_string(home.path("h100.json"))
        .unwrap()
        .replace("\"cuda\"", "\"opencl\"");
    fs::write(home.path("other.json"), other).unwrap();
    home.stdout(&["train", "--out", "fitted.model"]);
    let device = judge(&[
        "--leave-out",
        "device",
        "--test",
        "other.json",
        "--model",
        "fitted.model",
    ]);
    assert!(device[0]["device"].as_str().unwrap().starts_with("opencl"));
    assert_eq!(device[0]["rankers"][2], "model, not calibrated");
}

#[test]
fn a_trained_model_is_put_to_use_until_its_schema_differs() {
    let home = home_with_recordings(12);
    let trained = home.json(&["train"]);
    assert_eq!(trained[0]["timings"], 36);
    let path = trained[0]["path"].as_str().unwrap();
    let mut model = fs::read(path).unwrap();
    let read = vcl_tuner::rank::Model::from_bytes(&model).unwrap();
    assert_eq!(read.stages.len(), 2);

    if !has_opencl() {
        return;
    }
    model["vcl model\n".len()] += 1;
    fs::write(path, model).unwrap();
    let explain = home.command(&[&["explain"], &UPDATE[..]].concat()).output();
    let (_, warnings) = succeeded(explain.unwrap());
    assert!(warnings.contains("feature schema"), "{warnings}");
}

#[test]
fn a_refitted_model_keeps_the_constants_that_training_lists() {
    let home = home_with_recordings(12);
    let trained = home.json(&["train", "--refit"]);
    let model = fs::read(trained[0]["path"].as_str().unwrap()).unwrap();
    let model = vcl_tuner::rank::Model::from_bytes(&model).unwrap();
    let kept = vcl_tuner::train::changes(&model.constants);
    let listed = trained[0]["constants"].as_array().unwrap();
    assert!(!kept.is_empty() && kept.len() == listed.len());
    for (kept, listed) in kept.iter().zip(listed) {
        assert_eq!(listed["name"], kept.name);
        assert_eq!(listed["fitted"], kept.fitted);
    }
}
