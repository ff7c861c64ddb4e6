//! Answers the layer in each of an application's processes, and turns what it says into rows.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;

use super::wire::{self, Build, Message, Wire};
use super::worker::{self, Job};
use crate::characterize::args::ApplicationArgs;
use crate::characterize::report::Row;
use crate::characterize::writer::Writer;
use crate::sweep::printable;
use crate::worker::Worker;

/// What there is to say once the application has ended.
#[derive(Default)]
pub struct Summary {
    pub is_loaded: bool,
    /// How often each kernel was launched, whether or not it was characterized.
    pub launches: BTreeMap<String, u64>,
    pub rows: u64,
    pub failures: u64,
    pub first_failure: Option<String>,
    pub over_budget: u64,
}

struct State<'a> {
    summary: Summary,
    launches: u64,
    tickets: u64,
    writer: Result<Writer<'a>>,
}

pub struct Server<'a> {
    args: &'a ApplicationArgs,
    folder: &'a Path,
    state: Mutex<State<'a>>,
    /// There is one, so that one launch is in memory at a time.
    worker: Mutex<Worker>,
}

/// The launches of one process that are not yet written. As in AIWC, a transfer to the device counts
/// for the next launch, and one to the host for the last. So the last launch's row is held back.
#[derive(Default)]
struct Process {
    /// Each row, with its ticket until it is characterized.
    rows: VecDeque<(Row, Option<u64>)>,
    /// Whether the last of `rows` is the process's last launch, and no skipped one came after it.
    holds_last: bool,
    sent: u64,
    /// Where it lends its launches.
    socket: Option<PathBuf>,
}

impl Process {
    fn last_launch(&mut self) -> Option<&mut Row> {
        self.rows
            .back_mut()
            .filter(|_| self.holds_last)
            .map(|(row, _)| row)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Server<'a> {
    pub fn new(args: &'a ApplicationArgs, folder: &'a Path, writer: Writer<'a>) -> Self {
        let state = State {
            summary: Summary::default(),
            launches: 0,
            tickets: 0,
            writer: Ok(writer),
        };
        Self {
            args,
            folder,
            state: Mutex::new(state),
            worker: Mutex::default(),
        }
    }

    pub fn finish(self) -> Result<(Writer<'a>, Summary)> {
        let state = self
            .state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        Ok((state.writer?, state.summary))
    }

    /// Serves one process until it ends.
    pub fn serve(&self, stream: UnixStream) {
        let (mut input, mut process) = (BufReader::new(&stream), Process::default());
        let mut converse = || -> io::Result<()> {
            stream.set_nonblocking(false)?;
            loop {
                if let Some(answer) = self.handle(Message::get(&mut input)?, &mut process) {
                    answer.put(&mut &stream)?;
                }
                let ready = process
                    .rows
                    .iter()
                    .take_while(|(_, ticket)| ticket.is_none())
                    .count();
                let ready = ready.min(process.rows.len() - usize::from(process.holds_last));
                process
                    .rows
                    .drain(..ready)
                    .for_each(|(row, _)| self.write(&row));
            }
        };
        // The conversation only ends with an error, which is usually the end of the stream.
        converse().ok();
        process.socket.take().map(std::fs::remove_file);
        let unused = process.sent;
        if let Some(row) = process.last_launch() {
            row.host_to_device += unused;
        }
        for (mut row, ticket) in process.rows {
            if ticket.is_some() {
                row.error = Some("its process ended before its buffers could be read".to_owned());
            }
            self.write(&row);
        }
    }

    fn handle(&self, message: Message, process: &mut Process) -> Option<u64> {
        match message {
            Message::Loaded => {
                lock(&self.state).summary.is_loaded = true;
                self.prepare(None);
            }
            Message::Building { program } => self.prepare(Some(&program)),
            Message::HostToDevice => process.sent += 1,
            Message::DeviceToHost => process.last_launch()?.device_to_host += 1,
            Message::Ask { kernel } => return Some(self.ticket(kernel)),
            Message::Refused { kernel } => {
                let launches = &mut lock(&self.state).summary.launches;
                let earlier = launches.remove(&kernel)? - 1;
                launches.extend((earlier > 0).then_some((kernel, earlier)));
            }
            Message::Launched { kernel, ticket } => {
                let mut state = lock(&self.state);
                state.launches += 1;
                let row = Row {
                    kernel,
                    launch: Some(state.launches),
                    host_to_device: std::mem::take(&mut process.sent),
                    ..Row::default()
                };
                process.holds_last = ticket != 0;
                process
                    .rows
                    .extend(process.holds_last.then_some((row, Some(ticket))));
            }
            Message::Captured {
                socket,
                ticket,
                problem,
            } => {
                let socket = self.folder.join(wire::lender_socket(socket));
                let is_lent = problem.is_none();
                if let Some((row, waits)) = process
                    .rows
                    .iter_mut()
                    .find(|(_, each)| *each == Some(ticket))
                {
                    *waits = None;
                    match problem {
                        Some(problem) => row.error = Some(problem),
                        None => self.characterize(row, &socket, ticket),
                    }
                }
                process.socket = process.socket.take().or(is_lent.then_some(socket));
                return Some(0);
            }
        }
        None
    }

    /// A new number if the flags take this launch of the kernel, or else 0.
    fn ticket(&self, kernel: String) -> u64 {
        let mut state = lock(&self.state);
        let is_named = self.args.kernels.is_empty() || self.args.kernels.contains(&kernel);
        let count = state.summary.launches.entry(kernel).or_default();
        let position = count.checked_sub(self.args.skip);
        *count += 1;
        let is_in_range = position
            .is_some_and(|position| self.args.launches.is_none_or(|most| position < most.get()));
        state.tickets += 1;
        if is_named && is_in_range && state.writer.is_ok() {
            state.tickets
        } else {
            0
        }
    }

    /// Readies the worker for a launch, unless it is busy with another process's.
    fn prepare(&self, program: Option<&Build>) {
        if let Ok(mut worker) = self.worker.try_lock() {
            worker::prepare(&mut worker, program);
        }
    }

    fn characterize(&self, row: &mut Row, socket: &Path, ticket: u64) {
        let job = Job {
            socket: socket.into(),
            ticket,
            launch: row.launch.unwrap_or(0),
        };
        let outcome = worker::characterize(&mut lock(&self.worker), job, &row.kernel);
        lock(&self.state).summary.over_budget += u64::from(outcome.is_over_budget);
        let Row {
            groups,
            groups_run,
            metrics,
            error,
            ..
        } = outcome.row;
        (row.groups, row.groups_run, row.metrics, row.error) = (groups, groups_run, metrics, error);
    }

    /// After an error in writing, no more launches are taken, and the application runs on.
    fn write(&self, row: &Row) {
        let state = &mut *lock(&self.state);
        state.summary.rows += 1;
        if let Some(error) = &row.error {
            state.summary.failures += 1;
            let line = printable(error.lines().take(2).collect::<Vec<_>>().join(" "));
            let first = format!(
                "launch {} of `{}`: {line}",
                row.launch.unwrap_or(0),
                printable(&row.kernel)
            );
            state.summary.first_failure.get_or_insert(first);
        }
        if let Ok(Err(error)) = state.writer.as_mut().map(|writer| writer.write(row)) {
            state.writer = Err(error);
        }
    }
}
