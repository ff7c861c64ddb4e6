//! Mistakes that show only once the operands are known.

use std::fmt;

use vcl_syntax::tree::{Op, Statement};
use vcl_syntax::{Span, Tree, abbreviate};

use super::given::Described;
use crate::Shape;

/// The most operands that one message lists.
const LISTED: usize = 12;

/// What kind of mistake was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A rank or an element type that an operation does not take.
    Type,
    /// Extents that disagree, are unknown, or are empty where that has no meaning.
    Shape,
    /// A bad index, range or step, or a `swap` of views that partly overlap.
    Range,
}

/// A statement that does not suit its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// What kind of mistake it is.
    pub kind: ErrorKind,
    /// What is wrong.
    pub message: String,
    /// The statement, shortened if it is very long.
    pub statement: String,
    /// The statement's operands, with their types and shapes. May be empty.
    pub operands: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  in `{}`", self.message, self.statement)?;
        if !self.operands.is_empty() {
            write!(f, ", where {}", self.operands)?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}

/// A mistake at a place in the text.
pub(super) struct Fault {
    kind: ErrorKind,
    span: Span,
    message: String,
    /// The position of its statement, which the span does not tell in a function or an unrolled loop.
    statement: Option<usize>,
}

impl Fault {
    pub fn new(kind: ErrorKind, span: Span, message: impl Into<String>) -> Self {
        Self {
            kind,
            span,
            message: message.into(),
            statement: None,
        }
    }

    /// Places it in a statement.
    pub fn within(self, statement: usize) -> Self {
        let statement = self.statement.or(Some(statement));
        Self { statement, ..self }
    }

    /// Adds the statement and its operands.
    pub fn explain(self, tree: &Tree, operands: &[Described]) -> Error {
        let holds = |it: &Statement| self.span.start < it.whole.end;
        let position = self
            .statement
            .or_else(|| tree.statements.iter().position(holds));
        // Unrolling may have left no statement at all.
        let statement = position
            .map(|at| &tree.statements[at])
            .or(tree.statements.last());
        Error {
            kind: self.kind,
            message: self.message,
            statement: abbreviate(
                statement.map_or(&tree.text, |it| it.whole.of(&tree.text)),
                200,
            )
            .into(),
            operands: statement.map_or_else(String::new, |it| list_operands(tree, it, operands)),
        }
    }
}

fn list_operands(tree: &Tree, statement: &Statement, operands: &[Described]) -> String {
    let mut listed = Vec::new();
    for id in statement.node_ids() {
        let Op::Operand(operand) = tree[id].op else {
            continue;
        };
        let description = match operands[operand] {
            Described::Typed(elem, Shape::Scalar) => elem.to_string(),
            Described::Typed(elem, shape) => format!("{elem}:{shape}"),
            Described::Sparse(elem, shape, _) => format!("{elem}:{shape}:sparse"),
            Described::Untyped { shape, .. } => describe(shape),
            Described::Missing => continue,
        };
        let name = abbreviate(&tree.operands[operand].name, 60);
        let entry = format!("{name} is {description}");
        if listed.contains(&entry) {
            continue;
        } else if listed.len() == LISTED {
            listed.push("…".into());
            break;
        }
        listed.push(entry);
    }
    listed.join(", ")
}

/// A shape in words.
pub(super) fn describe(shape: Shape) -> String {
    match shape {
        Shape::Scalar => "a scalar".into(),
        Shape::Vector(len) => format!("a vector of {len}"),
        Shape::Matrix(..) => format!("a {shape} matrix"),
        Shape::Tensor(_) => format!("a {shape} tensor"),
    }
}
