//! Builds one kernel: its parameters, variables and control flow.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::names::Names;
use super::{
    Asm, Code, Effect, Expr, INDEX, Id, Kernel, Memory, Operand, Stmt, Ty, Unroll, Val, Value,
    Variable, validate,
};
use crate::kernel::signature::{Arg, Param, TensorMap};
use crate::kernel::size::Size;
use crate::plan::nest::Axis;
use crate::{Dialect, Elem, Number, Target};

/// CUDA's limit on statically declared shared memory.
const STATIC_SHARED_BYTES: usize = 48 * 1024;

/// A block under construction, with the pure values that it already holds.
#[derive(Default)]
struct Scope {
    statements: Vec<Stmt>,
    known: HashMap<(Expr, Ty), Id>,
}

#[derive(Default)]
pub(super) struct State {
    pub values: Vec<Value>,
    pub memories: Vec<Memory>,
    pub params: Vec<Param>,
    pub names: Names,
    pub shared_bytes: usize,
    variables: Vec<Variable>,
    scopes: Vec<Scope>,
    overlaps: bool,
    resident_groups: Option<usize>,
    cluster: Option<usize>,
}

/// Records a kernel as its methods, and those of its [`Val`]s, are called.
///
/// Rust's `for` runs while generating; [`Builder::for_step`] and [`Builder::when`] run on the
/// device. Misuse is a bug in a template, and panics.
pub struct Builder {
    name: &'static str,
    group_size: usize,
    target: Target,
    pub(super) state: RefCell<State>,
}

impl Builder {
    /// Starts the kernel `name`, to be launched with `group_size` lanes in a group.
    pub fn new(name: &'static str, group_size: usize, target: &Target) -> Self {
        let mut state = State {
            scopes: vec![Scope::default()],
            ..State::default()
        };
        state.names.fresh(name);
        Self {
            name,
            group_size,
            target: target.clone(),
            state: RefCell::new(state),
        }
    }

    /// The device that the kernel is for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Lanes in a group.
    pub fn group_size(&self) -> usize {
        self.group_size
    }

    /// Ends and validates the kernel, which is launched with this many groups.
    pub fn finish(&self, groups: Size) -> Kernel {
        let mut state = self.state.take();
        let code = Code {
            values: state.values,
            variables: state.variables,
            memories: state.memories,
            body: state.scopes.remove(0).statements,
            resident_groups: state.resident_groups,
            cluster: state.cluster,
            names: state.names,
        };
        if let Err(fault) = validate::validate(&code) {
            panic!("the kernel `{}` is invalid: {fault}", self.name);
        }
        let dynamic =
            self.target.dialect == Dialect::Cuda && state.shared_bytes > STATIC_SHARED_BYTES;
        Kernel {
            name: self.name.to_owned(),
            params: state.params,
            group_size: self.group_size as u32,
            groups,
            dynamic_shared_bytes: if dynamic {
                state.shared_bytes as u32
            } else {
                0
            },
            overlaps: state.overlaps,
            code,
        }
    }

    pub(super) fn push(&self, statement: Stmt) {
        let mut state = self.state.borrow_mut();
        state
            .scopes
            .last_mut()
            .expect("the kernel's scope stays open")
            .statements
            .push(statement);
    }

    /// Defines a value here, or finds an equal one that is in scope.
    pub(super) fn define(&self, expr: Expr, ty: Ty) -> Val<'_> {
        let state = &mut *self.state.borrow_mut();
        let pure = !matches!(
            expr,
            Expr::Get(_) | Expr::Load(_) | Expr::ShuffleXor(..) | Expr::Counter
        );
        let key = (expr, ty);
        if let Some(&id) = state.scopes.iter().find_map(|scope| scope.known.get(&key)) {
            return Val { k: self, id };
        }
        let id = state.values.len();
        state.values.push(Value {
            expr: key.0.clone(),
            ty,
            name: None,
        });
        let depth = if key.0.is_leaf() {
            0
        } else {
            state.scopes.len() - 1
        };
        let scope = &mut state.scopes[depth];
        if !key.0.is_leaf() && key.0 != Expr::Counter {
            scope.statements.push(Stmt::Let(id));
        }
        if pure {
            scope.known.insert(key, id);
        }
        Val { k: self, id }
    }

    fn block(&self, body: impl FnOnce()) -> Vec<Stmt> {
        self.state.borrow_mut().scopes.push(Scope::default());
        body();
        self.state
            .borrow_mut()
            .scopes
            .pop()
            .expect("pushed above")
            .statements
    }

    /// The position of the parameter that passes `arg`, added if it is new.
    pub(super) fn param(&self, name: &str, arg: Arg, elem: Elem) -> usize {
        let state = &mut *self.state.borrow_mut();
        state
            .params
            .iter()
            .position(|param| param.arg == arg)
            .unwrap_or_else(|| {
                state.params.push(Param {
                    name: state.names.fresh(name),
                    arg,
                    elem,
                    written: false,
                });
                state.params.len() - 1
            })
    }

    /// An index that the host computes.
    pub fn size(&self, name: &str, size: &Size) -> Val<'_> {
        match size {
            Size::Fixed(value) => self.index(*value),
            _ => self.define(
                Expr::Param(self.param(name, Arg::Size(size.clone()), INDEX)),
                INDEX.into(),
            ),
        }
    }

    /// The group's number of rows or columns.
    pub fn extent(&self, axis: Axis) -> Val<'_> {
        self.size(["rows", "cols"][axis as usize], &Size::Extent(axis))
    }

    /// One of the group's inputs.
    pub fn input(&self, name: &str, input: usize, elem: Elem) -> Val<'_> {
        if elem == Elem::Bool {
            return self.input(name, input, Elem::U32).ne(0);
        }
        self.define(
            Expr::Param(self.param(name, Arg::Input(input), elem)),
            elem.into(),
        )
    }

    /// The address of a tensor map that the host encodes.
    pub fn tensor_map(&self, name: &str, map: TensorMap) -> Val<'_> {
        let elem = map.elem;
        let param = self.param(name, Arg::TensorMap(map.into()), elem);
        self.define(Expr::ParamAddress(param), Elem::U64.into())
    }

    /// A scalar constant.
    pub fn number(&self, number: Number) -> Val<'_> {
        self.define(Expr::Constant(number), number.elem.into())
    }

    /// `value as T` in every element of `ty`.
    pub fn constant(&self, ty: impl Into<Ty>, value: f64) -> Val<'_> {
        let ty = ty.into();
        self.number(Number::from_f64(ty.elem, value))
            .splat(ty.width)
    }

    /// An `i32` constant, for arithmetic inside a tile. It widens where it meets an index.
    pub fn int(&self, value: usize) -> Val<'_> {
        self.number(Number::from_i128(Elem::I32, value as i128))
    }

    /// An index constant.
    pub fn index(&self, value: usize) -> Val<'_> {
        self.number(Number::from_i128(INDEX, value as i128))
    }

    /// The mask that holds.
    pub fn always(&self) -> Val<'_> {
        self.constant(Elem::Bool, 1.0)
    }

    /// This lane's number in its group, as an `i32`.
    pub fn lane(&self) -> Val<'_> {
        match self.group_size {
            1 => self.int(0),
            _ => self.define(Expr::Lane, Elem::I32.into()).named("lane"),
        }
    }

    /// This group's number in the grid, as an `i32`.
    pub fn group_id(&self) -> Val<'_> {
        self.define(Expr::GroupId, Elem::I32.into()).named("group")
    }

    /// A variable with a first value.
    pub fn var<'k>(&'k self, name: &str, init: Val<'k>) -> Var<'k> {
        let pieces = init.pieces();
        let declare = |piece: &Val<'_>| self.declare(name, piece.ty(), Some(piece.id));
        let ids: Vec<_> = pieces.iter().map(declare).collect();
        Var {
            k: self,
            first: ids[0],
            pieces: ids.len(),
            ty: init.ty(),
        }
    }

    /// A scalar variable with no value yet, for inline PTX to write.
    pub fn output(&self, name: &str, elem: Elem) -> Var<'_> {
        Var {
            k: self,
            first: self.declare(name, elem.into(), None),
            pieces: 1,
            ty: elem.into(),
        }
    }

    fn declare(&self, name: &str, ty: Ty, init: Option<Id>) -> usize {
        let variable = {
            let state = &mut *self.state.borrow_mut();
            state.variables.push(Variable {
                name: state.names.fresh(name),
                ty,
            });
            state.variables.len() - 1
        };
        self.push(Stmt::Declare(variable, init));
        variable
    }

    /// Runs `body` for each `step`th index of `range`.
    pub fn for_step<'k>(
        &'k self,
        name: &str,
        range: Range<Val<'k>>,
        step: impl Operand<'k>,
        body: impl FnOnce(Val<'k>),
    ) {
        self.for_unrolled(name, range, step, Unroll::Auto, body);
    }

    /// [`Builder::for_step`], with a request to the compiler.
    pub fn for_unrolled<'k>(
        &'k self,
        name: &str,
        range: Range<Val<'k>>,
        step: impl Operand<'k>,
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
        if self.group_size > 1 {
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
            self.target.capabilities.inline_ptx,
            "inline PTX needs a CUDA target"
        );
        assert!(outputs.iter().all(|var| var.ty.width == 1));
        let outputs = outputs.iter().map(|var| var.first).collect();
        let inputs = inputs.iter().map(|val| val.id).collect();
        self.push(Stmt::Asm(Asm {
            text: text.into(),
            outputs,
            inputs,
            effect,
        }));
    }

    /// Lets the device start this kernel while the one before it drains, where it can.
    /// Every lane must pass through here before it touches global memory.
    pub fn overlap_launches(&self) {
        if self.target.capabilities.dependent_launch {
            self.asm("griddepcontrol.wait;", Effect::Memory, &[], &[]);
            self.asm(
                "griddepcontrol.launch_dependents;",
                Effect::Memory,
                &[],
                &[],
            );
            self.state.borrow_mut().overlaps = true;
        }
    }

    /// [`Builder::overlap_launches`], but the next kernel does not start before this one's
    /// groups end: groups that start early are spread unevenly, which long ones cannot afford.
    pub fn follow_launch(&self) {
        if self.target.capabilities.dependent_launch {
            self.asm("griddepcontrol.wait;", Effect::Memory, &[], &[]);
            self.state.borrow_mut().overlaps = true;
        }
    }

    /// Has CUDA run each `groups` consecutive groups together, with access to each other's
    /// shared memory. The grid must be a multiple of that.
    pub fn form_clusters(&self, groups: usize) {
        assert!(groups == 1 || self.target.capabilities.clusters);
        self.state.borrow_mut().cluster = (groups > 1).then_some(groups);
    }

    /// Has a CUDA compiler cap registers so that this many groups share a multiprocessor.
    pub fn leave_room_for(&self, groups: usize) {
        self.state.borrow_mut().resident_groups = Some(groups);
    }
}

/// A mutable register, or on a GPU one register for each element of a vector.
#[derive(Clone, Copy)]
pub struct Var<'k> {
    k: &'k Builder,
    first: usize,
    pieces: usize,
    ty: Ty,
}

impl<'k> Var<'k> {
    /// Its type.
    pub fn ty(self) -> Ty {
        self.ty
    }

    /// Its value at this point.
    pub fn get(self) -> Val<'k> {
        let ty = Ty::new(self.ty.elem, self.ty.width / self.pieces);
        let pieces: Vec<_> = (0..self.pieces)
            .map(|piece| self.k.define(Expr::Get(self.first + piece), ty))
            .collect();
        Val::pack(&pieces)
    }

    /// Replaces its value.
    pub fn set(self, value: Val<'k>) {
        let value = value.splat(self.ty.width);
        assert_eq!(value.ty(), self.ty);
        for (piece, value) in value.pieces().into_iter().enumerate() {
            self.k.push(Stmt::Set(self.first + piece, value.id));
        }
    }
}
