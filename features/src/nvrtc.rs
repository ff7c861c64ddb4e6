//! NVIDIA's run-time compiler, which needs no GPU.

use std::ffi::CStr;
use std::path::Path;

use crate::input::{check_file, read_file};
use crate::{Error, Format, Language, Options, Resources, Result};

const STDINT: &CStr = c"#pragma once
typedef signed char int8_t; typedef unsigned char uint8_t;
typedef short int16_t; typedef unsigned short uint16_t;
typedef int int32_t; typedef unsigned uint32_t;
typedef long int64_t; typedef unsigned long uint64_t;
typedef long intptr_t; typedef unsigned long uintptr_t;
";
const MATH: &CStr = c"#pragma once
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define M_PI 3.14159265358979323846
#define M_E 2.7182818284590452354
";
const FLOAT: &CStr = c"#pragma once
#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
";

/// NVRTC has no headers. These are the ones that device code often includes, and most of what
/// they declare is built in.
const HEADERS: &[(&CStr, &CStr)] = &[
    (c"stdint.h", STDINT),
    (c"cstdint", c"#include <stdint.h>\n"),
    (c"math.h", MATH),
    (c"cmath", c"#include <math.h>\n"),
    (c"float.h", FLOAT),
    (c"cfloat", c"#include <float.h>\n"),
    (c"assert.h", c""),
    (c"cassert", c""),
    (c"stddef.h", c""),
    (c"stdio.h", c""),
    (c"cstdio", c""),
    (c"stdlib.h", c""),
    (c"cuda.h", c""),
    (c"cuda_runtime.h", c""),
    (c"device_launch_parameters.h", c""),
];

/// A loaded NVRTC. It is cheap to clone, and many threads may compile with it at once.
///
/// ```no_run
/// use vcl_features::{Architecture, Nvrtc};
///
/// let source = r#"extern "C" __global__ void zero(float* x) { x[threadIdx.x] = 0; }"#;
/// let compiled = Nvrtc::load()?.compile(source, "sm_90", &[])?;
/// let kernel = &compiled.resources()[0];
/// let occupancy = "sm_90".parse::<Architecture>()?.occupancy(kernel, 256, 0);
/// println!("{} registers, {} warps", kernel.registers, occupancy.resident_warps);
/// # Ok::<(), vcl_features::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Nvrtc(vcl_toolchain::Nvrtc);

/// What NVRTC made of one source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// Machine code for the driver. Empty for a virtual architecture such as `compute_90`.
    pub cubin: Vec<u8>,
    /// The PTX that the machine code was assembled from.
    pub ptx: String,
    /// Warnings, and the report of `ptxas`.
    pub log: String,
}

impl Compiled {
    fn new(outcome: vcl_toolchain::Result<vcl_toolchain::Compiled>) -> Result<Self> {
        let compiled = outcome.map_err(Error::from_toolchain)?;
        Ok(Self {
            cubin: compiled.cubin,
            ptx: compiled.ptx,
            log: compiled.log,
        })
    }

    /// The registers and memory of each kernel.
    pub fn resources(&self) -> Vec<Resources> {
        Resources::from_report(&self.log)
    }
}

impl Nvrtc {
    fn new(outcome: vcl_toolchain::Result<vcl_toolchain::Nvrtc>) -> Result<Self> {
        outcome.map(Self).map_err(Error::from_toolchain)
    }

    /// Finds NVRTC, and remembers it for later calls. If [`Nvrtc::set_path`] or else `VCL_NVRTC`
    /// names a library, only that one is used. The manual lists where the search looks otherwise.
    pub fn load() -> Result<Self> {
        Self::new(vcl_toolchain::Nvrtc::load())
    }

    /// Like [`Nvrtc::load`], but passes over versions that are too new for a driver of CUDA
    /// `major` (12 or 13, say).
    pub fn load_for_driver(major: u32) -> Result<Self> {
        Self::new(vcl_toolchain::Nvrtc::load_for_driver(major))
    }

    /// Makes [`Nvrtc::load`] use the library at `path` from now on, as `VCL_NVRTC` does.
    pub fn set_path(path: impl AsRef<Path>) -> Result<()> {
        vcl_toolchain::Nvrtc::set_path(path).map_err(Error::from_toolchain)
    }

    /// Loads the library at `path`: the file, its folder, a toolkit or a folder of pip packages.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(vcl_toolchain::Nvrtc::open(path))
    }

    /// The major and minor version, such as `(13, 0)`.
    pub fn version(&self) -> (u32, u32) {
        self.0.version()
    }

    /// The library's path, or its bare name if the dynamic loader found it.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Compiles CUDA `source` for an architecture such as `sm_90a`, with further NVRTC `options`.
    pub fn compile(&self, source: &str, arch: &str, options: &[&str]) -> Result<Compiled> {
        Compiled::new(self.0.compile(source, arch, options))
    }

    /// Compiles a `.cu` file of device code with the macros, includes, standard and architecture
    /// of `options`. NVRTC cannot be interrupted, so the time limit does not apply.
    pub fn compile_file(&self, path: impl AsRef<Path>, options: &Options) -> Result<Compiled> {
        let path = path.as_ref();
        if check_file(path)? != Format::Source(Language::Cuda) {
            return Err(Error::Invalid("NVRTC compiles only .cu files".to_owned()));
        }
        let source = read_file(path)?;
        let source = String::from_utf8_lossy(&source).into_owned()
            + &options.instantiating_code("__device__");
        let toolkit = vcl_toolchain::cuda_headers().unwrap_or_default();
        let beside = Path::new(".").join(path).with_file_name("");
        let folders = std::iter::once(&beside)
            .chain(&options.include_dirs)
            .chain(&toolkit);
        let arguments: Vec<_> = folders
            .map(|folder| format!("--include-path={}", folder.display()))
            .chain(
                options
                    .defines
                    .iter()
                    .map(|define| format!("--define-macro={define}")),
            )
            .chain(
                options
                    .includes
                    .iter()
                    .map(|file| format!("--pre-include={}", findable(file))),
            )
            .chain(
                options
                    .standard_of(Language::Cuda)
                    .map(|name| format!("--std={}", name.replace("gnu", "c"))),
            )
            .chain(["--device-as-default-execution-space".to_owned()])
            .collect();
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        let (name, arch) = (path.to_string_lossy(), options.architecture.to_string());
        Compiled::new(self.0.compile_named(
            source.trim_start_matches('\u{feff}'),
            &name,
            HEADERS,
            &arch,
            &arguments,
        ))
    }
}

/// NVRTC does not look in the current folder for a header.
fn findable(file: &Path) -> String {
    file.canonicalize()
        .as_deref()
        .unwrap_or(file)
        .display()
        .to_string()
}
