//! Memory stays flat, and running out of it is survivable.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use vcl::{Device, Error, Matrix, Vector, vcl};

use crate::support::{alone, compiling, devices};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: it passes every call on.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn a_warm_call_allocates_nothing() {
    alone(|| {
        for device in compiling() {
            let mut x = Vector::from_slice(device, &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
            let mut shift = |a: f32| vcl!(x[1..] = a * x[..3]).unwrap();
            shift(1.0);
            let before = ALLOCATIONS.get();
            shift(2.0);
            assert_eq!(ALLOCATIONS.get(), before);
            assert_eq!(x.to_vec().unwrap(), [1.0, 2.0, 2.0, 4.0]);
        }
    });
}

/// Rust's heap, the device's memory and the process's resident memory, in bytes.
fn footprint(device: &Device) -> [usize; 3] {
    device.sync().unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let resident = status.split_once("VmRSS:").map_or(0, |(_, rest)| {
        rest.split_whitespace()
            .next()
            .unwrap()
            .parse::<usize>()
            .unwrap()
    });
    let heap = LIVE_BYTES.load(Ordering::Relaxed);
    [heap, device.allocated_bytes(), 1024 * resident]
}

/// Makes `calls` calls with fresh operands and results, cycling through more shapes than a call
/// site remembers.
fn hold_memory_flat(calls: usize) {
    for device in devices() {
        let call = |count: usize| {
            let len = 513 + count * 7 % 500;
            let x = Vector::full(device, len, 1.0f32).unwrap();
            (vcl!(dot(x, x)).unwrap(), len as f32)
        };
        (0..500).map(call).for_each(drop);
        let before = footprint(device);
        let (last, expected) = (0..calls).map(call).reduce(|_, later| later).unwrap();
        assert_eq!(last.get().unwrap(), expected);
        let after = footprint(device);
        eprintln!("{device}: heap, device and resident bytes went from {before:?} to {after:?}");
        for (part, slack) in [16 << 10, 4 << 10, 32 << 20].into_iter().enumerate() {
            assert!(after[part] <= before[part] + slack);
        }
    }
}

#[test]
fn changing_shapes_hold_memory_flat() {
    alone(|| hold_memory_flat(1500));
}

#[test]
#[ignore = "takes minutes"]
fn a_million_calls_hold_memory_flat() {
    alone(|| hold_memory_flat(1_000_000));
}

#[test]
fn too_large_an_allocation_names_the_limit() {
    for device in devices() {
        let errors = [
            Vector::<f64>::zeros(device, usize::MAX).err(),
            Vector::<f32>::zeros(device, 1 << 44).err(),
            Matrix::<f32>::zeros(device, usize::MAX, 3).err(),
            Matrix::from_fn(device, 1 << 22, 1 << 22, |_, _| 1.0f32).err(),
        ];
        for error in errors {
            let named = matches!(&error, Some(Error::OutOfMemory(text)) if text.contains("limit"));
            assert!(named, "{error:?}");
        }
    }
}

#[test]
fn a_result_that_cannot_be_allocated_leaves_the_targets_untouched() -> vcl::Result<()> {
    let device = Device::host();
    let (mut y, x) = (
        Vector::full(&device, 1, 1u32)?,
        Vector::full(&device, 1 << 22, 1u32)?,
    );
    let outcome = vcl! {
        y += 1;
        outer(x, x)
    };
    assert!(matches!(outcome, Err(Error::OutOfMemory(_))), "{outcome:?}");
    assert_eq!(y.to_vec()?, [1]);
    Ok(())
}

#[test]
#[ignore = "takes all of a GPU's memory"]
fn a_full_gpu_is_an_error_that_the_program_survives() {
    alone(|| {
        let is_gpu = |device: &&Device| device.info().kind.is_gpu();
        assert!(
            devices().iter().any(|device| is_gpu(&device)),
            "there is no GPU"
        );
        for device in devices().iter().filter(is_gpu) {
            let mut held = Vec::new();
            let error = loop {
                match Vector::full(device, 1 << 28, 1.0f32) {
                    Ok(x) => held.push(x),
                    Err(error) => break error,
                }
            };
            assert!(matches!(error, Error::OutOfMemory(_)), "{error}");
            held.clear();
            let x = Vector::full(device, 1 << 29, 1u32).unwrap();
            assert_eq!(vcl!(sum(x)).unwrap().get().unwrap(), 1 << 29);
            drop(x);
            device.trim();
        }
    });
}
