//! The static features of one file or one piece of source.

use std::path::Path;

#[cfg(feature = "llvm")]
use inkwell::context::Context;

use crate::input::FromInput;
#[cfg(feature = "llvm")]
use crate::{Error, Language, census, clang, ir, nvcc};
use crate::{Kernel, Options, Result, Totals, ptx};

/// The static features of everything that is compiled together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Module {
    /// The columns of openCLFeatureExtract, over every function.
    pub totals: Totals,
    /// Each kernel, in the order of the compiled code.
    pub kernels: Vec<Kernel>,
    /// clang's messages, if it refused a CUDA file that an installed nvcc then compiled. The counts
    /// are then those of nvcc's PTX.
    pub refused_by_clang: Option<String>,
}

impl Module {
    /// Reads a file in any [`Format`](crate::Format), running clang if it is source. Without the
    /// cargo feature `llvm`, only PTX can be read.
    ///
    /// Damaged bitcode can crash LLVM, so read bitcode that you do not trust in a child process.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::file(path.as_ref(), options)
    }

    /// Reads PTX, such as [`Compiled::ptx`](crate::Compiled::ptx). Its loops have no trip counts.
    pub fn from_ptx(text: &str) -> Result<Self> {
        let (totals, kernels) = ptx::count(text)?;
        Ok(Self {
            totals,
            kernels,
            refused_by_clang: None,
        })
    }
}

#[cfg(feature = "llvm")]
impl Module {
    /// Compiles `text` with clang, and reads the result. Many threads may do so at once.
    ///
    /// ```
    /// use vcl_features::{Language, Module, Options};
    ///
    /// let source = "kernel void axpy(global float4* y, global const float4* x, float a) {
    ///     size_t i = get_global_id(0);
    ///     y[i] = a * x[i] + y[i];
    /// }";
    /// let module = Module::from_source(source, Language::OpenCl, &Options::default())?;
    /// let features = module.kernels[0].features();
    /// assert_eq!(features.get("flops"), Some(8.0));
    /// assert_eq!(features.get("global_load_bytes"), Some(32.0));
    /// # Ok::<(), vcl_features::Error>(())
    /// ```
    pub fn from_source(text: &str, language: Language, options: &Options) -> Result<Self> {
        Self::source(clang::Source::Text(text), language, options)
    }

    /// Reads bitcode or textual IR, as it stands. Damaged bitcode can crash LLVM.
    pub fn from_ir(bytes: &[u8]) -> Result<Self> {
        Self::ir(bytes, &Options::default())
    }
}

impl FromInput for Module {
    fn ptx(text: &str) -> Result<Self> {
        Self::from_ptx(text)
    }

    #[cfg(feature = "llvm")]
    fn ir(bytes: &[u8], options: &Options) -> Result<Self> {
        let context = Context::create();
        let module = ir::parse(&context, bytes)?;
        Ok(Self {
            totals: census::totals(&module),
            kernels: kernels(&module, options)?,
            refused_by_clang: None,
        })
    }

    #[cfg(feature = "llvm")]
    fn source(source: clang::Source, language: Language, options: &Options) -> Result<Self> {
        let context = Context::create();
        let module = match (build(&context, source, language, options), source) {
            (Err(Error::Compile { log }), clang::Source::File(path))
                if language == Language::Cuda =>
            {
                let Some(ptx) = nvcc::ptx(path, options) else {
                    return Err(Error::Compile { log });
                };
                return Ok(Self {
                    refused_by_clang: Some(log),
                    ..Self::from_ptx(&ptx)?
                });
            }
            (built, _) => built?,
        };
        let totals = census::totals(&module);
        if language == Language::Cuda {
            // clang splits an access to a `float4` into four, and leaves the back end to join them.
            ir::run_passes(&module, c"function(load-store-vectorizer)")?;
        }
        Ok(Self {
            totals,
            kernels: kernels(&module, options)?,
            refused_by_clang: None,
        })
    }
}

impl Totals {
    /// The [`Module::totals`] of a file, without the work of reading each kernel. A CUDA file that
    /// clang refuses is an error here, since nvcc is not tried.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Self::file(path.as_ref(), options)
    }
}

impl FromInput for Totals {
    fn ptx(text: &str) -> Result<Self> {
        Ok(Module::from_ptx(text)?.totals)
    }

    #[cfg(feature = "llvm")]
    fn ir(bytes: &[u8], _: &Options) -> Result<Self> {
        Ok(census::totals(&ir::parse(&Context::create(), bytes)?))
    }

    #[cfg(feature = "llvm")]
    fn source(source: clang::Source, language: Language, options: &Options) -> Result<Self> {
        let context = Context::create();
        Ok(census::totals(&build(&context, source, language, options)?))
    }
}

#[cfg(feature = "llvm")]
fn kernels(module: &inkwell::module::Module, options: &Options) -> Result<Vec<Kernel>> {
    let mut kernels = census::kernels(module)?;
    if options.access_patterns {
        census::add_accesses(module, &mut kernels)?;
    }
    Ok(kernels)
}

/// Compiles `source`, and does so again if an `inline` function has lost its body.
#[cfg(feature = "llvm")]
fn build<'c>(
    context: &'c Context,
    source: clang::Source,
    language: Language,
    options: &Options,
) -> Result<inkwell::module::Module<'c>> {
    let build = |options: &Options| ir::parse(context, &clang::compile(source, language, options)?);
    let module = build(options)?;
    if language == Language::OpenCl && ir::functions(&module).any(lacks_body) {
        return build(&options.with_inline_bodies(language));
    }
    Ok(module)
}

/// Whether `function` is one of the user's OpenCL functions, and is only declared.
#[cfg(feature = "llvm")]
fn lacks_body(function: ir::Value) -> bool {
    let name = function.name();
    !function.has_body()
        && !["_Z", "__", "llvm.", "printf"]
            .iter()
            .any(|built_in| name.starts_with(built_in))
}
