//! Where NVRTC may be installed.

use std::path::{Path, PathBuf};

use crate::folders;

/// The library's names, newest first.
const NAMES: [&str; 3] = ["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"];
/// Where it lies below a toolkit, a conda prefix or a folder of Python packages.
const SUBFOLDERS: [&str; 5] = [
    "",
    "lib64",
    "lib",
    "nvidia/cu13/lib",
    "nvidia/cuda_nvrtc/lib",
];

/// The libraries that `path` stands for: those below it if it is a folder, or else itself.
pub(super) fn at(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        below(path)
    } else {
        vec![path.to_owned()]
    }
}

/// Everything worth trying, best first. Bare names are left to the dynamic loader.
pub(super) fn everywhere() -> impl Iterator<Item = PathBuf> {
    NAMES
        .into_iter()
        .map(PathBuf::from)
        .chain(folders::nvidia_roots().flat_map(|folder| below(&folder)))
}

fn below(folder: &Path) -> Vec<PathBuf> {
    SUBFOLDERS
        .iter()
        .flat_map(|subfolder| NAMES.map(|name| folder.join(subfolder).join(name)))
        .filter(|library| library.is_file())
        .collect()
}
