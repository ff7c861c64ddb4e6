//! NVIDIA's run-time compiler, which needs no GPU.

mod api;
mod choice;
mod search;

use std::collections::HashSet;
use std::error::Error as _;
use std::ffi::{CStr, CString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use self::api::{Api, Program};
pub use self::choice::{Card, Code};
use self::search::NATIVE;
use crate::{Error, Result, folders};

/// The path given to [`Nvrtc::set_path`].
static CHOSEN: Mutex<Option<PathBuf>> = Mutex::new(None);
/// Every library that has been loaded, so that none is loaded twice.
static LOADED: Mutex<Vec<Nvrtc>> = Mutex::new(Vec::new());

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
    /// Loads the first NVRTC that is found.
    ///
    /// If [`Nvrtc::set_path`] or else `VCL_NVRTC` names a library or a folder, nothing else is
    /// tried. Otherwise the search covers the dynamic loader's path, CUDA toolkits, conda's prefix
    /// and NVIDIA's pip wheels.
    pub fn load() -> Result<Self> {
        Self::load_for_driver(u32::MAX)
    }

    /// Like [`Nvrtc::load`], but passes over versions whose code a driver for CUDA `major` (12 or
    /// 13, say) could not load.
    pub fn load_for_driver(major: u32) -> Result<Self> {
        let mut reason = None;
        for nvrtc in Self::installed().map_err(Error::NvrtcMissing)? {
            if nvrtc.version().0 <= major {
                return Ok(nvrtc);
            }
            reason = Some(format!(
                "{nvrtc} is newer than the driver, which needs NVRTC {major} \
                 (the wheel nvidia-cuda-nvrtc-cu{major})"
            ));
        }
        Err(Error::NvrtcMissing(reason.unwrap_or_else(not_found)))
    }

    /// The NVRTC that serves a card best, among all that [`Nvrtc::load`] could find, and the code
    /// that it is to make. The error says why each does not fit, and what to install.
    pub fn for_card(card: Card) -> Result<(Self, Code), String> {
        let choose = |installed| {
            choice::choose(installed, |nvrtc: &Self| &nvrtc.api.release, card).map_err(|misfits| {
                let reasons = misfits.iter().map(|(nvrtc, why)| format!("{nvrtc} {why}"));
                let reasons = Vec::from_iter(reasons).join("; ");
                if misfits.is_empty() {
                    not_found()
                } else {
                    reasons
                }
            })
        };
        Self::installed().and_then(choose).map_err(|reason| {
            let pointer = match named_path() {
                Some(_) => "change or unset VCL_NVRTC (or `set_nvrtc`), which names the only place searched",
                None => "set VCL_NVRTC to its folder if it is not found",
            };
            format!("no NVRTC fits: {reason}. Run `{}`, and {pointer}", card.install_command())
        })
    }

    /// Makes [`Nvrtc::load`] use the library at `path` from now on, as `VCL_NVRTC` does.
    pub fn set_path(path: impl AsRef<Path>) -> Result<()> {
        Self::open(&path)?;
        *CHOSEN.lock().unwrap_or_else(PoisonError::into_inner) = Some(resolve(path.as_ref()));
        Ok(())
    }

    /// Loads the library at `path`: the file, its folder, a toolkit or a folder of pip packages.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (first, _) = Self::open_first(path.as_ref()).map_err(Error::NvrtcMissing)?;
        Ok(first)
    }

    /// Loads the first library that `path` stands for, and gives the paths of the others.
    fn open_first(path: &Path) -> Result<(Self, Vec<PathBuf>), String> {
        let path = resolve(path);
        let mut libraries = NATIVE.at(&path).into_iter();
        let none = || {
            format!(
                "{} holds no {}",
                path.display(),
                NATIVE.libraries.join(" or ")
            )
        };
        let first = Self::open_library(libraries.next().ok_or_else(none)?)?;
        Ok((first, libraries.collect()))
    }

    /// The libraries to choose among, each loaded as it is reached. It is an error if the user
    /// named one that does not load.
    fn installed() -> Result<impl Iterator<Item = Self>, String> {
        let (first, paths): (_, Box<dyn Iterator<Item = PathBuf>>) = match named_path() {
            Some(path) => {
                let (first, others) = Self::open_first(&path)?;
                (Some(first), Box::new(others.into_iter()))
            }
            None => (None, Box::new(NATIVE.everywhere())),
        };
        let others = paths.filter_map(|path| Self::open_library(path).ok());
        // One library often has several names.
        let mut versions = HashSet::new();
        let all = first.into_iter().chain(others);
        Ok(all.filter(move |nvrtc| versions.insert(nvrtc.version())))
    }

    fn open_library(path: PathBuf) -> Result<Self, String> {
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = loaded.iter().find(|nvrtc| nvrtc.path == path) {
            return Ok(known.clone());
        }
        // Windows' messages do not name the library.
        let api = Api::load(&path).map_err(|error| match error.source() {
            Some(cause) => format!("{}: {cause}", path.display()),
            None => error.to_string(),
        })?;
        let nvrtc = Self {
            api: Arc::new(api),
            path,
        };
        loaded.push(nvrtc.clone());
        Ok(nvrtc)
    }

    /// The major and minor version, such as `(13, 0)`.
    pub fn version(&self) -> (u32, u32) {
        self.api.release.version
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

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.version();
        write!(f, "NVRTC {major}.{minor} ({})", self.path.display())
    }
}

/// The library or folder that the user has named, if any.
fn named_path() -> Option<PathBuf> {
    let chosen = CHOSEN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .clone();
    chosen.or_else(|| folders::variable("VCL_NVRTC"))
}

/// A path that no longer depends on the current folder. A bare name of no file stays as it is, for
/// the dynamic loader to find.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn not_found() -> String {
    format!("{} were not found", NATIVE.libraries[..2].join(" and "))
}

fn c_string(text: &str) -> Result<CString, String> {
    CString::new(text).map_err(|_| "the source or an option holds a NUL byte".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The tests of the other crates load NVRTC too, but need LLVM, and so do not run under Wine.
    #[test]
    #[cfg_attr(windows, ignore = "needs NVRTC, which scripts/windows installs")]
    #[cfg_attr(target_os = "macos", ignore = "there is no NVRTC for macOS")]
    fn the_installed_nvrtc_makes_machine_code_or_ptx() {
        let source = r#"extern "C" __global__ void k(float* x) { *x = expf(*x); }"#;
        let driver = (99, 0);
        let (nvrtc, code) = Nvrtc::for_card(Card {
            capability: 80,
            driver,
        })
        .unwrap();
        assert_eq!(code, Code::Machine);
        let cubin = nvrtc.compile(source, "sm_80", &[]).unwrap().cubin;
        assert!(cubin.starts_with(b"\x7fELF"));

        let (nvrtc, code) = Nvrtc::for_card(Card {
            capability: 990,
            driver,
        })
        .unwrap();
        let Code::Ptx(older) = code else {
            panic!("{nvrtc} claims to know sm_990");
        };
        let compiled = nvrtc
            .compile(source, &format!("compute_{older}"), &[])
            .unwrap();
        assert!(compiled.ptx.contains(&format!(".target sm_{older}")));
    }
}
