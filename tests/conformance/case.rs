//! Statements with their operands' values.

use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use vcl_generator::Shape;
use vcl_sparse::layout::{Format, Structure};
use vcl_syntax::{Elem, Origin, Tree};

use crate::plain::{Cell, Tensor};

/// What an operand is filled with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// Small multiples of a half. Their sums and products are exact, so a result is either
    /// right to the bit or wrong.
    Grid,
    /// Every bit of precision.
    Noise,
    /// A grid with a few infinities, NaNs and extreme integers.
    Wild,
}

#[derive(Clone)]
pub struct Operand {
    pub name: String,
    pub value: Tensor,
    pub column_major: bool,
    /// Whether it is a Rust number, and not in device memory.
    pub is_number: bool,
    /// If it is a sparse matrix, its pattern and any forced format. `value` is zero elsewhere.
    pub sparse: Option<(Arc<Structure>, Option<Format>)>,
}

impl Operand {
    pub fn filled(name: &str, elem: Elem, shape: &[usize], fill: Fill, rng: &mut Rng) -> Self {
        Self {
            name: name.into(),
            value: Tensor::from_fn(elem, shape, |_, _| draw(elem, fill, rng)),
            column_major: false,
            is_number: false,
            sparse: None,
        }
    }
}

fn draw(elem: Elem, fill: Fill, rng: &mut Rng) -> Cell {
    let wild = fill == Fill::Wild && rng.u8(..32) == 0;
    let cell = match (elem.is_float(), fill) {
        _ if elem == Elem::Bool => return Cell::mask(rng.bool()),
        (true, _) if wild => {
            let specials = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 6e4];
            Cell::real(specials[rng.usize(..specials.len())])
        }
        (true, Fill::Noise) => Cell::real(rng.f64() * 4.0 - 2.0),
        (true, _) => Cell::real(f64::from(rng.i8(-4..=4)) / 2.0),
        (false, _) if wild => {
            Cell::Int((1 << (elem.bytes() * 8 - rng.usize(..2))) - rng.i128(0..2))
        }
        (false, Fill::Noise) => Cell::Int(rng.i64(..).into()),
        (false, _) => Cell::Int(rng.i128(-6..=6) + if elem.is_signed() { 0 } else { 6 }),
    };
    cell.stored(elem)
}

#[derive(Clone)]
pub struct Case {
    pub text: String,
    pub operands: Vec<Operand>,
}

impl Case {
    /// `operands` is a list of `NAME:SHAPE`, each perhaps followed by `:col` and by `:TYPE` if
    /// that is not `elem`. A shape is `number`, `scalar`, or extents such as `2x3`.
    pub fn new(text: &str, elem: Elem, operands: &str) -> Self {
        Self::filled(text, elem, operands, Fill::Grid)
    }

    pub fn filled(text: &str, elem: Elem, operands: &str, fill: Fill) -> Self {
        let mut rng = Rng::with_seed(text.len() as u64);
        let operand = |spec: &str| {
            let parts: Vec<_> = spec.split(':').collect();
            let shape: Vec<_> = parts[1].split('x').flat_map(str::parse).collect();
            let elem = parts[2..]
                .iter()
                .find_map(|&part| Elem::from_name(part).or((part == "bool").then_some(Elem::Bool)))
                .unwrap_or(elem);
            let mut operand = Operand {
                column_major: parts[2..].contains(&"col"),
                is_number: parts[1] == "number",
                ..Operand::filled(parts[0], elem, &shape, fill, &mut rng)
            };
            // A factor of 0 would hide all that it multiplies.
            if shape.is_empty() && operand.value.cells[0].is_zero() {
                operand.value.cells[0] = Cell::Int(3).stored(elem);
            }
            operand
        };
        Self {
            text: text.into(),
            operands: operands.split_whitespace().map(operand).collect(),
        }
    }

    /// Gives an operand the elements of a function of their row-major position.
    pub fn with(mut self, name: &str, element: impl Fn(usize) -> Cell) -> Self {
        let operand = self.operands.iter_mut().find(|it| it.name == name);
        let value = &mut operand.unwrap().value;
        for (at, cell) in value.cells.iter_mut().enumerate() {
            *cell = element(at).stored(value.elem);
        }
        self
    }

    pub fn tree(&self) -> Tree {
        let names: Vec<_> = self.operands.iter().map(|it| it.name.as_str()).collect();
        let parsed = vcl_syntax::parse_with_data(&self.text, Origin::Text, &names);
        parsed.unwrap_or_else(|error| panic!("{error}\n{self}"))
    }

    pub fn operand(&self, name: &str) -> &Operand {
        let found = self.operands.iter().find(|operand| operand.name == name);
        found.unwrap_or_else(|| panic!("no operand `{name}` in {self}"))
    }
}

impl fmt::Display for Case {
    /// As arguments of `vcl run`, though with other noise.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", self.text)?;
        self.operands.iter().try_for_each(|operand| {
            let (name, value) = (&operand.name, &operand.value);
            let layout = match &operand.sparse {
                Some((structure, format)) => format!(":sparse ({structure:?}, {format:?})"),
                None if operand.column_major => ":col".into(),
                None => String::new(),
            };
            match value.shape() {
                [] if value.elem == Elem::Bool => {
                    write!(f, " {name}={}", !value.cells[0].is_zero())
                }
                [] => write!(f, " {name}={}{}", value.cells[0], value.elem),
                shape => write!(f, " {name}={}:{}{layout}", value.elem, Shape::of(shape)),
            }
        })
    }
}
