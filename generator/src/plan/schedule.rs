//! Places each task in a nest: an earlier one where that is right and saves traffic.

use super::draft::{Added, Axes, CROSSED, Draft, STRAIGHT};
use super::graph::{Graph, Task, Work};
use super::rules::{Limits, Refusal};
use crate::plan::nest::Axis;
use crate::{Shape, View};

/// How many of the latest nests a task may join.
const LOOKBACK: usize = 8;

const OTHER_SHAPE: Refusal = "it runs over another shape";

struct Schedule<'a> {
    graph: &'a Graph,
    limits: Limits,
    drafts: Vec<Draft>,
    /// For each task placed so far.
    targets: Vec<View>,
}

pub(super) fn schedule(graph: &Graph, limits: Limits) -> Vec<Draft> {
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

impl Schedule<'_> {
    fn place(&mut self, task: &Task) -> View {
        let reads = self.graph.reads(task);
        let recent = self.drafts.len().saturating_sub(LOOKBACK)..self.drafts.len();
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

    /// The shape that a task runs over.
    fn domain(&self, task: &Task) -> Shape {
        match task.work {
            Work::Reduce(_, operand) => self.graph.nodes[operand.0].shape,
            Work::Map(_) | Work::Product(..) => task.target.shape,
        }
    }

    /// A nest of this task alone, with its columns along most of its matrices' memory.
    fn open(&self, task: &Task) -> (Draft, Added) {
        let shape = self.domain(task);
        let along = |axes: Axes| {
            let mut draft = Draft::new(shape, axes);
            let added = draft
                .add(self.graph, &self.targets, task, axes)
                .expect("a task fits an empty nest");
            (draft, added)
        };
        match shape {
            Shape::Scalar => along([None, None]),
            Shape::Vector(_) => along([Some(Axis::Col), None]),
            Shape::Matrix(..) => match along(STRAIGHT) {
                (
                    _,
                    Added {
                        preference: ..0, ..
                    },
                ) => along(CROSSED),
                straight => straight,
            },
        }
    }

    fn join(&self, draft: &Draft, task: &Task) -> Result<(Draft, Added), Refusal> {
        if matches!(task.work, Work::Product(..)) {
            return Err("a matrix product starts a kernel of its own");
        }
        let shape = self.domain(task);
        let ways: &[Axes] = match (shape.rank(), draft.body.rank) {
            (0, _) => &[[None, None]],
            (1, 1) => &[[Some(Axis::Col), None]],
            (1, 2) => &[[Some(Axis::Row), None], [Some(Axis::Col), None]],
            (2, 2) => &[STRAIGHT, CROSSED],
            _ => &[],
        };
        let fits = |axes: &&Axes| {
            axes.iter()
                .flatten()
                .zip(shape.extents())
                .all(|(&axis, extent)| draft.extents[axis as usize] == extent)
        };
        let mut first_refusal = None;
        for &axes in ways.iter().filter(fits) {
            match self.join_along(draft, task, axes) {
                Ok(joined) => return Ok(joined),
                Err(refusal) => first_refusal.get_or_insert(refusal),
            };
        }
        Err(first_refusal.unwrap_or(OTHER_SHAPE))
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
        let (rank, product) = (self.domain(task).rank(), draft.body.factors().is_some());
        if rank < draft.body.rank && !added.continues {
            Err(OTHER_SHAPE)
        } else if product && !added.continues {
            Err("it does not use the product before it")
        } else if !product && added.preference < 0 {
            Err("its matrices run across those of the kernel before")
        } else if rank == 2 && !added.shares_cells && joined.body.family() != draft.body.family() {
            Err("it shares no matrix with the kernel before")
        } else {
            Ok((joined, added))
        }
    }
}
