//! The SQLite file.
//!
//! It has a rollback journal, since home folders are often on network file systems, and every
//! change is one short `BEGIN IMMEDIATE` transaction. Commits do not wait for the disk: they
//! survive a kill, though perhaps not a power cut.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior, params};
use serde::de::DeserializeOwned;
use serde_json::{from_str, to_string};

use super::entry::Entry;
use crate::space::{RecordedWorkload, digest};
use crate::{Candidate, Compiled, Error, Outcome, Problem, Result, Space};

/// "vclT", which marks the file as ours.
const APPLICATION: i32 = 0x7663_6c54;
const VERSION: i32 = 1;

/// Rows that the cache keeps of each table, the oldest going first.
const BOUNDS: [(&str, u32); 4] = [
    ("choices", 20_000),
    ("spaces", 20_000),
    ("variants", 50_000),
    ("samples", 200_000),
];

const SCHEMA: &str = "
    CREATE TABLE choices (
        machine TEXT NOT NULL, key TEXT NOT NULL, shape TEXT NOT NULL, tuned INTEGER NOT NULL,
        made INTEGER NOT NULL, entry TEXT NOT NULL, UNIQUE (machine, key, shape, tuned));
    CREATE TABLE spaces (id TEXT NOT NULL UNIQUE, machine TEXT NOT NULL, problem TEXT NOT NULL);
    CREATE TABLE variants (id TEXT NOT NULL UNIQUE, compiled TEXT NOT NULL);
    CREATE TABLE samples (
        space TEXT NOT NULL, profile TEXT NOT NULL, derived TEXT NOT NULL, variant TEXT,
        outcome TEXT NOT NULL, UNIQUE (space, profile));";

/// An open store, which reports its failures.
pub struct Database {
    connection: Connection,
    /// What messages call it.
    name: String,
    bounded: bool,
}

fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> Result<T> {
    Ok(from_str(&row.get::<_, String>(column)?)?)
}

impl Database {
    /// Opens or creates a store with no bound on its size.
    pub fn open(path: &Path) -> Result<Self> {
        // A path that SQLite would take for a URI, or for memory, is still a file's.
        let connection = Connection::open(Path::new(".").join(path));
        Self::start(connection, path.display().to_string(), false)
    }

    /// Opens or creates a store that drops its oldest rows as it fills.
    pub fn open_cache(path: &Path) -> Result<Self> {
        path.parent().map(std::fs::create_dir_all);
        Ok(Self {
            bounded: true,
            ..Self::open(path)?
        })
    }

    /// A store that leaves nothing behind.
    pub fn in_memory() -> Result<Self> {
        Self::start(Connection::open_in_memory(), "memory".to_owned(), true)
    }

    fn start(
        connection: rusqlite::Result<Connection>,
        name: String,
        bounded: bool,
    ) -> Result<Self> {
        let connection =
            connection.map_err(|error| Error::Failed(format!("cannot open {name}: {error}")))?;
        let database = Self {
            connection,
            name,
            bounded,
        };
        database.blamed(database.prepare())?;
        Ok(database)
    }

    fn blamed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| {
            let message = format!("cannot use {}: {error}", self.name);
            match error {
                Error::NewerStore(_) => Error::NewerStore(message),
                _ => Error::Failed(message),
            }
        })
    }

    fn prepare(&self) -> Result<()> {
        self.connection.busy_timeout(Duration::from_secs(10))?;
        self.connection
            .execute_batch("PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")?;
        let stamp = || {
            let query = "SELECT *, (SELECT count(*) FROM sqlite_master)
                FROM pragma_application_id, pragma_user_version";
            self.connection
                .query_row(query, [], |row| <(i32, i32, i32)>::try_from(row))
        };
        if stamp()? == (0, 0, 0) {
            let transaction = self.begin()?;
            if stamp()? == (0, 0, 0) {
                transaction.execute_batch(SCHEMA)?;
                transaction.pragma_update(None, "application_id", APPLICATION)?;
                transaction.pragma_update(None, "user_version", VERSION)?;
            }
            transaction.commit()?;
        }
        match stamp()? {
            (APPLICATION, VERSION, _) => Ok(()),
            (APPLICATION, other, _) if other > VERSION => Err(Error::NewerStore(format!(
                "it has format {other}, and this version of vcl reads {VERSION}"
            ))),
            _ => Err(Error::Failed("it is not a vcl store".to_owned())),
        }
    }

    fn begin(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
    }

    pub(super) fn change<T>(&self, change: impl FnOnce() -> Result<T>) -> Result<T> {
        let attempt = || {
            let transaction = self.begin()?;
            let result = change()?;
            for (table, bound) in BOUNDS.into_iter().filter(|_| self.bounded) {
                let newest = format!("(SELECT max(rowid) FROM {table})");
                self.execute(
                    &format!("DELETE FROM {table} WHERE rowid <= {newest} - ?"),
                    [bound],
                )?;
            }
            transaction.commit()?;
            Ok(result)
        };
        self.blamed(attempt())
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    pub(super) fn query<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let attempt = || {
            self.connection
                .prepare_cached(sql)?
                .query_and_then(params, read)?
                .collect()
        };
        self.blamed(attempt())
    }

    /// The choices for a key on a machine, the newest first.
    pub(crate) fn entries(&self, machine: &str, key: &str) -> Result<Vec<Entry>> {
        let sql = "SELECT entry FROM choices WHERE machine = ? AND key = ? ORDER BY made DESC";
        self.query(sql, [machine, key], |row| json(row, 0))
    }

    /// Every choice, the oldest first.
    pub fn all_entries(&self) -> Result<Vec<Entry>> {
        self.query("SELECT entry FROM choices ORDER BY made, key", [], |row| {
            json(row, 0)
        })
    }

    /// Keeps a choice, in place of any for the same sizes.
    pub(crate) fn put_entry(&self, entry: &Entry) -> Result<()> {
        self.change(|| self.insert_entry(entry, "1").map(drop))
    }

    fn insert_entry(&self, entry: &Entry, replace_if: &str) -> Result<usize> {
        let sql = format!(
            "INSERT INTO choices VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET made = excluded.made, entry = excluded.entry WHERE {replace_if}"
        );
        let Entry {
            machine,
            key,
            shape,
            made,
            ..
        } = entry;
        let tuned = entry.microseconds.is_some();
        self.execute(
            &sql,
            params![machine, key, shape, tuned, made, to_string(entry)?],
        )
    }

    /// Forgets the choices that were made without timings.
    pub fn clear_predictions(&self) -> Result<()> {
        self.change(|| {
            self.execute("DELETE FROM choices WHERE NOT tuned", [])
                .map(drop)
        })
    }

    /// Forgets everything.
    pub fn clear(&self) -> Result<()> {
        let clear = |(table, _)| self.execute(&format!("DELETE FROM {table}"), []).map(drop);
        self.change(|| {
            self.execute("DROP TABLE IF EXISTS lessons", [])?;
            BOUNDS.into_iter().try_for_each(clear)
        })?;
        self.blamed(self.execute("VACUUM", []).map(drop))
    }

    /// The features of a variant that was compiled before.
    pub(crate) fn variant(&self, id: &str) -> Result<Vec<Compiled>> {
        self.query("SELECT compiled FROM variants WHERE id = ?", [id], |row| {
            json(row, 0)
        })
    }

    /// Keeps the features of a variant.
    pub(crate) fn put_variant(&self, id: &str, compiled: &Compiled) -> Result<()> {
        self.change(|| self.insert_variant(id, compiled))
    }

    fn insert_variant(&self, id: &str, compiled: &Compiled) -> Result<()> {
        let sql = "INSERT INTO variants VALUES (?, ?) ON CONFLICT DO UPDATE
            SET compiled = excluded.compiled WHERE compiled != excluded.compiled";
        self.execute(sql, [id, &to_string(compiled)?]).map(drop)
    }

    /// Records a candidate's outcome. Features recorded before stay, unless it has new ones.
    pub(crate) fn put_sample(
        &self,
        space: &Space,
        candidate: &Candidate,
        variant: Option<&str>,
    ) -> Result<()> {
        self.change(|| {
            let id = self.insert_space(space)?;
            self.insert_sample(&id, candidate, variant, "1").map(drop)
        })
    }

    fn insert_space(&self, space: &Space) -> Result<String> {
        let row = [
            space.id(),
            to_string(&space.machine)?,
            to_string(&space.problem)?,
        ];
        self.execute(
            "INSERT OR IGNORE INTO spaces VALUES (?, ?, ?)",
            row.each_ref(),
        )?;
        let [id, ..] = row;
        Ok(id)
    }

    fn insert_sample(
        &self,
        space: &str,
        candidate: &Candidate,
        variant: Option<&str>,
        replace_if: &str,
    ) -> Result<usize> {
        let sql = format!(
            "INSERT INTO samples VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
             SET outcome = excluded.outcome, variant = coalesce(excluded.variant, variant)
             WHERE {replace_if}"
        );
        let (derived, outcome) = (
            to_string(&candidate.derived)?,
            to_string(&candidate.outcome)?,
        );
        let profile = candidate.profile.to_string();
        let changed = self.execute(&sql, params![space, profile, derived, variant, outcome])?;
        if let Some((id, compiled)) = variant
            .zip(candidate.compiled.as_ref())
            .filter(|_| changed > 0)
        {
            self.insert_variant(id, compiled)?;
        }
        Ok(changed)
    }

    /// The candidates of a space that have been tried.
    pub(crate) fn samples(&self, space: &Space) -> Result<Vec<Candidate>> {
        self.samples_sharing(&space.id(), &space.problem, &mut HashMap::new())
    }

    fn samples_sharing(
        &self,
        space: &str,
        problem: &Problem,
        variants: &mut HashMap<String, Arc<Compiled>>,
    ) -> Result<Vec<Candidate>> {
        let sql = "SELECT profile, derived, outcome, variants.id, compiled
            FROM samples LEFT JOIN variants ON variant = variants.id
            WHERE space = ? ORDER BY profile";
        self.query(sql, [space], |row| {
            let compiled = match row.get::<_, Option<String>>(3)? {
                Some(id) if variants.contains_key(&id) => variants.get(&id),
                Some(id) => Some(&*variants.entry(id).or_insert(json(row, 4)?)),
                None => None,
            };
            let profile = row.get::<_, String>(0)?.parse()?;
            let workload: RecordedWorkload = json(row, 1)?;
            Ok(Candidate {
                derived: workload.complete(&profile, problem.demand.elem_bytes),
                profile,
                outcome: json(row, 2)?,
                compiled: compiled.cloned(),
            })
        })
    }

    /// Every space, with the candidates that have been tried.
    pub fn spaces(&self) -> Result<Vec<Space>> {
        self.spaces_where("1", [])
    }

    pub(super) fn spaces_where(&self, condition: &str, params: impl Params) -> Result<Vec<Space>> {
        let sql = format!("SELECT * FROM spaces WHERE {condition} ORDER BY id");
        let read = |row: &Row<'_>| Ok((row.get::<_, String>(0)?, json(row, 1)?, json(row, 2)?));
        let mut variants = HashMap::new();
        let mut spaces = Vec::new();
        for (id, machine, problem) in self.query(&sql, params, read)? {
            spaces.push(Space {
                candidates: self.samples_sharing(&id, &problem, &mut variants)?,
                machine,
                problem,
            });
        }
        spaces.retain(|space| !space.candidates.is_empty());
        Ok(spaces)
    }

    /// How many spaces and samples it holds.
    pub fn counts(&self) -> Result<(u32, u32)> {
        let sql = "SELECT count(DISTINCT space), count(*) FROM samples";
        Ok(self.query(sql, [], |row| Ok(row.try_into()?))?[0])
    }

    /// Adds what it lacks of these, all or nothing, and returns how many choices and samples
    /// that was. A newer choice replaces an older, and a time replaces a lost run.
    pub(super) fn merge_rows(&self, entries: &[Entry], spaces: &[Space]) -> Result<(usize, usize)> {
        let lost = to_string(&Outcome::Lost)?;
        let was_lost = format!("outcome = '{lost}' AND excluded.outcome != outcome");
        self.change(|| {
            let (mut choices, mut samples) = (0, 0);
            for entry in entries {
                choices += self.insert_entry(entry, "excluded.made > made")?;
            }
            for space in spaces {
                let id = self.insert_space(space)?;
                for candidate in space
                    .candidates
                    .iter()
                    .filter(|each| each.outcome.is_some())
                {
                    let features = candidate.compiled.as_ref().map(to_string).transpose()?;
                    let variant = features.as_deref().map(digest);
                    samples += self.insert_sample(&id, candidate, variant.as_deref(), &was_lost)?;
                }
            }
            Ok((choices, samples))
        })
    }
}
