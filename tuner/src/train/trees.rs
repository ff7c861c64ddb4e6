//! Fits one ensemble to the errors of the analytic estimate.

use std::collections::{BTreeMap, BTreeSet};

use vcl_generator::templates::estimate::Constants;

use crate::rank::{CandidateView, Stage, Table, is_input};
use crate::{Error, Result, Space, Tiers};

/// Fewer timings than this teach nothing.
pub(super) const MIN_SAMPLES: usize = 32;

/// The timings that have some tiers, with the name of each column.
fn table(spaces: &[&Space], tiers: Tiers, constants: &Constants) -> (Vec<String>, Table) {
    let mut columns = BTreeMap::<String, Vec<f32>>::new();
    let (mut measured, mut predicted, mut ranges) = (Vec::new(), Vec::new(), Vec::new());
    for space in spaces {
        let start = measured.len();
        for (index, time) in space.timed() {
            let candidate = &space.candidates[index];
            if !Tiers::of(candidate).covers(tiers) {
                continue;
            }
            let view = CandidateView::new(space, candidate, tiers, constants);
            for (name, value) in view
                .features()
                .iter()
                .filter(|(name, value)| value.is_finite() && is_input(name))
            {
                let column = columns.entry(name.to_owned()).or_default();
                column.resize(measured.len(), f32::NAN);
                column.push(value as f32);
            }
            measured.push(time.ln());
            predicted.push(view.baseline().ln());
        }
        ranges.push(start..measured.len());
    }
    columns
        .values_mut()
        .for_each(|column| column.resize(measured.len(), f32::NAN));
    columns.retain(|_, column| {
        column
            .iter()
            .any(|value| value.to_bits() != column[0].to_bits())
    });
    ranges.retain(|rows| !rows.is_empty());
    let names = columns.keys().cloned().collect();
    let table = Table {
        columns: columns.into_values().collect(),
        measured,
        predicted,
        spaces: ranges,
    };
    (names, table)
}

/// An ensemble over `tiers`, if most of the timings have them.
pub(super) fn stage(
    spaces: &[&Space],
    tiers: Tiers,
    constants: &Constants,
) -> Result<Option<Stage>> {
    let (names, mut table) = table(spaces, tiers, constants);
    let timed = || {
        let each = spaces.iter();
        each.flat_map(|space| space.timed().map(|(index, _)| &space.candidates[index]))
    };
    let columns = names.len();
    if table.measured.len() < MIN_SAMPLES.max(timed().count() / 2) || columns == 0 {
        return Ok(None);
    }
    if columns > u16::MAX.into() {
        return Err(Error::Failed(format!(
            "the timings have {columns} features, which is too many"
        )));
    }
    let trees = table.boost();
    let templates: BTreeSet<_> = timed().map(|candidate| candidate.template()).collect();
    let templates = templates.into_iter().map(str::to_owned).collect();
    Ok(Some(Stage::new(tiers, templates, names, trees)))
}
