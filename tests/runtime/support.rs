//! Devices to test on, child processes, and a count of compilations.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, thread};

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};
use vcl::{Backend, Device, Tuning};

/// Tells a test that it is the child, which does the work.
const CHILD: &str = "VCL_TEST_CHILD";

/// The OpenCL drivers that this process was started with. Khronos's loader cuts that list after its
/// first entry, in the environment itself, and a child would then see other devices.
static DRIVERS: LazyLock<Option<OsString>> = LazyLock::new(|| env::var_os("OCL_ICD_FILENAMES"));

/// The first device of each back end, taking generic profiles. One that is missing is skipped
/// aloud, unless `VCL_REQUIRE` names it.
pub fn devices() -> &'static [Device] {
    static DEVICES: OnceLock<Vec<Device>> = OnceLock::new();
    DEVICES.get_or_init(|| {
        if env::var_os("VCL_CACHE_DIR").is_none() {
            vcl::set_cache_dir(env::current_exe().unwrap().with_file_name("vcl-cache"));
        }
        LazyLock::force(&DRIVERS);
        let required = env::var("VCL_REQUIRE").unwrap_or_default();
        let open = |id: &str| {
            let skip = |error: &_| {
                assert!(!required.contains(id), "{error}");
                // The test harness hides what `eprintln!` writes in a test that passes.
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
    })
}

/// The devices that compile kernels.
pub fn compiling() -> impl Iterator<Item = &'static Device> {
    devices()
        .iter()
        .filter(|device| device.backend() != Backend::Host)
}

/// Whether this process was started by [`child`].
pub fn is_child() -> bool {
    env::var_os(CHILD).is_some()
}

/// A command that runs the calling test again, alone in a process.
pub fn child() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    let test = thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
    command.env(CHILD, "1");
    command.envs(DRIVERS.as_ref().map(|list| ("OCL_ICD_FILENAMES", list)));
    command
}

/// Checks that a child ran its one test and passed, and gives what it printed.
pub fn passed(output: Output) -> String {
    let printed = [output.stdout, output.stderr].concat();
    let printed = String::from_utf8_lossy(&printed).into_owned();
    assert!(
        output.status.success() && printed.contains("1 passed"),
        "{printed}"
    );
    printed
}

/// Runs the calling test's body alone in a process, where it may change and count what it likes.
pub fn alone(body: impl FnOnce()) {
    if is_child() {
        body();
    } else {
        eprint!("{}", passed(child().output().unwrap()));
    }
}

/// Counts the spans of one name on all threads. Only one can be installed in a process.
#[derive(Clone)]
pub struct Spans(&'static str, Arc<AtomicUsize>);

impl Spans {
    pub fn install(name: &'static str) -> Self {
        let spans = Self(name, Arc::default());
        tracing::subscriber::set_global_default(spans.clone()).unwrap();
        spans
    }

    /// The count since the last call.
    pub fn take(&self) -> usize {
        self.1.swap(0, Ordering::Relaxed)
    }
}

impl Subscriber for Spans {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.name() == self.0
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(self.1.fetch_add(1, Ordering::Relaxed) as u64 + 1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// The host and any GPU. A CPU's OpenCL compiler is slow.
pub fn quick_devices() -> impl Iterator<Item = &'static Device> {
    let quick = |device: &&Device| **device == Device::host() || device.info().kind.is_gpu();
    devices().iter().filter(quick)
}
