//! Machines that users have, made of stub drivers.

use std::ffi::c_void;
use std::ptr;

use vcl::{Device, Error, Matrix, RawQueue, Tuning, Vector, vcl};

use crate::stubs::Machine;
use crate::support::{child, is_child, passed};

/// What the calling test prints when it runs again on a machine.
fn output_on(machine: Machine) -> String {
    let cache = tempfile::tempdir().unwrap();
    passed(
        machine
            .install(&mut child(), cache.path())
            .output()
            .unwrap(),
    )
}

fn cuda(gpus: &'static str, driver: &'static str, nvrtc: &'static [&'static str]) -> Machine {
    Machine {
        gpus,
        driver,
        nvrtc,
        ..Machine::default()
    }
}

fn opencl(opencl: &'static str) -> Machine {
    Machine {
        opencl,
        ..Machine::default()
    }
}

/// Runs a statement on the best device, and prints which that is.
fn run_on_the_best() -> vcl::Result<()> {
    let device = Device::best()?;
    device.set_tuning(Tuning::Off);
    let mut x = Vector::from_slice(&device, &[1.0f32])?;
    vcl!(x += x)?;
    eprintln!("best is {}.", Device::best()?.id());
    Ok(())
}

#[test]
fn each_card_gets_code_that_its_driver_loads() -> vcl::Result<()> {
    if is_child() {
        return run_on_the_best();
    }
    let named = |machine, version| Machine {
        named_nvrtc: Some(version),
        ..machine
    };
    for (machine, loaded) in [
        (cuda("90", "13.0", &["12.9", "13.0"]), "sm_90a by 13.0"),
        (cuda("86", "12.4", &["12.9", "13.0"]), "sm_86 by 12.9"),
        (cuda("61", "13.0", &["12.9", "13.0"]), "sm_61 by 12.9"),
        (cuda("70", "13.0", &["12.4", "13.0"]), "sm_70 by 12.4"),
        (
            named(cuda("120", "12.8", &[]), "12.4"),
            "compute_90 by 12.4",
        ),
        (
            named(cuda("140", "14.0", &[]), "13.0"),
            "compute_121 by 13.0",
        ),
    ] {
        let output = output_on(machine);
        let ran =
            output.contains(&format!("loaded {loaded}\n")) && output.contains("best is cuda:0.");
        assert!(ran && !output.contains("warning"), "{machine:?}: {output}");
    }
    Ok(())
}

#[test]
fn the_best_device_is_taken_with_one_warning_of_any_gpu_passed_over() -> vcl::Result<()> {
    if is_child() {
        return run_on_the_best();
    }
    let only_13 = |gpus, driver, opencl| Machine {
        named_nvrtc: Some("13.0"),
        opencl,
        ..cuda(gpus, driver, &[])
    };
    let machines: [(_, _, &[&str]); 11] = [
        (
            only_13("86b 86f 86", "13.0", "d"),
            "cuda:2",
            &["cuda:0 (Stub 86)", "nvidia-smi", "cuda:1: "],
        ),
        (
            only_13("61 86", "13.0", ""),
            "cuda:1",
            &["no longer compiles for sm_61", "nvrtc-cu12"],
        ),
        (
            only_13("86", "12.4", "cd"),
            "opencl:0",
            &["newer than the driver", "nvrtc-cu12", "VCL_NVRTC"],
        ),
        (only_13("86", "mismatched", ""), "host", &["kernel module"]),
        (only_13("87i", "13.0", "id"), "opencl:1", &[]),
        (only_13("87i", "13.0", "i"), "cuda:0", &[]),
        (opencl("aic"), "opencl:1", &[]),
        (opencl("ac"), "opencl:1", &[]),
        (opencl("a"), "host", &[]),
        (
            opencl("oc"),
            "opencl:1",
            &["opencl:0 (Stub o): it has only OpenCL 1.1"],
        ),
        (opencl("bi"), "opencl:1", &["clCreateContext"]),
    ];
    for (machine, best, causes) in machines {
        let output = output_on(machine);
        let context = format!("{machine:?}: {output}");
        assert!(output.contains(&format!("best is {best}.")), "{context}");
        let warnings = output.matches("warning: ").count();
        assert_eq!(warnings, usize::from(!causes.is_empty()), "{context}");
        assert!(
            causes.iter().all(|cause| output.contains(cause)),
            "{context}"
        );
    }
    Ok(())
}

#[test]
fn a_gpu_that_does_not_open_hides_no_other() {
    if !is_child() {
        let gpus = cuda("86f 90 61b 75", "13.0", &["12.9", "13.0"]);
        output_on(Machine {
            opencl: "ciod",
            ..gpus
        });
        return;
    }
    let listed = Device::list();
    let ids = Vec::from_iter(listed.iter().map(Device::id));
    assert_eq!(
        ids,
        [
            "cuda:1", "cuda:3", "opencl:2", "opencl:0", "opencl:3", "host"
        ]
    );
    let unusable = Vec::from_iter(Device::unusable().into_iter().map(|it| it.id));
    assert_eq!(unusable, ["cuda:0", "cuda:2", "opencl:1"]);
    assert!(Device::missing().is_empty());
    assert_eq!(Device::open("cuda").unwrap().id(), "cuda:1");
    assert_eq!(Device::open("opencl").unwrap().id(), "opencl:2");
    assert!(
        matches!(Device::open("cuda:2"), Err(Error::NoDevice(text)) if text.contains("error 46"))
    );
}

#[test]
fn a_sticky_error_loses_only_its_device() -> vcl::Result<()> {
    if !is_child() {
        output_on(cuda("86s 86", "13.0", &["13.0"]));
        return Ok(());
    }
    let device = Device::open("cuda:0")?;
    assert!(matches!(device.sync(), Err(Error::DeviceLost(_))));
    let later = Vector::<f32>::zeros(&device, 1);
    assert!(matches!(later, Err(Error::DeviceLost(text)) if text.contains("226")));
    Device::open("cuda:1")?.sync()
}

#[test]
fn the_callers_context_is_restored_and_its_per_thread_stream_refused() -> vcl::Result<()> {
    if !is_child() {
        output_on(cuda("86 86", "13.0", &["13.0"]));
        return Ok(());
    }
    let current = || {
        let mut context = ptr::null_mut();
        // SAFETY: this is the stub, whose function has this type.
        unsafe {
            let driver = libloading::Library::new("libcuda.so.1").unwrap();
            let get = driver.get::<unsafe extern "C" fn(*mut *mut c_void)>(b"cuCtxGetCurrent");
            get.unwrap()(&mut context);
        }
        context
    };
    run_on_the_best()?;
    assert!(current().is_null());
    Device::open("cuda:1")?.with_raw(|queue| {
        let RawQueue::Cuda { context, .. } = queue else {
            panic!("{queue:?}");
        };
        run_on_the_best()?;
        assert_eq!(current(), context);
        // SAFETY: the context is a primary one, and each stream is a default one.
        let [legacy, per_thread] = [1, 2].map(|stream| unsafe {
            Device::adopt_cuda(context, ptr::without_provenance_mut(stream))
        });
        assert!(matches!(per_thread, Err(Error::Unsupported(text)) if text.contains("per-thread")));
        legacy?.sync()
    })??;
    assert!(current().is_null());
    Ok(())
}

#[test]
fn a_kernel_past_its_own_limits_gives_way_to_one_that_fits() -> vcl::Result<()> {
    if !is_child() {
        let lanes = |letter| {
            let output = output_on(opencl(letter));
            let launches = output
                .lines()
                .filter_map(|line| line.split_once("launched "));
            let lanes =
                launches.map(|(_, rest)| rest.trim_end_matches(" lanes").parse::<u32>().unwrap());
            lanes.max().unwrap()
        };
        assert!(lanes("d") > 32);
        assert!(lanes("g") <= 32 && lanes("l") <= 32);
        return Ok(());
    }
    let device = Device::open("opencl")?;
    let A = Matrix::<f32>::zeros(&device, 512, 512)?;
    let x = Vector::<f32>::zeros(&device, 512)?;
    for tuning in [Tuning::Off, Tuning::Predict] {
        device.set_tuning(tuning);
        vcl!(A * x)?;
    }
    device.set_tuning(Tuning::Off);
    vcl!((x + x, A.t() * x, sum(A), A + A.t(), A * A)).map(drop)
}
