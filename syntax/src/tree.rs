//! Parsed statements. Nodes lie in one list, so no pass over them needs recursion.

use std::ops::Range;

use crate::{Binary, Elem, Literal, Span, Unary};

/// A program as written, before anything is known of its operands.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// The text that spans refer to.
    pub text: String,
    /// Every node comes after its arguments.
    pub nodes: Vec<Node>,
    /// In order of effect.
    pub statements: Vec<Statement>,
    /// From text, one for each name. From a macro, one for each mention, because hygiene can give
    /// one spelling two meanings.
    pub operands: Vec<OperandUse>,
    /// The integers and ranges that the caller supplies: names in text, expressions in a macro.
    pub indices: Vec<Name>,
    /// The Rust types that casts name, such as a generic `T`. Empty in text.
    pub types: Vec<Name>,
    /// The number of closing expressions.
    pub results: usize,
    /// Whether the closing expressions are a tuple, be it of one.
    pub tuple: bool,
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Tree {
    /// A node's text in backticks, shortened for a message.
    pub fn quote(&self, id: NodeId) -> String {
        format!("`{}`", crate::abbreviate(self[id].whole.of(&self.text), 60))
    }

    /// A node's operator or function name in backticks.
    pub fn quote_operator(&self, id: NodeId) -> String {
        format!("`{}`", crate::abbreviate(self[id].span.of(&self.text), 60))
    }
}

/// An operand, and how the program uses it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperandUse {
    /// Its spelling.
    pub name: String,
    /// Its first mention.
    pub span: Span,
    /// Whether all or part of it is a target.
    pub written: bool,
    /// Whether its first use is as the whole target of `=`.
    pub created: bool,
}

/// An index or a type that the caller supplies.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Name {
    /// Its spelling.
    pub name: String,
    /// Its first mention.
    pub span: Span,
}

/// A statement, or one closing expression.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub action: Action,
    /// The positions of its own nodes.
    pub nodes: Range<usize>,
    /// The token to blame: the assignment operator, `let` or `swap`.
    pub span: Span,
    /// All of it.
    pub whole: Span,
}

impl Statement {
    /// Its own nodes, arguments first.
    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.nodes.clone().map(NodeId)
    }
}

/// What a statement does. A target is an operand under any number of views and transposes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Writes a target. In a compound assignment, the value has the target as an argument.
    Assign {
        /// Where the value goes.
        target: NodeId,
        /// The right side.
        value: NodeId,
    },
    /// Takes a snapshot.
    Let(NodeId),
    /// Exchanges two targets.
    Swap(NodeId, NodeId),
    /// Gives the next result.
    Close(NodeId),
}

/// The position of a node in [`Tree::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub usize);

/// An expression.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it computes.
    pub op: Op,
    /// As many as the operation takes.
    pub args: Vec<NodeId>,
    /// The token to blame: its operator or function name.
    pub span: Span,
    /// All of it.
    pub whole: Span,
}

/// The operations of the language, with synonyms resolved.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// One of [`Tree::operands`].
    Operand(usize),
    /// The name of a `let`, whose value is the argument.
    Local,
    /// A number or mask as written.
    Literal(Literal),
    /// An element-wise function.
    Unary(Unary),
    /// An element-wise function of two values.
    Binary(Binary),
    /// `/`, by or of a scalar.
    Divide,
    /// The right side of `*=` or `/=`.
    ByScalar(Binary),
    /// `*` or `prod`.
    Product {
        /// Whether the left argument is a product without parentheses, which may be regrouped.
        chained: bool,
    },
    /// `dot`.
    Dot,
    /// `outer`.
    Outer,
    /// `.t()`.
    Transpose,
    /// `clamp`.
    Clamp,
    /// `select`.
    Select,
    /// `as`.
    Cast(Type),
    /// A reduction of a whole value, of each row or of each column.
    Reduce(Reducer, Over),
    /// `as_rows`.
    AsRows,
    /// `as_cols`.
    AsCols,
    /// Square brackets, `row` or `column`, with one selector for each axis.
    View(Vec<Selector>),
    /// `diag` with one argument: a matrix's diagonal, or a matrix made from a vector.
    Diag,
    /// A matrix's diagonal at this distance above the main one.
    Diagonal(Bound),
    /// `iota`.
    Iota(Bound),
}

/// The type after `as`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// Named outright.
    Elem(Elem),
    /// One of [`Tree::types`].
    Given(usize),
}

/// A reduction as users name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reducer {
    Sum,
    Mean,
    Min,
    Max,
    ArgMin,
    ArgMax,
    Norm1,
    Norm2,
    NormInf,
    NormFrobenius,
    IndexNormInf,
    Any,
    All,
}

/// What a reduction gives one value for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Over {
    /// The whole argument.
    Whole,
    /// Each row.
    Rows,
    /// Each column.
    Cols,
}

/// What a view takes of one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector {
    /// The index or range.
    pub pick: Pick,
    /// The distance between the elements of a range.
    pub step: Option<Bound>,
}

/// An index or a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// An index.
    At(Bound),
    /// One of [`Tree::indices`], which may turn out to be an index or a range.
    Given(usize),
    /// A range written out.
    Range {
        /// The first index; 0 if absent.
        start: Option<Bound>,
        /// The end; the axis's extent if absent.
        end: Option<Bound>,
        /// Whether the end is part of the range.
        inclusive: bool,
    },
}

/// An integer expression, in postfix order.
pub type Bound = Vec<Term>;

/// A step in computing a [`Bound`]. Operators take the two latest values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Term {
    Literal(u64),
    /// One of [`Tree::indices`].
    Given(usize),
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}
