//! BLAS levels 1 and 2: the suites `gemv` and `vectors`.

use vcl::Device;
use vcl_generator::Elem;
use vcl_generator::Shape::{Matrix, Scalar, Vector};

use crate::Result;
use crate::blas::Peer;
use crate::case::{Case, Set};
use crate::harness::{Harness, is_gpu};

const GPU_SHAPES: &[[usize; 2]] = &[
    [16384, 16384],
    [11008, 4096],
    [4096, 4096],
    [1024, 1024],
    [8191, 8193],
    [1 << 20, 64],
    [64, 1 << 20],
    [1 << 22, 7],
];
const CPU_SHAPES: &[[usize; 2]] = &[[4096, 4096], [2047, 2049], [1 << 18, 64], [64, 1 << 18]];

pub fn run(harness: &mut Harness, device: &Device, peers: &[Peer]) -> Result {
    let mut compare = |suite, case: Case, call: &dyn Fn(&Peer, &Set)| -> Result {
        let sets = case.on(device);
        let row = sets.row(suite);
        if harness.time_ours(row, &sets) && suite == "vectors" {
            harness.record_copy_time(row, &sets)?;
        }
        harness.time_peers(row, &sets, peers, call)
    };

    for &[rows, cols] in if is_gpu(device) {
        GPU_SHAPES
    } else {
        CPU_SHAPES
    } {
        for (form, text, [inner, outer]) in [
            ("N", "y = A * x", [cols, rows]),
            ("T", "y = A.t() * x", [rows, cols]),
        ] {
            let operands = vec![
                ("y", Vector(outer)),
                ("A", Matrix(rows, cols)),
                ("x", Vector(inner)),
            ];
            let case = Case {
                name: format!("{rows} x {cols} {form}"),
                text,
                elem: Elem::F32,
                operands,
            };
            compare("gemv", case, &|peer, set| {
                peer.gemv(
                    form == "T",
                    [rows, cols],
                    set.raw("A"),
                    set.raw("x"),
                    set.raw("y"),
                )
            })?;
        }
    }

    let len = if is_gpu(device) { 1 << 26 } else { 1 << 24 };
    let (x, y) = (("x", Vector(len)), ("y", Vector(len)));
    let case = |name: &str, text, operands| Case {
        name: name.to_owned(),
        text,
        elem: Elem::F32,
        operands,
    };
    compare(
        "vectors",
        case("axpy", "y += 0.5 * x", vec![y, x]),
        &|peer, set| peer.axpy(len, 0.5, set.raw("x"), set.raw("y")),
    )?;
    compare(
        "vectors",
        case("dot", "s = dot(x, y)", vec![("s", Scalar), x, y]),
        &|peer, set| {
            peer.dot(len, set.raw("x"), set.raw("y"), set.raw("s"));
        },
    )
}
