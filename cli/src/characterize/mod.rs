//! `vcl characterize`: runs kernels on the host, and reports what they do.

mod report;

use std::io::{self, BufWriter, Write};
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use vcl_features::dynamic::{Run, Settings, Simulation};
use vcl_features::{Error, Optimization, Options};

use self::report::Report;
use crate::sweep::SourceArgs;
use crate::worker;

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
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

/// Writes to a stream, whose reader may leave early as `head` does.
pub fn print(
    stream: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut buffered = BufWriter::new(stream);
    match write(&mut buffered).and_then(|()| buffered.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the output"),
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    worker::supervise(|| {
        let reports = vec![args.simulate(&args.file)?];
        print(io::stdout(), |out| match args {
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
    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.sample, settings.threads, settings.budget) =
            (self.sample, self.threads, self.budget);
        settings
    }

    /// Shows what a kernel prints or dumps, apart from metrics that a program is to read.
    fn show(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        if self.csv || self.json {
            print(io::stderr(), write)
        } else {
            print(io::stdout(), write)
        }
    }

    /// Shows what `printf` wrote, whether or not the kernel got to its end.
    fn finish(&self, outcome: Result<Run, Error>) -> Result<Run> {
        if let Ok(Run { printed, .. }) | Err(Error::Fault { printed, .. }) = &outcome {
            self.show(|out| out.write_all(printed))?;
        }
        match outcome {
            Err(error @ Error::Fault { .. }) if error.to_string().contains("the budget of") => {
                anyhow::bail!("{error}. If the loop does end, raise --budget")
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
