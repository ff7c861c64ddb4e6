//! Compiles the device side of a CUDA file.
//!
//! A small stand-in for the toolkit is tried first. It takes a tenth of the time, and gives the same
//! code on every machine. A file that needs more is compiled with NVIDIA's own headers.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use tempfile::TempDir;

use super::{BITCODE, Source, run};
use crate::{Error, Language, Options, Result};

/// Headers by name. The first of each set is read before the source.
type Headers = [(&'static str, &'static str)];

const STAND_IN: &Headers = &[
    ("vcl_prelude.cuh", include_str!("prelude.cuh")),
    ("cuda_runtime.h", include_str!("runtime.cuh")),
    ("cuda_runtime_api.h", "#include <cuda_runtime.h>\n"),
    ("cuda.h", "#include <cuda_runtime.h>\n"),
    ("device_launch_parameters.h", ""),
    ("vector_types.h", ""),
    ("vector_functions.h", ""),
];

/// clang includes the two empty ones, which come only with cuRAND and only before CUDA 13.
const BESIDE_TOOLKIT: &Headers = &[
    ("vcl_toolkit.cuh", include_str!("toolkit.cuh")),
    ("curand_mtgp32_kernel.h", ""),
    ("texture_fetch_functions.h", ""),
];

/// What nvcc accepts and clang would not.
const LENIENCE: [&str; 7] = [
    "-Xclang",
    "-fcuda-allow-variadic-functions",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-reserved-user-defined-literal",
    "-Wno-missing-template-arg-list-after-template-kw",
    "-Wno-non-pod-varargs",
];

const INSTALL: &str = "note: NVIDIA's CUDA headers were not found, so only plain device code and the usual \
    host calls are known. Install the CUDA toolkit or run `pip install nvidia-cuda-runtime \
    nvidia-cuda-crt nvidia-cuda-cccl`, or set VCL_CUDA_HEADERS to their folder";

const NO_NVCC: &str = "note: if nvcc accepts this file, `vcl features` can count nvcc's code for it. nvcc \
    comes with the CUDA toolkit, or with `pip install nvidia-cuda-nvcc`";

/// How the names of NVIDIA's libraries' headers start, and the Python packages that have them.
const LIBRARIES: [(&str, &str); 14] = [
    ("cublas", "nvidia-cublas"),
    ("cudnn", "nvidia-cudnn-cu13"),
    ("cufft", "nvidia-cufft"),
    ("curand", "nvidia-curand"),
    ("cusolver", "nvidia-cusolver"),
    ("cusparse", "nvidia-cusparse"),
    ("cuda_profiler_api", "nvidia-cuda-profiler-api"),
    ("npp", "nvidia-npp"),
    ("nvtx3/", "nvidia-nvtx"),
    ("nvrtc", "nvidia-cuda-nvrtc"),
    ("cub/", "nvidia-cuda-cccl"),
    ("cuda/", "nvidia-cuda-cccl"),
    ("nv/", "nvidia-cuda-cccl"),
    ("thrust/", "nvidia-cuda-cccl"),
];

pub fn compile(source: Source, options: &Options) -> Result<Vec<u8>> {
    // With the stand-in, a test of the toolkit's version would silently take the wrong side, so it
    // is refused at first. The last resort allows it, and includes no runtime header unasked.
    let strict = attempt(source, options, STAND_IN, &[], &["-DVCL_LIKE_NVCC"]);
    if !matches!(strict, Err(Error::Compile { .. })) {
        return strict;
    }
    let stand_in = || attempt(source, options, STAND_IN, &[], &[]);
    let Some(folders) = vcl_toolchain::cuda_headers() else {
        return stand_in().map_err(|error| noted(error, |_| Some(INSTALL.to_owned())));
    };
    match attempt(source, options, BESIDE_TOOLKIT, &folders, &LENIENCE) {
        Err(error @ Error::Compile { .. }) => stand_in().map_err(|_| noted(error, advice)),
        outcome => outcome,
    }
}

fn attempt(
    source: Source,
    options: &Options,
    headers: &Headers,
    toolkit: &[PathBuf],
    flags: &[&str],
) -> Result<Vec<u8>> {
    let folder = write(headers).map_err(|error| {
        Error::Invalid(format!(
            "cannot write the CUDA prelude in {}: {error}",
            env::temp_dir().display()
        ))
    })?;
    let mut command = Command::new("clang");
    command.args(BITCODE).args(flags);
    command.args([
        "-x",
        "cuda",
        "--cuda-device-only",
        "-nocudainc",
        "-nocudalib",
        "--cuda-feature=+ptx85",
    ]);
    // As in OpenCL, `a * b + c` becomes one multiply-add.
    command.arg("-ffp-contract=on");
    command.arg(format!(
        "--cuda-gpu-arch={}",
        options.architecture.nearest_in_clang()
    ));
    command.args(
        options
            .standard_of(Language::Cuda)
            .map(|standard| format!("-std={standard}")),
    );
    for include in toolkit.iter().map(PathBuf::as_path).chain([folder.path()]) {
        command.arg("-isystem").arg(include);
    }
    command.args(["-include", headers[0].0]);
    run(
        &mut command,
        source,
        &options.instantiating_code(""),
        options,
    )
}

fn write(headers: &Headers) -> io::Result<TempDir> {
    let folder = TempDir::with_prefix("vcl-")?;
    for (name, text) in headers {
        fs::write(folder.path().join(name), text)?;
    }
    Ok(folder)
}

/// Adds a line to the compiler's messages, if `note` has one for them.
fn noted(error: Error, note: impl Fn(&str) -> Option<String>) -> Error {
    match error {
        Error::Compile { mut log } => {
            log.extend(note(&log).map(|note| format!("\n{note}")));
            Error::Compile { log }
        }
        other => other,
    }
}

fn advice(log: &str) -> Option<String> {
    let Some((before, _)) = log.split_once("' file not found") else {
        return vcl_toolchain::Nvcc::find()
            .is_none()
            .then(|| NO_NVCC.to_owned());
    };
    let (_, header) = before.rsplit_once('\'')?;
    let (_, package) = LIBRARIES
        .iter()
        .find(|(start, _)| header.starts_with(start))?;
    Some(format!(
        "note: {header} comes with the CUDA toolkit, or with `pip install {package}`"
    ))
}
