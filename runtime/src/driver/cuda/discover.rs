//! Finding and describing CUDA devices.

use std::ffi::CStr;
use std::ptr;

use vcl_generator::Target;
use vcl_toolchain::Nvrtc;

use super::api::{Api, DeviceAttribute, STREAM_NON_BLOCKING, call};
use super::{Context, Cuda};
use crate::driver::{Candidate, Driver, Handle};
use crate::{Backend, Error, Hardware, Info, Result};

/// Before this version of the driver, graphs cannot hold overlapping launches.
const OVERLAP_DRIVER: i32 = 12_030;

/// Every device, each to be opened on its primary context with a stream of its own.
pub(crate) fn discover() -> Result<Vec<Candidate>> {
    let api = Api::get()?;
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, cuDeviceGetCount(&mut count))? };
    let candidate = |ordinal| {
        let gpu = Gpu::new(api, ordinal)?;
        Ok(Candidate {
            info: gpu.info()?,
            open: Box::new(move || gpu.open()),
        })
    };
    (0..count).map(candidate).collect()
}

/// The device of a user's context and stream.
///
/// # Safety
/// Both must be live, and the stream must belong to the context.
pub(crate) unsafe fn adopt(context: Handle, stream: Handle) -> Result<Candidate> {
    let api = Api::get()?;
    let context = Context {
        api,
        handle: context,
    };
    let mut ordinal = 0;
    let current = context.enter()?;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, cuCtxGetDevice(&mut ordinal))? };
    drop(current);
    let gpu = Gpu::new(api, ordinal)?;
    Ok(Candidate {
        info: gpu.info()?,
        open: Box::new(move || gpu.driver(context, stream)),
    })
}

struct Gpu {
    api: &'static Api,
    ordinal: i32,
    device: i32,
    /// As 13000 for CUDA 13.0.
    driver_version: i32,
    nvrtc: Nvrtc,
}

impl Gpu {
    fn new(api: &'static Api, ordinal: i32) -> Result<Self> {
        let (mut device, mut driver_version) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(api, cuDeviceGet(&mut device, ordinal))?;
            call!(api, cuDriverGetVersion(&mut driver_version))?;
        }
        let nvrtc = Nvrtc::load_for_driver(driver_version as u32 / 1000)
            .map_err(|error| Error::NoDevice(error.to_string()))?;
        Ok(Self {
            api,
            ordinal,
            device,
            driver_version,
            nvrtc,
        })
    }

    fn attribute(&self, attribute: DeviceAttribute) -> Result<usize> {
        let (api, mut value) = (self.api, 0);
        // SAFETY: the pointer is to a local.
        unsafe {
            call!(
                api,
                cuDeviceGetAttribute(&mut value, attribute, self.device)
            )?
        };
        Ok(value.max(0) as usize)
    }

    fn sm(&self) -> Result<u32> {
        let major = self.attribute(DeviceAttribute::CapabilityMajor)?;
        Ok((10 * major + self.attribute(DeviceAttribute::CapabilityMinor)?) as u32)
    }

    fn info(&self) -> Result<Info> {
        let (api, mut name, mut memory) = (self.api, [0u8; 256], 0);
        // SAFETY: the pointers are to locals, and the name's last byte stays 0.
        unsafe {
            call!(
                api,
                cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device)
            )?;
            call!(api, cuDeviceTotalMem_v2(&mut memory, self.device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let (sm, version) = (self.sm()?, self.driver_version);
        let (major, minor) = self.nvrtc.version();
        Ok(Info {
            id: format!("{}:{}", Backend::Cuda, self.ordinal),
            backend: Backend::Cuda,
            name: name.to_string_lossy().into_owned(),
            vendor: "NVIDIA".into(),
            architecture: format!("sm_{sm}"),
            driver: format!("CUDA {}.{}", version / 1000, version % 1000 / 10),
            compiler: format!("NVRTC {major}.{minor}"),
            target: Target {
                units: self.attribute(DeviceAttribute::Multiprocessors)?,
                max_group_size: self.attribute(DeviceAttribute::MaxThreadsPerBlock)?,
                shared_bytes: self.attribute(DeviceAttribute::SharedBytesPerBlockOptIn)?,
                shuffle_lanes: self.attribute(DeviceAttribute::WarpSize)?,
                ..Target::cuda(sm)
            },
            memory_bytes: memory as u64,
            max_buffer_bytes: memory as u64,
            hardware: self.hardware(),
            caveats: Vec::new(),
        })
    }

    fn hardware(&self) -> Hardware {
        let known = |attribute| {
            let value = self.attribute(attribute).ok()?;
            (value > 0).then_some(value as u64)
        };
        let hertz = |attribute| known(attribute).map(|khz| khz as f64 * 1e3);
        let bus = hertz(DeviceAttribute::MemoryClockKhz).zip(known(DeviceAttribute::MemoryBusBits));
        Hardware {
            // Memory transfers on both edges of its clock.
            bandwidth: bus.map(|(clock, bits)| 2.0 * clock * bits as f64 / 8.0),
            clock: hertz(DeviceAttribute::ClockKhz),
            cache_bytes: known(DeviceAttribute::L2Bytes),
            registers_per_unit: known(DeviceAttribute::RegistersPerMultiprocessor),
            lanes_per_unit: known(DeviceAttribute::ThreadsPerMultiprocessor),
            shared_bytes_per_unit: known(DeviceAttribute::SharedBytesPerMultiprocessor),
        }
    }

    fn open(self) -> Result<Box<dyn Driver>> {
        let (api, mut handle, mut stream) = (self.api, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuDevicePrimaryCtxRetain(&mut handle, self.device))? };
        let context = Context {
            api,
            handle: handle as Handle,
        };
        let _current = context.enter()?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuStreamCreate(&mut stream, STREAM_NON_BLOCKING))? };
        self.driver(context, stream as Handle)
    }

    fn driver(self, context: Context, stream: Handle) -> Result<Box<dyn Driver>> {
        let sm = self.sm()?;
        if self.nvrtc.version().0 >= 13 && sm < 75 {
            return Err(Error::NoDevice(format!(
                "sm_{sm} needs NVRTC 12: set VCL_NVRTC to libnvrtc.so.12"
            )));
        }
        let capabilities = Target::cuda(sm).capabilities;
        Ok(Box::new(Cuda {
            api: self.api,
            context,
            stream,
            architecture: capabilities.architecture().unwrap_or_default(),
            can_overlap: capabilities.dependent_launch && self.driver_version >= OVERLAP_DRIVER,
            nvrtc: self.nvrtc,
        }))
    }
}
