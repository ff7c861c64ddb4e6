//! Finds the kernel files below folders.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use vcl_features::Format;
use walkdir::WalkDir;

/// The result of a search.
#[derive(Default)]
pub struct Found {
    /// Sorted by the bytes of their paths, without repeats.
    pub files: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// Lists `paths`, with each folder replaced by the kernel files below it. Links are followed, but
/// a folder is read only once, under its own name if the search reaches that.
pub fn find(paths: &[PathBuf]) -> Found {
    let (mut folders, files): (VecDeque<_>, VecDeque<_>) =
        paths.iter().cloned().partition(|path| path.is_dir());
    let mut found = Found {
        files: files.into(),
        ..Found::default()
    };
    let mut seen = HashSet::new();
    let mut is_new = |folder: &Path| {
        folder
            .canonicalize()
            .ok()
            .is_none_or(|real| seen.insert(real))
    };
    while let Some(folder) = folders.pop_front() {
        if !is_new(&folder) {
            continue;
        }
        let walk = WalkDir::new(&folder)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        let walk = walk.filter_entry(|entry| !entry.file_type().is_dir() || is_new(entry.path()));
        for entry in walk {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                // A link to a folder waits until the folders have been read under their own names.
                Ok(entry) if entry.path().is_dir() => folders.push_back(entry.into_path()),
                Ok(entry) => found
                    .files
                    .extend(Format::of(entry.path()).map(|_| entry.into_path())),
                Err(error) => {
                    let path = error.path().unwrap_or(&folder).to_owned();
                    found
                        .unreadable
                        .extend(error.into_io_error().map(|error| (path, error)));
                }
            }
        }
    }
    found.files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found.files.dedup();
    found
}
