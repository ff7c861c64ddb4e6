//! Functions that any program of any crate can call.
//!
//! A macro cannot read another item, so each function becomes a `macro_rules!` that holds its
//! definition. A program that calls `path!(x)` expands to that macro, which puts the definition in
//! front of the program's tokens and invokes `vcl!` again. `define!` fetches what its own functions
//! call in the same way, so every definition is complete, and its paths resolve where it is written.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};

use crate::source::{Source, is_punct};

/// Has the shared function at `path` invoke the macro `again` on its definition and `input`.
pub(crate) fn fetch(path: TokenStream, again: TokenStream, input: TokenStream) -> TokenStream {
    quote!(#path! { [#again] [#path] #input })
}

/// A function, or the definition of one that has been fetched.
#[derive(Default)]
struct Item {
    attributes: TokenStream,
    visibility: TokenStream,
    /// From its keyword on.
    tokens: Vec<TokenTree>,
}

fn items(input: TokenStream) -> Vec<Item> {
    let (mut items, mut item) = (Vec::new(), Item::default());
    for token in input {
        let delimiter = match &token {
            TokenTree::Group(group) => Some(group.delimiter()),
            _ => None,
        };
        let is_pub = matches!(&token, TokenTree::Ident(word) if word == "pub");
        match (item.tokens.is_empty(), delimiter) {
            (true, _) if is_punct(&token, &[';']) => {}
            (true, _) if is_punct(&token, &['#']) => item.attributes.extend([token]),
            (true, Some(Delimiter::Bracket)) => item.attributes.extend([token]),
            (true, Some(Delimiter::Parenthesis)) => item.visibility.extend([token]),
            (true, _) if is_pub => item.visibility.extend([token]),
            (_, Some(Delimiter::Brace)) => {
                item.tokens.push(token);
                items.push(std::mem::take(&mut item));
            }
            _ => item.tokens.push(token),
        }
    }
    items.extend((!item.tokens.is_empty()).then_some(item));
    items
}

fn definitions(items: &[Item]) -> TokenStream {
    items.iter().flat_map(|item| item.tokens.clone()).collect()
}

pub(crate) fn define(input: TokenStream) -> TokenStream {
    let items = items(input.clone());
    let source = Source::new(definitions(&items));
    match vcl_syntax::parse_definitions(&source.text) {
        Ok(()) => {}
        Err(error) if error.lacks_definition() => {
            return fetch(source.tokens(error.span()), quote!(::vcl::define), input);
        }
        Err(error) => return source.error(error.span(), error.message()),
    }
    let export = |(at, item): (usize, &Item)| match &item.tokens[..] {
        [TokenTree::Ident(keyword), TokenTree::Ident(name), ..] if keyword == "fn" => {
            Some(export(item, name, definitions(&items[..=at])))
        }
        _ => None,
    };
    items.iter().enumerate().filter_map(export).collect()
}

/// The macro of a function, which is the last of `definitions`.
fn export(item: &Item, name: &Ident, definitions: TokenStream) -> TokenStream {
    let text = Source::new(definitions.clone()).text;
    // Exported macros all lie at the root of their crate, so each needs a name of its own there.
    let (mut hasher, place) = (DefaultHasher::new(), name.span().unwrap());
    (&text, place.file(), place.line(), place.column()).hash(&mut hasher);
    let hidden = format_ident!("__vcl_{name}_{:x}", hasher.finish());
    let Item {
        attributes,
        visibility,
        ..
    } = item;
    let exported = (visibility.to_string() == "pub").then(|| quote!(#[macro_export]));
    quote! {
        #attributes
        #[doc(hidden)]
        #[allow(unused_macros, non_local_definitions)]
        #exported
        macro_rules! #hidden {
            () => { #text };
            ([$($again:tt)*] [$($path:tt)*] $($input:tt)*) => {
                $($again)*! { macro $($path)* { #definitions }; $($input)* }
            };
        }
        #attributes
        #[doc(inline)]
        #[allow(unused_imports)]
        #visibility use #hidden as #name;
    }
}
