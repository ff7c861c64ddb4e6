//! Solves and factorisations of small matrices, and the panels of large ones.

mod columns;
mod eliminate;
mod least_squares;
mod operands;
mod reflect;
mod substitute;

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use vcl_generator::plan::nest::Op;
use vcl_generator::program::panel::Method;
use vcl_generator::{Elem, Nest, Number};

use self::columns::{Columns, Real};
use self::operands::{Grid, Operands, Scratch};
use crate::{Starts, TASK};

/// The multiply-adds of one member, roughly.
fn member_work(nest: &Nest) -> usize {
    (nest.rows * nest.depth).saturating_mul(nest.cols)
}

/// The columns of the matrix that a panel is given.
fn matrix_cols(nest: &Nest, method: Method) -> usize {
    if method.is_factor_of_qr() {
        nest.cols
    } else {
        nest.depth
    }
}

pub(crate) fn is_parallel(nest: &Nest) -> bool {
    let is_divisible = matches!(nest.body.panel(), Some((panel, _)) if matches!(panel.method, Method::Substitute(_)));
    (is_divisible || nest.members() > 1)
        && member_work(nest).saturating_mul(nest.members()) > 4 * TASK
}

/// Carries out a nest with a panel. `run` carries out an element-wise one.
///
/// # Safety
///
/// As for [`crate::run`].
pub(crate) unsafe fn run(
    nest: &Nest,
    starts: &[*mut u8],
    inputs: &[Number],
    run: impl Fn(&Nest, &[*mut u8]) + Sync,
) {
    let (operands, starts) = (Operands::of(nest), Starts(starts));
    let (panel, faults) = nest.body.panel().expect("it has one");
    let report = |member: usize, pivot: usize| {
        let (Some(array), Some(Op::Input(code))) = (faults, panel.code.map(|id| nest.body[id].op))
        else {
            return;
        };
        // SAFETY: that array is the device's aligned word, which this nest reaches only here.
        let word = unsafe { AtomicU64::from_ptr(starts.get()[array].cast()) };
        let fault = inputs[code].bits + (member * nest.depth.min(nest.rows) + pivot) as u64;
        _ = word.compare_exchange(0, fault, Ordering::Relaxed, Ordering::Relaxed);
    };
    let one = |scratch: &mut Scratch, member: usize| {
        let bad_pivot = operands.around(scratch, starts.get(), member, &run, |given, results| {
            // SAFETY: the grids have the nest's sizes and types, and this member's results are its own.
            unsafe {
                match nest.body.elem() {
                    Elem::F64 => apply::<f64>(nest, panel.method, given, results),
                    _ => apply::<f32>(nest, panel.method, given, results),
                }
            }
        });
        bad_pivot.inspect(|&pivot| report(member, pivot));
    };
    if is_parallel(nest) {
        let members = (0..nest.members()).into_par_iter();
        members
            .with_min_len(TASK.div_ceil(member_work(nest)))
            .for_each_init(|| operands.scratch(), one);
    } else {
        let mut scratch = operands.scratch();
        (0..nest.members()).for_each(|member| one(&mut scratch, member));
    }
}

/// Writes each part of one member's result, from its matrix and any right sides. Gives its first bad pivot.
unsafe fn apply<T: Real>(
    nest: &Nest,
    method: Method,
    given: &[Grid],
    results: &[(Method, Grid)],
) -> Option<usize> {
    // SAFETY: the caller's promise.
    unsafe {
        if method.is_least_squares() {
            return least_squares::solve::<T>(nest, method, [given[0], given[1]], results[0].1);
        }
        let mut matrix = Columns::<T>::read(given[0], nest.rows, matrix_cols(nest, method));
        if method.reflects() {
            reflect::write(&mut matrix, results);
            return None;
        }
        let eliminated = eliminate::eliminate(&mut matrix, method);
        match given.get(1) {
            Some(&right) => substitute::solve(
                nest,
                method,
                (&matrix, &eliminated.order),
                right,
                results[0].1,
            ),
            None => results
                .iter()
                .for_each(|&(part, grid)| eliminated.write(&matrix, part, grid)),
        }
        eliminated.first_bad
    }
}
