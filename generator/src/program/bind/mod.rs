//! Parsed statements and their operands to a [`Program`].
//!
//! Three passes run over the tree: element types, then shapes and views, then lowering to the
//! primitives of [`crate::program`]. None recurses. Between the first two, loops whose trips differ
//! in size are unrolled.

mod affine;
mod check;
mod concat;
mod error;
mod extents;
mod factoring;
mod frame;
mod given;
mod literal;
mod lower;
mod order;
mod overlap;
mod product;
mod random;
mod reduce;
mod select;
mod shapes;
mod sparse;
mod sparsity;
mod statement;
mod subscript;
mod target;
mod unroll;
mod words;

use vcl_syntax::Tree;
use vcl_syntax::tree::Op;

use self::check::check;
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
    let checked = check(tree, &described, indices, types)?;
    statement::lower(operands, &checked).map_err(|fault| fault.explain(&checked.tree, &described))
}

/// The type and shape of each operand, including those that are untyped or missing. A sparse one
/// also has a pattern, which bears the number in a [`Described::Sparse`].
pub fn infer(
    tree: &Tree,
    operands: &[Described],
    indices: &[Index],
) -> Result<Vec<(Elem, Shape, Option<Pattern>)>, Error> {
    let checked = check(tree, operands, indices, &[])?;
    // An operand that only a loop with no trips mentions keeps what is known of it.
    let known = |operand: &Described| match *operand {
        Described::Typed(elem, shape) => (elem, shape, None),
        Described::Sparse(elem, shape, Entries { matrix, .. }) => (
            elem,
            shape,
            Some(Pattern {
                matrix,
                transposed: false,
            }),
        ),
        Described::Untyped { shape, .. } => (Elem::F32, shape, None),
        Described::Missing => (Elem::F32, Shape::Scalar, None),
    };
    let mut inferred: Vec<_> = operands.iter().map(known).collect();
    let (elems, shapes) = (&checked.elems, &checked.shapes);
    for (at, node) in checked.tree.nodes.iter().enumerate() {
        if let Op::Operand(operand) = node.op {
            inferred[operand] = (elems[at], shapes.of_node[at], shapes.sparsity.patterns[at]);
        }
    }
    Ok(inferred)
}
