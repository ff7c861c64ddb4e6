//! Writes out each trip of the loops whose counters decide sizes, as `k` does in `A[k + 1.., k]`.
//!
//! Extents are numbers in every later stage. The trips still share their kernels, since sizes and
//! the counter's value are arguments.

use std::collections::HashMap;

use vcl_syntax::Tree;
use vcl_syntax::tree::{Action, Bound, Domain, Interval, Loop, NodeId, Op, Pick, Statement, Term};

use super::error::{ErrorKind, Fault};
use super::given::Index;
use super::select;

/// The most terms and trips of an unrolled program.
const MAX_TERMS: usize = 250_000;

pub(super) struct Unrolled {
    pub tree: Tree,
    /// The caller's, and then the counter of each trip.
    pub indices: Vec<Index>,
    /// The node that each is a copy of.
    pub origins: Vec<NodeId>,
}

pub(super) fn unroll(tree: &Tree, indices: &[Index]) -> Result<Unrolled, Fault> {
    let mut unroller = Unroller {
        tree,
        out: Unrolled {
            tree: Tree {
                nodes: Vec::new(),
                statements: Vec::new(),
                parameters: Vec::new(),
                variables: Vec::new(),
                loops: Vec::new(),
                ..tree.clone()
            },
            indices: indices.to_vec(),
            origins: Vec::new(),
        },
        nodes: vec![NodeId(0); tree.nodes.len()],
        variables: vec![0; tree.variables.len()],
        counters: HashMap::new(),
    };
    unroller.block(0)?;
    Ok(unroller.out)
}

struct Unroller<'a> {
    tree: &'a Tree,
    out: Unrolled,
    /// The latest copy of each node and variable.
    nodes: Vec<NodeId>,
    variables: Vec<usize>,
    /// What stands for each loop's counter: an index if it is unrolled, else the counter of its copy.
    counters: HashMap<usize, Op>,
}

impl Unroller<'_> {
    /// Copies the statements from one position to the end of their loop, or of the program.
    fn block(&mut self, mut at: usize) -> Result<(), Fault> {
        while let Some(statement) = self.tree.statements.get(at) {
            match statement.action {
                Action::End => break,
                Action::Loop(number) => at = self.repeat(at, number)?,
                _ => self.statement(statement),
            }
            at += 1;
        }
        Ok(())
    }

    /// Copies the loop that starts at a position, and gives that of its end.
    fn repeat(&mut self, head: usize, number: usize) -> Result<usize, Fault> {
        let (statements, mut depth) = (&self.tree.statements, 0);
        let closes = |&at: &usize| {
            depth += i32::from(matches!(statements[at].action, Action::Loop(_)));
            depth -= i32::from(statements[at].action == Action::End);
            depth == 0
        };
        let end = (head..).find(closes).expect("every loop ends");
        let fault =
            |reason| Fault::new(ErrorKind::Range, statements[head].span, reason).within(head);
        let mut copy = self.tree.loops[number].clone();
        self.settle_interval(&mut copy.range);
        if !copy.resizes {
            self.counters
                .insert(number, Op::Counter(self.out.tree.loops.len()));
            self.open(copy, &statements[head]);
            self.block(head + 1)?;
            self.statement(&statements[end]);
            return Ok(end);
        }
        let (start, trips) = select::interval(&copy.range, &self.out.indices).map_err(fault)?;
        // A `break` needs a loop to leave, so all the trips become the one trip of another.
        if copy.breaks {
            let [start, end] = [0, 1].map(|end| vec![Term::Literal(end)]);
            let range = Interval {
                start,
                end,
                inclusive: false,
            };
            self.open(
                Loop {
                    counter: None,
                    range,
                    breaks: true,
                    resizes: false,
                },
                &statements[head],
            );
        }
        for trip in 0..trips {
            if self.out.origins.len() + self.out.indices.len() > MAX_TERMS {
                return Err(fault(format!(
                    "this loop's counter is in a range or a length, so each trip is planned apart, \
                     and together they have more than the limit of {MAX_TERMS} terms"
                )));
            }
            self.counters
                .insert(number, Op::Given(self.out.indices.len()));
            self.out
                .indices
                .push(Index::At(i128::from(start) + i128::from(trip)));
            self.block(head + 1)?;
        }
        if copy.breaks {
            self.statement(&statements[end]);
        }
        Ok(end)
    }

    fn open(&mut self, copy: Loop, head: &Statement) {
        let (action, next) = (
            Action::Loop(self.out.tree.loops.len()),
            self.out.origins.len(),
        );
        self.out.tree.loops.push(copy);
        self.out.tree.statements.push(Statement {
            action,
            nodes: next..next,
            ..*head
        });
    }

    fn statement(&mut self, statement: &Statement) {
        let first = self.out.origins.len();
        for (at, id) in statement.node_ids().enumerate() {
            self.nodes[id.0] = NodeId(first + at);
        }
        // Bound indices keep their order, in which those of outer closures come first.
        let own = statement
            .node_ids()
            .filter_map(|id| match &self.tree[id].op {
                Op::Closure(parameters) => Some(parameters.clone()),
                _ => None,
            });
        let own = own
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or(0..0);
        let base = self.out.tree.parameters.len();
        for mut parameter in self.tree.parameters[own.clone()].iter().cloned() {
            match &mut parameter.domain {
                Domain::Inferred => {}
                Domain::Fixed(range) => self.settle_interval(range),
                Domain::Segment(ends) => *ends = ends.map(|end| self.nodes[end.0]),
            }
            self.out.tree.parameters.push(parameter);
        }
        for id in statement.node_ids() {
            self.node(id, |parameter| parameter - own.start + base);
        }
        let moved = |id: NodeId| self.nodes[id.0];
        let action = match statement.action {
            Action::Assign { target, value } => Action::Assign {
                target: moved(target),
                value: moved(value),
            },
            Action::Let(value) => Action::Let(moved(value)),
            Action::Swap(a, b) => Action::Swap(moved(a), moved(b)),
            Action::Close(value) => Action::Close(moved(value)),
            Action::Break(mask) => Action::Break(moved(mask)),
            Action::Declare(variable, value) => {
                self.variables[variable] = self.out.tree.variables.len();
                self.out
                    .tree
                    .variables
                    .push(self.tree.variables[variable].clone());
                Action::Declare(self.variables[variable], moved(value))
            }
            action @ (Action::Loop(_) | Action::End) => action,
        };
        let nodes = first..self.out.origins.len();
        self.out.tree.statements.push(Statement {
            action,
            nodes,
            ..*statement
        });
    }

    fn node(&mut self, id: NodeId, parameter: impl Fn(usize) -> usize) {
        let mut node = self.tree[id].clone();
        node.args
            .iter_mut()
            .for_each(|arg| *arg = self.nodes[arg.0]);
        node.op
            .bounds_mut()
            .into_iter()
            .for_each(|bound| self.settle(bound));
        match &mut node.op {
            Op::Counter(number) => node.op = self.counters[number].clone(),
            Op::Variable(variable) => *variable = self.variables[*variable],
            Op::Parameter(own) => *own = parameter(*own),
            Op::Closure(own) => *own = parameter(own.start)..parameter(own.end),
            Op::View(selectors) => {
                for selector in selectors {
                    if let Pick::Computed(subscript) = &mut selector.pick {
                        *subscript = self.nodes[subscript.0];
                    }
                }
            }
            _ => {}
        }
        self.out.tree.nodes.push(node);
        self.out.origins.push(id);
    }

    fn settle(&self, bound: &mut Bound) {
        for term in bound {
            if let Term::Counter(number) = *term
                && let Op::Given(index) = self.counters[&number]
            {
                *term = Term::Given(index);
            }
        }
    }

    fn settle_interval(&self, range: &mut Interval) {
        self.settle(&mut range.start);
        self.settle(&mut range.end);
    }
}
