//! The part of OpenCL 1.2 that we use.

use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::OnceLock;

use crate::driver::library::LoadError;
use crate::error::{Error, Result};

/// Any of OpenCL's objects.
pub(super) type Object = *mut c_void;

pub(super) const NULL: Object = ptr::null_mut();

/// The header's constants, without their prefix `CL_`.
pub(super) mod cl {
    pub const DEVICE_TYPE_CPU: u64 = 1 << 1;
    pub const DEVICE_TYPE_GPU: u64 = 1 << 2;
    pub const DEVICE_TYPE_ALL: u64 = 0xFFFF_FFFF;
    pub const FP_DENORM: u64 = 1;
    pub const FP_FMA: u64 = 1 << 5;
    pub const FP_CORRECTLY_ROUNDED_DIVIDE_SQRT: u64 = 1 << 7;
    pub const GLOBAL: u64 = 2;
    pub const MAP_READ_AND_WRITE: u64 = 3;
    pub const MEM_ALLOC_HOST_PTR: u64 = 1 << 4;
    pub const MEM_READ_WRITE: u64 = 1;
    pub const QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE: u64 = 1;

    pub const PLATFORM_VERSION: u32 = 0x0901;
    pub const PLATFORM_NAME: u32 = 0x0902;
    pub const DEVICE_TYPE: u32 = 0x1000;
    pub const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
    pub const DEVICE_MAX_WORK_GROUP_SIZE: u32 = 0x1004;
    pub const DEVICE_MAX_WORK_ITEM_SIZES: u32 = 0x1005;
    pub const DEVICE_MAX_CLOCK_FREQUENCY: u32 = 0x100C;
    pub const DEVICE_MAX_MEM_ALLOC_SIZE: u32 = 0x1010;
    pub const DEVICE_MAX_PARAMETER_SIZE: u32 = 0x1017;
    pub const DEVICE_SINGLE_FP_CONFIG: u32 = 0x101B;
    pub const DEVICE_GLOBAL_MEM_CACHE_SIZE: u32 = 0x101E;
    pub const DEVICE_GLOBAL_MEM_SIZE: u32 = 0x101F;
    pub const DEVICE_LOCAL_MEM_TYPE: u32 = 0x1022;
    pub const DEVICE_LOCAL_MEM_SIZE: u32 = 0x1023;
    pub const DEVICE_ENDIAN_LITTLE: u32 = 0x1026;
    pub const DEVICE_AVAILABLE: u32 = 0x1027;
    pub const DEVICE_COMPILER_AVAILABLE: u32 = 0x1028;
    pub const DEVICE_NAME: u32 = 0x102B;
    pub const DEVICE_VENDOR: u32 = 0x102C;
    pub const DRIVER_VERSION: u32 = 0x102D;
    pub const DEVICE_PROFILE: u32 = 0x102E;
    pub const DEVICE_VERSION: u32 = 0x102F;
    pub const DEVICE_EXTENSIONS: u32 = 0x1030;
    pub const DEVICE_PLATFORM: u32 = 0x1031;
    pub const DEVICE_HOST_UNIFIED_MEMORY: u32 = 0x1035;
    pub const DEVICE_NATIVE_VECTOR_WIDTH_FLOAT: u32 = 0x103A;
    pub const DEVICE_OPENCL_C_VERSION: u32 = 0x103D;
    pub const CONTEXT_PLATFORM: isize = 0x1084;
    pub const QUEUE_CONTEXT: u32 = 0x1090;
    pub const QUEUE_DEVICE: u32 = 0x1091;
    pub const QUEUE_PROPERTIES: u32 = 0x1093;
    pub const MEM_SIZE: u32 = 0x1102;
    pub const MEM_CONTEXT: u32 = 0x1106;
    pub const PROGRAM_DEVICES: u32 = 0x1163;
    pub const PROGRAM_BINARY_SIZES: u32 = 0x1165;
    pub const PROGRAM_BINARIES: u32 = 0x1166;
    pub const PROGRAM_BUILD_LOG: u32 = 0x1183;
    pub const KERNEL_WORK_GROUP_SIZE: u32 = 0x11B0;
    pub const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11B2;
    pub const KERNEL_PRIVATE_MEM_SIZE: u32 = 0x11B4;
    pub const DEVICE_COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
    pub const DEVICE_COMPUTE_CAPABILITY_MINOR_NV: u32 = 0x4001;
    pub const DEVICE_REGISTERS_PER_BLOCK_NV: u32 = 0x4002;
}

/// The signature of the queries about one object.
pub(super) type Getter = unsafe extern "system" fn(Object, u32, usize, Object, *mut usize) -> i32;

library! {
    fn clGetPlatformIDs(room: u32, platforms: *mut Object, count: *mut u32) -> i32;
    fn clGetDeviceIDs(
        platform: Object, kind: u64, room: u32, devices: *mut Object, count: *mut u32
    ) -> i32;
    fn clGetPlatformInfo(of: Object, key: u32, room: usize, value: Object, len: *mut usize) -> i32;
    fn clGetDeviceInfo(of: Object, key: u32, room: usize, value: Object, len: *mut usize) -> i32;
    fn clGetMemObjectInfo(of: Object, key: u32, room: usize, value: Object, len: *mut usize) -> i32;
    fn clGetProgramInfo(of: Object, key: u32, room: usize, value: Object, len: *mut usize) -> i32;
    fn clGetCommandQueueInfo(
        of: Object, key: u32, room: usize, value: Object, len: *mut usize
    ) -> i32;
    fn clGetProgramBuildInfo(
        of: Object, device: Object, key: u32, room: usize, value: Object, len: *mut usize
    ) -> i32;
    fn clGetKernelWorkGroupInfo(
        of: Object, device: Object, key: u32, room: usize, value: Object, len: *mut usize
    ) -> i32;
    fn clCreateContext(
        properties: *const isize, count: u32, devices: *const Object, notify: Object, data: Object,
        status: *mut i32
    ) -> Object;
    fn clCreateCommandQueue(
        context: Object, device: Object, properties: u64, status: *mut i32
    ) -> Object;
    fn clRetainCommandQueue(queue: Object) -> i32;
    fn clCreateBuffer(
        context: Object, flags: u64, bytes: usize, host: Object, status: *mut i32
    ) -> Object;
    fn clRetainMemObject(memory: Object) -> i32;
    fn clReleaseMemObject(memory: Object) -> i32;
    fn clCreateProgramWithSource(
        context: Object, count: u32, sources: *const *const u8, lens: *const usize, status: *mut i32
    ) -> Object;
    fn clCreateProgramWithBinary(
        context: Object, count: u32, devices: *const Object, lens: *const usize,
        binaries: *const *const u8, statuses: *mut i32, status: *mut i32
    ) -> Object;
    fn clBuildProgram(
        program: Object, count: u32, devices: *const Object, options: *const c_char,
        notify: Object, data: Object
    ) -> i32;
    fn clReleaseProgram(program: Object) -> i32;
    fn clCreateKernel(program: Object, name: *const c_char, status: *mut i32) -> Object;
    fn clReleaseKernel(kernel: Object) -> i32;
    fn clSetKernelArg(kernel: Object, index: u32, bytes: usize, value: *const c_void) -> i32;
    fn clEnqueueNDRangeKernel(
        queue: Object, kernel: Object, dimensions: u32, offset: *const usize, global: *const usize,
        local: *const usize, waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueWriteBuffer(
        queue: Object, memory: Object, blocking: u32, offset: usize, bytes: usize, from: *const u8,
        waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueReadBuffer(
        queue: Object, memory: Object, blocking: u32, offset: usize, bytes: usize, to: *mut u8,
        waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueFillBuffer(
        queue: Object, memory: Object, pattern: *const u8, pattern_bytes: usize, offset: usize,
        bytes: usize, waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueCopyBuffer(
        queue: Object, from: Object, to: Object, from_offset: usize, to_offset: usize, bytes: usize,
        waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueMapBuffer(
        queue: Object, memory: Object, blocking: u32, flags: u64, offset: usize, bytes: usize,
        waits: u32, events: Object, event: Object, status: *mut i32
    ) -> Object;
    fn clEnqueueUnmapMemObject(
        queue: Object, memory: Object, mapped: Object, waits: u32, events: Object, event: Object
    ) -> i32;
    fn clEnqueueMarkerWithWaitList(queue: Object, waits: u32, events: Object, event: Object) -> i32;
    fn clWaitForEvents(count: u32, events: *const Object) -> i32;
    fn clReleaseEvent(event: Object) -> i32;
    fn clFlush(queue: Object) -> i32;
    fn clFinish(queue: Object) -> i32;
}

/// Calls a function that returns a status.
macro_rules! call {
    ($api:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $crate::driver::opencl::api::check(stringify!($name), ($api.$name)($($arg),*))
    };
}
pub(super) use call;

/// Calls a function that returns an object, and gives its status through a last argument.
macro_rules! create {
    ($api:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let mut status = 0;
        let object = ($api.$name)($($arg,)* &mut status);
        $crate::driver::opencl::api::check(stringify!($name), status).map(|()| object)
    }};
}
pub(super) use create;

impl Api {
    pub fn get() -> Result<&'static Self> {
        static API: OnceLock<Result<Api, LoadError>> = OnceLock::new();
        let (names, source): (&[&str], _) = match std::env::consts::OS {
            "windows" => (&["OpenCL.dll"], "it comes with a GPU's driver"),
            "macos" => (
                &["/System/Library/Frameworks/OpenCL.framework/OpenCL"],
                "it comes with macOS",
            ),
            _ => (
                &["libOpenCL.so.1", "libOpenCL.so"],
                "on Debian or Ubuntu it is the package ocl-icd-libopencl1",
            ),
        };
        let loaded = API.get_or_init(|| Self::load(names)).as_ref();
        loaded.map_err(|error| {
            Error::NoDevice(match error {
                LoadError::Absent(reason) => {
                    format!("no OpenCL loader is installed; {source} ({reason})")
                }
                LoadError::Lacks(function) => format!(
                    "the OpenCL loader is older than version 1.2 (it has no {function}); {source}"
                ),
            })
        })
    }
}

pub(super) fn check(function: &str, status: i32) -> Result<()> {
    let describe = |meaning: &str| format!("{function}: {meaning} (OpenCL error {status})");
    let waited = matches!(
        function,
        "clFinish" | "clEnqueueReadBuffer" | "clWaitForEvents"
    );
    Err(match status {
        0 => return Ok(()),
        -4 | -6 | -61 => Error::OutOfMemory(describe("out of memory")),
        -5 if waited => Error::DeviceLost(describe("a kernel faulted")),
        -14 | -36 | -9999 => Error::DeviceLost(describe("the queue has failed")),
        -2 => Error::Driver(describe("the device is not available")),
        -5 => Error::Driver(describe("out of resources")),
        -54 => Error::Driver(describe("the group is too large for this kernel")),
        _ => Error::Driver(describe("failed")),
    })
}

/// The answer to a query, which is empty if the driver has none.
pub(super) struct Answer(Vec<u8>);

impl Answer {
    /// `query` takes the room, where to put the value, and where to put its length.
    pub fn to(query: impl Fn(usize, Object, *mut usize) -> i32) -> Self {
        let mut len = 0;
        if query(0, NULL, &mut len) != 0 || len == 0 {
            return Self(Vec::new());
        }
        let mut value = vec![0u8; len];
        if query(len, value.as_mut_ptr().cast(), ptr::null_mut()) != 0 {
            value.clear();
        }
        Self(value)
    }

    /// Asks about a live object.
    pub fn about(object: Object, getter: Getter, key: u32) -> Self {
        // SAFETY: `to` passes the room that it has.
        Self::to(|room, value, len| unsafe { getter(object, key, room, value, len) })
    }

    pub fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        text.trim_end_matches('\0').trim().to_owned()
    }

    /// The integer or object, or the first of a list of sizes. 0 if there is no answer.
    pub fn number(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| *self.0.get(at).unwrap_or(&0)))
    }

    /// A list of sizes or objects.
    pub fn words(&self) -> Vec<usize> {
        let words = self.0.as_chunks().0.iter();
        words.map(|&word| usize::from_le_bytes(word)).collect()
    }
}
