//! The report for people to read.

use std::io::{self, Write};

use super::report::{Measurement, Row};
use crate::sweep::printable;

const CATEGORIES: [&str; 5] = ["Compute", "Parallelism", "Memory", "Control", "Warp"];

pub fn write(out: &mut dyn Write, row: &Row) -> io::Result<()> {
    let Row {
        groups, groups_run, ..
    } = row;
    write!(out, "Kernel {}", printable(&row.kernel))?;
    if let Some(launch) = row.launch {
        write!(out, ", launch {launch}")?;
    }
    if row.metrics.is_empty() {
        writeln!(out, ": not characterized")?;
    } else {
        let mark = if groups_run < groups {
            ", as a sample"
        } else {
            ""
        };
        writeln!(out, ": ran {groups_run} of {groups} work-groups{mark}")?;
    }
    for line in row.error.iter().flat_map(|error| error.lines()) {
        writeln!(out, "  {}", printable(line))?;
    }
    for line in &row.heading {
        writeln!(out, "  {}", printable(line))?;
    }
    for category in CATEGORIES.iter().filter(|_| !row.metrics.is_empty()) {
        writeln!(out, "\n{category}")?;
        for Measurement { name, text, .. } in row
            .metrics
            .iter()
            .filter(|metric| metric.category == *category)
        {
            writeln!(out, "  {name:<31}{text:>14}  {}", meaning(name))?;
        }
    }
    writeln!(out, "\nTransfers")?;
    for (direction, count) in row.transfers() {
        writeln!(out, "  {direction:<31}{count:>14}  buffers")?;
    }
    Ok(())
}

fn meaning(metric: &str) -> String {
    let family = metric.rsplit_once('_').unwrap_or_default();
    let text = match (metric, family) {
        (_, ("LMAE", bits)) => return format!("bits, among blocks of 2^{bits} bytes"),
        (_, ("normed_PSL", bits)) => {
            return format!("spread of simultaneous accesses over blocks of 2^{bits} bytes");
        }
        (_, (_, "ITB")) => "instructions between barriers",
        (_, (_, "IPT")) => "instructions per work-item",
        (_, (_, "width")) => "lanes per result",
        (_, (_, "accessed" | "accesses")) | ("total_reads" | "total_writes", _) => "accesses",
        (_, (_, "requests")) => "accesses by a whole warp",
        (_, (_, "sectors")) => "sectors of 32 bytes",
        ("sectors_per_request", _) => "4 if a warp's words are contiguous, 32 if scattered",
        ("bank_conflicts" | "bank_conflicts_per_request", _) => "extra passes over the 32 banks",
        ("warp_branches", _) => "branches by a whole warp",
        ("divergent_branches", _) => "those whose lanes went different ways",
        ("branch_divergence", _) => "their share",
        ("mean_active_lanes", _) => "of 32, in a request or a branch",
        ("warp_coverage", _) => "share of the accesses and branches that these cover",
        ("opcode", _) => "distinct opcodes",
        ("opcodes_90pc", _) => "opcodes that cover 90% of the instructions",
        ("total_instruction_count", _) => "instructions",
        ("freedom_to_reorder", _) => "instructions from one load or store to the next",
        ("resource_pressure", _) => "loads and stores per work-item",
        ("work_items", _) => "work-items that ran",
        ("SIMD_operand_sum", _) => "lanes in all results",
        ("total_barriers_hit", _) => "barriers, summed over work-items",
        ("total_memory_footprint" | "unique_reads" | "unique_writes", _) => "distinct addresses",
        ("unique_read_write_ratio", _) => "addresses read per address written",
        ("rereads" | "rewrites", _) => "accesses per address",
        ("memory_footprint_90pc", _) => "addresses that cover 90% of the accesses",
        ("global_memory_address_entropy", _) => "bits, among addresses",
        ("unique_branches", _) => "sites that cover 90% of the branches",
        ("branches_90pc", _) => "executions of those sites",
        ("total_branch_sites", _) => "sites that ran",
        ("branch_history_size", _) => "outcomes in a window",
        ("yokota_branch_entropy", _) => "bits, summed over distinct windows",
        ("average_linear_branch_entropy", _) => "0 if one-sided, 1 if evenly split",
        _ => "",
    };
    text.to_owned()
}
