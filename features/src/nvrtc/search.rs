//! Where NVRTC may be installed.

use std::env;
use std::path::{Path, PathBuf};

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
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    let folders = toolkits.chain(std::iter::once_with(package_folders).flatten());
    NAMES
        .into_iter()
        .map(PathBuf::from)
        .chain(folders.flat_map(|folder| below(&folder)))
}

pub(super) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

fn below(folder: &Path) -> Vec<PathBuf> {
    SUBFOLDERS
        .iter()
        .flat_map(|subfolder| NAMES.map(|name| folder.join(subfolder).join(name)))
        .filter(|library| library.is_file())
        .collect()
}

/// The absolute folders in a variable such as `PATH`. A relative one would load a library from
/// wherever the program happens to run.
fn search_path(name: &str) -> Vec<PathBuf> {
    let list = env::var_os(name).unwrap_or_default();
    env::split_paths(&list)
        .filter(|folder| folder.is_absolute())
        .collect()
}

/// The folders that pip installs into, found without running Python.
fn package_folders() -> Vec<PathBuf> {
    let pythons = search_path("PATH")
        .into_iter()
        .filter(|bin| bin.join("python3").exists());
    let prefixes = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .chain(variable("HOME").map(|home| home.join(".local")))
        .chain(pythons.filter_map(|bin| bin.parent().map(Path::to_owned)))
        .chain(["/usr/local", "/usr"].map(PathBuf::from));
    let packages = prefixes
        .flat_map(|prefix| entries_starting(&prefix.join("lib"), "python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    search_path("PYTHONPATH")
        .into_iter()
        .chain(packages)
        .collect()
}

fn entries_starting(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}
