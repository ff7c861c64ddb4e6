//! Works out how long the nests that run aside may overlap those after them.

use super::draft::Draft;
use super::steps::Timing;

/// Has each nest wait for those aside if it touches what they write, or writes what they touch. Gives,
/// for each nest, the last that may still be running beside it.
pub(super) fn settle(drafts: &mut [Draft]) -> Vec<usize> {
    let (mut ends, mut running) = (Vec::from_iter(0..drafts.len()), Vec::<usize>::new());
    for index in 0..drafts.len() {
        let own = &drafts[index];
        if own.timing == Timing::Aside {
            running.push(index);
        } else if running.iter().any(|&other| conflict(own, &drafts[other])) {
            drafts[index].timing = Timing::AfterAside;
            running.clear();
        }
        running.iter().for_each(|&other| ends[other] = index);
    }
    ends
}

fn conflict(a: &Draft, b: &Draft) -> bool {
    let disturbs = |writer: &Draft, other: &Draft| {
        let mut written = writer
            .body
            .stores
            .iter()
            .map(|store| writer.accesses[store.array].view);
        written.any(|view| other.accesses.iter().any(|it| it.view.may_overlap(&view)))
    };
    disturbs(a, b) || disturbs(b, a)
}
