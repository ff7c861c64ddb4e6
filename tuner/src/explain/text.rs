//! An explanation as text for a terminal.

use std::fmt::{self, Display, Formatter};

use super::pattern::PatternReport;
use super::report::{ChoiceReport, Explanation, StepReport, VariantReport};
use crate::Origin;

/// Variants in a table. The JSON and the page have them all.
const ROWS: usize = 10;

/// The features that tables show, with their headings.
pub(super) const COLUMNS: [(&str, &str); 8] = [
    ("groups", "derived.groups"),
    ("waves", "grid.waves"),
    ("in flight", "derived.bytes_in_flight"),
    ("registers", "resource.registers"),
    ("spilled", "resource.spill_store_bytes"),
    ("per unit", "resource.resident_groups"),
    ("PTX loop", "resource.loop.instructions"),
    ("LLVM loop", "static.loop.instructions"),
];

/// A number to three or four digits.
pub(super) fn figure(value: f64) -> String {
    match value.abs() {
        size if size.fract() == 0.0 || size >= 1000.0 => format!("{value:.0}"),
        10.0.. => format!("{value:.1}"),
        0.1.. => format!("{value:.2}"),
        _ => format!("{value:.1e}"),
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Forced => "forced",
            Self::Tuned => "tuned",
            Self::Predicted => "predicted",
            Self::Generic => "generic",
        })
    }
}

impl Explanation {
    /// The device, the ranker and the plan, a line each.
    pub(super) fn summary(&self) -> Vec<String> {
        let count = self.steps.len();
        let steps = format!("{count} step{}", if count == 1 { "" } else { "s" });
        let plan = match self.fusion {
            Some((fusion, origin)) => format!("plan: {steps}, {fusion} ({origin})"),
            None => format!("plan: {steps}"),
        };
        let ranker = self
            .ranker
            .as_ref()
            .map(|ranker| format!("ranked by: {ranker}"));
        let lines = [Some(format!("device: {}", self.device)), ranker, Some(plan)];
        lines.into_iter().flatten().collect()
    }
}

/// A sparse matrix's format, and the features that chose it.
fn pattern_summary(pattern: &PatternReport) -> [String; 3] {
    let PatternReport {
        format,
        entries,
        longest_row,
        bandwidth,
        block,
        ..
    } = pattern;
    let [rows, cols] = pattern.shape;
    let [mean, variation, reuse, fill, sliced, diagonal] = [
        pattern.mean_row,
        pattern.row_variation,
        pattern.column_reuse,
        pattern.fill,
        pattern.sliced_fill,
        pattern.diagonal_fill,
    ]
    .map(figure);
    [
        format!(
            "matrix: {rows}x{cols} with {entries} entries; rows of {mean} on average and {longest_row} at most, varying by {variation}"
        ),
        format!(
            "structure: bandwidth {bandwidth}, blocks of {block}, {reuse} entries for each sector of columns; {sliced} values for each entry if sliced, {diagonal} by diagonals"
        ),
        format!("format: {format}; {fill} values for each entry"),
    ]
}

impl StepReport {
    /// Its sizes, why it is not fused, and its choice, a line each.
    pub(super) fn summary(&self) -> Vec<String> {
        let Self {
            family,
            elem,
            shape,
            bytes,
            flops,
            ..
        } = self;
        let mut lines = vec![format!(
            "{family}, {elem} {shape}: {bytes} bytes, {flops} operations"
        )];
        lines.extend(
            self.unfused
                .map(|reason| format!("a step of its own: {reason}")),
        );
        lines.extend(
            self.loops
                .iter()
                .map(|head| format!("repeated by `{head}`")),
        );
        lines.extend(self.pattern.iter().flat_map(pattern_summary));
        if let Some(choice) = &self.choice {
            lines.push(format!("{}: {}", choice.origin, choice.profile));
            lines.extend(choice.microseconds.map(|time| {
                let [bytes, flops] = [bytes, flops].map(|amount| figure(amount / time / 1e3));
                format!(
                    "measured: {} µs, {bytes} GB/s, {flops} GFLOP/s",
                    figure(time)
                )
            }));
        }
        lines
    }
}

impl ChoiceReport {
    /// The columns that some variant has.
    pub(super) fn columns(&self) -> Vec<(&'static str, &'static str)> {
        let has = |name| {
            self.variants
                .iter()
                .any(|each| each.features.get(name).is_some())
        };
        COLUMNS.into_iter().filter(|(_, name)| has(name)).collect()
    }
}

impl VariantReport {
    /// The predicted and measured times, then the features of `columns`.
    pub(super) fn numbers(&self, columns: &[(&str, &str)]) -> Vec<Option<f64>> {
        let features = columns.iter().map(|(_, name)| self.features.get(name));
        let times = [Some(self.predicted_microseconds), self.microseconds];
        times.into_iter().chain(features).collect()
    }
}

fn table(choice: &ChoiceReport, f: &mut Formatter<'_>) -> fmt::Result {
    let columns = choice.columns();
    let headings = ["predicted µs", "measured µs"].into_iter();
    let headings: Vec<_> = headings
        .chain(columns.iter().map(|column| column.0))
        .collect();
    let mut row = |mark, cells: Vec<String>, profile: &str| {
        write!(f, "  {mark}")?;
        for (cell, heading) in cells.iter().zip(&headings) {
            write!(
                f,
                " {cell:>width$} ",
                width = heading.chars().count().max(7)
            )?;
        }
        writeln!(f, " {profile}")
    };
    row(
        ' ',
        headings.iter().map(ToString::to_string).collect(),
        "profile",
    )?;
    let (failed, sound): (Vec<_>, Vec<_>) = choice
        .variants
        .iter()
        .partition(|each| each.failure.is_some());
    for variant in sound.iter().take(ROWS) {
        let cell = |number: Option<f64>| number.map_or("-".to_owned(), figure);
        let cells = variant.numbers(&columns).into_iter().map(cell).collect();
        row(
            if variant.profile == choice.profile {
                '*'
            } else {
                ' '
            },
            cells,
            &variant.profile,
        )?;
    }
    writeln!(
        f,
        "    {} of {} profiles shown",
        sound.len().min(ROWS),
        choice.profiles
    )?;
    for variant in failed.iter().take(ROWS) {
        let failure = variant.failure.as_deref().unwrap_or_default();
        writeln!(f, "    rejected {}: {failure}", variant.profile)?;
    }
    Ok(())
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.summary()
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        for (number, step) in (1..).zip(&self.steps) {
            writeln!(f, "\nstep {number}: {}", step.statements)?;
            step.summary()
                .iter()
                .try_for_each(|line| writeln!(f, "  {line}"))?;
            if let Some(choice) = &step.choice {
                choice
                    .reasons
                    .iter()
                    .try_for_each(|line| writeln!(f, "    - {line}"))?;
                writeln!(f)?;
                table(choice, f)?;
            }
        }
        Ok(())
    }
}
