//! What a call costs the host, warm and cold: the suite `latency`.

use std::cell::LazyCell;
use std::ffi::{c_char, c_uint, c_void};
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;

use vcl::{Bundle, Device, Matrix, RawQueue, Vector, vcl};

use crate::Result;
use crate::blas::{call, load};
use crate::contenders::{DEFAULT, choose_by_default};
use crate::harness::{Harness, Row};

/// Set in the process that times one first call.
const PROBE: &str = "VCL_BENCH_PROBE";

/// A file that the probe installs, if its cache folder has it.
const BUNDLE: &str = "probe.bundle";

/// Fewer launches than a driver queues without waiting for the device.
const BURST: usize = 200;

/// A kernel that does nothing with as many bytes of arguments as `y = A * x` takes.
const EMPTY_KERNEL: &std::ffi::CStr = c".version 7.0\n.target sm_75\n.address_size 64\n\
    .visible .entry empty(.param .align 8 .b8 arguments[80]) { ret; }";

struct Product {
    a: Matrix<f32>,
    x: Vector<f32>,
    y: Vector<f32>,
}

impl Product {
    fn new(device: &Device, side: usize) -> Result<Self> {
        let a = Matrix::from_fn(device, side, side, |i, j| (i + j) as f32)?;
        let (x, y) = (
            Vector::from_fn(device, side, |i| i as f32)?,
            Vector::zeros(device, side)?,
        );
        device.sync()?;
        Ok(Self { a, x, y })
    }

    fn call(&mut self) -> vcl::Result<()> {
        vcl!(self.y = self.a * self.x)
    }

    fn call_on_rows(&mut self, rows: usize) -> vcl::Result<()> {
        vcl!(self.y[..rows] = self.a[..rows, ..] * self.x)
    }
}

pub fn is_probe() -> bool {
    std::env::var_os(PROBE).is_some()
}

/// Prints the seconds from a process's first statement to its result, and those to install any bundle.
pub fn probe() -> Result {
    let start = Instant::now();
    if let Ok(bytes) = std::fs::read(vcl::cache_dir().unwrap_or_default().join(BUNDLE)) {
        // SAFETY: the parent process made it.
        unsafe { Bundle::from_bytes(&bytes) }?.install();
    }
    let installing = start.elapsed();
    let device = Device::best()?;
    let mut product = Product::new(&device, 4096)?;
    let start = Instant::now();
    product.call()?;
    device.sync()?;
    println!("{}", (installing + start.elapsed()).as_secs_f64());
    Ok(())
}

fn first_call(device: &Device, cache: &Path) -> Result<f64> {
    let mut probe = Command::new(std::env::current_exe()?);
    probe
        .env(PROBE, "1")
        .env("VCL_DEVICE", device.id())
        .env("VCL_CACHE_DIR", cache);
    if cache.join(BUNDLE).exists() {
        probe.env("VCL_NVRTC", cache.join("absent"));
    }
    // The drivers' own caches must be as cold as ours.
    let output = probe
        .env("CUDA_CACHE_PATH", cache)
        .env("POCL_CACHE_DIR", cache)
        .output()?;
    Ok(1e6 * String::from_utf8(output.stdout)?.trim().parse::<f64>()?)
}

/// The host's seconds for each of about `calls` calls, leaving out the wait for the device.
fn host_time(device: &Device, calls: usize, mut call: impl FnMut()) -> Vec<f64> {
    let burst = |_| {
        let start = Instant::now();
        (0..BURST).for_each(|_| call());
        let seconds = start.elapsed().as_secs_f64() / BURST as f64;
        device.sync().expect("the device works");
        seconds
    };
    (0..calls.div_ceil(BURST)).map(burst).collect()
}

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let row = |case| Row {
        suite: "latency",
        device,
        case,
    };
    choose_by_default(device);
    let mut time = |case, call: &mut dyn FnMut(&mut Product) -> vcl::Result<()>| {
        let mut product = None;
        harness.sample(row(case), DEFAULT, |calls| {
            let product = product.get_or_insert_with(|| {
                let mut product = Product::new(device, 64).expect("the operands fit");
                call(&mut product).expect("it runs");
                product
            });
            host_time(device, calls, || call(product).expect("it runs"))
        })
    };
    // With no rows there is nothing to launch, which leaves the time that vcl itself takes.
    time("call with no launch", &mut |product| {
        product.call_on_rows(0)
    });
    // These are more shapes than a call site remembers, and of one class.
    let mut shapes = (33..64).cycle();
    time("call that is planned again", &mut |product| {
        product.call_on_rows(shapes.next().expect("they cycle"))
    });
    let ran = time("warm call", &mut Product::call);
    if let RawQueue::Cuda { stream, .. } = device.with_raw(|queue| queue)? {
        let launch = LazyCell::new(|| bare_launch(stream));
        harness.sample(row("warm call"), "cuLaunchKernel", |calls| {
            device
                .with_raw(|_| host_time(device, calls, &*launch))
                .expect("the device works")
        });
    }
    if ran {
        let cache = tempfile::tempdir()?;
        for case in ["first call, cold cache", "first call, next process"] {
            harness.record(row(case), DEFAULT, first_call(device, cache.path())?);
        }
        if device.backend() != vcl::Backend::Host {
            let (cache, mut bundle, mut product) = (
                tempfile::tempdir()?,
                Bundle::new(),
                Product::new(device, 4096)?,
            );
            bundle.record(device, || product.call())?;
            std::fs::write(cache.path().join(BUNDLE), bundle.to_bytes())?;
            harness.record(
                row("first call, from a bundle"),
                DEFAULT,
                first_call(device, cache.path())?,
            );
        }
    }
    Ok(())
}

/// The driver's launch of an empty kernel. The context must be current.
fn bare_launch(stream: *mut c_void) -> impl Fn() {
    type Handle = *mut c_void;
    type Launch = unsafe extern "C" fn(
        Handle,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        c_uint,
        Handle,
        *const *const u64,
        Handle,
    ) -> c_uint;
    let driver = load("cuda", &[1]).expect("a CUDA device has a driver");
    let (mut module, mut function) = (null_mut(), null_mut());
    call!(driver, "cuModuleLoadData"(&raw mut module => *mut Handle, EMPTY_KERNEL.as_ptr() => *const c_char));
    call!(driver, "cuModuleGetFunction"(&raw mut function => *mut Handle, module => Handle, c"empty".as_ptr() => *const c_char));
    // SAFETY: this is the function's signature.
    let launch = *unsafe { driver.get::<Launch>(b"cuLaunchKernel") }.expect("the driver has it");
    move || {
        let arguments = [0u64; 10];
        // SAFETY: the kernel takes these bytes and touches no memory.
        let status = unsafe {
            launch(
                function,
                1,
                1,
                1,
                32,
                1,
                1,
                0,
                stream,
                &arguments.as_ptr(),
                null_mut(),
            )
        };
        assert_eq!(status, 0);
    }
}
