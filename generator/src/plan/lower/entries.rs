//! Reads and writes the vectors that have an element for each entry of a draft's pattern.

use vcl_sparse::layout::Format;

use super::{COMPUTED_ELSEWHERE, Lowering};
use crate::plan::access::{Axes, Reach};
use crate::plan::nest::{Level, Op, Order, Refusal, Store, ValueId};
use crate::plan::task::Entries;
use crate::program::NodeId;
use crate::program::sparse::{Item, Pattern};
use crate::{Elem, Shape, View};

impl Lowering<'_> {
    fn over(&self) -> Entries {
        self.draft.over.expect("only a sparse task has entries")
    }

    /// The position of a cell among the entries, in the order of its format if `stored`.
    fn entry(&mut self, stored: bool) -> ValueId {
        let order = match stored && !self.over().format.is_compressed_rows() {
            true => Order::Stored,
            false => Order::Rows,
        };
        self.value(Op::Entry(order), Elem::U64, Level::Cell)
    }

    /// Reads a vector that is in the order of the rows of the operand that has the pattern.
    pub(super) fn entries(&mut self, view: View) -> Result<ValueId, Refusal> {
        let Entries { pattern, format } = self.over();
        let format = if format.is_compressed_rows() {
            Format::Csr
        } else {
            format
        };
        let in_order = !pattern.transposed && format == Format::Csr;
        if let Some(matrix) = self.graph.constant_operand(view).filter(|_| !in_order) {
            let structure = self.graph.program.structure(pattern);
            let slots = structure.layout(format).expect("it was chosen").slots;
            let copy = Pattern { matrix, ..pattern }.storage(Item::Values(format));
            let position = self.entry(true);
            return self.read(
                View::dense(copy, view.elem, Shape::Vector(slots)),
                Reach::Entries,
                position,
            );
        }
        let position = self.entry(false);
        if !pattern.transposed {
            return self.read(view, Reach::Entries, position);
        }
        let sources = View::dense(pattern.storage(Item::Sources), Elem::U32, view.shape);
        let source = self.read(sources, Reach::Entries, position)?;
        let source = self.cast(source, Elem::U64);
        self.read(view, Reach::Gathered(0), source)
    }

    fn read(&mut self, view: View, reach: Reach, offset: ValueId) -> Result<ValueId, Refusal> {
        let access = self.draft.access(view, Axes::new(), reach);
        if self.writer(&access).is_some() {
            return Err(COMPUTED_ELSEWHERE);
        }
        let (array, guard) = (self.draft.array(access), None);
        Ok(self.value(
            Op::Gather {
                array,
                offset,
                guard,
            },
            view.elem.compute(),
            Level::Cell,
        ))
    }

    /// The dot products of two matrices' rows, each of which lies along one of `axes`.
    pub(super) fn dots(&mut self, factors: [NodeId; 2], axes: Axes) -> ValueId {
        let [a, b] = [0, 1].map(|index| {
            let view = self.view(factors[usize::from(axes[0] != index)]);
            self.draft.depth = view.shape.as_matrix()[1];
            let access = self
                .draft
                .access(view, [index].into_iter().collect(), Reach::Gathered(1));
            self.draft.array(access)
        });
        let elem = self.draft.body.arrays[a].elem.compute();
        self.value(Op::Dot { a, b }, elem, Level::Cell)
    }

    /// Writes a contiguous vector, in the order of the draft's format.
    pub(super) fn store_entries(&mut self, target: View, value: ValueId) {
        let access = self.draft.access(target, Axes::new(), Reach::Entries);
        let (array, offset) = (self.draft.array(access), Some(self.entry(true)));
        self.draft.body.stores.push(Store {
            array,
            value,
            offset,
            guard: None,
        });
    }
}
