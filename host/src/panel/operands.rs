//! Where a panel reads and writes. The work before it and the work after it run as nests of their own,
//! a member at a time and through scratch, unless they only read or write memory.

use smallvec::SmallVec;
use vcl_generator::plan::nest::{Array, ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
use vcl_generator::program::panel::Method;
use vcl_generator::{Nest, Number, Storage};

/// Strided elements.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    start: *mut u8,
    strides: [usize; 2],
}

// SAFETY: it is only an address, and each task writes elements of its own.
unsafe impl Sync for Grid {}

impl Grid {
    pub fn transposed(mut self) -> Self {
        self.strides.reverse();
        self
    }

    pub fn at<T>(self, row: usize, col: usize) -> *mut T {
        self.start
            .cast::<T>()
            .wrapping_add(row * self.strides[0] + col * self.strides[1])
    }
}

/// One thread's room for the arrays that the nest does not have.
pub(super) struct Scratch(Vec<Vec<u64>>);

pub(super) struct Operands<'a> {
    nest: &'a Nest,
    /// The nest's arrays for one member, and then those in scratch.
    arrays: Vec<(ArrayType, Array)>,
    /// The array of the matrix, and of any right sides.
    given: Vec<usize>,
    results: Vec<(Method, usize)>,
    before: Vec<Nest>,
    after: Vec<Nest>,
}

impl<'a> Operands<'a> {
    pub fn of(nest: &'a Nest) -> Self {
        let (body, (panel, _)) = (&nest.body, nest.body.panel().expect("it has one"));
        let alone = |array: &Array| Array {
            batch_strides: Vec::new(),
            ..array.clone()
        };
        let arrays = body
            .arrays
            .iter()
            .copied()
            .zip(nest.arrays.iter().map(alone))
            .collect();
        let mut operands = Self {
            nest,
            arrays,
            given: Vec::new(),
            results: Vec::new(),
            before: Vec::new(),
            after: Vec::new(),
        };
        let is_plain = |array: usize| !body.arrays[array].elem.is_half();
        let right_rows = if panel.method.is_least_squares() {
            nest.depth
        } else {
            nest.rows
        };
        for (value, [rows, cols]) in [panel.matrix].into_iter().chain(panel.right).zip([
            [nest.rows, super::matrix_cols(nest, panel.method)],
            [right_rows, nest.cols],
        ]) {
            let array = match body[value].op {
                Op::Load(array) if is_plain(array) => array,
                _ => {
                    let array = operands.add_scratch(value, Level::Cell, cols);
                    let store = Store {
                        array,
                        value,
                        offset: None,
                        guard: None,
                    };
                    operands.before.push(operands.part(
                        body.values.clone(),
                        vec![store],
                        [rows, cols],
                    ));
                    array
                }
            };
            operands.given.push(array);
        }
        let direct = |store: &Store| match body[store.value].op {
            Op::Panel(part, _) if is_plain(store.array) => Some((part.method, store.array)),
            _ => None,
        };
        let is_alone = body.stores.len() == body.panel_parts().count();
        match body.stores.iter().map(direct).collect() {
            Some(results) if is_alone => operands.results = results,
            _ => {
                let mut values = body.values.clone();
                for (id, method) in body.panel_parts() {
                    let array = operands.add_scratch(id, body[id].level, nest.cols);
                    values[id.0].op = Op::Load(array);
                    operands.results.push((method, array));
                }
                let (square, whole): (Vec<_>, Vec<_>) = body
                    .stores
                    .iter()
                    .partition(|store| body.is_of_square_factor(store.array));
                for (stores, sides) in [(whole, [nest.rows, nest.cols]), (square, [nest.depth; 2])]
                {
                    if !stores.is_empty() {
                        operands
                            .after
                            .push(operands.part(values.clone(), stores, sides));
                    }
                }
            }
        }
        operands
    }

    fn add_scratch(&mut self, value: ValueId, level: Level, cols: usize) -> usize {
        let (unit, strides) = match level {
            Level::Cell => (Some(Axis::Col), [cols, 1]),
            Level::Row => (Some(Axis::Row), [1, 0]),
            _ => (None, [0, 0]),
        };
        let array = Array {
            storage: Storage::Temporary(usize::MAX),
            offset: 0,
            strides,
            batch_strides: Vec::new(),
            indexed: Vec::new(),
            name: "scratch".into(),
        };
        self.arrays.push((
            ArrayType {
                elem: self.nest.body[value].elem,
                level,
                unit,
            },
            array,
        ));
        self.arrays.len() - 1
    }

    /// The element-wise nest of some stores, for one member. Values that they do not need become zeros.
    fn part(&self, values: Vec<Value>, stores: Vec<Store>, [rows, cols]: [usize; 2]) -> Nest {
        let (types, arrays) = self.arrays.iter().cloned().unzip();
        let mut body = Body {
            rank: 2,
            arrays: types,
            values,
            stores,
            ..Body::default()
        };
        let needed = body.sources(body.roots());
        for (value, _) in body
            .values
            .iter_mut()
            .zip(needed)
            .filter(|(_, needed)| !needed)
        {
            (value.op, value.level) = (
                Op::Constant(Number::from_f64(value.elem, 0.0)),
                Level::Uniform,
            );
        }
        let body = body.validate().expect("it is element-wise work");
        Nest {
            body,
            arrays,
            batch: Vec::new(),
            rows,
            cols,
            depth: 1,
            ..self.nest.clone()
        }
    }

    pub fn scratch(&self) -> Scratch {
        let own = &self.arrays[self.nest.arrays.len()..];
        Scratch(
            own.iter()
                .map(|(_, array)| {
                    vec![0; (self.nest.rows.max(self.nest.depth) * array.strides[0]).max(1)]
                })
                .collect(),
        )
    }

    /// Runs one member's work before a panel, then `panel` on its operands and results, and then the work after it.
    pub fn around<R>(
        &self,
        scratch: &mut Scratch,
        starts: &[*mut u8],
        member: usize,
        run: impl Fn(&Nest, &[*mut u8]),
        panel: impl FnOnce(&[Grid], &[(Method, Grid)]) -> R,
    ) -> R {
        let moved = |(index, start): (usize, &*mut u8)| {
            start.wrapping_add(
                self.nest.member_offset(index, member) * self.arrays[index].0.elem.bytes(),
            )
        };
        let own = scratch.0.iter_mut().map(|words| words.as_mut_ptr().cast());
        let starts: SmallVec<[_; 16]> = starts.iter().enumerate().map(moved).chain(own).collect();
        let grid = |index: usize| {
            let (ty, array) = &self.arrays[index];
            Grid {
                start: starts[index].wrapping_add(array.offset * ty.elem.bytes()),
                strides: array.strides,
            }
        };
        self.before
            .iter()
            .for_each(|nest| run(nest, &starts[..nest.arrays.len()]));
        let given: SmallVec<[_; 2]> = self.given.iter().map(|&array| grid(array)).collect();
        let results: SmallVec<[_; 4]> = self
            .results
            .iter()
            .map(|&(method, array)| (method, grid(array)))
            .collect();
        let outcome = panel(&given, &results);
        self.after.iter().for_each(|nest| run(nest, &starts));
        outcome
    }
}
