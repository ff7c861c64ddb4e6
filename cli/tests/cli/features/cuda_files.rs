//! CUDA files as projects have them, and access patterns. Most need NVIDIA's headers, which
//! `scripts/install test` fetches.

use serde_json::json;

use super::column;
use crate::folder::Folder;

const TWICE: &str = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }\n";
const SCALE: &str =
    "template <class T, int N> __global__ void scale(T* x) { x[threadIdx.x] *= N; }\n";

#[test]
fn host_code_and_nvidias_headers_are_accepted() {
    let host = format!(
        "#include <string.h>\n#include <iostream>\n#include <vector>\n{TWICE}
        int main() {{ cudaDeviceProp p; cudaGetDeviceProperties(&p, 0); std::cout << p.name << max(1, 2); twice<<<1, 32>>>(0); }}"
    );
    let folder = Folder::with(&[
        ("a.cu", &host),
        (
            "b.cu",
            "#include <cuda_fp16.h>\n__global__ void halves(__half* x) { x[threadIdx.x] = __hadd(x[0], x[1]); }",
        ),
        (
            "c.cu",
            "#include <cooperative_groups.h>\n__global__ void waits() { cooperative_groups::this_thread_block().sync(); }",
        ),
        (
            "d.cu",
            "#if CUDART_VERSION >= 11000\n__global__ void recent() {}\n#endif",
        ),
    ]);
    let rows = folder.json("features --per-kernel --json .");
    assert_eq!(
        column(&rows, "/kernel"),
        json!(["twice", "halves", "waits", "recent"])
    );
    assert_eq!(column(&rows, "/features/f16_flops"), json!([0, 1, 0, 0]));
    assert_eq!(column(&rows, "/features/barriers"), json!([0, 0, 1, 0]));
}

#[test]
fn operations_count_alike_with_either_set_of_headers() {
    let kernel = "__global__ void k(float* x, int* n) {
        int i = min((int)threadIdx.x, __popc(n[0]));
        x[i] = sqrtf(x[i]) + __expf(x[i + 1]) * fmaxf(x[2], __int_as_float(n[1]));
        atomicAdd(n, __float2int_rn(__shfl_xor_sync(~0u, x[3], 1)));
    }";
    let folder = Folder::with(&[
        ("a.cu", kernel),
        ("b.cu", &format!("#include <cuda_fp16.h>\n{kernel}")),
    ]);
    let mut rows = folder.json("features --per-kernel --json .");
    let [a, b] = [0, 1].map(|row| {
        rows[row]["features"]["instructions"].take();
        rows[row]["features"].take()
    });
    assert_eq!(a, b);
}

#[test]
fn textures_and_surfaces_count_as_images() {
    let source = "__global__ void k(cudaTextureObject_t t, cudaSurfaceObject_t s) {
        surf2Dwrite(tex2D<float>(t, 1, 2) + surf1Dread<float>(s, 0), s, 0, 0);
    }";
    let features =
        &Folder::with(&[("k.cu", source)]).json("features --per-kernel --json k.cu")[0]["features"];
    assert_eq!(
        [&features["image_reads"], &features["image_writes"]],
        [2, 1]
    );
}

#[test]
fn what_only_nvcc_compiles_is_counted_from_its_ptx() {
    let source =
        "#include <child.h>\n__global__ void parent(float* x) { twice<<<1, THREADS>>>(x); }";
    let folder = Folder::with(&[("a $b.cu", source), ("c $d/child.h", TWICE)]);
    let run = folder.run_with(
        &[],
        &[
            "features",
            "--per-kernel",
            "a $b.cu",
            "-I",
            "c $d",
            "-D",
            "THREADS=(2 * 16)",
        ],
    );
    assert!(
        run.code == 0 && run.err.contains("nvcc's PTX"),
        "{}",
        run.err
    );
    assert!(
        run.out.contains(" parent (") && run.out.contains(" twice ("),
        "{}",
        run.out
    );
}

#[test]
fn missing_headers_are_named_by_their_packages() {
    let folder = Folder::with(&[
        ("half.cu", "#include <cuda_fp16.h>"),
        ("library.cu", "#include <cusolver_absent.h>"),
        (
            "plain.cu",
            &format!("{TWICE}int main() {{ float* x; cudaMalloc(&x, 128); twice<<<1, 32>>>(x); }}"),
        ),
    ]);
    let without = |file| folder.run_with(&[("VCL_CUDA_HEADERS", ".")], &["features", file]);
    assert!(
        without("half.cu")
            .err
            .contains("pip install nvidia-cuda-runtime")
    );
    assert_eq!(without("plain.cu").code, 0);
    assert!(
        folder
            .run("features library.cu")
            .err
            .contains("pip install nvidia-cusolver")
    );
}

#[test]
fn a_template_gives_a_row_for_each_instance() {
    let launched = format!(
        "{SCALE}void run() {{ scale<float, 2><<<1, 1>>>(0); scale<int, 3><<<1, 1>>>(0); }}"
    );
    let folder = Folder::with(&[
        ("launched.cu", &launched),
        ("bare/k.cu", SCALE),
        ("bare/other.cu", TWICE),
    ]);
    let instances = |line| column(&folder.json(line), "/instance");
    assert_eq!(
        instances("features --per-kernel --json launched.cu"),
        json!(["scale<float, 2>", "scale<int, 3>"])
    );
    for command in ["features", "features --per-kernel", "signature"] {
        assert!(
            folder
                .run(&format!("{command} bare"))
                .err
                .contains("--instantiate 'scale<")
        );
        assert_eq!(folder.run(&format!("{command} launched.cu")).err, "");
    }
    assert_eq!(
        instances("features --per-kernel --json bare --instantiate scale<double,4>"),
        json!(["scale<double, 4>", "twice"])
    );
    let rows = folder.json("features --resources --json bare/k.cu --instantiate scale<double,4>");
    assert!(rows[0]["resources"]["registers"].as_u64() > Some(0));
    assert!(
        folder
            .run("features bare/k.cu --instantiate scael<int,1>")
            .err
            .contains("scael")
    );
}

#[test]
fn options_come_from_compile_commands() {
    let source = "#include <name.h>\n#if __CUDA_ARCH__ == 800 && __cplusplus > 201703L\n__global__ void NAME(WORDS x) {}\n#endif";
    let folder = Folder::with(&[
        ("src/k.cu", source),
        ("my include/name.h", "#define NAME found"),
        ("build/includes.rsp", "-I\"../my include\""),
    ]);
    let command = "nvcc '-DWORDS=unsigned int' --options-file includes.rsp -std=c++20 -stdlib=libc++ -Xclang -include-pch -Xclang a.pch -ccbin absent \
        --generate-code=arch=compute_80,code=[sm_80] -c ../src/k.cu";
    let entry = json!([{"directory": folder.path().join("build"), "file": "../src/k.cu", "command": command}]);
    folder.write("build/compile_commands.json", entry.to_string());
    for flags in ["", " -p build"] {
        assert_eq!(
            folder.json(&format!("signature --json src{flags}"))[0]["args"][0]["type"],
            "unsigned int"
        );
    }
    assert_eq!(folder.json("signature --json src --arch sm_90"), json!([]));
    assert!(
        folder
            .run("signature src --no-compile-commands")
            .err
            .contains("name.h")
    );
    folder.write("build/compile_commands.json", "[{");
    assert!(
        folder
            .run("signature src")
            .err
            .contains("compile_commands.json")
    );
}

#[test]
fn access_patterns_tell_rows_from_columns() {
    let kernel = |name, index| {
        format!(
            "kernel void {name}(global const float* a, global float* y, int n) {{ int i = get_global_id(0); float s = 0; \
             for (int j = 0; j < n; j++) s += a[{index}]; y[i] = s; }}\n"
        )
    };
    let folder = Folder::with(&[(
        "k.cl",
        &(kernel("rows", "i * n + j") + &kernel("cols", "j * n + i")),
    )]);
    let rows = folder.json("features --per-kernel --json k.cl");
    assert_eq!(
        column(&rows, "/access_patterns/global_item_symbolic"),
        json!([1, 0])
    );
    assert_eq!(
        column(&rows, "/access_patterns/global_trip_symbolic"),
        json!([0, 1])
    );
    let table = folder.output("features --accesses k.cl");
    assert!(
        table.contains(
            "k.cl:2: global load of 4 B, unit across work-items, symbolic across trips\n"
        ),
        "{table}"
    );
    let csv = folder.output("features --per-kernel --csv k.cl");
    assert!(
        csv.contains(",loop_depth,per_loop,instance,global_item_uniform,")
            && csv.contains(",rows,0,1,0,1,0,0,0,1,0,")
    );
}
