//! Runs NVIDIA's own compiler, for the CUDA that clang cannot compile.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::{Error, Result, headers, process};

/// An installed nvcc.
#[derive(Clone, Debug)]
pub struct Nvcc(PathBuf);

impl Nvcc {
    /// The nvcc that is installed with the headers that [`cuda_headers`](crate::cuda_headers) finds.
    pub fn find() -> Option<Self> {
        headers::nvcc()?.canonicalize().ok().map(Self)
    }

    /// Runs nvcc in `folder`. It passes its arguments on through a shell, so each may have only
    /// letters, digits and `-_=+.`. Anything else must reach it through the files in the folder.
    pub fn run(&self, folder: &Path, arguments: &[String], time_limit: Duration) -> Result<()> {
        let failure = |log| Error::Compile { log };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=+.".contains(c);
        if let Some(argument) = arguments
            .iter()
            .find(|argument| !argument.chars().all(is_plain))
        {
            return Err(failure(format!("`{argument}` cannot be passed to nvcc")));
        }
        let mut command = Command::new(&self.0);
        command
            .args(arguments)
            .current_dir(folder)
            .env("TMPDIR", folder);
        let output = process::run(&mut command, Vec::new(), time_limit)
            .map_err(|error| failure(format!("{}: {error}", self.0.display())))?
            .ok_or(Error::Timeout(time_limit))?;
        match output.status.success() {
            true => Ok(()),
            false => Err(failure(
                String::from_utf8_lossy(&output.stderr).into_owned(),
            )),
        }
    }
}
