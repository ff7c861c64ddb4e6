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
        .chain(std::iter::once_with(versioned_toolkits).flatten())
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

/// The toolkits that NVIDIA's installers keep side by side, from the last name to the first.
fn versioned_toolkits() -> Vec<PathBuf> {
    let mut toolkits = match variable("ProgramFiles") {
        Some(programs) if cfg!(windows) => {
            entries_starting(&programs.join(r"NVIDIA GPU Computing Toolkit\CUDA"), "v")
        }
        _ => entries_starting(Path::new("/usr/local"), "cuda-"),
    };
    toolkits.reverse();
    toolkits
}

/// The folders that pip installs into, found without running Python.
fn package_folders() -> Vec<PathBuf> {
    let environments = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(variable);
    let installed = match cfg!(windows) {
        true => windows_packages(environments),
        false => unix_packages(environments),
    };
    [search_path("PYTHONPATH"), installed].concat()
}

fn folders_on_path_with(program: &str) -> impl Iterator<Item = PathBuf> {
    let folders = search_path("PATH").into_iter();
    folders.filter(move |folder| folder.join(program).exists())
}

fn unix_packages(environments: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let pythons = folders_on_path_with("python3");
    environments
        .chain(variable("HOME").map(|home| home.join(".local")))
        .chain(pythons.filter_map(|bin| bin.parent().map(Path::to_owned)))
        .chain(["/usr/local", "/usr"].map(PathBuf::from))
        .flat_map(|prefix| entries_starting(&prefix.join("lib"), "python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .collect()
}

fn windows_packages(environments: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let pythons_in = |name, folder| {
        let root = variable(name).into_iter();
        root.flat_map(move |root| entries_starting(&root.join(folder), "Python3"))
    };
    let prefixes = environments
        .chain(folders_on_path_with("python.exe"))
        .chain(pythons_in("LOCALAPPDATA", r"Programs\Python"));
    // `pip install --user` leaves out the `Lib`.
    (prefixes.map(|prefix| prefix.join("Lib")))
        .chain(pythons_in("APPDATA", "Python"))
        .map(|folder| folder.join("site-packages"))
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
