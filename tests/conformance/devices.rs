//! The devices under test.

use std::io::Write;
use std::sync::LazyLock;

use vcl::{Backend, Device, Tuning};

static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    if std::env::var_os("VCL_CACHE_DIR").is_none() {
        vcl::set_cache_dir(std::env::current_exe().unwrap().with_file_name("vcl-cache"));
    }
    // Nearly every kernel here is used once.
    vcl_runtime::keep_binaries(false);
    let devices = match setting::<String>("VCL_DEVICE") {
        Some(id) => vec![Device::open(&id).unwrap()],
        None => {
            for missing in Device::missing() {
                let backend = missing.backend.name();
                say(&format!("skipping {backend}: {}", missing.reason));
            }
            Device::list()
        }
    };
    let required = setting::<String>("VCL_REQUIRE").unwrap_or_default();
    for backend in required.split_terminator(',') {
        let found = devices.iter().any(|it| it.backend().name() == backend);
        assert!(found, "VCL_REQUIRE names {backend}, which has no device");
    }
    if std::env::var_os("VCL_TUNE").is_none() {
        (devices.iter()).for_each(|device| device.set_tuning(Tuning::Off));
    }
    devices
});

/// Runs a test on each device, and says which one fails.
pub fn each(test: impl Fn(&Device) -> vcl::Result<()>) {
    for device in DEVICES.iter() {
        println!("on {device}");
        test(device).unwrap_or_else(|error| panic!("{device}: {error}"));
    }
}

/// The devices that run generated kernels, for tests that build their own.
pub fn compiling() -> Vec<vcl_runtime::Device> {
    let compiling = DEVICES.iter().filter(|device| compiles(device));
    compiling.map(|device| device.runtime().clone()).collect()
}

/// Says aloud that a test lacks `what`, or fails if `VCL_REQUIRE` names OpenCL, which would give it.
pub fn expect_opencl(found: bool, what: &str) {
    if !found {
        let required = setting::<String>("VCL_REQUIRE").unwrap_or_default();
        assert!(!required.contains("opencl"), "this test needs {what}");
        say(&format!("skipping a test that needs {what}"));
    }
}

/// Whether the named test has its process to itself. If not, it is first run to success in one
/// that it does have.
pub fn is_alone(test: &str) -> bool {
    const MARK: &str = "VCL_TEST_ALONE";
    if std::env::var_os(MARK).is_some() {
        return true;
    }
    let mut child = std::process::Command::new(std::env::current_exe().unwrap());
    let output = child
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .env(MARK, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("1 passed"),
        "{report}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let _ = std::io::stderr().write_all(&output.stderr);
    false
}

/// Whether it runs generated kernels.
pub fn compiles(device: &Device) -> bool {
    device.backend() != Backend::Host
}

/// An environment variable, if it is set.
pub fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    let invalid = |_| panic!("{name} cannot be `{text}`");
    Some(text.parse().unwrap_or_else(invalid))
}

/// Prints past the test harness, which hides what passing tests print.
pub fn say(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// The cases that this process takes.
pub fn shard<T>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let text = setting::<String>("VCL_TEST_SHARD").unwrap_or("0/1".into());
    let (own, all) = text.split_once('/').expect("VCL_TEST_SHARD is K/N");
    cases
        .into_iter()
        .skip(own.parse().unwrap())
        .step_by(all.parse().unwrap())
}

/// Whether a device takes so long to compile that it gets few cases.
pub fn is_slow(device: &Device) -> bool {
    compiles(device) && device.runtime().info().target.is_cpu()
}

/// Whether a device is slow and gets its few cases, as it does unless `VCL_TEST_PROFILES` is set.
pub fn is_brief(device: &Device) -> bool {
    is_slow(device) && setting::<u64>("VCL_TEST_PROFILES").is_none()
}
