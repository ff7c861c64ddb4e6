//! Reads signatures from source, LLVM IR and PTX.

#[cfg(feature = "llvm")]
mod arguments;
#[cfg(feature = "llvm")]
mod llvm;

use std::path::Path;

use crate::input::FromInput;
#[cfg(feature = "llvm")]
use crate::{Language, Optimization, clang};
use crate::{Options, Result, Signature, ptx};

impl Signature {
    /// Reads the kernels of a file in any [`Format`](crate::Format), running clang if it is source.
    /// Without the cargo feature `llvm`, only PTX can be read.
    ///
    /// Damaged bitcode can crash LLVM, so read bitcode that you do not trust in a child process.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Vec<Self>> {
        Vec::file(path.as_ref(), options)
    }

    /// Reads the kernels of PTX, whose arguments have lost their names and their source types.
    pub fn from_ptx(text: &str) -> Result<Vec<Self>> {
        ptx::signatures(text)
    }
}

#[cfg(feature = "llvm")]
impl Signature {
    /// Compiles `text` with clang, and reads its kernels.
    ///
    /// ```
    /// use vcl_features::{Language, Options, Signature};
    ///
    /// let source = "kernel void fill(global float* x) { x[get_global_id(1)] = 1; }";
    /// let kernel = &Signature::from_source(source, Language::OpenCl, &Options::default())?[0];
    /// assert_eq!((kernel.args[0].type_name.as_str(), kernel.dimensions), ("float*", 2));
    /// # Ok::<(), vcl_features::Error>(())
    /// ```
    pub fn from_source(text: &str, language: Language, options: &Options) -> Result<Vec<Self>> {
        Vec::source(clang::Source::Text(text), language, options)
    }

    /// Reads the kernels of bitcode or textual IR. Damaged bitcode can crash LLVM.
    pub fn from_ir(bytes: &[u8]) -> Result<Vec<Self>> {
        let context = inkwell::context::Context::create();
        Ok(llvm::signatures(&crate::ir::parse(&context, bytes)?))
    }
}

impl FromInput for Vec<Signature> {
    fn ptx(text: &str) -> Result<Self> {
        Signature::from_ptx(text)
    }

    #[cfg(feature = "llvm")]
    fn ir(bytes: &[u8], _: &Options) -> Result<Self> {
        Signature::from_ir(bytes)
    }

    #[cfg(feature = "llvm")]
    fn source(source: clang::Source, language: Language, options: &Options) -> Result<Self> {
        let mut options = options.with_inline_bodies(language);
        options.optimization = Optimization::O0;
        // Inlining, even of `always_inline` functions, would count a callee's variables twice.
        options
            .clang_arguments
            .extend(["-Xclang", "-disable-llvm-passes"].map(String::from));
        if language == Language::Cuda {
            // CUDA has no metadata for arguments, but its debug information says the same.
            options
                .clang_arguments
                .extend(["-g", "-fno-discard-value-names"].map(String::from));
        }
        Signature::from_ir(&clang::compile(source, language, &options)?)
    }
}
