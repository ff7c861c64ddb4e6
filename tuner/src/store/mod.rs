//! The store of choices and measurements.

mod archive;
mod database;
mod entry;
mod fallback;
mod lessons;

pub use self::archive::Archive;
pub use self::database::Database;
pub use self::entry::Entry;
pub(crate) use self::fallback::Store;
pub use self::fallback::default_path;
