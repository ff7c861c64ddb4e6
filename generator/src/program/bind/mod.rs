//! Parsed statements and their operands to a [`Program`].
//!
//! Three passes run over the tree: element types, then shapes and views, then lowering to the
//! primitives of [`crate::program`]. None recurses.

mod affine;
mod error;
mod frame;
mod literal;
mod lower;
mod overlap;
mod product;
mod reduce;
mod select;
mod shapes;
mod statement;
mod subscript;

use vcl_syntax::Tree;
use vcl_syntax::tree::Op;
use vcl_syntax::types::{self, Class, Inferred};

use self::error::Fault;
pub use self::error::{Error, ErrorKind};
use self::shapes::Shapes;
use crate::{Elem, Program, Shape, View};

/// The most elements in any value, stored or not.
pub const MAX_ELEMENTS: u64 = 1 << 48;

/// What one of [`Tree::operands`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Device memory.
    View(View),
    /// A Rust number. The `n`th of these is [`crate::program::number::Input::Given`]`(n)`.
    Number(Elem),
}

/// What one of [`Tree::indices`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// An integer.
    At(i128),
    /// A Rust range, made half-open.
    Range {
        /// The first index.
        start: i128,
        /// One past the last index; the axis's extent if absent.
        end: Option<i128>,
    },
    /// Integers on the device: the operand at this position, which is after the tree's own.
    Data(usize),
}

/// What is known of an operand that has not been made yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Described {
    /// Everything.
    Typed(Elem, Shape),
    /// Numbers that take the type that their use demands, else `f32`.
    Untyped {
        /// The rank and extents.
        shape: Shape,
        /// Whether only a float can hold them.
        fractional: bool,
    },
    /// Nothing: it is to be created by its first assignment.
    Missing,
}

/// Checks a tree against its operands, indices and types, each in the order of the tree's list.
pub fn bind(
    tree: &Tree,
    operands: &[Operand],
    indices: &[Index],
    types: &[Elem],
) -> Result<Program, Error> {
    let describe = |operand: &Operand| match *operand {
        Operand::View(view) => Described::Typed(view.elem, view.shape),
        Operand::Number(elem) => Described::Typed(elem, Shape::Scalar),
    };
    let described: Vec<_> = operands.iter().map(describe).collect();
    check(tree, &described, indices, types)
        .and_then(|checked| statement::lower(tree, operands, indices, &checked))
        .map_err(|fault| fault.explain(tree, &described))
}

/// The type and shape of each operand, including those that are untyped or missing.
pub fn infer(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
) -> Result<Vec<(Elem, Shape)>, Error> {
    let checked = check(tree, operands, indices, &[]);
    let Checked { elems, shapes } = checked.map_err(|fault| fault.explain(tree, operands))?;
    let mut inferred = vec![(Elem::F32, Shape::Scalar); operands.len()];
    for (at, node) in tree.nodes.iter().enumerate() {
        if let Op::Operand(operand) = node.op {
            inferred[operand] = (elems[at], shapes.of_node[at]);
        }
    }
    Ok(inferred)
}

/// What the checking passes found for each node.
struct Checked {
    elems: Vec<Elem>,
    shapes: Shapes,
}

fn check(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
    types: &[Elem],
) -> Result<Checked, Fault> {
    let data = indices.iter().filter(|it| matches!(it, Index::Data(_)));
    assert_eq!(
        [operands.len() - data.count(), indices.len(), types.len()],
        [tree.operands.len(), tree.indices.len(), tree.types.len()],
        "one value for each of the tree's operands, indices and types"
    );
    let class = |operand: &Described| match *operand {
        Described::Typed(elem, _) => Class::Exactly(elem),
        Described::Untyped { fractional, .. } if fractional => Class::Float,
        Described::Untyped { .. } | Described::Missing => Class::Any,
    };
    let classes: Vec<_> = operands.iter().map(class).collect();
    let types: Vec<_> = types.iter().copied().map(Class::Exactly).collect();
    let elems = types::infer(tree, &classes, &types)
        .map_err(|mismatch| Fault::new(ErrorKind::Type, mismatch.span, mismatch.message))?
        .into_iter()
        .map(|inferred| match inferred {
            Inferred::Known(elem) | Inferred::Default(elem) => elem,
            Inferred::Open => Elem::F32,
            Inferred::OpenInteger => Elem::I64,
        })
        .collect();
    let shapes = shapes::infer(tree, operands, indices)?;
    Ok(Checked { elems, shapes })
}
