//! A product with exact control of its layout, its operands' contents, and what it must leave.

use std::sync::Arc;

use vcl::{bf16, f16};
use vcl_generator::plan::nest::{Array, ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
use vcl_generator::{Binary, Elem, Nest, Storage};
use vcl_runtime::{Buffer, Device, Launches, Module};

/// What fills the gaps around and between an array's lines. It is NaN in every float type.
const POISON: u8 = 0xff;

const A: usize = 0;
const B: usize = 1;
const C: usize = 2;
const BIAS: usize = 3;
const T: usize = 4;
const V: usize = 5;
const D: usize = 6;

/// What a kernel must know of a product.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub elem: Elem,
    /// Whether each factor is column-major.
    pub transposed: [bool; 2],
    /// Every array's offset, and the gap between its lines.
    pub margin: usize,
    /// With `P = A * B`, whether it is `C = (P + C + as_rows(bias)) .* T.t(); D = P - as_cols(v)`
    /// for a `D` of every other column, or else `C = P`.
    pub fused: bool,
}

impl Form {
    /// The nest for these rows, columns and depth.
    pub fn nest(self, [rows, cols, depth]: [usize; 3]) -> Nest {
        let matrix = |rows: usize, cols: usize, transposed| match transposed {
            true => (Level::Cell, Some(Axis::Row), [1, rows + self.margin]),
            false => (Level::Cell, Some(Axis::Col), [cols + self.margin, 1]),
        };
        let layouts = [
            ("A", matrix(rows, depth, self.transposed[0])),
            ("B", matrix(depth, cols, self.transposed[1])),
            ("C", matrix(rows, cols, false)),
            ("bias", (Level::Col, Some(Axis::Col), [0, 1])),
            ("T", matrix(rows, cols, true)),
            ("v", (Level::Row, Some(Axis::Row), [1, 0])),
            ("D", (Level::Cell, None, [2 * cols + self.margin, 2])),
        ];
        let (mut body, mut arrays) = (Body::default(), Vec::new());
        let count = 1 + if self.fused { D } else { C };
        for (name, (level, unit, strides)) in layouts.into_iter().take(count) {
            let elem = self.elem;
            body.arrays.push(ArrayType { elem, level, unit });
            arrays.push(Array {
                storage: Storage::Operand(arrays.len()),
                offset: self.margin,
                strides,
                batch_strides: Vec::new(),
                indexed: Vec::new(),
                name: name.into(),
            });
        }
        Nest {
            pattern: None,
            body: self.with_values(body).validate().unwrap(),
            batch: Vec::new(),
            rows,
            cols,
            depth,
            arrays,
            inputs: Vec::new(),
            statements: Vec::new(),
            suspects: Vec::new(),
        }
    }

    fn with_values(self, body: Body) -> Body {
        let (elem, mut values) = (self.elem.compute(), Vec::new());
        let mut push = |op| {
            let level = match op {
                Op::Load(array) => body.arrays[array].level,
                _ => Level::Cell,
            };
            values.push(Value { op, elem, level });
            ValueId(values.len() - 1)
        };
        let product = push(Op::Product { a: A, b: B });
        let stores = if self.fused {
            let [c, bias, t, v] = [C, BIAS, T, V].map(|array| push(Op::Load(array)));
            let sum = push(Op::Binary(Binary::Add, product, c));
            let sum = push(Op::Binary(Binary::Add, sum, bias));
            let scaled = push(Op::Binary(Binary::Mul, sum, t));
            vec![(C, scaled), (D, push(Op::Binary(Binary::Sub, product, v)))]
        } else {
            vec![(C, product)]
        };
        let store = |(array, value)| Store {
            array,
            value,
            offset: None,
            guard: None,
        };
        Body {
            rank: 2,
            values,
            stores: stores.into_iter().map(store).collect(),
            ..body
        }
    }
}

/// An array's storage on the host.
#[derive(Clone, PartialEq)]
struct Contents {
    elem: Elem,
    place: Array,
    bytes: Vec<u8>,
}

impl Contents {
    /// Floats in (-1, 1) that use every bit, or integers of the whole range, amid poison.
    fn noise(nest: &Nest, array: usize) -> Self {
        let (elem, place) = (nest.body.arrays[array].elem, nest.arrays[array].clone());
        let [rows, cols] = nest.extents_of(array);
        let span = |extent: usize, axis: usize| extent.saturating_sub(1) * place.strides[axis];
        let len = place.offset + span(rows, 0) + span(cols, 1) + 1;
        let bytes = vec![POISON; len * elem.bytes()];
        let mut contents = Self { elem, place, bytes };
        let mut random = fastrand::Rng::with_seed(array as u64);
        for cell in 0..rows * cols {
            let value = 2.0 * random.f64() - 1.0;
            let bits = match elem {
                Elem::F16 => f16::from_f64(value).to_bits().into(),
                Elem::Bf16 => bf16::from_f64(value).to_bits().into(),
                Elem::F32 => (value as f32).to_bits().into(),
                Elem::F64 => value.to_bits(),
                _ => random.u64(..),
            };
            contents.set(cell / cols, cell % cols, bits);
        }
        contents
    }

    fn range(&self, row: usize, col: usize) -> std::ops::Range<usize> {
        let Array {
            offset, strides, ..
        } = self.place;
        let start = (offset + row * strides[0] + col * strides[1]) * self.elem.bytes();
        start..start + self.elem.bytes()
    }

    fn set(&mut self, row: usize, col: usize, bits: u64) {
        let range = self.range(row, col);
        self.bytes[range].copy_from_slice(&bits.to_le_bytes()[..self.elem.bytes()]);
    }

    fn bits(&self, row: usize, col: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..self.elem.bytes()].copy_from_slice(&self.bytes[self.range(row, col)]);
        u64::from_le_bytes(bytes)
    }

    fn float(&self, row: usize, col: usize) -> f64 {
        let bits = self.bits(row, col);
        match self.elem {
            Elem::F16 => f16::from_bits(bits as u16).to_f64(),
            Elem::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Elem::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

/// What one cell of a stored array must hold.
#[derive(Clone, Copy, Debug)]
enum Expected {
    Bits(u64),
    Near { value: f64, bound: f64 },
}

/// The greatest relative error of rounding to a float type.
fn unit_roundoff(elem: Elem) -> f64 {
    match elem {
        Elem::F16 => 2f64.powi(-11),
        Elem::Bf16 => 2f64.powi(-8),
        Elem::F32 => 2f64.powi(-24),
        _ => 2f64.powi(-53),
    }
}

/// One product with its operands and its reference result.
pub struct Case {
    pub nest: Nest,
    before: Vec<Contents>,
    /// For each cell, what each store must leave there.
    expected: Vec<Vec<Expected>>,
}

impl Case {
    /// Only `tf32` lets the factors be rounded: the bounds are otherwise far too tight for it.
    pub fn new(form: Form, extents: [usize; 3], tf32: bool) -> Self {
        let nest = form.nest(extents);
        let noise = |array| Contents::noise(&nest, array);
        let before: Vec<_> = (0..nest.arrays.len()).map(noise).collect();
        let expected = if form.elem.is_float() {
            expect_floats(form, &nest, &before, tf32)
        } else {
            expect_integers(&nest, &before)
        };
        Self {
            nest,
            before,
            expected,
        }
    }

    /// Runs a module on the operands, and compares every byte that it may have written.
    pub fn check(&self, device: &Device, module: &Arc<Module>) -> Result<(), String> {
        let after = self
            .run(device, module)
            .map_err(|error| error.to_string())?;
        let mut allowed = self.before.clone();
        for (cell, expected) in self.expected.iter().enumerate() {
            let (row, col) = (cell / self.nest.cols, cell % self.nest.cols);
            for (Store { array, .. }, expected) in self.nest.body.stores.iter().zip(expected) {
                let found = &after[*array];
                let right = match *expected {
                    Expected::Bits(bits) => found.bits(row, col) == bits,
                    Expected::Near { value, bound } => {
                        (found.float(row, col) - value).abs() <= bound
                    }
                };
                if !right {
                    let (name, value) = (&found.place.name, found.float(row, col));
                    return Err(format!("{name}[{row}, {col}] is {value}, not {expected:?}"));
                }
                allowed[*array].set(row, col, found.bits(row, col));
            }
        }
        if after != allowed {
            return Err("memory outside the result was written".to_owned());
        }
        Ok(())
    }

    fn run(&self, device: &Device, module: &Arc<Module>) -> vcl_runtime::Result<Vec<Contents>> {
        let mut buffers = Vec::<Buffer>::new();
        for contents in &self.before {
            buffers.push(device.alloc(contents.bytes.len())?);
            buffers[buffers.len() - 1].write(0, &contents.bytes)?;
        }
        let mut launches = Launches::new(device, &[]);
        // SAFETY: a template built the module for this nest, whose arrays are apart.
        unsafe { launches.push(module, &self.nest) }?;
        let buffer = |storage| match storage {
            Storage::Operand(array) => &buffers[array],
            _ => unreachable!("every array is an operand"),
        };
        // SAFETY: each array has a buffer of its own.
        unsafe { launches.enqueue(buffer, &[]) }?;
        let mut after = self.before.clone();
        for (contents, buffer) in after.iter_mut().zip(&buffers) {
            buffer.read(0, &mut contents.bytes)?;
        }
        Ok(after)
    }
}

/// The left factor's rows and the right factor's columns.
fn lines<X>(nest: &Nest, read: impl Fn(usize, usize, usize) -> X) -> [Vec<Vec<X>>; 2] {
    let depth = || 0..nest.depth;
    let row = |row| depth().map(|at| read(A, row, at)).collect();
    let col = |col| depth().map(|at| read(B, at, col)).collect();
    [
        (0..nest.rows).map(row).collect(),
        (0..nest.cols).map(col).collect(),
    ]
}

fn expect_integers(nest: &Nest, before: &[Contents]) -> Vec<Vec<Expected>> {
    let [rows, cols] = lines(nest, |array, i, j| before[array].bits(i, j));
    let mask = u64::MAX >> (64 - 8 * before[C].elem.bytes());
    let cell = |cell: usize| {
        let terms = rows[cell / nest.cols].iter().zip(&cols[cell % nest.cols]);
        let sum = terms.fold(0, |sum: u64, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)));
        vec![Expected::Bits(sum & mask)]
    };
    (0..nest.rows * nest.cols).map(cell).collect()
}

fn expect_floats(form: Form, nest: &Nest, before: &[Contents], tf32: bool) -> Vec<Vec<Expected>> {
    let [rows, cols] = lines(nest, |array, i, j| before[array].float(i, j));
    let summing = 16.0 * unit_roundoff(form.elem.compute());
    let rounding = if tf32 { 2f64.powi(-10) } else { 0.0 };
    let cell = |cell: usize| {
        let (row, col) = (cell / nest.cols, cell % nest.cols);
        let (mut product, mut magnitude) = (0.0, 0.0);
        for (a, b) in rows[row].iter().zip(&cols[col]) {
            product += a * b;
            magnitude += (a * b).abs();
        }
        let error = (summing + rounding) * magnitude + summing;
        let near = |value: f64| Expected::Near {
            value,
            bound: error + (value.abs() + error) * unit_roundoff(form.elem),
        };
        if !form.fused {
            return vec![near(product)];
        }
        let [c, bias, t, v] = [C, BIAS, T, V].map(|array| before[array].float(row, col));
        vec![near((product + c + bias) * t), near(product - v)]
    };
    (0..nest.rows * nest.cols).map(cell).collect()
}
