//! `vcl calibrate`, and judging models on what they have not seen.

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
    let timings = || {
        home.json(&["calibrate", "--db", "store", "--seconds", "4"])["timings"]
            .as_u64()
            .unwrap()
    };
    let first = timings();
    assert!(first > 0 && has_lesson(&home));
    assert!(timings() > first);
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
