//! Runs a captured launch on the host.

use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use vcl_features::AddressSpace;
use vcl_features::dynamic::{Argument, Executable, Launch, Progress, Settings};
use vcl_files::Replacement;

use super::borrowed::{Borrowed, Connection};
use super::compile::{Cache, Compiled};
use super::wire::{self, Build, Capture};
use super::worker::Job;
use crate::characterize::args::{Args, affordable_sample, with_advice};
use crate::characterize::report::Row;
use crate::characterize::writer::file_stem;
use crate::sweep::printable;

/// The metrics of a launch, or why it has none.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub row: Row,
    /// Whether only a sample ran because the whole would have taken too long.
    pub is_over_budget: bool,
}

impl Outcome {
    pub fn failed(error: &anyhow::Error) -> Self {
        Self {
            row: Row {
                error: Some(format!("{error:#}")),
                ..Row::default()
            },
            is_over_budget: false,
        }
    }
}

pub struct Replayer<'a> {
    args: &'a Args,
    settings: Settings,
    programs: Cache,
    connection: Connection,
}

impl<'a> Replayer<'a> {
    pub fn new(args: &'a Args) -> Self {
        let mut settings = args.settings();
        // Counting the cores reads several files, which would show in the time of short launches.
        settings.threads = settings
            .threads
            .or_else(|| thread::available_parallelism().ok());
        Self {
            args,
            settings,
            programs: Cache::default(),
            connection: Connection::default(),
        }
    }

    pub fn prepare(&mut self, program: &Build) {
        self.programs.prepare(program, self.args.compile.options());
    }

    pub fn replay(&mut self, job: Job, observe: &dyn Fn(Progress)) -> Outcome {
        self.try_replay(job, observe)
            .unwrap_or_else(|error| Outcome::failed(&error))
    }

    fn try_replay(&mut self, job: Job, observe: &dyn Fn(Progress)) -> Result<Outcome> {
        let borrowed = self.connection.borrow(job.socket, job.ticket);
        let borrowed = borrowed.context("cannot read the launch from its process")?;
        let capture = &borrowed.capture;
        let compiled = self
            .programs
            .get(&capture.program, self.args.compile.options());
        let most = self.args.application.default_group_size;
        let launch = launch(capture, compiled.executable(&capture.kernel)?, most)?;
        let saved = self.args.application.save_sim.as_ref().map(|folder| {
            save(folder, job.launch, compiled, &launch, &borrowed)
                .with_context(|| format!("cannot save it in {}", printable(folder)))
        });

        let (executable, mut settings) =
            (compiled.executable(&capture.kernel)?, self.settings.clone());
        let mut run = executable.run_on_copy(&launch, &borrowed, &settings, observe);
        let sample = run.as_ref().err().and_then(affordable_sample);
        if sample.is_some() {
            (settings.sample, settings.total_budget) = (sample, None);
            run = executable.run_on_copy(&launch, &borrowed, &settings, observe);
        }
        let mut row = Row::from(run.map_err(with_advice)?);
        row.error = saved
            .and_then(Result::err)
            .map(|error| format!("{error:#}"));
        Ok(Outcome {
            row,
            is_over_budget: sample.is_some(),
        })
    }
}

fn launch(capture: &Capture, executable: &Executable, default_group_size: u64) -> Result<Launch> {
    let padded =
        |sizes: &[u64], rest| [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(rest));
    let global = padded(&capture.global, 1);
    ensure!(
        !capture.global.is_empty() && !global.contains(&0),
        "it has no work-items"
    );
    let local = match executable.signature().reqd_work_group_size {
        _ if !capture.local.is_empty() => padded(&capture.local, 1),
        Some(required) => required,
        None => choose_group_size(global, default_group_size),
    };
    ensure!(
        (0..3).all(|axis| global[axis].is_multiple_of(local[axis])),
        "work-groups of unequal sizes are not supported: {local:?} does not divide {global:?}"
    );
    let arguments = capture.arguments.iter().enumerate();
    let arguments = arguments.map(|(index, given)| argument(executable, index, given));
    let groups = [0, 1, 2].map(|axis| global[axis] / local[axis]);
    let mut launch = Launch::new(
        &capture.kernel,
        groups,
        local,
        arguments.collect::<Result<_>>()?,
    );
    launch.global_offset = padded(&capture.offset, 0);
    // Otherwise the default stays, so that a saved launch needs nothing that Oclgrind's format lacks.
    if executable.asks_for_dimensions() {
        launch.dimensions = capture.global.len() as u32;
    }
    launch.group_size_specified = !capture.local.is_empty();
    Ok(launch)
}

/// Along each axis in turn, the largest divisor that keeps the group within `most` work-items.
fn choose_group_size(global: [u64; 3], mut most: u64) -> [u64; 3] {
    global.map(|size| {
        let side = (1..=most.min(size))
            .rfind(|side| size.is_multiple_of(*side))
            .unwrap_or(1);
        most /= side;
        side
    })
}

fn argument(executable: &Executable, index: usize, given: &wire::Argument) -> Result<Argument> {
    let declared = executable
        .signature()
        .args
        .get(index)
        .context("it has more arguments than its source declares")?;
    Ok(match (&given.value, given.memory) {
        _ if declared.address_space == AddressSpace::Local => Argument::Local(given.size),
        (value, _) if !executable.takes_buffer(index) => {
            Argument::Value(value.clone().unwrap_or_default())
        }
        (_, Some((buffer, 0))) => Argument::Buffer(buffer as usize),
        (_, Some((buffer, offset))) => Argument::Inside {
            buffer: buffer as usize,
            offset,
        },
        (value, None) if value.iter().flatten().all(|byte| *byte == 0) => Argument::Null,
        _ => bail!(
            "`{}` is memory that OpenCL did not allocate, such as a graphics buffer",
            declared.name
        ),
    })
}

/// Writes `KERNEL_NUMBER.sim`, and its program beside it.
fn save(
    folder: &Path,
    number: u64,
    compiled: &Compiled,
    launch: &Launch,
    borrowed: &Borrowed,
) -> Result<()> {
    let (program, extension) = compiled.standalone()?;
    let stem = format!("{}_{number}", file_stem(&launch.kernel));
    let name = format!("{stem}.{extension}");
    fs::create_dir_all(folder)?;
    let mut file = Replacement::begin(&folder.join(format!("{stem}.sim")))?;
    launch.write_sim(&name, &borrowed.buffers()?, &mut file)?;
    vcl_files::replace(&folder.join(name), program)?;
    Ok(file.commit()?)
}
