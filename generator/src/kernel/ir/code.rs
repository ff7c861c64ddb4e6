//! The IR's data.

use crate::kernel::names::Names;
use crate::kernel::signature::{Arg, Param};
use crate::kernel::size::Size;
use crate::{Binary, Elem, Number, Unary};

/// The type of signed indices and sizes.
pub const INDEX: Elem = Elem::I64;

/// A type that registers hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    /// A compute type.
    pub elem: Elem,
    /// 1, 2, 4, 8 or 16.
    pub width: usize,
}

impl Ty {
    /// `width` elements of the compute type of `elem`.
    pub const fn new(elem: Elem, width: usize) -> Self {
        Self {
            elem: elem.compute(),
            width,
        }
    }
}

impl From<Elem> for Ty {
    fn from(elem: Elem) -> Self {
        Self::new(elem, 1)
    }
}

/// The position of a value in [`Code::values`].
pub(crate) type Id = usize;

/// C's binary operators. Signed overflow is undefined, as in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Infix {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    /// Logical on masks, bitwise on integers.
    And,
    /// Logical on masks, bitwise on integers.
    Or,
    Xor,
    Lt,
    Le,
    Gt,
    Ge,
    Eq,
    Ne,
}

impl Infix {
    pub fn compares(self) -> bool {
        matches!(
            self,
            Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne
        )
    }
}

/// An access to memory, in elements of the memory's own type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub memory: usize,
    pub index: Id,
    /// The type of each element moved. Masks and 16-bit floats move as their bits in a `u32`.
    pub stored: Elem,
    /// Whether the address is known to be a multiple of the whole access. Only `legalise` sets it.
    pub aligned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    Constant(Number),
    Param(usize),
    Lane,
    GroupId,
    /// Defined by a [`Stmt::For`].
    Counter,
    Infix(Infix, Id, Id),
    /// Arithmetic on numbers, logical on masks.
    Negate(Id),
    /// A function of C's maths library, by its name for doubles.
    Call(&'static str, Vec<Id>),
    Select([Id; 3]),
    /// C's conversion.
    Convert(Id),
    /// The same bits, between a float and the unsigned integer of its size.
    Reinterpret(Id),
    Splat(Id),
    Pack(Vec<Id>),
    /// As many elements of a vector as this value has, from the given one on.
    Extract(Id, usize),
    Get(usize),
    Load(Access),
    /// The value held by the lane whose number differs from ours in these bits.
    ShuffleXor(Id, usize),
    /// For inline PTX: a `u32` in the shared window, else a generic `u64`.
    Address(usize, Id),
    /// For inline PTX: the generic `u64` address of a parameter.
    ParamAddress(usize),

    // The rest are the language's operations, of which `legalise` leaves none.
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    /// `a * b + c`, fused where the device can.
    MulAdd([Id; 3]),
    /// Rust's `as`, to this type.
    Cast(Elem, Id),
    /// From the bits of this 16-bit float to `f32`.
    Widen(Elem, Id),
    /// From `f32` to the bits of this 16-bit float.
    Narrow(Elem, Id),
}

impl Expr {
    pub fn operands(&self) -> Vec<Id> {
        match self {
            Self::Constant(_)
            | Self::Param(_)
            | Self::ParamAddress(_)
            | Self::Lane
            | Self::GroupId
            | Self::Counter
            | Self::Get(_) => Vec::new(),
            Self::Negate(a)
            | Self::Convert(a)
            | Self::Reinterpret(a)
            | Self::Splat(a)
            | Self::Extract(a, _)
            | Self::ShuffleXor(a, _)
            | Self::Address(_, a)
            | Self::Unary(_, a)
            | Self::Cast(_, a)
            | Self::Widen(_, a)
            | Self::Narrow(_, a)
            | Self::Load(Access { index: a, .. }) => vec![*a],
            Self::Infix(_, a, b) | Self::Binary(_, a, b) => vec![*a, *b],
            Self::MulAdd(ids) | Self::Select(ids) => ids.to_vec(),
            Self::Call(_, ids) | Self::Pack(ids) => ids.clone(),
        }
    }

    /// Whether it needs no defining statement and is visible everywhere.
    pub fn is_leaf(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::Param(_))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub expr: Expr,
    pub ty: Ty,
    /// What to call it in the source, if that identifier is free.
    pub name: Option<&'static str>,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    /// What to call it in the source, if that identifier is free.
    pub name: &'static str,
    pub ty: Ty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    /// Reached through this parameter.
    Global { param: usize },
    /// `offset` is its place, in bytes, if the kernel's shared memory is one dynamic block.
    Shared {
        len: usize,
        align: usize,
        offset: usize,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    pub name: String,
    pub elem: Elem,
    pub space: Space,
}

/// What to ask of the compiler for a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unroll {
    /// Nothing.
    Auto,
    /// This many copies of the body; 1 keeps the loop rolled.
    By(usize),
}

/// Inline PTX. Operands are numbered `%0`, `%1` and so on, outputs first.
#[derive(Clone, Debug)]
pub(crate) struct Asm {
    pub text: String,
    pub outputs: Vec<usize>,
    pub inputs: Vec<Id>,
    pub effect: Effect,
}

/// How inline PTX may be moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It only writes its outputs, from its inputs.
    Pure,
    /// It reads and writes its outputs, and keeps its order among other inline PTX.
    Update,
    /// It writes its outputs, and keeps its order among memory accesses too.
    Memory,
    /// It reads and writes its outputs, and keeps its order among memory accesses too.
    UpdateMemory,
}

#[derive(Clone, Debug)]
pub(crate) enum Stmt {
    Let(Id),
    Declare(usize, Option<Id>),
    Set(usize, Id),
    /// Until it is legalised, a store of `f32`s as 16-bit floats rounds them.
    Store(Access, Id),
    /// Adds an unsigned scalar to memory, atomically.
    Add(Access, Id),
    For {
        counter: Id,
        start: Id,
        end: Id,
        step: Id,
        unroll: Unroll,
        body: Vec<Stmt>,
    },
    If {
        condition: Id,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// Orders the shared-memory accesses of a whole group.
    Barrier,
    /// Waits for the kernel before this one, which may still be draining. With `release`, the
    /// next kernel may then start in its turn. `legalise` leaves none.
    AwaitLaunch {
        release: bool,
    },
    Asm(Asm),
    Comment(&'static str),
}

impl Stmt {
    /// The values that the statement itself uses, apart from those of nested statements.
    pub fn operands(&self) -> Vec<Id> {
        match self {
            Self::Let(_) | Self::Barrier | Self::AwaitLaunch { .. } | Self::Comment(_) => {
                Vec::new()
            }
            Self::Declare(_, value) => value.iter().copied().collect(),
            Self::Set(_, value)
            | Self::If {
                condition: value, ..
            } => vec![*value],
            Self::Store(access, value) | Self::Add(access, value) => vec![access.index, *value],
            Self::For {
                start, end, step, ..
            } => vec![*start, *end, *step],
            Self::Asm(asm) => asm.inputs.clone(),
        }
    }

    pub fn blocks(&self) -> Vec<&[Self]> {
        match self {
            Self::For { body, .. } => vec![body],
            Self::If {
                then, otherwise, ..
            } => vec![then, otherwise],
            _ => Vec::new(),
        }
    }
}

/// A kernel's code. Only a builder makes one, so it is always valid.
#[derive(Clone, Debug)]
pub struct Code {
    pub(crate) values: Vec<Value>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) allocations: Vec<Allocation>,
    pub(crate) body: Vec<Stmt>,
    /// Groups that a CUDA compiler must leave room for on one multiprocessor, if asked.
    pub(crate) resident_groups: Option<usize>,
    /// Groups in a CUDA cluster, if there are clusters.
    pub(crate) cluster: Option<usize>,
    /// The identifiers of the kernel, its parameters and its arrays.
    pub(crate) names: Names,
}

/// One kernel and how to launch it. Grids have one dimension.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// The entry point. Kernels of a routine that share one differ only in their arguments and groups.
    pub name: String,
    /// In the order of the kernel's signature.
    pub params: Vec<Param>,
    /// Lanes in a group.
    pub group_size: u32,
    /// Groups in the grid. A launch of none is skipped.
    pub groups: Size,
    /// Bytes of dynamic shared memory that a CUDA launch must ask for.
    pub dynamic_shared_bytes: u32,
    /// Whether the kernel itself waits for the one before it, so that CUDA may launch it with
    /// programmatic stream serialization.
    pub overlaps: bool,
    /// The code.
    pub code: Code,
}

impl Kernel {
    /// Another launch of the same code, with these groups, and with some arguments replaced.
    pub(crate) fn again(&self, groups: Size, replaced: &[(Arg, Arg)]) -> Self {
        let mut launch = Self {
            groups,
            ..self.clone()
        };
        for param in &mut launch.params {
            if let Some((_, new)) = replaced.iter().find(|(old, _)| *old == param.arg) {
                param.arg = new.clone();
            }
        }
        launch
    }
}
