//! `vcl characterize`: runs kernels on the host, and reports what they do.

mod generated;
mod report;

use std::io::{self, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use vcl_features::dynamic::{Run, Settings, Simulation};
use vcl_features::{Error, Format, Optimization, Options};

use self::report::Report;
use crate::emit::Language;
use crate::flags::ProfileArgs;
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
    /// Write AIWC's two CSV tables: the metrics, then the transfers
    #[arg(long)]
    csv: bool,
    /// Write JSON
    #[arg(long, conflicts_with = "csv")]
    json: bool,
    /// Also save each CSV table in this folder, under AIWC's file names
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    compile: CompileArgs,
}

fn admit_files(argument: clap::Arg) -> clap::Arg {
    match argument.get_id().as_str() {
        "statements" => argument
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
        let mut options = self.source.options();
        options.optimization = self.optimization;
        options
    }
}

pub fn is_simulation(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("sim"))
}

pub fn run(args: Args) -> Result<ExitCode> {
    worker::supervise(|| {
        let reports = match args.simulation_file()? {
            Some(file) => vec![args.simulate(file)?],
            None => generated::characterize(&args)?,
        };
        output::with(|out| match args {
            Args { csv: true, .. } => report::csv(out, &reports),
            Args { json: true, .. } => report::json(out, &reports),
            _ => report::readable(out, &reports),
        })?;
        if let Some(folder) = &args.save {
            report::save(folder, &reports)?;
        }
        Ok(ExitCode::SUCCESS)
    })
}

impl Args {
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
        settings
    }

    /// Shows what a kernel prints or dumps, apart from metrics that a program is to read.
    fn show(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.csv || self.json {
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
        match outcome {
            Err(error @ Error::Fault { .. }) if error.to_string().contains("the budget of") => {
                bail!("{error}. If the loop does end, raise --budget")
            }
            outcome => Ok(outcome?),
        }
    }

    fn simulate(&self, file: &Path) -> Result<Report> {
        let mut simulation = Simulation::from_file(file, &self.compile.options())?;
        let run = self.finish(simulation.run(&self.settings()))?;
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
