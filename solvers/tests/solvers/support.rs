//! Devices, matrices, and a solve whose report is checked against a residual computed here.

use std::env;
use std::io::{self, Write};
use std::sync::LazyLock;

use vcl::{Csr, Device, SparseMatrix, Tuning, Vector};
use vcl_solvers::{Method, Options, Preconditioner, Real, Report, Result, Solver};

/// The first device of each back end. One that is missing is skipped aloud, unless `VCL_REQUIRE`
/// names it.
pub fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
        if env::var_os("VCL_CACHE_DIR").is_none() {
            vcl::set_cache_dir(env::current_exe().unwrap().with_file_name("vcl-cache"));
        }
        let required = env::var("VCL_REQUIRE").unwrap_or_default();
        let open = |id: &str| {
            let skip = |error: &_| {
                assert!(!required.contains(id), "{error}");
                let _ = writeln!(io::stderr(), "skipping {id}: {error}");
            };
            let device = Device::open(id).inspect_err(skip).ok()?;
            device.set_tuning(Tuning::Off);
            Some(device)
        };
        ["host", "opencl", "cuda"]
            .into_iter()
            .filter_map(open)
            .collect()
    });
    &DEVICES
}

/// The host and any GPU. A CPU's OpenCL compiler takes seconds over each new solver.
pub fn quick_devices() -> impl Iterator<Item = &'static Device> {
    let is_quick = |device: &&Device| **device == Device::host() || device.info().kind.is_gpu();
    devices().iter().filter(is_quick)
}

pub fn options(method: Method, preconditioner: Preconditioner) -> Options {
    Options {
        method: Some(method),
        preconditioner: Some(preconditioner),
        ..Options::default()
    }
}

pub fn sparse(n: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Csr<f64> {
    Csr::from_triplets(n, n, Vec::from_iter(entries)).unwrap()
}

/// The nonzeros of some rows.
pub fn rows<const N: usize>(rows: [[f64; N]; N]) -> Csr<f64> {
    let all = (0..N * N).map(|at| (at / N, at % N, rows[at / N][at % N]));
    sparse(N, all.filter(|entry| entry.2 != 0.0))
}

/// Diffusion on a grid with fixed edges, with a `wind` along each axis and `shift` on the diagonal.
pub fn grid(extents: &[usize], wind: f64, shift: f64) -> Csr<f64> {
    let n = extents.iter().product();
    let (mut entries, mut stride) = (Vec::from_iter((0..n).map(|i| (i, i, shift))), 1);
    for &extent in extents {
        for i in 0..n {
            let place = i / stride % extent;
            entries.push((i, i, 2.0));
            entries.extend((place > 0).then(|| (i, i - stride, -1.0 - wind)));
            entries.extend((place + 1 < extent).then(|| (i, i + stride, wind - 1.0)));
        }
        stride *= extent;
    }
    sparse(n, entries)
}

pub fn poisson(extents: &[usize]) -> Csr<f64> {
    grid(extents, 0.0, 0.0)
}

pub fn noise(len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| random.f64() - 0.5).collect()
}

pub fn times(a: &Csr<f64>, x: &[f64]) -> Vec<f64> {
    let mut y = vec![0.0; a.rows()];
    a.triplets().for_each(|(i, j, value)| y[i] += value * x[j]);
    y
}

pub fn residual(a: &Csr<f64>, b: &[f64], x: &[f64]) -> f64 {
    let norm = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, f64::hypot);
    let differences = &mut times(a, x).into_iter().zip(b).map(|(y, b)| b - y);
    norm(differences) / norm(&mut b.iter().copied()).max(f64::MIN_POSITIVE)
}

pub fn upload<T: Real>(device: &Device, values: &[f64]) -> Vector<T> {
    Vector::from_fn(device, values.len(), |i| T::from_f64(values[i])).unwrap()
}

pub fn download<T: Real>(vector: &Vector<T>) -> Vec<f64> {
    vector
        .to_vec()
        .unwrap()
        .into_iter()
        .map(T::to_f64)
        .collect()
}

#[derive(Debug)]
pub struct Solved {
    pub report: Report,
    pub x: Vec<f64>,
    pub choice: (Method, Option<Preconditioner>),
    pub reason: String,
}

pub fn solve(device: &Device, a: &Csr<f64>, b: &[f64], options: Options) -> Result<Solved> {
    solve_from::<f64>(device, a, b, &vec![0.0; b.len()], options)
}

/// Solves in `T`, and checks all that every report promises.
pub fn solve_from<T: Real>(
    device: &Device,
    a: &Csr<f64>,
    b: &[f64],
    guess: &[f64],
    options: Options,
) -> Result<Solved> {
    println!(
        "on {device} in {}: {:?}, {:?}",
        T::TYPE,
        options.method,
        options.preconditioner
    );
    let (a, tolerance) = (a.cast::<T>(), options.tolerance);
    let (b, mut x) = (upload::<T>(device, b), upload::<T>(device, guess));
    let mut solver = Solver::new(&SparseMatrix::new(device, &a)?, options)?;
    let report = solver.solve(&b, &mut x)?;
    println!("{report}. {}", solver.reason());
    let x = download(&x);
    let truth = residual(&a.cast(), &download(&b), &x);
    assert!(x.iter().all(|value| value.is_finite()));
    assert!(
        (report.residual - truth).abs() <= 1e-3 * truth + 1e-12,
        "{truth}"
    );
    assert_eq!(report.converged(), report.residual <= tolerance);
    assert!(report.residual <= report.history[0]);
    assert_eq!(report.history.len(), report.iterations + 1);
    let choice = (solver.method(), solver.preconditioner());
    Ok(Solved {
        report,
        x,
        choice,
        reason: solver.reason().into(),
    })
}

/// The iterations of a solve that must converge.
pub fn iterations(device: &Device, a: &Csr<f64>, options: Options) -> Result<usize> {
    let report = solve(device, a, &times(a, &noise(a.rows())), options)?.report;
    assert!(report.converged());
    Ok(report.iterations)
}

#[track_caller]
pub fn assert_near(x: &[f64], expected: &[f64]) {
    let near = x
        .iter()
        .zip(expected)
        .all(|(x, expected)| (x - expected).abs() < 1e-7);
    assert!(near && x.len() == expected.len(), "{x:?}");
}
