//! Results as JSON, for sharing and for embedding in applications.

use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Database, Entry};
use crate::{Error, Result, Space};

const FORMAT: &str = "vcl tuning results";
const VERSION: u32 = 1;
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
const MAX_JSON_BYTES: u64 = 2 << 30;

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

    /// Reads an export, or all of a store.
    pub fn from_file(path: &Path) -> Result<Self> {
        let blame =
            |error: &dyn std::fmt::Display| Error::Failed(format!("{}: {error}", path.display()));
        let file = std::fs::File::open(path).map_err(|error| blame(&error))?;
        let mut bytes = Vec::new();
        let read = |limit, bytes: &mut Vec<u8>| {
            (&file)
                .take(limit)
                .read_to_end(bytes)
                .map_err(|error| blame(&error))
        };
        read(SQLITE_MAGIC.len() as u64, &mut bytes)?;
        if bytes == SQLITE_MAGIC {
            return Self::of(&Database::open(path)?, true);
        }
        let size = file.metadata().map_or(0, |metadata| metadata.len());
        if size > MAX_JSON_BYTES || read(MAX_JSON_BYTES, &mut bytes)? as u64 == MAX_JSON_BYTES {
            return Err(blame(&"an export may have at most 2 GiB"));
        }
        let text =
            String::from_utf8(bytes).map_err(|_| blame(&"neither a store nor UTF-8 text"))?;
        Self::from_json(&text).map_err(|error| blame(&error))
    }
}
