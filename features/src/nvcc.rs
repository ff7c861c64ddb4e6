//! Compiles a CUDA file to PTX with nvcc. That is the last resort for what clang refuses, such as a
//! launch from device code.

use std::path::{self, Path};
use std::{fs, io};

use tempfile::TempDir;
use vcl_toolchain::Nvcc;

use crate::{Language, Options};

/// The file's PTX, or `None` if there is no nvcc or it fails too.
pub(crate) fn ptx(path: &Path, options: &Options) -> Option<String> {
    let (nvcc, folder) = (Nvcc::find()?, TempDir::with_prefix("vcl-").ok()?);
    let mut arguments = [
        "-ptx",
        "-w",
        "-rdc=true",
        "--extended-lambda",
        "--expt-relaxed-constexpr",
        "-o=main.ptx",
        "main.cu",
    ]
    .map(String::from)
    .to_vec();
    arguments.push(format!("-arch={}", options.architecture));
    arguments.extend(
        options
            .standard_of(Language::Cuda)
            .map(|name| format!("-std={}", name.replace("gnu", "c"))),
    );
    // nvcc would pass a path or a macro through a shell. So folders become links, and the rest a file.
    for (number, include) in options.include_dirs.iter().enumerate() {
        link(
            &path::absolute(include).ok()?,
            &folder.path().join(format!("include{number}")),
        )
        .ok()?;
        arguments.push(format!("-Iinclude{number}"));
    }
    fs::write(folder.path().join("main.cu"), main_file(path, options)?).ok()?;
    nvcc.run(folder.path(), &arguments, options.time_limit)
        .ok()?;
    fs::read_to_string(folder.path().join("main.ptx")).ok()
}

fn main_file(path: &Path, options: &Options) -> Option<String> {
    let mut text = String::new();
    for define in options.defines.iter().filter(|define| !define.is_empty()) {
        let (name, value) = define
            .lines()
            .next()?
            .split_once('=')
            .unwrap_or((define, "1"));
        text += &format!("#define {name} {value}\n");
    }
    for file in options.includes.iter().map(AsRef::as_ref).chain([path]) {
        let file = if file.exists() {
            path::absolute(file).ok()?
        } else {
            Path::to_owned(file)
        };
        let name = file
            .to_str()
            .filter(|name| !name.contains(['"', '\n', '\r']))?;
        text += &format!("#include \"{name}\"\n");
    }
    Some(text + &options.instantiating_code(""))
}

fn link(folder: &Path, name: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(folder, name);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_dir(folder, name);
}
