//! Statements that BLAS cannot fuse, beside PyTorch on CUDA and NumPy on CPUs: the suites
//! `fused` and `crossing`, and on CUDA `fused-odd` and `fused-f64`.

use vcl::{Backend, Device};
use vcl_generator::Elem;
use vcl_generator::Shape::{Matrix, Scalar, Vector};

use crate::Result;
use crate::case::Case;
use crate::harness::{Harness, is_gpu};
use crate::script::time_script;

const PEERS: &str = include_str!("../fused_peers.py");

/// A name that the Python script knows, the statements, and the operands with a letter for
/// each one's shape: `A` is m x n, `T` is n x m, `m` and `n` are vectors, and `s` is a scalar.
type Statement = (&'static str, &'static str, &'static str);

const ON_VECTORS: [Statement; 4] = [
    ("dot", "s = dot(x, y)", "s:s x:n y:n"),
    ("axpbypcz", "w = 2*x + 3*y - z", "w:n x:n y:n z:n"),
    ("dot-of-sums", "s = dot(x + y, x - y)", "s:s x:n y:n"),
    (
        "cg-update",
        "x += 0.001*p; r -= 0.001*q; s = dot(r, r)",
        "s:s x:n p:n r:n q:n",
    ),
];
const ON_MATRICES: [Statement; 6] = [
    ("gesummv", "y = 2*A*x + 3*B*x", "y:m A:A B:A x:n"),
    ("sum-then-product", "y = (A + B) * x", "y:m A:A B:A x:n"),
    ("transposed-sum", "C = A + B.t()", "C:A A:A B:T"),
    (
        "softmax",
        "let E = exp(Z - as_cols(row_max(Z))); P = E ./ as_cols(row_sum(E))",
        "P:A Z:A",
    ),
    ("bicg", "q = A * p; s = A.t() * r", "q:m s:n A:A p:n r:m"),
    ("atax", "y = A.t() * (A * x)", "y:n A:A x:n"),
];
/// Reductions over matrices that run in different directions, each with the side of its square
/// matrices on a GPU.
const CROSSING: [(Statement, usize); 3] = [
    (("product-diagonal", "y = diag(A * B)", "y:m A:A B:T"), 4000),
    (
        ("crossing-rows", "y = row_sum(A .* B.t())", "y:m A:A B:T"),
        4000,
    ),
    (("crossing-sum", "s = sum(A .* B.t())", "s:s A:A B:T"), 6000),
];
const LOGISTIC: Statement = (
    "logistic-gradient",
    "g = X.t() * (sigmoid(X * w) - t)",
    "g:n X:A w:n t:m",
);

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let side = if is_gpu(device) { 8192 } else { 4096 };
    let cells = side * side;
    let even = || {
        let vectors = ON_VECTORS.map(|statement| (statement, [1, cells]));
        let matrices = ON_MATRICES.map(|statement| (statement, [side, side]));
        vectors
            .into_iter()
            .chain(matrices)
            .chain([(LOGISTIC, [cells / 256, 256])])
    };
    beside_python(harness, device, "fused", even())?;
    let shrink = if is_gpu(device) { 1 } else { 2 };
    let crossing = CROSSING.map(|(statement, side)| (statement, [side / shrink; 2]));
    beside_python(harness, device, "crossing", crossing.into_iter())?;
    if device.backend() == Backend::Cuda {
        let odd = ON_MATRICES
            .into_iter()
            .chain([LOGISTIC])
            .map(|statement| (statement, [side - 1, side + 1]));
        suite(harness, device, "fused-odd", Elem::F32, odd)?;
        suite(harness, device, "fused-f64", Elem::F64, even())?;
    }
    Ok(())
}

/// Times some statements in `f32`, and then their peer on this device, if it has one.
fn beside_python(
    harness: &mut Harness,
    device: &Device,
    name: &'static str,
    statements: impl Iterator<Item = (Statement, [usize; 2])>,
) -> Result {
    let measured = suite(harness, device, name, Elem::F32, statements)?;
    match device.backend() {
        _ if measured.is_empty() => Ok(()),
        Backend::Cuda => time_python(harness, device, name, "torch", &measured),
        _ if !is_gpu(device) => time_python(harness, device, name, "numpy", &measured),
        _ => Ok(()),
    }
}

/// Times some statements, and gives the script's input for those that the filter let run.
fn suite(
    harness: &mut Harness,
    device: &Device,
    suite: &'static str,
    elem: Elem,
    statements: impl Iterator<Item = (Statement, [usize; 2])>,
) -> Result<String> {
    let mut measured = String::new();
    for ((name, text, operands), [m, n]) in statements {
        let operand = |operand: &'static str| match operand.split_once(':').expect("NAME:SHAPE") {
            (name, "A") => (name, Matrix(m, n)),
            (name, "T") => (name, Matrix(n, m)),
            (name, "m") => (name, Vector(m)),
            (name, "n") => (name, Vector(n)),
            (name, _) => (name, Scalar),
        };
        let case = Case {
            name: name.to_owned(),
            text,
            elem,
            operands: operands.split(' ').map(operand).collect(),
        };
        let sets = case.on(device);
        let row = sets.row(suite);
        if harness.time_ours(row, &sets) {
            harness.record_copy_time(row, &sets)?;
            measured += &format!("{name} {elem} {m} {n} {}\n", case.set_count());
        }
    }
    Ok(measured)
}

/// Records the script's times for `cases`, which is its input.
pub fn time_python(
    harness: &mut Harness,
    device: &Device,
    suite: &'static str,
    library: &str,
    cases: &str,
) -> Result {
    time_script(harness, device, suite, PEERS, library, cases)
}
