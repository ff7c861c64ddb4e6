//! The table of lessons, which a store gets when the first is kept. Earlier releases ignore it.

use rusqlite::params;

use super::database::Database;
use crate::rank::Lesson;
use crate::{Machine, Result, Space};

impl Database {
    /// What has been learnt of a machine. A lesson that cannot be read is fitted again in time.
    pub(crate) fn lesson(&self, machine: &Machine) -> Result<Vec<Lesson>> {
        let table = "SELECT name FROM sqlite_master WHERE name = 'lessons'";
        if self.query(table, [], |_| Ok(()))?.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT lesson FROM lessons WHERE machine = ?";
        let lessons = self.query(sql, [machine.key()], |row| Ok(row.get::<_, Vec<u8>>(0)?))?;
        Ok(lessons
            .iter()
            .filter_map(|bytes| postcard::from_bytes(bytes).ok())
            .collect())
    }

    /// Keeps a machine's lesson, in place of any other.
    pub(crate) fn put_lesson(&self, machine: &Machine, lesson: &Lesson) -> Result<()> {
        let bytes = postcard::to_allocvec(lesson).expect("a vector takes any lesson");
        self.change(|| {
            self.execute("CREATE TABLE IF NOT EXISTS lessons (machine TEXT NOT NULL UNIQUE, lesson BLOB NOT NULL)", [])?;
            self.execute("INSERT OR REPLACE INTO lessons VALUES (?, ?)", params![machine.key(), bytes]).map(drop)
        })
    }

    /// A machine's spaces with the number of their samples, the newest first.
    pub(crate) fn sample_counts(&self, machine: &Machine) -> Result<Vec<(String, usize)>> {
        let sql = "SELECT id, machine, (SELECT count(*) FROM samples WHERE space = id) FROM spaces ORDER BY rowid DESC";
        let spaces = self.query(sql, [], |row| {
            let own: Machine = serde_json::from_str(&row.get::<_, String>(1)?)?;
            Ok((own.key() == machine.key())
                .then_some((row.get(0)?, row.get::<_, u32>(2)? as usize)))
        })?;
        Ok(spaces.into_iter().flatten().collect())
    }

    /// The spaces with these ids.
    pub(crate) fn some_spaces(&self, ids: &[&str]) -> Result<Vec<Space>> {
        self.spaces_where(
            "id IN (SELECT value FROM json_each(?))",
            [serde_json::to_string(ids)?],
        )
    }
}
