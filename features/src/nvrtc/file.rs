//! Compiles anyone's `.cu` file, with the options that clang gets.

use std::ffi::CStr;
use std::path::Path;

use super::{Compiled, Nvrtc};
use crate::input::{check_file, read_file};
use crate::{Error, Format, Language, Options, Result};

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

impl Nvrtc {
    /// Compiles a `.cu` file of device code with the macros, includes, standard and architecture
    /// of `options`. NVRTC cannot be interrupted, so the time limit does not apply.
    pub fn compile_file(&self, path: impl AsRef<Path>, options: &Options) -> Result<Compiled> {
        let path = path.as_ref();
        if check_file(path)? != Format::Source(Language::Cuda) {
            return Err(Error::Invalid("NVRTC compiles only .cu files".to_owned()));
        }
        let source = read_file(path)?;
        let source = String::from_utf8_lossy(&source);
        let beside = Path::new(".").join(path).with_file_name("");
        let folders = std::iter::once(&beside).chain(&options.include_dirs);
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
        self.compile_named(
            source.trim_start_matches('\u{feff}'),
            &name,
            HEADERS,
            &arch,
            &arguments,
        )
        .map_err(|log| Error::Compile { log })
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
