//! CUDA source: shared memory, warps and atomics.

use std::sync::LazyLock;

use vcl_features::Language;
use vcl_features::dynamic::{Argument, Launch, Program, Settings};

use super::{as_ints, assert_metrics, compile, ints, run_on_ints};

static PROGRAM: LazyLock<Program> = LazyLock::new(|| compile(SOURCE, Language::Cuda));

const SOURCE: &str = r#"
    __device__ double warp_sum(double v) {
        for (int offset = 16; offset; offset /= 2) v += __shfl_xor_sync(~0u, v, offset);
        return v;
    }
    // Only the first warp takes part in the second round of shuffles.
    __global__ void sum(const int4* in, int* out) {
        extern __shared__ double partial[];
        __shared__ int total;
        int4 v = in[blockIdx.x * blockDim.x + threadIdx.x];
        double own = warp_sum(v.x + v.y + v.z + v.w);
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = own;
        __syncthreads();
        if (threadIdx.x < 32) total = warp_sum(threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0);
        __syncthreads();
        if (threadIdx.x == blockDim.x - 1) atomicAdd(out, total);
    }
    __global__ void shuffles(int* out) {
        int t = threadIdx.x;
        out += 8 * t;
        out[0] = __shfl_sync(~0u, t, 9, 8);
        out[1] = __shfl_up_sync(~0u, t, 3, 16);
        out[2] = __shfl_down_sync(~0u, t, 3);
        out[3] = __ballot_sync(~0u, t % 4 == 0);
        if (t & 16) out[4] = __shfl_xor_sync(0xffff0000, t, 1);
        else for (int i = 0; i < 2; i++) out[4] += __shfl_xor_sync(0xffff, t, 2);
        out[5] = __any_sync(~0u, t == 40) + 2 * __all_sync(~0u, t < 50);
        out[6] = __syncthreads_count(t % 3 == 0);
        out[7] = __syncthreads_or(t == 63) + __syncthreads_and(t);
    }
    __global__ void halves(int* out) {
        int t = threadIdx.x, v = t + 1;
        if (t < 16) v += __shfl_xor_sync(0xffff, v, 1);
        out[t] = __shfl_sync(~0u, v, 0);
        if (t < 16) out[32 + t] = __activemask();
        __syncwarp();
    }
    namespace { __global__ void cached(int* out) { out[1] = 5; __syncthreads(); out[0] = __nvvm_ldg_i(out + 1); } }
    __constant__ float scales[2] = {2, 9};
    __device__ unsigned tickets;
    extern "C" __global__ void library(int* out) {
        atomicMax(out, (int)(sqrtf(scales[threadIdx.x % 2]) * expf(0) + fmin(pow(2.0, (int)threadIdx.x), 4.0)));
        atomicAdd((float*)out + 1, 0.5f);
        atomicCAS(out + 2, 0, __popc(7) + __mul24(-2, 3));
        if (atomicInc(&tickets, 100) == 3) printf("%s %d %.1f %lld\n", "last", (int)threadIdx.x, 2.5f, 1LL << 40);
    }
    __global__ void stuck(int* out) {
        if (threadIdx.x < 16) out[0] = __shfl_sync(~0u, 1, 0);
        __syncthreads();
    }
    __global__ void assembly(int* out) { asm("mov.u32 %0, %%smid;" : "=r"(out[0])); }
    __global__ void misaligned(int* out) { *(int4*)(out + 1 + out[0]) = make_int4(1, 2, 3, 4); }
"#;

#[test]
fn a_reduction_shuffles_and_uses_both_kinds_of_shared_memory() {
    let mut launch = Launch::new(
        "sum",
        [3, 1, 1],
        [128, 1, 1],
        vec![Argument::Buffer(0), Argument::Buffer(1)],
    );
    launch.shared_bytes = 32;
    let mut buffers = [ints(0..1536), ints([0])];
    let run = PROGRAM
        .run(&launch, &mut buffers, &Settings::default())
        .unwrap();
    assert_eq!(as_ints(&buffers[1]), [1535 * 1536 / 2]);
    assert_metrics(
        &run,
        &[
            ("total_barriers_hit", 768.0),
            ("total_local_memory_accessed", 3.0 * 41.0),
        ],
    );

    launch.shared_bytes = 24;
    let error = PROGRAM
        .run(&launch, &mut buffers, &Settings::default())
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("(96, 0, 0)") && error.contains("dynamic shared memory, which has 24"),
        "{error}"
    );
}

#[test]
fn shuffles_and_votes_follow_cuda() {
    let (_, out) = run_on_ints(&PROGRAM, "shuffles", [1, 64], 512).unwrap();
    for (t, found) in (0..).zip(out.chunks(8)) {
        let up = if t % 16 < 3 { t } else { t - 3 };
        let down = if t % 32 > 28 { t } else { t + 3 };
        let divergent = if t & 16 != 0 { t ^ 1 } else { 2 * (t ^ 2) };
        assert_eq!(
            found,
            [
                t / 8 * 8 + 1,
                up,
                down,
                0x1111_1111,
                divergent,
                if t < 32 { 2 } else { 1 },
                22,
                1
            ],
            "thread {t}"
        );
    }
}

#[test]
fn lanes_meet_only_at_the_same_operation() {
    let (_, out) = run_on_ints(&PROGRAM, "halves", [1, 32], 48).unwrap();
    assert_eq!(out, [vec![3; 32], vec![0xffff; 16]].concat());
}

#[test]
fn a_kernel_in_an_anonymous_namespace_reads_through_the_cache() {
    assert_eq!(
        run_on_ints(&PROGRAM, "cached", [1, 1], 2).unwrap().1,
        [5, 5]
    );
}

#[test]
fn maths_atomics_variables_and_printf_work() {
    let (run, out) = run_on_ints(&PROGRAM, "library", [1, 4], 3).unwrap();
    assert_eq!(out, [7, 2f32.to_bits() as i32, -3]);
    assert_eq!(
        String::from_utf8_lossy(&run.printed),
        "last 3 2.5 1099511627776\n"
    );
    assert_metrics(&run, &[("total_constant_memory_accessed", 4.0)]);
}

#[test]
fn what_a_gpu_would_hang_or_fault_on_is_reported() {
    for (kernel, expected) in [
        (
            "stuck",
            "work-item (0, 0, 0) in group (0, 0, 0) waits at a warp operation",
        ),
        ("assembly", "kernel `assembly`: inline assembly"),
        (
            "misaligned",
            "at offset 4 of `out`, which is not aligned to 16 bytes",
        ),
    ] {
        let error = run_on_ints(&PROGRAM, kernel, [1, 32], 8)
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}
