//! A nest that tasks are still being added to.

use std::collections::HashMap;

use super::graph::{Graph, Task, Work};
use super::rules::Refusal;
use crate::plan::nest::{ArrayType, Axis, Body, Level, Op, Store, Value, ValueId};
use crate::program::number::Input;
use crate::program::{Expr, NodeId};
use crate::{Elem, Shape, Storage, View};

/// The axis of the nest along which each axis of a value lies.
pub(super) type Axes = [Option<Axis>; 2];

pub(super) const STRAIGHT: Axes = [Some(Axis::Row), Some(Axis::Col)];
pub(super) const CROSSED: Axes = [Some(Axis::Col), Some(Axis::Row)];

/// A view laid along a nest's axes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub view: View,
    /// Along rows and columns; 0 along an axis of fewer than two elements.
    pub strides: [usize; 2],
    pub level: Level,
    /// Whether this is a product's factor, whose strides are its own.
    pub factor: bool,
}

impl Access {
    /// Whether the two reach the same element at every place in the nest.
    fn coincides(&self, other: &Self) -> bool {
        let key = |access: &Self| {
            (
                access.view.storage,
                access.view.offset,
                access.strides,
                access.level,
            )
        };
        key(self) == key(other) && !self.factor && !other.factor
    }

    /// How strongly a matrix prefers the nest's present orientation; negative if it would
    /// rather have rows and columns swapped.
    pub fn preference(&self) -> isize {
        let bytes = self.view.elem.bytes() as isize;
        match self.strides {
            _ if self.level != Level::Cell || self.factor => 0,
            [0, 0] => 0,
            [row, col] if row == 0 || (col != 0 && col < row) => bytes,
            _ => -bytes,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Draft {
    /// Until the plan is finished, no array has a unit axis, and some values may be dead.
    pub body: Body,
    pub extents: [usize; 2],
    pub depth: usize,
    /// One for each of the body's arrays.
    pub accesses: Vec<Access>,
    pub inputs: Vec<Input>,
    pub statements: Vec<usize>,
    pub split: Option<Refusal>,
}

/// What adding a task found.
#[derive(Clone, Copy, Debug)]
pub(super) struct Added {
    /// The task's target, with its layout settled.
    pub target: View,
    /// Whether it takes a value that the nest stores.
    pub continues: bool,
    /// Whether it uses cells that the nest already had.
    pub shares_cells: bool,
    /// The sum of [`Access::preference`] over its matrices.
    pub preference: isize,
}

impl Draft {
    /// An empty nest over a shape laid along `axes`.
    pub fn new(shape: Shape, axes: Axes) -> Self {
        let mut extents = [1, 1];
        for (axis, extent) in axes.into_iter().flatten().zip(shape.extents()) {
            extents[axis as usize] = extent;
        }
        Self {
            body: Body {
                rank: shape.rank(),
                ..Body::default()
            },
            extents,
            depth: 1,
            accesses: Vec::new(),
            inputs: Vec::new(),
            statements: Vec::new(),
            split: None,
        }
    }

    /// Whether a task that reads and writes these views must run after this nest, or in it.
    pub fn precedes(&self, reads: &[View], target: &View) -> bool {
        let written = self
            .body
            .stores
            .iter()
            .map(|store| &self.accesses[store.array].view);
        written
            .flat_map(|view| reads.iter().map(move |read| (view, read)))
            .any(|(view, read)| view.may_overlap(read))
            || self
                .accesses
                .iter()
                .any(|access| access.view.may_overlap(target))
    }

    /// Adds a task whose domain lies along `axes`. `targets` are those of the earlier tasks.
    /// After a refusal the draft is spoilt.
    pub fn add(
        &mut self,
        graph: &Graph,
        targets: &[View],
        task: &Task,
        axes: Axes,
    ) -> Result<Added, Refusal> {
        let added = Added {
            target: task.target,
            continues: false,
            shares_cells: false,
            preference: 0,
        };
        let old_values = self.body.values.len();
        let mut lowering = Lowering {
            draft: self,
            graph,
            targets,
            old_values,
            lowered: HashMap::new(),
            added,
        };
        lowering.task(task, axes)?;
        let added = lowering.added;
        if self.statements.last() != Some(&task.statement) {
            self.statements.push(task.statement);
        }
        Ok(added)
    }

    fn level(&self, axes: Axes) -> Level {
        let level = axes
            .into_iter()
            .flatten()
            .map(Axis::level)
            .fold(Level::Uniform, Level::join);
        if self.body.rank == 1 && level != Level::Uniform {
            Level::Cell
        } else {
            level
        }
    }

    fn access(&self, view: View, axes: Axes) -> Access {
        let mut strides = [0, 0];
        for (index, axis) in axes.into_iter().flatten().enumerate() {
            strides[axis as usize] = if view.shape.extents()[index] > 1 {
                view.strides[index]
            } else {
                0
            };
        }
        Access {
            view,
            strides,
            level: self.level(axes),
            factor: false,
        }
    }

    fn array(&mut self, access: Access) -> usize {
        self.accesses
            .iter()
            .position(|known| known.coincides(&access))
            .unwrap_or_else(|| {
                self.accesses.push(access);
                self.body.arrays.push(ArrayType {
                    elem: access.view.elem,
                    level: access.level,
                    unit: None,
                });
                self.accesses.len() - 1
            })
    }
}

/// The adding of one task.
struct Lowering<'a> {
    draft: &'a mut Draft,
    graph: &'a Graph,
    targets: &'a [View],
    old_values: usize,
    lowered: HashMap<(NodeId, Axes), ValueId>,
    added: Added,
}

impl Lowering<'_> {
    fn task(&mut self, task: &Task, axes: Axes) -> Result<(), Refusal> {
        let target_axes = limit(axes, task.target.shape);
        let (elem, level) = (task.target.elem.compute(), self.draft.level(target_axes));
        let value = match task.work {
            Work::Map(id) => self.node(id, axes)?,
            Work::Reduce(op, id) => {
                let value = self.node(id, axes)?;
                self.value(
                    Op::Reduce {
                        op,
                        over: self.draft.level(axes),
                        value,
                    },
                    elem,
                    level,
                )
            }
            Work::Product(a, b) => {
                self.draft.depth = self.graph.nodes[a.0].shape.extents()[1];
                let [a, b] = [a, b].map(|id| {
                    let access = self.draft.access(self.view(id), STRAIGHT);
                    self.draft.array(Access {
                        factor: true,
                        ..access
                    })
                });
                self.value(Op::Product { a, b }, elem, level)
            }
        };
        self.store(task.target, target_axes, value)
    }

    fn store(&mut self, mut target: View, axes: Axes, value: ValueId) -> Result<(), Refusal> {
        if !matches!(target.storage, Storage::Temporary(_)) {
            // A scattered write costs more than a scattered read.
            self.added.preference += self.draft.access(target, axes).preference() * 3 / 2;
        } else if axes == CROSSED {
            target =
                View::dense(target.storage, target.elem, target.transposed().shape).transposed();
        }
        self.added.target = target;
        let access = self.draft.access(target, axes);
        if self
            .draft
            .accesses
            .iter()
            .any(|other| other.view.may_overlap(&target) && !other.coincides(&access))
        {
            return Err("it overwrites elements that the kernel before uses elsewhere");
        }
        let array = self.draft.array(access);
        self.draft.body.stores.retain(|store| store.array != array);
        self.draft.body.stores.push(Store { array, value });
        Ok(())
    }

    /// The memory that a load, or a window or transpose of one, stands for.
    fn view(&self, id: NodeId) -> View {
        match self.graph.nodes[id.0].expr {
            Expr::Load(View {
                storage: Storage::Temporary(task),
                ..
            }) => self.targets[task],
            Expr::Load(view) => view,
            Expr::Transpose(a) => self.view(a).transposed(),
            Expr::Window(a, window) => self.view(a).window(&window),
            expr => unreachable!("{expr:?} is not in memory"),
        }
    }

    fn node(&mut self, id: NodeId, axes: Axes) -> Result<ValueId, Refusal> {
        let node = self.graph.nodes[id.0];
        let axes = limit(axes, node.shape);
        if let Some(&value) = self.lowered.get(&(id, axes)) {
            return Ok(value);
        }
        let (elem, [first, second]) = (node.elem.compute(), axes);
        let value = match node.expr {
            Expr::Load(_) | Expr::Window(..) => self.load(self.view(id), axes)?,
            Expr::Constant(number) => self.map(Op::Constant(number), elem),
            Expr::Input(input) => self.input(input, elem),
            Expr::Iota => {
                let axis = first.expect("a vector has an axis");
                self.value(Op::Position(axis), elem, self.draft.level(axes))
            }
            Expr::Unary(op, a) => {
                let op = Op::Unary(op, self.node(a, axes)?);
                self.map(op, elem)
            }
            Expr::Binary(op, a, b) => {
                let op = Op::Binary(op, self.node(a, axes)?, self.node(b, axes)?);
                self.map(op, elem)
            }
            Expr::Select(mask, a, b) => {
                let op = Op::Select(
                    self.node(mask, axes)?,
                    self.node(a, axes)?,
                    self.node(b, axes)?,
                );
                self.map(op, elem)
            }
            Expr::Cast(a) => {
                let value = self.node(a, axes)?;
                self.cast(value, node.elem)
            }
            Expr::Transpose(a) | Expr::AsRows(a) => self.node(a, [second, first])?,
            Expr::AsCols(a) => self.node(a, axes)?,
            Expr::Reduce(..) | Expr::Product(..) => unreachable!("these are tasks"),
        };
        self.lowered.insert((id, axes), value);
        Ok(value)
    }

    /// Reads memory, or takes the value that the nest is going to store there.
    fn load(&mut self, view: View, axes: Axes) -> Result<ValueId, Refusal> {
        let access = self.draft.access(view, axes);
        self.added.preference += access.preference();
        let accesses = &self.draft.accesses;
        let reaches = |store: &&Store| {
            accesses[store.array].coincides(&access)
                || accesses[store.array].view.may_overlap(&view)
        };
        match self.draft.body.stores.iter().find(reaches).copied() {
            None => {
                let array = self.draft.array(access);
                Ok(self.value(Op::Load(array), view.elem.compute(), access.level))
            }
            Some(store) if accesses[store.array].coincides(&access) => {
                self.added.continues = true;
                self.added.shares_cells |= access.level == Level::Cell;
                Ok(self.cast(store.value, view.elem))
            }
            Some(_) => Err("it reads elements that the kernel before computes elsewhere"),
        }
    }

    fn input(&mut self, input: Input, elem: Elem) -> ValueId {
        let index = intern(&mut self.draft.inputs, input);
        self.map(Op::Input(index), elem)
    }

    fn cast(&mut self, value: ValueId, to: Elem) -> ValueId {
        if self.draft.body[value].elem == to {
            value
        } else {
            self.map(Op::Cast(to, value), to.compute())
        }
    }

    fn map(&mut self, op: Op, elem: Elem) -> ValueId {
        let levels = op
            .operands()
            .into_iter()
            .map(|operand| self.draft.body[operand].level);
        self.value(op, elem, levels.fold(Level::Uniform, Level::join))
    }

    fn value(&mut self, op: Op, elem: Elem, level: Level) -> ValueId {
        let index = intern(&mut self.draft.body.values, Value { op, elem, level });
        self.added.shares_cells |= index < self.old_values && level == Level::Cell;
        ValueId(index)
    }
}

/// The position of an item, which is added if it is new.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    let known = items.iter().position(|known| *known == item);
    known.unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// As many of `axes` as a shape has.
fn limit(axes: Axes, shape: Shape) -> Axes {
    [0, 1].map(|index| axes[index].filter(|_| index < shape.rank()))
}
