//! Times `vcl` beside its peers on every device but the host, and ends with tables of ratios.
//!
//! Benchmarks are named `SUITE/DEVICE/CASE/CONTENDER`, which criterion's filter matches.
//! `VCL_DEVICE` picks one device, `VCL_BENCH_EFFORT` sets the tuning effort (`full` by default),
//! and `VCL_BENCH_CSV` names a file that each measurement is appended to; the tables then cover
//! the whole file. Results stored under `VCL_CACHE_DIR` are used, by "vcl default" too.

mod blas;
mod case;
mod fused;
mod harness;
mod latency;
mod level2;
mod products;
mod report;
mod solver;

use vcl::{Backend, Device};

use crate::harness::Harness;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    if latency::is_probe() {
        return latency::probe();
    }
    // "Default" means a first meeting, so nothing may be stored yet.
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
        level2::run(&mut harness, device)?;
        fused::run(&mut harness, device)?;
        products::run(&mut harness, device)?;
        solver::run(&mut harness, device)?;
        latency::run(&mut harness, device)?;
    }
    report::publish(&harness.measurements)
}
