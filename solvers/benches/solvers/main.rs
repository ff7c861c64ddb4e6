//! Times the solvers in `f64` beside their peers, and prints a table for each suite.
//!
//! `cargo bench -p vcl-solvers -- [FILTER...]` runs the cases whose `SUITE/CASE` holds any filter.
//!
//! | Suite | Times | Peer on a CPU | Peer on CUDA |
//! |---|---|---|---|
//! | `iteration` | One iteration of plain CG on Poisson | SciPy | cuSPARSE and cuBLAS in a graph |
//! | `multigrid` | Multigrid's set-up and solve on Poisson | pyamg | CuPy's plain CG |
//! | `files` | Each plain method on each file, where both converge | SciPy | CuPy |
//!
//! | Variable | Meaning |
//! |---|---|
//! | `VCL_DEVICE` | The device. By default, the best |
//! | `VCL_BENCH_MATRICES` | A folder of Matrix Market files, for the suite `files` |
//! | `VCL_BENCH_PYTHON` | A Python that has the peers. By default, `python3` |

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use vcl::{Backend, Csr, Device, SparseMatrix, Vector, vcl};
use vcl_solvers::{Method, Options, Preconditioner, Solver};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const TOLERANCE: f64 = 1e-8;
/// The iterations that a method gets on a file.
const FILE_LIMIT: usize = 3000;

#[derive(Clone, Copy)]
struct Timing {
    seconds: f64,
    iterations: usize,
    residual: f64,
}

struct Bench {
    device: Device,
    filters: Vec<String>,
    python: Child,
    answers: BufReader<ChildStdout>,
    /// For each case of the present suite, the ratios of times and of iterations.
    ratios: Vec<[f64; 2]>,
}

impl Bench {
    fn wants(&self, case: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| case.contains(filter))
    }

    fn is_cuda(&self) -> bool {
        self.device.backend() == Backend::Cuda
    }

    /// A peer's timing, or `None` after printing why it has none.
    fn peer(
        &mut self,
        peer: &str,
        method: Method,
        limit: usize,
        matrix: &str,
    ) -> Result<Option<Timing>> {
        let commands = self.python.stdin.as_mut().expect("it is piped");
        writeln!(commands, "{peer}\t{method}\t{limit}\t{matrix}")?;
        let mut answer = String::new();
        if self.answers.read_line(&mut answer)? == 0 {
            return Err("Python stopped: set VCL_BENCH_PYTHON to one with NumPy and SciPy".into());
        }
        let numbers = Vec::from_iter(
            answer
                .split_whitespace()
                .map_while(|word| word.parse::<f64>().ok()),
        );
        let [seconds, iterations, residual] = numbers[..] else {
            eprint!("{answer}");
            return Ok(None);
        };
        Ok(Some(Timing {
            seconds,
            iterations: iterations as usize,
            residual,
        }))
    }

    /// The least time of a few solves from zero, after one that compiles. With multigrid each has
    /// its own set-up.
    fn own(&self, a: &SparseMatrix<f64>, b: &Vector<f64>, options: &Options) -> Result<Timing> {
        let mut solver = Solver::new(a, options.clone())?;
        let mut x = Vector::zeros(&self.device, b.len())?;
        let (mut report, mut times) = (solver.solve(b, &mut x)?, Vec::new());
        // As for the peers, a long solve on a CPU is timed once.
        let least = if self.is_cuda() && report.converged() {
            2
        } else {
            1
        };
        while times.len() < least || times.iter().sum::<f64>() < 0.05 {
            vcl!(x = 0)?;
            self.device.sync()?;
            let start = Instant::now();
            if options.preconditioner == Some(Preconditioner::Amg) {
                solver.update(a)?;
                eprintln!("set up in {:.0?}", start.elapsed());
            }
            report = solver.solve(b, &mut x)?;
            self.device.sync()?;
            times.push(start.elapsed().as_secs_f64());
        }
        let seconds = times.into_iter().fold(f64::INFINITY, f64::min);
        Ok(Timing {
            seconds,
            iterations: report.iterations,
            residual: report.residual,
        })
    }

    /// Prints a row. With `each`, times are for one iteration.
    fn print(&mut self, case: &str, own: Timing, peer: Option<Timing>, each: bool) {
        let time = |it: Timing| 1e3 * it.seconds / if each { it.iterations as f64 } else { 1.0 };
        let cells =
            |it: Timing| format!("{:.4} | {} | {:.1e}", time(it), it.iterations, it.residual);
        let Some(peer) = peer else {
            return println!("| {case} | {} | | | | |", cells(own));
        };
        let ratio = time(peer) / time(own);
        self.ratios.push([
            ratio,
            own.iterations.max(1) as f64 / peer.iterations.max(1) as f64,
        ]);
        println!("| {case} | {} | {} | {ratio:.2} |", cells(own), cells(peer));
    }

    fn close_suite(&mut self, suite: &str) {
        let ratios = std::mem::take(&mut self.ratios);
        let mean = |at: usize| {
            (ratios.iter().map(|it| it[at].ln()).sum::<f64>() / ratios.len() as f64).exp()
        };
        if !ratios.is_empty() {
            println!(
                "| {suite}, geometric mean | | {:.2} of the peer's | | | | | {:.2} |",
                mean(1),
                mean(0)
            );
        }
    }

    fn grids(&mut self, suite: &str, grids: &[&str]) -> Result {
        for grid in grids {
            let case = format!("{suite}/{grid}");
            if !self.wants(&case) {
                continue;
            }
            let a = SparseMatrix::new(&self.device, &poisson(grid)?)?;
            let b = Vector::full(&self.device, a.rows(), 1.0)?;
            let (preconditioner, peer, limit) = match (suite, self.is_cuda()) {
                ("iteration", true) => (Preconditioner::None, "graph", 1000),
                ("iteration", false) => (Preconditioner::None, "scipy", 100),
                (_, true) => (Preconditioner::Amg, "cupy", 10_000),
                (_, false) => (Preconditioner::Amg, "pyamg", 100),
            };
            let own = self.own(&a, &b, &options(Method::Cg, preconditioner, limit))?;
            let each = suite == "iteration";
            let peer = self.peer(
                peer,
                Method::Cg,
                if each { own.iterations } else { limit },
                grid,
            )?;
            self.print(&case, own, peer, each);
        }
        self.close_suite(suite);
        Ok(())
    }

    fn files(&mut self) -> Result {
        let Some(folder) = env::var_os("VCL_BENCH_MATRICES") else {
            eprintln!("skipping the suite `files`, since VCL_BENCH_MATRICES is not set");
            return Ok(());
        };
        let mut paths = fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let Some((name, _)) = name.split_once(".mtx") else {
                continue;
            };
            let mut cases = Vec::from(
                [Method::Cg, Method::Bicgstab, Method::Gmres]
                    .map(|it| (it, format!("files/{name}/{it}"))),
            );
            cases.retain(|(_, case)| self.wants(case));
            if cases.is_empty() {
                continue;
            }
            let a = SparseMatrix::new(
                &self.device,
                &vcl_files::arrays::read_sparse(&path, None)?.into_csr::<f64>()?,
            )?;
            let b = vcl!(row_sum(a))?;
            for (method, case) in cases {
                let own = self.own(&a, &b, &options(method, Preconditioner::None, FILE_LIMIT))?;
                let peer = if self.is_cuda() { "cupy" } else { "scipy" };
                let peer = match own.residual <= TOLERANCE {
                    true => self.peer(peer, method, FILE_LIMIT, &path.to_string_lossy())?,
                    false => None,
                };
                self.print(
                    &case,
                    own,
                    peer.filter(|peer| peer.residual <= TOLERANCE),
                    false,
                );
            }
        }
        self.close_suite("files");
        Ok(())
    }
}

fn options(method: Method, preconditioner: Preconditioner, limit: usize) -> Options {
    Options {
        method: Some(method),
        preconditioner: Some(preconditioner),
        tolerance: TOLERANCE,
        max_iterations: Some(limit),
        ..Options::default()
    }
}

/// The Laplacian on a grid such as `64x64`, with fixed edges.
fn poisson(grid: &str) -> Result<Csr<f64>> {
    let extents = grid
        .split('x')
        .map(|extent| Ok(extent.parse()?))
        .collect::<Result<Vec<usize>>>()?;
    let (n, mut entries) = (extents.iter().product(), Vec::new());
    for i in 0..n {
        let mut stride = 1;
        entries.push((i, i, 2.0 * extents.len() as f64));
        for &extent in &extents {
            let place = i / stride % extent;
            entries.extend((place > 0).then(|| (i, i - stride, -1.0)));
            entries.extend((place + 1 < extent).then_some((i, i + stride, -1.0)));
            stride *= extent;
        }
    }
    Ok(Csr::from_triplets(n, n, entries)?)
}

fn main() -> Result {
    let mut python = Command::new(env::var_os("VCL_BENCH_PYTHON").unwrap_or("python3".into()))
        .args(["-W", "ignore", "-c", include_str!("peer.py")])
        // OpenBLAS's threads would otherwise spin into the next contender's turn.
        .env("OPENBLAS_THREAD_TIMEOUT", "21")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut bench = Bench {
        device: Device::best()?,
        filters: env::args()
            .skip(1)
            .filter(|word| !word.starts_with('-'))
            .collect(),
        answers: BufReader::new(python.stdout.take().expect("it is piped")),
        python,
        ratios: Vec::new(),
    };
    println!("On {}, with times in ms.\n", bench.device);
    println!("| Case | vcl | Iterations | Residual | Peer | Iterations | Residual | Ratio |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    if bench.is_cuda() {
        bench.grids(
            "iteration",
            &["128x128", "512x512", "2048x2048", "160x160x160"],
        )?;
        bench.grids("multigrid", &["2048x2048"])?;
    } else {
        bench.grids(
            "iteration",
            &["128x128", "512x512", "1000x1000", "100x100x100"],
        )?;
        bench.grids("multigrid", &["1000x1000", "100x100x100"])?;
    }
    bench.files()?;
    // Waiting closes its input, which ends it.
    bench.python.wait()?;
    Ok(())
}
