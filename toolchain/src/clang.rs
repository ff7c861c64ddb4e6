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

    /// The clang at `path`, or else the one in `VCL_CLANG`, or else `clang-19` or `clang` on the
    /// path.
    pub fn find(path: Option<&Path>) -> Self {
        let search = || {
            let path = env::var_os("PATH")?;
            let on_path = |name| {
                env::split_paths(&path)
                    .map(|folder| folder.join(name))
                    .find(|file| file.is_file())
            };
            on_path("clang-19").or_else(|| on_path("clang"))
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
