//! `vcl collect --slurm`: runs the shards as a job array, submits those that fail again, and merges them.
//!
//! A task is this same command with the same arguments, and learns its shard from [`TASK_VARIABLE`]. Each
//! has a store of its own, since the locks of a network file system cannot be trusted with many writers.

use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;
use serde::{Deserialize, Serialize};
use vcl_tuner::{Archive, Database};

use super::Totals;

const TASK_VARIABLE: &str = "VCL_COLLECT_TASK";

/// The first and the longest pause between looks at the queue.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];

#[derive(clap::Args)]
pub struct SlurmArgs {
    /// Run as a Slurm job array of N shards, wait for it, and merge the results into --db
    #[arg(long, value_name = "N", requires = "db", conflicts_with_all = ["shard", "compile_only"],
        value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub slurm: Option<u64>,

    /// Pass an option to sbatch, as in --sbatch=--gres=gpu:1. May be repeated
    #[arg(
        long,
        value_name = "OPTION",
        requires = "slurm",
        allow_hyphen_values = true
    )]
    sbatch: Vec<OsString>,

    /// Submit a shard that fails or is cancelled up to N times in all
    #[arg(long, value_name = "N", default_value_t = 3, requires = "slurm", value_parser = clap::value_parser!(u32).range(1..=100))]
    attempts: u32,
}

/// What a task leaves when it ends in order.
#[derive(Serialize, Deserialize)]
struct Report {
    sweep: String,
    totals: Totals,
}

/// The shards of one sweep, whose files lie in a folder beside its store. They count from 1.
pub struct Shards {
    folder: PathBuf,
    /// Spells out all that decides what they time.
    sweep: String,
}

/// The shard that this process is to do, if Slurm started it.
pub fn task() -> Option<u64> {
    env::var(TASK_VARIABLE)
        .ok()?
        .parse()
        .ok()
        .filter(|&shard| shard > 0)
}

/// Runs one of Slurm's commands, and gives what it printed.
fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .output()
        .with_context(|| format!("cannot run Slurm's {name}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", errors.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The batch script, which runs this command in this folder.
fn script() -> Result<Vec<u8>> {
    let quoted =
        |word: OsString| anyhow::Ok(shlex::bytes::try_quote(word.as_encoded_bytes())?.into_owned());
    let mut script = b"#!/bin/sh\ncd ".to_vec();
    script.extend(quoted(env::current_dir()?.into())?);
    script.extend(format!(" && {TASK_VARIABLE}=$SLURM_ARRAY_TASK_ID exec").bytes());
    for word in [env::current_exe()?.into()]
        .into_iter()
        .chain(env::args_os().skip(1))
    {
        script.push(b' ');
        script.extend(quoted(word)?);
    }
    script.push(b'\n');
    Ok(script)
}

impl Shards {
    pub fn beside(store: &Path, sweep: String) -> Self {
        let mut folder = store.as_os_str().to_owned();
        folder.push(".shards");
        Self {
            folder: folder.into(),
            sweep,
        }
    }

    pub fn file(&self, shard: u64, extension: &str) -> PathBuf {
        self.folder.join(format!("{shard}.{extension}"))
    }

    /// Notes that a shard has ended in order.
    pub fn report(&self, shard: u64, totals: Totals) -> Result<()> {
        let report = Report {
            sweep: self.sweep.clone(),
            totals,
        };
        Ok(vcl_files::replace(
            &self.file(shard, "json"),
            serde_json::to_string(&report)?,
        )?)
    }

    fn totals(&self, shard: u64) -> Option<Totals> {
        let report: Report =
            serde_json::from_slice(&fs::read(self.file(shard, "json")).ok()?).ok()?;
        (report.sweep == self.sweep).then_some(report.totals)
    }

    /// Runs the first `count` shards, but for those that an earlier run completed. The totals are of all of them.
    pub fn run(&self, count: u64, args: &SlurmArgs, store: &Database) -> Result<Totals> {
        fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot make {}", self.folder.display()))?;
        let lock = File::create(self.folder.join("lock"))?;
        let is_taken = matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(
            !is_taken,
            "another `vcl collect` is waiting for {}",
            self.folder.display()
        );
        let unreported =
            || Vec::from_iter((1..=count).filter(|&shard| self.totals(shard).is_none()));
        // The jobs of a run that was interrupted may still be going.
        self.wait(count)?;
        for shard in (1..=count).filter(|&shard| self.totals(shard).is_some_and(|it| !it.complete))
        {
            fs::remove_file(self.file(shard, "json"))?;
        }
        let mut attempts = (0..args.attempts)
            .map(|_| unreported())
            .take_while(|left| !left.is_empty());
        let outcome =
            attempts.try_for_each(|left| self.submit(&left, args).and_then(|()| self.wait(count)));
        self.merge(store)?;
        outcome?;
        let logs = Vec::from_iter(
            unreported()
                .into_iter()
                .map(|shard| self.file(shard, "log").display().to_string()),
        );
        ensure!(
            logs.is_empty(),
            "{} of {count} shards did not finish. What they timed is merged, and the same command goes on. See {}",
            logs.len(),
            logs.join(", ")
        );
        let add = |sum: Totals, part: Totals| Totals {
            spaces: sum.spaces + part.spaces,
            variants: sum.variants + part.variants,
            complete: sum.complete && part.complete,
        };
        Ok((1..=count)
            .filter_map(|shard| self.totals(shard))
            .reduce(add)
            .unwrap_or_default())
    }

    /// Finds this folder's jobs in the queue, whichever run submitted them.
    fn job_name(&self) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        self.folder.canonicalize()?.hash(&mut hasher);
        Ok(format!("vcl-{:016x}", hasher.finish()))
    }

    fn submit(&self, shards: &[u64], args: &SlurmArgs) -> Result<()> {
        let (folder, list) = (
            self.folder.canonicalize()?,
            Vec::from_iter(shards.iter().map(u64::to_string)).join(","),
        );
        vcl_files::replace(&folder.join("job.sh"), script()?)?;
        let mut sbatch = Command::new("sbatch");
        sbatch
            .args(&args.sbatch)
            .args(["--parsable", "--output=%a.log", "--open-mode=append"]);
        sbatch.args([
            format!("--array={list}"),
            format!("--job-name={}", self.job_name()?),
        ]);
        let job = output_of(
            sbatch
                .arg("--chdir")
                .arg(&folder)
                .arg(folder.join("job.sh")),
        )?;
        eprintln!("submitted job {} for shards {list}", job.trim());
        Ok(())
    }

    fn wait(&self, count: u64) -> Result<()> {
        let mut squeue = Command::new("squeue");
        squeue
            .args(["--noheader", "--all", "--array", "--format=%i"])
            .arg(format!("--name={}", self.job_name()?));
        let (bar, mut pause) = (ProgressBar::new(count), PAUSES[0]);
        loop {
            let queued = output_of(&mut squeue)?.lines().count() as u64;
            if queued == 0 {
                bar.finish_and_clear();
                return Ok(());
            }
            bar.set_position(count.saturating_sub(queued));
            thread::sleep(pause);
            pause = pause.mul_f64(1.25).min(PAUSES[1]);
        }
    }

    /// Takes up every shard's store, finished or not. One that cannot be read hides no other.
    fn merge(&self, store: &Database) -> Result<()> {
        for entry in self.folder.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|it| it == "db") {
                match Database::open(&path).and_then(|part| Archive::of(&part, true)) {
                    Ok(part) => drop(store.merge(&part)?),
                    Err(error) => eprintln!("warning: leaving out {}: {error}", path.display()),
                }
            }
        }
        Ok(())
    }
}
