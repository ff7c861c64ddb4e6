//! One `let` for each node, whose type is the node's rank and element type.
//!
//! Nested types would overflow rustc's recursion limit at a few hundred terms; these are flat.
//! rustc blames a method's receiver, so every receiver starts and ends with the user's span.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use vcl_syntax::rank::Rule;
use vcl_syntax::sparse::takes_sparse;
use vcl_syntax::tree::{Action, Factoring, Node, NodeId, Op, Over, Pick, Selector, Type};
use vcl_syntax::types::{Class, Inferred, Signature};
use vcl_syntax::{Elem, Tree};

use crate::source::Source;

pub(crate) struct Witnesses<'a> {
    source: &'a Source,
    tree: &'a Tree,
    inferred: &'a [Inferred],
}

/// A variable that the user's code cannot see.
pub(crate) fn local(stem: &str, number: usize) -> Ident {
    Ident::new(&format!("_{stem}{number}"), Span::mixed_site())
}

fn witness(id: NodeId) -> Ident {
    local("node", id.0)
}

/// A witness, placed at the token to blame.
fn blame(witness: impl ToTokens, span: Span) -> TokenStream {
    quote_spanned!(span=> ::core::convert::identity(#witness))
}

fn elem_type(elem: Elem) -> TokenStream {
    let name = Ident::new(elem.name(), Span::call_site());
    if elem.is_half() {
        return quote!(::vcl::__private::#name);
    }
    quote!(::core::primitive::#name)
}

impl<'a> Witnesses<'a> {
    pub fn new(source: &'a Source, tree: &'a Tree, inferred: &'a [Inferred]) -> Self {
        Self {
            source,
            tree,
            inferred,
        }
    }

    /// The statements that check the program, and the witness of each closing expression.
    pub fn program(&self) -> (TokenStream, Vec<TokenStream>) {
        let mut checks = Vec::new();
        let mut returned = Vec::new();
        for statement in &self.tree.statements {
            for id in statement.node_ids() {
                let (name, value) = (witness(id), self.node(id));
                checks.push(quote!(let #name = #value;));
            }
            let span = self.source.ends(statement.span)[0];
            let check = |method, a, b| {
                let (a, b) = (blame(witness(a), span), witness(b));
                let method = Ident::new(method, span);
                quote_spanned!(span=> #a.and(#b).#method();)
            };
            match statement.action {
                Action::Assign { target, value } => checks.push(check("assign", target, value)),
                Action::Swap(a, b) => checks.push(check("swap", a, b)),
                Action::Close(value) => {
                    let value = blame(witness(value), span);
                    returned.push(quote_spanned!(span=> #value.stored()));
                }
                Action::Break(mask) => {
                    let mask = blame(witness(mask), span);
                    checks.push(quote_spanned!(span=> #mask.mask().scalar();));
                }
                Action::Let(_) | Action::Declare(..) | Action::Loop(_) | Action::End => {}
            }
        }
        (checks.into_iter().collect(), returned)
    }

    fn node(&self, id: NodeId) -> TokenStream {
        let node = &self.tree[id];
        let span = self.source.span(node.span);
        let Signature { takes, gives } = Signature::of(&node.op);
        let arguments = match (&node.op, self.inferred[id.0], takes) {
            (Op::Operand(operand), ..) => {
                let operand = local("operand", *operand);
                quote!(#operand)
            }
            (Op::Literal(_), Inferred::Default(elem), _)
            | (Op::Literal(_), _, Class::Exactly(elem)) => {
                let elem = elem_type(elem);
                return quote!(::vcl::__private::SCALAR.typed::<#elem>());
            }
            (Op::Literal(_), ..) => quote_spanned!(span=> ::vcl::__private::SCALAR.typed()),
            (Op::Eye(_) | Op::Random(..), inferred, _) => Self::generated(node, inferred, span),
            (Op::Iota(_), ..) => quote!(::vcl::__private::VECTOR),
            (Op::Counter(_) | Op::Parameter(_), ..) => quote!(::vcl::__private::SCALAR),
            (Op::Given(index), ..) => local("axis", *index).into_token_stream(),
            _ => arguments(node, span),
        };
        let takes = match takes {
            Class::Any => quote!(),
            Class::Number => quote_spanned!(span=> .number()),
            Class::Float => quote_spanned!(span=> .float()),
            Class::Integer => quote_spanned!(span=> .integer()),
            Class::Bits => quote_spanned!(span=> .bits()),
            Class::Exactly(_) => quote_spanned!(span=> .mask()),
        };
        let gives = gives.map(|to| {
            let to = match to {
                Type::Elem(elem) => elem_type(elem),
                Type::Given(index) => self.source.tokens(self.tree.types[index].span),
            };
            quote!(.typed::<#to>())
        });
        let rank = result_rank(&node.op, span);
        quote!(#arguments #takes #gives #rank)
    }

    /// A value that takes its element type from its context, as a literal does.
    fn generated(node: &Node, inferred: Inferred, span: Span) -> TokenStream {
        let scalar = match node.args[..] {
            [seed] => {
                let seed = blame(witness(seed), span);
                let wanted = quote!(::vcl::__private::SCALAR.typed::<::core::primitive::u64>());
                quote_spanned!(span=> #wanted.and(#seed.scalar()).element_wise())
            }
            _ => quote!(::vcl::__private::SCALAR),
        };
        match inferred {
            Inferred::Default(elem) => {
                let elem = elem_type(elem);
                quote!(#scalar.typed::<#elem>())
            }
            _ => quote_spanned!(span=> #scalar.typed()),
        }
    }
}

/// Checks the ranks of a node's arguments, and joins them into one witness.
fn arguments(node: &Node, span: Span) -> TokenStream {
    let first = || blame(witness(node.args[0]), span);
    match (&node.op, &node.args[..]) {
        (Op::View(selectors), _) if selectors.len() == 1 => {
            let (value, axis) = (first(), axis(&selectors[0]));
            return quote_spanned!(span=> #value.and(#axis).picked());
        }
        (Op::Extend(_), &[_, fill]) => {
            let (value, fill) = (first(), blame(witness(fill), span));
            return quote_spanned!(span=> #value.array().and(#fill.scalar()).element_wise());
        }
        _ => {}
    }
    let (each, between) = match Rule::of(&node.op) {
        Rule::ElementWise => (None, "element_wise"),
        Rule::Divide => (None, "divide"),
        Rule::ByScalar => (None, "by_scalar"),
        Rule::Product => (None, "product"),
        Rule::System => (None, "system"),
        Rule::Scalars => (Some("scalar"), "element_wise"),
        Rule::Vectors | Rule::Indexed(1) => (Some("vector"), "element_wise"),
        Rule::Matrix | Rule::Indexed(2) => (Some("matrix"), "element_wise"),
        Rule::Matrices => (Some("matrices"), "element_wise"),
        Rule::Array | Rule::Diag | Rule::Alike | Rule::Repeated => (Some("array"), "element_wise"),
        Rule::Indexed(axes) => {
            let (value, like) = (first(), of_rank(axes));
            return quote_spanned!(span=> #value.and(#like).indexed());
        }
    };
    let each = each.map(|method| {
        let method = Ident::new(method, span);
        quote_spanned!(span=> .#method())
    });
    let between = Ident::new(between, span);
    let join = |args: &[NodeId]| {
        let args = args.iter().enumerate();
        args.map(|(position, &arg)| {
            let (arg, storage) = (blame(witness(arg), span), storage(&node.op, position, span));
            quote!(#arg #storage #each)
        })
        .reduce(|a, b| quote_spanned!(span=> #a.and(#b).#between()))
        .unwrap_or_default()
    };
    match node.op {
        Op::Select => {}
        Op::View(_) | Op::Closure(_) => return join(&node.args[..1]),
        _ => return join(&node.args),
    }
    let (mask, values) = (join(&node.args[..1]), join(&node.args[1..]));
    quote_spanned!(span=> #mask.mask().and(#values).select())
}

/// The call that checks whether an argument is sparse, where the operation cares.
fn storage(op: &Op, position: usize, span: Span) -> Option<TokenStream> {
    match op {
        Op::Values => Some(quote_spanned!(span=> .sparse())),
        _ if takes_sparse(op, position) => None,
        _ => Some(quote_spanned!(span=> .dense())),
    }
}

/// The call that gives a witness its node's rank, where that is not the arguments'.
fn result_rank(op: &Op, span: Span) -> Option<TokenStream> {
    let like = match op {
        Op::Dot | Op::Reduce(_, Over::Whole) => quote!(::vcl::__private::SCALAR),
        Op::Diagonal(_) | Op::Values => quote!(::vcl::__private::VECTOR),
        Op::Outer | Op::Eye(_) | Op::Dense => quote!(::vcl::__private::MATRIX),
        Op::Reduce(..) | Op::Factoring(Factoring::LuOrder) => {
            return Some(quote_spanned!(span=> .lower()));
        }
        Op::Trace | Op::Factoring(Factoring::Det | Factoring::LogAbsDet) => {
            return Some(quote_spanned!(span=> .lower().lower()));
        }
        Op::AsRows | Op::AsCols => return Some(quote_spanned!(span=> .higher())),
        Op::Reshape(extents) | Op::Random(_, extents) => of_rank(extents.len()),
        Op::View(selectors) if selectors.len() == 1 => return None,
        Op::Closure(parameters) => of_rank(parameters.len()),
        Op::Diag => return Some(quote_spanned!(span=> .diag())),
        Op::View(selectors) => {
            let axes = selectors.iter().map(axis);
            axes.reduce(|rows, cols| quote!(#rows.and(#cols).axes()))?
        }
        _ => return None,
    };
    Some(quote!(.ranked(#like)))
}

/// A witness with this many axes.
fn of_rank(rank: usize) -> TokenStream {
    let rank = Ident::new(&format!("Rank{rank}"), Span::call_site());
    quote!(::vcl::__private::Ty::<::vcl::__private::#rank, ()>::ANY)
}

/// A witness with the rank that a selector leaves of its axis.
fn axis(selector: &Selector) -> TokenStream {
    match selector.pick {
        Pick::At(_) => quote!(::vcl::__private::SCALAR),
        Pick::Computed(subscript) => witness(subscript).into_token_stream(),
        Pick::Given(index) if selector.step.is_none() => {
            let axis = local("axis", index);
            quote!(#axis)
        }
        Pick::Given(_) | Pick::Range { .. } => quote!(::vcl::__private::VECTOR),
    }
}
