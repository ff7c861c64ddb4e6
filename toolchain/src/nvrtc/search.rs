//! What NVRTC's libraries are called, and where they may be installed.

use std::path::{Path, PathBuf};

use crate::folders;

/// How one operating system names and places the libraries.
pub(super) struct Naming {
    /// The names of the compiler, newest first.
    pub libraries: &'static [&'static str],
    /// Where it lies below a toolkit, a conda prefix or a folder of Python packages.
    subfolders: &'static [&'static str],
    /// The name of the library of built-in functions that goes with a major and minor version.
    pub builtins: fn(u32, u32) -> String,
}

const LINUX: Naming = Naming {
    libraries: &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"],
    subfolders: &[
        "",
        "lib64",
        "lib",
        "nvidia/cu13/lib",
        "nvidia/cuda_nvrtc/lib",
    ],
    builtins: |major, minor| format!("libnvrtc-builtins.so.{major}.{minor}"),
};

const WINDOWS: Naming = Naming {
    libraries: &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"],
    subfolders: &[
        "",
        "bin/x64",
        "bin",
        "Library/bin/x64",
        "Library/bin",
        "nvidia/cu13/bin/x86_64",
        "nvidia/cuda_nvrtc/bin",
    ],
    builtins: |major, minor| format!("nvrtc-builtins64_{major}{minor}.dll"),
};

pub(super) const NATIVE: Naming = if cfg!(windows) { WINDOWS } else { LINUX };

impl Naming {
    /// The libraries that `path` stands for: those below it if it is a folder, or else itself.
    pub fn at(&self, path: &Path) -> Vec<PathBuf> {
        if path.is_dir() {
            self.below(path)
        } else {
            vec![path.to_owned()]
        }
    }

    /// Everything worth trying, best first. Bare names are left to the dynamic loader.
    pub fn everywhere(&self) -> impl Iterator<Item = PathBuf> {
        let bare = self.libraries.iter().map(PathBuf::from);
        bare.chain(folders::nvidia_roots().flat_map(|folder| self.below(&folder)))
    }

    fn below(&self, folder: &Path) -> Vec<PathBuf> {
        // Windows' loader takes only its own separator.
        let join = |name: &&str| {
            name.split('/')
                .fold(folder.to_owned(), |path, part| path.join(part))
        };
        let subfolders = self.subfolders.iter().map(join);
        subfolders
            .flat_map(|folder| self.libraries.iter().map(move |name| folder.join(name)))
            .filter(|library| library.is_file())
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn toolkits_wheels_and_conda_are_found_on_both_systems() {
        for (naming, library) in [
            (LINUX, "lib64/libnvrtc.so.12"),
            (LINUX, "nvidia/cu13/lib/libnvrtc.so.13"),
            (LINUX, "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"),
            (WINDOWS, "bin/nvrtc64_120_0.dll"),
            (WINDOWS, "bin/x64/nvrtc64_130_0.dll"),
            (WINDOWS, "Library/bin/nvrtc64_120_0.dll"),
            (WINDOWS, "nvidia/cu13/bin/x86_64/nvrtc64_130_0.dll"),
            (WINDOWS, "nvidia/cuda_nvrtc/bin/nvrtc64_120_0.dll"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let library = root.path().join(library);
            std::fs::create_dir_all(library.parent().unwrap()).unwrap();
            std::fs::write(&library, "").unwrap();
            assert_eq!(naming.at(root.path()), [library]);
        }
    }
}
