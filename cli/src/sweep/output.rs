//! Writes rows as they come, as a table, CSV or a JSON list.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use vcl_features::Format;
use vcl_files::Replacement;

/// The characters that make a spreadsheet read a cell as a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// How rows are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Table,
    Csv,
    Json,
}

/// A file is replaced only by [`Output::finish`], and only if some input could be read. So a run
/// that is killed, or fails outright, leaves the last run's output as it was.
pub struct Output {
    /// `None` for standard output.
    file: Option<Replacement>,
    style: Style,
    header: String,
    has_begun: bool,
    has_rows: bool,
}

impl Output {
    pub fn new(path: Option<&Path>, style: Style, header: String) -> Result<Self> {
        if let Some(path) = path.filter(|path| Format::of(path).is_some()) {
            bail!(
                "{} is the name of a kernel file: choose another for the output",
                printable(path)
            );
        }
        let begin = |path| {
            Replacement::begin(path).with_context(|| format!("cannot write {}", printable(path)))
        };
        Ok(Self {
            file: path.map(begin).transpose()?,
            style,
            header,
            has_begun: false,
            has_rows: false,
        })
    }

    fn put(&mut self, text: &str) -> io::Result<()> {
        match &mut self.file {
            Some(file) => file.write_all(text.as_bytes()),
            None => io::stdout().write_all(text.as_bytes()),
        }
    }

    pub fn write(&mut self, rows: &[String]) -> io::Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            match self.style {
                Style::Json => self.put("[")?,
                _ if self.header.is_empty() => {}
                _ => self.put(&format!("{}\n", self.header))?,
            }
        }
        for row in rows {
            let text = match (self.style, std::mem::replace(&mut self.has_rows, true)) {
                (Style::Json, true) => format!(",\n{row}"),
                (Style::Json, false) => format!("\n{row}"),
                _ => format!("{row}\n"),
            };
            self.put(&text)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        // A program that reads from a pipe gets a whole document, even an empty one.
        if self.file.is_none() && self.style != Style::Table {
            self.write(&[])?;
        }
        if !self.has_begun {
            return Ok(());
        }
        if self.style == Style::Json {
            self.put("\n]\n")?;
        }
        self.file.map_or(Ok(()), Replacement::commit)
    }
}

/// A path or name with its control characters spelled out, so that it cannot drive a terminal.
pub fn printable(text: impl AsRef<std::ffi::OsStr>) -> String {
    let spell = |c: char| {
        if c.is_control() {
            c.escape_default().to_string()
        } else {
            c.to_string()
        }
    };
    text.as_ref().to_string_lossy().chars().map(spell).collect()
}

fn looks_like_formula(text: &str) -> bool {
    text.starts_with(char::is_control) || text.trim_start().starts_with(FORMULA_STARTS)
}

/// A path for a CSV cell. One that looks like a formula gets `./`, and so stays a valid path.
pub fn csv_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    if looks_like_formula(&text) {
        format!("./{text}")
    } else {
        text.into_owned()
    }
}

/// One line of CSV. Semicolons and tabs are quoted too, because some spreadsheets split at them.
/// The `csv` crate cannot be told to quote just those cells.
pub fn csv_row(cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quote = |cell: &str| {
        let text = if looks_like_formula(cell) {
            format!("'{cell}")
        } else {
            cell.to_owned()
        };
        match text.contains([',', '"', '\n', '\r', ';', '\t']) {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text,
        }
    };
    cells
        .into_iter()
        .map(|cell| quote(cell.as_ref()))
        .collect::<Vec<_>>()
        .join(",")
}

/// One line of JSON.
pub fn to_json(row: &impl serde::Serialize) -> String {
    serde_json::to_string(row).expect("a row's maps have text for keys")
}
