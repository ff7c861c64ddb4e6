//! Builds stand-ins for NVIDIA's driver, NVRTC and the OpenCL loader, so that a child process can
//! be given any machine. They keep memory, enforce their makers' rules and report on standard error
//! what is loaded and launched, but run no kernel. Each C file says how it is set up.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

/// The versions of NVRTC that can be installed.
const NVRTC_VERSIONS: [(u32, u32); 3] = [(12, 4), (12, 9), (13, 0)];

/// A folder with both drivers, and with each NVRTC in a folder such as `12.4`.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!("stubs-", env!("CARGO_CRATE_NAME")));
    let cuda = include_str!("../../runtime/src/driver/cuda/api.rs");
    build(&folder.join("libcuda.so.1"), include_str!("cuda.c"), cuda);
    let opencl = include_str!("../../runtime/src/driver/opencl/api.rs");
    build(
        &folder.join("libOpenCL.so.1"),
        include_str!("opencl.c"),
        opencl,
    );
    for (major, minor) in NVRTC_VERSIONS {
        let version = format!("#define MAJOR {major}\n#define MINOR {minor}\n");
        let library = folder.join(format!("{major}.{minor}/libnvrtc.so.{major}"));
        build(&library, &(version + include_str!("nvrtc.c")), "");
    }
    folder
});

/// Compiles a library. Each function that `api` declares and `source` lacks does nothing, and
/// succeeds.
fn build(library: &Path, source: &str, api: &str) {
    let declared = api
        .lines()
        .filter_map(|line| line.strip_prefix("    fn c")?.split_once('('));
    let lacking = declared.filter(|(name, _)| !source.contains(&format!(" c{name}(")));
    let rest =
        String::from_iter(lacking.map(|(name, _)| format!("int c{name}() {{ return 0; }}\n")));
    fs::create_dir_all(library.parent().unwrap()).unwrap();
    // Another process may be loading the library meanwhile, so it is replaced by renaming.
    let scratch = tempfile::tempdir_in(library.parent().unwrap()).unwrap();
    fs::write(scratch.path().join("stub.c"), source.to_owned() + &rest).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o", "stub.so", "stub.c"]);
    assert!(compiler.current_dir(&scratch).status().unwrap().success());
    fs::rename(scratch.path().join("stub.so"), library).unwrap();
}

/// What a machine has installed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Machine {
    /// As `cuda.c` takes them.
    pub gpus: &'static str,
    /// The driver's version of CUDA, such as `12.8`.
    pub driver: &'static str,
    /// The versions of NVRTC on the loader's path.
    pub nvrtc: &'static [&'static str],
    /// The version that `VCL_NVRTC` names, in place of those.
    pub named_nvrtc: Option<&'static str>,
    /// As `opencl.c` takes them.
    pub opencl: &'static str,
}

impl Machine {
    /// Makes `command` run on this machine, with its cache in `cache`.
    pub fn install<'a>(&self, command: &'a mut Command, cache: &Path) -> &'a mut Command {
        let compilers = self.nvrtc.iter().map(|version| FOLDER.join(version));
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let path = (compilers.chain([FOLDER.clone()])).chain(env::split_paths(&inherited));
        let named = self.named_nvrtc.map(|version| FOLDER.join(version));
        command
            .env("LD_LIBRARY_PATH", env::join_paths(path).unwrap())
            .env("VCL_NVRTC", named.unwrap_or_default())
            .env("VCL_CACHE_DIR", cache)
            .env_remove("VCL_DEVICE")
            .env_remove("VCL_TUNE")
            .env("STUB_GPUS", self.gpus)
            .env("STUB_DRIVER", self.driver)
            .env("STUB_OPENCL", self.opencl)
    }
}
