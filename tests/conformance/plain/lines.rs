//! Operations on all of a value, on each of its rows, or on each of its columns.

use vcl_syntax::tree::{Over, Reducer, Sorted};
use vcl_syntax::{Binary, Elem, Unary};

use super::{Cell, Tensor, function, reduce};

/// One cell for each line.
pub fn reduced(x: &Tensor, over: Over, elem: Elem, f: &dyn Fn(&[Cell]) -> Cell) -> Tensor {
    match over {
        Over::Whole => Tensor::of(elem, &[], vec![f(&x.cells)]),
        Over::Cols => reduced(&x.transposed(), Over::Rows, elem, f),
        Over::Rows => {
            let cells = x.rows().iter().map(|row| f(row)).collect();
            Tensor::of(elem, x.shape().split_last().unwrap().1, cells)
        }
    }
}

/// A line of any one length for each line.
pub fn mapped(x: &Tensor, over: Over, elem: Elem, f: &dyn Fn(&[Cell]) -> Vec<Cell>) -> Tensor {
    match over {
        Over::Whole if x.shape().len() > 1 => Tensor::of(elem, x.shape(), f(&x.cells)),
        Over::Cols => mapped(&x.transposed(), Over::Rows, elem, f).transposed(),
        Over::Whole | Over::Rows => {
            let (len, leading) = x.shape().split_last().unwrap();
            let shape = [leading, &[f(&vec![Cell::Unknown; *len]).len()]].concat();
            Tensor::of(
                elem,
                &shape,
                x.rows().iter().flat_map(|row| f(row)).collect(),
            )
        }
    }
}

pub fn scan(op: Binary, line: &[Cell], elem: Elem) -> Vec<Cell> {
    match op {
        Binary::Add if elem.is_float() => return reduce::running_sums(line, elem),
        Binary::Mul if elem.is_float() => return running_products(line, elem),
        _ => {}
    }
    let mut last = None::<Cell>;
    let step = |&cell: &Cell| match last {
        Some(Cell::Nan) => Cell::Nan,
        _ => *last.insert(last.map_or(cell, |last| last.binary(op, cell, elem))),
    };
    line.iter().map(step).collect()
}

/// In any order, for as long as no part of the product can overflow or underflow.
fn running_products(line: &[Cell], elem: Elem) -> Vec<Cell> {
    let (mut product, mut spread) = (Cell::real(1.0), 0.0);
    let step = |(count, &cell): (usize, &Cell)| {
        product = product.binary(Binary::Mul, cell, Elem::F64);
        spread += match cell.abs(elem) {
            Cell::Real(0.0, 0.0) => 0.0,
            Cell::Real(low, high) => low.log2().abs().max(high.log2().abs()),
            _ => f64::INFINITY,
        };
        match product {
            Cell::Real(low, high) if spread < 120.0 => {
                function::within(&[low, high], 2.0 * count as f64, elem)
            }
            _ => Cell::Unknown,
        }
    };
    line.iter().enumerate().map(step).collect()
}

/// Equal elements keep their order, and NaN comes last.
pub fn sort(line: &[Cell], gives: Sorted, descending: bool) -> Vec<Cell> {
    let is_certain = |cell: &Cell| match *cell {
        Cell::Real(low, high) => low == high,
        other => other != Cell::Unknown,
    };
    if !line.iter().all(is_certain) {
        return vec![Cell::Unknown; line.len()];
    }
    let mut order = Vec::from_iter(0..line.len());
    order.sort_by(|&a, &b| {
        let ascending = match (line[a], line[b]) {
            (Cell::Int(a), Cell::Int(b)) => a.cmp(&b),
            (Cell::Real(a, _), Cell::Real(b, _)) => a.partial_cmp(&b).unwrap(),
            (a, b) => return (a == Cell::Nan).cmp(&(b == Cell::Nan)),
        };
        if descending {
            ascending.reverse()
        } else {
            ascending
        }
    });
    let give = |at: usize| {
        if gives == Sorted::Values {
            line[at]
        } else {
            Cell::Int(at as i128)
        }
    };
    order.into_iter().map(give).collect()
}

pub fn trace(x: &Tensor) -> Tensor {
    let (batch, sides) = x.shape().split_at(x.shape().len() - 2);
    Tensor::from_index(x.elem, batch, |index| {
        let diagonal = (0..sides[0].min(sides[1])).map(|k| x.get(&[index, &[k, k]].concat()));
        reduce::sum(&Vec::from_iter(diagonal), x.elem)
    })
}

pub fn variance(line: &[Cell], elem: Elem) -> Cell {
    let mean = reduce::reduce(Reducer::Mean, line, elem);
    let deviations = line
        .iter()
        .map(|x| x.binary(Binary::Sub, mean, elem).abs(elem));
    let squares: Vec<_> = deviations.map(|x| x.binary(Binary::Mul, x, elem)).collect();
    reduce::reduce(Reducer::Mean, &squares, elem)
}

fn exponentials(line: &[Cell], shift: Cell, elem: Elem) -> Vec<Cell> {
    let shifted = line.iter().map(|x| x.binary(Binary::Sub, shift, elem));
    shifted
        .map(|x| function::unary(Unary::Exp, x, elem))
        .collect()
}

fn greatest(line: &[Cell], elem: Elem) -> Cell {
    reduce::reduce(
        Reducer::Max,
        &[line, &[Cell::real(f64::NEG_INFINITY)]].concat(),
        elem,
    )
}

pub fn log_sum_exp(line: &[Cell], elem: Elem) -> Cell {
    match greatest(line, elem) {
        Cell::Real(low, _) if low.is_infinite() => Cell::real(low),
        shift => {
            let sum = reduce::sum(&exponentials(line, shift, elem), elem);
            function::unary(Unary::Log, sum, elem).binary(Binary::Add, shift, elem)
        }
    }
}

pub fn softmax(line: &[Cell], elem: Elem) -> Vec<Cell> {
    let terms = exponentials(line, greatest(line, elem), elem);
    let sum = reduce::sum(&terms, elem);
    terms
        .iter()
        .map(|term| term.binary(Binary::Div, sum, elem))
        .collect()
}
