//! Finds clang and runs it, never through a shell.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::{Error, Result, folders, process};

/// The path given to [`Clang::set_path`].
static CHOSEN: Mutex<Option<PathBuf>> = Mutex::new(None);

/// A clang to run. Whether it exists is found out by running it.
#[derive(Clone, Debug)]
pub struct Clang {
    program: PathBuf,
}

impl Clang {
    /// Records the clang that this process is to use from now on, as `VCL_CLANG` does.
    pub fn set_path(path: impl Into<PathBuf>) {
        *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some(path.into());
    }

    /// The path last given to [`Clang::set_path`], to be passed to [`Clang::find`].
    pub fn chosen_path() -> Option<PathBuf> {
        CHOSEN
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// The clang at `path`, or else the one in `VCL_CLANG`, or else the first that exists of
    /// `clang-19` on the path, the system's usual places for LLVM 19, and `clang` on the path.
    pub fn find(path: Option<&Path>) -> Self {
        let search = || {
            let on_path =
                Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
            let mut places = places(env::consts::OS, &on_path, folders::variable).into_iter();
            places.find(|file| file.is_file())
        };
        let program = path
            .map(Path::to_owned)
            .or_else(|| folders::variable("VCL_CLANG"))
            .or_else(search)
            .unwrap_or_else(|| "clang-19".into());
        Self { program }
    }

    /// Runs clang with `input` on its standard input, and returns its standard output.
    pub fn run(
        &self,
        arguments: &[impl AsRef<OsStr>],
        input: Vec<u8>,
        time_limit: Duration,
    ) -> Result<Vec<u8>> {
        let program = self.program.display();
        let mut command = Command::new(&self.program);
        let output = process::run(command.args(arguments), input, time_limit)
            .map_err(|error| Error::ClangMissing(format!("{program}: {error}")))?
            .ok_or(Error::Timeout(time_limit))?;
        if output.status.success() && !output.stdout.is_empty() {
            return Ok(output.stdout);
        }
        let log = match String::from_utf8_lossy(&output.stderr).trim_end() {
            "" => format!("{program} wrote nothing and ended with {}", output.status),
            messages => messages.to_owned(),
        };
        Err(Error::Compile { log })
    }
}

/// Where clang may be on an operating system, best first.
fn places(
    os: &str,
    on_path: &[PathBuf],
    variable: impl Fn(&str) -> Option<PathBuf>,
) -> Vec<PathBuf> {
    let suffix = if os == "windows" { ".exe" } else { "" };
    let [versioned, plain] = ["clang-19", "clang"].map(|name| format!("{name}{suffix}"));
    // The first is the LLVM that the cargo feature `llvm` was built with.
    let mut prefixes = Vec::from_iter(variable("LLVM_SYS_191_PREFIX"));
    if os == "macos" {
        // Homebrew's on Apple's processors and on Intel's, and MacPorts'.
        let usual = [
            "/opt/homebrew/opt/llvm@19",
            "/usr/local/opt/llvm@19",
            "/opt/local/libexec/llvm-19",
        ];
        prefixes.extend(usual.map(PathBuf::from));
    }
    // Apple's own clang has neither the SPIR nor the NVPTX target.
    let is_apples = |folder: &Path| {
        let apples = ["/usr/bin", "/Applications", "/Library/Developer"];
        os == "macos" && apples.iter().any(|root| folder.starts_with(root))
    };
    // LLVM's installer for Windows leaves the path alone unless it is told otherwise.
    let installed = variable("ProgramFiles").filter(|_| os == "windows");
    let folders = (prefixes.iter().map(|prefix| prefix.join("bin")))
        .chain(on_path.iter().filter(|folder| !is_apples(folder)).cloned())
        .chain(installed.map(|programs| programs.join("LLVM").join("bin")));
    (on_path.iter().map(|folder| folder.join(&versioned)))
        .chain(folders.map(|folder| folder.join(&plain)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_system_gets_a_clang_that_can_compile_kernels() {
        let on_path = ["/usr/bin", "/tools"].map(PathBuf::from);
        let variable = |name: &str| (name == "ProgramFiles").then(|| PathBuf::from("/Programs"));
        let brewed = "/opt/homebrew/opt/llvm@19/bin/clang";
        for (os, installed, expected) in [
            (
                "linux",
                &["/usr/bin/clang", "/tools/clang-19"][..],
                Some("/tools/clang-19"),
            ),
            ("linux", &["/usr/bin/clang"], Some("/usr/bin/clang")),
            (
                "macos",
                &["/usr/bin/clang", "/tools/clang", brewed],
                Some(brewed),
            ),
            (
                "macos",
                &["/usr/bin/clang", "/tools/clang"],
                Some("/tools/clang"),
            ),
            ("macos", &["/usr/bin/clang"], None),
            (
                "windows",
                &["/usr/bin/clang", "/tools/clang.exe"],
                Some("/tools/clang.exe"),
            ),
            (
                "windows",
                &["/Programs/LLVM/bin/clang.exe"],
                Some("/Programs/LLVM/bin/clang.exe"),
            ),
        ] {
            let exists = |file: &PathBuf| installed.iter().any(|it| Path::new(it) == file);
            let found = places(os, &on_path, variable).into_iter().find(exists);
            assert_eq!(found, expected.map(PathBuf::from), "{os}: {installed:?}");
        }
    }
}
