//! The suite `algebra`: formulas as a textbook writes them, beside their best spelling by hand.

use std::cell::LazyCell;

use vcl::Device;
use vcl_generator::Elem;
use vcl_generator::Shape::{Matrix, Vector};

use crate::Result;
use crate::case::Case;
use crate::contenders::{DEFAULT, choose_by_default};
use crate::harness::{Clock, Harness, is_gpu};

/// A name, the two spellings, and the operands. `Y` has 64 rows; other capitals are square.
const FORMULAS: [[&str; 4]; 8] = [
    ["diagonal-vector", "y = diag(d) * x", "y = d .* x", "y d x"],
    [
        "diagonal-matrix",
        "C = diag(d) * A",
        "C = as_cols(d) .* A",
        "C d A",
    ],
    [
        "outer-matrix",
        "C = outer(u, v) * B",
        "C = outer(u, v * B)",
        "C u v B",
    ],
    [
        "block",
        "Y = (A * B)[..64, ..]",
        "Y = A[..64, ..] * B",
        "Y A B",
    ],
    [
        "chain-block",
        "Y = (A * B * A)[..64, ..]",
        "Y = (A[..64, ..] * B) * A",
        "Y A B",
    ],
    [
        "scaled-system",
        "y = diag(d) * A * diag(u) * x",
        "y = d .* (A * (u .* x))",
        "y d A u x",
    ],
    [
        "low-rank-update",
        "C = (diag(d) + outer(u, v)) * B",
        "C = as_cols(d) .* B + outer(u, v * B)",
        "C d u v B",
    ],
    [
        "scaled-product",
        "C = diag(d) * A * B",
        "C = as_cols(d) .* (A * B)",
        "C d A B",
    ],
];

pub fn run(harness: &mut Harness, device: &Device) -> Result {
    let side = if is_gpu(device) { 4000 } else { 1000 };
    let operand = |name: &'static str| match name {
        "Y" => (name, Matrix(64, side)),
        _ if name.starts_with(char::is_uppercase) => (name, Matrix(side, side)),
        _ => (name, Vector(side)),
    };
    for [name, written, by_hand, operands] in FORMULAS {
        for (contender, text) in [(DEFAULT, written), ("by hand", by_hand)] {
            let case = Case {
                name: name.to_owned(),
                text,
                elem: Elem::F32,
                operands: operands.split(' ').map(operand).collect(),
            };
            let sets = case.on(device);
            let programs = LazyCell::new(|| {
                choose_by_default(device);
                sets.programs()
            });
            let run = |set: usize| programs[set].run().expect("the program runs");
            let (row, clock) = (sets.row("algebra"), Clock::Device(device));
            harness.time(row, contender, clock, case.set_count(), run);
        }
    }
    Ok(())
}
