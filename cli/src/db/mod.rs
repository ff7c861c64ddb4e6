//! `vcl db`: lists, shares and clears stored results.

mod foreign;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_tuner::{Archive, Database};

use self::foreign::Foreign;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,

    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the stored choices
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write the tuned winners, or the measurements in another tuner's format
    Export {
        /// The file to write [default: standard output]; for t4 and kernel-tuner, a folder
        #[arg(value_name = "PATH")]
        path: Option<PathBuf>,

        /// Write one file of this format for each space
        #[arg(long, value_enum, requires = "path")]
        format: Option<Foreign>,

        /// Include every measurement, with its features
        #[arg(long)]
        measurements: bool,
    },
    /// Merge exports or other stores into this one
    Import {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Forget every choice and measurement
    Clear,
}

/// The flag that names a store.
#[derive(clap::Args)]
pub struct StoreArgs {
    /// The store to use [default: tuning.sqlite in the cache folder]
    #[arg(long, value_name = "FILE", global = true)]
    pub db: Option<PathBuf>,
}

fn users_store() -> Result<PathBuf> {
    vcl_tuner::default_path().context("there is no cache folder: set VCL_CACHE_DIR, or give --db")
}

impl StoreArgs {
    /// Opens the store, creating it if need be.
    pub fn open(&self) -> Result<Database> {
        Ok(match &self.db {
            Some(path) => Database::open(path)?,
            None => Database::open_cache(&users_store()?)?,
        })
    }

    /// Opens the store, which must exist if it is named.
    pub fn open_existing(&self) -> Result<Database> {
        if let Some(path) = &self.db {
            ensure!(path.exists(), "there is no store {}", path.display());
        }
        self.open()
    }

    /// Empties the store. The user's own is a cache, so it is removed if it is damaged, but not if
    /// a later version of vcl can use it.
    fn clear(&self) -> Result<()> {
        let is_newer = |error: &anyhow::Error| {
            matches!(error.downcast_ref(), Some(vcl_tuner::Error::NewerStore(_)))
        };
        match self
            .open_existing()
            .and_then(|database| Ok(database.clear()?))
        {
            Err(error) if self.db.is_none() && !is_newer(&error) => {
                std::fs::remove_file(users_store()?).map_err(|_| error)
            }
            result => result,
        }
    }
}

pub fn run(Args { action, store }: Args) -> Result<ExitCode> {
    match action {
        Action::List { json } => list(&store.open_existing()?, json),
        Action::Export {
            path: Some(folder),
            format: Some(format),
            ..
        } => format.export(&store.open_existing()?.spaces()?, &folder),
        Action::Export {
            path, measurements, ..
        } => export(
            &Archive::of(&store.open_existing()?, measurements)?,
            path.as_deref(),
        ),
        Action::Import { files } => import(&store, &files),
        Action::Clear => store.clear(),
    }?;
    Ok(ExitCode::SUCCESS)
}

fn list(database: &Database, json: bool) -> Result<()> {
    let mut choices = database.all_entries()?;
    choices.sort_by(|a, b| a.machine.cmp(&b.machine));
    let (spaces, measurements) = database.counts()?;
    if json {
        let listing =
            serde_json::json!({"choices": choices, "spaces": spaces, "measurements": measurements});
        return output::json(&listing);
    }
    let mut text = String::new();
    for entries in choices.chunk_by(|a, b| a.machine == b.machine) {
        writeln!(text, "{}", entries[0].machine)?;
        for entry in entries {
            let time = entry.microseconds.map(|time| format!("{time:.2} µs"));
            let (time, choice) = (time.as_deref().unwrap_or("predicted"), &entry.choice);
            writeln!(
                text,
                "  {} ({} {})",
                entry.statements, entry.elem, entry.shape
            )?;
            writeln!(text, "    {time:>12}  {choice}")?;
        }
    }
    let count = choices.len();
    writeln!(
        text,
        "{count} choices, and {measurements} measurements in {spaces} spaces"
    )?;
    // Imported text must not steer the terminal.
    output::text(&text.replace(
        |letter: char| letter.is_control() && letter != '\n',
        "\u{fffd}",
    ))
}

fn export(archive: &Archive, path: Option<&Path>) -> Result<()> {
    let text = archive.to_json() + "\n";
    let Some(path) = path else {
        return output::text(&text);
    };
    ensure!(
        !Archive::is_store(path),
        "{} is a store: name another file",
        path.display()
    );
    vcl_files::replace(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Reads every file before it changes anything.
fn import(store: &StoreArgs, files: &[PathBuf]) -> Result<()> {
    let mut whole = Archive::default();
    for file in files {
        let part = Archive::from_file(file)?;
        whole.choices.extend(part.choices);
        whole.spaces.extend(part.spaces);
    }
    let (choices, measurements) = store.open()?.merge(&whole)?;
    output::text(&format!(
        "added {choices} choices and {measurements} measurements\n"
    ))
}
