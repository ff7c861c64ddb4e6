//! A solve as one web page that needs nothing else.

use std::io::{self, Write};

use super::summary::Summary;
use crate::output::escaped;

const STYLE: &str = "\
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; overflow-wrap: anywhere; }
th, td { text-align: left; vertical-align: top; padding: 0.15rem 1rem 0.15rem 0; }
figure { margin: 1.5rem 0; }";

/// The plotting area, in the chart's own units.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 740.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 354.0;
/// A long history is cut into this many runs, each drawn by its least and its greatest residual.
const MOST_RUNS: usize = 1000;
const MOST_TICKS: usize = 10;

pub fn write(out: &mut dyn Write, matrix: &str, summary: &Summary<'_>) -> io::Result<()> {
    let name = escaped(&vcl_syntax::abbreviate(matrix, 200));
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>vcl solve {name}</title><style>{STYLE}</style></head>
<body><h1>vcl solve <code>{name}</code></h1><table>"#
    )?;
    for (label, text) in summary.lines() {
        writeln!(out, "<tr><th>{label}</th><td>{}</td></tr>", escaped(&text))?;
    }
    writeln!(out, "</table><figure>")?;
    plot(out, summary)?;
    writeln!(
        out,
        "<figcaption>The line is the method's own estimate of the residual. The dot is the true residual of the \
         solution, and the dashes are the tolerance. A residual of zero is drawn at the bottom.</figcaption>\
         </figure></body></html>"
    )
}

/// The iterations and residuals to draw, in order.
fn thinned(history: &[f64]) -> Vec<(usize, f64)> {
    let finite = Vec::from_iter(
        history
            .iter()
            .copied()
            .enumerate()
            .filter(|point| point.1.is_finite()),
    );
    let by_residual = |a: &&(usize, f64), b: &&(usize, f64)| a.1.total_cmp(&b.1);
    let runs = finite.chunks(finite.len().div_ceil(MOST_RUNS).max(1));
    let extremes = runs.flat_map(|run| {
        [
            run.iter().min_by(by_residual),
            run.iter().max_by(by_residual),
        ]
    });
    let mut points = Vec::from_iter(
        extremes
            .chain([finite.first(), finite.last()])
            .flatten()
            .copied(),
    );
    points.sort_by_key(|point| point.0);
    points.dedup_by_key(|point| point.0);
    points
}

/// The least of 1, 2, 5, 10, 20 and so on that cuts a span into few enough parts.
fn tick_step(span: usize) -> usize {
    let mut steps = (0..).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
    steps
        .find(|step| span.div_ceil(*step) <= MOST_TICKS)
        .expect("steps grow without end")
}

fn plot(out: &mut dyn Write, summary: &Summary<'_>) -> io::Result<()> {
    let points = thinned(&summary.report.history);
    let shown = points
        .iter()
        .map(|point| point.1)
        .chain([summary.residual, summary.tolerance]);
    let decades = shown.map(f64::log10).filter(|decade| decade.is_finite());
    let low = decades.clone().fold(-1.0, f64::min).floor();
    let high = decades.fold(0.0, f64::max).ceil();
    let last = summary
        .iterations
        .max(points.last().map_or(0, |point| point.0))
        .max(1);
    let x = |iteration: usize| LEFT + (RIGHT - LEFT) * iteration as f64 / last as f64;
    let y =
        |decade: f64| BOTTOM - (BOTTOM - TOP) * (decade.max(low).min(high) - low) / (high - low);

    writeln!(
        out,
        r#"<svg viewBox="0 0 770 400" role="img" aria-label="The residual at each iteration" font-size="12" fill="currentColor" text-anchor="middle">
<text x="{}" y="394">Iteration</text><text transform="translate(14 {}) rotate(-90)">Residual, relative to the right side</text>"#,
        LEFT.midpoint(RIGHT),
        TOP.midpoint(BOTTOM)
    )?;
    for decade in (low as i32..=high as i32)
        .rev()
        .step_by(tick_step((high - low) as usize))
    {
        let (at, label) = (y(decade.into()), LEFT - 8.0);
        writeln!(
            out,
            r##"<path d="M{LEFT} {at:.1}H{RIGHT}" stroke="#8884"/><text x="{label}" y="{at:.1}" dy="4" text-anchor="end">1e{decade}</text>"##
        )?;
    }
    for iteration in (0..=last).step_by(tick_step(last)) {
        let (at, label) = (x(iteration), BOTTOM + 18.0);
        writeln!(
            out,
            r##"<path d="M{at:.1} {TOP}V{BOTTOM}" stroke="#8884"/><text x="{at:.1}" y="{label}">{iteration}</text>"##
        )?;
    }
    let line = points
        .iter()
        .map(|&(iteration, residual)| format!("{:.1},{:.1}", x(iteration), y(residual.log10())));
    writeln!(
        out,
        r##"<path d="M{LEFT} {:.1}H{RIGHT}" stroke="currentColor" stroke-dasharray="6 4"/>
<polyline points="{}" fill="none" stroke="#2a78c9" stroke-width="1.5"/>
<circle cx="{:.1}" cy="{:.1}" r="4" fill="#d9560b"/></svg>"##,
        y(summary.tolerance.log10()),
        Vec::from_iter(line).join(" "),
        x(summary.iterations),
        y(summary.residual.log10())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_history_keeps_its_ends_and_its_spikes() {
        let mut history = vec![0.5; 100_000];
        (history[777], history[5000], history[6000]) = (1e3, f64::NAN, 1e-9);
        let points = thinned(&history);
        assert!(
            points.len() <= 2 * MOST_RUNS + 2 && points.iter().all(|point| point.1.is_finite())
        );
        for point in [(0, 0.5), (777, 1e3), (6000, 1e-9), (99_999, 0.5)] {
            assert!(points.contains(&point), "{point:?}");
        }
    }
}
