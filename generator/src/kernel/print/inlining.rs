//! Decides which values are dropped, which are named, and which are printed where used.

use crate::kernel::ir::{Code, Expr, Id, Infix, Stmt, Value};

/// Expressions nest no deeper than this, for readers' and compilers' sake.
const MAX_DEPTH: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Dropped,
    Named,
    Inlined,
}

/// A stretch of code in which nothing is assigned or stored and control does not branch.
type Stretch = usize;

struct Uses<'a> {
    code: &'a Code,
    stretch: Stretch,
    defined: Vec<Stretch>,
    counts: Vec<usize>,
    /// Whether any use lies outside the stretch that defines the value.
    distant: Vec<bool>,
}

pub(super) fn fates(code: &Code) -> Vec<Fate> {
    let len = code.values.len();
    let mut uses = Uses {
        code,
        stretch: 0,
        defined: vec![0; len],
        counts: vec![0; len],
        distant: vec![false; len],
    };
    uses.block(&code.body);
    // Whether a value would be printed inside an arm of a conditional expression.
    let mut in_arm = vec![false; len];
    for id in (0..len).rev() {
        if uses.counts[id] > 0 {
            let (expr, inside) = (&code.values[id].expr, in_arm[id]);
            let operands = expr.operands();
            uses.note(&operands, uses.defined[id]);
            for (n, operand) in operands.into_iter().enumerate() {
                in_arm[operand] |= match expr {
                    Expr::Select(_) => inside || n > 0,
                    _ => inside && !is_float_arithmetic(&code.values[id]),
                };
            }
        }
    }

    let mut depths = vec![0; len];
    let fate = |id: Id| {
        let value = &code.values[id];
        let depth = 1 + value
            .expr
            .operands()
            .iter()
            .map(|&operand| depths[operand])
            .max()
            .unwrap_or(0);
        let fate = match value.expr {
            _ if uses.counts[id] == 0 => Fate::Dropped,
            Expr::Constant(_) | Expr::Param(_) => Fate::Inlined,
            _ if value.name.is_some() => Fate::Named,
            Expr::Extract(..) if depth == 1 => Fate::Inlined,
            // Inside a conditional expression, these would become conditional themselves.
            Expr::Load(_) | Expr::ShuffleXor(..) => Fate::Named,
            // CUDA's compiler takes its exactly rounded intrinsics for calls, and would branch.
            _ if in_arm[id] && is_float_arithmetic(value) => Fate::Named,
            _ if uses.distant[id] => Fate::Named,
            Expr::Get(_) => Fate::Inlined,
            _ if uses.counts[id] == 1 && depth <= MAX_DEPTH => Fate::Inlined,
            _ => Fate::Named,
        };
        depths[id] = if fate == Fate::Inlined { depth } else { 0 };
        fate
    };
    (0..len).map(fate).collect()
}

fn is_float_arithmetic(value: &Value) -> bool {
    value.ty.elem.is_float()
        && matches!(
            value.expr,
            Expr::Infix(Infix::Add | Infix::Sub | Infix::Mul, ..)
        )
}

impl Uses<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for statement in block {
            match statement {
                Stmt::Let(id) => self.defined[*id] = self.stretch,
                Stmt::Comment(_) => {}
                Stmt::Declare(..) => self.note(&statement.operands(), self.stretch),
                _ => {
                    // A loop reads its end and step again on every trip.
                    if let Stmt::For { end, step, .. } = *statement {
                        self.note(&[end, step], Stretch::MAX);
                    }
                    self.note(&statement.operands(), self.stretch);
                    self.stretch += 1;
                    for nested in statement.blocks() {
                        self.block(nested);
                        self.stretch += 1;
                    }
                }
            }
        }
    }

    fn note(&mut self, ids: &[Id], stretch: Stretch) {
        for &id in ids {
            self.counts[id] += 1;
            self.distant[id] |= self.defined[id] != stretch && !self.code.values[id].expr.is_leaf();
        }
    }
}
