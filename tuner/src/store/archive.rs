//! Results as JSON, for sharing and for embedding in applications.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::database::Database;
use super::entry::Entry;
use crate::{Error, Result, Space};

const FORMAT: &str = "vcl tuning results";
const VERSION: u32 = 1;
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const MAX_JSON_BYTES: u64 = 1 << 30;

/// What `vcl db export` writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    /// Tuned winners.
    pub choices: Vec<Entry>,
    /// Measurements, with their features.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spaces: Vec<Space>,
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    format: String,
    version: u32,
}

impl Archive {
    /// The tuned winners of a store, and if asked its measurements.
    pub fn of(database: &Database, measurements: bool) -> Result<Self> {
        let mut choices = database.all_entries()?;
        choices.retain(|entry| entry.microseconds.is_some());
        let spaces = measurements.then(|| database.spaces()).transpose()?;
        Ok(Self {
            choices,
            spaces: spaces.unwrap_or_default(),
        })
    }

    /// The text of an export.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Stamped<'a> {
            #[serde(flatten)]
            stamp: Stamp,
            #[serde(flatten)]
            archive: &'a Archive,
        }
        let stamp = Stamp {
            format: FORMAT.to_owned(),
            version: VERSION,
        };
        let stamped = Stamped {
            stamp,
            archive: self,
        };
        serde_json::to_string(&stamped).expect("every key is a string")
    }

    /// Reads the text of an export.
    pub fn from_json(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let foreign = |reason: String| Error::Failed(format!("not an export of vcl: {reason}"));
        let stamp: Stamp =
            serde_json::from_str(text).map_err(|error| foreign(error.to_string()))?;
        if stamp.format != FORMAT {
            return Err(foreign(format!("its format is {:?}", stamp.format)));
        }
        if stamp.version != VERSION {
            return Err(Error::Failed(format!(
                "the export has format {}, and this version of vcl reads {VERSION}",
                stamp.version
            )));
        }
        serde_json::from_str(text)
            .map_err(|error| Error::Failed(format!("damaged export: {error}")))
    }

    /// Whether `path` is an SQLite file.
    pub fn is_store(path: &Path) -> bool {
        let mut start = [0; SQLITE_MAGIC.len()];
        let read = |mut file: File| file.read_exact(&mut start);
        path.is_file() && File::open(path).and_then(read).is_ok() && start == SQLITE_MAGIC
    }

    /// Reads an export, or all of a store.
    pub fn from_file(path: &Path) -> Result<Self> {
        if Self::is_store(path) {
            return Self::of(&Database::open(path)?, true);
        }
        let text = read_text(path).map_err(|error| Error::Failed(error.to_string()));
        text.and_then(|text| Self::from_json(&text))
            .map_err(|error| Error::Failed(format!("{}: {error}", path.display())))
    }
}

impl Database {
    /// Adds what it lacks of an archive, all or nothing, and returns how many choices and
    /// samples that was.
    pub fn merge(&self, archive: &Archive) -> Result<(usize, usize)> {
        self.merge_rows(&archive.choices, &archive.spaces)
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    let (file, mut text) = (File::open(path)?, String::new());
    if file.metadata()?.len() > MAX_JSON_BYTES
        || file.take(MAX_JSON_BYTES + 1).read_to_string(&mut text)? as u64 > MAX_JSON_BYTES
    {
        return Err(io::Error::other("an export may have at most 1 GiB"));
    }
    Ok(text)
}
