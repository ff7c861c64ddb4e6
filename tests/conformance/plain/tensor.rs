//! Values of any rank, as cells.

use vcl_syntax::Elem;

use super::Cell;

#[derive(Clone, Debug)]
pub struct Tensor {
    pub elem: Elem,
    /// In row-major order.
    pub cells: Vec<Cell>,
    extents: Vec<usize>,
    /// The axes along which it repeats to fit what it meets. It has one element along each.
    pub repeats: Vec<bool>,
}

impl Tensor {
    /// `f` takes a row and a column. A vector is a column, and a tensor's rows are its leading axes.
    pub fn from_fn(elem: Elem, shape: &[usize], mut f: impl FnMut(usize, usize) -> Cell) -> Self {
        let cols = if shape.len() > 1 {
            shape[shape.len() - 1]
        } else {
            1
        };
        let cells = (0..shape.iter().product()).map(|at| f(at / cols, at % cols));
        Self::of(elem, shape, cells.collect())
    }

    pub fn of(elem: Elem, shape: &[usize], cells: Vec<Cell>) -> Self {
        assert_eq!(cells.len(), shape.iter().product::<usize>());
        Self {
            elem,
            cells,
            extents: shape.to_vec(),
            repeats: vec![false; shape.len()],
        }
    }

    /// `f` takes an index for each axis.
    pub fn from_index(elem: Elem, shape: &[usize], mut f: impl FnMut(&[usize]) -> Cell) -> Self {
        let (mut index, mut cells) = (vec![0; shape.len()], Vec::new());
        for _ in 0..shape.iter().product() {
            cells.push(f(&index));
            for (at, &extent) in index.iter_mut().zip(shape).rev() {
                *at = (*at + 1) % extent;
                if *at > 0 {
                    break;
                }
            }
        }
        Self::of(elem, shape, cells)
    }

    pub fn shape(&self) -> &[usize] {
        &self.extents
    }

    /// A scalar takes any index.
    pub fn get(&self, index: &[usize]) -> Cell {
        let axes = self.extents.iter().zip(&self.repeats).zip(index);
        let step = |position, ((extent, &repeats), at): ((&usize, &bool), &usize)| {
            position * extent + if repeats { 0 } else { *at }
        };
        self.cells[axes.fold(0, step)]
    }

    pub fn at(&self, i: usize, j: usize) -> Cell {
        self.get(&[i, j])
    }

    /// The lines along its last axis.
    pub fn rows(&self) -> Vec<Vec<Cell>> {
        let (&cols, leading) = self.extents.split_last().unwrap();
        (0..leading.iter().product())
            .map(|i: usize| self.cells[i * cols..][..cols].to_vec())
            .collect()
    }

    /// Its axis `order[n]` becomes the axis `n`.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let (shape, mut old) = (
            Vec::from_iter(order.iter().map(|&axis| self.extents[axis])),
            order.to_vec(),
        );
        let element = |index: &[usize]| {
            (0..order.len()).for_each(|axis| old[order[axis]] = index[axis]);
            self.get(&old)
        };
        Self {
            repeats: order.iter().map(|&axis| self.repeats[axis]).collect(),
            ..Self::from_index(self.elem, &shape, element)
        }
    }

    pub fn transposed(&self) -> Self {
        let rank = self.extents.len();
        self.permuted(&Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2])))
    }

    /// The same, repeated along a new last axis.
    pub fn repeated(&self) -> Self {
        let mut repeated = self.clone();
        repeated.extents.push(1);
        repeated.repeats.push(true);
        repeated
    }

    /// Applies a function to the cells at each position.
    pub fn zip(elem: Elem, args: &[&Self], f: impl Fn(&[Cell]) -> Cell) -> Self {
        let fixing = |axis: usize| {
            args.iter()
                .find(|arg| arg.repeats.get(axis) == Some(&false))
        };
        let axes = 0..args.iter().map(|arg| arg.extents.len()).max().unwrap();
        let shape = Vec::from_iter(
            axes.clone()
                .map(|axis| fixing(axis).map_or(1, |arg| arg.extents[axis])),
        );
        let mut cells = [Cell::Unknown; 3];
        let element = |index: &[usize]| {
            (0..args.len()).for_each(|k| cells[k] = args[k].get(index));
            f(&cells[..args.len()])
        };
        Self {
            repeats: axes.map(|axis| fixing(axis).is_none()).collect(),
            ..Self::from_index(elem, &shape, element)
        }
    }
}
