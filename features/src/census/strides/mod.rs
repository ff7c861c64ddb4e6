//! Lists each kernel's loads and stores, with their strides across work-items and loop trips.

mod change;
mod flow;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use inkwell::attributes::AttributeLoc;
use inkwell::module::Module;

use self::change::Change;
use self::flow::{Changes, Step};
use super::target::Target;
use super::trace::Tracer;
use crate::census::starts_with_any;
use crate::counts::Counter;
use crate::ir::{self, FlowGraph, Layout, Opcode, Position, Value};
use crate::mangling::Symbol;
use crate::{Access, AddressSpace, Kernel, Operation, Result};

/// The most instructions in a kernel once its callees are inlined.
const MAX_INSTRUCTIONS: u64 = 500_000;

/// Fills in [`Kernel::accesses`]. This inlines the module's functions, so count them first.
pub(crate) fn add_accesses(module: &Module, kernels: &mut [Kernel]) -> Result<()> {
    if kernels
        .iter()
        .any(|kernel| kernel.counts().of(Counter::Instructions) > MAX_INSTRUCTIONS)
    {
        return Ok(());
    }
    flatten(module)?;
    let target = Target::of(module);
    let functions: HashMap<_, _> = target
        .kernels
        .iter()
        .map(|kernel| (kernel.name(), *kernel))
        .collect();
    for kernel in kernels {
        kernel.accesses = functions
            .get(&kernel.symbol)
            .map(|function| accesses(&target, *function));
    }
    Ok(())
}

/// Inlines what the kernels call and moves variables into registers, as `-O0` does not.
fn flatten(module: &Module) -> Result<()> {
    let (mut pending, mut called) = (Target::of(module).kernels, HashSet::new());
    while let Some(function) = pending.pop() {
        let callees = function.instructions().filter_map(Value::callee);
        pending.extend(callees.filter(|callee| callee.has_body() && called.insert(*callee)));
    }
    let always = module
        .get_context()
        .create_enum_attribute(ir::attribute_kind("alwaysinline"), 0);
    for function in module.get_functions() {
        for name in ["optnone", "noinline"] {
            function.remove_enum_attribute(AttributeLoc::Function, ir::attribute_kind(name));
        }
        if called.contains(&Value::of(function)) {
            function.add_attribute(AttributeLoc::Function, always);
        }
    }
    ir::run_passes(module, c"always-inline,function(sroa<preserve-cfg>)")
}

/// An access as the IR has it.
struct Site<'m> {
    operation: Operation,
    pointer: Value<'m>,
    /// An index that is added to the pointer, and the bytes that one step of it moves.
    index: Option<(Value<'m>, i64)>,
    bytes: u64,
}

fn accesses<'m>(target: &Target<'m>, kernel: Value<'m>) -> Vec<Access> {
    let graph = FlowGraph::new(kernel);
    let mut tracer = Tracer::new(target, std::iter::empty());
    let mut found = Vec::new();
    for &block in &graph.forest.order {
        for instruction in graph.blocks[block].instructions() {
            for site in sites(instruction, target.layout).into_iter().flatten() {
                let space = tracer.space(site.pointer);
                if space != AddressSpace::Private {
                    let origin = (
                        graph.forest.innermost[block],
                        site.operation as u8,
                        instruction.positions(),
                    );
                    found.push((block, site, space, origin));
                }
            }
        }
    }
    // Unrolling leaves copies of an access in one loop, which together move by the loop's stride.
    let mut copies = HashMap::<_, u64>::new();
    for (.., origin) in found.iter().filter(|(.., origin)| !origin.2.is_empty()) {
        *copies.entry(origin).or_default() += 1;
    }
    let across_items = Changes::new(&graph, target.layout, Step::NextItem);
    let mut across_trips = HashMap::new();
    let mut accesses = Vec::new();
    for (block, site, space, origin) in &found {
        let terms: Vec<_> = [(site.pointer, 1)].into_iter().chain(site.index).collect();
        let change =
            |changes: &Changes<'_, 'm>| changes.sum(&terms, *block).unwrap_or(Change::IRREGULAR);
        let unrolled = copies
            .get(origin)
            .map(|copies| copies.saturating_mul(site.bytes));
        let position = own_position(&origin.2);
        accesses.push(Access {
            operation: site.operation,
            space: *space,
            bytes: site.bytes,
            file: position.map(|position| position.file.clone()),
            line: position
                .map(|position| position.line)
                .filter(|line| *line > 0),
            loop_depth: graph.forest.around(*block).count() as u32,
            across_items: change(&across_items).stride(|bytes| bytes == site.bytes),
            across_trips: origin.0.map(|index| {
                let changes = across_trips
                    .entry(index)
                    .or_insert_with(|| Changes::new(&graph, target.layout, Step::NextTrip(index)));
                change(changes).stride(|bytes| bytes == site.bytes || Some(bytes) == unrolled)
            }),
        });
    }
    accesses
}

/// The innermost position in the folder of the kernel's own file, and so in no library's header.
fn own_position(positions: &[Position]) -> Option<&Position> {
    let folder = |position: &Position| {
        Path::new(".")
            .join(&position.file)
            .parent()
            .map(Path::to_owned)
    };
    let own = folder(positions.last()?);
    positions.iter().find(|position| folder(position) == own)
}

/// The accesses that an instruction makes.
fn sites<'m>(instruction: Value<'m>, layout: Layout<'m>) -> Option<Vec<Site<'m>>> {
    use Operation::{Atomic, Load, Store};
    let operand = |index| instruction.operand(index);
    let size = |value: Value| layout.access_bytes(value.ty());
    let site = |operation, pointer: Option<Value<'m>>, bytes| {
        let pointer = pointer.filter(|pointer| pointer.ty().address_space().is_some())?;
        Some(Site {
            operation,
            pointer,
            index: None,
            bytes,
        })
    };
    let name = match instruction.opcode()? {
        Opcode::LLVMLoad => return Some(vec![site(Load, operand(0), size(instruction))?]),
        Opcode::LLVMStore => return Some(vec![site(Store, operand(1), size(operand(0)?))?]),
        Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
            return Some(vec![site(Atomic, operand(0), size(operand(1)?))?]);
        }
        _ => Symbol::parse(&instruction.callee()?.name()).name,
    };
    let starts = |starts: &[&str]| starts_with_any(&name, starts);
    let length = || Some(operand(2)?.constant().map_or(0, i64::unsigned_abs));
    // `vloadN` and `vstoreN` take an index in vectors, and then the pointer.
    let vector = |operation, value: Value, first: usize| {
        let lanes = value.ty().lanes();
        let bytes = if name.contains("_half") {
            2 * lanes
        } else {
            size(value)
        };
        let step = if name.contains("a_half") {
            2 * lanes.next_power_of_two()
        } else {
            bytes
        };
        Some(Site {
            index: Some((operand(first)?, step as i64)),
            ..site(operation, operand(first + 1), bytes)?
        })
    };
    Some(match name.as_str() {
        _ if starts(&["vload"]) => vec![vector(Load, instruction, 0)?],
        _ if starts(&["vstore"]) => vec![vector(Store, operand(0)?, 1)?],
        _ if starts(&["llvm.nvvm.ldg.", "llvm.nvvm.ldu."]) => {
            vec![site(Load, operand(0), size(instruction))?]
        }
        _ if starts(&["llvm.memcpy", "llvm.memmove"]) => vec![
            site(Load, operand(1), length()?)?,
            site(Store, operand(0), length()?)?,
        ],
        _ if starts(&["llvm.memset"]) => vec![site(Store, operand(0), length()?)?],
        _ if starts(&["atomic_store", "atomic_init"]) => {
            vec![site(Atomic, operand(0), size(operand(1)?))?]
        }
        _ if starts(&["atomic_compare"]) => vec![site(Atomic, operand(0), size(operand(2)?))?],
        _ if starts(&["atomic_", "atom_", "llvm.nvvm.atomic"]) => {
            vec![site(Atomic, operand(0), size(instruction))?]
        }
        _ => return None,
    })
}
