//! Scalars, vectors and matrices of cells.

use vcl_syntax::Elem;

use super::Cell;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub elem: Elem,
    /// In row-major order.
    pub cells: Vec<Cell>,
    rank: usize,
    /// 1 for the axes that the rank lacks.
    extents: [usize; 2],
    /// The axes along which it repeats to fit what it meets.
    pub repeats: [bool; 2],
}

impl Tensor {
    pub fn from_fn(elem: Elem, shape: &[usize], mut f: impl FnMut(usize, usize) -> Cell) -> Self {
        let [rows, cols] = [0, 1].map(|axis| shape.get(axis).copied().unwrap_or(1));
        Self {
            elem,
            cells: (0..rows * cols).map(|at| f(at / cols, at % cols)).collect(),
            rank: shape.len(),
            extents: [rows, cols],
            repeats: [shape.is_empty(); 2],
        }
    }

    pub fn shape(&self) -> &[usize] {
        &self.extents[..self.rank]
    }

    pub fn at(&self, i: usize, j: usize) -> Cell {
        let i = if self.repeats[0] { 0 } else { i };
        self.cells[i * self.extents[1] + if self.repeats[1] { 0 } else { j }]
    }

    pub fn rows(&self) -> Vec<Vec<Cell>> {
        let [rows, cols] = self.extents;
        (0..rows)
            .map(|i| self.cells[i * cols..][..cols].to_vec())
            .collect()
    }

    pub fn transposed(&self) -> Self {
        let [rows, cols] = self.extents;
        Self {
            repeats: [self.repeats[1], self.repeats[0]],
            ..Self::from_fn(self.elem, &[cols, rows], |i, j| self.at(j, i))
        }
    }

    /// Applies a function to the cells at each position.
    pub fn zip(elem: Elem, args: &[&Self], f: impl Fn(&[Cell]) -> Cell) -> Self {
        let fixing = |axis: usize| args.iter().find(|arg| !arg.repeats[axis]);
        let rank = args.iter().map(|arg| arg.rank).max().unwrap();
        let extents = [0, 1].map(|axis| fixing(axis).map_or(1, |arg| arg.extents[axis]));
        let mut cells = [Cell::Unknown; 3];
        let element = |i, j| {
            (0..args.len()).for_each(|k| cells[k] = args[k].at(i, j));
            f(&cells[..args.len()])
        };
        Self {
            repeats: [0, 1].map(|axis| fixing(axis).is_none()),
            ..Self::from_fn(elem, &extents[..rank], element)
        }
    }
}
