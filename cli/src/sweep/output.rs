//! Writes rows as they come, as a table, CSV or a JSON list.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use vcl_features::Format;

/// The characters that make a spreadsheet read a cell as a formula.
const FORMULA_STARTS: [char; 4] = ['=', '+', '-', '@'];

/// How rows are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Table,
    Csv,
    Json,
}

/// Nothing is opened until a file has been read, so a run that fails outright leaves the last
/// run's output as it was.
pub struct Output {
    path: Option<PathBuf>,
    style: Style,
    header: String,
    writer: Option<Box<dyn Write>>,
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
        Ok(Self {
            path: path.map(Path::to_owned),
            style,
            header,
            writer: None,
            has_rows: false,
        })
    }

    fn open(&self) -> io::Result<Box<dyn Write>> {
        let mut writer: Box<dyn Write> = match &self.path {
            Some(path) => {
                let name =
                    |error: io::Error| io::Error::other(format!("{}: {error}", printable(path)));
                Box::new(File::create(path).map_err(name)?)
            }
            None => Box::new(io::stdout()),
        };
        match self.style {
            Style::Json => write!(writer, "[")?,
            _ if self.header.is_empty() => {}
            _ => writeln!(writer, "{}", self.header)?,
        }
        Ok(writer)
    }

    pub fn write(&mut self, rows: &[String]) -> io::Result<()> {
        let writer = self.writer.take().map_or_else(|| self.open(), Ok)?;
        let writer = self.writer.insert(writer);
        for row in rows {
            let text = match (self.style, std::mem::replace(&mut self.has_rows, true)) {
                (Style::Json, true) => format!(",\n{row}"),
                (Style::Json, false) => format!("\n{row}"),
                _ => format!("{row}\n"),
            };
            writer.write_all(text.as_bytes())?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        // A program that reads from a pipe gets a whole document, even an empty one.
        if self.path.is_none() && self.style != Style::Table {
            self.write(&[])?;
        }
        match self.writer {
            Some(mut writer) if self.style == Style::Json => writeln!(writer, "\n]"),
            _ => Ok(()),
        }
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
