//! Operations on all of a value, on each of its rows, or on each of its columns.

use vcl_syntax::tree::{Over, Reducer};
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

/// A line as long for each line.
pub fn mapped(x: &Tensor, over: Over, elem: Elem, f: &dyn Fn(&[Cell]) -> Vec<Cell>) -> Tensor {
    match over {
        Over::Whole => Tensor::of(elem, x.shape(), f(&x.cells)),
        Over::Cols => mapped(&x.transposed(), Over::Rows, elem, f).transposed(),
        Over::Rows => Tensor::of(
            elem,
            x.shape(),
            x.rows().iter().flat_map(|row| f(row)).collect(),
        ),
    }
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
