//! The folders below which NVIDIA's libraries and headers may be installed.

use std::env;
use std::path::{Path, PathBuf};

/// Toolkits, conda's prefix and folders of Python packages, best first.
pub(crate) fn nvidia_roots() -> impl Iterator<Item = PathBuf> {
    ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable)
        .chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from))
        .chain(std::iter::once_with(package_folders).flatten())
}

/// The path in an environment variable, unless that is unset or empty.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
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
