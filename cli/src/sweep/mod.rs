//! What `vcl features` and `vcl signature` share: reading many files in worker processes, and
//! writing their rows in order of path.

mod commands;
mod files;
mod output;

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use vcl_features::{Error, Format, Language, Module, Options};

use self::commands::Databases;
#[cfg(all(unix, feature = "llvm"))]
pub use self::commands::read_flags;
use self::output::Output;
pub use self::output::{Style, csv_path, csv_row, printable, to_json};
use crate::worker::{self, Worker};

/// The most memory that a worker, or a clang that it starts, may allocate.
const MEMORY_LIMIT: u64 = 4 << 30;
/// What a worker gets beyond the compiler's time limit, to start and to read the result.
const GRACE: Duration = Duration::from_secs(10);

/// The largest file that is searched for kernel templates.
const MAX_SCANNED_BYTES: u64 = 256 << 20;

/// The options of both commands.
#[derive(clap::Args)]
pub struct Sweep {
    /// Files (.cl, .cu, .bc, .ll, .ptx) and folders to search for them
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    source: SourceArgs,
    /// Take each file's macros, includes, standard and architecture from this compile_commands.json
    /// [default: the nearest above the file, or in a build folder there]
    #[arg(short = 'p', long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Use no compile_commands.json
    #[arg(long, conflicts_with = "compile_commands")]
    no_compile_commands: bool,
    /// Read this many files at once [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Write JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Write CSV
    #[arg(long)]
    csv: bool,
    /// Write to a file: as JSON if its name ends in .json, or else as CSV
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Name each file on standard error once it is read
    #[arg(short, long)]
    verbose: bool,
}

/// How source is compiled.
#[derive(clap::Args)]
pub struct SourceArgs {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Search a folder for includes
    #[arg(short = 'I', value_name = "DIR")]
    include_dirs: Vec<PathBuf>,
    /// Read a file before each source
    #[arg(long = "include", value_name = "FILE")]
    includes: Vec<PathBuf>,
    /// The language's version, such as CL2.0 or c++20 [default: CL1.2 and c++17]
    #[arg(long = "std", value_name = "VERSION")]
    standard: Option<String>,
    /// The NVIDIA architecture that CUDA is compiled for [default: sm_90]
    #[arg(long)]
    arch: Option<vcl_features::Architecture>,
    /// Compile this instance of a CUDA kernel template, such as 'scale<float, 4>'
    #[arg(long = "instantiate", value_name = "KERNEL<ARGUMENTS>")]
    instantiations: Vec<String>,
    /// Give up on a file after this many seconds
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    time_limit: Duration,
}

impl SourceArgs {
    /// These flags, added to `options`.
    pub fn over(&self, mut options: Options) -> Options {
        options.defines.extend_from_slice(&self.defines);
        options
            .include_dirs
            .splice(..0, self.include_dirs.iter().cloned());
        options.includes.extend_from_slice(&self.includes);
        options.standard = self.standard.clone().or(options.standard);
        options.architecture = self.arch.clone().unwrap_or(options.architecture);
        options.instantiations.clone_from(&self.instantiations);
        options.time_limit = self.time_limit;
        options
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected from 0.001 to 86400 seconds")
}

/// Why a file gave no rows.
#[derive(Serialize, Deserialize)]
struct Failure {
    message: String,
    /// The fault is a missing compiler, which is worth saying only once.
    is_setup: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_setup = matches!(
            error,
            Error::ClangMissing(_) | Error::NvrtcMissing(_) | Error::LlvmDisabled
        );
        Self {
            message: error.to_string(),
            is_setup,
        }
    }
}

/// What a command makes of one file.
#[derive(Default)]
pub struct Rows {
    pub lines: Vec<String>,
    /// The names of the kernels, if the lines are about kernels.
    pub kernels: Option<Vec<String>>,
    pub warnings: Vec<String>,
}

impl Rows {
    /// Lines that were made from `module`.
    pub fn about(module: &Module, lines: Vec<String>) -> Self {
        let warn = |log: &String| {
            let first = log
                .lines()
                .find(|line| line.contains("error: "))
                .unwrap_or(log);
            format!("these are the counts of nvcc's PTX, since clang says: {first}")
        };
        Self {
            lines,
            kernels: Some(
                module
                    .kernels
                    .iter()
                    .map(|kernel| kernel.name.clone())
                    .collect(),
            ),
            warnings: module.refused_by_clang.iter().map(warn).collect(),
        }
    }
}

/// A file's lines, and the warnings about it.
type Outcome = Result<(Vec<String>, Vec<String>), Failure>;

/// The kernel templates that a file defines.
fn templates(path: &Path) -> Vec<String> {
    let is_small = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MAX_SCANNED_BYTES);
    let is_cuda = Format::of(path) == Some(Format::Source(Language::Cuda));
    let text = (is_small && is_cuda)
        .then(|| std::fs::read(path).ok())
        .flatten();
    vcl_features::kernel_templates(&String::from_utf8_lossy(&text.unwrap_or_default()))
}

/// The name of a kernel or an instance, without namespaces and template arguments.
fn bare_name(kernel: &str) -> &str {
    let name = kernel.split('<').next().unwrap_or_default();
    name.rsplit("::").next().unwrap_or_default().trim()
}

impl Sweep {
    /// Reads one file, in a worker.
    fn read(
        &self,
        path: &Path,
        databases: &mut Databases,
        read: impl Fn(&Path, Options) -> Result<Rows, Error>,
    ) -> Outcome {
        let built = match Format::of(path) {
            Some(Format::Source(_)) if !self.no_compile_commands => {
                let options = databases.options(path, self.compile_commands.as_deref());
                options.map_err(|error| {
                    Error::Invalid(format!("{error:#}; --no-compile-commands does without it"))
                })?
            }
            _ => Options::default(),
        };
        let (mut options, mut templates) = (self.source.over(built), templates(path));
        // Among several files, an instance is meant for those that define its template.
        if self.paths != [path] {
            options
                .instantiations
                .retain(|instance| templates.iter().any(|name| name == bare_name(instance)));
        }
        let Rows {
            lines,
            kernels,
            mut warnings,
        } = read(path, options)?;
        templates.retain(|name| {
            kernels
                .as_ref()
                .is_some_and(|kernels| kernels.iter().all(|kernel| bare_name(kernel) != name))
        });
        let warn = |name| {
            format!(
                "nothing instantiates the kernel template `{name}`: name an instance with --instantiate '{name}<ARGUMENTS>'"
            )
        };
        warnings.extend(templates.iter().map(warn));
        Ok((lines, warnings))
    }

    pub fn style(&self) -> Style {
        let names_json = |path: &Path| {
            path.extension()
                .is_some_and(|each| each.eq_ignore_ascii_case("json"))
        };
        match &self.output {
            _ if self.json => Style::Json,
            _ if self.csv => Style::Csv,
            Some(path) if names_json(path) => Style::Json,
            Some(_) => Style::Csv,
            None => Style::Table,
        }
    }

    /// Writes `header`, then the rows that `read` makes of each file. `read` runs in the workers.
    pub fn run(
        &self,
        header: String,
        read: impl Fn(&Path, Options) -> Result<Rows, Error>,
    ) -> Result<ExitCode> {
        if worker::is_child() {
            crate::system::limit_memory(MEMORY_LIMIT);
            let mut databases = Databases::default();
            return worker::serve(|path: OsString| self.read(path.as_ref(), &mut databases, &read));
        }
        if self.paths.is_empty() {
            bail!("name at least one file or folder");
        }
        self.compile_commands
            .as_deref()
            .map_or(Ok(()), Databases::check)?;
        let output = Output::new(self.output.as_deref(), self.style(), header)?;
        let found = files::find(&self.paths);
        for (folder, error) in &found.unreadable {
            eprintln!("error: {}: {error}", printable(folder));
        }
        if found.files.is_empty() {
            bail!("found no .cl, .cu, .bc, .ll or .ptx file");
        }
        match self.write_rows(&found.files, output) {
            Ok(0) if found.unreadable.is_empty() => Ok(ExitCode::SUCCESS),
            Ok(_) => Ok(ExitCode::FAILURE),
            // The reader, such as `head`, has all that it wants.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
            Err(error) => bail!("cannot write the output: {error}"),
        }
    }

    /// Returns the number of files that failed.
    fn write_rows(&self, files: &[PathBuf], mut output: Output) -> io::Result<usize> {
        let progress = progress_bar(files.len());
        let (mut failed, mut said) = (0, HashSet::new());
        self.read_in_order(files, &progress, |path, outcome| {
            progress.suspend(|| {
                if self.verbose {
                    eprintln!("{}", printable(path));
                }
                let failure = match outcome {
                    Ok((lines, warnings)) => {
                        for warning in warnings {
                            eprintln!("warning: {}: {}", printable(path), printable(warning));
                        }
                        return output.write(&lines);
                    }
                    Err(failure) => failure,
                };
                failed += 1;
                if !failure.is_setup || said.insert(failure.message.clone()) {
                    eprintln!("error: {}: {}", printable(path), failure.message);
                }
                Ok(())
            })
        })?;
        progress.finish_and_clear();
        output.finish()?;
        if failed > 0 && files.len() > 1 {
            eprintln!("error: {failed} of {} files could not be read", files.len());
        }
        Ok(failed)
    }

    /// Reads the files in parallel. An outcome is held only until those before it are taken.
    fn read_in_order(
        &self,
        files: &[PathBuf],
        progress: &ProgressBar,
        mut take: impl FnMut(&Path, Outcome) -> io::Result<()>,
    ) -> io::Result<()> {
        let jobs = self
            .jobs
            .or(thread::available_parallelism().ok())
            .map_or(1, usize::from)
            .min(files.len());
        let next = AtomicUsize::new(0);
        let claim =
            || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < files.len());
        thread::scope(|scope| {
            let (sender, outcomes) = mpsc::sync_channel(jobs);
            for sender in std::iter::repeat_n(sender, jobs) {
                scope.spawn(move || {
                    let mut worker = Worker::default();
                    let mut read = |index: usize| (index, self.ask(&mut worker, &files[index]));
                    std::iter::from_fn(claim).try_for_each(|index| sender.send(read(index)))
                });
            }
            let (mut waiting, mut taken) = (BTreeMap::new(), 0);
            for (index, outcome) in outcomes {
                progress.inc(1);
                waiting.insert(index, outcome);
                while let Some(outcome) = waiting.remove(&taken) {
                    take(&files[taken], outcome)?;
                    taken += 1;
                }
            }
            Ok(())
        })
    }

    fn ask(&self, worker: &mut Worker, path: &Path) -> Outcome {
        worker
            .ask(&path.as_os_str(), self.source.time_limit + GRACE)
            .unwrap_or_else(|error| {
                Err(Failure {
                    message: format!("{error:#}"),
                    is_setup: false,
                })
            })
    }
}

/// Drawn on standard error, if that is a terminal and there are several files.
fn progress_bar(files: usize) -> ProgressBar {
    match ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left") {
        Ok(style) if files > 1 => ProgressBar::new(files as u64).with_style(style),
        _ => ProgressBar::hidden(),
    }
}
