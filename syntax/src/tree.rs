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
    /// The parameters of its closures, which are called bound indices.
    pub parameters: Vec<Parameter>,
    /// The name of each `let mut`.
    pub variables: Vec<Name>,
    /// Its loops, in the order of the text.
    pub loops: Vec<Loop>,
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

    /// The node that a node names, if it is a `let`, an argument or a call; else itself.
    pub fn named(&self, id: NodeId) -> NodeId {
        match self[id].op {
            Op::Local => self[id].args[0],
            _ => id,
        }
    }

    /// The position of the statement that a node belongs to.
    pub fn statement_of(&self, id: NodeId) -> usize {
        self.statements.partition_point(|it| it.nodes.end <= id.0)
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

/// An index that a closure binds.
#[derive(Clone, Debug)]
pub struct Parameter {
    /// Its spelling and place.
    pub name: Name,
    /// The values that it takes.
    pub domain: Domain,
}

/// The values of a bound index.
#[derive(Clone, Debug)]
pub enum Domain {
    /// From 0, as far as the axes that it indexes alone, or else the target.
    Inferred,
    /// A range that is known before the program runs.
    Fixed(Interval),
    /// A range from one `i64` value to just before another, inside the inferred extent.
    Segment([NodeId; 2]),
}

/// A range with both ends.
#[derive(Clone, Debug)]
pub struct Interval {
    /// The first value.
    pub start: Bound,
    /// The end.
    pub end: Bound,
    /// Whether the end is part of the range.
    pub inclusive: bool,
}

/// The head of a `for`.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The counter, if the body uses it as a value.
    pub counter: Option<Name>,
    /// The counter's values.
    pub range: Interval,
    /// Whether a `break` belongs to it.
    pub breaks: bool,
    /// Whether a [`Bound`] uses its counter, so that each trip has sizes of its own.
    pub resizes: bool,
}

/// A statement, the head or end of a loop, or one closing expression.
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
    /// Gives one of [`Tree::variables`] its first value.
    Declare(usize, NodeId),
    /// Starts one of [`Tree::loops`], whose body runs to the matching [`Action::End`].
    Loop(usize),
    /// Leaves the innermost loop if a mask holds.
    Break(NodeId),
    /// Closes the innermost loop.
    End,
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
    /// The name of a `let` or of a function's parameter, or a call of a function. Its value is its
    /// one argument, which is never itself a `Local`.
    Local,
    /// One of [`Tree::variables`]. The argument is its first value, whose type and shape it has.
    Variable(usize),
    /// The `i64` counter of one of [`Tree::loops`].
    Counter(usize),
    /// One of [`Tree::parameters`], as an `i64`.
    Parameter(usize),
    /// One of [`Tree::indices`], as an `i64`.
    Given(usize),
    /// Integers in a subscript, as `i64`.
    Subscript,
    /// The only subscript of a target, which is integers or a mask.
    Selection,
    /// A value with an axis for each of these [`Tree::parameters`]. The first argument gives its
    /// elements, and the others are the ends of a [`Domain::Segment`].
    Closure(Range<usize>),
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
    /// Square brackets, `row` or `column`, with one selector for each axis. The arguments after
    /// the first are those of [`Pick::Computed`].
    View(Vec<Selector>),
    /// `diag` with one argument: a matrix's diagonal, or a matrix made from a vector.
    Diag,
    /// A matrix's diagonal at this distance above the main one.
    Diagonal(Bound),
    /// `iota`.
    Iota(Bound),
    /// `values`: the entries of a sparse matrix, as a vector.
    Values,
    /// `dense`.
    Dense,
    /// `eye`.
    Eye(Bound),
    /// `trace`.
    Trace,
    /// `lower`, `upper`, `unit_lower` or `unit_upper`.
    Triangle(Triangle),
    /// `spd`: the symmetric matrix with this lower triangle, which is said to be positive definite.
    Spd,
    /// A solve, a factorisation, or one part of one.
    Factoring(Factoring),
    /// `softmax` of a whole value, of each row or of each column.
    Softmax(Over),
    /// `cumsum`, `cumprod`, `cummin` or `cummax`, of a vector, of each row or of each column.
    Scan(Binary, Over),
    /// `sort` or `argsort`, likewise.
    Sort(Sorted, Over),
    /// `topk` or `argtopk`, likewise, with how many to take.
    TopK(Sorted, Over, Bound),
    /// `reshape`, with the new extents. `flatten` has the one extent -1.
    Reshape(Vec<Bound>),
    /// `permute`, with the old axis that each new one is.
    Permute(Vec<Bound>),
    /// `concat`, along this axis.
    Concat(Bound),
    /// `pad`, `wrap` or `edge`. Only a view or a `let` takes it.
    Extend(Border),
    /// `uniform` or `normal`, with these extents. The argument is the seed.
    Random(Distribution, Vec<Bound>),
}

impl Op {
    /// The integer expressions in it.
    pub fn bounds_mut(&mut self) -> Vec<&mut Bound> {
        match self {
            Self::Diagonal(bound)
            | Self::Iota(bound)
            | Self::Eye(bound)
            | Self::Concat(bound)
            | Self::TopK(.., bound) => {
                vec![bound]
            }
            Self::Reshape(all) | Self::Permute(all) | Self::Random(_, all) => {
                all.iter_mut().collect()
            }
            Self::View(selectors) => selectors
                .iter_mut()
                .flat_map(Selector::bounds_mut)
                .collect(),
            _ => Vec::new(),
        }
    }
}

/// The part of a matrix on one side of its diagonal, with zeros on the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Triangle {
    /// Whether it is the part below.
    pub lower: bool,
    /// Whether ones stand in for the diagonal.
    pub unit: bool,
}

impl Triangle {
    /// The same part of the transpose.
    pub const fn transposed(self) -> Self {
        Self {
            lower: !self.lower,
            ..self
        }
    }
}

/// What is wanted of a matrix that has to be factored, or of each of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Factoring {
    /// `solve`.
    Solve,
    /// `lstsq`.
    LeastSquares,
    /// `inv`.
    Inverse,
    /// `det`.
    Det,
    /// `log_abs_det`.
    LogAbsDet,
    /// `cholesky`.
    Cholesky,
    /// The first part of `lu`: both triangles in one matrix.
    LuFactors,
    /// The second: the `u64` row that each row of the factors came from.
    LuOrder,
    /// The first part of `qr`.
    Q,
    /// The second.
    R,
}

/// What a sort gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sorted {
    /// The elements.
    Values,
    /// The `u64` position that each had.
    Positions,
}

/// What a subscript finds past the end of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// The second argument.
    Pad,
    /// The axis again.
    Wrap,
    /// The nearest element.
    Edge,
}

/// How random numbers are distributed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// Evenly from 0 to just below 1.
    Uniform,
    /// With a mean of 0 and a variance of 1.
    Normal,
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
    Var,
    LogSumExp,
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

impl Selector {
    fn bounds_mut(&mut self) -> impl Iterator<Item = &mut Bound> {
        let [first, second] = match &mut self.pick {
            Pick::At(at) => [Some(at), None],
            Pick::Range { start, end, .. } => [start.as_mut(), end.as_mut()],
            Pick::Given(_) | Pick::Computed(_) => [None, None],
        };
        [first, second, self.step.as_mut()].into_iter().flatten()
    }
}

/// An index or a range.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pick {
    /// An index.
    At(Bound),
    /// One of [`Tree::indices`], which may turn out to be an index, a range, or data.
    Given(usize),
    /// An `i64` scalar or vector that the program computes.
    Computed(NodeId),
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
    /// The counter of one of [`Tree::loops`].
    Counter(usize),
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}
