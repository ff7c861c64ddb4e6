//! Finding and describing OpenCL devices.

use std::ptr;

use vcl_generator::Target;
use vcl_generator::target::Processor;

use super::OpenCl;
use super::api::{Answer, Api, NULL, Object, call, cl, create};
use super::suitability::Facts;
use crate::driver::{Candidate, Driver, Handle, Listed};
use crate::{Backend, Error, Hardware, Info, Kind, Result};

const OPEN_ADVICE: &str = "Check that no other program holds the device, and that this user may use \
    it (on Linux, the groups `render` and `video`)";

/// Every device of every platform.
pub(crate) fn list() -> Result<Vec<Listed>> {
    let devices = ClDevice::all(Api::get()?);
    if devices.is_empty() {
        return Err(Error::NoDevice(
            "no OpenCL platform has a device. Install your GPU's OpenCL driver, or PoCL \
             (pocl-opencl-icd), which also needs a cache folder that it can write"
                .into(),
        ));
    }
    let listed = |(index, found): (usize, ClDevice)| {
        let (info, obstacle) = (found.info(index), found.facts().obstacle());
        Listed {
            id: info.id.clone(),
            name: info.name.clone(),
            kind: info.kind,
            candidate: match obstacle {
                Some(reason) => Err(Error::NoDevice(reason)),
                None => Ok(Candidate {
                    info,
                    open: Box::new(move || found.open()),
                }),
            },
        }
    };
    Ok(devices.into_iter().enumerate().map(listed).collect())
}

/// The device of a user's queue, which is retained.
///
/// # Safety
/// The queue must be live.
pub(crate) unsafe fn adopt(queue: Handle) -> Result<Candidate> {
    let (api, queue) = (Api::get()?, queue as Object);
    let ask = |key| Answer::about(queue, api.clGetCommandQueueInfo, key).number();
    let (context, device) = (ask(cl::QUEUE_CONTEXT), ask(cl::QUEUE_DEVICE) as Object);
    if context == 0 || ask(cl::QUEUE_PROPERTIES) & cl::QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
        let rule = "only an in-order command queue can be adopted";
        return Err(Error::Invalid(rule.into()));
    }
    let known = ClDevice::all(api);
    let index = known.iter().position(|found| found.device == device);
    let found = ClDevice { api, device };
    if let Some(reason) = found.facts().obstacle() {
        return Err(Error::NoDevice(format!(
            "the queue's device cannot be used: {reason}"
        )));
    }
    Ok(Candidate {
        info: found.info(index.unwrap_or(known.len())),
        open: Box::new(move || {
            // SAFETY: the caller's promise. The queue keeps its context alive.
            unsafe { call!(api, clRetainCommandQueue(queue))? };
            Ok(found.driver(context as Object, queue))
        }),
    })
}

/// Runs a query that takes the room, where to put objects, and where to put their count.
fn objects(query: impl Fn(u32, *mut Object, *mut u32) -> i32) -> Vec<Object> {
    let mut count = 0;
    if query(0, ptr::null_mut(), &mut count) != 0 || count == 0 {
        return Vec::new();
    }
    let mut found = vec![NULL; count as usize];
    query(count, found.as_mut_ptr(), ptr::null_mut());
    found.retain(|object| !object.is_null());
    found
}

/// A `cl_device_id`, and the queries about it.
struct ClDevice {
    api: &'static Api,
    device: Object,
}

impl ClDevice {
    /// Every device, in the order of the ids: CPUs after the others, and last those that are not
    /// available or have no compiler. Users' scripts depend on this order.
    fn all(api: &'static Api) -> Vec<Self> {
        // SAFETY: `objects` passes the room that it has.
        let platforms = objects(|room, to, n| unsafe { (api.clGetPlatformIDs)(room, to, n) });
        let devices_of = |platform| {
            let list = api.clGetDeviceIDs;
            // SAFETY: as above.
            objects(|room, to, n| unsafe { list(platform, cl::DEVICE_TYPE_ALL, room, to, n) })
        };
        let devices = platforms.into_iter().flat_map(devices_of);
        let mut found: Vec<_> = devices.map(|device| Self { api, device }).collect();
        found.sort_by_cached_key(|found| {
            let facts = found.facts();
            (
                !(facts.is_available && facts.has_compiler),
                facts.kind() == Kind::Cpu,
            )
        });
        found
    }

    fn facts(&self) -> Facts {
        let is_embedded = self.text(cl::DEVICE_PROFILE) == "EMBEDDED_PROFILE";
        Facts {
            device_type: self.number(cl::DEVICE_TYPE),
            shares_host_memory: self.number(cl::DEVICE_HOST_UNIFIED_MEMORY) != 0,
            version: self.text(cl::DEVICE_VERSION),
            language_version: self.text(cl::DEVICE_OPENCL_C_VERSION),
            is_available: self.number(cl::DEVICE_AVAILABLE) != 0,
            has_compiler: self.number(cl::DEVICE_COMPILER_AVAILABLE) != 0,
            is_little_endian: self.number(cl::DEVICE_ENDIAN_LITTLE) != 0,
            has_64_bit_integers: !is_embedded || self.has("cles_khr_int64"),
        }
    }

    fn number(&self, key: u32) -> u64 {
        Answer::about(self.device, self.api.clGetDeviceInfo, key).number()
    }

    fn known(&self, key: u32) -> Option<u64> {
        Some(self.number(key)).filter(|&value| value > 0)
    }

    fn text(&self, key: u32) -> String {
        Answer::about(self.device, self.api.clGetDeviceInfo, key).text()
    }

    fn platform(&self, key: u32) -> String {
        let platform = self.number(cl::DEVICE_PLATFORM) as Object;
        Answer::about(platform, self.api.clGetPlatformInfo, key).text()
    }

    fn has(&self, extension: &str) -> bool {
        let extensions = self.text(cl::DEVICE_EXTENSIONS);
        extensions.split_whitespace().any(|name| name == extension)
    }

    fn rounds_correctly(&self) -> bool {
        self.number(cl::DEVICE_SINGLE_FP_CONFIG) & cl::FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0
    }

    /// Whether `fma` is one instruction. PoCL claims it also where it would be emulated.
    fn has_fma(&self) -> bool {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if self.processor() == Processor::Cpu {
            return is_x86_feature_detected!("fma");
        }
        self.number(cl::DEVICE_SINGLE_FP_CONFIG) & cl::FP_FMA != 0
    }

    /// Whose kernels suit it. An accelerator with no local memory of its own is most like a CPU.
    fn processor(&self) -> Processor {
        match self.facts().kind() {
            Kind::Cpu => Processor::Cpu,
            Kind::Accelerator if self.number(cl::DEVICE_LOCAL_MEM_TYPE) == cl::GLOBAL => {
                Processor::Cpu
            }
            _ => Processor::Gpu,
        }
    }

    fn nvidia(&self, key: u32) -> Option<u64> {
        self.has("cl_nv_device_attribute_query")
            .then(|| self.number(key))
    }

    fn target(&self) -> Target {
        let size = |key| self.number(key) as usize;
        let processor = self.processor();
        let group = size(cl::DEVICE_MAX_WORK_GROUP_SIZE).min(size(cl::DEVICE_MAX_WORK_ITEM_SIZES));
        let mut capabilities = Target::opencl_gpu().capabilities;
        capabilities.fma = self.has_fma();
        Target {
            processor,
            capabilities,
            units: size(cl::DEVICE_MAX_COMPUTE_UNITS).max(1),
            max_group_size: group.clamp(1, 1024),
            shared_bytes: size(cl::DEVICE_LOCAL_MEM_SIZE),
            argument_bytes: size(cl::DEVICE_MAX_PARAMETER_SIZE),
            vector_bytes: match processor {
                Processor::Cpu => (4 * size(cl::DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)).clamp(16, 64),
                Processor::Gpu => 16,
            },
            fp64: self.has("cl_khr_fp64"),
            ..Target::opencl_gpu()
        }
    }

    fn architecture(&self) -> String {
        let major = self.nvidia(cl::DEVICE_COMPUTE_CAPABILITY_MAJOR_NV);
        match major.zip(self.nvidia(cl::DEVICE_COMPUTE_CAPABILITY_MINOR_NV)) {
            Some((major, minor)) => format!("sm_{major}{minor}"),
            None if self.facts().kind() == Kind::Cpu => std::env::consts::ARCH.into(),
            None => self.text(cl::DEVICE_NAME),
        }
    }

    fn caveats(&self) -> Vec<String> {
        let subnormals = self.number(cl::DEVICE_SINGLE_FP_CONFIG) & cl::FP_DENORM != 0;
        let promises = [
            (self.has("cl_khr_fp64"), "has no f64"),
            (subnormals, "may flush subnormal f32 values to zero"),
            (
                self.rounds_correctly(),
                "f32 division and sqrt may be off by 3 ulp",
            ),
        ];
        let broken = promises.into_iter().filter(|(kept, _)| !kept);
        broken.map(|(_, caveat)| caveat.to_owned()).collect()
    }

    fn info(&self, index: usize) -> Info {
        let (platform, version) = (
            self.platform(cl::PLATFORM_NAME),
            self.text(cl::DRIVER_VERSION),
        );
        let nvidia_registers = self.nvidia(cl::DEVICE_REGISTERS_PER_BLOCK_NV);
        let memory_bytes = self.number(cl::DEVICE_GLOBAL_MEM_SIZE);
        let megahertz = self.known(cl::DEVICE_MAX_CLOCK_FREQUENCY);
        Info {
            id: format!("{}:{index}", Backend::OpenCl),
            backend: Backend::OpenCl,
            kind: self.facts().kind(),
            name: self.text(cl::DEVICE_NAME),
            vendor: self.text(cl::DEVICE_VENDOR),
            architecture: self.architecture(),
            driver: format!("{platform} {version}"),
            compiler: self.platform(cl::PLATFORM_VERSION),
            target: self.target(),
            memory_bytes,
            max_buffer_bytes: self.number(cl::DEVICE_MAX_MEM_ALLOC_SIZE),
            hardware: Hardware {
                clock: megahertz.map(|megahertz| megahertz as f64 * 1e6),
                // NVIDIA answers with the sum of its first-level caches.
                cache_bytes: self
                    .known(cl::DEVICE_GLOBAL_MEM_CACHE_SIZE)
                    .filter(|_| nvidia_registers.is_none()),
                registers_per_unit: nvidia_registers,
                ..Hardware::default()
            },
            caveats: self.caveats(),
        }
    }

    fn open(self) -> Result<Box<dyn Driver>> {
        let (api, device) = (self.api, self.device);
        let platform = self.number(cl::DEVICE_PLATFORM) as isize;
        let properties = [cl::CONTEXT_PLATFORM, platform, 0];
        // SAFETY: the device is live, and the list of properties ends in 0.
        unsafe {
            let context = create!(
                api,
                clCreateContext(properties.as_ptr(), 1, &device, NULL, NULL)
            )
            .map_err(|error| Error::NoDevice(format!("{error}. {OPEN_ADVICE}")))?;
            let queue = create!(api, clCreateCommandQueue(context, device, 0))?;
            Ok(self.driver(context, queue))
        }
    }

    fn driver(&self, context: Object, queue: Object) -> Box<dyn Driver> {
        let nvidia = self.has("cl_nv_compiler_options");
        // NVIDIA reports registers only in a verbose log, and PoCL prints warnings to stderr.
        let mut options = String::from("-cl-std=CL1.2 ");
        options += if nvidia { "-cl-nv-verbose" } else { "-w" };
        if self.rounds_correctly() {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        Box::new(OpenCl {
            api: self.api,
            context: context as Handle,
            device: self.device as Handle,
            queue: queue as Handle,
            copy_queues: Default::default(),
            options,
            nvidia,
            max_group_size: self.target().max_group_size,
            local_memory_bytes: self.number(cl::DEVICE_LOCAL_MEM_SIZE),
        })
    }
}
