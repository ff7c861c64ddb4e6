//! Says what decided between the chosen variant and its nearest rivals.

use std::collections::BTreeMap;

use vcl_generator::Family;

use super::text::figure;
use crate::{Candidate, Origin, Ranker, Space, Tiers};

/// The most causes that are named.
const CAUSES: usize = 4;
/// Causes that move the logarithm of the time by less are not named.
const NEGLIGIBLE: f64 = 5e-4;

/// The reasons for choosing the first of `listed`.
pub(super) fn reasons(
    ranker: &Ranker,
    space: &Space,
    listed: &[usize],
    origin: Origin,
) -> Vec<String> {
    let mut listed = listed.iter().map(|&index| &space.candidates[index]);
    let Some(chosen) = listed.next() else {
        return Vec::new();
    };
    let rivals: Vec<_> = listed.filter(|rival| !rival.failed()).collect();
    match origin {
        Origin::Forced => vec!["the profile is forced".to_owned()],
        Origin::Generic if space.problem.family == Family::Panel.name() => {
            vec!["a panel has one profile for its size".to_owned()]
        }
        Origin::Generic => {
            vec!["tuning is off, or the sizes are too small to be worth a prediction".to_owned()]
        }
        Origin::Tuned => timed(space, chosen, rivals.first().copied()),
        Origin::Predicted => predicted(ranker, space, chosen, &rivals),
    }
}

fn timed(space: &Space, chosen: &Candidate, rival: Option<&Candidate>) -> Vec<String> {
    let Some(time) = chosen.microseconds() else {
        return vec!["it won a search of this class of sizes".to_owned()];
    };
    let failed = space.candidates.iter().filter(|each| each.failed()).count();
    let mut reasons = vec![format!(
        "it won among {} variants that were verified and timed; {failed} failed",
        space.timed().count()
    )];
    match rival.and_then(Candidate::microseconds) {
        Some(other) if other < time => reasons.push("a near tie kept the incumbent".to_owned()),
        Some(other) => reasons.push(format!(
            "the runner-up took {:.2} times as long",
            other / time
        )),
        None => {}
    }
    reasons
}

fn predicted(
    ranker: &Ranker,
    space: &Space,
    chosen: &Candidate,
    rivals: &[&Candidate],
) -> Vec<String> {
    let uncompiled = Ranker {
        tiers: Tiers::DERIVED,
        ..ranker.clone()
    };
    let before = |candidate: &Candidate| uncompiled.microseconds(space, candidate);
    let compiled = || {
        rivals
            .iter()
            .copied()
            .filter(|rival| rival.compiled.is_some())
    };
    let leader = compiled().min_by(|a, b| before(a).total_cmp(&before(b)));
    let overtaken = leader.filter(|leader| before(leader) < before(chosen));
    let Some(rival) = overtaken
        .or_else(|| compiled().next())
        .or(rivals.first().copied())
    else {
        return vec!["no other profile fits".to_owned()];
    };
    let [ours, theirs] = [chosen, rival].map(|each| figure(ranker.microseconds(space, each)));
    let opening = match overtaken {
        Some(_) => "compiled features moved it ahead of",
        None => "its nearest rival is",
    };
    let summary = format!(
        "{opening} {} ({ours} against {theirs} µs predicted)",
        rival.profile
    );
    std::iter::once(summary)
        .chain(causes(ranker, space, chosen, rival))
        .collect()
}

/// The features that most favour `chosen` over `rival`, and what the compiler gave each.
fn causes(ranker: &Ranker, space: &Space, chosen: &Candidate, rival: &Candidate) -> Vec<String> {
    let [ours, theirs] = [chosen, rival].map(|candidate| ranker.view(space, candidate).0);
    let mut gains = BTreeMap::<&str, f64>::new();
    for (sign, candidate) in [(-1.0, chosen), (1.0, rival)] {
        for (name, added) in ranker.contributions(space, candidate) {
            *gains.entry(name).or_default() += sign * added;
        }
    }
    let features = [&ours, &theirs].map(|view| view.features());
    let values = |name: &str| {
        let [a, b] = features.each_ref().map(|set| set.get(name));
        (a != b).then(|| [a, b].map(|value| value.map_or("none".to_owned(), figure)))
    };
    let learnt = gains.into_iter().filter_map(|(name, gain)| {
        let [a, b] = values(name)?;
        Some((gain, format!("{name} is {a} against {b}")))
    });
    let estimated = ours.savings(&theirs).map(|(name, [a, b], gain)| {
        (
            gain,
            format!("{name} is {} against {} µs", figure(a), figure(b)),
        )
    });
    let mut causes: Vec<_> = learnt
        .chain(estimated)
        .filter(|(gain, _)| *gain > NEGLIGIBLE)
        .collect();
    causes.sort_by(|a, b| b.0.total_cmp(&a.0));
    causes.truncate(CAUSES);
    let worth =
        |(gain, cause): (f64, String)| format!("{cause}, worth {:.1}%", 100.0 * gain.exp_m1());
    let mut lines: Vec<_> = causes.into_iter().map(worth).collect();
    for name in [
        "resource.registers",
        "resource.spill_store_bytes",
        "resource.resident_groups",
    ] {
        if let Some([a, b]) =
            values(name).filter(|_| !lines.iter().any(|line| line.starts_with(name)))
        {
            lines.push(format!("{name} is {a} against {b}"));
        }
    }
    lines
}
