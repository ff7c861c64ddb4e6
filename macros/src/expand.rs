//! The code that a macro stands for.

use proc_macro2::{Delimiter, Group, Ident, TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use vcl_syntax::tree::{Op, Pick};
use vcl_syntax::types::{self, Class};
use vcl_syntax::{Origin, Tree};

use crate::define::fetch;
use crate::source::{Source, is_punct};
use crate::witness::{Witnesses, local};

/// What becomes of the statements.
pub(crate) enum Goal {
    Run,
    Program,
}

fn locals(stem: &str, count: usize) -> Vec<Ident> {
    (0..count).map(|number| local(stem, number)).collect()
}

pub(crate) fn expand(input: TokenStream, goal: Goal) -> TokenStream {
    let source = Source::new(input.clone());
    let tree = match vcl_syntax::parse(&source.text, Origin::Macro) {
        Ok(tree) => tree,
        Err(error) if error.lacks_definition() => {
            let again = match goal {
                Goal::Run => quote!(::vcl::vcl),
                Goal::Program => quote!(::vcl::program),
            };
            return fetch(source.tokens(error.span()), again, input);
        }
        Err(error) => return source.error(error.span(), error.message()),
    };
    let operands = vec![Class::Any; tree.operands.len()];
    let types = vec![Class::Number; tree.types.len()];
    let inferred = match types::infer(&tree, &operands, &types) {
        Ok(inferred) => inferred,
        Err(mismatch) => return source.error(mismatch.span, &mismatch.message),
    };
    let arguments = take_arguments(&source, &tree);
    let (checks, returned) = Witnesses::new(&source, &tree, &inferred).program();
    let outputs = locals("output", tree.results);
    let call = call(&source, &tree, &goal, &outputs);
    quote!({
        #[allow(unused_imports)]
        use ::vcl::__private::{Operand as _, Container as _};
        #arguments
        #(let #outputs = ::vcl::__private::Ty::ANY;)*
        if false {
            #checks
            #(#outputs.is(#returned);)*
        }
        #call
    })
}

/// Evaluates each operand and index once, in the order of the text.
fn take_arguments(source: &Source, tree: &Tree) -> TokenStream {
    let mut steps = Vec::new();
    for (number, operand) in tree.operands.iter().enumerate() {
        let (handle, witness) = (local("handle", number), local("operand", number));
        let place = place(source.tokens(operand.span));
        let name = match operand.written {
            true => "as_vcl_target",
            false => "as_vcl_operand",
        };
        let method = Ident::new(name, source.span(operand.span));
        let step = quote!(let (#handle, #witness) = #place.#method(););
        steps.push((operand.span.start, step));
    }
    for (number, (index, is_pick)) in tree.indices.iter().zip(picks(tree)).enumerate() {
        let (value, witness) = (local("index", number), local("axis", number));
        let expression = source.tokens(index.span);
        let span = source.span(index.span);
        let taken = match is_pick {
            true => quote_spanned!(span=> ::vcl::__private::pick(&(#expression))),
            false => quote_spanned!(span=> ::vcl::__private::bound(&(#expression))),
        };
        steps.push((index.span.start, quote!(let (#value, #witness) = #taken;)));
    }
    steps.sort_by_key(|(start, _)| *start);
    steps.into_iter().map(|(_, step)| step).collect()
}

/// For each index, whether it is a subscript or a term of one, and so may be a range or data.
fn picks(tree: &Tree) -> Vec<bool> {
    let mut picks = vec![false; tree.indices.len()];
    for node in &tree.nodes {
        if let Op::Given(index) = node.op {
            picks[index] = true;
        }
        let Op::View(selectors) = &node.op else {
            continue;
        };
        for selector in selectors {
            if let Pick::Given(index) = selector.pick {
                picks[index] = true;
            }
        }
    }
    picks
}

/// An operand as a method's receiver. Braces would move their value, so those around a single
/// expression become parentheses.
fn place(tokens: TokenStream) -> TokenStream {
    match tokens.clone().into_iter().next() {
        Some(TokenTree::Group(block))
            if !block.stream().into_iter().any(|t| is_punct(&t, &[';'])) =>
        {
            let mut group = Group::new(Delimiter::Parenthesis, block.stream());
            group.set_span(block.span());
            quote!(#group)
        }
        // A borrow adds nothing, since the operand's method takes one.
        Some(first) if is_punct(&first, &['&']) => {
            let is_prefix =
                |token: &TokenTree| is_punct(token, &['&']) || token.to_string() == "mut";
            tokens.into_iter().skip_while(is_prefix).collect()
        }
        Some(first) if is_punct(&first, &['*']) => quote_spanned!(first.span()=> (#tokens)),
        _ => tokens,
    }
}

fn call(source: &Source, tree: &Tree, goal: &Goal, outputs: &[Ident]) -> TokenStream {
    let text = &source.text;
    let mut starts = Vec::from_iter(tree.statements.iter().map(|it| it.whole.start));
    starts.sort_unstable();
    starts.dedup();
    let lines = starts.into_iter().map(|start| {
        let (file, line) = source.line_at(start);
        quote!((#start, #file, #line))
    });
    let site = quote!({
        static SITE: ::vcl::__private::CallSite = ::vcl::__private::CallSite::new(#text, &[(usize::MAX, ::core::file!(), ::core::line!()), #(#lines),*]);
        &SITE
    });
    let handles = locals("handle", tree.operands.len());
    let indices = locals("index", tree.indices.len());
    let types = tree.types.iter().map(|name| {
        let ty = source.tokens(name.span);
        quote!(::vcl::__private::elem::<#ty>())
    });
    let arguments = quote!(#site, &[#(#handles),*], &[#(#indices),*], &[#(#types),*]);
    if let Goal::Program = goal {
        return quote!(::vcl::__private::program(#arguments));
    }
    let results = locals("result", tree.results);
    let values = quote!(#(#outputs.wrap(#results)),*);
    let value = match (tree.tuple, tree.results) {
        (_, 0) => quote!({}),
        (false, 1) => values,
        (_, 1) => quote!((#values,)),
        _ => quote!((#values)),
    };
    quote!(::vcl::__private::run(#arguments).map(|[#(#results),*]| #value))
}
