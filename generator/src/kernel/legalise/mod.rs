//! Rewrites a kernel in the operations that one target has.
//!
//! The language's operations become C's ([`semantics`], [`functions`], [`halves`]). Vectors become
//! scalars unless the target computes on them whole, and accesses take the sizes that it can move
//! ([`memory`]). The result is IR again, and only it can be printed.

mod functions;
mod halves;
mod library;
mod memory;
mod semantics;

use std::cell::RefCell;

use super::ir::{Builder, Code, Effect, Expr, Id, Kernel, Stmt, Ty, Val, Var};
use crate::Target;
use memory::Place;

/// A kernel that holds only what its target's dialect can spell.
pub(super) struct Legal(Kernel);

impl Legal {
    pub fn kernel(&self) -> &Kernel {
        &self.0
    }
}

pub(super) fn legalise(kernel: &Kernel, target: &Target) -> Legal {
    let (k, code) = (&Builder::replacing(kernel, target), &kernel.code);
    let rewrite = Rewrite {
        k,
        code,
        whole_vectors: target.computes_on_vectors(),
        values: RefCell::new(vec![Vec::new(); code.values.len()]),
        variables: RefCell::new(vec![Vec::new(); code.variables.len()]),
    };
    rewrite.block(&code.body);
    Legal(k.finish(kernel.groups.clone()))
}

/// One walk over a kernel's code. Each old value and variable becomes a list of registers: one
/// whole vector, or a scalar for each element.
struct Rewrite<'a, 'k> {
    k: &'k Builder,
    code: &'a Code,
    whole_vectors: bool,
    values: RefCell<Vec<Vec<Val<'k>>>>,
    variables: RefCell<Vec<Vec<Var<'k>>>>,
}

impl<'k> Rewrite<'_, 'k> {
    fn block(&self, block: &[Stmt]) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&self, statement: &Stmt) {
        let k = self.k;
        match *statement {
            Stmt::Let(id) => {
                let registers = self.define(id);
                if let (Some(name), [only]) = (self.code.values[id].name, &registers[..]) {
                    only.named(name);
                }
                self.values.borrow_mut()[id] = registers;
            }
            Stmt::Declare(variable, init) => {
                let old = &self.code.variables[variable];
                let declare = |register| k.var(old.name, register);
                self.variables.borrow_mut()[variable] = match init {
                    Some(id) => self.registers(id).into_iter().map(declare).collect(),
                    None => vec![k.output(old.name, old.ty.elem)],
                };
            }
            Stmt::Set(variable, id) => {
                let variables = self.variables.borrow();
                let pairs = variables[variable].iter().zip(self.registers(id));
                pairs.for_each(|(variable, register)| variable.set(register));
            }
            Stmt::Store(access, id) => {
                Place::new(self.code, access, self.scalar(access.index)).store(self.registers(id));
            }
            Stmt::Add(mut access, id) => {
                access.index = self.scalar(access.index).id;
                k.push(Stmt::Add(access, self.scalar(id).id));
            }
            Stmt::For {
                counter,
                start,
                end,
                step,
                unroll,
                ref body,
            } => {
                let name = self.code.values[counter].name.unwrap_or("i");
                let range = self.scalar(start)..self.scalar(end);
                k.for_unrolled(name, range, self.scalar(step), unroll, |index| {
                    self.values.borrow_mut()[counter] = vec![index];
                    self.block(body);
                });
            }
            Stmt::If {
                condition,
                ref then,
                ref otherwise,
            } => k.branch(
                self.scalar(condition),
                || self.block(then),
                || self.block(otherwise),
            ),
            Stmt::AwaitLaunch { release } if k.target().capabilities.dependent_launch => {
                k.asm("griddepcontrol.wait;", Effect::Memory, &[], &[]);
                if release {
                    let text = "griddepcontrol.launch_dependents;";
                    k.asm(text, Effect::Memory, &[], &[]);
                }
            }
            Stmt::AwaitLaunch { .. } => {}
            Stmt::Asm(ref asm) => {
                let variables = self.variables.borrow();
                let outputs: Vec<_> = asm.outputs.iter().map(|&n| variables[n][0]).collect();
                let inputs: Vec<_> = asm.inputs.iter().map(|&id| self.scalar(id)).collect();
                k.asm(&asm.text, asm.effect, &outputs, &inputs);
            }
            Stmt::Barrier | Stmt::Comment(_) => k.push(statement.clone()),
        }
    }

    /// The registers of a value that is already defined, or needs no definition.
    fn registers(&self, id: Id) -> Vec<Val<'k>> {
        if self.values.borrow()[id].is_empty() {
            let leaf = self.define(id);
            self.values.borrow_mut()[id] = leaf;
        }
        self.values.borrow()[id].clone()
    }

    fn scalar(&self, id: Id) -> Val<'k> {
        let known = self.values.borrow()[id].first().copied();
        known.unwrap_or_else(|| self.registers(id)[0])
    }

    /// Applies an operation to the operands' first registers, then to their second, and so on.
    fn each<const N: usize>(
        &self,
        ids: [Id; N],
        operation: impl Fn([Val<'k>; N]) -> Val<'k>,
    ) -> Vec<Val<'k>> {
        let operands = ids.map(|id| self.registers(id));
        let apply = |n: usize| operation(operands.each_ref().map(|registers| registers[n]));
        (0..operands[0].len()).map(apply).collect()
    }

    fn define(&self, id: Id) -> Vec<Val<'k>> {
        let (k, value) = (self.k, &self.code.values[id]);
        let Ty { elem, width } = value.ty;
        match value.expr {
            Expr::Constant(_)
            | Expr::Param(_)
            | Expr::ParamAddress(_)
            | Expr::Lane
            | Expr::GroupId => vec![k.define(value.expr.clone(), value.ty)],
            Expr::Address(memory, index) => {
                vec![k.define(Expr::Address(memory, self.scalar(index).id), value.ty)]
            }
            Expr::Get(variable) => {
                let variables = self.variables.borrow();
                variables[variable].iter().map(|it| it.get()).collect()
            }
            Expr::Load(access) => {
                Place::new(self.code, access, self.scalar(access.index)).load(value.ty)
            }

            Expr::Splat(a) if self.whole_vectors => vec![self.scalar(a).splat(width)],
            Expr::Splat(a) => vec![self.scalar(a); width],
            Expr::Pack(ref ids) => {
                let elements: Vec<_> = ids.iter().map(|&id| self.scalar(id)).collect();
                if self.whole_vectors {
                    vec![Val::pack(&elements)]
                } else {
                    elements
                }
            }
            Expr::Extract(a, start) if self.whole_vectors => {
                vec![self.scalar(a).slice(start, width)]
            }
            Expr::Extract(a, start) => self.values.borrow()[a][start..start + width].to_vec(),

            Expr::Infix(op, a, b) => self.each([a, b], |[a, b]| a.infix(op, b)),
            Expr::Negate(a) => self.each([a], |[a]| -a),
            Expr::Select(ids) => self.each(ids, |[mask, a, b]| mask.select(a, b)),
            Expr::Convert(a) => self.each([a], |[a]| a.convert(elem)),
            Expr::Reinterpret(a) => self.each([a], |[a]| a.reinterpret(elem)),
            Expr::ShuffleXor(a, lanes) => self.each([a], |[a]| a.shuffle_xor(lanes)),

            Expr::Unary(op, a) => self.each([a], |[a]| semantics::unary(op, a)),
            Expr::Binary(op, a, b) => self.each([a, b], |[a, b]| semantics::binary(op, a, b)),
            Expr::MulAdd(ids) => self.each(ids, semantics::mul_add),
            Expr::Cast(to, a) => self.each([a], |[a]| semantics::cast(a, to)),
            Expr::Widen(from, a) => self.each([a], |[a]| halves::widen(a, from)),
            Expr::Narrow(to, a) => self.each([a], |[a]| halves::narrow(a, to)),

            Expr::Counter => unreachable!("its loop defines it"),
            Expr::Call(..) => unreachable!("templates cannot write it"),
        }
    }
}
