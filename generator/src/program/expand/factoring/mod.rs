//! Writes solves and factorisations as programs of products and panels.
//!
//! A small matrix stays one [`Expr::Panel`]. A larger one is copied to a work matrix, whose columns
//! are halved recursively down to panels, so that nearly all the arithmetic is in products. Those
//! steps are statements, which go before the statement that needs their result.
//!
//! Panels keep few of a GPU's units busy. So a very large matrix is taken a block of columns at a time:
//! the next block is updated first, and is factored while the rest are updated aside.

mod blocks;
mod determinant;
mod elimination;
mod numbering;
mod reflection;
mod results;
mod script;
mod substitution;

use std::collections::{HashMap, HashSet};

use self::numbering::Numbering;
use self::results::{Factors, Kind};
use self::script::{Script, Steps};
use crate::Target;
use crate::program::{Action, Expr, Node, NodeId, Outside, Program, Role, Span, Statement};

/// An equal program each of whose panels fits one kernel. `None` if it has no panel.
pub(super) fn in_blocks(program: &Program, target: &Target) -> Option<Program> {
    program
        .nodes
        .iter()
        .find(|node| matches!(node.expr, Expr::Panel(_)))?;
    let born = program.born();
    let mut expansion = Expansion {
        script: Script::new(
            program,
            Steps {
                target,
                role: Role::Step,
            },
        ),
        program,
        moved: HashMap::new(),
        numbering: Numbering::default(),
        factored: vec![HashMap::new()],
    };
    for at in 0..born.len() {
        expansion.statement(&program.statements[at..], &born[at..]);
    }
    let Script { out, outline, .. } = expansion.script;
    Some(out.finish(&outline, |root| root))
}

struct Expansion<'a> {
    script: Script<'a>,
    program: &'a Program,
    /// What stands for each of the program's nodes.
    moved: HashMap<NodeId, NodeId>,
    numbering: Numbering,
    /// The factors of each value, by its number: those made outside any loop, and in each open one.
    factored: Vec<HashMap<(Kind, usize), Factors>>,
}

impl Expansion<'_> {
    /// Copies the first of some statements. `born` has the nodes of each.
    fn statement(&mut self, statements: &[Statement], born: &[Vec<NodeId>]) {
        let Statement {
            mut action,
            ref text,
            ..
        } = statements[0];
        self.script.text = text.clone();
        for &id in &born[0] {
            let expr = self.program[id].expr.map(|operand| self.moved[&operand]);
            let copy = self.copy(Node {
                expr,
                ..self.program[id]
            });
            self.moved.insert(id, copy);
        }
        let mut is_step = false;
        match &mut action {
            Action::Assign(target, value) | Action::Break(target, value) => {
                let is_result = matches!(self.program[*value].expr, Expr::Panel(_));
                *value = self.moved[value];
                // The last step is to copy a result out of its work matrix.
                let copy = &self.script.out[*value].expr;
                is_step = is_result
                    && !matches!(
                        copy,
                        Expr::Panel(_) | Expr::Window(..) | Expr::Broadcast(..)
                    );
                self.numbering.overwrite(target.storage);
            }
            Action::Loop { .. } => {
                let len = Statement::body_of_loop(statements).count();
                self.hoist(&statements[1..len], &born[1..len]);
                self.script.text = text.clone();
                self.factored.push(HashMap::new());
            }
            Action::End => drop(self.factored.pop()),
            Action::Evaluate => {}
        }
        self.script
            .push(action, if is_step { Role::Step } else { Role::Plain });
    }

    fn copy(&mut self, node: Node) -> NodeId {
        let number = self.numbering.of(&node);
        let id = match node.expr {
            Expr::Panel(panel) => self.result(panel, &node),
            expr => self.script.out.push(expr, node.elem, node.shape),
        };
        self.numbering.give(id, number);
        id
    }

    /// Factors, before a loop, the matrices that its body does not change. That reports no fault,
    /// since pivots are tested where factors are used.
    fn hoist(&mut self, body: &[Statement], born: &[Vec<NodeId>]) {
        let targets = body.iter().filter_map(Statement::target);
        let written: HashSet<_> = targets.map(|view| view.storage).collect();
        let mut hoisted = HashMap::new();
        for &id in born.iter().flatten() {
            let node = &self.program[id];
            let known = |id: NodeId| hoisted.get(&id).or(self.moved.get(&id)).copied();
            let is_steady = match node.expr {
                Expr::Panel(panel) => {
                    let right = panel.right.map(|right| self.program[right].shape);
                    let kind = Kind::of(panel.method, self.program[panel.matrix].shape, right);
                    if let (Some(kind), Some(matrix)) = (kind, known(panel.matrix)) {
                        self.script.text = self.program.statements[node.statement].text.clone();
                        self.factors(kind, matrix);
                    }
                    false
                }
                Expr::Load(view) => !written.contains(&view.storage),
                Expr::Gather {
                    outside: Outside::Fault,
                    ..
                }
                | Expr::Reduce {
                    span: Span::Segment(_),
                    ..
                }
                | Expr::Scatter { .. }
                | Expr::Spread(..) => false,
                _ => true,
            };
            let known = |id: NodeId| hoisted.get(&id).or(self.moved.get(&id)).copied();
            if is_steady
                && node
                    .expr
                    .operands()
                    .into_iter()
                    .all(|id| known(id).is_some())
            {
                let expr = node.expr.map(|id| known(id).expect("it is known"));
                let copy = self.copy(Node { expr, ..*node });
                hoisted.insert(id, copy);
            }
        }
        // From its second trip on, the whole body has written before any of it reads.
        written
            .into_iter()
            .for_each(|storage| self.numbering.overwrite(storage));
    }

    /// The factors of a value, which are computed now unless an equal value's are at hand.
    fn factors(&mut self, kind: Kind, matrix: NodeId) -> Factors {
        let key = (kind, self.numbering[matrix]);
        if let Some(known) = self.factored.iter().find_map(|scope| scope.get(&key)) {
            return known.clone();
        }
        self.script.begin();
        let factors = self.script.factor(kind, matrix);
        let scope = self.factored.last_mut().expect("the outermost stays");
        scope.insert(key, factors.clone());
        factors
    }
}
