//! Reductions over matrices that run in different directions.

use fastrand::Rng;
use vcl_generator::Elem;

use crate::case::{Case, Fill, Operand};
use crate::devices::{self, setting};
use crate::plain::Cell;
use crate::runner::{Outcome, Pick, Runner};

/// Rows and columns, which end inside a tile: aligned, odd, tall and wide.
const SIZES: [[usize; 2]; 4] = [[72, 136], [67, 45], [520, 12], [20, 1031]];

const ELEMS: [Elem; 5] = [Elem::F32, Elem::F16, Elem::F64, Elem::I32, Elem::Bf16];

fn is_tiled(outcome: &Outcome) -> bool {
    outcome.reached.keys().any(|it| it.contains("/crossing/"))
}

/// Checks statements in rounds that differ in sizes and type. The first forces `crossing` as a GPU
/// runs it, the second as the device does, and the rest draw their profiles. `#` in `operands`
/// stands for the matrices' shape, and `@` and `%` for their rows and columns. `M` is a mask.
fn rounds(text: &str, operands: &str) {
    devices::each(|device| {
        let mut tiled = false;
        for round in 0..setting("VCL_TEST_PROFILES").unwrap_or(2).max(2) {
            let turn = text.len() + round;
            let [rows, cols] = SIZES[turn % SIZES.len()].map(|size| size.to_string());
            let operands = (operands.replace('#', "@x%").replace('@', &rows)).replace('%', &cols);
            let mut case = Case::filled(text, ELEMS[turn % ELEMS.len()], &operands, Fill::Grid);
            for mask in case.operands.iter_mut().filter(|it| it.name == "M") {
                let (shape, rng) = (mask.value.shape(), &mut Rng::with_seed(1));
                mask.value = Operand::filled("M", Elem::Bool, shape, Fill::Grid, rng).value;
            }
            let forced = Runner {
                pick: Pick::Preferred("template=crossing"),
                ..Runner::generic(device)
            };
            let runner = match round {
                0 => forced.like_a_gpu(),
                1 => forced,
                _ => Runner::drawn(device, turn as u64),
            };
            tiled |= is_tiled(&runner.check(&case));
        }
        assert_eq!(tiled, devices::compiles(device));
        Ok(())
    });
}

#[test]
fn rows_with_an_epilogue() {
    rounds(
        "y += row_sum(A .* B + as_rows(x)); s = max(y)",
        "y:@ A:# B:#:col x:% s:scalar",
    );
}

#[test]
fn columns_with_an_epilogue() {
    rounds(
        "y += col_sum(A .* B + C); i = col_argmin(A + B - C); s = sum(y)",
        "y:% A:# B:#:col C:# i:%:u64 s:scalar",
    );
}

#[test]
fn totals_and_positions() {
    rounds(
        "(sum(A .* B), min(A - B), row_argmax(select(M, A, B)))",
        "A:# B:#:col M:#:col",
    );
}

#[test]
fn cells_stored_in_both_directions() {
    rounds(
        "A += B; C -= A; (row_max(A + C), col_sum(A + C), sum(A + C))",
        "A:# B:#:col C:#:col",
    );
}

#[test]
fn rows_used_twice() {
    rounds(
        "C = A + B - as_cols(row_max(A + B)); y = row_sum(C .* D)",
        "A:# B:#:col C:# D:#:col y:@",
    );
}

/// Added one after another, these terms would lose three digits.
#[test]
fn long_sums_are_blocked() {
    devices::each(|device| {
        let operands = "A:4x40000 B:4x40000:col";
        let tenth = |_| Cell::real(0.1);
        let case = Case::new("row_sum(A + B)", Elem::F32, operands);
        let profile = "template=crossing,width=1,lanes=1,row_lanes=1,rows=4,split=0";
        let runner = Runner {
            pick: Pick::Preferred(profile),
            ..Runner::generic(device)
        };
        let outcome = runner.check(&case.with("A", tenth).with("B", tenth));
        assert_eq!(is_tiled(&outcome), devices::compiles(device));
        for cell in &outcome.values.last().unwrap().cells {
            let sum: f64 = cell.to_string().parse().unwrap();
            assert!((sum / 8000.0 - 1.0).abs() < 1e-5, "{sum}");
        }
        Ok(())
    });
}
