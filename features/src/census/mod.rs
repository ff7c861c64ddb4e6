//! Counts the instructions of an LLVM module.

mod builtins;
mod dependence;
mod instruction;
mod strides;
pub(crate) mod target;
mod trace;
mod trips;

use std::collections::HashMap;
use std::rc::Rc;

use inkwell::module::Module;

use self::dependence::Graph;
pub(crate) use self::strides::add_accesses;
use self::target::Target;
use self::trace::Tracer;
use crate::ir::{self, FlowGraph, Value};
use crate::kernel::{Body, check_call_depth};
use crate::{AddressSpace, Kernel, Result, Totals};

pub(crate) fn totals(module: &Module) -> Totals {
    let target = Target::of(module);
    let mut tracer = Tracer::new(&target, std::iter::empty());
    let mut totals = Totals::default();
    for function in ir::functions(module) {
        totals.functions += 1;
        totals.blocks += function.blocks().count() as u64;
        let classes = function
            .instructions()
            .filter_map(|each| instruction::class(each, &mut tracer));
        classes.for_each(|class| totals.add(class));
    }
    totals
}

pub(crate) fn kernels(module: &Module) -> Result<Vec<Kernel>> {
    let target = Target::of(module);
    let mut census = Census {
        target: &target,
        bodies: HashMap::new(),
        callers: Vec::new(),
    };
    let count = |&kernel| {
        Ok(Kernel::new(
            &Value::name(kernel),
            &*census.body(kernel, Vec::new())?,
        ))
    };
    target.kernels.iter().map(count).collect()
}

/// Counts each function once for each way in which its pointer arguments are placed.
struct Census<'t, 'm> {
    target: &'t Target<'m>,
    bodies: HashMap<(Value<'m>, Vec<AddressSpace>), Rc<Body>>,
    /// The functions being counted. A recursive call to one of them adds nothing.
    callers: Vec<Value<'m>>,
}

impl<'m> Census<'_, 'm> {
    fn body(&mut self, function: Value<'m>, spaces: Vec<AddressSpace>) -> Result<Rc<Body>> {
        let key = (function, spaces);
        if let Some(body) = self.bodies.get(&key) {
            return Ok(body.clone());
        }
        check_call_depth(self.callers.len())?;
        self.callers.push(function);
        let body = Rc::new(self.count(function, &key.1)?);
        self.callers.pop();
        self.bodies.insert(key, body.clone());
        Ok(body)
    }

    fn count(&mut self, function: Value<'m>, spaces: &[AddressSpace]) -> Result<Body> {
        let target = self.target;
        let FlowGraph {
            blocks,
            numbers,
            forest,
        } = FlowGraph::new(function);
        let mut body = Body::new(&forest, |index| {
            trips::trip_count(&forest.loops[index], &blocks)
        })?;
        let mut tracer = Tracer::new(target, function.parameters().zip(spaces.iter().copied()));
        let mut code = vec![Vec::new(); blocks.len()];
        for ((block, &place), code) in blocks.iter().zip(&forest.innermost).zip(&mut code) {
            for instruction in block.instructions() {
                let (counts, effect) = instruction::read(instruction, target, &mut tracer);
                *body.at(place) += &counts;
                code.push((instruction, effect));
                let callee = instruction.callee().filter(|callee| callee.has_body());
                if let Some(callee) = callee.filter(|callee| !self.callers.contains(callee)) {
                    let spaces = instruction
                        .arguments()
                        .map(|value| tracer.space(value))
                        .collect();
                    body.inline(place, &*self.body(callee, spaces)?)?;
                }
            }
        }
        let graph = Graph::new(function, &code, &numbers, &forest, target.layout);
        for (place, found) in dependence::analyse(&graph, &forest) {
            body.set_dependences(place, found);
        }
        Ok(body)
    }
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
