//! Computes sinks in loops over panels: slices of the wide values that are small enough to store.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::script::Script;
use super::share::is_tied;
use super::slice::Slice;
use super::stage::{Chooser, Cut, Stage};
use super::survey::{Survey, footprints};
use crate::program::{Action, Expr, Node, NodeId, Span};
use crate::{Binary, Program, Storage, Target};

/// A source has at least this many times the elements of anything that it is computed from.
const GROWTH: usize = 8;

/// A value with fewer elements than this is stored whole.
pub(super) fn least_cells(target: &Target) -> usize {
    target.panel_cells().saturating_mul(2)
}

/// For each node, whether the planner would store it: as a reduction, as a factor of a matrix product,
/// or as lines to scan or sort.
fn stored(program: &Program) -> Vec<bool> {
    let mut stored = vec![false; program.nodes.len()];
    for (at, node) in program.nodes.iter().enumerate() {
        match node.expr {
            Expr::Reduce {
                span: Span::Segment(_),
                ..
            } => {}
            Expr::Reduce { terms, .. } => {
                stored[at] = true;
                if let Expr::Binary(Binary::Mul, a, b) = program[terms].expr
                    && let (&Expr::Broadcast(a, _), &Expr::Broadcast(b, _)) =
                        (&program[a].expr, &program[b].expr)
                    && program[a].shape.rank().max(program[b].shape.rank())
                        < program[terms].shape.rank()
                {
                    for factor in [a, b] {
                        stored[factor.0] |= program[factor].expr.is_element_wise();
                    }
                }
            }
            Expr::Norm(_) => stored[at] = true,
            Expr::Along(_, lines) => stored[lines.0] |= program[lines].expr.is_element_wise(),
            _ => {}
        }
    }
    stored
}

/// For each node, the first statement at which it has its value.
fn earliest(program: &Program, born: &[Vec<NodeId>]) -> Vec<usize> {
    let mut earliest = vec![0; program.nodes.len()];
    let (mut stretch, mut written) = (0, HashMap::<Storage, usize>::new());
    for (at, (statement, born)) in program.statements.iter().zip(born).enumerate() {
        for &id in born {
            let own = match program[id].expr {
                Expr::Load(view) => written.get(&view.storage).copied().unwrap_or(0),
                Expr::Spread(..) | Expr::Dots(..) | Expr::Sparse(..) | Expr::Pair(_) => at,
                ref expr if is_tied(expr) || statement.is_step() => at,
                _ => 0,
            };
            let operands = program[id]
                .expr
                .operands()
                .into_iter()
                .map(|id| earliest[id.0]);
            earliest[id.0] = operands.fold(own.max(stretch), usize::max);
        }
        match statement.action {
            Action::Assign(target, _) => drop(written.insert(target.storage, at + 1)),
            Action::Loop { .. } | Action::Break(..) | Action::End => stretch = at + 1,
            Action::Evaluate => {}
        }
    }
    earliest
}

/// An equal program with a loop for each stage. `None` if it has no value that is worth slicing.
pub(super) fn in_panels(program: &Program, target: &Target) -> Option<Program> {
    let (least, stored) = (least_cells(target), stored(program));
    let survey = Survey::of(program, least, |id, footprint| {
        let cells = program[id].shape.count();
        stored[id.0] && cells >= least && cells / GROWTH >= footprint && footprint > 0
    });
    if survey.sinks.is_empty() {
        return None;
    }
    let born = program.born();
    let mut slicer = Slicer {
        program,
        target,
        footprints: footprints(program),
        earliest: earliest(program, &born),
        survey,
        script: Script::new(program, Default::default()),
        moved: HashMap::new(),
    };
    let sets = slicer
        .survey
        .sinks
        .iter()
        .filter_map(|sinks| slicer.set(sinks));
    let sets = Vec::from_iter(sets);
    if sets.is_empty() {
        return None;
    }
    let mut later = HashMap::new();
    for set in &sets {
        later.extend(
            set.sinks
                .iter()
                .enumerate()
                .map(|(at, &sink)| (sink, (set, at))),
        );
    }
    for (statement, born) in program.statements.iter().zip(born) {
        slicer.script.text = statement.text.clone();
        for id in born {
            match later.get(&id).filter(|_| !slicer.moved.contains_key(&id)) {
                Some(&(set, at)) => slicer.stage(set, at, &|id| later.contains_key(&id)),
                None => slicer.copy(id),
            }
        }
        let mut action = statement.action;
        if let Action::Assign(_, value) | Action::Break(_, value) = &mut action {
            *value = slicer.moved[value];
        }
        slicer.script.push(action, statement.role);
    }
    Some(slicer.script.finish())
}

/// Sinks that are computed from the same wide values.
struct Set {
    sinks: Vec<NodeId>,
    /// What they keep to, if they take several stages and round anything.
    cut: Option<Cut>,
}

struct Slicer<'a> {
    program: &'a Program,
    target: &'a Target,
    footprints: Vec<usize>,
    earliest: Vec<usize>,
    survey: Survey,
    script: Script,
    /// What stands for each node that has been evaluated.
    moved: HashMap<NodeId, NodeId>,
}

impl Slicer<'_> {
    fn chooser<'a>(&'a self, is_known: &'a dyn Fn(NodeId) -> bool) -> Chooser<'a> {
        Chooser {
            program: self.program,
            target: self.target,
            is_wide: &self.survey.is_wide,
            footprints: &self.footprints,
            is_known,
        }
    }

    /// A stage for one sink once all before it is known, with the length and the cells of its panels.
    fn alone(&self, sink: NodeId, cut: Option<Slice>) -> Option<(Stage, usize, usize)> {
        let is_known = |id| id < sink;
        let chooser = self.chooser(&is_known);
        let stage = chooser.stage(&[sink], cut)?;
        let (len, line) = (chooser.len(&stage), chooser.line_cells(&stage));
        (len < stage.extent).then_some((stage, len, len.saturating_mul(line)))
    }

    /// Some sinks, if each of them can be computed in panels that round as the others' do.
    fn set(&self, sinks: &[NodeId]) -> Option<Set> {
        let stages = sinks
            .iter()
            .map(|&sink| self.alone(sink, None))
            .collect::<Option<Vec<_>>>()?;
        let source = stages
            .iter()
            .filter_map(|(stage, ..)| stage.reduced.first())
            .min();
        let cut = source.filter(|_| sinks.len() > 1).map(|&(source, _)| {
            let cuts = (0..self.program[source].shape.rank()).filter_map(|axis| {
                let slice = (source, axis);
                let stages = sinks
                    .iter()
                    .map(|&sink| self.alone(sink, Some(slice)))
                    .collect::<Option<Vec<_>>>()?;
                let users = stages
                    .into_iter()
                    .filter(|(stage, ..)| stage.reduced.contains(&slice));
                let (_, len, cells) = users.max_by_key(|&(_, len, _)| len)?;
                Some((cells, Cut { slice, len }))
            });
            cuts.min_by_key(|&(cells, _)| cells).map(|(_, cut)| cut)
        });
        Some(Set {
            sinks: sinks.to_vec(),
            cut: cut.map_or(Some(None), |cut| cut.map(Some))?,
        })
    }

    /// The nodes that have yet to be evaluated for this one, each after its operands.
    fn missing(&self, id: NodeId) -> Vec<NodeId> {
        let (mut missing, mut pending) = (HashSet::new(), vec![id]);
        while let Some(id) = pending.pop() {
            if !self.moved.contains_key(&id) && missing.insert(id) {
                pending.extend(self.program[id].expr.operands());
            }
        }
        let mut missing = Vec::from_iter(missing);
        missing.sort();
        missing
    }

    /// Evaluates a node here, unless it has been.
    fn copy(&mut self, id: NodeId) {
        for id in self.missing(id) {
            let Node {
                ref expr,
                elem,
                shape,
                ..
            } = self.program[id];
            let expr = expr.map(|operand| self.moved[&operand]);
            self.moved
                .insert(id, self.script.out.push(expr, elem, shape));
        }
    }

    /// Computes one of a set's sinks, and the later ones that can share its panels.
    fn stage(&mut self, set: &Set, at: usize, is_sink: &dyn Fn(NodeId) -> bool) {
        let sinks = &set.sinks[at..];
        let (now, known) = (
            self.program[sinks[0]].statement,
            RefCell::new(HashMap::new()),
        );
        let is_timely = |id: &NodeId| self.earliest[id.0] <= now;
        let is_known = |id: NodeId| {
            let is_ready = |id: &NodeId| is_timely(id) && !is_sink(*id);
            *known
                .borrow_mut()
                .entry(id)
                .or_insert_with(|| self.missing(id).iter().all(is_ready))
        };
        let waiting = sinks.iter().filter(|id| !self.moved.contains_key(id));
        let sinks = Vec::from_iter(waiting.take_while(|id| is_timely(id)).copied());
        let chooser = self.chooser(&is_known);
        let free = chooser.stage(&sinks, None).expect("it is feasible");
        let cut = set.cut.filter(|_| free.sinks.len() < set.sinks.len());
        let stage = cut.map_or(free, |cut| {
            chooser
                .stage(&sinks, Some(cut.slice))
                .expect("the cut suits it")
        });
        let cut = cut.filter(|cut| stage.reduced.contains(&cut.slice));
        let len = cut.map_or_else(|| chooser.len(&stage), |cut| cut.len);
        stage.inputs().for_each(|id| self.copy(id));
        let results = self
            .script
            .stage(self.program, &self.moved, &stage, len, cut.is_some());
        self.moved
            .extend(stage.sinks.iter().map(|&(sink, _)| sink).zip(results));
    }
}
