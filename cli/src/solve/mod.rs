//! `vcl solve`: solves a system by iteration, or a dense one by its factors.

mod direct;
mod page;
mod progress;
mod ranks;
mod summary;
mod vectors;

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use vcl::{Csr, Device, Vector};
use vcl_files::Replacement;
use vcl_solvers::{Method, Options, Preconditioner, Real, Solver};

use self::progress::Meter;
use self::ranks::Ranks;
use self::summary::Summary;
use crate::flags::parse_device;
use crate::{operand, output};

#[derive(clap::Args)]
pub struct Args {
    /// The square matrix: a Matrix Market file, one of SciPy's save_npz, a dense one in any format, or
    /// a literal such as [[4,1],[1,3]]
    #[arg(value_name = "A")]
    matrix: String,

    /// The right side: a file, or a literal such as [1,2] [default: A times ones]
    #[arg(value_name = "B")]
    right_side: Option<String>,

    /// The Krylov method [default: picked from the matrix]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Method::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse::<Method>()))]
    method: Option<Method>,

    /// The preconditioner [default: picked from the matrix]
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(Preconditioner::ALL.iter().map(|it| it.name()))
        .try_map(|name| name.parse::<Preconditioner>()))]
    preconditioner: Option<Preconditioner>,

    /// The goal for the true residual, relative to B
    #[arg(long, default_value = "1e-8", value_parser = parse_tolerance)]
    tolerance: f64,

    /// The most iterations [default: ten for each row, from 1000 to 100000]
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,

    /// The iterations in a cycle of GMRES
    #[arg(long, value_name = "N", default_value_t = Options::default().restart)]
    restart: usize,

    /// The consecutive unknowns that belong together, for block-jacobi and amg [default: 8 and 1]
    #[arg(long, value_name = "N")]
    block_size: Option<usize>,

    /// Start from this vector, given as B is [default: zeros]
    #[arg(long, value_name = "X")]
    guess: Option<String>,

    /// The type to solve in
    #[arg(long = "type", value_name = "TYPE", value_enum, default_value = "f64")]
    precision: Precision,

    /// cuda[:N], opencl[:N] or host [default: VCL_DEVICE, else the best]
    #[arg(long, value_parser = parse_device)]
    device: Option<String>,

    /// Write the solution, or the best iterate, as .npy, .mtx, .csv, .tsv or .txt
    #[arg(long, value_name = "FILE", value_parser = vectors::parse_destination)]
    out: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// Also write a self-contained page with the convergence plot
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Precision {
    F32,
    F64,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance = text
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0);
    tolerance.ok_or("expected a number that is not negative, such as 1e-8")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let converged = Ranks::run(|ranks| match args.precision {
        Precision::F32 => solve::<f32>(&args, ranks),
        Precision::F64 => solve::<f64>(&args, ranks),
    })?;
    Ok(if converged {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// This process's rows of a system.
struct System<T> {
    /// The rows of the whole.
    rows: usize,
    matrix: Csr<T>,
    right_side: Vec<T>,
    guess: Vec<T>,
}

impl<T: Real> System<T> {
    fn read(args: &Args, ranks: Ranks<'_>) -> Result<Self> {
        let text = args.matrix.strip_suffix(":sparse").unwrap_or(&args.matrix);
        let (matrix, rows) = operand::read_sparse(text, &|rows| ranks.rows(rows))?;
        let matrix = matrix.into_csr::<T>().context("in the matrix")?;
        let (own, cols) = (ranks.rows(rows), matrix.cols());
        ensure!(
            rows == cols,
            "the matrix is not square: it has {rows} rows and {cols} columns"
        );
        let read = |text: &str, what: &str| -> Result<Vec<T>> {
            let whole = vectors::read::<T>(text).with_context(|| format!("in {what}"))?;
            ensure!(
                whole.len() == rows,
                "{what} has {} elements, and the matrix has {rows} rows",
                whole.len()
            );
            Ok(whole[own.clone()].to_vec())
        };
        let row_sum = |row| T::narrow(matrix.row(row).1.iter().map(|value| value.widen()).sum());
        Ok(Self {
            rows,
            right_side: match &args.right_side {
                Some(text) => read(text, "the right side")?,
                None => (0..own.len()).map(row_sum).collect(),
            },
            guess: match &args.guess {
                Some(text) => read(text, "the guess")?,
                None => vec![T::narrow(0.0); own.len()],
            },
            matrix,
        })
    }
}

/// A file that is opened before the solve, so that a bad path costs no time.
struct Destination<'a>(&'a PathBuf, Replacement);

impl<'a> Destination<'a> {
    fn open(path: &'a PathBuf) -> Result<Self> {
        let file =
            Replacement::begin(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self(path, file))
    }

    fn write(self, contents: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
        let Self(path, mut file) = self;
        let written = contents(&mut file).and_then(|()| file.commit());
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Solves and reports. Says whether it converged.
fn solve<T: Real>(args: &Args, ranks: Ranks<'_>) -> Result<bool> {
    let system = System::<T>::read(args, ranks)?;
    let [out, html] =
        [&args.out, &args.html].map(|path| path.as_ref().filter(|_| ranks.is_first()));
    let (out, html) = (
        out.map(Destination::open).transpose()?,
        html.map(Destination::open).transpose()?,
    );
    let device = args
        .device
        .as_deref()
        .map_or_else(|| ranks.device(), |id| Ok(Device::open(id)?))?;
    let options = Options {
        method: args.method,
        preconditioner: args.preconditioner,
        tolerance: args.tolerance,
        max_iterations: args.max_iterations,
        restart: args.restart,
        block_size: args.block_size,
        ..Options::default()
    };
    let mut meter = Meter::new(args.tolerance, ranks.is_first());

    let start = Instant::now();
    let direct = match ranks.count() {
        1 => direct::solver(&device, &system.matrix, &options)?,
        _ => None,
    };
    let (is_direct, mut solver) = match direct {
        Some(solver) => (true, solver),
        None => (
            false,
            Solver::new(&*ranks.matrix(&device, &system.matrix)?, options)?,
        ),
    };
    let b = Vector::from_slice(&device, &system.right_side)?;
    let mut x = Vector::from_slice(&device, &system.guess)?;
    device.sync()?;
    let setup = start.elapsed();
    let report = solver.solve_with(&b, &mut x, |progress| {
        meter.show(progress);
        ControlFlow::Continue(())
    })?;
    let both = start.elapsed();
    drop(meter);

    let entries = ranks.sum(system.matrix.nnz());
    if let Some(path) = &args.out
        && let Some((out, x)) = out.zip(ranks.collect(x.to_vec()?))
    {
        out.write(|file| vectors::write(file, path, &x))?;
    }
    if !ranks.is_first() {
        return Ok(report.converged());
    }
    let summary = Summary {
        converged: report.converged(),
        outcome: report.outcome.name(),
        iterations: report.iterations,
        residual: report.residual,
        tolerance: args.tolerance,
        method: solver.method().name(),
        preconditioner: solver
            .preconditioner()
            .map_or(if is_direct { "lu" } else { "none" }, Preconditioner::name),
        reason: if is_direct {
            direct::REASON
        } else {
            solver.reason()
        },
        setup_seconds: setup.as_secs_f64(),
        solve_seconds: (both - setup).as_secs_f64(),
        rows: system.rows,
        entries,
        element_type: T::TYPE.name(),
        device: device.id(),
        device_name: device.name(),
        ranks: ranks.count(),
        report: &report,
    };
    if let Some(html) = html {
        html.write(|file| page::write(file, &args.matrix, &summary))?;
    }
    match args.json {
        true => output::json(&summary)?,
        false => output::with(|out| summary.print(out))?,
    }
    if !summary.converged {
        eprintln!("error: it did not converge: {}", report.outcome);
    }
    Ok(summary.converged)
}
