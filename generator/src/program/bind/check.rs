//! Finds the element type and the shape of every node.

use std::borrow::Cow;

use vcl_syntax::Tree;
use vcl_syntax::types::{self, Class, Inferred};

use super::error::{Error, ErrorKind, Fault};
use super::given::{Described, Index};
use super::shapes::{self, Shapes};
use super::unroll::unroll;
use crate::Elem;

/// What the checking passes found for each node.
pub(super) struct Checked<'a> {
    /// With no counter in any bound.
    pub tree: Cow<'a, Tree>,
    pub indices: Cow<'a, [Index]>,
    pub elems: Vec<Elem>,
    pub shapes: Shapes,
}

pub(super) fn check<'a>(
    tree: &'a Tree,
    operands: &[Described],
    indices: &'a [Index],
    types: &[Elem],
) -> Result<Checked<'a>, Error> {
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
    let mut elems: Vec<_> = types::infer(tree, &classes, &types)
        .map_err(|mismatch| {
            let fault = Fault::new(ErrorKind::Type, mismatch.span, mismatch.message);
            fault.within(mismatch.statement).explain(tree, operands)
        })?
        .into_iter()
        .map(|inferred| match inferred {
            Inferred::Known(elem) | Inferred::Default(elem) => elem,
            Inferred::Open => Elem::F32,
            Inferred::OpenInteger => Elem::I64,
        })
        .collect();
    let (mut tree, mut indices) = (Cow::Borrowed(tree), Cow::Borrowed(indices));
    if tree.loops.iter().any(|head| head.resizes) {
        let unrolled = unroll(&tree, &indices).map_err(|fault| fault.explain(&tree, operands))?;
        elems = unrolled.origins.iter().map(|id| elems[id.0]).collect();
        (tree, indices) = (Cow::Owned(unrolled.tree), Cow::Owned(unrolled.indices));
    }
    let shapes = shapes::infer(&tree, operands, &indices, &elems);
    Ok(Checked {
        shapes: shapes.map_err(|fault| fault.explain(&tree, operands))?,
        tree,
        indices,
        elems,
    })
}
