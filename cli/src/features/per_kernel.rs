//! One row per kernel, with the features that the tuner reads.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use vcl_features::{
    Access, Counts, Format, Kernel, Language, Loop, Module, Nvrtc, Options, Resources, Result,
    SCHEMA_VERSION, Signature,
};

use super::accesses;
use super::cells::{Object, table_line};
use crate::sweep::{Rows, Style, csv_path, csv_row, printable, to_json};

/// The block size that occupancy is worked out for, if nothing else names one.
const USUAL_GROUP_SIZE: u32 = 256;

const RESOURCE_COLUMNS: [&str; 10] = [
    "registers",
    "spill_store_bytes",
    "spill_load_bytes",
    "stack_bytes",
    "shared_bytes",
    "group_size",
    "resident_groups",
    "resident_warps",
    "occupancy",
    "limited_by",
];

/// The table has room for a summary only: each heading, and the counts that it adds up.
const TABLE_COUNTS: [(&str, &[&str]); 8] = [
    ("instructions", &["instructions"]),
    ("flops", &["flops", "matrix_flops"]),
    (
        "global_B",
        &[
            "global_load_bytes",
            "global_store_bytes",
            "constant_load_bytes",
        ],
    ),
    ("local_B", &["local_load_bytes", "local_store_bytes"]),
    ("private_B", &["private_load_bytes", "private_store_bytes"]),
    ("barriers", &["barriers"]),
    ("atomics", &["atomics"]),
    ("branches", &["branches"]),
];
/// Each heading, and the resource under it.
const TABLE_RESOURCES: [(&str, &str); 4] = [
    ("registers", "registers"),
    ("spill_B", "spill_store_bytes"),
    ("shared_B", "shared_bytes"),
    ("occupancy", "occupancy"),
];

/// The launch that occupancy is worked out for.
pub struct Launch {
    pub group_size: Option<u32>,
    pub dynamic_shared_bytes: u64,
}

/// How the rows are written.
pub struct PerKernel {
    pub style: Style,
    /// Present if resources are wanted.
    pub launch: Option<Launch>,
}

#[derive(Serialize)]
struct Row<'a> {
    schema: u32,
    file: Cow<'a, str>,
    kernel: &'a str,
    symbol: &'a str,
    features: Object<u64>,
    loops: &'a [Loop],
    #[serde(skip_serializing_if = "Option::is_none")]
    resources: Option<Object<Value>>,
    /// The kernel's name with its template arguments.
    instance: String,
    access_patterns: Option<Object<u64, String>>,
    accesses: Option<&'a [Access]>,
}

impl Row<'_> {
    /// One resource as text, which is empty if the kernel has none.
    fn resource(&self, name: &str) -> String {
        let mut fields = self.resources.iter().flat_map(|resources| &resources.0);
        match fields.find(|field| field.0 == name) {
            Some((_, Value::String(text))) => text.clone(),
            Some((_, number)) => number.to_string(),
            None => String::new(),
        }
    }
}

impl PerKernel {
    pub fn header(&self) -> String {
        if self.style == Style::Table {
            let counts = TABLE_COUNTS.map(|column| column.0).into_iter();
            let headings = counts.chain(self.table_resources().map(|column| column.0));
            return table_line(
                headings.map(|heading| (heading, heading.to_owned())),
                "kernel",
            );
        }
        let names = features(&Counts::default(), &[])
            .into_iter()
            .map(|feature| feature.0);
        let names = ["file", "kernel", "symbol"]
            .into_iter()
            .chain(names)
            .chain(self.resource_columns());
        let patterns = Access::totals(&[]);
        let names = names.chain(["per_loop", "instance"]).map(str::to_owned);
        csv_row(
            names
                .chain(patterns.into_iter().map(|pattern| pattern.0))
                .chain(["per_access".to_owned()]),
        )
    }

    fn resource_columns(&self) -> impl Iterator<Item = &'static str> {
        self.launch.iter().flat_map(|_| RESOURCE_COLUMNS)
    }

    fn table_resources(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.launch.iter().flat_map(|_| TABLE_RESOURCES)
    }

    pub fn rows(&self, path: &Path, options: &Options) -> Result<Rows> {
        let module = Module::from_file(path, options)?;
        let kernels = &module.kernels;
        let is_cuda = Format::of(path) == Some(Format::Source(Language::Cuda));
        let launch = self
            .launch
            .as_ref()
            .filter(|_| is_cuda && !kernels.is_empty());
        let assembled = launch
            .map(|launch| Assembled::new(path, options, launch))
            .transpose()?;
        let write = |kernel: &Kernel| {
            let row = Row {
                schema: SCHEMA_VERSION,
                file: path.to_string_lossy(),
                kernel: &kernel.name,
                symbol: &kernel.symbol,
                features: Object(features(&kernel.counts(), &kernel.loops)),
                loops: &kernel.loops,
                resources: assembled
                    .as_ref()
                    .and_then(|assembled| assembled.resources(kernel)),
                instance: instance(kernel),
                access_patterns: kernel
                    .accesses
                    .as_deref()
                    .map(|accesses| Object(Access::totals(accesses))),
                accesses: kernel.accesses.as_deref(),
            };
            match self.style {
                Style::Table => self.table(&row, &kernel.counts()),
                Style::Csv => self.csv(&row, path),
                Style::Json => to_json(&row),
            }
        };
        Ok(Rows::about(&module, kernels.iter().map(write).collect()))
    }

    fn csv(&self, row: &Row, path: &Path) -> String {
        let names = [csv_path(path), row.kernel.to_owned(), row.symbol.to_owned()];
        let counts = row.features.0.iter().map(|feature| feature.1.to_string());
        let resources = self.resource_columns().map(|name| row.resource(name));
        let patterns = Access::totals(row.accesses.unwrap_or_default()).into_iter();
        let patterns =
            patterns.map(|(_, count)| row.accesses.map(|_| count.to_string()).unwrap_or_default());
        csv_row(
            names
                .into_iter()
                .chain(counts)
                .chain(resources)
                .chain([to_json(&row.loops), row.instance.clone()])
                .chain(patterns)
                .chain([row
                    .accesses
                    .map(|accesses| to_json(&accesses))
                    .unwrap_or_default()]),
        )
    }

    /// The kernel's line, then one for each loop, under the loop that encloses it.
    fn table(&self, row: &Row, counts: &Counts) -> String {
        let resources = self
            .table_resources()
            .map(|(heading, name)| (heading, row.resource(name)));
        let label = printable(format!("{} ({})", row.instance, row.file));
        let mut lines = vec![table_line(summary(counts).chain(resources), &label)];
        let inside = |parent| {
            (0..row.loops.len())
                .rev()
                .filter(move |&index| row.loops[index].parent == parent)
        };
        let mut pending: Vec<_> = inside(None).collect();
        while let Some(index) = pending.pop() {
            let each = &row.loops[index];
            let trips = each
                .trip_count
                .map_or(String::new(), |trips| format!(", {trips} trips"));
            let label = format!("{}loop{trips}", "  ".repeat(each.depth as usize));
            let blanks = self
                .table_resources()
                .map(|(heading, _)| (heading, String::new()));
            lines.push(table_line(summary(&each.counts).chain(blanks), &label));
            pending.extend(inside(Some(index)));
        }
        lines.extend(accesses::lines(row.accesses.unwrap_or_default()));
        lines.join("\n")
    }
}

fn instance(kernel: &Kernel) -> String {
    let options = cpp_demangle::DemangleOptions::new()
        .no_params()
        .no_return_type();
    let demangled = cpp_demangle::Symbol::new(&kernel.symbol)
        .ok()
        .and_then(|symbol| symbol.demangle(&options).ok());
    demangled
        .filter(|name| name.ends_with('>'))
        .unwrap_or_else(|| kernel.name.clone())
}

/// What `Kernel::features` gives, as whole numbers in the documented order.
fn features(counts: &Counts, loops: &[Loop]) -> Vec<(&'static str, u64)> {
    let depth = loops
        .iter()
        .map(|each| u64::from(each.depth))
        .max()
        .unwrap_or(0);
    counts
        .iter()
        .chain([("loops", loops.len() as u64), ("loop_depth", depth)])
        .collect()
}

fn summary(counts: &Counts) -> impl Iterator<Item = (&'static str, String)> {
    TABLE_COUNTS.into_iter().map(|(heading, names)| {
        let parts = names.iter().filter_map(|name| counts.get(name));
        (heading, parts.fold(0, u64::saturating_add).to_string())
    })
}

/// What NVRTC made of one file.
struct Assembled<'a> {
    options: &'a Options,
    launch: &'a Launch,
    resources: Vec<Resources>,
    signatures: Vec<Signature>,
}

impl<'a> Assembled<'a> {
    fn new(path: &Path, options: &'a Options, launch: &'a Launch) -> Result<Self> {
        let compiled = Nvrtc::load()?.compile_file(path, options)?;
        Ok(Self {
            options,
            launch,
            resources: compiled.resources(),
            signatures: Signature::from_ptx(&compiled.ptx)?,
        })
    }

    /// The two compilers may mangle a name differently, so a unique name is enough of a match.
    fn signature(&self, kernel: &Kernel) -> Option<&Signature> {
        let namesakes: Vec<_> = self
            .signatures
            .iter()
            .filter(|each| each.name == kernel.name)
            .collect();
        match namesakes[..] {
            [only] => Some(only),
            _ => self
                .signatures
                .iter()
                .find(|each| each.symbol == kernel.symbol),
        }
    }

    /// The values of [`RESOURCE_COLUMNS`].
    fn resources(&self, kernel: &Kernel) -> Option<Object<Value>> {
        let signature = self.signature(kernel)?;
        let used = self
            .resources
            .iter()
            .find(|each| each.symbol == signature.symbol)?;
        let bound = signature
            .max_work_group_size
            .and_then(|size| size.try_into().ok());
        let group_size = self.launch.group_size.or(bound).unwrap_or(USUAL_GROUP_SIZE);
        let fit =
            self.options
                .architecture
                .occupancy(used, group_size, self.launch.dynamic_shared_bytes);
        let values = [
            used.registers.into(),
            used.spill_store_bytes.into(),
            used.spill_load_bytes.into(),
            used.stack_bytes.into(),
            used.shared_bytes.into(),
            group_size.into(),
            fit.resident_groups.into(),
            fit.resident_warps.into(),
            ((fit.occupancy * 1e4).round() / 1e4).into(),
            serde_json::json!(fit.limited_by),
        ];
        Some(Object(RESOURCE_COLUMNS.into_iter().zip(values).collect()))
    }
}
