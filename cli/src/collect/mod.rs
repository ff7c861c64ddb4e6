//! `vcl collect`: times variants of many programs and shapes, as data for `vcl train`.

pub mod corpus;
mod shapes;
mod slurm;
mod sweeper;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use vcl::Family;
use vcl_tuner::{Sampling, Session};

use self::corpus::{Corpus, Line};
use self::slurm::{Shards, SlurmArgs};
pub use self::sweeper::{Sweeper, Totals};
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

    /// Shapes to draw for each program that has letters in its sizes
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

pub fn run(mut args: Args) -> Result<ExitCode> {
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
    // A bad flag or line shows here, and not in a log.
    Sweeper::check(&args.device)?;
    lines
        .iter()
        .try_for_each(|line| line.bind(line.draw(1, args.seed, true).remove(0)).map(drop))?;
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
        let lines = self.lines()?;
        Sweeper::new(&self.device, self.store.open()?)?.sweep(
            &lines,
            self.shapes,
            &sampling,
            session,
        )
    }

    /// This shard's lines. A shard that times takes whole lines of the corpus, since the shapes of a
    /// line share binaries.
    fn lines(&self) -> Result<Vec<Line>> {
        let [part, parts] = if self.compile_only {
            [0, 1]
        } else {
            self.shard
        };
        let lines = self.corpus()?.lines.into_iter();
        Ok(lines.skip(part as usize).step_by(parts as usize).collect())
    }
}
