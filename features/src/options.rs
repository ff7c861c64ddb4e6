//! How source is compiled.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use vcl_toolchain::Clang;

use crate::{Architecture, Error, Result};

/// A language that kernels are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// OpenCL C.
    OpenCl,
    /// CUDA C++.
    Cuda,
}

/// How hard clang optimises. It parses from what follows `-O`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimization {
    /// `-O0`.
    O0,
    /// `-O1`.
    O1,
    /// `-O2`.
    O2,
    /// `-O3`.
    #[default]
    O3,
    /// `-Os`.
    Os,
    /// `-Oz`.
    Oz,
}

impl FromStr for Optimization {
    type Err = Error;

    fn from_str(level: &str) -> Result<Self> {
        Ok(match level {
            "0" => Self::O0,
            "1" => Self::O1,
            "2" => Self::O2,
            "3" => Self::O3,
            "s" => Self::Os,
            "z" => Self::Oz,
            _ => return Err(Error::Invalid("expected 0, 1, 2, 3, s or z".to_owned())),
        })
    }
}

/// How source is compiled. Start from [`Options::default`] and set fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Folders searched by `#include`.
    pub include_dirs: Vec<PathBuf>,
    /// Files read before the source.
    pub includes: Vec<PathBuf>,
    /// `-O3` by default. Signatures are always read at `-O0`.
    pub optimization: Optimization,
    /// Whether clang may unroll loops that carry no `#pragma unroll`. True by default.
    pub unroll: bool,
    /// The version of the language: `CL2.0` (or `2.0`) for OpenCL, `c++20` for CUDA. One
    /// language's version leaves the other language at its default, `CL1.2` or `c++17`.
    pub standard: Option<String>,
    /// What CUDA is compiled for, which sets `__CUDA_ARCH__`. `sm_90` by default.
    pub architecture: Architecture,
    /// How long clang may run. One minute by default.
    pub time_limit: Duration,
    /// The clang to run. By default it is `VCL_CLANG`, or else `clang-19` or `clang` on the path.
    pub clang: Option<PathBuf>,
    /// Instances of CUDA kernel templates to compile, such as `scale<float, 4>`, beside those that
    /// the file itself launches or instantiates.
    pub instantiations: Vec<String>,
    /// Whether to work out [`Kernel::accesses`](crate::Kernel::accesses). False by default.
    pub access_patterns: bool,
    /// Further arguments for clang, such as `-cl-fast-relaxed-math`, which are passed as they are.
    pub clang_arguments: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            defines: Vec::new(),
            include_dirs: Vec::new(),
            includes: Vec::new(),
            optimization: Optimization::default(),
            unroll: true,
            standard: None,
            architecture: Architecture::default(),
            time_limit: Duration::from_secs(60),
            clang: Clang::chosen_path(),
            instantiations: Vec::new(),
            access_patterns: false,
            clang_arguments: Vec::new(),
        }
    }
}

impl Options {
    /// Makes the default options run the clang at `path` from now on, as `VCL_CLANG` does.
    pub fn set_default_clang(path: impl Into<PathBuf>) {
        Clang::set_path(path);
    }

    /// These options, but keeping the body of an OpenCL `inline` function that is not inlined,
    /// which C99's rules drop.
    #[cfg(feature = "llvm")]
    pub(crate) fn with_inline_bodies(&self, language: Language) -> Self {
        let mut options = self.clone();
        let standard = self.standard_of(language).unwrap_or_default();
        if language == Language::OpenCl && !standard.contains("++") {
            options.clang_arguments.push("-fgnu89-inline".to_owned());
        }
        options
    }

    /// Functions that instantiate the kernel templates by taking their addresses. Each starts with
    /// `qualifier`, since NVRTC takes only device code.
    pub(crate) fn instantiating_code(&self, qualifier: &str) -> String {
        let function = |(index, instance)| {
            format!(
                "\n#line 1 \"instantiation\"\n{qualifier} void* __vcl_instance_{index}() {{ return (void*)&{instance}; }}\n"
            )
        };
        self.instantiations
            .iter()
            .enumerate()
            .map(function)
            .collect()
    }

    /// The standard that was asked for, if it is one of `language`.
    pub(crate) fn standard_of(&self, language: Language) -> Option<String> {
        let standard = self.standard.as_deref()?;
        let is_cpp = ["c++", "gnu++"]
            .iter()
            .any(|prefix| standard.to_lowercase().starts_with(prefix));
        match language {
            Language::Cuda => is_cpp.then(|| standard.to_lowercase()),
            Language::OpenCl if is_cpp => None,
            Language::OpenCl => Some(format!(
                "CL{}",
                standard.to_uppercase().trim_start_matches("CL")
            )),
        }
    }
}
