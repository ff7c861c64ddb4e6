//! The part of the CUDA driver API that we use. It needs CUDA 12 or later.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::OnceLock;

use super::status;
use crate::driver::library::LoadError;
use crate::error::{Error, Result};

/// A context, stream, module, function, graph or event.
pub(super) type Object = *mut c_void;

pub(super) const STREAM_NON_BLOCKING: u32 = 1;
pub(super) const EVENT_DISABLE_TIMING: u32 = 2;
pub(super) const HOST_ALLOC_PORTABLE: u32 = 1;
pub(super) const CAPTURE_MODE_RELAXED: u32 = 2;

/// `CUdevice_attribute`.
#[repr(u32)]
#[derive(Clone, Copy)]
pub(super) enum DeviceAttribute {
    MaxThreadsPerBlock = 1,
    WarpSize = 10,
    ClockKhz = 13,
    Multiprocessors = 16,
    Integrated = 18,
    MemoryClockKhz = 36,
    MemoryBusBits = 37,
    L2Bytes = 38,
    ThreadsPerMultiprocessor = 39,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    SharedBytesPerMultiprocessor = 81,
    RegistersPerMultiprocessor = 82,
    SharedBytesPerBlockOptIn = 97,
}

/// `CUfunction_attribute`.
#[repr(u32)]
#[derive(Clone, Copy)]
pub(super) enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    SharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
    MaxDynamicSharedBytes = 8,
}

/// `CUlaunchAttribute`, whose value is a union of 64 bytes.
#[repr(C)]
pub(super) struct LaunchAttribute {
    id: u32,
    padding: u32,
    value: [u64; 8],
}

impl LaunchAttribute {
    pub const PROGRAMMATIC_STREAM_SERIALIZATION: Self = Self {
        id: 6,
        padding: 0,
        value: [1, 0, 0, 0, 0, 0, 0, 0],
    };

    pub fn priority(priority: i32) -> Self {
        Self {
            id: 8,
            padding: 0,
            value: [u64::from(priority as u32), 0, 0, 0, 0, 0, 0, 0],
        }
    }
}

/// `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub stream: Object,
    pub attributes: *mut LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUtensorMap`.
#[repr(C, align(64))]
#[derive(Default)]
pub(super) struct TensorMap([u64; 16]);

impl TensorMap {
    pub const FLOAT16: u32 = 6;
    pub const BFLOAT16: u32 = 9;
    pub const TFLOAT32: u32 = 11;
    pub const INTERLEAVE_NONE: u32 = 0;
    pub const SWIZZLE_128B: u32 = 3;
    pub const L2_PROMOTION_128B: u32 = 2;
    pub const L2_PROMOTION_256B: u32 = 3;
    pub const FILL_ZEROS: u32 = 0;
}

library! {
    fn cuInit(flags: u32) -> u32;
    fn cuDriverGetVersion(version: *mut i32) -> u32;
    fn cuGetErrorString(status: u32, text: *mut *const c_char) -> u32;
    fn cuDeviceGetCount(count: *mut i32) -> u32;
    fn cuDeviceGet(device: *mut i32, ordinal: i32) -> u32;
    fn cuDeviceGetName(name: *mut c_char, len: i32, device: i32) -> u32;
    fn cuDeviceGetAttribute(value: *mut i32, attribute: DeviceAttribute, device: i32) -> u32;
    fn cuDeviceTotalMem_v2(bytes: *mut usize, device: i32) -> u32;
    fn cuDevicePrimaryCtxRetain(context: *mut Object, device: i32) -> u32;
    fn cuCtxGetCurrent(context: *mut Object) -> u32;
    fn cuCtxPushCurrent_v2(context: Object) -> u32;
    fn cuCtxPopCurrent_v2(context: *mut Object) -> u32;
    fn cuCtxGetDevice(device: *mut i32) -> u32;
    fn cuStreamCreate(stream: *mut Object, flags: u32) -> u32;
    fn cuCtxGetStreamPriorityRange(least: *mut i32, greatest: *mut i32) -> u32;
    fn cuStreamWaitEvent(stream: Object, event: Object, flags: u32) -> u32;
    fn cuStreamSynchronize(stream: Object) -> u32;
    fn cuStreamBeginCapture_v2(stream: Object, mode: u32) -> u32;
    fn cuStreamEndCapture(stream: Object, graph: *mut Object) -> u32;
    fn cuStreamIsCapturing(stream: Object, status: *mut u32) -> u32;
    fn cuMemAlloc_v2(memory: *mut u64, bytes: usize) -> u32;
    fn cuMemFree_v2(memory: u64) -> u32;
    fn cuMemHostAlloc(address: *mut *mut c_void, bytes: usize, flags: u32) -> u32;
    fn cuMemFreeHost(address: *mut c_void) -> u32;
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, bytes: usize, stream: Object) -> u32;
    fn cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, bytes: usize, stream: Object) -> u32;
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, stream: Object) -> u32;
    fn cuMemsetD8Async(to: u64, value: u8, count: usize, stream: Object) -> u32;
    fn cuMemsetD16Async(to: u64, value: u16, count: usize, stream: Object) -> u32;
    fn cuMemsetD32Async(to: u64, value: u32, count: usize, stream: Object) -> u32;
    fn cuModuleLoadData(module: *mut Object, image: *const c_void) -> u32;
    fn cuModuleUnload(module: Object) -> u32;
    fn cuModuleGetFunction(function: *mut Object, module: Object, name: *const c_char) -> u32;
    fn cuFuncGetAttribute(value: *mut i32, attribute: FunctionAttribute, function: Object) -> u32;
    fn cuFuncSetAttribute(function: Object, attribute: FunctionAttribute, value: i32) -> u32;
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        blocks: *mut i32, function: Object, block_size: i32, dynamic_shared_bytes: usize
    ) -> u32;
    fn cuLaunchKernelEx(
        config: *const LaunchConfig, function: Object, arguments: *mut Object, extra: *mut Object
    ) -> u32;
    fn cuTensorMapEncodeTiled(
        map: *mut TensorMap, data_type: u32, rank: u32, start: u64, extents: *const u64,
        strides: *const u64, box_extents: *const u32, steps: *const u32, interleave: u32,
        swizzle: u32, promotion: u32, fill: u32
    ) -> u32;
    fn cuGraphInstantiateWithFlags(executable: *mut Object, graph: Object, flags: u64) -> u32;
    fn cuGraphLaunch(executable: Object, stream: Object) -> u32;
    fn cuGraphDestroy(graph: Object) -> u32;
    fn cuGraphExecDestroy(executable: Object) -> u32;
    fn cuEventCreate(event: *mut Object, flags: u32) -> u32;
    fn cuEventRecord(event: Object, stream: Object) -> u32;
    fn cuEventSynchronize(event: Object) -> u32;
    fn cuEventElapsedTime(milliseconds: *mut f32, start: Object, end: Object) -> u32;
    fn cuEventDestroy_v2(event: Object) -> u32;
}

/// Calls the driver, and turns its status into a result.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),* $(,)?)) => {
        match ($api.$name)($($arg),*) {
            0 => Ok(()),
            status => Err($api.error(stringify!($name), status)),
        }
    };
}
pub(super) use call;

/// Why the driver did not start.
#[derive(Clone, Debug)]
pub(super) enum StartError {
    /// The machine has no GPU of NVIDIA's, as far as can be told.
    NoGpu(String),
    /// It has a driver, which does not work.
    Broken(String),
}

impl Api {
    /// The initialised driver.
    pub fn get() -> Result<&'static Self, StartError> {
        static API: OnceLock<Result<Api, StartError>> = OnceLock::new();
        let name = if cfg!(windows) {
            "nvcuda.dll"
        } else {
            "libcuda.so.1"
        };
        let start = || {
            let api = Self::load(&[name]).map_err(|error| match error {
                LoadError::Absent(reason) => StartError::NoGpu(format!(
                    "NVIDIA's driver for CUDA 12 or later is not installed ({reason})"
                )),
                LoadError::Lacks(function) => StartError::Broken(format!(
                    "NVIDIA's driver is older than CUDA 12 (it has no {function}). Install version \
                     525 or later"
                )),
            })?;
            // SAFETY: it takes no pointers.
            let status = unsafe { (api.cuInit)(0) };
            if status == 0 {
                return Ok(api);
            }
            let reason = api.advise("cuInit", status);
            // The driver may have started threads, so it must stay loaded.
            std::mem::forget(api);
            Err(match status::means_no_gpu(status) {
                true => StartError::NoGpu(reason),
                false => StartError::Broken(reason),
            })
        };
        API.get_or_init(start).as_ref().map_err(StartError::clone)
    }

    /// Why starting the driver or opening a GPU failed, and what to do.
    pub fn advise(&self, function: &str, status: u32) -> String {
        format!(
            "{}. {}",
            self.describe(function, status),
            status::advice(status)
        )
    }

    #[cold]
    pub fn error(&self, function: &str, status: u32) -> Error {
        status::error(status, self.describe(function, status))
    }

    fn describe(&self, function: &str, status: u32) -> String {
        let mut text = ptr::null();
        // SAFETY: on success the driver gives a static string.
        let text = unsafe {
            match (self.cuGetErrorString)(status, &mut text) {
                0 if !text.is_null() => CStr::from_ptr(text).to_string_lossy(),
                _ => "unknown error".into(),
            }
        };
        format!("{function}: {text} (CUDA error {status})")
    }
}
