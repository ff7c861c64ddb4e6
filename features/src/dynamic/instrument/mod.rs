//! Makes a kernel count what it does, and confines it to its own memory and the built-ins.

mod calls;
mod count;
mod guard;
mod hooks;
mod lanes;
mod steps;

use inkwell::llvm_sys::LLVMLinkage;
use inkwell::module::Module;

use self::hooks::Hook;
use self::steps::Steps;
use super::edit::Builder;
use super::lower::{self, Frame, GlobalOffset, Item, LOCAL_SPACE, Local, NEXT_REGION};
use super::machine::Requirements;
use super::machine::memory::{Location, MAX_REGIONS, Region, Space, address_of};
use super::metrics::Segment;
use crate::ir::{self, Opcode, Type, Value};
use crate::mangling::Symbol;
use crate::{Error, Result};

/// `void (ptr arguments, ptr machine, ptr frames)`: runs one group. The arguments lie end to end.
pub(super) const ENTRY: &str = "vcl.entry";

/// The most bytes in a program's own variables.
const MAX_VARIABLE_BYTES: u64 = 256 << 20;

/// The address spaces of constant memory on SPIR and on NVPTX.
const CONSTANT_SPACES: [u32; 2] = [2, 4];

/// What is needed to run an instrumented module, and to read its counters.
pub(super) struct Instrumented {
    pub requirements: Requirements,
    pub segments: Vec<Segment>,
    /// The regions whose addresses are in the code.
    pub regions: Vec<Region>,
    /// The regions that have no memory yet, each with the symbol of its initial bytes.
    pub variables: Vec<(usize, String)>,
    pub locals: Vec<Local>,
    pub asks_for_dimensions: bool,
}

pub(super) fn instrument<'m>(module: &'m Module, kernel: Value<'m>) -> Result<Instrumented> {
    lower::isolate(module, kernel)?;
    let asks_for_dimensions =
        ir::functions(module).any(|each| Symbol::parse(&each.name()).name == "get_work_dim");
    let counters = count::mark(module);
    let item = Item::new(module, kernel)?;
    let mut frame = Frame::default();
    let mut regions = vec![Region::new(
        String::new(),
        Space::Private,
        Location::Host(0),
        0,
    )];
    place_private_variables(&item, &mut frame, &mut regions)?;
    let variables = place_global_variables(&item, &mut regions)?;
    check_variables(&regions)?;
    let mut steps = Steps::new(&item);
    let widest_access = guard::instructions(&item, &mut steps)?;
    let (builtins, most_arguments) = calls::bind(&item, &mut steps)?;
    counters.expand(&item, &mut steps);
    guard::loops(&item);
    let lowered = item.lower(frame, GlobalOffset::FromGeometry)?;
    connect(&item, lowered.function);
    if let Some(function) = ir::functions(module).find(|each| is_foreign(*each)) {
        return Err(Error::Invalid(format!(
            "a pointer to the function `{}` is not supported",
            function.name()
        )));
    }
    lower::verify(module)?;
    Ok(Instrumented {
        requirements: Requirements {
            segments: counters.segments.len(),
            branch_sites: counters.branch_sites,
            builtins,
            most_arguments,
            waits: lowered.waits,
            widest_access,
            frame_bytes: lowered.frame_bytes,
        },
        segments: counters.segments,
        regions,
        variables,
        locals: lowered.locals,
        asks_for_dimensions,
    })
}

/// Refuses variables that the JIT should not be asked to lay out.
fn check_variables(regions: &[Region]) -> Result<()> {
    if regions
        .iter()
        .fold(0, |sum: u64, region| sum.saturating_add(region.bytes))
        > MAX_VARIABLE_BYTES
    {
        return Err(Error::Invalid(format!(
            "its variables take more than {} MiB",
            MAX_VARIABLE_BYTES >> 20
        )));
    }
    Ok(())
}

/// Whether the JIT would look for this function in the host's libraries.
fn is_foreign(function: Value) -> bool {
    !function.has_body() && function.users().next().is_some() && !calls::is_native(&function.name())
}

/// Adds a region, and returns its address.
pub(super) fn add_region(regions: &mut Vec<Region>, region: Region) -> Result<u64> {
    if regions.len() == MAX_REGIONS {
        return Err(Error::Invalid(format!(
            "more than {MAX_REGIONS} buffers and variables"
        )));
    }
    regions.push(region);
    Ok(address_of(regions.len() - 1))
}

/// What messages call a variable, such as ``the local variable `tile` ``.
pub(super) fn describe(kind: &str, symbol: &str) -> String {
    let name = match symbol
        .strip_prefix("_ZZ")
        .and_then(|nested| nested.rsplit_once('E'))
    {
        Some((_, name)) => Symbol::parse(&format!("_Z{name}")).name,
        None => symbol.trim_end_matches(".i").to_owned(),
    };
    match name.as_str() {
        "" => format!("a {kind} variable"),
        _ => format!("the {kind} variable `{name}`"),
    }
}

fn place_private_variables(
    item: &Item,
    frame: &mut Frame,
    regions: &mut Vec<Region>,
) -> Result<()> {
    for variable in item.instructions() {
        if variable.opcode() == Some(Opcode::LLVMAlloca) {
            let (offset, bytes) = frame.reserve_variable(item.editor.layout, variable)?;
            let region = Region::new(
                describe("private", &variable.name()),
                Space::Private,
                Location::Frame(offset),
                bytes,
            );
            variable.replace(
                item.editor
                    .address(add_region(regions, region)?, variable.ty()),
            );
        }
    }
    Ok(())
}

/// Each variable stays in the module, unused, so that the JIT lays out its initial bytes.
fn place_global_variables(item: &Item, regions: &mut Vec<Region>) -> Result<Vec<(usize, String)>> {
    let mut placed = Vec::new();
    for variable in item.editor.variables() {
        let declared = variable.ty().address_space().unwrap_or(0);
        if declared == LOCAL_SPACE {
            continue;
        }
        let Some(ty) = variable
            .variable_type()
            .filter(|_| variable.has_initializer())
        else {
            return Err(Error::Invalid(format!(
                "the variable `{}` is declared but never defined",
                variable.name()
            )));
        };
        let (kind, space) = match variable.is_read_only() || CONSTANT_SPACES.contains(&declared) {
            true => ("constant", Space::Constant),
            false => ("global", Space::Global),
        };
        let bytes = item.editor.layout.variable_bytes(ty);
        let symbol = format!("vcl.variable.{}", regions.len());
        placed.push((regions.len(), symbol.clone()));
        let region = Region::new(
            describe(kind, &variable.name()),
            space,
            Location::Host(0),
            bytes,
        );
        variable.redirect(
            item.editor
                .address(add_region(regions, region)?, variable.ty()),
        );
        variable.set_linkage(LLVMLinkage::LLVMExternalLinkage);
        variable.rename(&symbol);
    }
    Ok(placed)
}

/// Lets the machine follow the work-items and choose the regions, and adds [`ENTRY`].
fn connect<'m>(item: &Item<'m>, workgroup: Value<'m>) {
    let editor = item.editor;
    hook(
        &editor.before(item.entry.start()),
        item,
        Hook::Resume,
        &[item.index],
    );
    let next_region = editor.declare(NEXT_REGION, editor.int(64), &[editor.pointer(); 2]);
    let b = editor.at_end(editor.block(next_region, "entry"));
    let machine: Vec<_> = next_region.parameters().take(1).collect();
    b.ret(Some(b.call(
        b.int(64),
        b.address(Hook::NextRegion.address(), b.pointer()),
        &machine,
    )));

    let parameters =
        ["arguments", "machine", "frames"].map(|name| (name.to_owned(), editor.pointer()));
    let entry = editor.define(ENTRY, editor.void(), &parameters);
    let given: Vec<_> = entry.parameters().collect();
    b.move_to(editor.block(entry, "entry"));
    let (mut arguments, mut offset) = (Vec::new(), 0);
    for parameter in workgroup
        .parameters()
        .take(workgroup.parameters().count() - 2)
    {
        arguments.push(b.load(parameter.ty(), b.field(given[0], offset)));
        offset += editor.layout.variable_bytes(parameter.ty()) as usize;
    }
    b.call(b.void(), workgroup, &[&arguments, &given[1..]].concat());
    b.ret(None);
}

/// Calls a hook with `i64` arguments.
fn hook<'m>(b: &Builder<'m>, item: &Item<'m>, hook: Hook, arguments: &[Value<'m>]) -> Value<'m> {
    let result: Type = if matches!(hook, Hook::Load | Hook::Store | Hook::LoadForStore) {
        b.pointer()
    } else {
        b.int(64)
    };
    b.call(
        result,
        b.address(hook.address(), b.pointer()),
        &[&[item.group], arguments].concat(),
    )
}
