//! Times the CPU devices beside NumPy, in turns, and prints a table of ratios for each suite.
//!
//! `cargo bench --bench numpy -- [FILTER...]` runs the cases whose `SUITE/CASE` holds any filter.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `VCL_DEVICE` | Time this device alone. By default, `host` and every OpenCL CPU |
//! | `VCL_BENCH_CPU_TIME` | If set, count processor time, which other programs disturb less. Pin the run to one core |
//! | `VCL_BENCH_PYTHON` | A Python that has NumPy 2 and SciPy. By default, `python3` |

mod cases;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::Instant;

use cases::{Case, Operand};
use vcl::{Device, Element, Matrix, Program, Vector};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How many turns each contender gets. The median counts.
const TURNS: usize = 7;
/// About how long the back-to-back calls of one turn take, in microseconds.
const TURN: f64 = 20_000.0;

/// The time on the clock in use, from some fixed moment.
fn seconds() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    #[cfg(unix)]
    if std::env::var_os("VCL_BENCH_CPU_TIME").is_some() {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        // SAFETY: the pointer is to a local.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        return time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9;
    }
    START.elapsed().as_secs_f64()
}

/// The Python process.
struct NumPy {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl NumPy {
    fn start() -> Result<Self> {
        let python = std::env::var_os("VCL_BENCH_PYTHON").unwrap_or("python3".into());
        let mut child = Command::new(python)
            .args(["-c", include_str!("peer.py")])
            // OpenBLAS's threads spin for 2^this cycles after a call. That spans the gap between
            // its own calls, but by default it would also span the next contender's turn.
            .env("OPENBLAS_THREAD_TIMEOUT", "21")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let answers = BufReader::new(child.stdout.take().expect("it is piped"));
        Ok(Self { child, answers })
    }

    fn ask(&mut self, fields: &[String]) -> Result<f64> {
        let commands = self.child.stdin.as_mut().expect("it is piped");
        writeln!(commands, "{}", fields.join("\t"))?;
        let mut answer = String::new();
        if self.answers.read_line(&mut answer)? == 0 {
            return Err("Python stopped: set VCL_BENCH_PYTHON to one with NumPy and SciPy".into());
        }
        Ok(answer.trim().parse()?)
    }

    /// Sets a case up, and gives the sum of the magnitudes of its result.
    fn prepare(&mut self, case: &Case) -> Result<f64> {
        let dtype = if case.double { "float64" } else { "float32" };
        let mut fields = vec!["case".into(), dtype.into(), case.numpy.clone()];
        for Operand(name, [low, high], shape) in &case.operands {
            let extents: Vec<_> = shape.iter().map(usize::to_string).collect();
            fields.push(format!("{name} {low} {high} {}", extents.join(" ")));
        }
        self.ask(&fields)
    }
}

/// The same numbers as the function of this name in `peer.py`.
fn noise<T: Element>(seed: usize, [low, high]: [f64; 2], len: usize) -> Vec<T> {
    let element = |index: usize| {
        let mut bits = (index + (seed << 32)) as u64;
        for _ in 0..2 {
            bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            bits ^= bits >> 32;
        }
        T::from_f64(low + (high - low) * (bits >> 11) as f64 * 2f64.powi(-53))
    };
    (0..len).map(element).collect()
}

/// A case's program on a device, once its result is seen to have this sum of magnitudes.
fn program<T: Element>(case: &Case, device: &Device, expected: f64) -> Result<Program> {
    let (mut vectors, mut matrices, mut indices) = (Vec::new(), Vec::new(), Vec::new());
    for (seed, &Operand(name, range, ref shape)) in case.operands.iter().enumerate() {
        let values = noise::<T>(seed, range, shape.iter().product());
        match shape[..] {
            [len] if case.indices && seed == 0 => {
                indices.push((name, Vector::<u64>::zeros(device, len)?));
            }
            [rows, cols] => {
                matrices.push((name, Matrix::from_row_major(device, rows, cols, &values)?));
            }
            _ => vectors.push((name, Vector::from_slice(device, &values)?)),
        }
    }
    let operands = (vectors.iter_mut().map(|(name, it)| (*name, it.into())))
        .chain(matrices.iter_mut().map(|(name, it)| (*name, it.into())))
        .chain(indices.iter_mut().map(|(name, it)| (*name, it.into())));
    let program = Program::parse(&case.text, operands)?;
    program.run()?;
    let found: f64 = match (&case.operands[0].2[..], indices.first()) {
        (_, Some((_, out))) => out.to_vec()?.iter().sum::<u64>() as f64,
        ([_], _) => magnitudes(vectors[0].1.to_vec()?),
        _ => magnitudes(matrices[0].1.to_row_major()?),
    };
    if (found / expected - 1.0).abs() < 1e-5 {
        return Ok(program);
    }
    Err(format!(
        "{} sums to {found} on {device}, and to {expected} in NumPy",
        case.text
    )
    .into())
}

fn magnitudes<T: Element>(values: Vec<T>) -> f64 {
    values.into_iter().map(|value| value.to_f64().abs()).sum()
}

/// The microseconds of a call in NumPy, and then on each device.
fn measure(case: &Case, numpy: &mut NumPy, devices: &[Device]) -> Result<Vec<f64>> {
    let expected = numpy.prepare(case)?;
    let make = [program::<f32>, program::<f64>][usize::from(case.double)];
    let programs = devices.iter().map(|device| make(case, device, expected));
    let programs = programs.collect::<Result<Vec<_>>>()?;
    let mut time = |contender: usize, calls: usize| -> Result<f64> {
        let Some(n) = contender.checked_sub(1) else {
            return numpy.ask(&["time".into(), calls.to_string()]);
        };
        let start = seconds();
        (0..calls).try_for_each(|_| programs[n].run())?;
        devices[n].sync()?;
        Ok((seconds() - start) * 1e6 / calls as f64)
    };
    let mut samples = vec![Vec::new(); 1 + devices.len()];
    for _ in 0..TURNS {
        for (contender, samples) in samples.iter_mut().enumerate() {
            // The first call brings the contender's operands back into the caches.
            let first = time(contender, 1)?;
            let each = samples.last().copied().unwrap_or(first);
            samples.push(time(contender, (TURN / each).ceil() as usize)?);
        }
    }
    let median =
        |mut samples: Vec<f64>| *samples.select_nth_unstable_by(TURNS / 2, f64::total_cmp).1;
    Ok(samples.into_iter().map(median).collect())
}

fn main() -> Result {
    let arguments = std::env::args().skip(1);
    let filters: Vec<_> = arguments.filter(|it| !it.starts_with("--")).collect();
    let cache = tempfile::tempdir()?;
    vcl::set_cache_dir(cache.path());
    let is_cpu = |device: &Device| device.runtime().info().target.is_cpu();
    let devices = match std::env::var("VCL_DEVICE") {
        Ok(id) => vec![Device::open(&id)?],
        Err(_) => Device::list().into_iter().filter(is_cpu).collect(),
    };
    let mut cases = cases::all();
    cases.retain(|case| {
        let name = format!("{}/{}", case.suite, case.name);
        filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
    });
    let mut numpy = NumPy::start()?;
    for suite in cases.chunk_by(|a, b| a.suite == b.suite) {
        let heading = |device: &Device| format!(" {}, µs | Over NumPy |", device.id());
        let headings: String = devices.iter().map(heading).collect();
        println!("\n| {} | NumPy, µs |{headings}", suite[0].suite);
        println!("|---|--:|{}", "--:|--:|".repeat(devices.len()));
        let mut logarithms = vec![0.0; devices.len()];
        for case in suite {
            let times = measure(case, &mut numpy, &devices)?;
            print!("| {} | {:.0} |", case.name, times[0]);
            for (time, sum) in times[1..].iter().zip(&mut logarithms) {
                print!(" {time:.0} | {:.2} |", times[0] / time);
                *sum += (times[0] / time).ln();
            }
            println!();
        }
        let mean = |sum: &f64| format!(" | **{:.2}** |", (sum / suite.len() as f64).exp());
        let means: String = logarithms.iter().map(mean).collect();
        println!("| **Geometric mean** | |{means}");
    }
    // Waiting closes its input, which ends it.
    numpy.child.wait()?;
    Ok(())
}
