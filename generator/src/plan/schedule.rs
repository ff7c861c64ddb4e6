//! Places each task in a nest: an earlier one where that is right and saves traffic.

use super::access::{Axes, Domain};
use super::batches::{as_batches, as_transposes, batched_results};
use super::draft::Draft;
use super::graph::Graph;
use super::lower::Added;
use super::nest::ONLY_RESULTS;
use super::rules::Limits;
use super::steps::Timing;
use super::task::{Task, Work};
use crate::plan::nest::{Axis, Level, Refusal};
use crate::program::{Repeats, Role};
use crate::{Shape, View};

/// How many of the latest nests a task may join.
pub(super) const LOOKBACK: usize = 8;

const OTHER_SHAPE: Refusal = "it runs over another shape";

pub(super) struct Schedule<'a> {
    pub graph: &'a Graph<'a>,
    pub limits: Limits,
    pub drafts: Vec<Draft>,
    /// For each task placed so far.
    pub targets: Vec<View>,
}

pub(super) fn schedule(graph: &Graph<'_>, limits: Limits) -> Vec<Draft> {
    let mut schedule = Schedule {
        graph,
        limits,
        drafts: Vec::new(),
        targets: Vec::new(),
    };
    for task in &graph.tasks {
        let target = schedule.place(task);
        schedule.targets.push(target);
    }
    schedule.drafts
}

/// Whether a draft's scalars are written by its last kernel, once all of that has tested its loop's
/// flag. Only then can the draft set the flag itself.
fn writes_scalars_last(draft: &Draft) -> bool {
    let has = |level| draft.body.reduces_to(level);
    draft.body.rank == 0 || has(Level::Uniform) && !has(Level::Col)
}

/// Whether a sparse task and a draft both sum the rows of one pattern in one format.
fn sums_alike(draft: &Draft, task: &Task) -> bool {
    let sums = draft.body.reduces_to(Level::Row);
    sums && matches!(task.work, Work::Reduce(..)) && draft.over == task.over
}

impl Schedule<'_> {
    fn place(&mut self, task: &Task) -> View {
        let reads = self.graph.reads(task);
        if let Some(target) = self.rejoin_pairs(task) {
            return target;
        }
        let lookback = if task.breaks { 1 } else { LOOKBACK };
        let recent = self.drafts.len().saturating_sub(lookback)..self.drafts.len();
        let needed = recent
            .clone()
            .rfind(|&index| self.drafts[index].precedes(&reads, &task.target));
        let mut split = None;
        for index in needed.unwrap_or(recent.start)..recent.end {
            match self.join(&self.drafts[index], task) {
                Ok((draft, added)) => {
                    self.drafts[index] = draft;
                    return added.target;
                }
                Err(refusal) => split.get_or_insert(refusal),
            };
        }
        let (draft, added) = self.open(task);
        self.drafts.push(Draft { split, ..draft });
        added.target
    }

    fn timing(&self, task: &Task) -> Timing {
        match self.graph.program.statements[task.statement].role {
            Role::Aside => Timing::Aside,
            Role::Plain | Role::Step => Timing::InOrder,
        }
    }

    /// The shape that a task runs over.
    fn shape(&self, task: &Task) -> Shape {
        match task.work {
            Work::Reduce(_, operand, _)
            | Work::Scatter(operand)
            | Work::Pairs(_, operand)
            | Work::Weighted(operand, ..) => self.graph.nodes[operand.0].shape,
            Work::Map(matrix) if task.over.is_some() => self.graph.nodes[matrix.0].shape,
            Work::Map(_) | Work::Along(..) | Work::Product(..) | Work::Panel(_) => {
                task.target.shape
            }
        }
    }

    /// Whether a task soon after the one being placed runs over its shape. A sweep that computes
    /// offsets could take both in one pass, and a batch of reductions could not.
    fn has_companion(&self, task: &Task) -> bool {
        let later = self.graph.tasks[self.targets.len() + 1..].iter();
        later
            .take(LOOKBACK)
            .any(|other| self.shape(other) == self.shape(task))
    }

    /// A nest of this task alone, with its columns along most of its matrices' memory.
    fn open(&self, task: &Task) -> (Draft, Added) {
        let extents = self.shape(task).extents();
        let rank = extents.len();
        let attempt = |domain: Domain, axes: Axes| {
            let mut draft = Draft::new(domain, task.scope.clone());
            draft.body.is_step = self.graph.program.statements[task.statement].is_step();
            draft.timing = self.timing(task);
            let added = draft.add(self.graph, &self.targets, task, axes);
            added.map(|added| (draft, added))
        };
        let along = |domain, axes| attempt(domain, axes).expect("a task fits an empty nest");
        if let Work::Panel(panel) = task.work {
            // Its columns are those of the right sides, if it has any.
            let mut own = self.graph.nodes[panel.matrix.0].shape.extents();
            let last = own.len() - 1;
            if panel.right.is_some() {
                own[last] = extents.get(last).copied().unwrap_or(1);
            }
            let domain = Domain::new(&own[..last - 1], &[own[last - 1]], &[own[last]]);
            return along(domain, (0..rank).collect());
        }
        if task.work.pairs().is_some() {
            let (batch, sides) = extents.split_at(rank - 2);
            return along(
                Domain::new(batch, &sides[..1], &sides[1..]),
                (0..rank).collect(),
            );
        }
        if let Some(Repeats { axis, .. }) = self.graph.repeats(task) {
            // The subscript runs down the rows, and a vector is given one column.
            let mut others = extents;
            let rows = others.remove(axis);
            others.resize(others.len().max(1), 1);
            return along(
                Domain::new(&[], &[rows], &others),
                (1..=axis).chain([0]).chain(axis + 1..rank).collect(),
            );
        }
        let (batch, first) = match (task.work, task.target.shape.rank()) {
            (Work::Product(left, _, cells), _) => {
                let batch = if task.over.is_some() {
                    0
                } else {
                    self.graph.nodes[left.0].shape.rank() - 2
                };
                (batch, batch + cells.row_axes)
            }
            (Work::Reduce(..), kept @ 1..) => (0, kept),
            _ => (0, rank.saturating_sub(1)),
        };
        let (outer, inner) = (&extents[batch..first], &extents[first..]);
        let straight = along(
            Domain::new(&extents[..batch], outer, inner),
            (0..rank).collect(),
        );
        let is_map = matches!(task.work, Work::Map(_)) && task.over.is_none();
        if is_map
            && straight.0.body.is_indirect()
            && let Some((domain, axes)) = as_transposes(&straight.0)
            && let Ok(tiled) = attempt(domain, axes)
            && !tiled.0.body.is_indirect()
        {
            return tiled;
        }
        if let Work::Reduce(.., None) = task.work
            && task.over.is_none()
            && straight.0.body.is_indirect()
            && (straight.1.preference < 0 || !self.has_companion(task))
        {
            let ways =
                as_batches(&extents, first).filter_map(|(domain, axes)| attempt(domain, axes).ok());
            let mut even =
                ways.filter(|(draft, added)| added.preference >= 0 && draft.body.check().is_ok());
            if let Some(batched) = even.next() {
                return batched;
            }
        }
        if straight.1.preference >= 0
            || straight.0.segmented
            || task.over.is_some()
            || matches!(task.work, Work::Along(..) | Work::Product(..))
            || outer.is_empty()
        {
            return straight;
        }
        along(
            Domain::new(&[], inner, outer),
            (inner.len()..rank).chain(0..inner.len()).collect(),
        )
    }

    fn join(&self, draft: &Draft, task: &Task) -> Result<(Draft, Added), Refusal> {
        if draft.scope != task.scope {
            return Err("a loop starts, ends or may break between them");
        } else if draft.timing != self.timing(task) {
            return Err("only one of them runs aside");
        } else if draft.body.lines.is_some() || task.work.pairs().is_some() {
            return self.join_pairs(draft, task);
        } else if let Some(axes) = batched_results(draft) {
            let extents = axes.iter().map(|&index| draft.domain.extents[index]);
            let is_map = matches!(task.work, Work::Map(_)) && task.over.is_none() && !task.breaks;
            return match is_map && extents.eq(task.target.shape.extents()) {
                true => self.join_along(draft, task, axes),
                false => Err(ONLY_RESULTS),
            };
        } else if draft.body.panel().is_some() || matches!(task.work, Work::Panel(_)) {
            return self.join_panel(draft, task);
        } else if matches!(task.work, Work::Product(..)) {
            return Err("a matrix product starts a kernel of its own");
        } else if matches!(task.work, Work::Along(..)) {
            return Err("a scan or a sort starts a kernel of its own");
        } else if draft.body.scatter.is_some() || self.graph.repeats(task).is_some() {
            return Err("a scatter whose indices may repeat has kernels of its own");
        } else if draft.body.batch > 0
            && draft.body.factors().is_none()
            && matches!(task.work, Work::Reduce(..))
        {
            return Err(ONLY_RESULTS);
        } else if matches!(task.work, Work::Reduce(.., Some(_))) {
            return Err("a sum over segments starts a kernel of its own");
        } else if task.over.is_some() && !sums_alike(draft, task) {
            return Err("it runs over the entries of another sparse matrix");
        } else if task.breaks && !writes_scalars_last(draft) {
            return Err("a `break` waits for all of the kernel before");
        }
        let (extents, domain) = (self.shape(task).extents(), &draft.domain);
        let [rows, cols] = Axis::BOTH.map(|axis| domain.indices(axis));
        let ways: [Axes; 5] = [
            Axes::new(),
            rows.clone().collect(),
            cols.clone().collect(),
            (0..domain.extents.len()).collect(),
            domain
                .batch()
                .chain(cols.clone())
                .chain(rows.clone())
                .collect(),
        ];
        let kept = match task.work {
            Work::Scatter(_) => extents.len(),
            _ => task.target.shape.rank(),
        };
        let fits = |&(way, axes): &(usize, &Axes)| {
            let own = axes.iter().map(|&index| domain.extents[index]);
            // What a reduction keeps is all the indices of one axis, or none.
            let keeps = [
                0,
                axes.len(),
                if way == 3 { rows.len() } else { cols.len() },
            ];
            own.eq(extents)
                && !ways[..way].contains(axes)
                && keeps[..if way < 3 { 2 } else { 3 }].contains(&kept)
                && match (task.over, draft.over) {
                    (Some(_), _) => way == 3,
                    (None, Some(_)) => way < 2 || draft.body.factors().is_some(),
                    (None, None) => way < 2 || !draft.segmented,
                }
        };
        let mut first_refusal = None;
        for (_, &axes) in ways.iter().enumerate().filter(fits) {
            match self.join_along(draft, task, axes) {
                Ok(joined) => return Ok(joined),
                Err(refusal) => first_refusal.get_or_insert(refusal),
            };
        }
        Err(first_refusal.unwrap_or(OTHER_SHAPE))
    }

    /// Adds another part of a draft's factorisation, or element-wise work on a part.
    fn join_panel(&self, draft: &Draft, task: &Task) -> Result<(Draft, Added), Refusal> {
        const APART: Refusal = "a solve or a factorisation fuses only with element-wise work";
        let extents = task.target.shape.extents();
        let axes: Axes = (0..extents.len()).collect();
        let is_laid = draft.domain.extents.starts_with(&extents)
            && extents.len() >= draft.body.batch
            || draft.square_axis(task.target.shape).is_some();
        let mut parts = draft.body.panel_parts();
        let fits = is_laid
            && !task.breaks
            && task.over.is_none()
            && match task.work {
                Work::Map(_) => parts.any(|(id, _)| draft.body[id].level == draft.level(&axes)),
                Work::Panel(panel) => {
                    self.graph.nodes[panel.matrix.0].shape.extents() == draft.domain.extents
                        && parts
                            .next()
                            .is_some_and(|(_, method)| method.goes_with(panel.method))
                }
                _ => false,
            };
        if !fits {
            return Err(APART);
        }
        let mut joined = draft.clone();
        let added = joined.add(self.graph, &self.targets, task, axes)?;
        self.limits.check(&joined)?;
        match added.continues || matches!(task.work, Work::Panel(_)) {
            true => Ok((joined, added)),
            false => Err(APART),
        }
    }

    fn join_along(
        &self,
        draft: &Draft,
        task: &Task,
        axes: Axes,
    ) -> Result<(Draft, Added), Refusal> {
        let mut joined = draft.clone();
        let added = joined.add(self.graph, &self.targets, task, axes)?;
        self.limits.check(&joined)?;
        let whole = axes.len() == draft.domain.extents.len();
        let product = draft.body.factors().is_some();
        let of_matrices = whole && draft.body.rank == 2;
        if !whole && !added.continues {
            Err(OTHER_SHAPE)
        } else if product && !added.continues {
            Err("it does not use the product before it")
        } else if draft.body.is_collective() && !added.continues {
            Err("it does not use the scan or the sort before it")
        } else if draft.body.batch > 0 && !whole && batched_results(draft).is_none() {
            Err(OTHER_SHAPE)
        } else if !product
            && draft.over.is_none()
            && !draft.body.is_collective()
            && added.preference < 0
        {
            Err("its matrices run across those of the kernel before")
        } else if of_matrices && !added.shares_cells && joined.body.family() != draft.body.family()
        {
            Err("it shares no matrix with the kernel before")
        } else {
            Ok((joined, added))
        }
    }
}
