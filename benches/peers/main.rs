//! Times `vcl` beside its peers on every device but the host, and ends with tables of ratios.
//!
//! Benchmarks are named `SUITE/DEVICE/CASE/CONTENDER`, which criterion's filter matches. The copy
//! time and the Python peers are timed with the contender `vcl`.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `VCL_DEVICE` | Time this device alone |
//! | `VCL_BENCH_EFFORT` | How `vcl` is tuned: `full` (the default), `quick` or `off`. The sparse suites tune only if it is set |
//! | `VCL_BENCH_CSV` | A file that each measurement is appended to. The tables then cover all of it |
//! | `VCL_BENCH_SHARD` | `K/N`: run every `N`th case from the `K`th, counting from 0 |
//! | `VCL_BENCH_PROFILES` | Lines of `CASE FAMILY.KEY=VALUE,...`: more profiles to time for a case |
//! | `VCL_BENCH_MATRICES` | A folder of real sparse matrices, as Matrix Market or SciPy's `.npz` |
//! | `VCL_BENCH_PYTHON` | A Python that has the peers: PyTorch, NumPy and SciPy. By default, `python3` |
//! | `VCL_CACHE_DIR` | Binaries and tuned results to reuse. `vcl default` takes only the binaries |

mod algebra;
mod blas;
mod case;
mod contenders;
mod factorisations;
mod fused;
mod gpt2;
mod harness;
mod latency;
mod level2;
mod pairs;
mod products;
mod report;
mod script;
mod solver;
mod sparse;
mod tensors;
mod transfers;

use vcl::{Backend, Device};

use crate::harness::Harness;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    if latency::is_probe() {
        return latency::probe();
    }
    let cache = tempfile::tempdir()?;
    if std::env::var_os("VCL_CACHE_DIR").is_none() {
        vcl::set_cache_dir(cache.path());
    }
    let devices = match std::env::var("VCL_DEVICE") {
        Ok(id) => vec![Device::open(&id)?],
        Err(_) => Device::list()
            .into_iter()
            .filter(|device| device.backend() != Backend::Host)
            .collect(),
    };
    let mut harness = Harness::new()?;
    for device in &devices {
        let peers = blas::peers(device)?;
        level2::run(&mut harness, device, &peers)?;
        fused::run(&mut harness, device)?;
        products::run(&mut harness, device, &peers)?;
        algebra::run(&mut harness, device)?;
        tensors::run(&mut harness, device)?;
        pairs::run(&mut harness, device)?;
        factorisations::run(&mut harness, device, &peers)?;
        solver::run(&mut harness, device, &peers)?;
        gpt2::run(&mut harness, device)?;
        transfers::run(&mut harness, device)?;
        latency::run(&mut harness, device)?;
    }
    let failures = sparse::run(&mut harness, &devices)?;
    report::publish(&harness.measurements)?;
    match failures.is_empty() {
        true => Ok(()),
        false => Err(failures.join("; ").into()),
    }
}
