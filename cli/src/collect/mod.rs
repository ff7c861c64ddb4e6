//! `vcl collect`: times variants of many programs and shapes, as data for `vcl train`.

pub mod corpus;
mod shapes;
mod slurm;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use vcl::Family;
use vcl::inspect::Outline;
use vcl_tuner::{ForcedProfiles, Mode, Policy, Precision, Sampling, Session, Tuner};

use self::corpus::Corpus;
use self::slurm::{Shards, SlurmArgs};
use crate::db::StoreArgs;
use crate::flags::DeviceArgs;
use crate::output;
use crate::supervisor::{SupervisorArgs, parse_seconds};

#[derive(clap::Args)]
pub struct Args {
    /// Programs to sweep, one a line, as `y = A * x @ A=f32:MxN x=f32:N` [default: built in]
    #[arg(long, value_name = "FILE")]
    corpus: Option<PathBuf>,

    /// Sweep only these families
    #[arg(long, value_name = "FAMILY,...", value_delimiter = ',', value_parser = parse_family)]
    family: Vec<Family>,

    /// Shapes to draw for each program that has M, N or K in its sizes
    #[arg(long, value_name = "N", default_value_t = 24, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    shapes: u32,

    /// The most profiles to draw from each space, or `all`
    #[arg(long, value_name = "N", default_value = "40", value_parser = parse_profiles)]
    profiles: usize,

    /// Fixes the shapes and profiles that are drawn
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// Time all that are within twice the best time again, in turns, and not only the leaders
    #[arg(long)]
    thorough: bool,

    /// Start nothing new after this long
    #[arg(long, value_parser = parse_seconds)]
    seconds: Option<Duration>,

    /// Do part I of N, counting from 1
    #[arg(long, value_name = "I/N", default_value = "1/1", value_parser = parse_shard)]
    shard: [u64; 2],

    /// Only fill the caches for a later run with the same flags. Shards may then share a machine
    #[arg(long)]
    compile_only: bool,

    #[command(flatten)]
    store: StoreArgs,

    #[command(flatten)]
    device: DeviceArgs,

    #[command(flatten)]
    supervisor: SupervisorArgs,

    #[command(flatten)]
    cluster: SlurmArgs,

    /// Print the totals as JSON
    #[arg(long)]
    json: bool,
}

fn parse_family(name: &str) -> Result<Family, String> {
    let names: Vec<_> = Family::ALL.iter().map(|family| family.name()).collect();
    Family::from_name(name).ok_or_else(|| format!("expected one of {}", names.join(", ")))
}

fn parse_profiles(text: &str) -> Result<usize, &'static str> {
    let count = if text == "all" {
        Some(usize::MAX)
    } else {
        text.parse().ok()
    };
    count
        .filter(|&count| count > 0)
        .ok_or("expected a positive number or `all`")
}

fn parse_shard(text: &str) -> Result<[u64; 2], &'static str> {
    match text
        .split_once('/')
        .map(|(part, parts)| (part.parse::<u64>(), parts.parse()))
    {
        Some((Ok(part), Ok(parts))) if (1..=parts).contains(&part) => Ok([part - 1, parts]),
        _ => Err("expected I/N, with I from 1 to N"),
    }
}

/// What the last worker did.
#[derive(Default, Serialize, Deserialize)]
struct Totals {
    spaces: usize,
    variants: usize,
    /// Whether it reached the corpus's end.
    complete: bool,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    ensure!(
        args.device.profile.forced.is_empty(),
        "`vcl collect` draws its own profiles"
    );
    let (Some(count), Some(store)) = (args.cluster.slurm, &args.store.db) else {
        return args.supervise(|totals| args.print(totals));
    };
    let lines = args.corpus()?.lines;
    let drawn = (
        &args.family,
        args.shapes,
        args.profiles,
        args.seed,
        args.thorough,
    );
    let shards = Shards::beside(
        store,
        format!("{count} {drawn:?} {:?} {lines:?}", args.device),
    );
    if let Some(shard) = slurm::task() {
        (args.shard, args.store.db) = ([shard - 1, count], Some(shards.file(shard, "db")));
        return args.supervise(|totals| shards.report(shard, totals));
    }
    // A bad line shows here, and not in a log.
    lines
        .iter()
        .try_for_each(|line| line.outlines(1, args.seed, false).map(drop))?;
    let count = count.min(lines.len() as u64);
    args.print(shards.run(count, &args.cluster, &args.store.open()?)?)?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn supervise(&self, finish: impl FnOnce(Totals) -> Result<()>) -> Result<ExitCode> {
        self.supervisor
            .run(|session, spent| self.sweep(session, spent), finish)
    }

    fn corpus(&self) -> Result<Corpus> {
        self.corpus
            .as_deref()
            .map_or_else(Corpus::built_in, Corpus::read)
    }

    fn print(&self, totals: Totals) -> Result<()> {
        if self.json {
            return output::json(&totals);
        }
        let verb = if self.compile_only {
            "compiled"
        } else {
            "tried"
        };
        let rest = if totals.complete {
            ""
        } else {
            "; run it again to go on"
        };
        let Totals {
            variants, spaces, ..
        } = totals;
        output::text(&format!(
            "{verb} {variants} variants in {spaces} spaces{rest}\n"
        ))
    }

    fn sweep(&self, session: &Session<'_>, spent: Duration) -> Result<Totals> {
        let sampling = Sampling {
            families: self.family.clone(),
            compile_only: self.compile_only.then_some(self.shard),
            profiles: self.profiles,
            seed: self.seed,
            thorough: self.thorough,
            deadline: self
                .seconds
                .map(|limit| Instant::now() + limit.saturating_sub(spent)),
        };
        let device = self.device.open()?;
        ensure!(
            device.backend() != vcl::Backend::Host,
            "the host has no profiles: choose a CUDA or OpenCL device"
        );
        let outlines = self.outlines(device.info().kind == vcl::DeviceKind::Cpu)?;
        let tuner = Tuner::with_database(device.runtime().clone(), self.store.open()?);
        let precision =
            Precision::allowing(self.device.profile.tf32, self.device.profile.split_f32);
        let policy = Policy::new(
            tuner.into(),
            Mode::Off,
            ForcedProfiles::default(),
            precision,
        );
        let mut totals = Totals::default();
        for outline in &outlines {
            for variants in policy.collect(vcl::internal::bound(outline), &sampling, session)? {
                totals.variants += variants;
                totals.spaces += usize::from(variants > 0);
            }
            if !sampling.has_time() {
                return Ok(totals);
            }
        }
        totals.complete = true;
        Ok(totals)
    }

    /// This shard's programs at each shape. A shard that times takes whole lines of the corpus,
    /// since the shapes of a line share binaries.
    fn outlines(&self, cpu: bool) -> Result<Vec<Outline>> {
        let corpus = self.corpus()?;
        let [part, parts] = if self.compile_only {
            [0, 1]
        } else {
            self.shard
        };
        let mut outlines = Vec::new();
        for (_, line) in (0..)
            .zip(&corpus.lines)
            .filter(|(index, _)| index % parts == part)
        {
            outlines.extend(line.outlines(self.shapes, self.seed, cpu)?);
        }
        Ok(outlines)
    }
}
