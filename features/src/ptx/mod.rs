//! Reads PTX, NVIDIA's portable assembly, without LLVM.

mod classify;
mod parse;
mod signature;

use std::collections::HashMap;
use std::rc::Rc;

use self::parse::{Function, Instruction, Statement, Unit};
pub(crate) use self::signature::signatures;
use crate::kernel::{Body, check_call_depth};
use crate::loops::Forest;
use crate::{Error, Kernel, Result, Totals};

/// The totals over every function, and the counts of each kernel.
pub(crate) fn count(text: &str) -> Result<(Totals, Vec<Kernel>)> {
    let text = parse::clean(text);
    let unit = parse::unit(&text)?;
    let functions = by_name(&unit);
    let mut totals = Totals {
        functions: functions.len() as u64,
        ..Totals::default()
    };
    for function in &unit.functions {
        totals.blocks += Flow::new(function)?.blocks.len() as u64;
        function
            .instructions()
            .for_each(|instruction| totals.add(instruction.class()));
    }
    let mut census = Census {
        functions,
        bodies: HashMap::new(),
    };

    let kernels = unit
        .kernels()
        .map(|kernel| Ok(Kernel::new(kernel.name, &*census.body(kernel, 0)?)));
    Ok((totals, kernels.collect::<Result<_>>()?))
}

/// Counts the instructions in a piece of inline assembly.
#[cfg(feature = "llvm")]
pub(crate) fn count_inline(text: &str, counts: &mut crate::Counts) {
    for statement in parse::statements(&parse::clean(text)) {
        if let Statement::Instruction(instruction) = statement {
            instruction.count(counts);
        }
    }
}

type Functions<'a> = HashMap<&'a str, &'a Function<'a>>;

/// Every function, with a definition in place of its declaration.
fn by_name<'a>(unit: &'a Unit<'a>) -> Functions<'a> {
    let (declared, defined): (Vec<_>, Vec<_>) =
        unit.functions.iter().partition(|f| f.body.is_empty());
    declared
        .into_iter()
        .chain(defined)
        .map(|function| (function.name, function))
        .collect()
}

fn callee<'a>(functions: &Functions<'a>, instruction: &Instruction) -> Option<&'a Function<'a>> {
    let mut names = parse::words(instruction.operands);
    (instruction.root() == "call").then(|| names.find_map(|name| functions.get(name).copied()))?
}

/// A function's basic blocks.
struct Flow<'a> {
    blocks: Vec<Vec<Instruction<'a>>>,
    successors: Vec<Vec<usize>>,
}

impl<'a> Flow<'a> {
    fn new(function: &Function<'a>) -> Result<Self> {
        let mut blocks: Vec<Vec<Instruction>> = Vec::new();
        let mut labels: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut open = false;
        let jumps = function
            .instructions()
            .filter(|each| matches!(each.root(), "bra" | "brx"));
        let mut targets: HashMap<&str, Vec<&str>> = jumps
            .map(|jump| (target(&jump), vec![target(&jump)]))
            .collect();
        for pair in function.body.windows(2) {
            if let [Statement::Label(table), Statement::Declaration(list)] = pair
                && let Some(list) = list.strip_prefix(".branchtargets")
            {
                targets.extend(parse::words(list).map(|label| (label, vec![label])));
                targets.insert(table, parse::words(list).collect());
            }
        }
        for statement in &function.body {
            match *statement {
                // Other labels only mark places for a debugger.
                Statement::Label(label) if targets.contains_key(label) => {
                    labels.entry(label).or_default().push(blocks.len());
                    open = false;
                }
                Statement::Instruction(instruction) => {
                    match blocks.last_mut().filter(|_| open) {
                        Some(block) => block.push(instruction),
                        None => blocks.push(vec![instruction]),
                    }
                    open = !ends_block(&instruction);
                }
                _ => {}
            }
        }
        let successors = blocks.iter().enumerate().map(|(index, block)| {
            let last = &block[block.len() - 1];
            let mut next = Vec::from_iter((last.guarded || !ends_block(last)).then_some(index + 1));
            if matches!(last.root(), "bra" | "brx") {
                for label in &targets[target(last)] {
                    next.push(nearest(&labels, label, index)?);
                }
            }
            next.retain(|&block| block < blocks.len());
            Ok(next)
        });
        let successors = successors.collect::<Result<_>>()?;
        Ok(Self { blocks, successors })
    }
}

fn target<'a>(jump: &Instruction<'a>) -> &'a str {
    parse::words(jump.operands).last().unwrap_or_default()
}

fn ends_block(instruction: &Instruction) -> bool {
    matches!(instruction.root(), "bra" | "brx" | "ret" | "exit" | "trap")
}

/// The block that `label` starts. Inline assembly repeats its labels, each in its own braces.
fn nearest(labels: &HashMap<&str, Vec<usize>>, label: &str, from: usize) -> Result<usize> {
    let blocks = labels.get(label).into_iter().flatten().copied();
    blocks
        .min_by_key(|block| block.abs_diff(from))
        .ok_or_else(|| Error::Invalid(format!("damaged PTX: there is no label `{label}`")))
}

/// Counts functions, each once.
struct Census<'a> {
    functions: Functions<'a>,
    bodies: HashMap<&'a str, Rc<Body>>,
}

impl<'a> Census<'a> {
    fn body(&mut self, function: &Function<'a>, depth: usize) -> Result<Rc<Body>> {
        if let Some(body) = self.bodies.get(function.name) {
            return Ok(body.clone());
        }
        check_call_depth(depth)?;
        // A recursive call finds this empty body.
        self.bodies.insert(function.name, Rc::default());
        let flow = Flow::new(function)?;
        let forest = Forest::new(&flow.successors);
        let mut body = Body::new(&forest, |_| None)?;
        for (block, &place) in flow.blocks.iter().zip(&forest.innermost) {
            for instruction in block {
                instruction.count(body.at(place));
                if let Some(callee) = callee(&self.functions, instruction) {
                    body.inline(place, &*self.body(callee, depth + 1)?)?;
                }
            }
        }
        let body = Rc::new(body);
        self.bodies.insert(function.name, body.clone());
        Ok(body)
    }
}
