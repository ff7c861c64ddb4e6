//! Writes launches as they come, in every form that was asked for, so that none need be kept.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::SpooledTempFile;
use vcl_features::Format;
use vcl_features::dynamic::Metric;
use vcl_files::Replacement;

use super::plot::Plot;
use super::readable;
use super::report::Row;
use crate::output;
use crate::sweep::{csv_row, printable};

/// The table of transfers comes last, and waits on disk once it has this many bytes.
const TRANSFERS_IN_MEMORY: usize = 1 << 20;

/// The flags that say what to write.
#[derive(clap::Args)]
pub struct OutputArgs {
    /// Write AIWC's two CSV tables: the metrics, then the transfers
    #[arg(long)]
    csv: bool,
    /// Write JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Write to a file: as JSON if its name ends in .json, or else as CSV with one row per launch
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also save each of AIWC's CSV tables in this folder, under AIWC's file names
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Also draw each kernel's main metrics in an SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Readable,
    Aiwc,
    Json,
    /// CSV with a row for each launch and a column for each metric.
    Table,
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|each| each.eq_ignore_ascii_case(extension))
}

impl OutputArgs {
    fn form(&self) -> Form {
        match &self.output {
            _ if self.json => Form::Json,
            _ if self.csv => Form::Aiwc,
            Some(path) if has_extension(path, "json") => Form::Json,
            Some(_) => Form::Table,
            None => Form::Readable,
        }
    }

    pub fn uses_stdout(&self) -> bool {
        self.output.is_none()
    }

    /// Whether a program is going to parse standard output.
    pub fn stdout_is_data(&self) -> bool {
        self.uses_stdout() && self.form() != Form::Readable
    }
}

/// Files take their places only in [`Writer::finish`].
pub struct Writer<'a> {
    args: &'a OutputArgs,
    file: Option<Replacement>,
    plot: Option<(Plot, Replacement)>,
    rows: u64,
    transfers: SpooledTempFile,
    /// For each name that `--save` has used, the next number to try.
    numbers: HashMap<String, u64>,
}

impl<'a> Writer<'a> {
    pub fn new(args: &'a OutputArgs) -> Result<Self> {
        let is_input = |path: &&Path| Format::of(path).is_some() || has_extension(path, "sim");
        if let Some(path) = args.output.as_deref().filter(is_input) {
            anyhow::bail!(
                "{} is the name of an input: choose another for the output",
                printable(path)
            );
        }
        ensure!(
            args.plot
                .as_ref()
                .is_none_or(|path| has_extension(path, "svg")),
            "a plot is drawn as SVG, so the name after --plot must end in .svg"
        );
        let begin = |path: &Option<PathBuf>| {
            let begin = |path| {
                Replacement::begin(path)
                    .with_context(|| format!("cannot write {}", printable(path)))
            };
            path.as_deref().map(begin).transpose()
        };
        let mut transfers = tempfile::spooled_tempfile(TRANSFERS_IN_MEMORY);
        writeln!(transfers, "metric,kernel,count")?;
        Ok(Self {
            args,
            file: begin(&args.output)?,
            plot: begin(&args.plot)?.map(|file| (Plot::default(), file)),
            rows: 0,
            transfers,
            numbers: HashMap::new(),
        })
    }

    pub fn write(&mut self, row: &Row) -> Result<()> {
        let (form, is_first) = (self.args.form(), self.rows == 0);
        self.rows += 1;
        emit(&mut self.file, |out| match form {
            Form::Readable => {
                out.write_all(if is_first { b"" } else { b"\n" })?;
                readable::write(out, row)
            }
            Form::Aiwc => aiwc_table(out, row),
            Form::Json => {
                let entry = serde_json::to_string_pretty(&row.json())?.replace('\n', "\n  ");
                write!(out, "{}\n  {entry}", if is_first { '[' } else { ',' })
            }
            Form::Table if is_first => table_header(out).and_then(|()| table_row(out, row, 1)),
            Form::Table => table_row(out, row, self.rows),
        })?;
        if form == Form::Aiwc || self.args.save.is_some() {
            for (direction, count) in row.transfers() {
                let cells = [
                    &format!("transfer: {direction}"),
                    &row.kernel,
                    &count.to_string(),
                ];
                writeln!(self.transfers, "{}", csv_row(cells))?;
            }
        }
        if let Some((plot, _)) = &mut self.plot {
            plot.add(row);
        }
        self.save(&row.kernel, |out, _| aiwc_table(out, row))
    }

    pub fn finish(mut self) -> Result<()> {
        let (form, is_empty) = (self.args.form(), self.rows == 0);
        emit(&mut self.file, |out| match form {
            Form::Aiwc => copy(out, &mut self.transfers),
            Form::Json => writeln!(out, "{}]", if is_empty { '[' } else { '\n' }),
            Form::Table if is_empty => table_header(out),
            Form::Table | Form::Readable => Ok(()),
        })?;
        self.save("memory_transfers", copy)?;
        if let Some(file) = self.file {
            file.commit().context("cannot write the output")?;
        }
        if let Some((plot, mut file)) = self.plot {
            plot.draw(&mut file)
                .and_then(|()| file.commit())
                .context("cannot write the plot")?;
        }
        Ok(())
    }

    /// Ends a run that failed before any launch. Earlier files stay as they were, and a program that
    /// reads standard output still gets a whole document.
    #[cfg(unix)]
    pub fn abandon(self) -> Result<()> {
        match self.args.form() {
            Form::Json if self.file.is_none() => output::text("[]\n"),
            _ => Ok(()),
        }
    }

    /// With `--save`, writes `aiwc_NAME_N.csv` with the first free `N`.
    fn save(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut dyn Write, &mut SpooledTempFile) -> io::Result<()>,
    ) -> Result<()> {
        let Some(folder) = &self.args.save else {
            return Ok(());
        };
        let name = file_stem(name);
        let number = self.numbers.entry(name.clone()).or_default();
        let save = || {
            fs::create_dir_all(folder)?;
            let mut file = loop {
                let created = File::create_new(folder.join(format!("aiwc_{name}_{number}.csv")));
                *number += 1;
                match created {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    created => break BufWriter::new(created?),
                }
            };
            write(&mut file, &mut self.transfers)?;
            file.flush()
        };
        save().with_context(|| format!("cannot save in {}", printable(folder)))
    }
}

/// A kernel's name, as part of a file's.
pub fn file_stem(kernel: &str) -> String {
    kernel.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn emit(
    file: &mut Option<Replacement>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    match file {
        Some(file) => write(file).context("cannot write the output"),
        None => output::with(write),
    }
}

fn copy(out: &mut dyn Write, transfers: &mut SpooledTempFile) -> io::Result<()> {
    transfers.rewind()?;
    io::copy(transfers, out).map(drop)
}

fn aiwc_table(out: &mut dyn Write, row: &Row) -> io::Result<()> {
    writeln!(out, "metric,category,count")?;
    if row.metrics.is_empty() {
        writeln!(out, "{}", csv_row(["kernel_name", "Meta", &row.kernel]))?;
    }
    for metric in &row.metrics {
        writeln!(
            out,
            "{}",
            csv_row([&metric.name, &metric.category, &metric.text])
        )?;
    }
    let error = |error: &String| writeln!(out, "{}", csv_row(["error", "Meta", error]));
    row.error.as_ref().map_or(Ok(()), error)
}

fn table_header(out: &mut dyn Write) -> io::Result<()> {
    let metrics = Metric::names();
    let names = ["launch"]
        .into_iter()
        .chain(metrics.iter().map(String::as_str));
    writeln!(
        out,
        "{}",
        csv_row(names.chain(["host_to_device", "device_to_host", "error"]))
    )
}

fn table_row(out: &mut dyn Write, row: &Row, position: u64) -> io::Result<()> {
    // The first metric is the kernel's name, which a launch has even if it has no other.
    let mut cells = vec![
        row.launch.unwrap_or(position).to_string(),
        row.kernel.clone(),
    ];
    let numbers = row.metrics.iter().skip(1).map(|metric| metric.value());
    cells.extend(numbers.map(|value| {
        value
            .as_number()
            .map(ToString::to_string)
            .unwrap_or_default()
    }));
    if row.metrics.is_empty() {
        cells.resize(1 + Metric::names().len(), String::new());
    }
    cells.extend(row.transfers().map(|(_, count)| count.to_string()));
    cells.push(row.error.clone().unwrap_or_default());
    writeln!(out, "{}", csv_row(cells))
}
