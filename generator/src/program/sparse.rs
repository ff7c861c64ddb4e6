//! Sparse matrices in a program.
//!
//! A sparse value is a node with the shape of the matrix, which has a meaning only at the entries
//! of its pattern. Its leaves are [`Expr::Spread`], element-wise work and transposes apply to it as
//! to any node, and only an [`Expr::Sparse`] takes it out of that form.

use std::sync::Arc;

use vcl_sparse::layout::{Format, Structure, StructureRef, Table};

use super::build::Builder;
use super::{Action, Expr, NodeId, Program, Role, Statement};
use crate::{Elem, Shape, Storage, View};

/// A sparse operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SparseOperand {
    /// The vector of its entries, in the order of the rows. It is all of its storage.
    pub values: View,
    /// Its pattern.
    pub structure: StructureRef,
    /// The format that the user has forced.
    pub format: Option<Format>,
}

impl SparseOperand {
    /// The shape of the matrix.
    pub fn shape(&self) -> Shape {
        Shape::of(&self.structure.get().shape())
    }

    /// The number of its [`Storage::Operand`].
    pub fn storage(&self) -> usize {
        match self.values.storage {
            Storage::Operand(index) => index,
            _ => unreachable!("a sparse matrix is an operand"),
        }
    }
}

/// The places of a sparse value's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// The [`Storage::Operand`] of the first sparse operand that has them.
    pub matrix: usize,
    /// Whether they are those of its transpose.
    pub transposed: bool,
}

impl Pattern {
    /// That of the transpose.
    pub fn turned(self) -> Self {
        Self {
            transposed: !self.transposed,
            ..self
        }
    }

    /// The storage of something that belongs to it.
    pub fn storage(self, item: Item) -> Storage {
        let transposed = self.transposed;
        Storage::Sparse(self.matrix as u32, Part { transposed, item })
    }
}

/// Memory that a sparse operand keeps beside its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Part {
    /// Whether it is the transpose's.
    pub transposed: bool,
    /// What it holds.
    pub item: Item,
}

/// What a [`Part`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Item {
    /// A table of a layout. Every format has those of [`Format::Csr`] that it shares with it.
    Table(Format, Table),
    /// For each entry of the transpose, its position among the operand's values.
    Sources,
    /// A copy of the values in a layout's order, which [`arrangement`] brings up to date.
    Values(Format),
}

impl Item {
    /// A table of a format.
    pub fn table(format: Format, table: Table) -> Self {
        let is_shared = matches!(table, Table::Starts | Table::Columns);
        Self::Table(if is_shared { Format::Csr } else { format }, table)
    }

    /// The bytes of indices. `structure` is oriented as the part is.
    pub fn indices(self, structure: &Structure) -> Option<&[u8]> {
        match self {
            Self::Table(format, table) => Some(structure.table(format, table)),
            Self::Sources => Some(structure.sources()),
            Self::Values(_) => None,
        }
    }
}

/// What is made of a sparse value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SparseOp {
    /// The vector of its entries, row by row.
    Entries,
    /// The matrix with zeros at all other places.
    Dense,
    /// The sum of each row.
    RowSums,
    /// Its product with a vector or a matrix on its right.
    Times(NodeId),
}

impl Program {
    /// The sparse operand whose values are this [`Storage::Operand`].
    pub fn sparse_operand(&self, storage: usize) -> Option<&SparseOperand> {
        self.sparse.iter().find(|it| it.storage() == storage)
    }

    /// The structure of a pattern. This transposes it if that has not been done yet.
    pub fn structure(&self, pattern: Pattern) -> Arc<Structure> {
        let operand = self.sparse_operand(pattern.matrix).expect("it is sparse");
        operand.structure.get().oriented(pattern.transposed).clone()
    }

    /// The contents of a [`Storage::Sparse`] that holds indices.
    pub fn indices(&self, storage: Storage) -> Option<Vec<u8>> {
        let Storage::Sparse(matrix, Part { transposed, item }) = storage else {
            return None;
        };
        let structure = self.structure(Pattern {
            matrix: matrix as usize,
            transposed,
        });
        item.indices(&structure).map(<[u8]>::to_vec)
    }

    /// Whether it writes an operand, or a copy of its values.
    pub fn writes_operand(&self, operand: usize) -> bool {
        self.targets().any(|target| match target.storage {
            Storage::Operand(index) => index == operand,
            Storage::Sparse(index, _) => index as usize == operand,
            _ => false,
        })
    }
}

impl Builder {
    /// The sparse value of this shape whose entries are a vector, in the order of the rows of the
    /// operand that `pattern` names.
    pub fn spread(&mut self, entries: NodeId, pattern: Pattern, shape: Shape) -> NodeId {
        let ([rows, cols], elem) = (shape.as_matrix(), self[entries].elem);
        let (own, places) = match pattern.transposed {
            true => (Shape::Matrix(cols, rows), [1, 0]),
            false => (shape, [0, 1]),
        };
        let spread = self.push(Expr::Spread(entries, pattern.matrix), elem, own);
        self.broadcast(spread, &places, shape)
    }
}

/// The program that copies an operand's values to its [`Item::Values`].
pub fn arrangement(operand: &SparseOperand, transposed: bool, format: Format) -> Program {
    let (matrix, elem) = (operand.storage(), operand.values.elem);
    let pattern = Pattern { matrix, transposed };
    let mut outline = Program {
        operand_names: vec!["matrix".into(); matrix + 1],
        sparse: vec![operand.clone()],
        ..Program::default()
    };
    let structure = outline.structure(pattern);
    let slots = structure
        .layout(format)
        .expect("it has been planned with")
        .slots;
    let shape = Shape::of(&structure.shape());
    let target = View::dense(
        pattern.storage(Item::Values(format)),
        elem,
        Shape::Vector(slots),
    );

    let mut out = Builder::default();
    let values = out.load(operand.values);
    let spread = out.spread(values, pattern, shape);
    let entries = out.push(
        Expr::Sparse(SparseOp::Entries, pattern, spread),
        elem,
        target.shape,
    );
    outline.statements.push(Statement {
        role: Role::Plain,
        action: Action::Assign(target, entries),
        text: format!("arrange the values as {format}").into(),
    });
    out.finish(&outline, |root| root)
}

/// The vector of one of a layout's tables. 16-bit offsets pass as the bits of `f16`.
pub(crate) fn table(pattern: Pattern, structure: &Structure, format: Format, table: Table) -> View {
    let elem = if table == Table::Offsets {
        Elem::F16
    } else {
        Elem::U32
    };
    let item = Item::table(format, table);
    let bytes = structure.table_len(format, table);
    View::dense(
        pattern.storage(item),
        elem,
        Shape::Vector(bytes / elem.bytes()),
    )
}
