//! What a trace has measured, as a table and as a file for Perfetto.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use vcl_files::Replacement;
use vcl_syntax::abbreviate;

use super::steps::{Step, Subject};
use crate::{Error, Result};

/// The file has the first so many runs of steps, and as many preparations. The table has all.
const MAX_SPANS: usize = 500_000;
/// The characters of a row's statements that the table shows.
const SHOWN_CHARACTERS: usize = 80;

/// The time of one statement, or of several that run as one kernel.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StatementTime {
    /// The statements, as they were written.
    pub text: String,
    /// The file and the line of the first, or of the call that parsed it. Those that vcl runs for itself have none.
    pub line: Option<(&'static str, u32)>,
    /// The id of the device.
    pub device: String,
    /// How often it ran. In a loop, each trip counts.
    pub calls: u64,
    /// The device's time for all those calls.
    pub time: Duration,
    /// What they would take at the device's peak bandwidth or arithmetic, whichever binds.
    pub roofline: Duration,
}

impl StatementTime {
    /// Its speed, as a share of the roofline's. Operands that stay in a cache can take it past 1.
    pub fn roofline_share(&self) -> f64 {
        self.roofline
            .div_duration_f64(self.time.max(Duration::from_nanos(1)))
    }
}

/// The planning and compiling of one program.
#[derive(Clone, Debug)]
pub(super) struct Preparation {
    pub line: Option<(&'static str, u32)>,
    pub start: Instant,
    pub taken: Duration,
}

/// What a [`Trace`](crate::Trace) has measured. It prints as a table, the longest first.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    rows: HashMap<Subject, StatementTime>,
    runs: Vec<(Arc<Step>, Instant, Duration)>,
    preparations: Vec<Preparation>,
    /// How many there were in all, and their time.
    prepared: (u64, Duration),
}

fn place(line: Option<(&str, u32)>) -> String {
    line.map_or_else(|| "vcl".to_owned(), |(file, line)| format!("{file}:{line}"))
}

impl Timings {
    pub(super) fn add_run(&mut self, step: Arc<Step>, start: Instant, taken: Duration) {
        let Subject { text, line, device } = &step.subject;
        let row = self
            .rows
            .entry(step.subject.clone())
            .or_insert_with(|| StatementTime {
                text: text.clone(),
                line: *line,
                device: device.clone(),
                calls: 0,
                time: Duration::ZERO,
                roofline: Duration::ZERO,
            });
        row.calls += u64::from(step.is_first);
        row.time += taken;
        row.roofline += Duration::try_from_secs_f64(step.roofline).unwrap_or_default();
        if self.runs.len() < MAX_SPANS {
            self.runs.push((step, start, taken));
        }
    }

    pub(super) fn add_preparation(&mut self, preparation: Preparation) {
        self.prepared = (self.prepared.0 + 1, self.prepared.1 + preparation.taken);
        if self.preparations.len() < MAX_SPANS {
            self.preparations.push(preparation);
        }
    }

    /// The rows of the table, the longest first.
    pub fn statements(&self) -> Vec<StatementTime> {
        let mut rows = Vec::from_iter(self.rows.values().cloned());
        rows.sort_by_key(|row| (Reverse(row.time), row.line));
        rows
    }

    /// The host's time for planning programs, and for compiling or loading their kernels.
    pub fn compiling(&self) -> Duration {
        self.prepared.1
    }

    /// Writes a timeline in Chrome's trace format, which Perfetto opens. It has a track for each device
    /// and one for compiling, with up to 500,000 spans of each kind.
    pub fn write_trace(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let written = Replacement::begin(path).and_then(|file| {
            let mut out = BufWriter::new(file);
            self.write_events(&mut out)?;
            out.into_inner()?.commit()
        });
        written.map_err(|error| Error::File(format!("cannot write {}: {error}", path.display())))
    }

    fn write_events(&self, out: &mut impl Write) -> std::io::Result<()> {
        let starts = self.runs.iter().map(|run| run.1);
        let origin = starts
            .chain(self.preparations.iter().map(|it| it.start))
            .min();
        let microseconds = |time: Duration| time.as_nanos() as f64 / 1e3;
        let span = |track: usize, name: &str, start: Instant, taken, args| {
            let start = microseconds(start - origin.unwrap_or(start));
            json!({"ph": "X", "pid": 1, "tid": track, "name": name, "ts": start, "dur": microseconds(taken), "args": args})
        };
        let mut tracks = Vec::from_iter(self.rows.keys().map(|subject| subject.device.as_str()));
        tracks.sort_unstable();
        tracks.dedup();
        tracks.push("planning and compiling");
        let names = (1..).zip(&tracks).map(|(track, name): (usize, _)| {
            json!({"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": {"name": name}})
        });
        let runs = self.runs.iter().map(|(step, start, taken)| {
            let Subject { text, line, device } = &step.subject;
            let args = json!({"line": place(*line), "kernel": step.kernel, "roofline_us": 1e6 * step.roofline});
            let track = tracks.iter().position(|name| name == device).expect("each run has a row");
            span(track + 1, text, *start, *taken, args)
        });
        let preparations = self.preparations.iter();
        let preparations = preparations
            .map(|it| span(tracks.len(), &place(it.line), it.start, it.taken, json!({})));
        out.write_all(b"{\"traceEvents\": [")?;
        for (nth, event) in names.chain(runs).chain(preparations).enumerate() {
            write!(out, "{}\n{event}", if nth == 0 { "" } else { "," })?;
        }
        out.write_all(b"\n]}\n")
    }
}

impl fmt::Display for Timings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.statements();
        let total: Duration = rows.iter().map(|row| row.time).sum();
        let places = Vec::from_iter(rows.iter().map(|row| place(row.line)));
        let width = places
            .iter()
            .map(|place| place.chars().count())
            .fold(4, usize::max);
        let devices = rows.iter().map(|row| row.device.len()).fold(6, usize::max);
        writeln!(
            f,
            "  total ms  share     calls    µs each  roofline  {:devices$}  {:width$}  statements",
            "device", "line"
        )?;
        for (row, place) in rows.iter().zip(places) {
            writeln!(
                f,
                "{:10.3} {:5.1}% {:9} {:10.1} {:8.0}%  {:devices$}  {place:width$}  {}",
                1e3 * row.time.as_secs_f64(),
                100.0
                    * row
                        .time
                        .div_duration_f64(total.max(Duration::from_nanos(1))),
                row.calls,
                1e6 * row.time.as_secs_f64() / row.calls.max(1) as f64,
                100.0 * row.roofline_share(),
                row.device,
                abbreviate(&row.text, SHOWN_CHARACTERS),
            )?;
        }
        let (programs, compiling) = (self.prepared.0, 1e3 * self.compiling().as_secs_f64());
        writeln!(f, "{:10.3} in all", 1e3 * total.as_secs_f64())?;
        write!(
            f,
            "{compiling:10.3} on the host, to plan and compile {programs} {}",
            if programs == 1 { "program" } else { "programs" }
        )
    }
}
