//! Reads a kernel's arguments: from OpenCL's metadata, or else debug information, or else the IR.

use crate::AddressSpace;
use crate::Argument;
use crate::census::target::Target;
use crate::ir::Value;

const QUALIFIERS: [&str; 4] = ["const", "restrict", "volatile", "pipe"];

// DWARF's tags.
const POINTER: u16 = 0x0f;
const REFERENCE: u16 = 0x10;
const TYPEDEF: u16 = 0x16;
const QUALIFIER_TAGS: [(u16, &str); 3] = [(0x26, "const"), (0x37, "restrict"), (0x35, "volatile")];

// The places of fields in LLVM's debug nodes.
const NAME: usize = 2;
const BASE_TYPE: usize = 3;
const FUNCTION_TYPE: usize = 4;
const TYPE_LIST: usize = 3;

/// The longest chain of pointers, qualifiers and typedefs that is followed.
const MAX_LINKS: usize = 64;

pub(super) fn of(target: &Target, kernel: Value) -> Vec<Argument> {
    let read = |(index, parameter)| {
        let plain = from_ir(target, parameter);
        from_metadata(kernel, index)
            .or_else(|| from_debug_info(kernel, index, &plain))
            .unwrap_or(plain)
    };
    kernel.parameters().enumerate().map(read).collect()
}

fn from_ir(target: &Target, parameter: Value) -> Argument {
    let is_pointer = parameter.ty().address_space().is_some() && !parameter.has_attribute("byval");
    let space = match target.declared_space(parameter) {
        _ if !is_pointer => AddressSpace::Private,
        AddressSpace::Generic => AddressSpace::Global,
        declared => declared,
    };
    let name = parameter.name().trim_end_matches(".coerce").to_owned();
    Argument::plain(name, parameter.ty().to_string(), space)
}

fn from_metadata(kernel: Value, index: usize) -> Option<Argument> {
    let text = |key: &str| kernel.attachment(key)?.field(index)?.text();
    let type_name = text("kernel_arg_type")?;
    let qualifiers = text("kernel_arg_type_qual").unwrap_or_default();
    Some(Argument {
        name: text("kernel_arg_name").unwrap_or_default(),
        base_type: with_vector_names(
            text("kernel_arg_base_type").unwrap_or_else(|| type_name.clone()),
        ),
        type_name,
        address_space: Target::parameter_space(kernel, index)?,
        access: text("kernel_arg_access_qual").unwrap_or_else(|| "none".to_owned()),
        qualifiers: in_order(&Vec::from_iter(qualifiers.split_whitespace())),
    })
}

fn in_order(qualifiers: &[&str]) -> Vec<String> {
    QUALIFIERS
        .into_iter()
        .filter(|each| qualifiers.contains(each))
        .map(String::from)
        .collect()
}

/// Turns clang's `float __attribute__((ext_vector_type(4)))*` into `float4*`.
fn with_vector_names(type_name: String) -> String {
    match type_name.split_once(" __attribute__((ext_vector_type(") {
        Some((scalar, rest)) => scalar.to_owned() + &rest.replacen(")))", "", 1),
        None => type_name,
    }
}

fn from_debug_info(kernel: Value, index: usize, plain: &Argument) -> Option<Argument> {
    // The list of types starts with that of the result.
    let types = kernel
        .attachment("dbg")?
        .field(FUNCTION_TYPE)?
        .field(TYPE_LIST)?;
    let links = chain(types.field(index + 1)?);
    let tags: Vec<_> = links.iter().filter_map(|link| link.type_tag()).collect();
    // As in OpenCL, `const` and `volatile` describe what a pointer points to.
    let pointer = tags
        .iter()
        .position(|tag| matches!(*tag, POINTER | REFERENCE));
    let (own, pointed) = pointer.map_or((&[][..], &[][..]), |at| tags.split_at(at));
    let has =
        |&(tag, name): &(u16, &str)| if name == "restrict" { own } else { pointed }.contains(&tag);
    let qualifiers = QUALIFIER_TAGS
        .into_iter()
        .filter(has)
        .map(|(_, name)| name.to_owned());
    Some(Argument {
        type_name: spell(&links, true),
        base_type: spell(&links, false),
        qualifiers: qualifiers.collect(),
        ..plain.clone()
    })
}

/// A type, then what it points to, qualifies or renames, and so on.
fn chain(ty: Value) -> Vec<Value> {
    let is_link = |tag| {
        matches!(tag, POINTER | REFERENCE | TYPEDEF)
            || QUALIFIER_TAGS.iter().any(|each| each.0 == tag)
    };
    let links = std::iter::successors(Some(ty), |ty| {
        ty.field(BASE_TYPE)
            .filter(|_| ty.type_tag().is_some_and(is_link))
    });
    links.take(MAX_LINKS).collect()
}

fn spell(links: &[Value], keep_typedefs: bool) -> String {
    let (mut name, mut suffix) = (None, String::new());
    for link in links {
        match link.type_tag() {
            Some(tag @ (POINTER | REFERENCE)) => {
                name = None;
                suffix.insert(0, if tag == POINTER { '*' } else { '&' });
            }
            // A structure without a name keeps that of its typedef.
            _ => name = link.field(NAME).and_then(Value::text).or(name),
        }
        if keep_typedefs && name.is_some() {
            break;
        }
    }
    name.unwrap_or_else(|| "void".to_owned()) + &suffix
}
