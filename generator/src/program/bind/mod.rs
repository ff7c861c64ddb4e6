//! Parsed statements and their operands to a [`Program`].
//!
//! Three passes run over the tree: element types, then shapes and views, then lowering to the
//! primitives of [`crate::program`]. None recurses.

mod affine;
mod check;
mod error;
mod frame;
mod given;
mod literal;
mod lower;
mod overlap;
mod product;
mod reduce;
mod select;
mod shapes;
mod sparse;
mod sparsity;
mod statement;
mod subscript;

use vcl_syntax::Tree;
use vcl_syntax::tree::Op;

use self::check::{Checked, check};
pub use self::error::{Error, ErrorKind};
pub use self::given::{Described, Entries, Index, MAX_ELEMENTS, Operand};
use crate::program::sparse::Pattern;
use crate::{Elem, Program, Shape};

/// Checks a tree against its operands, indices and types, each in the order of the tree's list.
pub fn bind(
    tree: &Tree,
    operands: &[Operand],
    indices: &[Index],
    types: &[Elem],
) -> Result<Program, Error> {
    let describe = |operand: &Operand| match *operand {
        Operand::View(view) => Described::Typed(view.elem, view.shape),
        Operand::Sparse(ref sparse) => {
            let entries = sparsity::entries_of(sparse, operands);
            Described::Sparse(sparse.values.elem, sparse.shape(), entries)
        }
        Operand::Number(elem) => Described::Typed(elem, Shape::Scalar),
    };
    let described: Vec<_> = operands.iter().map(describe).collect();
    check(tree, &described, indices, types)
        .and_then(|checked| statement::lower(tree, operands, indices, &checked))
        .map_err(|fault| fault.explain(tree, &described))
}

/// The type and shape of each operand, including those that are untyped or missing. A sparse one
/// also has a pattern, which bears the number in a [`Described::Sparse`].
pub fn infer(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
) -> Result<Vec<(Elem, Shape, Option<Pattern>)>, Error> {
    let checked = check(tree, operands, indices, &[]);
    let Checked { elems, shapes } = checked.map_err(|fault| fault.explain(tree, operands))?;
    let mut inferred = vec![(Elem::F32, Shape::Scalar, None); operands.len()];
    for (at, node) in tree.nodes.iter().enumerate() {
        if let Op::Operand(operand) = node.op {
            inferred[operand] = (elems[at], shapes.of_node[at], shapes.sparsity.patterns[at]);
        }
    }
    Ok(inferred)
}
