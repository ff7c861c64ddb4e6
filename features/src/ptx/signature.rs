//! Kernels' metadata, as far as PTX keeps it.

use std::collections::HashSet;

use super::classify::{multiplier, state_space, type_shape};
use super::parse::{self, Function, Statement, Unit, words};
use super::{Functions, by_name, callee};
use crate::signature::register_dimension;
use crate::{AddressSpace, Argument, Result, Signature};

pub(crate) fn signatures(text: &str) -> Result<Vec<Signature>> {
    let text = parse::clean(text);
    let unit = parse::unit(&text)?;
    let functions = by_name(&unit);
    Ok(unit
        .kernels()
        .map(|kernel| signature(&unit, &functions, kernel))
        .collect())
}

fn signature<'a>(unit: &Unit, functions: &Functions<'a>, kernel: &'a Function<'a>) -> Signature {
    let reached = reached_from(functions, kernel);
    let instructions = reached.iter().flat_map(|function| function.instructions());
    let mentioned: HashSet<_> = instructions.flat_map(|each| words(each.operands)).collect();
    let statements = reached.iter().flat_map(|function| &function.body);
    let inner = statements.filter_map(|statement| match statement {
        Statement::Declaration(text) => Some(text),
        _ => None,
    });
    let mut variables: Vec<_> = inner
        .chain(&unit.declarations)
        .filter_map(|text| Variable::parse(text))
        .collect();
    variables.retain(|variable| mentioned.contains(variable.name));
    let bytes = |space| {
        let placed = variables
            .iter()
            .filter(|variable| variable.space == Some(space));
        placed
            .map(|variable| variable.bytes)
            .fold(0, u64::saturating_add)
    };
    let dimensions = mentioned
        .iter()
        .filter_map(|word| register_dimension(word.strip_prefix('%')?));

    let mut signature = Signature {
        local_bytes: bytes(AddressSpace::Local),
        private_bytes: bytes(AddressSpace::Private),
        dimensions: dimensions.max().unwrap_or(1),
        reqd_work_group_size: directive(kernel, ".reqntid"),
        args: kernel
            .parameters
            .split(',')
            .filter_map(Variable::parse)
            .map(Variable::argument)
            .collect(),
        ..Signature::named(kernel.name)
    };
    let product =
        |name| directive(kernel, name).map(|sides| sides.into_iter().fold(1, u64::saturating_mul));
    signature.add_attribute(
        "reqd_work_group_size",
        signature.reqd_work_group_size.into_iter().flatten(),
    );
    signature.set_launch_bounds(product(".maxntid"), product(".minnctapersm"));
    signature
}

fn reached_from<'a>(functions: &Functions<'a>, kernel: &'a Function<'a>) -> Vec<&'a Function<'a>> {
    let (mut pending, mut seen, mut reached) =
        (vec![kernel], HashSet::from([kernel.name]), Vec::new());
    while let Some(function) = pending.pop() {
        let callees = function
            .instructions()
            .filter_map(|each| callee(functions, &each));
        pending.extend(callees.filter(|each| seen.insert(each.name)));
        reached.push(function);
    }
    reached
}

/// The numbers after a directive such as `.maxntid`, with 1 for those left out.
fn directive(kernel: &Function, name: &str) -> Option<[u64; 3]> {
    let mut rest = words(kernel.tuning);
    rest.find(|word| *word == name)?;
    let mut numbers = rest.map_while(|word| word.parse().ok()).fuse();
    Some([(); 3].map(|()| numbers.next().unwrap_or(1)))
}

/// A declaration such as `.shared .align 4 .b8 tile[1024]`.
struct Variable<'a> {
    name: &'a str,
    type_name: String,
    space: Option<AddressSpace>,
    bytes: u64,
}

impl<'a> Variable<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.split('=').next()?.trim();
        let (head, sides) = text.split_at(text.find('[').unwrap_or(text.len()));
        let modifiers = || {
            words(head)
                .filter(|word| word.starts_with('.'))
                .flat_map(|word| word.split('.'))
        };
        let (element, (shape, _)) = modifiers().find_map(|each| Some((each, type_shape(each)?)))?;
        let lengths = sides
            .split('[')
            .skip(1)
            .map(|side| side.trim_end_matches([']', ' ']).parse().unwrap_or(0));
        let element_bytes = shape.bits * shape.lanes * multiplier(modifiers(), 'v') / 8;
        Some(Self {
            name: words(head).last()?,
            type_name: format!("{element}{sides}"),
            space: modifiers().find_map(state_space),
            bytes: lengths.fold(element_bytes, u64::saturating_mul),
        })
    }

    fn argument(self) -> Argument {
        Argument::plain(
            self.name.to_owned(),
            self.type_name,
            self.space.unwrap_or(AddressSpace::Private),
        )
    }
}
