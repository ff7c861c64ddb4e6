//! Compiling with NVRTC, and launching.

use std::ffi::CString;
use std::ptr;

use smallvec::SmallVec;
use vcl_generator::Elem;
use vcl_generator::kernel::routine::Kernel;
use vcl_toolchain::{Code, Nvrtc};

use super::Cuda;
use super::api::{FunctionAttribute, LaunchAttribute, LaunchConfig, Object, TensorMap, call};
use crate::driver::{
    Binary, Driver, Grid, Handle, KernelResources, Kernels, MapLayout, Urgency, Word,
};
use crate::{Error, Result};

pub(crate) fn compile(
    nvrtc: &Nvrtc,
    architecture: &str,
    code: Code,
    source: &str,
) -> Result<Binary> {
    let outcome = nvrtc.compile(source, architecture, &[]);
    let compiled = outcome.map_err(|error| Error::Build {
        code: source.to_owned(),
        log: match error {
            vcl_toolchain::Error::Compile { log } => log,
            other => other.to_string(),
        },
        over_limits: false,
    })?;
    Ok(Binary {
        image: match code {
            Code::Machine => compiled.cubin,
            Code::Ptx(_) => [compiled.ptx.as_bytes(), b"\0"].concat(),
        },
        ptx: compiled.ptx,
        log: compiled.log,
    })
}

impl Cuda {
    fn tensor_map(&self, memory: Handle, layout: &MapLayout) -> Result<TensorMap> {
        let bytes = layout.elem.bytes();
        let data_type = match layout.elem {
            Elem::F16 => TensorMap::FLOAT16,
            Elem::Bf16 => TensorMap::BFLOAT16,
            _ => TensorMap::TFLOAT32,
        };
        let (mut extents, mut strides) = ([layout.len as u64; 5], [0; 4]);
        for (axis, &[extent, stride]) in layout.axes.iter().enumerate() {
            (extents[axis + 1], strides[axis]) = (extent as u64, (stride * bytes) as u64);
        }
        let box_extents = [
            layout.box_extents[1] as u32,
            layout.box_extents[0] as u32,
            1,
            1,
            1,
        ];
        // Fetching 256 bytes for each line of a box that straddles two lines of the cache costs a tenth of the speed.
        let promotion = match strides[0] % 128 {
            0 => TensorMap::L2_PROMOTION_256B,
            _ => TensorMap::L2_PROMOTION_128B,
        };
        let mut map = TensorMap::default();
        // SAFETY: each array has as many elements as a map of the greatest rank takes.
        unsafe {
            call!(
                self.api,
                cuTensorMapEncodeTiled(
                    &mut map,
                    data_type,
                    1 + layout.axes.len() as u32,
                    memory + (layout.offset * bytes) as u64,
                    extents.as_ptr(),
                    strides.as_ptr(),
                    box_extents.as_ptr(),
                    [1; 5].as_ptr(),
                    TensorMap::INTERLEAVE_NONE,
                    TensorMap::SWIZZLE_128B,
                    promotion,
                    TensorMap::FILL_ZEROS,
                )
            )?;
        }
        Ok(map)
    }

    fn resources(&self, function: Object, kernel: &Kernel, log: &str) -> Result<KernelResources> {
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function is live, and the pointer is to a local.
            unsafe {
                call!(
                    self.api,
                    cuFuncGetAttribute(&mut value, attribute, function)
                )?
            };
            Ok(value.max(0) as u64)
        };
        let (lanes, dynamic) = (kernel.group_size as i32, kernel.dynamic_shared_bytes);
        let occupancy = self.api.cuOccupancyMaxActiveBlocksPerMultiprocessor;
        let mut groups = 0;
        // SAFETY: as above.
        let status = unsafe { occupancy(&mut groups, function, lanes, dynamic as usize) };
        Ok(KernelResources {
            registers: Some(attribute(FunctionAttribute::Registers)?),
            groups_per_unit: (status == 0).then_some(groups as u64),
            private_bytes: attribute(FunctionAttribute::LocalBytes)?,
            shared_bytes: attribute(FunctionAttribute::SharedBytes)? + u64::from(dynamic),
            max_group_size: attribute(FunctionAttribute::MaxThreadsPerBlock)? as usize,
            ..KernelResources::from_ptxas(log, &kernel.name)
        })
    }
}

impl Kernels for Cuda {
    fn options(&self) -> &str {
        &self.architecture
    }

    fn lacks_compiler(&self) -> Option<&str> {
        self.nvrtc.as_ref().err().map(String::as_str)
    }

    fn compile(&self, source: &str, _keep: bool) -> Result<(Handle, Binary)> {
        let nvrtc = self
            .nvrtc
            .as_ref()
            .map_err(|reason| Error::NoDevice(reason.clone()))?;
        let binary = compile(nvrtc, &self.architecture, self.code, source)?;
        Ok((self.load(&binary)?, binary))
    }

    fn load(&self, binary: &Binary) -> Result<Handle> {
        let (_current, mut module) = (self.context.enter()?, ptr::null_mut());
        if binary.image.is_empty() {
            return Err(Error::Driver("NVRTC made no machine code".into()));
        }
        // SAFETY: the image is a whole cubin, or PTX that ends in NUL. The driver copies it.
        unsafe {
            call!(
                self.api,
                cuModuleLoadData(&mut module, binary.image.as_ptr().cast())
            )?
        };
        Ok(module as Handle)
    }

    fn function(
        &self,
        program: Handle,
        kernel: &Kernel,
        log: &str,
    ) -> Result<(Handle, KernelResources)> {
        let (_current, api, mut function) = (self.context.enter()?, self.api, ptr::null_mut());
        let name = CString::new(kernel.name.as_str()).unwrap_or_default();
        let dynamic = kernel.dynamic_shared_bytes as i32;
        // SAFETY: the module is live, and the pointers are to locals.
        unsafe {
            call!(
                api,
                cuModuleGetFunction(&mut function, program as Object, name.as_ptr())
            )?;
            if dynamic > 0 {
                let limit = FunctionAttribute::MaxDynamicSharedBytes;
                call!(api, cuFuncSetAttribute(function, limit, dynamic))?;
            }
        }
        Ok((function as Handle, self.resources(function, kernel, log)?))
    }

    fn unload(&self, program: Handle, _functions: &[Handle]) {
        if let (Ok(_current), Ok(())) = (self.context.enter(), self.sync()) {
            // SAFETY: the module is ours, and none of its kernels is running.
            unsafe { (self.api.cuModuleUnload)(program as Object) };
        }
    }

    fn launch(&self, grid: &Grid, arguments: &[Word], maps: &[MapLayout]) -> Result<()> {
        let mut pointers = SmallVec::<[Object; 32]>::new();
        pointers.extend(arguments.iter().map(|word| &raw const word.bits as Object));
        let encode = |map: &MapLayout| self.tensor_map(arguments[map.argument].bits, map);
        let encoded = maps
            .iter()
            .map(encode)
            .collect::<Result<SmallVec<[_; 3]>>>()?;
        for (map, encoded) in maps.iter().zip(&encoded) {
            pointers[map.argument] = ptr::from_ref(encoded) as Object;
        }
        let (mut attributes, mut stream) = (SmallVec::<[_; 2]>::new(), self.stream);
        if grid.overlaps && self.can_overlap {
            attributes.push(LaunchAttribute::PROGRAMMATIC_STREAM_SERIALIZATION);
        }
        match grid.urgency {
            Urgency::Ordinary => {}
            Urgency::Aside => stream = self.side()?.stream,
            Urgency::Urgent => attributes.push(LaunchAttribute::priority(self.side()?.urgent)),
        }
        let config = LaunchConfig {
            grid: [grid.groups, 1, 1],
            block: [grid.group_size, 1, 1],
            dynamic_shared_bytes: grid.dynamic_shared_bytes,
            stream: stream as Object,
            attributes: attributes.as_mut_ptr(),
            attribute_count: attributes.len() as u32,
        };
        let (function, pointers) = (grid.function as Object, pointers.as_mut_ptr());
        // SAFETY: there is one pointer for each parameter, to at least as many bytes as it
        // takes. The driver copies them before it returns.
        unsafe {
            call!(
                self.api,
                cuLaunchKernelEx(&config, function, pointers, ptr::null_mut())
            )
        }
    }
}
