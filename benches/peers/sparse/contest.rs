//! All contenders on one matrix.

use std::thread;

use regex::Regex;
use vcl::{Backend, Device, Effort, Program, SparseFormat, SparseMatrix, Tuning, Vector};

use super::cusparse::{Copies, Cusparse};
use super::matrices::Source;
use super::work::{Host, Operands, Real, Work, compare};
use super::{clock, scipy};
use crate::Result;
use crate::contenders::{
    DEFAULT, TUNED, WALL_CLOCK, choose_by_default, choose_by_tuning, profiles_of,
};
use crate::harness::{Harness, Row, is_gpu};

const SETUP: &str = "sparse-setup";
/// The fastest of the default and the forced formats.
const BEST_FORMAT: &str = "best format";

pub struct Contest<'a> {
    pub harness: &'a mut Harness,
    pub filter: &'a Regex,
    pub source: &'a Source,
    pub failures: &'a mut Vec<String>,
}

/// A piece of work under a forced format, or under the default.
type Entry = (Work, Option<SparseFormat>);

/// An entry that has run once, and so has been compiled.
struct Ready<T: Real> {
    program: Program,
    operands: Operands<T>,
}

fn contender(format: Option<SparseFormat>) -> String {
    format.map_or(DEFAULT.to_owned(), |format| format!("as {format}"))
}

/// Whether an error says that a matrix cannot take a format.
fn is_unsuited(error: &vcl::Error) -> bool {
    matches!(error, vcl::Error::Unsupported(message) if message.contains("cannot take the format"))
}

fn prepare<T: Real>(
    shared: &SparseMatrix<T>,
    host: &Host<T>,
    (work, format): Entry,
) -> vcl::Result<Ready<T>> {
    let device = shared.device();
    let mut operands = Operands::new(device, host, work)?;
    let program = match format {
        None => operands.program(shared)?,
        Some(_) => {
            let mut own = SparseMatrix::new(device, &host.matrix)?;
            own.set_format(format)?;
            operands.program(&own)?
        }
    };
    program.run()?;
    Ok(Ready { program, operands })
}

impl Contest<'_> {
    /// The suite and the case. Each suite is one table, with one geometric mean.
    fn names<T: Real>(&self, work: Work) -> (&'static str, String) {
        let suite = match (work, self.source.is_real()) {
            (Work::Product, false) => "sparse-large",
            (Work::Transposed, false) => "sparse-large-transposed",
            (Work::Columns(_), false) => "sparse-large-columns",
            (Work::Sampled(_), false) => "sparse-large-sampled",
            (Work::Product | Work::Transposed, true) => "sparse-real",
            (Work::Columns(_), true) => "sparse-real-columns",
            (Work::Sampled(_), true) => "sparse-real-sampled",
        };
        (suite, format!("{} {} {work}", self.source.name, T::TYPE))
    }

    fn selects(&self, (suite, case): (&str, &str), device: &Device, contender: &str) -> bool {
        self.filter
            .is_match(&format!("{suite}/{}/{case}/{contender}", device.id()))
    }

    /// What the filter and the shard leave of the work that suits a device.
    fn entries<T: Real>(&mut self, device: &Device) -> Vec<Entry> {
        let (is_cuda, is_real) = (device.backend() == Backend::Cuda, self.source.is_real());
        let mut entries = Vec::new();
        for work in Work::ALL {
            let suits = match work {
                Work::Product => true,
                Work::Transposed => is_cuda || is_real,
                _ if is_real => is_cuda && size_of::<T>() == 4,
                Work::Columns(32) => is_gpu(device),
                _ => is_cuda,
            };
            let (suite, case) = self.names::<T>(work);
            if !suits
                || !self.harness.takes(Row {
                    suite,
                    device,
                    case: &case,
                })
            {
                continue;
            }
            // OpenCL on a GPU is compared with CUDA, by default alone. The host has no formats.
            let forces = work == Work::Product
                && (is_cuda || !is_gpu(device))
                && device.backend() != Backend::Host;
            let formats = [None].into_iter().chain(
                SparseFormat::ALL
                    .iter()
                    .copied()
                    .map(Some)
                    .filter(|_| forces),
            );
            let selected =
                formats.filter(|&format| self.selects((suite, &case), device, &contender(format)));
            entries.extend(selected.map(|format| (work, format)));
        }
        entries
    }

    fn record<T: Real>(
        &mut self,
        device: &Device,
        work: Work,
        contender: &str,
        time: f64,
        note: String,
    ) {
        let (suite, case) = self.names::<T>(work);
        println!(
            "{suite}/{}/{case}/{contender}: {time:.1} µs  {note}",
            device.id()
        );
        self.harness.profiles.set(note);
        self.harness.record(
            Row {
                suite,
                device,
                case: &case,
            },
            contender,
            time,
        );
    }

    fn fail(&mut self, device: &Device, what: &str, error: impl std::fmt::Display) {
        let failure = format!("{} on {}, {what}: {error}", self.source.name, device.id());
        eprintln!("failed: {failure}");
        self.failures.push(failure);
    }

    /// Times a device in one type. Neither the peer nor the matrix is made unless it is needed.
    pub fn run<'a, T: Real>(
        &mut self,
        device: &Device,
        peer: &dyn Fn() -> Option<&'a Cusparse>,
        host: &dyn Fn() -> &'a Host<T>,
    ) {
        let entries = self.entries::<T>(device);
        if !entries.is_empty()
            && let Err(error) = self.run_entries(device, peer(), host(), &entries)
        {
            self.fail(device, T::TYPE.name(), error);
        }
        let case = format!("{} {}", self.source.name, T::TYPE);
        let row = Row {
            suite: SETUP,
            device,
            case: &case,
        };
        let suits = device.backend() == Backend::Cuda || !is_gpu(device);
        if suits
            && self.harness.takes(row)
            && self.selects((SETUP, &case), device, DEFAULT)
            && let Err(error) = self.time_setup(row, host())
        {
            self.fail(device, "setting up", error);
        }
    }

    fn run_entries<T: Real>(
        &mut self,
        device: &Device,
        peer: Option<&Cusparse>,
        host: &Host<T>,
        entries: &[Entry],
    ) -> Result {
        let (shared, copies) = (SparseMatrix::new(device, &host.matrix)?, Copies::new());
        let mut fastest = None;
        choose_by_default(device);
        // Entries are compiled side by side, and then timed one at a time.
        for entries in entries.chunks(rayon::current_num_threads()) {
            let prepared = thread::scope(|scope| {
                let shared = &shared;
                let spawn = |&entry| scope.spawn(move || prepare(shared, host, entry));
                let threads = Vec::from_iter(entries.iter().map(spawn));
                let panicked = |_| Err(vcl::Error::Driver("it panicked".into()));
                Vec::from_iter(
                    threads
                        .into_iter()
                        .map(|thread| thread.join().unwrap_or_else(panicked)),
                )
            });
            for (&entry @ (work, format), ready) in entries.iter().zip(prepared) {
                let what = format!("{} {work} {}", T::TYPE, contender(format));
                let mut ready = match ready {
                    Ok(ready) => ready,
                    Err(error) if format.is_some() && is_unsuited(&error) => continue,
                    Err(error) => {
                        self.fail(device, &what, error);
                        continue;
                    }
                };
                let expected = host.expected(work);
                match self.time_ours(host, entry, &mut ready, &expected) {
                    Ok(time)
                        if work == Work::Product && fastest.is_none_or(|(best, _)| time < best) =>
                    {
                        fastest = Some((time, format));
                    }
                    Ok(_) => {}
                    Err(error) => self.fail(device, &what, error),
                }
                let (name, theirs) = match peer {
                    _ if format.is_some() => continue,
                    Some(peer) => (
                        "cuSPARSE",
                        peer.best((host, &copies), work, &mut ready.operands, &expected),
                    ),
                    None if is_gpu(device) => continue,
                    None => (
                        "SciPy",
                        scipy::time(host, work, &expected).map(|time| (time, String::new())),
                    ),
                };
                match theirs {
                    Ok((time, note)) => self.record::<T>(device, work, name, time, note),
                    Err(error) => {
                        eprintln!("skipped: {name} on {} {what}: {error}", self.source.name)
                    }
                }
            }
        }
        if let Some((time, format)) =
            fastest.filter(|_| entries.iter().any(|entry| entry.1.is_some()))
        {
            self.record::<T>(device, Work::Product, BEST_FORMAT, time, contender(format));
        }
        self.time_tuned(&shared, host, entries)
    }

    fn time_ours<T: Real>(
        &mut self,
        host: &Host<T>,
        (work, format): Entry,
        ready: &mut Ready<T>,
        expected: &[f64],
    ) -> Result<f64> {
        let (program, device) = (&ready.program, ready.program.device());
        let time = clock::repeated(device, || program.run())?;
        let by_wall = (format.is_none() && device.backend() == Backend::Cuda)
            .then(|| clock::repeated_by_wall(device, || program.run()));
        compare(&ready.operands.take(host.checked(work))?, expected)?;
        self.record::<T>(device, work, &contender(format), time, profiles_of(program));
        if let Some(time) = by_wall {
            self.record::<T>(device, work, WALL_CLOCK, time?, String::new());
        }
        if format.is_none() {
            let (suite, case) = self.names::<T>(work);
            let row = Row {
                suite,
                device,
                case: &case,
            };
            self.harness
                .time_forced(row, std::slice::from_ref(program))?;
        }
        Ok(time)
    }

    /// Tuning takes far longer than all the rest, so it is done only if `VCL_BENCH_EFFORT` is set.
    fn time_tuned<T: Real>(
        &mut self,
        shared: &SparseMatrix<T>,
        host: &Host<T>,
        entries: &[Entry],
    ) -> Result {
        let (device, tuning) = (shared.device(), self.harness.tuning);
        if std::env::var_os("VCL_BENCH_EFFORT").is_none()
            || tuning == Tuning::Off
            || device.backend() == Backend::Host
        {
            return Ok(());
        }
        let effort = if tuning == Tuning::Quick {
            Effort::Quick
        } else {
            Effort::Full
        };
        for &entry @ (work, format) in entries {
            choose_by_tuning(device, Tuning::Predict);
            let Ready {
                program,
                mut operands,
            } = match prepare(shared, host, entry) {
                Err(error) if format.is_some() && is_unsuited(&error) => continue,
                ready => ready?,
            };
            println!("{}", program.tune(effort)?);
            operands.take(host.checked(work))?;
            let time = clock::repeated(device, || program.run())?;
            compare(&operands.take(host.checked(work))?, &host.expected(work))?;
            let name = format.map_or(TUNED.to_owned(), |format| format!("tuned as {format}"));
            self.record::<T>(device, work, &name, time, profiles_of(&program));
        }
        Ok(())
    }

    /// Times making a matrix, and then its first product, when another like it has compiled the kernels.
    fn time_setup<T: Real>(&mut self, row: Row<'_>, host: &Host<T>) -> Result {
        let device = row.device;
        choose_by_default(device);
        let mut ready = prepare(
            &SparseMatrix::new(device, &host.matrix)?,
            host,
            (Work::Product, None),
        )?;
        let product = clock::repeated(device, || ready.program.run())?;
        let mut made = None;
        let making = clock::once(device, || {
            SparseMatrix::new(device, &host.matrix).map(|it| made = Some(it))
        })?;
        let matrix = made.expect("it has been made");
        let first = clock::once(device, || ready.operands.program(&matrix)?.run())?;
        let csr = &host.matrix;
        let [starts, columns] =
            [csr.starts(), csr.columns()].map(|it| Vector::from_slice(device, it));
        let (starts, columns, values) =
            (starts?, columns?, Vector::from_slice(device, csr.values())?);
        let mut made_there = || {
            let matrix =
                SparseMatrix::from_device_csr(csr.rows(), csr.cols(), &starts, &columns, &values)?;
            let program = ready.operands.program(&matrix)?;
            program.run().map(|()| program)
        };
        // Its memory goes back to the pool, where the one that is timed finds it.
        drop(made_there()?);
        let mut program = None;
        let from_device = clock::once(device, || made_there().map(|it| program = Some(it)))?;
        let program = program.expect("it has been made");
        let later = clock::repeated(device, || program.run())?;
        let products = first / product;
        println!(
            "{SETUP}/{}/{}: {making:.0} µs to make it, then {first:.0} µs or {products:.0} products; {} bytes",
            device.id(),
            row.case,
            matrix.device_bytes()
        );
        for (contender, time) in [
            (DEFAULT, first),
            ("30 products", 30.0 * product),
            ("making it", making),
            ("from the device", from_device),
            ("30 products of that", 30.0 * later),
        ] {
            self.harness.record(row, contender, time);
        }
        Ok(())
    }
}
