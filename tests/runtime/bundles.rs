//! Kernels that are shipped ready.

use std::path::Path;
use std::{env, fs};

use vcl::{Bundle, Device, Error, Matrix, SparseMatrix, Tuning, Vector, vcl};

use crate::support::{Spans, alone, child, compiling, passed};

fn read(bytes: &[u8]) -> vcl::Result<Bundle> {
    // SAFETY: the tests made it.
    unsafe { Bundle::from_bytes(bytes) }
}

/// Runs the calling test again in an empty cache, with a bundle for [`install_given`].
fn run_with(bundle: &Bundle, machine: impl FnOnce(&mut std::process::Command, &Path)) -> String {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), child());
    let file = folder.path().join("app.bundle");
    fs::write(&file, bundle.to_bytes()).unwrap();
    machine(
        command
            .env("BUNDLE", file)
            .env("VCL_CACHE_DIR", folder.path()),
        folder.path(),
    );
    let printed = passed(command.output().unwrap());
    assert!(!folder.path().join("tuning.sqlite").exists());
    printed
}

/// Installs the bundle of [`run_with`], and says whether there is one.
fn install_given() -> bool {
    let bytes = env::var_os("BUNDLE").map(|file| fs::read(file).unwrap());
    bytes.map(|bytes| read(&bytes).unwrap().install()).is_some()
}

/// A sweep with two plans, a loop and a sparse product, with their right values.
fn application(device: &Device, n: usize) -> vcl::Result<()> {
    let (A, mut x) = (
        Matrix::full(device, 3, n, 2.0f32)?,
        Vector::full(device, n, 1.0f32)?,
    );
    assert_eq!(vcl!(A.t() * (A * x))?.to_vec()?, vec![12.0 * n as f32; n]);
    vcl!(for _k in 0..5 {
        x += x;
    })?;
    let S = SparseMatrix::from_triplets(device, 2, n, [(0, 1, 3.0f32), (1, 0, -1.0)])?;
    assert_eq!(vcl!(S * x)?.to_vec()?, [96.0, -32.0]);
    Ok(())
}

#[test]
fn what_was_recorded_runs_in_a_new_process_with_nothing_compiled() {
    alone(|| {
        if !install_given() {
            let mut bundle = Bundle::new();
            for device in compiling() {
                bundle.record(device, || application(device, 40)).unwrap();
                assert!(bundle.serves(device) && !bundle.serves(&Device::host()));
            }
            eprint!("{}", run_with(&bundle, |_, _| {}));
            return;
        }
        let compiled = Spans::install("compile");
        let given = read(&fs::read(env::var_os("BUNDLE").unwrap()).unwrap()).unwrap();
        for device in compiling() {
            assert!(given.serves(device), "{device} is not among {given}");
            device.set_tuning(Tuning::Predict);
            for n in [40, 44] {
                application(device, n).unwrap();
                assert_eq!(compiled.take(), 0, "{n} columns on {device}");
            }
            let (M, v) = (
                Matrix::full(device, 1, 200, 1.0f32).unwrap(),
                Vector::full(device, 200, 1.0f32).unwrap(),
            );
            // What it lacks is compiled.
            device.set_tuning(Tuning::Off);
            assert_eq!(vcl!(M * (v + v)).unwrap().to_vec().unwrap(), [400.0]);
            assert_eq!(compiled.take(), 1);
        }
    });
}

#[test]
fn a_recording_ends_with_its_work_and_the_host_has_nothing_to_record() {
    alone(|| {
        let (host, mut bundle) = (Device::host(), Bundle::new());
        let refusal = bundle.record(&host, || application(&host, 8)).unwrap_err();
        assert!(refusal.to_string().contains("needs no bundle"), "{refusal}");
        application(&host, 8).unwrap();
        let nested = bundle.record(&host, || Bundle::new().record(&host, || Ok::<_, Error>(())));
        assert!(
            nested
                .unwrap_err()
                .to_string()
                .contains("already recording")
        );
        assert_eq!(bundle.to_string(), "");
    });
}

#[test]
fn the_first_format_is_read_and_any_damage_is_refused() {
    let bytes = include_bytes!("../../tuner/tests/formats/bundle-1.bin");
    let bundle = read(bytes).unwrap();
    assert!(
        bundle
            .to_string()
            .starts_with("CUDA, sm_75, 40 units: 1 choices, 1 binaries"),
        "{bundle}"
    );
    assert_eq!(bundle.to_bytes(), bytes);
    for at in (0..bytes.len()).step_by(7) {
        let mut flipped = bytes.to_vec();
        flipped[at] ^= 4;
        for damaged in [&bytes[..at], &flipped] {
            assert!(matches!(read(damaged), Err(Error::File(_))), "at {at}");
        }
    }
}

#[test]
#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
fn a_card_with_no_nvrtc_runs_what_is_bundled_for_it_and_names_the_rest() -> vcl::Result<()> {
    use vcl::inspect::VirtualDevice;

    use crate::stubs::Machine;

    let machine = |gpus, nvrtc| Machine {
        gpus,
        driver: "12.8",
        named_nvrtc: Some(nvrtc),
        ..Machine::default()
    };
    if !crate::support::is_child() {
        let cache = tempfile::tempdir().unwrap();
        passed(
            machine("", "12.4")
                .install(&mut child(), cache.path())
                .output()
                .unwrap(),
        );
        return Ok(());
    }
    if !install_given() {
        let (host, mut bundle) = (Device::host(), Bundle::new());
        let mut x = Vector::full(&host, 9, 1.0f32)?;
        bundle.record_for(&host, &VirtualDevice::cuda(75), || vcl!(x += x))?;
        let printed = run_with(&bundle, |command, cache| {
            machine("86 75", "absent").install(command, cache);
        });
        assert_eq!(
            printed.matches("loaded sm_75 by 12.4").count(),
            1,
            "{printed}"
        );
        return Ok(());
    }
    assert!(
        Device::open("cuda:0")
            .unwrap_err()
            .to_string()
            .contains("no NVRTC fits")
    );
    let device = Device::open("cuda:1")?;
    let mut other_name = Vector::full(&device, 100, 1.0f32)?;
    vcl!(other_name += other_name)?;
    let refusal = vcl!(other_name = exp(other_name)).unwrap_err().to_string();
    let causes = [
        "no bundle has kernels for `other_name = exp(other_name)`",
        "nvidia-cuda-nvrtc",
    ];
    assert!(
        causes.iter().all(|cause| refusal.contains(cause)),
        "{refusal}"
    );
    Ok(())
}
