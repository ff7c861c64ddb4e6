//! One row per file, in the columns of openCLFeatureExtract.

use std::path::Path;

use serde_json::Value;
use vcl_features::{SCHEMA_VERSION, Totals};

use super::cells::{Object, table_line};
use crate::sweep::{Style, csv_path, csv_row, printable, to_json};

/// How the rows are written.
pub struct PerFile {
    pub style: Style,
    /// Whether CSV starts with the column of paths.
    pub with_path: bool,
}

impl PerFile {
    pub fn header(&self) -> String {
        let names = Totals::default().columns().map(|(name, _)| name);
        match self.style {
            Style::Table => table_line(names.map(|name| (name, name.to_owned())), "file"),
            _ => csv_row(self.with_path.then_some("kernel").into_iter().chain(names)),
        }
    }

    pub fn row(&self, path: &Path, totals: &Totals) -> String {
        let columns = totals.columns();
        match self.style {
            Style::Table => table_line(
                columns.map(|(name, count)| (name, count.to_string())),
                &printable(path),
            ),
            Style::Csv => {
                let counts = columns.map(|(_, count)| count.to_string());
                csv_row(
                    self.with_path
                        .then(|| csv_path(path))
                        .into_iter()
                        .chain(counts),
                )
            }
            Style::Json => {
                let mut fields = vec![
                    ("schema", Value::from(SCHEMA_VERSION)),
                    ("file", path.to_string_lossy().into()),
                ];
                fields.extend(columns.map(|(name, count)| (name, count.into())));
                to_json(&Object(fields))
            }
        }
    }
}
