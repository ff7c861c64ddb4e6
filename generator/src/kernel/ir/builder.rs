//! Records one kernel: its parameters, values and open blocks.

use std::cell::RefCell;
use std::collections::HashMap;

use super::code::{Allocation, Code, Expr, Id, Kernel, Stmt, Ty, Value, Variable};
use super::validate::validate;
use crate::kernel::names::Names;
use crate::kernel::signature::{Arg, Param};
use crate::kernel::size::Size;
use crate::{Dialect, Elem, Target};

/// CUDA's limit on statically declared shared memory.
const STATIC_SHARED_BYTES: usize = 48 * 1024;

/// A block under construction.
#[derive(Default)]
struct Scope {
    statements: Vec<Stmt>,
    /// Tells this block from every other that has been open at its depth.
    serial: usize,
}

/// A pure value, which can be used again while the block that defines it is open.
struct Known {
    id: Id,
    depth: usize,
    serial: usize,
}

#[derive(Default)]
pub(super) struct State {
    pub values: Vec<Value>,
    pub allocations: Vec<Allocation>,
    pub params: Vec<Param>,
    pub names: Names,
    pub shared_bytes: usize,
    pub variables: Vec<Variable>,
    /// The number of the nest's batch indices.
    pub batch: usize,
    /// Whether the template deals the batch's members out itself, and the one that it is working on.
    pub deals_members: bool,
    pub member: Option<Id>,
    /// The mask that all of the kernel's code is under, if it is in a loop that can stop.
    pub running: Option<Id>,
    scopes: Vec<Scope>,
    blocks_opened: usize,
    known: HashMap<(Expr, Ty), Known>,
    overlaps: bool,
    resident_groups: Option<usize>,
    cluster: Option<usize>,
}

/// Records a kernel as its methods, and those of its values, are called.
///
/// Rust's `for` runs while generating; [`Builder::for_step`] and [`Builder::when`] run on the
/// device. Misuse is a bug in a template, and panics.
pub struct Builder {
    name: String,
    group_size: usize,
    target: Target,
    pub(super) state: RefCell<State>,
}

impl Builder {
    /// Starts the kernel `name`, to be launched with `group_size` lanes in a group.
    pub fn new(name: &str, group_size: usize, target: &Target) -> Self {
        let mut state = State {
            scopes: vec![Scope::default()],
            ..State::default()
        };
        state.names.fresh(name);
        Self {
            name: name.to_owned(),
            group_size,
            target: target.clone(),
            state: RefCell::new(state),
        }
    }

    /// Starts another body for a kernel, with the same parameters, arrays and launch.
    pub(in crate::kernel) fn replacing(kernel: &Kernel, target: &Target) -> Self {
        let builder = Self::new(&kernel.name, kernel.group_size as usize, target);
        builder.state.replace(State {
            params: kernel.params.clone(),
            allocations: kernel.code.allocations.clone(),
            names: kernel.code.names.clone(),
            // Only dynamic shared memory shows in the launch.
            shared_bytes: kernel.dynamic_shared_bytes as usize,
            overlaps: kernel.overlaps,
            resident_groups: kernel.code.resident_groups,
            cluster: kernel.code.cluster,
            scopes: vec![Scope::default()],
            ..State::default()
        });
        builder
    }

    /// The device that the kernel is for. Templates choose how to work by it.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Lanes in a group.
    pub fn group_size(&self) -> usize {
        self.group_size
    }

    /// Ends and validates the kernel, which is launched with this many groups.
    pub fn finish(&self, groups: Size) -> Kernel {
        let groups = self.close_nest(groups);
        let mut state = self.state.take();
        let code = Code {
            values: state.values,
            variables: state.variables,
            allocations: state.allocations,
            body: state.scopes.remove(0).statements,
            resident_groups: state.resident_groups,
            cluster: state.cluster,
            names: state.names,
        };
        if let Err(fault) = validate(&code) {
            panic!("the kernel `{}` is invalid: {fault}", self.name);
        }
        let dynamic =
            self.target.dialect == Dialect::Cuda && state.shared_bytes > STATIC_SHARED_BYTES;
        Kernel {
            name: self.name.clone(),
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

    pub(in crate::kernel) fn push(&self, statement: Stmt) {
        let mut state = self.state.borrow_mut();
        state
            .scopes
            .last_mut()
            .expect("the kernel's scope stays open")
            .statements
            .push(statement);
    }

    /// Defines a value here, or finds an equal one that is in scope.
    pub(super) fn intern(&self, expr: Expr, ty: Ty) -> Id {
        let state = &mut *self.state.borrow_mut();
        let id = state.values.len();
        let pure = !matches!(
            expr,
            Expr::Get(_) | Expr::Load(_) | Expr::ShuffleXor(..) | Expr::Counter
        );
        let depth = if expr.is_leaf() {
            0
        } else {
            state.scopes.len() - 1
        };
        if pure {
            let serial = state.scopes[depth].serial;
            let new = || Known { id, depth, serial };
            let known = state.known.entry((expr.clone(), ty)).or_insert_with(new);
            let scope = state.scopes.get(known.depth);
            if scope.is_none_or(|scope| scope.serial != known.serial) {
                *known = new();
            }
            if known.id != id {
                return known.id;
            }
        }
        if !expr.is_leaf() && expr != Expr::Counter {
            state.scopes[depth].statements.push(Stmt::Let(id));
        }
        let name = None;
        state.values.push(Value { expr, ty, name });
        id
    }

    /// The statements that `body` records.
    pub(super) fn block(&self, body: impl FnOnce()) -> Vec<Stmt> {
        self.open_block();
        body();
        self.close_block()
    }

    pub(super) fn open_block(&self) {
        let state = &mut *self.state.borrow_mut();
        state.blocks_opened += 1;
        state.scopes.push(Scope {
            statements: Vec::new(),
            serial: state.blocks_opened,
        });
    }

    pub(super) fn close_block(&self) -> Vec<Stmt> {
        let scope = self.state.borrow_mut().scopes.pop();
        scope.expect("a block is open").statements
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

    /// Lets the device start this kernel while the one before it drains, where it can.
    /// Every lane must pass through here before it touches global memory.
    pub fn overlap_launches(&self) {
        self.await_launch(true);
    }

    /// [`Builder::overlap_launches`], but the next kernel does not start before this one's
    /// groups end: groups that start early are spread unevenly, which long ones cannot afford.
    pub fn follow_launch(&self) {
        self.await_launch(false);
    }

    fn await_launch(&self, release: bool) {
        self.push(Stmt::AwaitLaunch { release });
        self.state.borrow_mut().overlaps = self.target.capabilities.dependent_launch;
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
