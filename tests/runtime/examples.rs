//! Runs the examples, each of which checks its own answer.

use std::error::Error;
use std::fs;

use vcl::{Device, Tuning};

use crate::support::{alone, compiling, devices};

macro_rules! examples {
    ($($name:ident: $path:literal,)*) => {$(
        #[allow(dead_code, reason = "only the example calls its `main`")]
        #[path = $path]
        mod $name;
    )*};
}

examples! {
    conjugate_gradients: "../../examples/conjugate_gradients.rs",
    demo: "../../examples/demo.rs",
    dialects: "../../examples/dialects.rs",
    heat: "../../examples/heat.rs",
    k_means: "../../examples/k_means.rs",
    logistic_regression: "../../examples/logistic_regression.rs",
    lu: "../../examples/lu.rs",
    network: "../../examples/network.rs",
    quickstart: "../../examples/quickstart.rs",
    ship_tuned: "../../examples/ship_tuned.rs",
}

/// The host and any GPU. A CPU's OpenCL compiler would take a minute over them all.
fn quick_devices() -> impl Iterator<Item = &'static Device> {
    let quick =
        |device: &&Device| **device == Device::host() || !device.runtime().info().target.is_cpu();
    devices().iter().filter(quick)
}

#[test]
fn real_programs_reach_their_known_answers() -> vcl::Result<()> {
    for run in [
        heat::run,
        k_means::run,
        logistic_regression::run,
        lu::run,
        network::run,
    ] {
        quick_devices().try_for_each(run)?;
    }
    Ok(())
}

#[test]
fn conjugate_gradients_converge() -> Result<(), Box<dyn Error>> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(
        &file,
        "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 1 -1\n2 2 4\n3 3 2\n",
    )?;
    conjugate_gradients::run(&Device::host(), Some(file.path()))?;
    quick_devices().try_for_each(|device| conjugate_gradients::run(device, None))
}

#[test]
fn the_quickstart_and_the_demo_run_on_the_best_device() {
    alone(|| {
        // This gives the process a cache folder of the tests' own.
        devices();
        quickstart::main().unwrap();
        demo::run(&Device::best().unwrap(), 64).unwrap();
    });
}

#[test]
fn both_dialects_print() {
    alone(|| dialects::main().unwrap());
}

#[test]
fn shipped_results_choose_the_tuned_profile() {
    alone(|| {
        let folder = tempfile::tempdir().unwrap();
        for device in compiling() {
            device.set_tuning(Tuning::Predict);
            let file = folder.path().join(device.id().replace(':', "-"));
            let tuned = ship_tuned::run(device, &file).unwrap();
            assert!(fs::read_to_string(&file).unwrap().contains(&tuned));
            assert_eq!(ship_tuned::run(device, &file).unwrap(), tuned);
        }
    });
}
