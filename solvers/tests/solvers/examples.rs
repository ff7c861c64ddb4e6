//! Runs the example, which checks its own answer.

#[path = "../../examples/cantilever.rs"]
#[allow(dead_code, reason = "only the example calls its `main`")]
mod cantilever;

use crate::support::quick_devices;

#[test]
fn the_beam_bends_as_theory_says_in_few_iterations_and_is_drawn() {
    for device in quick_devices() {
        let picture = tempfile::NamedTempFile::new().unwrap();
        assert!(cantilever::run(device, 10, picture.path()).unwrap() <= 30);
        let svg = std::fs::read_to_string(picture).unwrap();
        assert_eq!(svg.matches("<polygon").count(), 1600);
        assert!(svg.ends_with("</svg>\n") && !svg.contains("NaN"));
    }
}
