//! Compiles an application's programs as its driver did, and keeps the latest for later launches.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;
use vcl_features::dynamic::{Executable, Program};
use vcl_features::{Language, Optimization, Options};

use super::wire::{Build, Unit};
use super::worker::STACK_BYTES;
use crate::sweep::read_flags;

/// The most programs that are kept compiled after a launch, and the most before their first.
const KEPT_PROGRAMS: usize = 32;

/// The build options that change the code, other than macros, includes and the standard.
const CODE_OPTIONS: [&str; 6] = [
    "-cl-single-precision-constant",
    "-cl-fast-relaxed-math",
    "-cl-finite-math-only",
    "-cl-unsafe-math-optimizations",
    "-cl-no-signed-zeros",
    "-cl-mad-enable",
];
const NO_OPTIMIZATION: &str = "-cl-opt-disable";

/// Extensions that clang offers for `spir64`, and that a source must not find unless its device has them.
const OPTIONAL_EXTENSIONS: [&str; 10] = [
    "cl_khr_fp16",
    "cl_khr_fp64",
    "cl_khr_int64_base_atomics",
    "cl_khr_int64_extended_atomics",
    "cl_khr_subgroups",
    "cl_amd_media_ops",
    "cl_amd_media_ops2",
    "cl_intel_subgroups",
    "cl_intel_subgroups_short",
    "cl_intel_device_side_avc_motion_estimation",
];

/// All that decides a program's code.
#[derive(Clone, PartialEq)]
struct Key {
    units: Arc<Vec<Unit>>,
    device_arguments: Vec<String>,
}

impl Key {
    fn new(build: &Build) -> Self {
        Self {
            units: build.units.clone(),
            device_arguments: device_arguments(build),
        }
    }
}

/// A program, with those of its kernels that have been launched. A failure is kept as its message.
pub struct Compiled {
    key: Key,
    base: Options,
    program: Result<Program, String>,
    kernels: Vec<(String, Result<Executable, String>)>,
}

/// Compiled programs. Both lists have the latest at the end.
#[derive(Default)]
pub struct Cache {
    launched: Vec<Compiled>,
    /// The programs that the application has built and not yet launched, each with its compilation.
    prepared: Vec<(Key, JoinHandle<Option<Program>>)>,
}

impl Cache {
    /// Starts to compile a program while its driver does. It may never be launched, so it is passed
    /// over if the last one is still being compiled.
    pub fn prepare(&mut self, build: &Build, base: Options) {
        let key = Key::new(build);
        let is_busy = (self.prepared.last()).is_some_and(|(_, thread)| !thread.is_finished());
        if is_busy || self.launched.iter().any(|compiled| compiled.key == key) {
            return;
        }
        self.prepared.retain(|(earlier, _)| *earlier != key);
        if self.prepared.len() == KEPT_PROGRAMS {
            self.prepared.remove(0);
        }
        let own = key.clone();
        let thread = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(move || compile(&own, &base).ok());
        self.prepared.extend(thread.map(|thread| (key, thread)));
    }

    pub fn get(&mut self, build: &Build, base: Options) -> &mut Compiled {
        let key = Key::new(build);
        let compiled = match self.launched.iter().position(|known| known.key == key) {
            Some(position) => self.launched.remove(position),
            None => Compiled {
                program: (self.take_prepared(&key))
                    .map_or_else(|| compile(&key, &base), Ok)
                    .map_err(|error| format!("{error:#}")),
                key,
                base,
                kernels: Vec::new(),
            },
        };
        if self.launched.len() == KEPT_PROGRAMS {
            self.launched.remove(0);
        }
        self.launched.push(compiled);
        self.launched.last_mut().expect("one was just added")
    }

    /// Waits for a program that is being prepared. One that failed is left for the caller to try again.
    fn take_prepared(&mut self, key: &Key) -> Option<Program> {
        let position = self.prepared.iter().position(|(each, _)| each == key)?;
        let (_, thread) = self.prepared.remove(position);
        thread.join().ok()?
    }
}

impl Compiled {
    fn program(&self) -> Result<&Program> {
        self.program
            .as_ref()
            .map_err(|message| anyhow!("{message}"))
    }

    pub fn executable(&mut self, kernel: &str) -> Result<&Executable> {
        let position = self.kernels.iter().position(|(name, _)| name == kernel);
        if position.is_none() {
            let executable = self
                .program()?
                .executable(kernel)
                .map_err(|error| error.to_string());
            self.kernels.push((kernel.to_owned(), executable));
        }
        let (_, executable) = &self.kernels[position.unwrap_or(self.kernels.len() - 1)];
        executable.as_ref().map_err(|message| anyhow!("{message}"))
    }

    /// The program as one file that needs no options, and that file's extension. It is source, which
    /// other tools can compile too, unless it was linked or built with options that change its code.
    pub fn standalone(&self) -> Result<(String, &'static str)> {
        match &self.key.units[..] {
            [unit]
                if !CODE_OPTIONS
                    .iter()
                    .chain([&NO_OPTIMIZATION])
                    .any(|option| unit.options.contains(option)) =>
            {
                let (options, _headers) = options(unit, &self.key, &self.base)?;
                Ok((Program::preprocess(&unit.source, &options)?, "cl"))
            }
            _ => Ok((self.program()?.to_ir()?, "ll")),
        }
    }
}

/// Arguments that give clang's predefined macros the device's values.
fn device_arguments(build: &Build) -> Vec<String> {
    // The version reads `OpenCL 3.0 ...`, and the macro is then 300.
    let version = build
        .device_version
        .split(' ')
        .nth(1)
        .and_then(|version| version.parse::<f64>().ok());
    let version = (version.unwrap_or(1.2) * 100.0).round();
    let has = |extension: &str| {
        build
            .device_extensions
            .split_whitespace()
            .any(|each| each == extension)
    };
    let mut lacking: Vec<_> = OPTIONAL_EXTENSIONS
        .into_iter()
        .filter(|extension| !has(extension))
        .collect();
    lacking.extend((!has("cl_khr_fp64")).then_some("__opencl_c_fp64"));
    let switches = lacking
        .into_iter()
        .flat_map(|extension| ["-Xclang".to_owned(), format!("-cl-ext=-{extension}")]);
    switches
        .chain([format!("-D__OPENCL_VERSION__={version}")])
        .collect()
}

fn compile(key: &Key, base: &Options) -> Result<Program> {
    ensure!(
        !key.units.is_empty(),
        "its source is not known, since its program was made from a binary or from SPIR-V. If the \
         application keeps a cache of binaries, empty that"
    );
    let compile = |unit: &Unit| {
        let (options, _headers) = options(unit, key, base)?;
        Ok(Program::from_source(
            &unit.source,
            Language::OpenCl,
            &options,
        )?)
    };
    match &key.units[..] {
        [only] => compile(only),
        units => Ok(Program::link(
            &units.iter().map(compile).collect::<Result<Vec<_>>>()?,
        )?),
    }
}

/// The options for one unit. Its embedded headers last as long as the folder that is returned.
fn options(unit: &Unit, key: &Key, base: &Options) -> Result<(Options, Option<TempDir>)> {
    let mut options = base.clone();
    let headers = (!unit.headers.is_empty())
        .then(|| write_headers(&unit.headers))
        .transpose()?;
    options
        .include_dirs
        .extend(headers.iter().map(|folder| folder.path().to_owned()));
    let words =
        shlex::split(&unit.options).context("its build options have a quote that is not closed")?;
    options.clang_arguments.extend(
        words
            .iter()
            .filter(|word| CODE_OPTIONS.contains(&word.as_str()))
            .cloned(),
    );
    options
        .clang_arguments
        .extend_from_slice(&key.device_arguments);
    if words.iter().any(|word| word == NO_OPTIMIZATION) {
        options.optimization = Optimization::O0;
    }
    let directory = Path::new(OsStr::from_bytes(&unit.directory));
    read_flags(words, directory, &mut options);
    options.include_dirs.push(directory.to_owned());
    Ok((options, headers))
}

fn write_headers(headers: &[(String, String)]) -> Result<TempDir> {
    let folder = TempDir::with_prefix("vcl-")?;
    // Of two headers with one name, OpenCL takes the first.
    for (name, text) in headers.iter().rev() {
        let stays_inside = Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(
            stays_inside,
            "the name of its header `{name}` is not a plain relative path"
        );
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    Ok(folder)
}
