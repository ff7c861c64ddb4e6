//! Compiled source, from which kernels are lowered and run.

use std::path::Path;

use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::targets::TargetData;

use super::edit::Editor;
use super::executable::{about, function};
use super::{Executable, Launch, Run, Settings, bind, lower};
use crate::census::target::{Family, Target};
use crate::input::{check_file, read_file};
use crate::ir::{self, Value};
use crate::{Error, Format, Language, Optimization, Options, Result, Signature, clang};

/// OpenCL's `event_t`, which no host can compile. Events carry nothing here, so a pointer will do.
const EVENT: &str = "target(\"spirv.Event\")";

/// The LLVM IR of one file or one piece of source.
///
/// Damaged bitcode can crash LLVM, so use files that you do not trust in a child process.
#[derive(Clone, Debug)]
pub struct Program {
    ir: Vec<u8>,
    kernels: Vec<Signature>,
}

impl Program {
    /// The options under which metrics compare with AIWC's: the defaults, at `-Oz`.
    pub fn options() -> Options {
        Options {
            optimization: Optimization::Oz,
            ..Options::default()
        }
    }

    /// Reads a `.cl`, `.cu`, `.bc` or `.ll` file, running clang if it is source.
    pub fn from_file(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let path = path.as_ref();
        match check_file(path)? {
            Format::Source(language) => Self::compile(clang::Source::File(path), language, options),
            Format::Ir => Self::from_ir(read_file(path)?),
            Format::Ptx => Err(Error::Invalid(
                "PTX cannot be run: give CUDA source".to_owned(),
            )),
        }
    }

    /// Compiles `text` with clang. With no standard given, OpenCL C that is not 1.2 is tried as 2.0.
    pub fn from_source(text: &str, language: Language, options: &Options) -> Result<Self> {
        Self::compile(clang::Source::Text(text), language, options)
    }

    /// Reads bitcode or textual IR, which is then run as it stands.
    pub fn from_ir(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let ir = bytes.into();
        Ok(Self {
            kernels: Signature::from_ir(&ir)?,
            ir,
        })
    }

    /// Links programs that were compiled apart, as `clLinkProgram` does.
    pub fn link(programs: &[Self]) -> Result<Self> {
        let context = Context::create();
        let linked = context.create_module("linked");
        for program in programs {
            let module = ir::parse(&context, &program.ir)?;
            let failure = |message| Error::Invalid(format!("cannot be linked: {message}"));
            linked
                .link_in_module(module)
                .map_err(|message| failure(message.to_string()))?;
        }
        Self::from_ir(linked.print_to_string().to_bytes())
    }

    /// OpenCL source with its includes and macros expanded, so that it compiles with no options.
    pub fn preprocess(text: &str, options: &Options) -> Result<String> {
        let expanded = clang::preprocess_opencl(clang::Source::Text(text), options)?;
        Ok(String::from_utf8_lossy(&expanded).into_owned())
    }

    /// The program as textual IR, which [`Program::from_ir`] reads.
    pub fn to_ir(&self) -> Result<String> {
        Ok(ir::parse(&Context::create(), &self.ir)?
            .print_to_string()
            .to_string())
    }

    fn compile(source: clang::Source, language: Language, options: &Options) -> Result<Self> {
        let mut options = options.with_inline_bodies(language);
        options
            .clang_arguments
            .push("-fno-discard-value-names".to_owned());
        if let (Language::Cuda, clang::Source::File(_)) = (language, source) {
            // A `.sim` file needs the arguments' types, which CUDA keeps only in debug information.
            options
                .clang_arguments
                .extend(["-g", "--cuda-noopt-device-debug"].map(String::from));
        }
        Self::from_ir(match clang::compile(source, language, &options) {
            Err(error @ Error::Compile { .. })
                if language == Language::OpenCl && options.standard.is_none() =>
            {
                options.standard = Some("CL2.0".to_owned());
                clang::compile(source, language, &options).map_err(|_| error)?
            }
            compiled => compiled?,
        })
    }

    /// The kernels' names in the source, or their symbols where names are shared.
    pub fn kernels(&self) -> Vec<&str> {
        let is_shared = |name: &str| {
            self.kernels
                .iter()
                .filter(|kernel| kernel.name == name)
                .count()
                > 1
        };
        let names = self.kernels.iter().map(|kernel| {
            if is_shared(&kernel.name) {
                &kernel.symbol
            } else {
                &kernel.name
            }
        });
        names.map(String::as_str).collect()
    }

    /// The work-group function of a kernel, as textual IR.
    pub fn lower(&self, kernel: &str) -> Result<String> {
        let signature = self.signature(kernel)?;
        let context = Context::create();
        let module = self.parse(&context)?;
        lower::print(&module, function(&module, signature)).map_err(|error| about(signature, error))
    }

    /// Runs a kernel on `buffers`, which keep what it writes.
    ///
    /// A kernel that goes out of bounds, diverges at a barrier or outruns its budget gives
    /// [`Error::Fault`]; of several faulty groups, the first is reported.
    ///
    /// A kernel whose groups race with each other is safe to run. As on a device, each byte that they
    /// race for gets one of the values written to it, and which one may differ from run to run.
    pub fn run(
        &self,
        launch: &Launch,
        buffers: &mut [Vec<u8>],
        settings: &Settings,
    ) -> Result<Run> {
        self.executable(&launch.kernel)?
            .run(launch, buffers, settings, drop)
    }

    /// Compiles a kernel for the host, to run it many times or to follow its progress.
    pub fn executable(&self, kernel: &str) -> Result<Executable> {
        let signature = self.signature(kernel)?;
        Executable::new(signature, |context| self.parse(context))
            .map_err(|error| about(signature, error))
    }

    pub(super) fn signature(&self, name: &str) -> Result<&Signature> {
        let names = self.kernels();
        let mut kernels = self.kernels.iter().zip(&names);
        let found = kernels.find(|(kernel, shown)| **shown == name || kernel.symbol == name);
        found.map(|(kernel, _)| kernel).ok_or_else(|| {
            let known = if names.is_empty() {
                "none".to_owned()
            } else {
                names.join(", ")
            };
            Error::Invalid(format!(
                "no kernel is called `{}`; the program has {known}",
                name.escape_debug()
            ))
        })
    }

    pub(super) fn parameters(&self, signature: &Signature) -> Result<Vec<bind::Parameter>> {
        let context = Context::create();
        let module = self.parse(&context)?;
        bind::parameters(&module, function(&module, signature), signature)
            .map_err(|error| about(signature, error))
    }

    /// Whether it declares an `extern __shared__` array.
    pub(super) fn has_dynamic_shared_memory(&self) -> bool {
        let context = Context::create();
        let is_dynamic = |variable: &Value| !variable.has_initializer();
        self.parse(&context).is_ok_and(|module| {
            lower::local_variables(Editor::new(&module))
                .iter()
                .any(is_dynamic)
        })
    }

    fn parse<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        let module = ir::parse(context, &self.ir)?;
        let layout = TargetData::create(&module.get_data_layout().as_str().to_string_lossy());
        // A host's IR does not mark local variables, so its groups would share them.
        if Target::of(&module).family == Family::Host
            || (0..=5).any(|space| layout.get_pointer_byte_size(Some(space.into())) != 8)
        {
            return Err(Error::Invalid(
                "only IR for spir64 or nvptx64 is supported".to_owned(),
            ));
        }
        if !ir::functions(&module).any(|function| function.name().contains("ocl_event")) {
            return Ok(module);
        }
        ir::parse(
            context,
            module
                .print_to_string()
                .to_string_lossy()
                .replace(EVENT, "ptr")
                .as_bytes(),
        )
    }
}
