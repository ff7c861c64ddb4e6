//! Finds NVIDIA's CUDA headers, and the nvcc that goes with them.

use std::path::{Path, PathBuf};

use crate::folders;

/// Where the headers lie below a toolkit, a conda prefix or a folder of Python packages.
const SUBFOLDERS: [&str; 5] = [
    "",
    "include",
    "targets/x86_64-linux/include",
    "targets/sbsa-linux/include",
    "nvidia/cu13/include",
];
/// The runtime's headers include the compiler's, which pip installs from another package.
const REQUIRED: [&str; 2] = ["cuda_runtime.h", "crt/host_defines.h"];

/// The folders to search for CUDA's headers, or `None` if no complete set is installed.
///
/// If `VCL_CUDA_HEADERS` names a folder, only that one is looked in. Otherwise the search covers
/// the installation that `VCL_NVRTC` is part of, and then the places where NVRTC is looked for.
pub fn cuda_headers() -> Option<Vec<PathBuf>> {
    if let Some(root) = folders::variable("VCL_CUDA_HEADERS") {
        return below(&root);
    }
    let nvrtc = folders::variable("VCL_NVRTC").unwrap_or_default();
    let beside_nvrtc = nvrtc
        .ancestors()
        .take(5)
        .filter(|folder| folder.is_absolute());
    let roots = beside_nvrtc
        .map(Path::to_owned)
        .chain(folders::nvidia_roots());
    roots.chain(["/usr".into()]).find_map(|root| below(&root))
}

/// The nvcc of the installation that has [`cuda_headers`], if it has one.
pub(crate) fn nvcc() -> Option<PathBuf> {
    let name = format!("nvcc{}", std::env::consts::EXE_SUFFIX);
    let headers = cuda_headers()?;
    let include = headers
        .first()
        .map_or(Path::new("/usr/include"), PathBuf::as_path);
    // The headers are in `include`, or in `targets/PLATFORM/include`.
    let depth = if include.ancestors().nth(2)?.ends_with("targets") {
        3
    } else {
        1
    };
    Some(include.ancestors().nth(depth)?.join("bin").join(name)).filter(|nvcc| nvcc.is_file())
}

fn below(root: &Path) -> Option<Vec<PathBuf>> {
    // From CUDA 13 on, Thrust, CUB and libcu++ have a folder of their own.
    let whole =
        SUBFOLDERS.map(|subfolder| vec![root.join(subfolder), root.join(subfolder).join("cccl")]);
    // Each of CUDA 12's Python packages has its own.
    let packages = root
        .join("nvidia")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten();
    let mut wheels: Vec<_> = packages
        .map(|package| package.path().join("include"))
        .collect();
    wheels.sort();
    let mut found = whole.into_iter().chain([wheels]).find(|folders| {
        let has = |header: &&str| folders.iter().any(|folder| folder.join(header).is_file());
        REQUIRED.iter().all(has)
    })?;
    // Every compiler searches the system's folder already, and must do so after the C++ library's.
    found.retain(|folder| folder.is_dir() && folder != Path::new("/usr/include"));
    Some(found)
}
