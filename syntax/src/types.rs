//! Element types: what each operation takes and gives, and inference over a whole tree.

use crate::tree::{Action, Factoring, NodeId, Op, Reducer, Sorted, Type};
use crate::{Binary, Elem, Magnitude, Span, Tree, Unary};

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Numbers and masks.
    Any,
    /// Floats and integers.
    Number,
    /// The four floating-point types.
    Float,
    /// The four integer types.
    Integer,
    /// Integers and masks.
    Bits,
    /// One type.
    Exactly(Elem),
}

impl Class {
    /// Masks.
    pub const MASK: Self = Self::Exactly(Elem::Bool);

    /// The types in both sets, if there are any.
    fn meet(self, other: Self) -> Option<Self> {
        let holds = |outer, inner| match (outer, inner) {
            (Self::Any, _)
            | (Self::Number, Self::Float | Self::Integer)
            | (Self::Bits, Self::Integer) => true,
            (Self::Bits, Self::Exactly(elem)) => !elem.is_float(),
            (Self::Integer, Self::Exactly(elem)) => elem != Elem::Bool && !elem.is_float(),
            (Self::Number, Self::Exactly(elem)) => elem != Elem::Bool,
            (Self::Float, Self::Exactly(elem)) => elem.is_float(),
            _ => outer == inner,
        };
        if let (Self::Bits, Self::Number) | (Self::Number, Self::Bits) = (self, other) {
            return Some(Self::Integer);
        }
        let narrower = holds(self, other).then_some(other);
        narrower.or(holds(other, self).then_some(self))
    }

    const fn describe(self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Number => "a number",
            Self::Float => "a float",
            Self::Integer => "an integer",
            Self::Bits => "a mask or an integer",
            Self::MASK => "a mask",
            Self::Exactly(elem) => elem.name(),
        }
    }
}

/// The types of an operation. Its arguments share one type, but for the mask of `select`,
/// subscripts and seeds.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// What the arguments' type may be.
    pub takes: Class,
    /// The result's type, where it is not the arguments'.
    pub gives: Option<Type>,
}

impl Signature {
    /// The signature of an operation.
    pub fn of(op: &Op) -> Self {
        use Reducer::{All, Any, ArgMax, ArgMin, IndexNormInf, Max, Min, Sum};
        use Unary::{Abs, Ceil, Floor, IsFinite, IsNan, Neg, Not, Relu, Round, Sign, Trunc};
        let (mask, index) = (Some(Type::Elem(Elem::Bool)), Some(Type::Elem(Elem::U64)));
        let (takes, gives) = match op {
            Op::Reduce(Any | All, _) => (Class::MASK, None),
            Op::Unary(Not) | Op::Binary(Binary::And | Binary::Or | Binary::Xor) | Op::Selection => {
                (Class::Bits, None)
            }
            Op::Binary(Binary::Rem | Binary::Shl | Binary::Shr) => (Class::Integer, None),
            Op::Unary(IsNan | IsFinite) => (Class::Number, mask),
            Op::Binary(op) if op.compares() => (Class::Number, mask),
            Op::Reduce(ArgMin | ArgMax, _)
            | Op::Sort(Sorted::Positions, _)
            | Op::TopK(Sorted::Positions, ..) => (Class::Number, index),
            Op::Reduce(IndexNormInf, _) | Op::Factoring(Factoring::LuOrder) => {
                (Class::Float, index)
            }
            Op::Unary(Neg | Abs | Sign | Relu | Floor | Ceil | Round | Trunc)
            | Op::Reduce(Sum | Min | Max, _) => (Class::Number, None),
            Op::Unary(_)
            | Op::Binary(Binary::Atan2 | Binary::Hypot)
            | Op::Reduce(..)
            | Op::Softmax(_)
            | Op::Spd
            | Op::Factoring(_)
            | Op::Random(..) => (Class::Float, None),
            Op::Binary(_)
            | Op::Divide
            | Op::ByScalar(_)
            | Op::Product { .. }
            | Op::Dot
            | Op::Outer
            | Op::Eye(_)
            | Op::Trace
            | Op::Scan(..)
            | Op::Sort(..)
            | Op::TopK(..)
            | Op::Triangle(_)
            | Op::Clamp => (Class::Number, None),
            Op::Cast(to) => (Class::Any, Some(*to)),
            Op::Iota(_) => (Class::Any, index),
            Op::Subscript => (Class::Integer, Some(Type::Elem(Elem::I64))),
            Op::Counter(_) | Op::Parameter(_) | Op::Given(_) => {
                (Class::Any, Some(Type::Elem(Elem::I64)))
            }
            Op::Literal(literal) => match (literal.suffix, literal.magnitude) {
                (Some(elem), _) => (Class::Exactly(elem), None),
                (None, Magnitude::Integer(_)) => (Class::Number, None),
                (None, Magnitude::Float(..)) => (Class::Float, None),
            },
            Op::Operand(_)
            | Op::Local
            | Op::Variable(_)
            | Op::Closure(_)
            | Op::Transpose
            | Op::Values
            | Op::Dense
            | Op::Select
            | Op::AsRows
            | Op::AsCols
            | Op::View(_)
            | Op::Reshape(_)
            | Op::Permute(_)
            | Op::Concat(_)
            | Op::Extend(_)
            | Op::Diag
            | Op::Diagonal(_) => (Class::Any, None),
        };
        Self { takes, gives }
    }
}

/// What inference found for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inferred {
    /// Its type.
    Known(Elem),
    /// The type that it takes because it comes from unsuffixed literals alone.
    Default(Elem),
    /// It has the type of an operand or a given type, which nothing has settled.
    Open,
    /// The same, but it must be an integer.
    OpenInteger,
}

/// A mistake in element types.
#[derive(Clone, Debug)]
pub struct Mismatch {
    /// What is wrong.
    pub message: String,
    /// The token to blame.
    pub span: Span,
    /// The position of the statement. The token may lie in a function that it calls.
    pub statement: usize,
}

/// The type of every node, from what is known of the operands and of [`Tree::types`].
///
/// Literals that meet no other value are `f32`, or `i32` if integers will do. Floats that only
/// reach a cast to `f64` are `f64`.
pub fn infer(tree: &Tree, operands: &[Class], types: &[Class]) -> Result<Vec<Inferred>, Mismatch> {
    let mut solver = Solver {
        tree,
        sets: Vec::new(),
        of_node: Vec::with_capacity(tree.nodes.len()),
        first_type: operands.len(),
        statement: 0,
    };
    for &class in operands.iter().chain(types) {
        let set = solver.fresh(class);
        solver.sets[set].given = true;
    }
    for statement in &tree.statements {
        for id in statement.node_ids() {
            let set = solver.node(id)?;
            solver.of_node.push(set);
        }
        match statement.action {
            Action::Assign {
                target: a,
                value: b,
            }
            | Action::Swap(a, b) => {
                solver.unify(a, b, statement.span)?;
            }
            Action::Close(value) => solver.set_of(value).returned = true,
            Action::Break(mask) => solver.require(statement.span, mask, Class::MASK)?,
            Action::Let(_) | Action::Declare(..) | Action::Loop(_) | Action::End => {}
        }
        solver.statement += 1;
    }
    let nodes = (0..tree.nodes.len()).map(NodeId);
    Ok(nodes.map(|id| solver.set_of(id).resolve()).collect())
}

/// Values that share a type, as a node of a union-find forest.
#[derive(Clone, Copy)]
struct Set {
    parent: usize,
    class: Class,
    /// Whether it holds an operand or a given type.
    given: bool,
    /// Whether it holds a closing expression, whose type the macro must know on its own.
    returned: bool,
    /// Whether it is cast to `f64`.
    widened: bool,
    /// Whether it holds an identity matrix, which is of floats unless something needs integers.
    real: bool,
}

impl Set {
    fn resolve(&self) -> Inferred {
        let class = match self.class {
            Class::Number if self.real => Class::Float,
            class => class,
        };
        Inferred::Default(match class {
            Class::Exactly(elem) => return Inferred::Known(elem),
            Class::Integer | Class::Bits if self.given => return Inferred::OpenInteger,
            _ if self.given => return Inferred::Open,
            Class::Float if self.widened && !self.returned => Elem::F64,
            Class::Float => Elem::F32,
            Class::Any | Class::Number | Class::Integer | Class::Bits => Elem::I32,
        })
    }
}

struct Solver<'t> {
    tree: &'t Tree,
    /// The operands' sets, then the given types', then the rest.
    sets: Vec<Set>,
    of_node: Vec<usize>,
    first_type: usize,
    statement: usize,
}

impl Solver<'_> {
    fn fresh(&mut self, class: Class) -> usize {
        let parent = self.sets.len();
        self.sets.push(Set {
            parent,
            class,
            given: false,
            returned: false,
            widened: false,
            real: false,
        });
        parent
    }

    fn set_of(&mut self, id: NodeId) -> &mut Set {
        let mut set = self.of_node[id.0];
        while self.sets[set].parent != set {
            self.sets[set].parent = self.sets[self.sets[set].parent].parent;
            set = self.sets[set].parent;
        }
        &mut self.sets[set]
    }

    /// Checks a node's arguments, and gives the set of its own value.
    fn node(&mut self, id: NodeId) -> Result<usize, Mismatch> {
        let node = &self.tree[id];
        let Signature { takes, gives } = Signature::of(&node.op);
        let mut args = node.args.as_slice();
        match node.op {
            Op::Select => {
                self.require(node.span, args[0], Class::MASK)?;
                args = &args[1..];
            }
            Op::Random(..) => {
                self.require(node.span, args[0], Class::Exactly(Elem::U64))?;
                args = &[];
            }
            // The others are subscripts, which are `i64` already.
            Op::View(_) | Op::Closure(_) => args = &args[..1],
            _ => {}
        }
        for &arg in args {
            self.require(node.span, arg, takes)?;
            self.unify(args[0], arg, node.span)?;
        }
        let set = match (gives, &node.op, args.first()) {
            (Some(Type::Elem(elem)), ..) => self.fresh(Class::Exactly(elem)),
            (Some(Type::Given(index)), ..) => self.first_type + index,
            (None, Op::Operand(operand), _) => *operand,
            (None, _, Some(arg)) => self.of_node[arg.0],
            (None, _, None) => self.fresh(takes),
        };
        self.sets[set].real |= matches!(node.op, Op::Eye(_));
        if matches!(node.op, Op::Cast(_)) && self.sets[set].class == Class::Exactly(Elem::F64) {
            self.set_of(args[0]).widened = true;
        }
        Ok(set)
    }

    fn require(&mut self, user: Span, arg: NodeId, class: Class) -> Result<(), Mismatch> {
        let (tree, statement) = (self.tree, self.statement);
        let is_subscript = user == tree[arg].whole;
        let set = self.set_of(arg);
        let found = set.class;
        set.class = found.meet(class).ok_or_else(|| {
            let hint = match class {
                Class::Bits if user.of(&tree.text) == "^" => "a power is `pow(x, y)`",
                Class::MASK | Class::Bits => "a comparison makes a mask",
                _ => "`as` converts",
            };
            let operator = match class {
                Class::Integer | Class::Bits if is_subscript => "a subscript".into(),
                _ => format!("`{}`", crate::abbreviate(user.of(&tree.text), 60)),
            };
            let arg = tree.quote(arg);
            let (class, found) = (class.describe(), found.describe());
            Mismatch {
                message: format!("{operator} takes {class}, but {arg} is {found}; {hint}"),
                span: user,
                statement,
            }
        })?;
        Ok(())
    }

    fn unify(&mut self, a: NodeId, b: NodeId, span: Span) -> Result<(), Mismatch> {
        let (first, second) = (*self.set_of(a), *self.set_of(b));
        let Some(class) = first.class.meet(second.class) else {
            let message = format!(
                "the element types differ: {} is {} and {} is {}; `as` converts",
                self.tree.quote(a),
                first.class.describe(),
                self.tree.quote(b),
                second.class.describe(),
            );
            let statement = self.statement;
            return Err(Mismatch {
                message,
                span,
                statement,
            });
        };
        self.sets[second.parent].parent = first.parent;
        self.sets[first.parent] = Set {
            parent: first.parent,
            class,
            given: first.given || second.given,
            returned: first.returned || second.returned,
            widened: first.widened || second.widened,
            real: first.real || second.real,
        };
        Ok(())
    }
}
