//! The kernels that small calls share, at the least and the greatest sizes that each serves.

use vcl_generator::Elem;

use crate::case::{Case, Fill};
use crate::devices;
use crate::runner::Runner;

/// Checks statements under a GPU's generic profiles. In `operands`, `@` and `%` stand for two sizes.
fn at_sizes(text: &str, operands: &str, sizes: &[[usize; 2]]) {
    devices::each(|device| {
        for [first, second] in sizes {
            let operands = operands.replace('@', &first.to_string());
            let operands = operands.replace('%', &second.to_string());
            let case = Case::filled(text, Elem::F32, &operands, Fill::Grid);
            Runner::generic(device).like_a_gpu().check(&case);
        }
        Ok(())
    });
}

#[test]
fn vectors() {
    let sizes = [1, 8191, 8193].map(|len| [len, 0]);
    at_sizes("y += x; s = sum(x)", "y:@ x:@ s:scalar", &sizes);
}

#[test]
fn rows_that_are_used_twice() {
    let sizes = [[3, 2], [511, 5], [2, 511], [3, 1028]];
    at_sizes("B = A - as_cols(row_max(A))", "B:@x% A:@x%", &sizes);
}

#[test]
fn columns() {
    at_sizes(
        "y = col_sum(A)",
        "y:% A:@x%",
        &[[2, 511], [511, 3], [1031, 9]],
    );
}

#[test]
fn products() {
    at_sizes(
        "C = A * B",
        "C:@x35 A:@x% B:%x35",
        &[[2, 3], [17, 70], [5, 515]],
    );
}
