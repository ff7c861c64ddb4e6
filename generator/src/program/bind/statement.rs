//! A checked tree's statements to a program's.

use std::collections::HashMap;
use std::sync::Arc;

use vcl_syntax::tree::{self, Op};
use vcl_syntax::{Name, Tree};

use super::check::Checked;
use super::error::{ErrorKind, Fault};
use super::given::{Index, Operand};
use super::lower::Lowering;
use super::{overlap, select};
use crate::program::build::Builder;
use crate::program::number::Input;
use crate::program::{Action, Expr, NodeId, Role, Statement};
use crate::{Binary, Elem, Program, Shape, Storage, View};

pub(super) fn lower(operands: &[Operand], checked: &Checked<'_>) -> Result<Program, Fault> {
    let (tree, indices) = (&*checked.tree, &*checked.indices);
    let mut outline = Program::default();
    let data = tree.indices.iter().zip(indices);
    let data = data.filter(|(_, index)| matches!(index, Index::Data(_)));
    let names = tree.operands.iter().map(|used| &used.name);
    let names = names.chain(data.map(|(used, _)| &used.name));
    let leaf = |(operand, name): (&Operand, &String)| match *operand {
        Operand::View(view) => {
            name_storage(&mut outline.operand_names, view.storage, name);
            Expr::Load(view)
        }
        Operand::Sparse(ref sparse) => {
            name_storage(&mut outline.operand_names, sparse.values.storage, name);
            outline.sparse.push(sparse.clone());
            Expr::Load(sparse.values)
        }
        Operand::Number(_) => {
            outline.number_names.push(name.clone());
            Expr::Input(Input::Given(outline.number_names.len() - 1))
        }
    };
    let values = Lowering {
        tree,
        checked,
        indices,
        leaves: operands.iter().zip(names).map(leaf).collect(),
        out: Builder::default(),
        values: vec![None; tree.nodes.len()],
        affine: HashMap::new(),
        variables: Vec::new(),
        counters: HashMap::new(),
        repeating: HashMap::new(),
        entries: HashMap::new(),
    };
    let mut statements = Statements {
        values,
        outline,
        text: "".into(),
        open_loops: Vec::new(),
        declared: HashMap::new(),
    };
    let continued = continued_products(tree);
    for (at, statement) in tree.statements.iter().enumerate() {
        let mut ids = statement.node_ids().filter(|id| !continued[id.0]);
        ids.try_for_each(|id| statements.values.lower(id))
            .and_then(|()| statements.add(statement))
            .map_err(|fault| fault.within(at))?;
    }
    Ok(statements
        .values
        .out
        .finish(&statements.outline, |root| root))
}

/// Names a buffer after the first operand that uses it.
fn name_storage(names: &mut Vec<String>, storage: Storage, name: &str) {
    if let Storage::Operand(index) = storage {
        names.resize(names.len().max(index + 1), String::new());
        if names[index].is_empty() {
            names[index] = name.into();
        }
    }
}

/// For each node, whether it is the start of a longer chain of products, and so has no value.
fn continued_products(tree: &Tree) -> Vec<bool> {
    let mut continued = vec![false; tree.nodes.len()];
    for node in &tree.nodes {
        if node.op == (Op::Product { chained: true }) {
            continued[node.args[0].0] = true;
        }
    }
    continued
}

struct Statements<'a> {
    values: Lowering<'a>,
    /// The program, but for its nodes.
    outline: Program,
    /// That of the statement being lowered.
    text: Arc<str>,
    /// The counter and the flag of each enclosing loop, where it has them.
    open_loops: Vec<[Option<View>; 2]>,
    /// The variable of each `let mut`, by its place in the text. The trips of a loop share it.
    declared: HashMap<usize, usize>,
}

impl Statements<'_> {
    fn push(&mut self, action: Action) {
        let text = self.text.clone();
        self.outline.statements.push(Statement {
            action,
            text,
            role: Role::Plain,
        });
        self.values.out.statement += 1;
    }

    fn value(&self, id: tree::NodeId) -> NodeId {
        self.values.value(id).id
    }

    fn variable(&mut self, name: &str, elem: Elem, shape: Shape) -> View {
        let view = View::dense(Storage::Variable(self.outline.variables.len()), elem, shape);
        self.outline.variables.push((name.into(), view));
        view
    }

    fn declare(&mut self, name: &Name, elem: Elem, shape: Shape) -> View {
        let next = self.outline.variables.len();
        let variable = *self.declared.entry(name.span.start).or_insert(next);
        let Some((_, whole)) = self.outline.variables.get_mut(variable) else {
            return self.variable(&name.name, elem, shape);
        };
        let view = View::dense(whole.storage, elem, shape);
        *whole = std::cmp::max_by_key(*whole, view, |view| view.shape.count());
        view
    }

    fn add(&mut self, statement: &tree::Statement) -> Result<(), Fault> {
        let tree = self.values.tree;
        self.text = statement.whole.of(&tree.text).into();
        let action = match statement.action {
            tree::Action::Let(value) => {
                self.values.bracket(value);
                Action::Evaluate
            }
            tree::Action::Assign { target, value } => {
                let value = self.assigned(target, value)?;
                let action = self.values.assign(target, value)?;
                self.round_once(action)
            }
            tree::Action::Swap(a, b) => return self.swap(a, b, statement),
            tree::Action::Close(value) => {
                let storage = Storage::Result(self.outline.result_patterns.len());
                self.outline
                    .result_patterns
                    .push(self.values.pattern(value));
                let value = self.values.row_by_row(value);
                let node = &self.values.out[value];
                Action::Assign(View::dense(storage, node.elem, node.shape), value)
            }
            tree::Action::Declare(variable, value) => {
                let value = self.values.stored(value);
                let node = &self.values.out[value];
                let view = self.declare(&tree.variables[variable], node.elem, node.shape);
                self.values.variables.push(view);
                Action::Assign(view, value)
            }
            tree::Action::Loop(number) => self.open_loop(number, statement)?,
            tree::Action::Break(mask) => {
                let stop = self.open_loops.last().and_then(|&[_, stop]| stop);
                Action::Break(stop.expect("its loop breaks"), self.value(mask))
            }
            tree::Action::End => {
                if let Some([Some(counter), _]) = self.open_loops.pop() {
                    let before = self.values.out.load(counter);
                    let after = self.values.out.with_constant(Binary::Add, before, 1.0);
                    self.text = format!("{} += 1", self.outline.name_of(counter.storage)).into();
                    self.push(Action::Assign(counter, after));
                }
                Action::End
            }
        };
        self.push(action);
        Ok(())
    }

    /// What a target stores of a value. A sparse one may take the transpose of another pattern.
    fn assigned(&mut self, target: tree::NodeId, value: tree::NodeId) -> Result<NodeId, Fault> {
        let patterns = self.values.pattern(target).zip(self.values.pattern(value));
        let Some((wanted, given)) = patterns.filter(|(wanted, given)| wanted != given) else {
            return Ok(self.values.stored(value));
        };
        if !self
            .outline
            .structure(wanted)
            .has_pattern_of(&self.outline.structure(given))
        {
            let problem = format!(
                "is sparse and keeps its pattern, but {} has another",
                self.values.tree.quote(value)
            );
            return Err(self.values.fault(ErrorKind::Type, target, &problem));
        }
        Ok(self.values.row_by_row(value))
    }

    /// Has a scatter into 16-bit floats make its sums in a copy of `f32`s. Gives the last action.
    fn round_once(&mut self, action: Action) -> Action {
        let Action::Assign(target, value) = action else {
            return action;
        };
        let sums = matches!(self.values.out[value].expr, Expr::Scatter { repeats: Some(it), .. } if it.sums);
        if !sums || !target.elem.is_half() {
            return action;
        }
        let (copy, before) = (
            self.variable("sums", Elem::F32, target.shape),
            self.values.out.load(target),
        );
        self.push(Action::Assign(copy, before));
        self.push(Action::Assign(copy, value));
        Action::Assign(target, self.values.out.load(copy))
    }

    fn open_loop(&mut self, number: usize, statement: &tree::Statement) -> Result<Action, Fault> {
        let head = &self.values.tree.loops[number];
        let (start, trips) = select::interval(&head.range, self.values.indices)
            .map_err(|reason| Fault::new(ErrorKind::Range, statement.span, reason))?;
        let counter = head.counter.as_ref().map(|counter| {
            let view = self.variable(&counter.name, Elem::I64, Shape::Scalar);
            let start = self.values.out.size(Elem::I64, start.into());
            self.push(Action::Assign(view, start));
            self.values.counters.insert(number, view);
            view
        });
        let stop = head.breaks.then(|| {
            let view = self.variable("stopped", Elem::Bool, Shape::Scalar);
            // A loop inside one that has stopped makes no trip.
            let first = match self.open_loops.iter().rev().find_map(|&[_, stop]| stop) {
                Some(outer) => self.values.out.load(outer),
                None => self.values.out.constant(Elem::Bool, 0.0),
            };
            self.push(Action::Assign(view, first));
            view
        });
        self.open_loops.push([counter, stop]);
        Ok(Action::Loop { trips, stop })
    }

    fn swap(
        &mut self,
        a: tree::NodeId,
        b: tree::NodeId,
        statement: &tree::Statement,
    ) -> Result<(), Fault> {
        let (Some(first), Some(second)) = (self.values.memory(a), self.values.memory(b)) else {
            return self.swap_scattered(a, b);
        };
        if overlap::identical(&first, &second) {
            return Ok(());
        }
        if overlap::overlap(&first, &second) {
            let (a, b) = (self.values.tree.quote(a), self.values.tree.quote(b));
            let message = format!("cannot swap {a} and {b}, which partly overlap");
            return Err(Fault::new(ErrorKind::Range, statement.span, message));
        }
        self.push(Action::Evaluate);
        self.push(Action::Assign(first, self.value(b)));
        self.push(Action::Assign(second, self.value(a)));
        Ok(())
    }

    /// Swaps targets whose overlap is not known before launch. The second is written last.
    fn swap_scattered(&mut self, a: tree::NodeId, b: tree::NodeId) -> Result<(), Fault> {
        let first = self.values.assign(a, self.value(b))?;
        let second = self.values.assign(b, self.value(a))?;
        // Both scatters are built now, and so take their values and indices from before either.
        [Action::Evaluate, first, second]
            .into_iter()
            .for_each(|action| self.push(action));
        Ok(())
    }
}
