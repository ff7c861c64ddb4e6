//! A chart that compares kernels: a row of bars for each, and a column for each main metric.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::report::Row;
use crate::sweep::printable;

/// Each column's metric, and the two lines of its heading.
const COLUMNS: [(&str, [&str; 2]); 7] = [
    ("total_instruction_count", ["Instructions", "executed"]),
    ("mean_SIMD_width", ["Lanes", "per result"]),
    ("total_memory_footprint", ["Distinct", "addresses"]),
    (
        "global_memory_address_entropy",
        ["Address", "entropy, bits"],
    ),
    ("sectors_per_request", ["Sectors", "per request"]),
    (
        "bank_conflicts_per_request",
        ["Bank conflicts", "per request"],
    ),
    ("branch_divergence", ["Share of branches", "that diverge"]),
];
/// The most kernels that are drawn, and the most characters of a name.
const MAX_KERNELS: usize = 60;
const MAX_NAME: usize = 32;
/// Sizes in pixels.
const LABEL_WIDTH: usize = 340;
const COLUMN_WIDTH: usize = 130;
const BAR_WIDTH: f64 = 75.0;
const ROW_HEIGHT: usize = 22;
const TOP: usize = 76;

#[derive(Default)]
struct Kernel {
    launches: u64,
    is_sampled: bool,
    /// For each column, the sum over the launches that have a value, and their number.
    sums: [(f64, f64); COLUMNS.len()],
}

impl Kernel {
    fn mean(&self, column: usize) -> Option<f64> {
        let (sum, count) = self.sums[column];
        (count > 0.0).then(|| sum / count)
    }
}

#[derive(Default)]
pub struct Plot(BTreeMap<String, Kernel>);

impl Plot {
    pub fn add(&mut self, row: &Row) {
        if row.metrics.is_empty() {
            return;
        }
        let kernel = self.0.entry(row.kernel.clone()).or_default();
        kernel.launches += 1;
        kernel.is_sampled |= row.groups_run < row.groups;
        for ((name, _), sum) in COLUMNS.iter().zip(&mut kernel.sums) {
            let metric = row.metrics.iter().find(|metric| metric.name == *name);
            if let Some(value) = metric.and_then(|metric| metric.value().as_f64()) {
                *sum = (sum.0 + value, sum.1 + 1.0);
            }
        }
    }

    pub fn draw(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut kernels: Vec<_> = self.0.iter().collect();
        kernels.sort_by(|a, b| b.1.sums[0].0.total_cmp(&a.1.sums[0].0));
        kernels.truncate(MAX_KERNELS);
        let width = LABEL_WIDTH + COLUMN_WIDTH * COLUMNS.len();
        let height = TOP + ROW_HEIGHT * kernels.len() + 8;
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="8" y="20" font-size="15">Means per launch for {} of {} kernels, those that execute most first</text>"#,
            kernels.len(),
            self.0.len()
        )?;
        let baseline = |row: usize| TOP + ROW_HEIGHT * row + 12;
        for (row, (name, kernel)) in kernels.iter().enumerate() {
            let sampled = if kernel.is_sampled { ", sampled" } else { "" };
            let label = format!("{} (×{}{sampled})", escaped(name), kernel.launches);
            writeln!(
                out,
                r#"<text x="{}" y="{}" text-anchor="end">{label}</text>"#,
                LABEL_WIDTH - 12,
                baseline(row)
            )?;
        }
        for (column, (_, heading)) in COLUMNS.iter().enumerate() {
            let x = LABEL_WIDTH + COLUMN_WIDTH * column;
            for (line, y) in heading.iter().zip([TOP - 26, TOP - 11]) {
                writeln!(
                    out,
                    r#"<text x="{x}" y="{y}" font-weight="bold">{line}</text>"#
                )?;
            }
            let means = kernels.iter().map(|(_, kernel)| kernel.mean(column));
            let largest = means.clone().flatten().fold(f64::MIN_POSITIVE, f64::max);
            for (row, mean) in means.enumerate() {
                let (y, length) = (baseline(row), mean.unwrap_or(0.0) / largest * BAR_WIDTH);
                writeln!(
                    out,
                    r#"<rect x="{x}" y="{}" width="{length:.1}" height="15" fill="steelblue"/><text x="{:.1}" y="{y}">{}</text>"#,
                    y - 12,
                    x as f64 + length + 4.0,
                    mean.map_or("none".to_owned(), short)
                )?;
            }
        }
        writeln!(out, "</svg>")
    }
}

/// A number in about three digits, such as `12.5M`.
fn short(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (unit, suffix) = units
        .into_iter()
        .find(|unit| value >= unit.0)
        .unwrap_or((1.0, ""));
    let scale = if value / unit < 10.0 { 100.0 } else { 10.0 };
    format!("{}{suffix}", (value / unit * scale).round() / scale)
}

/// A kernel's name, cut to fit, as XML text.
fn escaped(name: &str) -> String {
    let mut shown: String = printable(name).chars().take(MAX_NAME).collect();
    shown.extend((name.chars().count() > MAX_NAME).then_some('…'));
    crate::output::escaped(&shown)
}
