//! `vcl characterize`: runs kernels on the host, and reports what they do.

#[cfg(unix)]
mod application;
mod generated;
mod plot;
mod progress;
mod readable;
mod report;
mod writer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use vcl_features::dynamic::{Launch, Program, Run, Settings, Simulation};
use vcl_features::{Error, Format, Optimization, Options};

use self::progress::Meter;
use self::report::Report;
use self::writer::{OutputArgs, Writer};
use crate::flags::{Language, ProfileArgs};
use crate::statements::StatementArgs;
use crate::sweep::SourceArgs;
use crate::{output, worker};

#[derive(clap::Args)]
#[command(mut_args(admit_files))]
pub struct Args {
    #[command(flatten)]
    statements: StatementArgs,
    /// The language to generate the statements in [default: opencl]
    #[arg(long)]
    dialect: Option<Language>,
    /// Generate for this device, and not for any GPU: cuda[:N] or opencl[:N]
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    profile: ProfileArgs,
    /// Run only this many work-groups of each kernel, spread over its grid
    #[arg(long, value_name = "N")]
    sample: Option<NonZeroU64>,
    /// Share the work-groups among this many threads [default: one per core]
    #[arg(short = 'j', long, visible_alias = "jobs", value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Stop a work-group that is still looping after this many instructions
    #[arg(long, value_name = "INSTRUCTIONS", default_value_t = Settings::default().budget)]
    budget: u64,
    /// Refuse a launch whose work-groups would execute more instructions than this in all. An
    /// application's launch is sampled instead
    #[arg(long, value_name = "INSTRUCTIONS", default_value = "1e11", value_parser = instructions)]
    total_budget: u64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    compile: CompileArgs,
    #[command(flatten)]
    application: ApplicationArgs,
}

/// An OpenCL application, and which of its launches to take.
#[derive(clap::Args)]
#[command(next_help_heading = "Applications")]
struct ApplicationArgs {
    /// An OpenCL application to run, and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
    /// Take only the kernels of this name; may be repeated
    #[arg(short, long = "kernel", value_name = "NAME", requires = "command")]
    kernels: Vec<String>,
    /// Take at most this many launches of each kernel
    #[arg(long, value_name = "N", requires = "command")]
    launches: Option<NonZeroU64>,
    /// Pass over this many launches of each kernel first
    #[arg(long, value_name = "N", default_value_t = 0, requires = "command")]
    skip: u64,
    /// Save each launch that is taken in this folder, as KERNEL_LAUNCH.sim and its program
    #[arg(long, value_name = "DIR", requires = "command")]
    save_sim: Option<PathBuf>,
    /// The most work-items in a group whose size the application leaves to the driver. AIWC uses 1
    #[arg(long, value_name = "N", default_value_t = 256, requires = "command", value_parser = clap::value_parser!(u64).range(1..=4096))]
    default_group_size: u64,
}

fn instructions(text: &str) -> Result<u64, &'static str> {
    let count = text.parse().ok().filter(|count: &f64| *count >= 1.0);
    count
        .map(|count| count as u64)
        .ok_or("expected a count such as 5000000 or 1e12, or inf")
}

/// How many groups of a launch that is too long take a hundredth of the budget.
fn affordable_sample(error: &Error) -> Option<NonZeroU64> {
    let Error::TooLong {
        groups,
        instructions,
        budget,
        ..
    } = *error
    else {
        return None;
    };
    let sample = groups as f64 * (budget as f64 / 100.0) / instructions as f64;
    NonZeroU64::new((sample as u64).max(1))
}

/// Adds the flags that get past a budget to the error of a launch that ran into one.
fn with_advice(error: Error) -> anyhow::Error {
    match affordable_sample(&error) {
        Some(sample) => {
            anyhow!("{error}. Run some of them, as with --sample {sample}, or raise --total-budget")
        }
        None if matches!(error, Error::Fault { .. })
            && error.to_string().contains("the budget of") =>
        {
            anyhow!("{error}. If the loop does end, raise --budget")
        }
        None => error.into(),
    }
}

fn admit_files(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "statements" => argument
            .required(false)
            .default_value("")
            .hide_default_value(true)
            .value_name("FILE.sim|STATEMENTS")
            .help("A launch in Oclgrind's .sim format, or what to compute, such as 'y = A * x'"),
        _ => argument,
    }
}

/// How `characterize` and `lower` compile source.
#[derive(clap::Args)]
pub struct CompileArgs {
    #[command(flatten)]
    source: SourceArgs,
    /// How hard clang optimises: 0, 1, 2, 3, s or z. AIWC uses z
    #[arg(short = 'O', value_name = "LEVEL", default_value = "z")]
    optimization: Optimization,
}

impl CompileArgs {
    pub fn options(&self) -> Options {
        let mut options = self.source.over(Options::default());
        options.optimization = self.optimization;
        options
    }
}

pub fn is_simulation(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("sim"))
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.reclaim_statements()?;
    if !args.application.command.is_empty() {
        ensure!(
            args.dialect.is_none() && args.device.is_none() && args.profile.forced.is_empty(),
            "--dialect, --device and --profile go with statements, not with an application"
        );
        #[cfg(unix)]
        return application::run(&args);
        #[cfg(not(unix))]
        anyhow::bail!("applications can be characterized only on Linux and other Unix systems");
    }
    ensure!(
        !args.statements.statements.is_empty(),
        "name a .sim file, statements, or an application after `--`"
    );
    worker::supervise(|| {
        let mut writer = Writer::new(&args.output)?;
        let reports = match args.simulation_file()? {
            Some(file) => vec![args.simulate(file)?],
            None => args.generate()?,
        };
        for report in reports {
            writer.write(&report.into())?;
        }
        writer.finish()?;
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
    /// `--` may also come before statements or a file whose name starts with a dash. Such words are
    /// no application.
    fn reclaim_statements(&mut self) -> Result<()> {
        let Some(first) = self.application.command.first().map(Path::new) else {
            return Ok(());
        };
        let is_statement = first.to_string_lossy().contains('=') && !first.exists();
        if self.statements.statements.is_empty() && !is_statement && !is_simulation(first) {
            return Ok(());
        }
        for word in std::mem::take(&mut self.application.command) {
            let word = word.to_string_lossy();
            if self.statements.statements.is_empty() {
                self.statements.statements = word.into_owned();
                continue;
            }
            let (name, value) = word.split_once('=').with_context(|| {
                format!("`{word}` is no NAME=VALUE, and an application goes with neither a file nor statements")
            })?;
            self.statements
                .operands
                .push((name.trim().into(), value.trim().into()));
        }
        Ok(())
    }

    /// The first argument, if it names a file and not statements.
    fn simulation_file(&self) -> Result<Option<&Path>> {
        let path = Path::new(&self.statements.statements);
        let has_operands = !self.statements.operands.is_empty();
        ensure!(
            Format::of(path).is_none(),
            "a kernel needs sizes and arguments to run: describe them in a .sim file, and name that"
        );
        if !is_simulation(path) && (has_operands || !path.exists()) {
            return Ok(None);
        }
        ensure!(
            !has_operands
                && self.dialect.is_none()
                && self.device.is_none()
                && self.profile.forced.is_empty(),
            "operands, --dialect, --device and --profile go with statements, not with a .sim file"
        );
        Ok(Some(path))
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.sample, settings.threads, settings.budget) =
            (self.sample, self.threads, self.budget);
        settings.total_budget = Some(self.total_budget);
        settings
    }

    /// Shows what a kernel prints or dumps, apart from metrics that a program is to read.
    fn show(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.output.stdout_is_data() {
            Ok(output::to(io::stderr().lock(), write)?)
        } else {
            output::with(write)
        }
    }

    /// Shows what `printf` wrote, whether or not the kernel got to its end.
    fn finish(&self, outcome: Result<Run, Error>) -> Result<Run> {
        if let Ok(Run { printed, .. }) | Err(Error::Fault { printed, .. }) = &outcome {
            self.show(|out| out.write_all(printed))?;
        }
        outcome.map_err(with_advice)
    }

    fn launch(&self, program: &Program, launch: &Launch, buffers: &mut [Vec<u8>]) -> Result<Run> {
        let mut meter = Meter::new(&launch.kernel);
        let executable = program.executable(&launch.kernel)?;
        self.finish(
            executable.run(launch, buffers, &self.settings(), move |progress| {
                meter.show(progress.groups_done, progress.groups)
            }),
        )
    }

    /// Runs the kernels that are generated for the statements.
    fn generate(&self) -> Result<Vec<Report>> {
        let bound = self.statements.bind()?;
        let device = generated::device(self.dialect, self.device.as_deref(), &self.profile)?;
        generated::characterize(
            &bound,
            &device,
            &self.compile.options(),
            |program, launch, buffers| self.launch(program, launch, buffers),
        )
    }

    fn simulate(&self, file: &Path) -> Result<Report> {
        let mut simulation = Simulation::from_file(file, &self.compile.options())?;
        let mut meter = Meter::new(&simulation.launch().kernel);
        let outcome = simulation.run_observed(&self.settings(), move |progress| {
            meter.show(progress.groups_done, progress.groups)
        });
        let run = self.finish(outcome)?;
        self.show(|out| {
            simulation
                .dumps()
                .try_for_each(|dump| write!(out, "{dump}"))
        })?;
        Ok(Report {
            run,
            heading: Vec::new(),
            host_to_device: simulation.initialised_buffers(),
            device_to_host: simulation.dumps().len() as u64,
        })
    }
}
