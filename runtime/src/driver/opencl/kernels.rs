//! Building OpenCL programs, and launching their kernels.

use std::ffi::CString;
use std::ptr;

use vcl_generator::kernel::routine::Kernel;

use super::OpenCl;
use super::api::{Answer, NULL, Object, call, cl, create};
use crate::driver::{Binary, Grid, Handle, KernelResources, Kernels, MapLayout, Word};
use crate::{Error, Result};

impl OpenCl {
    fn build(&self, program: Object) -> Result<()> {
        let (api, device) = (self.api, self.device as Object);
        let options = CString::new(self.options.as_str()).unwrap_or_default();
        // SAFETY: the program and the device are live, and with no callback the call blocks.
        unsafe {
            call!(
                api,
                clBuildProgram(program, 1, &device, options.as_ptr(), NULL, NULL)
            )
        }
    }

    fn log(&self, program: Object) -> String {
        let (ask, device) = (self.api.clGetProgramBuildInfo, self.device as Object);
        let key = cl::PROGRAM_BUILD_LOG;
        // SAFETY: the objects are live, and `to` passes the room that it has.
        Answer::to(|room, to, len| unsafe { ask(program, device, key, room, to, len) }).text()
    }

    /// The binary for our device, which may be one of several in an adopted context.
    fn image(&self, program: Object) -> Option<Vec<u8>> {
        let get = self.api.clGetProgramInfo;
        let devices = Answer::about(program, get, cl::PROGRAM_DEVICES).words();
        let ours = devices.iter().position(|&id| id as Handle == self.device)?;
        let sizes = Answer::about(program, get, cl::PROGRAM_BINARY_SIZES).words();
        let mut images: Vec<_> = sizes.iter().map(|&size| vec![0u8; size]).collect();
        let mut starts: Vec<_> = images.iter_mut().map(Vec::as_mut_ptr).collect();
        let (room, starts) = (size_of_val(starts.as_slice()), starts.as_mut_ptr().cast());
        // SAFETY: each start has the room that the driver asked for.
        let status = unsafe { get(program, cl::PROGRAM_BINARIES, room, starts, ptr::null_mut()) };
        images.into_iter().nth(ours).filter(|_| status == 0)
    }
}

impl Kernels for OpenCl {
    fn options(&self) -> &str {
        &self.options
    }

    fn compile(&self, source: &str, keep: bool) -> Result<(Handle, Binary)> {
        let (context, text, len) = (self.context as Object, source.as_ptr(), source.len());
        // SAFETY: the text has this length.
        let program =
            unsafe { create!(self.api, clCreateProgramWithSource(context, 1, &text, &len))? };
        let built = self.build(program);
        let log = self.log(program);
        if let Err(error) = built {
            self.unload(program as Handle, &[]);
            return Err(Error::Build {
                code: source.to_owned(),
                log: if log.is_empty() {
                    error.to_string()
                } else {
                    log
                },
                over_limits: false,
            });
        }
        // Asking PoCL for the image makes it generate each kernel's code one more time.
        let image = (keep || self.nvidia).then(|| self.image(program));
        let image = image.flatten().unwrap_or_default();
        let ptx = match str::from_utf8(&image) {
            Ok(text) if self.nvidia => text.trim_end_matches('\0').to_owned(),
            _ => String::new(),
        };
        Ok((program as Handle, Binary { image, ptx, log }))
    }

    fn load(&self, binary: &Binary) -> Result<Handle> {
        let (api, context, device) = (self.api, self.context as Object, self.device as Object);
        let (image, len) = (binary.image.as_ptr(), binary.image.len());
        // SAFETY: the image has this length.
        let program = unsafe {
            create!(
                api,
                clCreateProgramWithBinary(context, 1, &device, &len, &image, &mut 0)
            )?
        };
        self.build(program)
            .map(|()| program as Handle)
            .inspect_err(|_| self.unload(program as Handle, &[]))
    }

    fn function(
        &self,
        program: Handle,
        kernel: &Kernel,
        log: &str,
    ) -> Result<(Handle, KernelResources)> {
        let name = CString::new(kernel.name.as_str()).unwrap_or_default();
        // SAFETY: the program is live.
        let function =
            unsafe { create!(self.api, clCreateKernel(program as Object, name.as_ptr()))? };
        let (get, device) = (self.api.clGetKernelWorkGroupInfo, self.device as Object);
        let ask = |key| {
            // SAFETY: the objects are live, and `to` passes the room that it has.
            Answer::to(|room, to, len| unsafe { get(function, device, key, room, to, len) })
                .number()
        };
        let reported = KernelResources::from_ptxas(log, &kernel.name);
        let resources = KernelResources {
            private_bytes: ask(cl::KERNEL_PRIVATE_MEM_SIZE),
            shared_bytes: ask(cl::KERNEL_LOCAL_MEM_SIZE),
            // NVIDIA answers 256 for kernels that it launches in far larger groups.
            max_group_size: match reported.registers {
                Some(registers) => self.max_group_size.min(lanes_within_registers(registers)),
                None if self.nvidia => self.max_group_size,
                None => ask(cl::KERNEL_WORK_GROUP_SIZE) as usize,
            },
            // NVIDIA's compiler enforces the limit itself, and its driver reports a few bytes more
            // than a kernel declares.
            max_shared_bytes: (!self.nvidia).then_some(self.local_memory_bytes),
            ..reported
        };
        Ok((function as Handle, resources))
    }

    fn unload(&self, program: Handle, functions: &[Handle]) {
        // SAFETY: we hold a reference to each, and enqueued work holds its own.
        unsafe {
            for &function in functions {
                (self.api.clReleaseKernel)(function as Object);
            }
            (self.api.clReleaseProgram)(program as Object);
        }
    }

    fn launch(&self, grid: &Grid, arguments: &[Word], _maps: &[MapLayout]) -> Result<()> {
        let (api, queue, kernel) = (self.api, self.queue as Object, grid.function as Object);
        let (origin, local) = (ptr::null(), grid.group_size as usize);
        let global = grid.groups as usize * local;
        // SAFETY: each argument has the size of its parameter. The device's lock keeps other
        // threads from setting arguments until the launch has copied them.
        unsafe {
            for (index, word) in (0..).zip(arguments) {
                let value = (&raw const word.bits).cast();
                call!(api, clSetKernelArg(kernel, index, word.bytes, value))?;
            }
            call!(
                api,
                clEnqueueNDRangeKernel(queue, kernel, 1, origin, &global, &local, 0, NULL, NULL)
            )
        }
    }
}

/// The largest group of a kernel with this many registers on NVIDIA's devices. A group has 65,536
/// registers, each lane is given a multiple of 8, and lanes come in warps of 32.
fn lanes_within_registers(registers: u64) -> usize {
    (65_536 / registers.max(1).next_multiple_of(8) / 32 * 32) as usize
}
