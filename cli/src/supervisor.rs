//! Runs searches in a worker process, so that a candidate that crashes or hangs costs only itself.
//!
//! The worker reports each compilation and launch before and after. If it crashes or passes the
//! deadline during one, the next worker skips that candidate, and finds the earlier results in the
//! store.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vcl_tuner::{Event, Session, Task};

use crate::{system, worker};

/// After this many workers have crashed or hung, the fault is taken to be the device's.
const MAX_RESTARTS: usize = 50;

/// The flags of commands that time candidates.
#[derive(clap::Args)]
pub struct SupervisorArgs {
    /// Give up on a candidate that takes longer than this to compile or to run
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = parse_seconds)]
    deadline: Duration,

    /// How many variants to compile at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

/// Reads a positive number of seconds.
pub fn parse_seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .filter(|seconds| (0.001..=1e8).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or("expected seconds, from 0.001 to 1e8")
}

/// What a worker is told when it starts.
#[derive(Default, Serialize, Deserialize)]
struct Instructions {
    skip: HashSet<String>,
    /// Compile one variant at a time, so that the next crash can be traced to one.
    serial: bool,
    /// The time that earlier workers used.
    spent: Duration,
}

/// A line from a worker.
#[derive(Serialize, Deserialize)]
enum Message<T> {
    Event(Event),
    Done(T),
    Failed(String),
}

/// How a worker ended.
enum Ending<T> {
    Done(T),
    /// Why, and the tasks that were under way.
    Failed(String, Vec<Task>),
}

impl SupervisorArgs {
    /// Does `work` in a worker, which also gets the time already spent, and then `finish` here.
    pub fn run<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        work: impl FnOnce(&Session<'_>, Duration) -> Result<T>,
        finish: impl FnOnce(T) -> Result<()>,
    ) -> Result<ExitCode> {
        self.run_for(Duration::ZERO, work, finish)
    }

    /// The same for work that takes a known time, which the progress bar then follows in place of
    /// each space's candidates.
    pub fn run_for<T: Serialize + DeserializeOwned + Send + 'static>(
        &self,
        length: Duration,
        work: impl FnOnce(&Session<'_>, Duration) -> Result<T>,
        finish: impl FnOnce(T) -> Result<()>,
    ) -> Result<ExitCode> {
        if worker::is_child() {
            self.serve(work)?;
        } else {
            // The worker's standard input carries its instructions, and never ends.
            let names_stdin =
                std::env::args_os().any(|word| word.to_string_lossy().contains("/dev/stdin"));
            ensure!(
                !names_stdin,
                "this command cannot read standard input: save it to a file first"
            );
            finish(supervise(worker::this_command, self.deadline, length)?)?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn serve<T: Serialize>(
        &self,
        work: impl FnOnce(&Session<'_>, Duration) -> Result<T>,
    ) -> Result<()> {
        let line = io::stdin()
            .lines()
            .next()
            .context("the worker got no instructions")??;
        let instructions: Instructions = serde_json::from_str(&line)?;
        // Standard input closes when the supervisor dies, and a hung kernel must not outlive it.
        thread::spawn(|| {
            io::stdin().lines().for_each(drop);
            system::kill_self();
        });
        let send = |message: Message<T>| -> Result<()> {
            // A driver may have printed an unfinished line, which must not run into the message.
            let line = format!("\n{}\n", serde_json::to_string(&message)?);
            Ok(io::stdout().lock().write_all(line.as_bytes())?)
        };
        let observer = |event| drop(send(Message::Event(event)));
        let mut session = Session::default();
        let jobs = if instructions.serial {
            Some(1)
        } else {
            self.jobs
        };
        session.jobs = jobs.map_or(session.jobs, usize::from);
        (session.skip, session.observer) = (instructions.skip, &observer);
        send(match work(&session, instructions.spent) {
            Ok(result) => Message::Done(result),
            Err(error) => Message::Failed(format!("{error:#}")),
        })
    }
}

/// Starts workers until one finishes.
fn supervise<T: DeserializeOwned + Send + 'static>(
    command: impl Fn() -> Result<Command>,
    deadline: Duration,
    length: Duration,
) -> Result<T> {
    let (start, mut instructions) = (Instant::now(), Instructions::default());
    let unit = if length.is_zero() { "" } else { " s" };
    let style = ProgressStyle::with_template(&format!(
        "{{bar:24}} {{pos}}/{{len}}{unit} {{prefix}} {{wide_msg}}"
    ))?;
    let bar = ProgressBar::new(0).with_style(style);
    let show = |event| {
        show(event, &bar);
        if !length.is_zero() {
            bar.set_length(length.as_secs());
            bar.set_position(start.elapsed().min(length).as_secs());
        }
    };
    for _ in 0..=MAX_RESTARTS {
        instructions.spent = start.elapsed();
        let ending = Worker::start(command()?, &instructions)?.watch(deadline, &show);
        bar.finish_and_clear();
        let (reason, unfinished) = match ending {
            Ending::Done(result) => return Ok(result),
            Ending::Failed(reason, unfinished) => (reason, unfinished),
        };
        match &unfinished[..] {
            [] => bail!(reason),
            [Task::Compile(name) | Task::Launch(name)] => {
                let profile = name.split_once('/').map_or(&**name, |(_, profile)| profile);
                if !instructions.skip.insert(name.clone()) {
                    bail!("{profile}: {reason}");
                }
                eprintln!("warning: leaving out {profile}: {reason}");
                instructions.serial = false;
            }
            _ => instructions.serial = true,
        }
    }
    bail!("{MAX_RESTARTS} workers crashed or hung; what they measured is stored")
}

/// A worker process, which is killed when this is dropped.
struct Worker(Child);

impl Worker {
    fn start(mut command: Command, instructions: &Instructions) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut worker = Self(child.context("cannot start a worker process")?);
        let instructions = serde_json::to_string(instructions)?;
        // If it has died the write fails, and `watch` then reports its exit status.
        worker
            .0
            .stdin
            .as_mut()
            .map(|pipe| writeln!(pipe, "{instructions}"));
        Ok(worker)
    }

    fn watch<T: DeserializeOwned + Send + 'static>(
        mut self,
        deadline: Duration,
        show: &dyn Fn(Event),
    ) -> Ending<T> {
        let (sender, messages) = mpsc::channel();
        let output = BufReader::new(self.0.stdout.take().expect("the output is piped"));
        thread::spawn(move || {
            let lines = output.split(b'\n').map_while(Result::ok);
            let mut read = lines.filter_map(|line| serde_json::from_slice(&line).ok());
            read.try_for_each(|message: Message<T>| sender.send(message).ok())
        });
        let mut open = HashMap::<Task, Instant>::new();
        let reason = loop {
            let oldest = open.iter().min_by_key(|(_, begun)| **begun);
            let waited = oldest.map_or(Duration::ZERO, |(_, begun)| begun.elapsed());
            match (
                messages.recv_timeout(deadline.saturating_sub(waited)),
                oldest,
            ) {
                (Ok(Message::Event(Event::Begin(task))), _) => {
                    open.insert(task, Instant::now());
                }
                (Ok(Message::Event(Event::End(task))), _) => _ = open.remove(&task),
                (Ok(Message::Event(event)), _) => show(event),
                (Ok(Message::Done(result)), _) => return Ending::Done(result),
                (Ok(Message::Failed(reason)), _) => break reason,
                (Err(RecvTimeoutError::Timeout), None) => {}
                (Err(RecvTimeoutError::Timeout), Some((task, _))) => {
                    let reason = format!("it ran past the deadline of {deadline:?}");
                    return Ending::Failed(reason, vec![task.clone()]);
                }
                (Err(RecvTimeoutError::Disconnected), _) => match self.0.wait() {
                    Ok(status) => break format!("the worker process crashed ({status})"),
                    Err(error) => break error.to_string(),
                },
            }
        };
        let (launches, compilations): (Vec<_>, Vec<_>) = open
            .into_keys()
            .partition(|task| matches!(task, Task::Launch(_)));
        Ending::Failed(
            reason,
            if launches.is_empty() {
                compilations
            } else {
                launches
            },
        )
    }
}

fn show(event: Event, bar: &ProgressBar) {
    match event {
        Event::Begin(_) | Event::End(_) => {}
        Event::Space { title, trials } => {
            bar.reset();
            bar.set_length(trials as u64);
            bar.set_prefix("");
            bar.set_message(title);
        }
        Event::Tried { best } => {
            bar.set_prefix(best.map_or_else(String::new, |time| format!("best {time:.1} µs")));
            bar.inc(1);
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Supervises a shell script, which finds its instructions in `$instructions`.
    fn supervise_script(script: &str, deadline: Duration) -> Result<String> {
        let prelude = r#"read -r instructions
            begin() { echo "{\"Event\":{\"Begin\":{\"$1\":\"space/$2\"}}}"; }
            end() { echo "{\"Event\":{\"End\":{\"$1\":\"space/$2\"}}}"; }
            told() { case $instructions in *$1*) true;; *) false;; esac; }
            finish() { echo "{\"Done\":\"$1\"}"; exit; }"#;
        let command = || {
            let mut command = Command::new("sh");
            command.arg("-c").arg(format!("{prelude}\n{script}"));
            Ok(command)
        };
        supervise(command, deadline, Duration::ZERO)
    }

    const LONG: Duration = Duration::from_secs(60);

    #[test]
    fn a_crash_costs_only_the_candidate_that_was_running() {
        let script = "told good && finish blamed; told bad && finish skipped
            begin Launch good; end Launch good; begin Compile good2; begin Launch bad; kill -9 $$";
        assert_eq!(supervise_script(script, LONG).unwrap(), "skipped");
    }

    #[test]
    fn a_hang_ends_at_the_deadline() {
        let script = "told bad && finish skipped; begin Launch bad; read -r never";
        let result = supervise_script(script, Duration::from_millis(100));
        assert_eq!(result.unwrap(), "skipped");
    }

    #[test]
    fn a_crash_among_compilations_is_narrowed_to_one() {
        let script = "told good && finish blamed; told bad && finish skipped
            begin Compile good; told :true && end Compile good; begin Compile bad; kill -9 $$";
        assert_eq!(supervise_script(script, LONG).unwrap(), "skipped");
    }

    #[test]
    fn a_failure_that_is_no_candidates_is_an_error() {
        let error = supervise_script(r#"echo noise; echo '{"Failed":"no room"}'"#, LONG);
        assert_eq!(error.unwrap_err().to_string(), "no room");
        let error = supervise_script("begin Launch bad; exit 3", LONG).unwrap_err();
        assert!(error.to_string().contains("crashed"), "{error}");
    }
}
