//! NVIDIA's run-time compiler, which needs no GPU.

mod api;
mod search;

use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use self::api::{Api, Program};
use crate::{Error, Result, folders};

/// The library given to [`Nvrtc::set_path`].
static CHOSEN: Mutex<Option<Nvrtc>> = Mutex::new(None);
/// The library that the last search found.
static FOUND: Mutex<Option<Nvrtc>> = Mutex::new(None);

/// A loaded NVRTC. It is cheap to clone, and many threads may compile with it at once.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    api: Arc<Api>,
    path: PathBuf,
}

/// What NVRTC made of one source.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Machine code for the driver. Empty for a virtual architecture such as `compute_90`.
    pub cubin: Vec<u8>,
    /// The PTX that the machine code was assembled from.
    pub ptx: String,
    /// Warnings, and the report of `ptxas`.
    pub log: String,
}

impl Nvrtc {
    /// Finds NVRTC, and remembers it for later calls.
    ///
    /// If [`Nvrtc::set_path`] or else `VCL_NVRTC` names a library, only that one is used. Otherwise
    /// the search covers the dynamic loader's path, `CUDA_HOME`, `CUDA_PATH`, `CONDA_PREFIX`,
    /// `/usr/local/cuda`, `/opt/cuda` and NVIDIA's pip wheels.
    pub fn load() -> Result<Self> {
        Self::load_for_driver(u32::MAX)
    }

    /// Like [`Nvrtc::load`], but the search passes over versions whose code a driver for CUDA
    /// `major` (12 or 13, say) could not load.
    pub fn load_for_driver(major: u32) -> Result<Self> {
        if let Some(chosen) = &*CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) {
            return Ok(chosen.clone());
        }
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(nvrtc) = found.as_ref().filter(|nvrtc| nvrtc.version().0 <= major) {
            return Ok(nvrtc.clone());
        }
        let nvrtc = match folders::variable("VCL_NVRTC") {
            Some(path) => Self::open(path)?,
            None => Self::search(major)?,
        };
        Ok(found.insert(nvrtc).clone())
    }

    /// Makes [`Nvrtc::load`] use the library at `path` from now on, as `VCL_NVRTC` does.
    pub fn set_path(path: impl AsRef<Path>) -> Result<()> {
        let nvrtc = Self::open(path)?;
        *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some(nvrtc);
        Ok(())
    }

    /// Loads the library at `path`: the file, its folder, a toolkit or a folder of pip packages.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let Some(library) = search::at(&path).into_iter().next() else {
            return Err(Error::NvrtcMissing(format!(
                "{} holds no libnvrtc.so",
                path.display()
            )));
        };
        Self::open_library(library)
    }

    fn open_library(path: PathBuf) -> Result<Self> {
        let api = Api::load(&path).map_err(|error| Error::NvrtcMissing(error.to_string()))?;
        Ok(Self {
            api: Arc::new(api),
            path,
        })
    }

    fn search(major: u32) -> Result<Self> {
        let mut reason = "libnvrtc.so.13 and libnvrtc.so.12 were not found".to_owned();
        for nvrtc in search::everywhere().filter_map(|path| Self::open_library(path).ok()) {
            if nvrtc.version().0 <= major {
                return Ok(nvrtc);
            }
            reason = format!(
                "{} is newer than the driver, which needs NVRTC {major} \
                 (the wheel nvidia-cuda-nvrtc-cu{major})",
                nvrtc.path.display()
            );
        }
        Err(Error::NvrtcMissing(reason))
    }

    /// The major and minor version, such as `(13, 0)`.
    pub fn version(&self) -> (u32, u32) {
        self.api.version
    }

    /// The library's path, or its bare name if the dynamic loader found it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Compiles CUDA `source` for an architecture such as `sm_90a`, with further NVRTC `options`.
    pub fn compile(&self, source: &str, arch: &str, options: &[&str]) -> Result<Compiled> {
        self.compile_named(source, "kernel.cu", &[], arch, options)
    }

    /// Like [`Nvrtc::compile`], with the file's `name` for messages, and `headers` that the source
    /// may include, each a name and its text.
    pub fn compile_named(
        &self,
        source: &str,
        name: &str,
        headers: &[(&CStr, &CStr)],
        arch: &str,
        options: &[&str],
    ) -> Result<Compiled> {
        self.run(source, name, headers, arch, options)
            .map_err(|log| Error::Compile { log })
    }

    fn run(
        &self,
        source: &str,
        name: &str,
        headers: &[(&CStr, &CStr)],
        arch: &str,
        options: &[&str],
    ) -> Result<Compiled, String> {
        let arch = format!("--gpu-architecture={arch}");
        // NVRTC's cache, which came with 12.9, does not keep the report of ptxas.
        let no_cache = (self.version() >= (12, 9)).then_some("--no-cache");
        let options = [arch.as_str(), "--ptxas-options=-v"]
            .into_iter()
            .chain(no_cache)
            .chain(options.iter().copied())
            .map(c_string)
            .collect::<Result<Vec<_>, _>>()?;

        let program = Program::new(&self.api, &c_string(source)?, &c_string(name)?, headers)?;
        let outcome = program.compile(&options);
        let log = program.text(&self.api.log)?;
        match outcome {
            Ok(()) => Ok(Compiled {
                cubin: program.bytes(&self.api.cubin)?,
                ptx: program.text(&self.api.ptx)?,
                log,
            }),
            Err(status) if log.trim().is_empty() => Err(status),
            Err(_) => Err(log.trim_end().to_owned()),
        }
    }
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|_| "the source or an option holds a NUL byte".to_owned())
}
