//! Adds one task's values and store to a draft.

mod entries;
mod factors;
mod pair;
mod panel;
mod shifted;

use std::collections::HashMap;

use vcl_sparse::layout::{Encoding, Format};

use super::access::{Access, Axes, Reach};
use super::draft::Draft;
use super::graph::Graph;
use super::task::{Task, Work};
use crate::plan::nest::{Axis, Level, Op, Refusal, Scatter, Store, Value, ValueId};
use crate::program::fault::{self, Suspect};
use crate::program::number::Input;
use crate::program::shape::count;
use crate::program::{Expr, NodeId, Outside, Repeats};
use crate::{Binary, Elem, Number, Shape, Storage, View};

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
    /// Adds a task whose domain lies along `axes`. `targets` are those of the earlier tasks.
    /// After a refusal the draft is spoilt.
    pub fn add(
        &mut self,
        graph: &Graph<'_>,
        targets: &[View],
        task: &Task,
        axes: Axes,
    ) -> Result<Added, Refusal> {
        let mut lowering = Lowering::of(self, graph, targets, task.target);
        lowering.task(task, axes)?;
        let added = lowering.added;
        self.serve(task.statement);
        Ok(added)
    }

    fn serve(&mut self, statement: usize) {
        if let Err(place) = self.statements.binary_search(&statement) {
            self.statements.insert(place, statement);
        }
    }
}

struct Lowering<'a> {
    draft: &'a mut Draft,
    graph: &'a Graph<'a>,
    targets: &'a [View],
    old_values: usize,
    lowered: HashMap<(NodeId, Axes), ValueId>,
    added: Added,
}

impl<'a> Lowering<'a> {
    fn of(draft: &'a mut Draft, graph: &'a Graph<'a>, targets: &'a [View], target: View) -> Self {
        Self {
            old_values: draft.body.values.len(),
            draft,
            graph,
            targets,
            lowered: HashMap::new(),
            added: Added {
                target,
                continues: false,
                shares_cells: false,
                preference: 0,
            },
        }
    }

    fn task(&mut self, task: &Task, axes: Axes) -> Result<(), Refusal> {
        let target_axes = limit(axes, task.target.shape);
        let (elem, level) = (task.target.elem.compute(), self.draft.level(&target_axes));
        if let Some(entries) = task.over {
            let structure = self.graph.program.structure(entries.pattern);
            let layout = structure.layout(entries.format).expect("it was chosen");
            let encoding = match task.work {
                Work::Map(_) if entries.format == Format::Csr => Encoding::LOCATED,
                _ => layout.encoding,
            };
            (self.draft.over, self.draft.body.pattern) = (task.over, Some(encoding));
        }
        let value = match task.work {
            Work::Map(id) if task.over.is_some() && task.target.shape.rank() == 1 => {
                let value = self.node(id, axes)?;
                self.store_entries(task.target, value);
                return Ok(());
            }
            Work::Product(a, b, _) if task.over.is_some() => {
                self.draft.depth = self.graph.nodes[b.0].shape.as_matrix()[0];
                let a = self
                    .draft
                    .access(self.view(a), Axes::new(), Reach::Gathered(0));
                let b = self.draft.access(self.view(b), axes, Reach::Factor);
                let [a, b] = [a, b].map(|access| self.draft.array(access));
                self.value(Op::Product { a, b }, elem, level)
            }
            Work::Map(id) if self.draft.body.lines.is_some() => {
                return self.across_breadth(|it| {
                    let value = it.node(id, axes)?;
                    it.store(task, axes, value)
                });
            }
            Work::Map(id) => match self.draft.square_axis(task.target.shape) {
                Some(axis) => self.with_depth_along(axis, true, |it| it.node(id, axes))?,
                None => self.node(id, axes)?,
            },
            Work::Along(op, id) => {
                let value = self.node(id, axes)?;
                self.value(Op::Along(op, value), elem, Level::Cell)
            }
            Work::Scatter(id) => return self.scatter(task.target, id, axes),
            Work::Reduce(op, id, ends) => {
                if let Some([start, end]) = ends {
                    self.draft.segmented = true;
                    let ends = [self.node(start, axes)?, self.node(end, axes)?];
                    self.draft.body.segment = Some(self.segment(ends, task.statement));
                }
                let (value, over) = (self.node(id, axes)?, self.draft.level(&axes));
                self.value(Op::Reduce { op, over, value }, elem, level)
            }
            Work::Panel(panel) => {
                let op = self.panel(panel)?;
                self.value(op, elem, level)
            }
            Work::Pairs(op, cells) => {
                let (value, over) = (self.node(cells, axes)?, Level::Cell);
                self.value(Op::Reduce { op, over, value }, elem, level)
            }
            Work::Weighted(weights, values, is_finite) => {
                let op = self.weighted(weights, values, is_finite, axes)?;
                let value = self.value(op, elem, level);
                return self.across_breadth(|it| it.store(task, axes, value));
            }
            Work::Product(a, b, cells) => {
                self.draft.body.triangle = cells.only_lower.then_some(Axis::Row);
                let product = self.product([a, b]);
                self.value(product, elem, level)
            }
        };
        match self.draft.square_axis(task.target.shape) {
            Some(axis) => {
                self.with_depth_along(axis, true, |it| it.store(task, target_axes, value))
            }
            None => self.store(task, target_axes, value),
        }
    }

    fn store(&mut self, task: &Task, axes: Axes, value: ValueId) -> Result<(), Refusal> {
        let mut target = task.target;
        if task.pinned || !matches!(target.storage, Storage::Temporary(_)) {
            // A scattered write costs more than a scattered read.
            let access = self.draft.access(target, axes, Reach::InPlace);
            self.added.preference += access.preference(&self.draft.domain) * 3 / 2;
        } else if axes.len() == 2 && !axes.is_sorted() {
            target =
                View::dense(target.storage, target.elem, target.transposed().shape).transposed();
        }
        self.added.target = target;
        let access = self.draft.access(target, axes, Reach::InPlace);
        let offset = self.uneven_offset(&access);
        self.write(access, value, offset, None)
    }

    fn scatter(&mut self, target: View, id: NodeId, axes: Axes) -> Result<(), Refusal> {
        let node = &self.graph.nodes[id.0];
        let Expr::Scatter {
            values,
            places,
            indices,
            outside,
            repeats,
        } = node.expr
        else {
            unreachable!("the task is a scatter");
        };
        let value = self.node(values, axes)?;
        let places: Axes = places.iter().map(|&place| axes[place]).collect();
        // Every place of the task writes, whether or not a stride moves with it.
        let access = Access {
            level: repeats.map_or_else(|| self.draft.level(&axes), |_| Level::Cell),
            ..self
                .draft
                .access(target, places, Reach::Gathered(places.len()))
        };
        self.added.preference += access.preference(&self.draft.domain);
        let (offset, guard) = self.indexed(&access, &indices, axes, outside, node.statement)?;
        if let Some(Repeats { index, sums, .. }) = repeats {
            self.draft.depth = target.shape.extents()[places.len() + index];
            let index = self.node(indices[index], axes)?;
            let index = self.cast(index, Elem::U64);
            self.draft.body.scatter = Some(Scatter { index, sums });
        }
        self.write(access, value, Some(offset), guard)
    }

    fn write(
        &mut self,
        access: Access,
        value: ValueId,
        offset: Option<ValueId>,
        guard: Option<ValueId>,
    ) -> Result<(), Refusal> {
        let mut others = self.draft.accesses.iter();
        if others.any(|other| other.view.may_overlap(&access.view) && !other.coincides(&access)) {
            return Err("it overwrites elements that the kernel before uses elsewhere");
        }
        let array = self.draft.array(access);
        self.draft.body.stores.retain(|store| store.array != array);
        self.draft.body.stores.push(Store {
            array,
            value,
            offset,
            guard,
        });
        Ok(())
    }

    fn view(&self, id: NodeId) -> View {
        self.graph
            .memory(id, |task| self.targets[task])
            .expect("it is in memory")
    }

    fn node(&mut self, id: NodeId, axes: Axes) -> Result<ValueId, Refusal> {
        let node = &self.graph.nodes[id.0];
        let axes = limit(axes, node.shape);
        if let Some(&value) = self.lowered.get(&(id, axes)) {
            return Ok(value);
        }
        let elem = node.elem.compute();
        let laid = |places: Axes| places.iter().map(|&place| axes[place]).collect();
        let value = match node.expr {
            Expr::Load(_) | Expr::Window(..) | Expr::Reshape(_) => {
                self.load(self.view(id), axes)?
            }
            Expr::Constant(number) => self.map(Op::Constant(number), elem),
            Expr::Input(input) => self.input(input, elem),
            Expr::Iota if self.draft.domain.axis_of(axes[0]).is_none() => {
                return Err("it needs its place in the batch before it");
            }
            Expr::Iota => self.position(axes[0]),
            Expr::Unary(op, a) => {
                let op = Op::Unary(op, self.node(a, axes)?);
                self.map(op, elem)
            }
            Expr::Binary(op, a, b) => {
                let op = Op::Binary(op, self.node(a, axes)?, self.node(b, axes)?);
                self.map(op, elem)
            }
            Expr::Select(mask, a, b) => {
                let (mask, a) = (self.node(mask, axes)?, self.node(a, axes)?);
                let op = Op::Select(mask, a, self.node(b, axes)?);
                self.map(op, elem)
            }
            Expr::Cast(a) => {
                let value = self.node(a, axes)?;
                self.cast(value, node.elem)
            }
            Expr::Broadcast(a, places) => self.node(a, laid(places))?,
            Expr::Gather {
                source,
                places,
                indices,
                outside,
            } => {
                let (view, places): (_, Axes) = (self.view(source), laid(places));
                let access = self
                    .draft
                    .access(view, places, Reach::Gathered(places.len()));
                if self.writer(&access).is_some() {
                    return Err(COMPUTED_ELSEWHERE);
                }
                let (offset, guard) =
                    self.indexed(&access, &indices, axes, outside, node.statement)?;
                let (array, level) = (
                    self.draft.gathered_array(access),
                    self.draft.body[offset].level,
                );
                self.value(
                    Op::Gather {
                        array,
                        offset,
                        guard,
                    },
                    view.elem.compute(),
                    access.level.join(level),
                )
            }
            Expr::Pair(pair) => self.pair(pair, elem, axes)?,
            Expr::Dots(a, b, _) => self.dots([a, b], axes),
            Expr::Spread(entries, _) => self.entries(self.view(entries))?,
            Expr::Reduce { .. }
            | Expr::Norm(_)
            | Expr::Product(..)
            | Expr::Panel(_)
            | Expr::Unfolded(..)
            | Expr::Sparse(..)
            | Expr::Scatter { .. }
            | Expr::Along(..) => {
                unreachable!("these are tasks")
            }
        };
        self.lowered.insert((id, axes), value);
        Ok(value)
    }

    /// The store that may write what an access reads.
    fn writer(&self, access: &Access) -> Option<Store> {
        let reaches = |store: &Store| {
            let written = &self.draft.accesses[store.array];
            written.coincides(access) || written.view.may_overlap(&access.view)
        };
        self.draft.body.stores.iter().copied().find(reaches)
    }

    /// Reads memory, or takes the value that the nest is going to store there.
    fn load(&mut self, view: View, axes: Axes) -> Result<ValueId, Refusal> {
        let access = self.draft.access(view, axes, Reach::InPlace);
        self.added.preference += access.preference(&self.draft.domain);
        match self.writer(&access) {
            None => {
                let array = self.draft.array(access);
                let op = self
                    .uneven_offset(&access)
                    .map_or(Op::Load(array), |offset| Op::Gather {
                        array,
                        offset,
                        guard: None,
                    });
                Ok(self.value(op, view.elem.compute(), access.level))
            }
            Some(store) if self.draft.accesses[store.array].coincides(&access) => {
                self.added.continues = true;
                self.added.shares_cells |= access.level == Level::Cell;
                Ok(self.cast(store.value, view.elem))
            }
            Some(_) => Err(COMPUTED_ELSEWHERE),
        }
    }

    /// The offset of an access whose last axes these nodes index, and the mask of the places where
    /// they are in range, unless they always are.
    fn indexed(
        &mut self,
        access: &Access,
        indices: &[NodeId],
        axes: Axes,
        outside: Outside,
        statement: usize,
    ) -> Result<(ValueId, Option<ValueId>), Refusal> {
        let (mut offset, mut inside) = (self.uneven_offset(access), None);
        let indexed = access
            .view
            .axes()
            .skip(access.view.shape.rank() - indices.len());
        for (&index, (extent, stride)) in indices.iter().zip(indexed) {
            // A negative index becomes too large.
            let index = self.node(index, axes)?;
            let index = self.cast(index, Elem::U64);
            let step = self.times(index, stride);
            offset = Some(offset.map_or(step, |others| self.binary(Binary::Add, others, step)));
            if outside != Outside::Never {
                let extent = self.size(extent);
                let holds = self.binary(Binary::Lt, index, extent);
                inside =
                    Some(inside.map_or(holds, |others| self.binary(Binary::And, others, holds)));
            }
        }
        if outside == Outside::Fault {
            inside = inside.map(|inside| self.check(inside, statement));
        }
        Ok((offset.expect("there is an index"), inside))
    }

    /// The ends of a row's segment as `u64`, or twice 0 if it is not inside the columns.
    fn segment(&mut self, ends: [ValueId; 2], statement: usize) -> [ValueId; 2] {
        let [start, end] = ends.map(|end| self.cast(end, Elem::U64));
        let cols = self.size(self.draft.domain.extent(Axis::Col));
        let (ordered, fits) = (
            self.binary(Binary::Le, start, end),
            self.binary(Binary::Le, end, cols),
        );
        let inside = self.binary(Binary::And, ordered, fits);
        let inside = self.check(inside, statement);
        let zero = self.map(Op::Constant(Number::from_i128(Elem::U64, 0)), Elem::U64);
        [start, end].map(|end| self.map(Op::Select(inside, end, zero), Elem::U64))
    }

    /// A mask, which is a fault of this statement wherever it does not hold.
    fn check(&mut self, holds: ValueId, statement: usize) -> ValueId {
        self.draft.serve(statement);
        let code = Suspect::of_index(&self.graph.program.statements[statement].text).code;
        let code = self.input(
            Input::Derived(Number::from_i128(Elem::U64, code.into())),
            Elem::U64,
        );
        let array = self.fault_array();
        self.map(Op::Check { holds, code, array }, Elem::Bool)
    }

    fn fault_array(&mut self) -> usize {
        self.draft.array(
            self.draft
                .access(fault::word(), Axes::new(), Reach::InPlace),
        )
    }

    /// What an access adds along the axes whose indices do not step evenly through its memory.
    fn uneven_offset(&mut self, access: &Access) -> Option<ValueId> {
        let domain = self.draft.domain;
        let uneven = Axis::BOTH
            .into_iter()
            .filter(|&axis| access.stride(&domain, axis).is_none());
        let mut offset = None;
        for index in uneven.flat_map(|axis| domain.indices(axis)) {
            if access.strides[index] > 0 {
                let position = self.position(index);
                let step = self.times(position, access.strides[index]);
                offset = Some(offset.map_or(step, |others| self.binary(Binary::Add, others, step)));
            }
        }
        offset
    }

    /// The value of one index, from the position along the axis that it is merged into.
    fn position(&mut self, index: usize) -> ValueId {
        let domain = self.draft.domain;
        let axis = domain.axis_of(index).expect("it is not of the batch");
        let merged = domain.indices(axis);
        let mut position = self.value(Op::Position(axis), Elem::U64, self.draft.level(&[index]));
        if index + 1 < merged.end {
            let inner = self.size(count(&domain.extents[index + 1..merged.end]));
            position = self.binary(Binary::Div, position, inner);
        }
        if index > merged.start {
            let extent = self.size(domain.extents[index]);
            let rounds = self.binary(Binary::Div, position, extent);
            let whole = self.binary(Binary::Mul, rounds, extent);
            position = self.binary(Binary::Sub, position, whole);
        }
        self.draft.positions[index] = Some(position);
        position
    }

    fn times(&mut self, index: ValueId, stride: usize) -> ValueId {
        if stride == 1 {
            return index;
        }
        let stride = self.size(stride);
        self.binary(Binary::Mul, index, stride)
    }

    fn size(&mut self, size: usize) -> ValueId {
        self.input(
            Input::Derived(Number::from_i128(Elem::U64, size as i128)),
            Elem::U64,
        )
    }

    fn binary(&mut self, op: Binary, a: ValueId, b: ValueId) -> ValueId {
        let elem = if op.compares() {
            Elem::Bool
        } else {
            self.draft.body[a].elem
        };
        self.map(Op::Binary(op, a, b), elem)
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

const COMPUTED_ELSEWHERE: Refusal = "it reads elements that the kernel before computes elsewhere";

/// The position of an item, which is added if it is new.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    let known = items.iter().position(|known| *known == item);
    known.unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}

/// As many of `axes` as a shape has.
fn limit(mut axes: Axes, shape: Shape) -> Axes {
    axes.truncate(shape.rank());
    axes
}
