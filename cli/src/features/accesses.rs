//! A kernel's loads and stores, as lines of the table.

use vcl_features::{Access, Pattern, Stride};

use crate::sweep::printable;

/// A line for each access. Copies that an unrolled loop has left share one.
pub fn lines(accesses: &[Access]) -> Vec<String> {
    let mut lines: Vec<(String, usize)> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for line in accesses.iter().map(describe) {
        let position = *positions.entry(line.clone()).or_insert(lines.len());
        match lines.get_mut(position) {
            Some((_, copies)) => *copies += 1,
            None => lines.push((line, 1)),
        }
    }
    let write = |(line, copies)| match copies {
        1 => format!("    {line}"),
        _ => format!("    {line} ({copies} times)"),
    };
    lines.into_iter().map(write).collect()
}

fn describe(access: &Access) -> String {
    let place = match (&access.file, access.line) {
        (Some(file), Some(line)) => format!("{}:{line}: ", printable(file)),
        _ => String::new(),
    };
    let what = format!("{:?} {:?}", access.space, access.operation).to_lowercase();
    let trips = access
        .across_trips
        .map(|trips| format!(", {} across trips", stride(trips)));
    format!(
        "{place}{what} of {} B, {} across work-items{}",
        access.bytes,
        stride(access.across_items),
        trips.unwrap_or_default()
    )
}

fn stride(stride: Stride) -> String {
    let piecewise = if stride.piecewise { "piecewise " } else { "" };
    match stride.bytes {
        Some(bytes) if stride.pattern == Pattern::Constant => {
            format!("{piecewise}constant ({bytes} B)")
        }
        _ => format!("{piecewise}{}", stride.pattern.name()),
    }
}
