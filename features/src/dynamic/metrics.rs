//! AIWC's metrics, worked out from a run's totals.

use std::collections::BTreeMap;
use std::fmt;

use super::number::general;
use super::trace::{HISTORY, Histogram, Totals};

/// What is known about a straight-line run of instructions before it executes.
#[derive(Default)]
pub(super) struct Segment {
    /// Each instruction's opcode, and the lanes of its result.
    pub instructions: Vec<(u32, u32)>,
    pub loads_and_stores: u64,
}

/// One named measurement of a run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Metric {
    /// Its name, which is AIWC's where AIWC has the metric.
    pub name: String,
    /// `Meta`, `Compute`, `Parallelism`, `Memory`, `Control` or `Warp`.
    pub category: &'static str,
    /// What was measured.
    pub value: Value,
}

impl Metric {
    /// The names of every run's metrics, in their order.
    pub fn names() -> Vec<String> {
        let none = metrics("", &Extent::default(), &[], &Totals::default());
        none.into_iter().map(|metric| metric.name).collect()
    }
}

/// A metric's value. It displays as AIWC prints it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// A name.
    Text(String),
    /// An exact count.
    Count(u64),
    /// A mean, ratio or entropy.
    Real {
        /// The value, which is NaN for a ratio to zero.
        value: f64,
        /// The significant digits displayed.
        digits: usize,
    },
}

impl Value {
    /// The value as a number, unless it is text or undefined.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Self::Text(_) => None,
            Self::Count(count) => Some(count as f64),
            Self::Real { value, .. } => value.is_finite().then_some(value),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.pad(text),
            Self::Count(count) => count.fmt(f),
            Self::Real { value, digits } => f.pad(&general(*value, *digits)),
        }
    }
}

impl serde::Serialize for Value {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Text(text) => text.serialize(serializer),
            Self::Count(count) => count.serialize(serializer),
            Self::Real { .. } => self.number().serialize(serializer),
        }
    }
}

/// What the metrics need to know of a launch's grid.
#[derive(Default)]
pub(super) struct Extent {
    pub group_size: u64,
    pub group_size_specified: bool,
    pub groups: u64,
    pub groups_run: u64,
}

/// AIWC's 59 rows in its order, the two that it documents but does not print, and then our own.
pub(super) fn metrics(
    kernel: &str,
    extent: &Extent,
    segments: &[Segment],
    totals: &Totals,
) -> Vec<Metric> {
    let executed = Executed::new(segments, &totals.segments);
    let mut rows = Rows::default();
    rows.section("Meta", 6);
    rows.push("kernel_name", Value::Text(kernel.to_owned()));
    rows.count(
        "work_group_size_specified",
        extent.group_size_specified.into(),
    );
    rows.compute(&executed, totals);
    rows.parallelism(&executed.widths, totals);
    rows.memory(totals, extent.group_size);
    rows.control(totals);
    rows.count("total_branch_sites", totals.branches.executions().len());
    rows.section("Compute", 6);
    rows.count("opcodes_90pc", executed.opcodes.cover90().0);
    rows.section("Meta", 6);
    rows.count("work_groups", extent.groups);
    rows.count("work_groups_run", extent.groups_run);
    rows.warps(totals);
    rows.metrics
}

/// The instructions that ran.
struct Executed {
    /// Executions per opcode.
    opcodes: Histogram,
    /// Lanes per instruction.
    widths: Histogram,
    loads_and_stores: u64,
}

impl Executed {
    fn new(segments: &[Segment], executions: &[u64]) -> Self {
        let mut opcodes = BTreeMap::<u32, u64>::new();
        let mut widths = Histogram::default();
        let mut loads_and_stores = 0;
        for (segment, &times) in segments.iter().zip(executions) {
            loads_and_stores += segment.loads_and_stores * times;
            for &(opcode, lanes) in &segment.instructions {
                *opcodes.entry(opcode).or_default() += times;
                widths.add(lanes.into(), times);
            }
        }
        Self {
            opcodes: opcodes.into_values().collect(),
            widths,
            loads_and_stores,
        }
    }
}

#[derive(Default)]
struct Rows {
    metrics: Vec<Metric>,
    category: &'static str,
    digits: usize,
}

impl Rows {
    fn section(&mut self, category: &'static str, digits: usize) {
        (self.category, self.digits) = (category, digits);
    }

    fn push(&mut self, name: &str, value: Value) {
        self.metrics.push(Metric {
            name: name.to_owned(),
            category: self.category,
            value,
        });
    }

    fn count(&mut self, name: &str, count: u64) {
        self.push(name, Value::Count(count));
    }

    fn real(&mut self, name: &str, value: f64) {
        let digits = self.digits;
        self.push(name, Value::Real { value, digits });
    }

    fn ratio(&mut self, name: &str, numerator: u64, denominator: u64) {
        match denominator {
            0 => self.real(name, f64::NAN),
            _ => self.real(name, numerator as f64 / denominator as f64),
        }
    }

    fn compute(&mut self, executed: &Executed, totals: &Totals) {
        let accesses = executed.loads_and_stores;
        self.section("Compute", 6);
        self.count("opcode", executed.opcodes.len());
        self.count("total_instruction_count", executed.opcodes.sum());
        self.ratio("freedom_to_reorder", totals.before_last_access, accesses);
        self.ratio("resource_pressure", accesses, totals.work_items);
    }

    fn parallelism(&mut self, widths: &Histogram, totals: &Totals) {
        self.section("Parallelism", 6);
        self.count("work_items", totals.work_items);
        self.count("SIMD_operand_sum", widths.sum());
        self.count("total_barriers_hit", totals.barriers);
        for (name, lengths) in [("ITB", &totals.stretches), ("IPT", &totals.lengths)] {
            self.count(&format!("min_{name}"), lengths.min());
            self.count(&format!("max_{name}"), lengths.max());
            self.count(&format!("median_{name}"), lengths.median());
        }
        self.count("min_SIMD_width", widths.min());
        self.count("max_SIMD_width", widths.max());
        self.real("mean_SIMD_width", widths.mean());
        self.real("sd_SIMD_width", widths.deviation());
    }

    fn memory(&mut self, totals: &Totals, group_size: u64) {
        let summary = totals.footprint.summary();
        let ([reads, writes], [read, written]) = (summary.total, summary.unique);
        let addresses = &summary.buckets[0];
        self.section("Memory", 4);
        self.count("num_memory_accesses", reads + writes);
        self.count("total_memory_footprint", addresses.len());
        self.count("unique_reads", read);
        self.count("unique_writes", written);
        self.ratio("unique_read_write_ratio", read, written);
        self.count("total_reads", reads);
        self.count("total_writes", writes);
        self.ratio("rereads", reads, read);
        self.ratio("rewrites", writes, written);
        self.count("memory_footprint_90pc", addresses.cover90().0);
        self.real("global_memory_address_entropy", addresses.entropy());
        for (level, buckets) in summary.buckets.iter().enumerate().skip(1) {
            self.real(&format!("LMAE_{level}"), buckets.entropy());
        }
        for (level, value) in totals.locality.normed(group_size).into_iter().enumerate() {
            self.real(&format!("normed_PSL_{level}"), value);
        }
        for (space, count) in ["global", "local", "constant"].iter().zip(totals.accesses) {
            self.count(&format!("total_{space}_memory_accessed"), count);
        }
    }

    fn warps(&mut self, totals: &Totals) {
        let counts = &totals.warps.counts;
        let [loads, stores, locals, branches] = counts.steps;
        let [loaded, stored, conflicts, divergent] = counts.costs;
        self.section("Warp", 4);
        self.count("global_load_requests", loads);
        self.count("global_load_sectors", loaded);
        self.count("global_store_requests", stores);
        self.count("global_store_sectors", stored);
        self.ratio("sectors_per_request", loaded + stored, loads + stores);
        self.count("local_requests", locals);
        self.count("bank_conflicts", conflicts);
        self.ratio("bank_conflicts_per_request", conflicts, locals);
        self.count("warp_branches", branches);
        self.count("divergent_branches", divergent);
        self.ratio("branch_divergence", divergent, branches);
        self.ratio(
            "mean_active_lanes",
            counts.active_lanes,
            counts.steps.iter().sum(),
        );
        self.ratio(
            "warp_coverage",
            counts.active_lanes,
            counts.active_lanes + counts.missed,
        );
    }

    fn control(&mut self, totals: &Totals) {
        let branches = &totals.branches;
        let (sites, executions) = branches.executions().cover90();
        self.section("Control", 4);
        self.count("unique_branches", sites);
        self.count("branches_90pc", executions);
        self.count("branch_history_size", HISTORY.into());
        self.real("yokota_branch_entropy", branches.yokota_entropy());
        self.real("average_linear_branch_entropy", branches.linear_entropy());
    }
}
