//! `vcl features` and `vcl signature`.

mod bad_input;
mod characterize;
mod dialects;
mod formats;
mod templates;

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const HEADER: &str = "functions,bbs,binOps,bitBinOps,vecOps,aggOps,loadOps,storeOps,otherOps,totalOps,gMemAcc,lMemAcc,pMemAcc";
const COPY: &str = "kernel void copy(global int* x, local int* y) {\n    y[0] = x[0];\n}\n";
/// The columns of [`COPY`]: one load from global memory, one store to local memory, and a return.
const COPY_ROW: &str = "1,1,0,0,0,0,1,1,1,3,1,1,0";
/// The same kernel as IR, which is read without running clang.
const COPY_IR: &str = "define spir_kernel void @copy(ptr addrspace(1) %x, ptr addrspace(3) %y) {
  %value = load i32, ptr addrspace(1) %x
  store i32 %value, ptr addrspace(3) %y
  ret void
}";

/// A folder of files that the command runs in.
struct Folder(TempDir);

struct Run {
    code: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    fn run_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_vcl"));
        command
            .current_dir(self.path())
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
    fn run(&self, line: &str) -> Run {
        self.run_with(&[], &Vec::from_iter(line.split(' ')))
    }

    /// The output of a command line that must succeed.
    fn output(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.code, 0, "{}", run.err);
        run.out
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.output(line)).unwrap()
    }
}

/// The CSV of a sweep in which every file holds [`COPY`].
fn copies(paths: &[&str]) -> String {
    let rows: String = paths
        .iter()
        .map(|path| format!("{path},{COPY_ROW}\n"))
        .collect();
    format!("kernel,{HEADER}\n{rows}")
}
