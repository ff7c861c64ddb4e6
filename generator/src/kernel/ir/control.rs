//! Variables, loops and branches.

use std::ops::Range;

use super::builder::Builder;
use super::code::{Asm, Effect, Expr, Id, Stmt, Ty, Unroll, Variable};
use super::val::{IntoVal, Val};
use crate::Elem;

impl Builder {
    /// A variable with a first value.
    pub fn var<'k>(&'k self, name: &'static str, init: Val<'k>) -> Var<'k> {
        self.declare(name, init.ty(), Some(init.id))
    }

    /// A scalar variable with no value yet, for inline PTX to write.
    pub fn output(&self, name: &'static str, elem: Elem) -> Var<'_> {
        self.declare(name, elem.into(), None)
    }

    fn declare(&self, name: &'static str, ty: Ty, init: Option<Id>) -> Var<'_> {
        let index = {
            let variables = &mut self.state.borrow_mut().variables;
            variables.push(Variable { name, ty });
            variables.len() - 1
        };
        self.push(Stmt::Declare(index, init));
        Var { k: self, index, ty }
    }

    /// Runs `body` for each `step`th index of `range`.
    pub fn for_step<'k>(
        &'k self,
        name: &'static str,
        range: Range<Val<'k>>,
        step: impl IntoVal<'k>,
        body: impl FnOnce(Val<'k>),
    ) {
        self.for_unrolled(name, range, step, Unroll::Auto, body);
    }

    /// [`Builder::for_step`], with a request to the compiler.
    pub fn for_unrolled<'k>(
        &'k self,
        name: &'static str,
        range: Range<Val<'k>>,
        step: impl IntoVal<'k>,
        unroll: Unroll,
        body: impl FnOnce(Val<'k>),
    ) {
        let (start, end) = range.start.unify(range.end);
        let step = step.like(start).convert(start.ty().elem);
        let counter = self.define(Expr::Counter, start.ty()).named(name);
        let body = self.block(|| body(counter));
        self.push(Stmt::For {
            counter: counter.id,
            start: start.id,
            end: end.id,
            step: step.id,
            unroll,
            body,
        });
    }

    /// Runs `then` where a scalar mask holds.
    pub fn when(&self, condition: Val<'_>, then: impl FnOnce()) {
        self.branch(condition, then, || {});
    }

    /// Runs `then` where a scalar mask holds, and `otherwise` where it does not.
    pub fn branch(&self, condition: Val<'_>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        assert_eq!(condition.ty(), Elem::Bool.into());
        match condition.known() {
            Some(0) => otherwise(),
            Some(_) => then(),
            None => {
                let (then, otherwise) = (self.block(then), self.block(otherwise));
                if then.is_empty() && otherwise.is_empty() {
                    return;
                }
                self.push(Stmt::If {
                    condition: condition.id,
                    then,
                    otherwise,
                });
            }
        }
    }

    /// Waits for the whole group, and orders its accesses to shared memory.
    pub fn barrier(&self) {
        if self.group_size() > 1 {
            self.push(Stmt::Barrier);
        }
    }

    /// A comment in the printed source.
    pub fn comment(&self, text: &'static str) {
        self.push(Stmt::Comment(text));
    }

    /// Inline PTX over scalars. Operands are `%0`, `%1` and so on, outputs first.
    pub fn asm(
        &self,
        text: impl Into<String>,
        effect: Effect,
        outputs: &[Var<'_>],
        inputs: &[Val<'_>],
    ) {
        assert!(
            self.target().capabilities.inline_ptx,
            "inline PTX needs a CUDA target"
        );
        assert!(outputs.iter().all(|var| var.ty.width == 1));
        let outputs = outputs.iter().map(|var| var.index).collect();
        let inputs = inputs.iter().map(|val| val.id).collect();
        self.push(Stmt::Asm(Asm {
            text: text.into(),
            outputs,
            inputs,
            effect,
        }));
    }
}

/// A mutable scalar or vector.
#[derive(Clone, Copy)]
pub struct Var<'k> {
    k: &'k Builder,
    index: usize,
    ty: Ty,
}

impl<'k> Var<'k> {
    /// Its type.
    pub fn ty(self) -> Ty {
        self.ty
    }

    /// Its value at this point.
    pub fn get(self) -> Val<'k> {
        self.k.define(Expr::Get(self.index), self.ty)
    }

    /// Replaces its value.
    pub fn set(self, value: Val<'k>) {
        let value = value.splat(self.ty.width);
        assert_eq!(value.ty(), self.ty);
        self.k.push(Stmt::Set(self.index, value.id));
    }
}
