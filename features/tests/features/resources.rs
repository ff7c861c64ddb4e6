//! NVRTC, the report of ptxas, and occupancy.

use vcl_features::{Architecture, Error, Limit, Nvrtc, Resources};

const TILE: &str = r#"
extern "C" __global__ void reverse(float* x) {
    __shared__ float tile[256];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[threadIdx.x] = tile[255 - threadIdx.x];
}"#;

pub fn nvrtc() -> Nvrtc {
    Nvrtc::load().unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn threads_compile_at_once_and_each_gets_a_report() {
    let nvrtc = nvrtc();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let compiled = nvrtc.compile(TILE, "sm_90a", &["--std=c++17"]).unwrap();
                assert!(compiled.cubin.starts_with(b"\x7fELF"));
                assert!(compiled.ptx.contains(".entry reverse"));
                let kernel = &compiled.resources()[0];
                assert_eq!(
                    (kernel.symbol.as_str(), kernel.shared_bytes),
                    ("reverse", 1024)
                );
                assert!((4..=32).contains(&kernel.registers));
            });
        }
    });
}

#[test]
fn failures_carry_the_compilers_words() {
    let nvrtc = nvrtc();
    let message = |source, arch| nvrtc.compile(source, arch, &[]).unwrap_err().to_string();
    assert!(message("__global__ void k() { missing(); }", "sm_90").contains("missing"));
    assert!(message(TILE, "sm_1").contains("gpu-architecture"));
    assert!(message("\0", "sm_90").contains("NUL"));
}

#[test]
fn a_folder_stands_for_the_library_in_it() {
    let nvrtc = nvrtc();
    let folder = tempfile::tempdir().unwrap();
    let name = nvrtc.path().file_name().unwrap();
    std::fs::write(folder.path().join(name), "not a library").unwrap();
    let error = Nvrtc::open(folder.path()).unwrap_err().to_string();
    assert!(
        error.contains(name.to_str().unwrap()) && !error.contains("holds no"),
        "{error}"
    );
}

#[test]
fn a_missing_library_is_an_error_that_says_what_to_install() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path(), &folder.path().join("libnvrtc.so.13")] {
        let error = Nvrtc::open(path).unwrap_err();
        assert!(matches!(error, Error::NvrtcMissing(_)));
        assert!(error.to_string().contains("pip install"));
    }
}

#[test]
fn the_report_keeps_kernels_apart_from_their_callees() {
    let kernels = Resources::from_report(
        "ptxas info    : Compiling entry function 'big' for 'sm_90'
ptxas info    : Function properties for big
ptxas         .     24 bytes stack frame, 16 bytes spill stores, 20 bytes spill loads
ptxas info    : Used 255 registers, used 1 barriers, 40 bytes cumulative stack size, 4096 bytes smem
ptxas info    : Function properties for helper
    16 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Compiling entry function 'small' for 'sm_90'
ptxas info    : Used 8 registers, 360 bytes cmem[0]",
    );
    let figures = |k: &Resources| {
        (
            k.registers,
            k.spill_store_bytes,
            k.spill_load_bytes,
            k.stack_bytes,
            k.shared_bytes,
        )
    };
    let figures: Vec<_> = kernels.iter().map(figures).collect();
    assert_eq!(figures, [(255, 16, 20, 40, 4096), (8, 0, 0, 0, 0)]);
}

#[test]
fn occupancy_is_set_by_the_scarcest_resource() {
    for (arch, registers, group_size, shared, groups, limit) in [
        ("sm_90", 32, 256, 0, 8, Limit::Warps),
        ("sm_90", 33, 256, 0, 6, Limit::Registers),
        ("sm_90a", 168, 384, 0, 1, Limit::Registers),
        ("sm_90", 16, 32, 0, 32, Limit::Groups),
        ("sm_90", 32, 128, 57 * 1024, 3, Limit::Shared),
        ("sm_90", 32, 128, 228 * 1024, 0, Limit::Shared),
        ("sm_90", 255, 1024, 0, 0, Limit::Registers),
        ("sm_90", 32, 2048, 0, 0, Limit::Warps),
        ("sm_75", 32, 256, 0, 4, Limit::Warps),
        ("sm_107", 32, 256, 0, 4, Limit::Warps),
        ("sm_107a", 16, 32, 0, 16, Limit::Groups),
        ("sm_130", 32, 256, 0, 6, Limit::Warps),
    ] {
        let mut kernel = Resources::default();
        kernel.registers = registers;
        let arch: Architecture = arch.parse().unwrap();
        let found = arch.occupancy(&kernel, group_size, shared);
        assert_eq!((found.resident_groups, found.limited_by), (groups, limit));
    }
    assert!("gfx90a".parse::<Architecture>().is_err());
}
