//! A scratch folder, and running the command in it.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder of files that the command runs in.
pub struct Folder(TempDir);

pub struct Run {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn run_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vcl"));
        command
            .current_dir(self.path())
            .env("VCL_CACHE_DIR", self.path().join(".cache"))
            .envs(variables.iter().copied())
            .args(arguments);
        let output = command.output().unwrap();
        Run {
            code: output
                .status
                .code()
                .expect("the command ended without a crash"),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    /// Runs a command line whose arguments hold no spaces.
    pub fn run(&self, line: &str) -> Run {
        self.run_with(&[], &Vec::from_iter(line.split(' ')))
    }

    /// The output of a command line that must succeed.
    pub fn output(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.code, 0, "{}", run.err);
        run.out
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(line)).unwrap()
    }
}

/// Whether there is an OpenCL device. If not, it says so, or fails if `VCL_REQUIRE` names OpenCL.
pub fn has_opencl() -> bool {
    let listing = Folder::with(&[]).json("devices --json");
    let found = listing["devices"]
        .as_array()
        .unwrap()
        .iter()
        .any(|it| it["id"] == "opencl:0");
    if !found {
        let required = std::env::var("VCL_REQUIRE").unwrap_or_default();
        assert!(!required.contains("opencl"), "there is no OpenCL device");
        // The test harness hides what `eprintln!` writes in a test that passes.
        let _ = writeln!(std::io::stderr(), "skipping opencl: no device");
    }
    found
}
