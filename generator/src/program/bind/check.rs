//! Finds the element type and the shape of every node.

use vcl_syntax::Tree;
use vcl_syntax::types::{self, Class, Inferred};

use super::error::{ErrorKind, Fault};
use super::given::{Described, Index};
use super::shapes::{self, Shapes};
use crate::Elem;

/// What the checking passes found for each node.
pub(super) struct Checked {
    pub elems: Vec<Elem>,
    pub shapes: Shapes,
}

pub(super) fn check(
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
        Described::Typed(elem, _) | Described::Sparse(elem, ..) => Class::Exactly(elem),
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
