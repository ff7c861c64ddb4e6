//! The jobs of ViennaCL's tutorials, each of which checks its own answer. `docs/viennacl.md` has the table.
//!
//! ```sh
//! cargo run --release -p tutorials               # all that the best device can run
//! cargo run --release -p tutorials -- lanczos    # some, by ViennaCL's names
//! ```

#![allow(non_snake_case)]

mod basics;
mod cuda;
mod eigenvalues;
mod factorisations;
mod iterative;
mod libraries;
mod opencl;
mod structured;
mod systems;

use anyhow::{Context, Result, ensure};
use vcl::{Backend, Device};

/// ViennaCL's name for it, the back end that it needs if it needs one, and its job.
type Tutorial = (&'static str, Option<Backend>, fn(&Device) -> Result<()>);

#[rustfmt::skip]
const TUTORIALS: [Tutorial; 41] = [
    ("amg", None, iterative::amg),
    ("armadillo-with-viennacl", None, libraries::with_ndarray),
    ("bandwidth-reduction", None, structured::bandwidth_reduction),
    ("bisect", None, eigenvalues::bisect),
    ("blas1", None, basics::blas1),
    ("blas2", None, basics::blas2),
    ("blas3", None, basics::blas3),
    ("blas3range", None, basics::blas3_range),
    ("custom-context", Some(Backend::OpenCl), opencl::custom_context),
    ("custom-cuda", Some(Backend::Cuda), cuda::custom_kernel),
    ("custom-kernels", Some(Backend::OpenCl), opencl::custom_kernels),
    ("eigen-with-viennacl", None, libraries::with_nalgebra),
    ("fft", None, structured::fft),
    ("iterative", None, iterative::iterative),
    ("iterative-armadillo", None, libraries::solving_sprs),
    ("iterative-custom", None, iterative::monitored),
    ("iterative-eigen", None, libraries::solving_nalgebra),
    ("iterative-mtl4", None, libraries::solving_faer),
    ("iterative-ublas", None, libraries::solving_csr),
    ("lanczos", None, eigenvalues::lanczos),
    ("least-squares", None, factorisations::least_squares),
    ("libviennacl", None, basics::strided_swap),
    ("matrix-free", None, iterative::matrix_free),
    ("matrix-range", None, basics::matrix_range),
    ("mtl4-with-viennacl", None, libraries::with_faer),
    ("multithreaded", None, systems::threads),
    ("multithreaded_cg", None, systems::solves_in_threads),
    ("nmf", None, factorisations::non_negative),
    ("power-iter", None, eigenvalues::power_iteration),
    ("qr", None, factorisations::qr),
    ("qr_method", None, eigenvalues::qr_method),
    ("scheduler", None, systems::statements_at_run_time),
    ("spai", None, iterative::approximate_inverse),
    ("sparse", None, basics::sparse),
    ("structured-matrices", None, structured::matrices),
    ("tql2", None, eigenvalues::tridiagonal_vectors),
    ("vector-range", None, basics::vector_range),
    ("viennacl-info", None, systems::info),
    ("wrap-csr-cuda", Some(Backend::Cuda), cuda::wrap_csr),
    ("wrap-cuda-buffer", Some(Backend::Cuda), cuda::wrap_buffer),
    ("wrap-host-buffer", Some(Backend::Host), systems::wrap_host_buffer),
];

/// Runs a tutorial on `device`, or on one of the back end that it needs.
fn run(&(name, backend, job): &Tutorial, device: &Device) -> Result<()> {
    let device = match backend {
        Some(backend) if backend != device.backend() => Device::open(backend.name())?,
        _ => device.clone(),
    };
    println!("== {name}, on {device}");
    job(&device).with_context(|| format!("{name} failed"))
}

fn main() -> Result<()> {
    let (names, device) = (Vec::from_iter(std::env::args().skip(1)), Device::best()?);
    let known = TUTORIALS.map(|(name, ..)| name);
    for name in &names {
        ensure!(
            known.contains(&name.as_str()),
            "there is no tutorial `{name}`: try {}",
            known.join(", ")
        );
    }
    for tutorial @ (name, backend, _) in &TUTORIALS {
        let absence = backend.and_then(|backend| Device::open(backend.name()).err());
        match absence {
            Some(reason) if names.is_empty() => println!("== {name} is skipped: {reason}"),
            _ if names.is_empty() || names.iter().any(|wanted| wanted == name) => {
                run(tutorial, &device)?
            }
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_those_for(backend: Option<Backend>, device: &Device) -> Result<()> {
        let mut fitting = TUTORIALS.iter().filter(|tutorial| tutorial.1 == backend);
        fitting.try_for_each(|tutorial| run(tutorial, device))
    }

    #[test]
    fn those_for_the_host_check_themselves() -> Result<()> {
        run_those_for(None, &Device::host())?;
        run_those_for(Some(Backend::Host), &Device::host())
    }

    #[test]
    fn those_for_opencl_check_themselves() -> Result<()> {
        vcl::set_cache_dir(std::env::current_exe()?.with_file_name("vcl-cache"));
        match Device::open("opencl") {
            Err(error) if !std::env::var("VCL_REQUIRE").is_ok_and(|it| it.contains("opencl")) => {
                eprintln!("skipping opencl: {error}");
                Ok(())
            }
            device => run_those_for(Some(Backend::OpenCl), &device?),
        }
    }

    #[test]
    #[ignore = "needs a CUDA GPU"]
    fn all_check_themselves_on_a_gpu() -> Result<()> {
        let device = Device::open("cuda")?;
        TUTORIALS
            .iter()
            .try_for_each(|tutorial| run(tutorial, &device))
    }

    #[test]
    fn the_manual_lists_each() {
        let manual = include_str!("../../../docs/viennacl.md");
        for (name, ..) in TUTORIALS {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
