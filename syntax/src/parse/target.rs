//! The statements that write: assignments and `swap`.

use super::{Parser, Result};
use crate::Binary;
use crate::tree::{Action, NodeId, Op, Term};

/// The operation of a compound assignment.
fn compound(symbol: &str) -> Option<Op> {
    Some(Op::Binary(match symbol {
        "+=" => Binary::Add,
        "-=" => Binary::Sub,
        ".*=" => Binary::Mul,
        "./=" => Binary::Div,
        "%=" => Binary::Rem,
        "&=" => Binary::And,
        "|=" => Binary::Or,
        "^=" => Binary::Xor,
        "<<=" => Binary::Shl,
        ">>=" => Binary::Shr,
        "*=" => return Some(Op::ByScalar(Binary::Mul)),
        "/=" => return Some(Op::ByScalar(Binary::Div)),
        _ => return None,
    }))
}

impl Parser<'_> {
    pub(super) fn swap(&mut self) -> Result<()> {
        let start = self.advance();
        self.advance();
        let first = self.expression()?;
        self.expect(",")?;
        let second = self.expression()?;
        self.eat(",");
        self.expect(")")?;
        self.make_target(first)?;
        self.make_target(second)?;
        self.finish(Action::Swap(first, second), start, start);
        Ok(())
    }

    pub(super) fn at_assignment(&self) -> bool {
        self.peek() == "=" || compound(self.peek()).is_some()
    }

    /// The rest of an assignment, before which the tree had `known_operands`.
    pub(super) fn assignment(&mut self, target: NodeId, known_operands: usize) -> Result<()> {
        self.make_target(target)?;
        if let (Op::View(selectors), &[_, only]) =
            (&self.tree[target].op, &self.tree[target].args[..])
            && selectors.len() == 1
            && self.tree[only].op == Op::Subscript
        {
            self.tree.nodes[only.0].op = Op::Selection;
        }
        let start = self.tree[target].whole;
        let span = self.advance();
        let right = self.expression()?;
        let value = match compound(span.of(self.text)) {
            Some(op) => self.push(op, &[target, right], span, start)?,
            None => {
                if let Op::Operand(operand) = self.tree[target].op {
                    let reads = |id: usize| self.tree.nodes[id].op == Op::Operand(operand);
                    let is_read = (target.0 + 1..=right.0).any(reads);
                    // A loop may make no trip, and would leave a new operand with no value.
                    let certain = self.open_loops.is_empty();
                    let created = operand >= known_operands && !is_read && certain;
                    self.tree.operands[operand].created |= created;
                }
                right
            }
        };
        self.finish(Action::Assign { target, value }, span, start);
        Ok(())
    }

    /// Checks that an expression can be written to.
    fn make_target(&mut self, mut id: NodeId) -> Result<()> {
        loop {
            let node = &mut self.tree.nodes[id.0];
            let span = node.span;
            match node.op {
                Op::Operand(operand) => {
                    self.tree.operands[operand].written = true;
                    return Ok(());
                }
                Op::Variable(_) => return Ok(()),
                Op::Diag => node.op = Op::Diagonal(vec![Term::Literal(0)]),
                Op::View(_)
                | Op::Diagonal(_)
                | Op::Transpose
                | Op::Reshape(_)
                | Op::Permute(_)
                | Op::Values => {}
                Op::Local if span == node.whole => {
                    let name = span.of(self.text);
                    let message =
                        format!("cannot assign to `{name}`: a `let` is immutable; write `let mut`");
                    return self.fail(span, message);
                }
                _ => return self.fail(span, "only an operand or a view of one can be assigned"),
            }
            id = node.args[0];
        }
    }
}
