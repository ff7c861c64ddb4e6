//! The tuner's view of its store, which falls back to memory when the file cannot be used.

use std::path::PathBuf;
use std::sync::{Mutex, Once};

use super::database::Database;
use crate::{Result, lock};

/// A database that never fails: what cannot go to the file stays in memory.
pub(crate) struct Store(Mutex<State>);

#[derive(Default)]
struct State {
    /// Whether the user's store is still to be opened.
    pending: bool,
    file: Option<Database>,
    /// Takes all writes once the file has refused a read or a write.
    memory: Option<Database>,
}

/// The user's store, if there is a cache folder.
pub fn default_path() -> Option<PathBuf> {
    Some(vcl_runtime::cache_dir()?.join("tuning.sqlite"))
}

fn warn(error: &crate::Error) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        eprintln!("vcl: warning: {error}; new tuning results are kept in memory only");
    });
}

impl State {
    /// Opens the user's store if that is still to be done. Only a write creates it.
    fn open(&mut self, writing: bool) {
        if self.pending {
            let path = default_path().filter(|path| writing || path.exists());
            self.pending = path.is_none() && !writing;
            self.file = path.and_then(|path| Database::open_cache(&path).inspect_err(warn).ok());
        }
    }
}

impl Store {
    /// The user's store, which opens when it is first needed.
    pub fn in_cache() -> Self {
        Self(Mutex::new(State {
            pending: true,
            ..State::default()
        }))
    }

    /// A store in an open database.
    pub fn of(database: Database) -> Self {
        Self(Mutex::new(State {
            file: Some(database),
            ..State::default()
        }))
    }

    /// What `query` finds in memory, and then in the file.
    pub fn read<T, I: IntoIterator<Item = T>>(
        &self,
        query: impl Fn(&Database) -> Result<I>,
    ) -> Vec<T> {
        let mut state = lock(&self.0);
        state.open(false);
        let ask =
            |database: &Option<Database>| database.as_ref().map(|it| query(it).inspect_err(warn));
        let answers = [ask(&state.memory), ask(&state.file)];
        // A file that cannot be read may be damaged, and is left as it is.
        if matches!(answers, [None, Some(Err(_))]) {
            state.memory = Database::in_memory().inspect_err(warn).ok();
        }
        answers.into_iter().flatten().flatten().flatten().collect()
    }

    /// Applies `change` to the file, or failing that to memory.
    pub fn write(&self, change: impl Fn(&Database) -> Result<()>) {
        let mut state = lock(&self.0);
        state.open(true);
        if state.memory.is_none() {
            let written = state
                .file
                .as_ref()
                .map(|file| change(file).inspect_err(warn));
            if matches!(written, Some(Ok(()))) {
                return;
            }
            state.memory = Database::in_memory().inspect_err(warn).ok();
        }
        if let Some(Err(error)) = state.memory.as_ref().map(change) {
            warn(&error);
        }
    }

    /// Whether what was written has reached a file.
    pub fn is_durable(&self) -> bool {
        lock(&self.0).memory.is_none()
    }
}
