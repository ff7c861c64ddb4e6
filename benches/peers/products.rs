//! Matrix products: the suites `gemm-TYPE`, and on CUDA `gemm-layouts`, `gemm-cubes`, `gemm-split` and
//! `gemm-fused`.

use std::ffi::{c_int, c_void};
use std::ptr::{from_ref, null_mut};
use std::time::Duration;

use vcl::{Backend, Device};
use vcl_generator::Elem;
use vcl_generator::Shape::{Matrix, Vector};

use crate::Result;
use crate::blas::{Api, NO_TRANSPOSE, Peer, Pointer, ROW_MAJOR, TRANSPOSE, call};
use crate::case::{Case, Set};
use crate::fused::time_python;
use crate::harness::{Harness, is_gpu};

/// Rows, columns and depth.
type Extents = [usize; 3];

/// Tensor cores drive a GPU to its power limit, and whichever contender came second would run a tenth slower.
const REST: Duration = Duration::from_millis(350);

const SQUARE: Extents = [4096; 3];
const SHALLOW: Extents = [8192, 8192, 64];
const GPU_SHAPES: &[Extents] = &[
    [1024; 3],
    SQUARE,
    [4095, 4097, 4099],
    [4096, 16, 4096],
    [64, 64, 1 << 18],
    SHALLOW,
];
const CPU_SHAPES: &[Extents] = &[[256; 3], [1024; 3], [1023, 1025, 1027]];

/// One way to multiply.
#[derive(Clone, Copy)]
struct Gemm {
    elem: Elem,
    tf32: bool,
    transposed: [bool; 2],
    extents: Extents,
}

pub fn run(harness: &mut Harness, device: &Device, peers: &[Peer]) -> Result {
    let cuda = device.backend() == Backend::Cuda;
    harness.rest = if cuda { REST } else { Duration::ZERO };
    let suites = [
        ("gemm-f32", Elem::F32, false, true),
        (
            "gemm-f64",
            Elem::F64,
            false,
            device.runtime().info().target.fp64,
        ),
        ("gemm-tf32", Elem::F32, true, cuda),
        ("gemm-bf16", Elem::Bf16, false, cuda),
        ("gemm-f16", Elem::F16, false, cuda),
    ];
    for (suite, elem, tf32, _) in suites.into_iter().filter(|suite| suite.3) {
        device.allow_tf32(tf32);
        for &extents in if is_gpu(device) {
            GPU_SHAPES
        } else {
            CPU_SHAPES
        } {
            let gemm = Gemm {
                elem,
                tf32,
                transposed: [false; 2],
                extents,
            };
            gemm.compare(harness, device, peers, suite, gemm.shape())?;
        }
    }
    device.allow_tf32(false);
    if cuda {
        further_cases(harness, device, peers)?;
        fused(harness, device)?;
    }
    harness.rest = Duration::ZERO;
    Ok(())
}

/// Transposed factors, sizes whose tiles fill a GPU unevenly, and `f32` as three TF32 products.
fn further_cases(harness: &mut Harness, device: &Device, peers: &[Peer]) -> Result {
    let mut compare = |suite, elem: Elem, layout: &str, extents: Extents| {
        let gemm = Gemm {
            elem,
            tf32: false,
            transposed: [layout.starts_with('T'), layout.ends_with('T')],
            extents,
        };
        gemm.compare(
            harness,
            device,
            peers,
            suite,
            format!("{elem} {layout} {}", gemm.shape()),
        )
    };
    for elem in [Elem::F32, Elem::F64, Elem::Bf16] {
        for layout in ["NT", "TN", "TT"] {
            compare("gemm-layouts", elem, layout, SQUARE)?;
        }
    }
    compare("gemm-layouts", Elem::F16, "NN", [2000, 1504, 3000])?;
    compare("gemm-layouts", Elem::F16, "NN", [3072, 3072, 768])?;
    compare("gemm-layouts", Elem::F64, "TN", [3000; 3])?;
    for side in (1024..=8192).step_by(512) {
        compare("gemm-cubes", Elem::F16, "NN", [side; 3])?;
        compare("gemm-cubes", Elem::Bf16, "NN", [side; 3])?;
    }
    device.allow_split_f32(true);
    for extents in [[1024; 3], [2048; 3], SQUARE, [4095, 4097, 4099]] {
        compare("gemm-split", Elem::F32, "NN", extents)?;
    }
    device.allow_split_f32(false);
    Ok(())
}

impl Gemm {
    fn shape(&self) -> String {
        let [rows, cols, depth] = self.extents;
        format!("{rows} x {cols} x {depth}")
    }

    fn compare(
        self,
        harness: &mut Harness,
        device: &Device,
        peers: &[Peer],
        suite: &'static str,
        name: String,
    ) -> Result {
        let [rows, cols, depth] = self.extents;
        let (text, a, b) = match self.transposed {
            [false, false] => ("C = A * B", Matrix(rows, depth), Matrix(depth, cols)),
            [false, true] => ("C = A * B.t()", Matrix(rows, depth), Matrix(cols, depth)),
            [true, false] => ("C = A.t() * B", Matrix(depth, rows), Matrix(depth, cols)),
            [true, true] => (
                "C = A.t() * B.t()",
                Matrix(depth, rows),
                Matrix(cols, depth),
            ),
        };
        let operands = vec![("C", Matrix(rows, cols)), ("A", a), ("B", b)];
        let case = Case {
            name,
            text,
            elem: self.elem,
            operands,
        };
        let sets = case.on(device);
        let row = sets.row(suite);
        harness.time_ours(row, &sets);
        harness.time_peers(row, &sets, peers, |peer, set| self.call(peer, set))
    }

    /// The distance between the rows of `A`, `B` and `C` as they are stored.
    fn pitches(self) -> [usize; 3] {
        let [rows, cols, depth] = self.extents;
        let [left, right] = self.transposed;
        [
            if left { rows } else { depth },
            if right { depth } else { cols },
            cols,
        ]
    }

    fn call(self, peer: &Peer, set: &Set) {
        let [a, b, c] = ["A", "B", "C"].map(|name| set.raw(name));
        let ([m, n, k], [lda, ldb, ldc]) = (self.extents, self.pitches());
        let [op_a, op_b] = self
            .transposed
            .map(|transposed| if transposed { TRANSPOSE } else { NO_TRANSPOSE });
        macro_rules! typed {
            ($float:ty, $clblast:literal, $openblas:literal) => {
                match &peer.api {
                    Api::Cublas { handle, .. } => self.cublas::<$float>(peer, *handle, [a, b, c]),
                    Api::Clblast { queue } => call!(peer.library, $clblast(
                        ROW_MAJOR => c_int, op_a => c_int, op_b => c_int, m => usize, n => usize, k => usize,
                        1.0 => $float, a => Pointer, 0 => usize, lda => usize, b => Pointer, 0 => usize, ldb => usize,
                        0.0 => $float, c => Pointer, 0 => usize, ldc => usize,
                        &**queue => &*mut c_void, null_mut() => *mut c_void
                    )),
                    Api::Openblas => call!(peer.library, $openblas(
                        ROW_MAJOR => c_int, op_a => c_int, op_b => c_int,
                        m as c_int => c_int, n as c_int => c_int, k as c_int => c_int,
                        1.0 => $float, a => Pointer, lda as c_int => c_int, b => Pointer, ldb as c_int => c_int,
                        0.0 => $float, c => Pointer, ldc as c_int => c_int
                    ) -> ()),
                }
            };
        }
        match self.elem {
            Elem::F64 => typed!(f64, "CLBlastDgemm", "cblas_dgemm"),
            _ => typed!(f32, "CLBlastSgemm", "cblas_sgemm"),
        }
    }

    /// cuBLAS is column-major, and so computes the transpose, from the factors in reverse.
    fn cublas<F: From<f32>>(self, peer: &Peer, handle: *mut c_void, [a, b, c]: [Pointer; 3]) {
        // `cudaDataType` and `cublasComputeType_t`.
        let (stored, computed) = match self.elem {
            Elem::F64 => (1, 70),
            Elem::F16 => (2, 68),
            Elem::Bf16 => (14, 68),
            _ => (0, if self.tf32 { 77 } else { 68 }),
        };
        let [[m, n, k], [lda, ldb, ldc]] =
            [self.extents, self.pitches()].map(|sizes| sizes.map(|size| size as c_int));
        let [op_a, op_b] = self.transposed.map(c_int::from);
        let (one, zero, default_algorithm) = (F::from(1.0), F::from(0.0), -1);
        call!(peer.library, "cublasGemmEx"(
            handle => *mut c_void, op_b => c_int, op_a => c_int, n => c_int, m => c_int, k => c_int,
            from_ref(&one).cast() => *const c_void, b => Pointer, stored => c_int, ldb => c_int,
            a => Pointer, stored => c_int, lda => c_int, from_ref(&zero).cast() => *const c_void,
            c => Pointer, stored => c_int, ldc => c_int, computed => c_int, default_algorithm => c_int
        ));
    }
}

/// A layer with its bias, activation and mask, beside PyTorch.
fn fused(harness: &mut Harness, device: &Device) -> Result {
    let [rows, cols, depth] = SHALLOW;
    let result = Matrix(rows, cols);
    let case = Case {
        name: "masked-layer".to_owned(),
        text: "C = relu(A * B + as_rows(b)) .* M",
        elem: Elem::F32,
        operands: vec![
            ("C", result),
            ("A", Matrix(rows, depth)),
            ("B", Matrix(depth, cols)),
            ("b", Vector(cols)),
            ("M", result),
        ],
    };
    let sets = case.on(device);
    let row = sets.row("gemm-fused");
    if harness.time_ours(row, &sets) {
        let line = format!("{} f32 {rows} {cols} {}\n", case.name, case.set_count());
        time_python(harness, device, row.suite, "torch", &line)?;
    }
    Ok(())
}
