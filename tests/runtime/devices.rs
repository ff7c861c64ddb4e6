//! Opening devices, their settings, and what they report.

use vcl::{Device, ElementType, Error, Family, Vector, vcl};
use vcl_generator::Routine;

use crate::support::{alone, child, compiling, devices, is_child, passed};

#[test]
fn a_device_opened_again_is_the_same_and_still_works() -> vcl::Result<()> {
    let run = |id: &str| {
        let x = Vector::from_slice(&Device::open(id)?, &[1.0f32, 2.0])?;
        vcl!(dot(x, x))?.get()
    };
    for device in devices() {
        assert_eq!(Device::open(device.id())?, *device);
        assert_eq!([run(device.id())?, run(device.id())?], [5.0, 5.0]);
    }
    Ok(())
}

#[test]
fn each_back_end_is_listed_or_explained() {
    let (listed, missing) = (Device::list(), Device::missing());
    for backend in [vcl::Backend::Cuda, vcl::Backend::OpenCl] {
        let explained = missing.iter().any(|missing| missing.backend == backend);
        assert_ne!(
            listed.iter().any(|device| device.backend() == backend),
            explained
        );
    }
    assert_eq!(Device::list().last(), Some(&Device::host()));
    for id in ["", "metal", "cuda:x", "cuda:99", "opencl:99", "opencl:-1"] {
        let error = Device::open(id).unwrap_err();
        assert!(
            matches!(&error, Error::NoDevice(text) if text.contains(id)),
            "{error}"
        );
    }
}

#[test]
fn operands_on_two_devices_are_refused() -> vcl::Result<()> {
    for device in compiling() {
        let mut y = Vector::from_slice(&Device::host(), &[1.0f32])?;
        let x = Vector::from_slice(device, &[2.0f32])?;
        let Err(Error::DeviceMismatch(message)) = vcl!(y += x) else {
            panic!("the statement ran");
        };
        assert!(message.contains("y is f32:1 on host"), "{message}");
        assert_eq!(y.to_vec()?, [1.0]);
    }
    Ok(())
}

#[test]
fn bad_settings_are_errors_that_code_can_override() -> vcl::Result<()> {
    if !is_child() {
        let settings = [("VCL_DEVICE", "abacus"), ("VCL_TUNE", "maybe")];
        passed(child().envs(settings).output().unwrap());
        return Ok(());
    }
    let error = Device::best().unwrap_err().to_string();
    assert!(error.contains("VCL_DEVICE: `abacus`"), "{error}");
    Device::host().make_default();
    assert!(matches!(vcl!(iota(3)), Err(Error::Setting(text)) if text.contains("maybe")));
    Device::host().set_tuning(vcl::Tuning::Off);
    assert_eq!(vcl!(iota(3))?.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[test]
fn a_forced_profile_reaches_a_warm_call_site() {
    alone(|| {
        for device in compiling() {
            let mut x = Vector::from_slice(device, &[1.0f32]).unwrap();
            let mut double = || vcl!(x = 2.0 * x);
            let force = |elem, profile| device.force_profile(Family::Vector, elem, profile);
            double().unwrap();
            for malformed in ["width", "colour=3", "template=none"] {
                assert!(matches!(
                    force(ElementType::F32, malformed),
                    Err(Error::Profile(_))
                ));
            }
            force(ElementType::F64, "width=3").unwrap();
            double().unwrap();
            force(ElementType::F32, "width=3").unwrap();
            assert!(matches!(double(), Err(Error::Profile(text)) if text.contains("width=3")));
            device.clear_forced_profiles();
            double().unwrap();
            assert_eq!(x.to_vec().unwrap(), [8.0]);
        }
    });
}

#[test]
fn a_failed_build_carries_its_source_and_log() {
    for device in compiling() {
        let source = "int broken(void) { return undeclared_name; }";
        // SAFETY: the source only defines a function, and the routine lists no kernel.
        let built = unsafe {
            device
                .runtime()
                .compile_source(&Routine::default(), source.into())
        };
        let Err(Error::Build { code, log, .. }) = built.map_err(Error::from) else {
            panic!("the source was accepted");
        };
        assert_eq!(code, source);
        assert!(log.contains("undeclared_name"), "{log}");
    }
}

#[test]
fn timing_runs_the_batch_and_passes_on_its_error() -> vcl::Result<()> {
    for device in devices() {
        let mut x = Vector::from_slice(device, &[1.0f32])?;
        assert_eq!(device.time(3, || vcl!(x = 2.0 * x))?.len(), 3);
        assert!(x.to_vec()?[0] >= 16.0);

        let mut outcomes = [Ok(()), Err(Error::Range("second".into()))].into_iter();
        let failed = device.time(3, || outcomes.next().unwrap());
        assert_eq!(failed, Err(Error::Range("second".into())));
        device.sync()?;
    }
    Ok(())
}
