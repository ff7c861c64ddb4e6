//! Statements over typed, shaped values: what the planner takes.

pub mod bind;
pub mod number;
pub mod view;

use crate::program::number::Input;
use crate::program::view::Window;
use crate::{Binary, Elem, Number, Shape, Storage, Unary, View};

/// The position of a node in [`Program::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// A checked program with every size known. Nothing in it can fail.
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
}

impl Program {
    /// What to call a storage in generated source and in explanations.
    pub fn name_of(&self, storage: Storage) -> &str {
        match storage {
            Storage::Operand(index) => &self.operand_names[index],
            Storage::Result(_) => "result",
            Storage::Temporary(_) => "temporary",
        }
    }
}

/// One step of a program.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Where the value goes; `None` for a `let`. A scalar value fills a larger target.
    pub target: Option<View>,
    /// The right side. It is evaluated at this point, with the nodes of earlier `let`s
    /// standing for their snapshots; only those are shared between statements.
    pub value: NodeId,
    /// The statement as the user wrote it.
    pub text: String,
}

/// A value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// How it is computed.
    pub expr: Expr,
    /// Its type in the language: `f16` and `bf16` values are held unrounded in `f32`.
    pub elem: Elem,
    /// Its rank and extents.
    pub shape: Shape,
}

/// How a value is computed. The operands of an element-wise operation have the node's
/// shape or are scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// Swaps a matrix's axes.
    Transpose(NodeId),
    /// A matrix whose every row is this vector.
    AsRows(NodeId),
    /// A matrix whose every column is this vector.
    AsCols(NodeId),
    /// Part of a computed value. Part of an operand is a plain [`Expr::Load`].
    Window(NodeId, Window),
    /// Reduces a vector or matrix to a scalar, or each row of a matrix to an element of a
    /// vector, as the node's shape says. Columns are reduced through a transpose, and
    /// `A * x` is the sum of each row of `A .* as_rows(x)`.
    Reduce(Reduction, NodeId),
    /// The product of two matrices.
    Product(NodeId, NodeId),
}

impl Expr {
    /// The same expression over other operands.
    pub fn map(self, mut f: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Load(_) | Self::Constant(_) | Self::Input(_) | Self::Iota => self,
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(mask, a, b) => Self::Select(f(mask), f(a), f(b)),
            Self::Cast(a) => Self::Cast(f(a)),
            Self::Transpose(a) => Self::Transpose(f(a)),
            Self::AsRows(a) => Self::AsRows(f(a)),
            Self::AsCols(a) => Self::AsCols(f(a)),
            Self::Window(a, window) => Self::Window(f(a), window),
            Self::Reduce(op, a) => Self::Reduce(op, f(a)),
            Self::Product(a, b) => Self::Product(f(a), f(b)),
        }
    }

    /// The nodes that it refers to.
    pub fn operands(self) -> Vec<NodeId> {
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
