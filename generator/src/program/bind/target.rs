//! Targets: views of memory, parts of them that a mask selects, and scatters.

use vcl_syntax::tree;

use super::error::{ErrorKind, Fault};
use super::lower::Lowering;
use super::select::Selected;
use crate::program::{Action, Expr, NodeId};
use crate::{Binary, Unary, View};

impl Lowering<'_> {
    /// The memory that a target is, if strides alone can say it.
    pub fn memory(&self, target: tree::NodeId) -> Option<View> {
        self.out.view(self.value(target).id)
    }

    /// Writes a value to a target, which has been lowered as if it were to be read.
    pub fn assign(&mut self, target: tree::NodeId, mut value: NodeId) -> Result<Action, Fault> {
        let read = self.stored(target);
        if let Some(&mask) = self.checked.shapes.masked.get(&target) {
            let mask = match mask {
                Selected::Computed(mask) => self.value(mask).id,
                Selected::Data(operand) => self.mask(operand),
                Selected::At(_) | Selected::Range { .. } => unreachable!("a mask is data"),
            };
            value = self.out.select(mask, value, read);
        }
        if let Some(view) = self.out.view(read) {
            return Ok(Action::Assign(view, value));
        }
        let node = self.out[read].clone();
        let reason = match node.expr {
            Expr::Gather {
                source,
                places,
                indices,
                outside,
            } => match self.out.view(source) {
                // A repeat that the mask leaves out would write the old value back.
                Some(_)
                    if self.checked.shapes.masked.contains_key(&target)
                        && self.repeating.contains_key(&read) =>
                {
                    LAST
                }
                Some(view) => {
                    let mut repeats = self.repeating.get(&read).copied();
                    if let (Some(repeats), Some(addend)) = (&mut repeats, self.addend(read, value))
                    {
                        (repeats.sums, value) = (true, addend);
                    }
                    let scatter = Expr::Scatter {
                        values: value,
                        places,
                        indices,
                        outside,
                        repeats,
                    };
                    return Ok(Action::Assign(
                        view,
                        self.out.push(scatter, node.elem, node.shape),
                    ));
                }
                None => LAST,
            },
            Expr::Input(_) => "it is a plain number, not a scalar on the device",
            Expr::Sparse(..) => {
                "a sparse matrix is assigned whole, or through `values` with no transpose"
            }
            Expr::Reshape(_) => "its strides cannot give that shape without a copy",
            _ => LAST,
        };
        let message = format!("cannot assign to {}: {reason}", self.tree.quote(target));
        Err(Fault::new(ErrorKind::Type, self.tree[target].span, message))
    }

    /// What `+=` or `-=` adds. Only a compound assignment's value has the target's own node in it.
    fn addend(&mut self, target: NodeId, value: NodeId) -> Option<NodeId> {
        match self.out[value].expr {
            Expr::Binary(Binary::Add, left, right) if left == target => Some(right),
            Expr::Binary(Binary::Sub, left, right) if left == target => {
                Some(self.out.unary(Unary::Neg, right))
            }
            _ => None,
        }
    }

    fn mask(&mut self, operand: usize) -> NodeId {
        let Expr::Load(view) = self.leaves[operand] else {
            unreachable!("data lies on the device");
        };
        self.out.load(view)
    }
}

const LAST: &str = "subscripts from data and negative steps must be in a target's last brackets, \
                    after a view that needs no copy";
