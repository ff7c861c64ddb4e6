//! The three forms of the metrics.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use vcl_features::SCHEMA_VERSION;
use vcl_features::dynamic::{Metric, Run};

use crate::sweep::{csv_row, printable};

const CATEGORIES: [&str; 4] = ["Compute", "Parallelism", "Memory", "Control"];

/// One launch.
pub struct Report {
    pub run: Run,
    /// A generated kernel's statements and profile.
    pub heading: Vec<String>,
    pub host_to_device: u64,
    pub device_to_host: u64,
}

impl Report {
    fn transfers(&self) -> [(&'static str, u64); 2] {
        [
            ("host to device", self.host_to_device),
            ("device to host", self.device_to_host),
        ]
    }
}

pub fn csv(out: &mut dyn Write, reports: &[Report]) -> io::Result<()> {
    reports
        .iter()
        .try_for_each(|report| metrics_table(out, report))?;
    transfers_table(out, reports)
}

fn metrics_table(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    writeln!(out, "metric,category,count")?;
    for Metric {
        name,
        category,
        value,
        ..
    } in &report.run.metrics
    {
        writeln!(out, "{}", csv_row([name, *category, &value.to_string()]))?;
    }
    Ok(())
}

fn transfers_table(out: &mut dyn Write, reports: &[Report]) -> io::Result<()> {
    writeln!(out, "metric,kernel,count")?;
    for report in reports {
        for (direction, count) in report.transfers() {
            let cells = [
                &format!("transfer: {direction}"),
                &report.run.kernel,
                &count.to_string(),
            ];
            writeln!(out, "{}", csv_row(cells))?;
        }
    }
    Ok(())
}

/// Writes `aiwc_KERNEL_N.csv` and `aiwc_memory_transfers_N.csv`, each with the first free `N`.
pub fn save(folder: &Path, reports: &[Report]) -> Result<()> {
    let write = || {
        fs::create_dir_all(folder)?;
        for report in reports {
            metrics_table(&mut new_file(folder, &report.run.kernel)?, report)?;
        }
        transfers_table(&mut new_file(folder, "memory_transfers")?, reports)
    };
    write().with_context(|| format!("cannot save in {}", printable(folder)))
}

fn new_file(folder: &Path, name: &str) -> io::Result<File> {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let mut number = 0;
    loop {
        match File::create_new(folder.join(format!("aiwc_{name}_{number}.csv"))) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            created => return created,
        }
    }
}

pub fn json(out: &mut dyn Write, reports: &[Report]) -> io::Result<()> {
    #[derive(Serialize)]
    struct Entry<'a> {
        schema: u32,
        kernel: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        heading: &'a [String],
        groups: u64,
        groups_run: u64,
        #[serde(serialize_with = "by_name")]
        metrics: &'a [Metric],
        transfers: serde_json::Value,
    }
    let entries = reports.iter().map(|report| Entry {
        schema: SCHEMA_VERSION,
        kernel: &report.run.kernel,
        heading: &report.heading,
        groups: report.run.groups,
        groups_run: report.run.groups_run,
        metrics: &report.run.metrics,
        transfers: serde_json::json!({
            "host_to_device": report.host_to_device,
            "device_to_host": report.device_to_host,
        }),
    });
    serde_json::to_writer_pretty(&mut *out, &entries.collect::<Vec<_>>())?;
    writeln!(out)
}

fn by_name<S: Serializer>(metrics: &[Metric], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(metrics.iter().map(|metric| (&metric.name, &metric.value)))
}

pub fn readable(out: &mut dyn Write, reports: &[Report]) -> io::Result<()> {
    for (index, report) in reports.iter().enumerate() {
        let Run {
            kernel,
            groups,
            groups_run,
            metrics,
            ..
        } = &report.run;
        let gap = if index > 0 { "\n" } else { "" };
        writeln!(
            out,
            "{gap}Kernel {}: ran {groups_run} of {groups} work-groups",
            printable(kernel)
        )?;
        for line in &report.heading {
            writeln!(out, "  {}", printable(line))?;
        }
        for category in CATEGORIES {
            writeln!(out, "\n{category}")?;
            for Metric { name, value, .. } in
                metrics.iter().filter(|metric| metric.category == category)
            {
                writeln!(out, "  {name:<31}{value:>14}  {}", meaning(name))?;
            }
        }
        writeln!(out, "\nTransfers")?;
        for (direction, count) in report.transfers() {
            writeln!(out, "  {direction:<31}{count:>14}  buffers")?;
        }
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
