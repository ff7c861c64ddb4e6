//! Finding and describing CUDA devices.

use std::ffi::CStr;
use std::ptr;

use vcl_generator::Target;
use vcl_generator::target::Capabilities;
use vcl_toolchain::{Card, Code, Nvrtc};

use super::api::{Api, DeviceAttribute, STREAM_NON_BLOCKING, StartError, call};
use super::{Context, Cuda};
use crate::driver::{Candidate, Driver, Handle, Listed};
use crate::{Backend, Error, Hardware, Info, Kind, Result, shipping};

/// Before this version of the driver, graphs cannot hold overlapping launches.
const OVERLAP_DRIVER: (u32, u32) = (12, 3);
/// `CU_STREAM_PER_THREAD`, which stands for another stream on each thread.
const PER_THREAD_STREAM: Handle = 2;

/// Every device, each to be opened on its primary context with a stream of its own. A driver that
/// does not work is listed in their place.
pub(crate) fn list() -> Result<Vec<Listed>> {
    let broken = |error| Ok(vec![unidentified(Backend::Cuda.to_string(), error)]);
    let api = match Api::get() {
        Ok(api) => api,
        Err(StartError::NoGpu(reason)) => return Err(Error::NoDevice(reason)),
        Err(StartError::Broken(reason)) => return broken(Error::NoDevice(reason)),
    };
    let mut count = 0;
    // SAFETY: the pointer is to a local.
    if let Err(error) = unsafe { call!(api, cuDeviceGetCount(&mut count)) } {
        return broken(error);
    }
    if count <= 0 {
        return Err(Error::NoDevice("the driver lists no device".into()));
    }
    let listed = |ordinal| match Gpu::new(api, ordinal) {
        Ok(gpu) => Listed {
            id: id(ordinal),
            name: gpu.name.clone(),
            kind: gpu.kind,
            candidate: gpu.candidate(Gpu::create_stream),
        },
        Err(error) => unidentified(id(ordinal), error),
    };
    Ok((0..count).map(listed).collect())
}

fn id(ordinal: i32) -> String {
    format!("{}:{ordinal}", Backend::Cuda)
}

/// A GPU that the driver cannot even describe.
fn unidentified(id: String, error: Error) -> Listed {
    Listed {
        id,
        name: String::new(),
        kind: Kind::DiscreteGpu,
        candidate: Err(error),
    }
}

/// The device of a user's context and stream.
///
/// # Safety
/// Both must be live, and the stream must belong to the context.
pub(crate) unsafe fn adopt(context: Handle, stream: Handle) -> Result<Candidate> {
    if stream == PER_THREAD_STREAM {
        return Err(Error::Invalid(
            "the per-thread default stream cannot be adopted: it is another stream on each thread, \
             and a device has one queue. Create a stream, and adopt that"
                .into(),
        ));
    }
    let api = Api::get().map_err(|(StartError::NoGpu(reason) | StartError::Broken(reason))| {
        Error::NoDevice(reason)
    })?;
    let context = Context {
        api,
        handle: context,
    };
    let mut ordinal = 0;
    let current = context.enter()?;
    // SAFETY: the pointer is to a local.
    unsafe { call!(api, cuCtxGetDevice(&mut ordinal))? };
    drop(current);
    Gpu::new(api, ordinal)?.candidate(move |_| Ok((context, stream)))
}

/// The instructions that kernels may use, and the architecture that NVRTC is to compile them for.
fn code_generation(card: Card, code: Code) -> (Capabilities, String) {
    let of = |sm| Target::cuda(sm).capabilities;
    match code {
        Code::Machine => {
            let own = of(card.capability);
            (own, own.architecture().unwrap_or_default())
        }
        // Hopper's own kernels use instructions that no later card has, so Ada's are taken.
        Code::Ptx(90) => (of(89), "compute_90".into()),
        Code::Ptx(older) => (of(older), format!("compute_{older}")),
    }
}

struct Gpu {
    api: &'static Api,
    ordinal: i32,
    device: i32,
    name: String,
    kind: Kind,
}

impl Gpu {
    fn new(api: &'static Api, ordinal: i32) -> Result<Self> {
        let (mut device, mut name) = (0, [0u8; 256]);
        // SAFETY: the pointers are to locals, and the name's last byte stays 0.
        unsafe {
            call!(api, cuDeviceGet(&mut device, ordinal))?;
            call!(api, cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
        let mut gpu = Self {
            api,
            ordinal,
            device,
            name: name.to_string_lossy().into_owned(),
            kind: Kind::DiscreteGpu,
        };
        if gpu.attribute(DeviceAttribute::Integrated)? != 0 {
            gpu.kind = Kind::IntegratedGpu;
        }
        Ok(gpu)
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

    fn card(&self) -> Result<Card> {
        let mut version = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, cuDriverGetVersion(&mut version))? };
        let major = self.attribute(DeviceAttribute::CapabilityMajor)?;
        Ok(Card {
            capability: (10 * major + self.attribute(DeviceAttribute::CapabilityMinor)?) as u32,
            // The driver writes 12.8 as 12080.
            driver: (version as u32 / 1000, version as u32 % 1000 / 10),
        })
    }

    /// Chooses the GPU's compiler. Opening it calls `queue` for its context and stream.
    fn candidate(
        self,
        queue: impl FnOnce(&Self) -> Result<(Context, Handle)> + 'static,
    ) -> Result<Candidate> {
        let card = self.card()?;
        let (nvrtc, code) = match Nvrtc::for_card(card) {
            Ok((nvrtc, code)) => (Ok(nvrtc), code),
            Err(reason) if shipping::is_served(card.capability) => (Err(reason), Code::Machine),
            Err(reason) => return Err(Error::NoDevice(reason)),
        };
        let (capabilities, architecture) = code_generation(card, code);
        let mut info = self.info(card, nvrtc.as_ref().ok(), capabilities)?;
        if let Err(reason) = &nvrtc {
            info.caveats
                .push(format!("it runs only bundled kernels: {reason}"));
        }
        if let (Ok(nvrtc), Code::Ptx(_)) = (&nvrtc, code) {
            info.caveats.push(format!(
                "{nvrtc} does not know {}, so the driver translates PTX for {architecture}. Run `{}` \
                 for faster kernels",
                info.architecture,
                card.install_command()
            ));
        }
        let open = move || -> Result<Box<dyn Driver>> {
            let (context, stream) = queue(&self)?;
            Ok(Box::new(Cuda {
                api: self.api,
                context,
                stream,
                nvrtc,
                architecture,
                code,
                can_overlap: capabilities.dependent_launch && card.driver >= OVERLAP_DRIVER,
                side: Default::default(),
                copy_streams: Default::default(),
            }))
        };
        Ok(Candidate {
            info,
            open: Box::new(open),
        })
    }

    fn info(&self, card: Card, nvrtc: Option<&Nvrtc>, capabilities: Capabilities) -> Result<Info> {
        let mut memory = 0;
        // SAFETY: the pointer is to a local.
        unsafe { call!(self.api, cuDeviceTotalMem_v2(&mut memory, self.device))? };
        Ok(Info {
            id: id(self.ordinal),
            backend: Backend::Cuda,
            kind: self.kind,
            name: self.name.clone(),
            vendor: "NVIDIA".into(),
            architecture: format!("sm_{}", card.capability),
            driver: format!("CUDA {}.{}", card.driver.0, card.driver.1),
            compiler: nvrtc
                .map(Nvrtc::version)
                .map_or("no NVRTC".into(), |(major, minor)| {
                    format!("NVRTC {major}.{minor}")
                }),
            target: Target {
                capabilities,
                units: self.attribute(DeviceAttribute::Multiprocessors)?,
                max_group_size: self.attribute(DeviceAttribute::MaxThreadsPerBlock)?,
                shared_bytes: self.attribute(DeviceAttribute::SharedBytesPerBlockOptIn)?,
                shuffle_lanes: self.attribute(DeviceAttribute::WarpSize)?,
                ..Target::cuda(card.capability)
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

    /// The primary context, and a new stream in it.
    fn create_stream(&self) -> Result<(Context, Handle)> {
        let (api, mut handle, mut stream) = (self.api, ptr::null_mut(), ptr::null_mut());
        // SAFETY: the pointer is to a local.
        let status = unsafe { (api.cuDevicePrimaryCtxRetain)(&mut handle, self.device) };
        if status != 0 {
            return Err(Error::NoDevice(
                api.advise("cuDevicePrimaryCtxRetain", status),
            ));
        }
        let context = Context {
            api,
            handle: handle as Handle,
        };
        let _current = context.enter()?;
        // SAFETY: the pointer is to a local.
        unsafe { call!(api, cuStreamCreate(&mut stream, STREAM_NON_BLOCKING))? };
        Ok((context, stream as Handle))
    }
}
