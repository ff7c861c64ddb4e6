//! Statements over typed values of any rank, and the stages that rewrite them.
//!
//! [`bind`] makes a program as it is written, [`simplify`] makes it cheaper, and [`expand`]
//! leaves only what the planner takes.

pub mod bind;
mod build;
pub mod expand;
pub mod fault;
pub(crate) mod laid;
pub mod number;
pub mod pair;
pub mod panel;
mod position;
pub mod shape;
pub mod simplify;
pub mod sparse;
mod triangles;
pub mod unfolding;
pub mod view;
pub mod window;

use std::sync::Arc;

pub use vcl_syntax::tree::Sorted;

use self::fault::Suspect;
use self::number::Input;
use self::pair::Pair;
use self::panel::Panel;
use self::shape::PerAxis;
use self::sparse::{Item, Pattern, SparseOp, SparseOperand};
use self::unfolding::Unfolding;
use self::window::Window;
use crate::{Binary, Elem, Number, Shape, Storage, Unary, View};

/// The position of a node in [`Program::nodes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// A checked program with every size known. Only its data can make it fail.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// Every node comes after those that it refers to.
    pub nodes: Vec<Node>,
    /// In order of effect. Closing expressions are assignments to [`Storage::Result`].
    pub statements: Vec<Statement>,
    /// The user's name for each [`Storage::Operand`]. Any text.
    pub operand_names: Vec<String>,
    /// The user's name for each [`Input::Given`]. Any text.
    pub number_names: Vec<String>,
    /// The user's name for each [`Storage::Variable`], and all of its memory.
    pub variables: Vec<(String, View)>,
    /// The operands that are sparse matrices.
    pub sparse: Vec<SparseOperand>,
    /// For each [`Storage::Result`], its pattern if it holds the entries of a sparse matrix.
    pub result_patterns: Vec<Option<Pattern>>,
    /// The elements of each [`Storage::Work`].
    pub work_lens: Vec<usize>,
    /// The bad pivots that its statements may report.
    pub suspects: Vec<Suspect>,
}

impl std::ops::Index<NodeId> for Program {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Program {
    /// For each statement, the nodes that it evaluates.
    pub(crate) fn born(&self) -> Vec<Vec<NodeId>> {
        let mut born = vec![Vec::new(); self.statements.len()];
        for (at, node) in self.nodes.iter().enumerate() {
            born[node.statement].push(NodeId(at));
        }
        born
    }

    /// What to call a storage in generated source and in explanations.
    pub fn name_of(&self, storage: Storage) -> &str {
        match storage {
            Storage::Operand(index) => &self.operand_names[index],
            Storage::Variable(index) => &self.variables[index].0,
            Storage::Sparse(index, part) => match part.item {
                Item::Table(_, table) => table.name(),
                Item::Sources => "sources",
                Item::Values(_) => &self.operand_names[index as usize],
            },
            Storage::Result(_) => "result",
            Storage::Temporary(_) => "temporary",
            Storage::Work(_) => "work",
            Storage::Fault => "fault",
        }
    }

    /// Whether assigning a value to a view does nothing. A scatter into no elements may still fault.
    pub(crate) fn is_void(&self, target: View, value: NodeId) -> bool {
        match self[value].expr {
            Expr::Scatter { .. } => self[value].shape.count() == 0,
            _ => target.shape.count() == 0,
        }
    }

    /// The views that it assigns to, in order.
    pub fn targets(&self) -> impl Iterator<Item = View> {
        self.statements.iter().filter_map(Statement::target)
    }
}

/// One step of a program.
#[derive(Clone, Debug)]
pub struct Statement {
    /// What it does.
    pub action: Action,
    /// The statement as the user wrote it.
    pub text: Arc<str>,
    /// Where it comes from.
    pub role: Role,
}

/// What kind of work a statement is. No role changes what it computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The user's, or work that is planned and tuned as the user's is.
    Plain,
    /// One of the many steps, of many sizes, that [`expand`] makes of a factorisation.
    Step,
    /// Such a step that is not urgent, and may run beside those after it until one needs it.
    Aside,
}

/// What a statement does. Loops nest as brackets do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Nothing but evaluate the nodes that name this statement, as a `let` does.
    Evaluate,
    /// Writes a value to a view. A scalar fills a larger one.
    Assign(View, NodeId),
    /// Repeats the statements up to its [`Action::End`].
    Loop {
        /// The most times that they run.
        trips: u64,
        /// A mask variable that ends the loop as soon as it holds.
        stop: Option<View>,
    },
    /// Writes a scalar mask to the `stop` of the innermost loop.
    Break(View, NodeId),
    /// Closes the innermost loop.
    End,
}

impl Statement {
    /// Whether it is a step of a factorisation.
    pub fn is_step(&self) -> bool {
        self.role != Role::Plain
    }

    /// The view that it writes, and the value.
    pub fn write(&self) -> Option<(View, NodeId)> {
        match self.action {
            Action::Assign(target, value) | Action::Break(target, value) => Some((target, value)),
            Action::Evaluate | Action::Loop { .. } | Action::End => None,
        }
    }

    /// The view that it writes.
    pub fn target(&self) -> Option<View> {
        self.write().map(|(target, _)| target)
    }

    /// The first of some statements, which starts a loop, and those inside that loop.
    pub(crate) fn body_of_loop(statements: &[Self]) -> impl Iterator<Item = &Self> {
        let mut depth = 0;
        statements.iter().take_while(move |statement| {
            depth += i32::from(matches!(statement.action, Action::Loop { .. }));
            depth -= i32::from(statement.action == Action::End);
            depth > 0
        })
    }
}

/// A value: a function of as many indices as its shape has axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// How it is computed.
    pub expr: Expr,
    /// Its type in the language: `f16` and `bf16` values are held unrounded in `f32`.
    pub elem: Elem,
    /// Its rank and extents.
    pub shape: Shape,
    /// The statement just before whose effect it is evaluated, which is no earlier than those of
    /// its operands. Later statements see that snapshot.
    pub statement: usize,
}

/// How a value is computed. The operands of an element-wise operation have the node's
/// shape or are scalars.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// Reads memory.
    Load(View),
    /// A literal, which is compiled into kernels.
    Constant(Number),
    /// A scalar that is a kernel argument.
    Input(Input),
    /// The `u64` vector 0, 1, 2 and so on.
    Iota,
    /// An element-wise function.
    Unary(Unary, NodeId),
    /// An element-wise function of two values.
    Binary(Binary, NodeId, NodeId),
    /// A mask, the value where it holds, and the value where it does not.
    Select(NodeId, NodeId, NodeId),
    /// Rust's `as`, to the node's type. A cast to `f16` or `bf16` rounds.
    Cast(NodeId),
    /// Lays each axis of a value along the given one of this node, and repeats it along the
    /// rest. A transpose is `[1, 0]`, and `as_rows` is `[1]`.
    Broadcast(NodeId, PerAxis),
    /// Part of a computed value. Part of an operand is a plain [`Expr::Load`].
    Window(NodeId, Arc<Window>),
    /// Takes indices from data.
    Gather {
        /// Its last axes, one for each of `indices`, are indexed by them.
        source: NodeId,
        /// The axes of this node along which the source's other axes lie.
        places: PerAxis,
        /// Integers, element by element.
        indices: PerAxis<NodeId>,
        /// What an index that is out of range does.
        outside: Outside,
    },
    /// The reverse of a gather. It is only ever the value of an [`Action::Assign`], whose view it
    /// indexes as a gather does its source.
    Scatter {
        /// What is written.
        values: NodeId,
        /// The axes of this node along which the view's first axes lie.
        places: PerAxis,
        /// Integers for the view's other axes, element by element.
        indices: PerAxis<NodeId>,
        /// What an index that is out of range does.
        outside: Outside,
        /// What happens where places have the same indices. With `None`, none have.
        repeats: Option<Repeats>,
    },
    /// An operation on each line along a value's last axis, which keeps its shape.
    Along(LineOp, NodeId),
    /// The elements of a computed value in row-major order, in this node's shape.
    Reshape(NodeId),
    /// Reduces the axes that `terms` has after this node's own. A product is a sum of products:
    /// `A * B` sums `A[i, k] * B[k, j]` over the last of the axes `(i, j, k)`.
    Reduce {
        /// The operation.
        op: Reduction,
        /// The operand.
        terms: NodeId,
        /// Which terms count, and whether they may be regrouped.
        span: Span,
    },
    /// The Euclidean norm over the axes after this node's own. [`expand`] removes it.
    Norm(NodeId),
    /// A sum of products that the product templates take, which only [`expand`] makes. The
    /// factors have its leading axes, which are a batch, then rows and depth, or depth and columns.
    Product(NodeId, NodeId, Cells),
    /// A solve or a factorisation. Those that [`expand`] leaves are small enough for one kernel.
    Panel(Panel<NodeId>),
    /// Part of a formula over pairs of lines, which only [`expand`] makes.
    Pair(Pair),
    /// A batch of matrices whose elements are those of a smaller value. Only [`expand`] makes one,
    /// and only as a factor of an [`Expr::Product`].
    Unfolded(NodeId, Arc<Unfolding>),
    /// The [`sparse`] value whose entries are a vector, on the pattern of the operand with this
    /// [`Storage::Operand`].
    Spread(NodeId, usize),
    /// The sparse value of the dot products of one matrix's rows with another's, which only
    /// [`expand`] makes.
    Dots(NodeId, NodeId, Pattern),
    /// A dense value that is made from a sparse one.
    Sparse(SparseOp, Pattern, NodeId),
}

/// What an [`Expr::Product`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cells {
    /// The rows merge so many of the axes after the batch, and the columns the rest.
    pub row_axes: usize,
    /// Whether nothing uses the cells above the diagonal, so that they may hold anything.
    pub only_lower: bool,
}

impl Cells {
    /// All the cells of a matrix.
    pub const MATRIX: Self = Self {
        row_axes: 1,
        only_lower: false,
    };
}

/// An operation in which each element of a line depends on others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LineOp {
    /// Combines each element with all before it, by `Add`, `Mul`, `Min` or `Max`.
    Scan(Binary),
    /// Puts the elements in order. Equal ones keep theirs, and NaN comes last in either direction.
    Sort {
        /// What it gives.
        gives: Sorted,
        /// Whether the greatest comes first.
        descending: bool,
    },
}

/// The one subscript of a scatter that may take a value more than once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Repeats {
    /// Its position among the indices.
    pub index: usize,
    /// The axis of the node along which it varies.
    pub axis: usize,
    /// Whether every value is added to the view's element. Otherwise the last replaces it.
    pub sums: bool,
}

/// What becomes of an index that is out of range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outside {
    /// It reads 0 or writes nothing, and is a fault.
    Fault,
    /// It reads 0 or writes nothing, and is no fault.
    Zero,
    /// There is none.
    Never,
}

/// What a reduction runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// All of its axes.
    Whole,
    /// All of them, for a product that starts a longer chain and has no meaning of its own.
    Chained,
    /// All of them, for a product that parentheses or a `let` keep from being regrouped with
    /// what uses it.
    Bracketed,
    /// A segment of its one axis, from a start to an end that are integers, element by element.
    /// One that is not inside the axis is empty, and is a fault.
    Segment([NodeId; 2]),
}

impl Expr {
    pub(crate) const fn is_element_wise(&self) -> bool {
        matches!(
            self,
            Self::Unary(..) | Self::Binary(..) | Self::Select(..) | Self::Cast(_)
        )
    }

    /// The same expression over other operands.
    pub fn map(&self, mut f: impl FnMut(NodeId) -> NodeId) -> Self {
        match *self {
            Self::Load(_) | Self::Constant(_) | Self::Input(_) | Self::Iota => self.clone(),
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(mask, a, b) => Self::Select(f(mask), f(a), f(b)),
            Self::Cast(a) => Self::Cast(f(a)),
            Self::Broadcast(a, places) => Self::Broadcast(f(a), places),
            Self::Window(a, ref window) => Self::Window(f(a), window.clone()),
            Self::Gather {
                source,
                places,
                indices,
                outside,
            } => Self::Gather {
                source: f(source),
                places,
                indices: indices.into_iter().map(f).collect(),
                outside,
            },
            Self::Scatter {
                values,
                places,
                indices,
                outside,
                repeats,
            } => Self::Scatter {
                repeats,
                values: f(values),
                places,
                indices: indices.into_iter().map(f).collect(),
                outside,
            },
            Self::Along(op, a) => Self::Along(op, f(a)),
            Self::Reshape(a) => Self::Reshape(f(a)),
            Self::Reduce { op, terms, span } => Self::Reduce {
                op,
                terms: f(terms),
                span: match span {
                    Span::Segment(ends) => Span::Segment(ends.map(f)),
                    other => other,
                },
            },
            Self::Norm(a) => Self::Norm(f(a)),
            Self::Product(a, b, cells) => Self::Product(f(a), f(b), cells),
            Self::Panel(panel) => Self::Panel(panel.map(f)),
            Self::Pair(pair) => Self::Pair(pair.map(f)),
            Self::Unfolded(a, ref unfolding) => Self::Unfolded(f(a), unfolding.clone()),
            Self::Dots(a, b, pattern) => Self::Dots(f(a), f(b), pattern),
            Self::Spread(a, matrix) => Self::Spread(f(a), matrix),
            Self::Sparse(op, pattern, a) => match (f(a), op) {
                (a, SparseOp::Times(b)) => Self::Sparse(SparseOp::Times(f(b)), pattern, a),
                (a, op) => Self::Sparse(op, pattern, a),
            },
        }
    }

    /// The nodes that it refers to.
    pub fn operands(&self) -> Vec<NodeId> {
        let mut operands = Vec::new();
        self.map(|id| {
            operands.push(id);
            id
        });
        operands
    }
}

/// The primitive reductions, none of which takes masks. Means, norms, `any` and `all` are
/// written in terms of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// Blocked, so that long sums stay accurate. 0 over nothing.
    Sum,
    /// Propagates NaN. Over nothing, infinity or the type's greatest value.
    Min,
    /// Propagates NaN. Over nothing, minus infinity or the type's least value.
    Max,
    /// The `u64` index of the first NaN, else of the first least element, along one axis.
    ArgMin,
    /// The `u64` index of the first NaN, else of the first greatest element, along one axis.
    ArgMax,
}
