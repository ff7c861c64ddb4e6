//! What the shipped ranker knows of CPUs' memory, with no device.

use vcl_generator::{Elem, Program, Shape, Target};
use vcl_tuner::{Candidate, Ranker};

use crate::support::{over_matrix, program, untimed_space};

fn favourite(program: &Program) -> Candidate {
    let space = untimed_space(program, Target::opencl_cpu(2));
    let ranker = Ranker::for_machine(&space.machine);
    let time = |candidate: &Candidate| ranker.microseconds(&space, candidate);
    let candidates = space.candidates.iter();
    let best = candidates.min_by(|a, b| time(a).total_cmp(&time(b)));
    best.unwrap().clone()
}

#[test]
fn rows_that_share_a_page_are_read_one_at_a_time() {
    let rows = |cols| {
        let program = over_matrix("y = A * x", Elem::F32, 6_000_000 / cols, cols);
        let params = favourite(&program).profile.params;
        params.into_iter().find(|(key, _)| key == "rows").unwrap().1
    };
    assert_eq!(rows(200), 1);
    assert!(rows(20_000) > 1);
}

#[test]
fn a_crossing_stream_is_tiled_when_its_lines_would_not_last() {
    let template = |side| {
        let operands = ["A", "B", "C"].map(|name| (name, Elem::F32, Shape::Matrix(side, side)));
        let favourite = favourite(&program("C = A + B.t()", &operands));
        favourite.template().to_owned()
    };
    assert_eq!([301, 2048].map(template), ["stream", "transpose"]);
}
