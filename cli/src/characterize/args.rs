//! The flags of `vcl characterize`, and the advice that names them.

use std::ffi::OsString;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use anyhow::anyhow;
use vcl_features::dynamic::Settings;
use vcl_features::{Error, Optimization, Options};

use super::writer::OutputArgs;
use crate::flags::{Language, ProfileArgs};
use crate::statements::StatementArgs;
use crate::sweep::SourceArgs;

#[derive(clap::Args)]
#[command(mut_args(admit_files))]
pub struct Args {
    #[command(flatten)]
    pub(super) statements: StatementArgs,
    /// The language to generate the statements in [default: opencl]
    #[arg(long)]
    pub(super) dialect: Option<Language>,
    /// Generate for this device, and not for any GPU: cuda[:N] or opencl[:N]
    #[arg(long)]
    pub(super) device: Option<String>,
    #[command(flatten)]
    pub(super) profile: ProfileArgs,
    /// Run only this many work-groups of each kernel, spread over its grid
    #[arg(long, value_name = "N")]
    pub(super) sample: Option<NonZeroU64>,
    /// Share the work-groups among this many threads [default: one per core]
    #[arg(short = 'j', long, visible_alias = "jobs", value_name = "N")]
    pub(super) threads: Option<NonZeroUsize>,
    /// Stop a work-group that is still looping after this many instructions
    #[arg(long, value_name = "INSTRUCTIONS", default_value_t = Settings::default().budget)]
    pub(super) budget: u64,
    /// Refuse a launch whose work-groups would execute more instructions than this in all. An
    /// application's launch is sampled instead
    #[arg(long, value_name = "INSTRUCTIONS", default_value = "1e11", value_parser = instructions)]
    pub(super) total_budget: u64,
    #[command(flatten)]
    pub(super) output: OutputArgs,
    #[command(flatten)]
    pub(super) compile: CompileArgs,
    #[command(flatten)]
    pub(super) application: ApplicationArgs,
}

/// An OpenCL application, and which of its launches to take.
#[derive(clap::Args)]
#[command(next_help_heading = "Applications")]
pub(super) struct ApplicationArgs {
    /// An OpenCL application to run, and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    pub(super) command: Vec<OsString>,
    /// Take only the kernels of this name; may be repeated
    #[arg(short, long = "kernel", value_name = "NAME", requires = "command")]
    pub(super) kernels: Vec<String>,
    /// Take at most this many launches of each kernel
    #[arg(long, value_name = "N", requires = "command")]
    pub(super) launches: Option<NonZeroU64>,
    /// Pass over this many launches of each kernel first
    #[arg(long, value_name = "N", default_value_t = 0, requires = "command")]
    pub(super) skip: u64,
    /// Save each launch that is taken in this folder, as KERNEL_LAUNCH.sim and its program
    #[arg(long, value_name = "DIR", requires = "command")]
    pub(super) save_sim: Option<PathBuf>,
    /// The most work-items in a group whose size the application leaves to the driver. AIWC uses 1
    #[arg(long, value_name = "N", default_value_t = 256, requires = "command", value_parser = clap::value_parser!(u64).range(1..=4096))]
    pub(super) default_group_size: u64,
}

fn instructions(text: &str) -> Result<u64, &'static str> {
    let count = text.parse().ok().filter(|count: &f64| *count >= 1.0);
    count
        .map(|count| count as u64)
        .ok_or("expected a count such as 5000000 or 1e12, or inf")
}

/// How many groups of a launch that is too long take a hundredth of the budget.
pub(super) fn affordable_sample(error: &Error) -> Option<NonZeroU64> {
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
pub(super) fn with_advice(error: Error) -> anyhow::Error {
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
    pub(super) source: SourceArgs,
    /// How hard clang optimises: 0, 1, 2, 3, s or z. AIWC uses z
    #[arg(short = 'O', value_name = "LEVEL", default_value = "z")]
    pub(super) optimization: Optimization,
}

impl CompileArgs {
    pub fn options(&self) -> Options {
        let mut options = self.source.over(Options::default());
        options.optimization = self.optimization;
        options
    }
}

impl Args {
    pub(super) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        (settings.sample, settings.threads, settings.budget) =
            (self.sample, self.threads, self.budget);
        settings.total_budget = Some(self.total_budget);
        settings
    }
}
