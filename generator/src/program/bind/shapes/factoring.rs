//! The shapes of solves and factorisations.

use vcl_syntax::tree::{Factoring, NodeId, Op};

use super::{Axes, Solver};
use crate::program::bind::error::{ErrorKind, Fault};

impl Solver<'_> {
    pub(super) fn square(&mut self, id: NodeId, a: &[usize]) -> Result<(), Fault> {
        if self.extents.unify(a[a.len() - 2], a[a.len() - 1]) {
            return Ok(());
        }
        let node = &self.tree[id];
        let hint = match node.op {
            Op::Factoring(Factoring::Solve) => ", and `lstsq` any other",
            _ => "",
        };
        let problem = format!(
            "{} takes a square matrix{hint}",
            self.tree.quote_operator(id)
        );
        Err(self.fault(ErrorKind::Shape, node.span, &problem, &node.args[..1]))
    }

    pub(super) fn factoring(
        &mut self,
        id: NodeId,
        wanted: Factoring,
        a: &[usize],
        b: &[usize],
    ) -> Result<Axes, Fault> {
        use Factoring::{
            Cholesky, Det, Inverse, LeastSquares, LogAbsDet, LuFactors, LuOrder, Q, R, Solve,
        };
        let (node, last) = (&self.tree[id], a.len() - 1);
        let batch = &a[..last - 1];
        if !matches!(wanted, LeastSquares | Q | R) {
            self.square(id, a)?;
        }
        Ok(match wanted {
            Solve | LeastSquares => {
                if !a[..last]
                    .iter()
                    .zip(b)
                    .all(|(&a, &b)| self.extents.unify(a, b))
                {
                    let problem =
                        "a matrix and its right sides differ in their rows or their batch";
                    return Err(self.fault(ErrorKind::Shape, node.span, problem, &node.args));
                }
                [batch, &[a[last]], &b[last..]].concat()
            }
            Inverse | Cholesky | LuFactors => a.to_vec(),
            Det | LogAbsDet => batch.to_vec(),
            LuOrder => a[..last].to_vec(),
            Q | R => {
                let extents = self.shape(node.args[0])?.extents();
                let (least, mut axes) = (
                    last - usize::from(extents[last - 1] < extents[last]),
                    a.to_vec(),
                );
                axes[last - usize::from(wanted == R)] = a[least];
                axes
            }
        })
    }
}
