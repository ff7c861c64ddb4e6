//! Compiles OpenCL and CUDA source to bitcode by running clang, never through a shell.

mod cuda;
mod spaces;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use vcl_toolchain::Clang;

use crate::{Error, Language, Options, Result};

const BITCODE: [&str; 2] = ["-c", "-emit-llvm"];

/// Where source comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    File(&'a Path),
    Text(&'a str),
}

/// Compiles OpenCL for `spir64`, or the device side of CUDA for `nvptx64`, and returns the bitcode.
pub(crate) fn compile(source: Source, language: Language, options: &Options) -> Result<Vec<u8>> {
    match language {
        Language::OpenCl => opencl(source, options, &BITCODE),
        Language::Cuda => cuda::compile(source, options),
    }
}

/// OpenCL source with its includes and macros expanded, other than those of the language itself.
pub(crate) fn preprocess_opencl(source: Source, options: &Options) -> Result<Vec<u8>> {
    opencl(source, options, &["-E", "-P", "-cl-no-stdinc"])
}

/// The assembly of OpenCL source for this processor, with LLVM's comments.
pub(crate) fn native_assembly(text: &str, options: &Options) -> Result<Vec<u8>> {
    const TYPES: [&str; 10] = [
        "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double",
    ];
    let mut source = include_str!("native.h").to_owned();
    for width in [2, 4, 8, 16] {
        source += &format!("#define vload{width}(i, p) __VLOAD({width}, i, p)\n");
        source += &format!("#define vstore{width}(v, i, p) __VSTORE({width}, v, i, p)\n");
        for ty in TYPES {
            source += &format!(
                "#define convert_{ty}{width}(v) __builtin_convertvector(v, {ty}{width})\n"
            );
        }
    }
    source += "#line 1\n";
    source += text;
    let processor = match cfg!(target_arch = "x86_64") {
        true => "-march=native",
        false => "-mcpu=native",
    };
    let mut command = Command::new("clang");
    command.args(["-x", "cl", "-S", "-fverbose-asm", processor]);
    run(
        command.arg(opencl_standard(options)),
        Source::Text(&source),
        "",
        options,
    )
}

fn opencl(source: Source, options: &Options, action: &[&str]) -> Result<Vec<u8>> {
    let attempt = |action: &[&str], macros: Vec<String>, appendix: &str| {
        let mut command = Command::new("clang");
        opencl_arguments(&mut command, options);
        run(command.args(action).args(macros), source, appendix, options)
    };
    match attempt(action, spaces::detect(), "") {
        Err(Error::Compile { log }) if spaces::is_detected(&log) => {}
        Ok(text) if action != BITCODE && spaces::is_detected(&String::from_utf8_lossy(&text)) => {}
        outcome => return outcome,
    }
    let probed = attempt(&["-E", "-P"], Vec::new(), &spaces::probe())?;
    attempt(
        action,
        spaces::translate(&String::from_utf8_lossy(&probed)),
        "",
    )
}

/// Runs clang with the arguments of `command` on `source`, which `appendix` follows.
fn run(
    command: &mut Command,
    source: Source,
    appendix: &str,
    options: &Options,
) -> Result<Vec<u8>> {
    command.args([
        "-w",
        "-fno-color-diagnostics",
        "-fno-crash-diagnostics",
        "-o",
        "-",
    ]);
    common_arguments(command, options);
    let input = source_arguments(command, source, appendix);
    let arguments: Vec<_> = command.get_args().collect();
    Clang::find(options.clang.as_deref())
        .run(&arguments, input, options.time_limit)
        .map_err(Error::from_toolchain)
}

fn opencl_arguments(command: &mut Command, options: &Options) {
    // clang's driver adds -fdeclare-opencl-builtins, so the large opencl-c.h is never parsed.
    command.args(["-x", "cl", "-target", "spir64", "-cl-kernel-arg-info"]);
    command.arg(opencl_standard(options));
}

fn opencl_standard(options: &Options) -> String {
    let standard = options.standard_of(Language::OpenCl);
    format!("-cl-std={}", standard.as_deref().unwrap_or("CL1.2"))
}

fn common_arguments(command: &mut Command, options: &Options) {
    command.arg(format!("-{:?}", options.optimization));
    command.args(options.access_patterns.then_some("-gline-tables-only"));
    command.args((!options.unroll).then_some("-fno-unroll-loops"));
    command.args(
        options
            .defines
            .iter()
            .filter(|define| !define.is_empty())
            .map(|define| format!("-D{define}")),
    );
    for folder in &options.include_dirs {
        command.arg("-I").arg(as_operand(folder));
    }
    for file in &options.includes {
        // A name that is not a file here is left for clang to find in the include folders.
        let is_plain = !file.exists() && !file.as_os_str().as_encoded_bytes().starts_with(b"@");
        command.arg("-include").arg(if is_plain {
            file.into()
        } else {
            as_operand(file)
        });
    }
    command.args(&options.clang_arguments);
}

/// Names the source, and returns what clang is to read on its standard input.
fn source_arguments(command: &mut Command, source: Source, appendix: &str) -> Vec<u8> {
    let is_response_file = |name: &std::ffi::OsStr| name.as_encoded_bytes().starts_with(b"@");
    match source {
        Source::Text(text) => {
            command.arg("-");
            return [text, appendix].concat().into();
        }
        // clang passes the bare name on to itself, and would then read `@name` for more arguments.
        Source::File(path)
            if !appendix.is_empty() || path.file_name().is_some_and(is_response_file) =>
        {
            command.arg("-include").arg(as_operand(path)).arg("-")
        }
        Source::File(path) => command.arg(as_operand(path)),
    };
    appendix.into()
}

/// `path` in a form that cannot be taken for an option or a response file.
fn as_operand(path: &Path) -> OsString {
    match path.as_os_str().as_encoded_bytes().first() {
        None | Some(b'-' | b'@' | b'=') => Path::new(".").join(path).into(),
        _ => path.into(),
    }
}
