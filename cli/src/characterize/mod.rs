//! `vcl characterize`: runs kernels on the host, and reports what they do.

#[cfg(unix)]
mod application;
mod args;
mod generated;
mod plot;
mod progress;
mod readable;
mod report;
mod writer;

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_features::dynamic::{Launch, Program, Run, Simulation};
use vcl_features::{Error, Format};

use self::args::with_advice;
pub use self::args::{Args, CompileArgs};
use self::progress::Meter;
use self::report::Report;
use self::writer::Writer;
use crate::{output, worker};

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
