//! Finds the kernel files below folders.

use std::collections::{HashSet, VecDeque};
use std::io;
use std::path::{Path, PathBuf};

use vcl_features::Format;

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
    while let Some(folder) = folders.pop_front() {
        let entries = entries(&folder, &mut seen).unwrap_or_else(|error| {
            found.unreadable.push((folder, error));
            Vec::new()
        });
        for path in entries {
            match path.is_dir() {
                true if path.is_symlink() => folders.push_back(path),
                true => folders.push_front(path),
                false => found.files.extend(Format::of(&path).map(|_| path)),
            }
        }
    }
    found.files.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    found.files.dedup();
    found
}

/// What `folder` holds, or nothing if it has been seen.
fn entries(folder: &Path, seen: &mut HashSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    if !seen.insert(folder.canonicalize()?) {
        return Ok(Vec::new());
    }
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
