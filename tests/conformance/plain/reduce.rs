//! Reductions and products, bounded over every order of summation and every grouping.

use vcl_syntax::tree::Reducer;
use vcl_syntax::{Binary, Elem, Unary};

use super::cell::Cell::{self, Int, Nan, Real, Unknown};
use super::cell::precision;
use super::{Tensor, function, lines};

/// The greatest power of two, up to 1, that divides a number.
fn grain(x: f64) -> f64 {
    let significand = x.to_bits() | 1 << 52;
    let leading = f64::from_bits(x.to_bits() & 0x7ff << 52);
    let lowest = leading * f64::EPSILON * (1u64 << significand.trailing_zeros()) as f64;
    if x == 0.0 { 1.0 } else { lowest.min(1.0) }
}

/// The grain of all of these, or 0 if any is uncertain.
fn common_grain(cells: &[Cell]) -> f64 {
    let of = |cell: &Cell| match *cell {
        Real(low, high) if low == high && low.is_finite() => grain(low),
        _ => 0.0,
    };
    cells.iter().map(of).fold(1.0, f64::min)
}

/// A range, widened by what so many roundings of numbers up to `size` can add. They add nothing
/// if all are multiples of a grain that the type still resolves at that size.
fn rounded([low, high]: [f64; 2], steps: usize, size: f64, grain: f64, elem: Elem) -> Cell {
    let (gap, least) = precision(elem);
    if Cell::around(0.0, 2.0 * size, elem) == Unknown {
        return Unknown;
    }
    // A rounding errs by half a gap, which leaves the other half for this evaluator's own.
    let is_exact = size * gap < grain && grain >= least;
    let slack = if is_exact {
        0.0
    } else {
        steps as f64 * (gap * size + least)
    };
    Cell::around(low - slack, high + slack, elem)
}

pub fn sum(terms: &[Cell], elem: Elem) -> Cell {
    if !elem.is_float() {
        return (terms.iter()).fold(Int(0), |sum, &term| sum.binary(Binary::Add, term, elem));
    }
    running_sums(terms, elem).pop().unwrap_or(Cell::real(0.0))
}

/// The sum of the first float, of the first two, and so on.
pub fn running_sums(terms: &[Cell], elem: Elem) -> Vec<Cell> {
    let (mut ends, mut size, mut infinite, mut grain, mut spoilt) =
        ([0.0; 2], 0.0, 0.0, 1f64, None);
    let step = |(before, &term): (usize, &Cell)| {
        grain = grain.min(common_grain(&[term]));
        match term {
            Real(low, _) if low.is_infinite() => infinite += low,
            Real(low, high) => {
                ends = [ends[0] + low, ends[1] + high];
                size += high.max(-low);
            }
            _ if spoilt == Some(Nan) => {}
            _ => spoilt = Some(term),
        }
        spoilt.unwrap_or_else(|| match rounded(ends, before + 1, size, grain, elem) {
            Real(..) if infinite != 0.0 => Cell::real(infinite),
            finite => finite,
        })
    };
    terms.iter().enumerate().map(step).collect()
}

pub fn reduce(reducer: Reducer, cells: &[Cell], elem: Elem) -> Cell {
    let fold = |op, first| (cells.iter()).fold(first, |a: Cell, &b| a.binary(op, b, elem));
    let of_magnitudes = |reducer| {
        let magnitudes: Vec<_> = cells.iter().map(|cell| cell.abs(elem)).collect();
        reduce(reducer, &magnitudes, elem)
    };
    match reducer {
        Reducer::Sum => sum(cells, elem),
        Reducer::Mean => sum(cells, elem).binary(Binary::Div, Cell::real(cells.len() as f64), elem),
        Reducer::Var => lines::variance(cells, elem),
        Reducer::LogSumExp => lines::log_sum_exp(cells, elem),
        Reducer::Min | Reducer::Max if cells.contains(&Nan) => Nan,
        Reducer::Min => fold(Binary::Min, cells[0]),
        Reducer::Max => fold(Binary::Max, cells[0]),
        Reducer::Any => fold(Binary::Or, Int(0)),
        Reducer::All => fold(Binary::And, Int(1)),
        Reducer::ArgMin => first_extreme(cells, Binary::Lt, elem),
        Reducer::ArgMax => first_extreme(cells, Binary::Gt, elem),
        Reducer::NormInf if cells.is_empty() => Cell::real(0.0),
        Reducer::NormInf => of_magnitudes(Reducer::Max),
        Reducer::Norm1 => of_magnitudes(Reducer::Sum),
        Reducer::IndexNormInf => of_magnitudes(Reducer::ArgMax),
        Reducer::Norm2 | Reducer::NormFrobenius => {
            let square = |cell: &Cell| cell.abs(elem).binary(Binary::Mul, cell.abs(elem), elem);
            match sum(&Vec::from_iter(cells.iter().map(square)), elem) {
                // Scaling takes a few more roundings than the plain formula.
                Real(low, high) => function::within(&[low.max(0.0).sqrt(), high.sqrt()], 3.0, elem),
                other => function::unary(Unary::Sqrt, other, elem),
            }
        }
    }
}

fn first_extreme(cells: &[Cell], beats: Binary, elem: Elem) -> Cell {
    if let Some(at) = cells.iter().position(|cell| matches!(cell, Nan | Unknown)) {
        return if cells[at] == Nan {
            Int(at as i128)
        } else {
            Unknown
        };
    }
    let test = |a: usize, b: usize| cells[a].binary(beats, cells[b], elem);
    let better = |best, at| if test(at, best) == Int(1) { at } else { best };
    let best = (0..cells.len()).fold(0, better);
    let certain = (0..best).all(|at| test(best, at) == Int(1))
        && (best + 1..cells.len()).all(|at| test(at, best) == Int(0));
    if certain { Int(best as i128) } else { Unknown }
}

/// `a * b`, for any ranks.
pub fn product(a: &Tensor, b: &Tensor) -> Tensor {
    let elem = a.elem;
    let times = |x: Cell, y| x.binary(Binary::Mul, y, elem);
    if a.shape().is_empty() || b.shape().is_empty() {
        return Tensor::zip(elem, &[a, b], |x| times(x[0], x[1]));
    }
    let [(a_batch, left), (b_batch, right)] =
        [a, b].map(|it| it.shape().split_at(it.shape().len().saturating_sub(2)));
    let batch = if a_batch.len() > b_batch.len() {
        a_batch
    } else {
        b_batch
    };
    let (rows, cols) = (
        a.rows(),
        if right.len() == 2 {
            b.transposed().rows()
        } else {
            b.rows()
        },
    );
    let (own_rows, own_cols) = (&left[..left.len() - 1], &right[1..]);
    let [members, height, width] =
        [batch, own_rows, own_cols].map(|it| it.iter().product::<usize>());
    let element = |at: usize| {
        // A factor that lacks leading axes repeats along them.
        let member = at / (height * width);
        let (row, col) = (
            &rows[at / width % rows.len()],
            &cols[(member * width + at % width) % cols.len()],
        );
        sum(
            &Vec::from_iter(row.iter().zip(col).map(|(&x, &y)| times(x, y))),
            elem,
        )
    };
    let cells = (0..members * height * width).map(element).collect();
    Tensor::of(elem, &[batch, own_rows, own_cols].concat(), cells)
}

/// A product without parentheses. Any grouping is within a few roundings, at the size of the
/// product of the factors' magnitudes, of the exact value.
pub fn chain(factors: &[&Tensor]) -> Tensor {
    let elem = factors[0].elem;
    let is_matrix = |it: &Tensor| it.shape().len() >= 2;
    // A product of matrices of halves may round its factors to halves.
    let rounds = elem.is_half() && factors.iter().filter(|it| is_matrix(it)).count() > 1;
    let loosened = |&it: &&Tensor| match rounds && is_matrix(it) {
        true => Tensor::zip(elem, &[it], |x| x[0].or(x[0].stored(elem))),
        false => it.clone(),
    };
    let in_order = |factors: Vec<Tensor>| factors.into_iter().reduce(|a, b| product(&a, &b));
    let result = in_order(factors.iter().map(loosened).collect()).unwrap();
    if factors.len() == 2 || !elem.is_float() {
        return result;
    }
    // Far from 1, another grouping may overflow or underflow.
    let moderate = |cell: &Cell| match cell.abs(elem) {
        Real(_, size) => size == 0.0 || (1e-8..1e8).contains(&size),
        _ => false,
    };
    if !factors.iter().all(|it| it.cells.iter().all(moderate)) {
        return Tensor::zip(elem, &[&result], |_| Unknown);
    }
    let magnitudes = |it: &&Tensor| Tensor::zip(Elem::F64, &[it], |x| x[0].abs(elem));
    let sizes = in_order(factors.iter().map(magnitudes).collect()).unwrap();
    let grain: f64 = factors.iter().map(|it| common_grain(&it.cells)).product();
    let steps = factors
        .iter()
        .map(|it| it.shape().iter().rev().take(2).next_back().unwrap_or(&1) + 1)
        .sum();
    Tensor::zip(elem, &[&result, &sizes], |cells| match *cells {
        [_, Real(_, size)] if rounds && size > 256.0 * grain => Unknown,
        [Real(low, high), Real(_, size)] => rounded([low, high], steps, size, grain, elem),
        _ => Unknown,
    })
}
