//! Solves and factorisations, with what their spelling tells of a matrix.

use vcl_syntax::tree::{self, Factoring, Op, Triangle};

use super::frame::{Frame, Framed};
use super::lower::Lowering;
use crate::program::build::Builder;
use crate::program::panel::{Method, Panel, System};
use crate::program::{Expr, NodeId};

impl Lowering<'_> {
    pub(super) fn factoring(
        &mut self,
        id: tree::NodeId,
        wanted: Factoring,
        frame: Frame,
    ) -> NodeId {
        let args = &self.tree[id].args;
        let (system, matrix) = match wanted {
            Factoring::Solve | Factoring::Inverse => self.system(args[0]),
            _ => (System::General, self.value(args[0])),
        };
        let method = match wanted {
            Factoring::Solve | Factoring::Inverse => Method::Solve(system),
            Factoring::LeastSquares => Method::LeastSquares,
            Factoring::Det => Method::Det,
            Factoring::LogAbsDet => Method::LogAbsDet,
            Factoring::Cholesky => Method::Cholesky,
            Factoring::LuFactors => Method::Lu,
            Factoring::LuOrder => Method::LuOrder,
            Factoring::Q => Method::Q,
            Factoring::R => Method::R,
        };
        let right = args.get(1).map(|&arg| self.value(arg));
        let out = &mut self.out;
        let panel = Panel {
            right,
            ..Panel::of(method, matrix)
        }
        .map(|operand| {
            let value = out.align(operand, frame, &out.own(operand));
            out.cast(value, out[value].elem.compute())
        });
        let elem = self.checked.elems[id.0];
        let shape = frame.around(&self.checked.shapes.of_node[id.0].extents());
        let result = out.push(Expr::Panel(panel), elem.compute(), shape);
        out.cast(result, elem)
    }

    /// The kind of a system, and its matrix with no triangle masked.
    fn system(&mut self, whole: tree::NodeId) -> (System, Framed) {
        let (tree, mut is_turned) = (self.tree, false);
        let mut id = tree.named(whole);
        while tree[id].op == Op::Transpose {
            (id, is_turned) = (tree.named(tree[id].args[0]), !is_turned);
        }
        let (triangle, source) = match tree[id].op {
            Op::Spd => return (System::Spd, self.value(tree[id].args[0])),
            Op::Triangle(triangle) => (triangle, tree[id].args[0]),
            Op::Factoring(part @ (Factoring::Cholesky | Factoring::R)) => {
                let lower = part == Factoring::Cholesky;
                (Triangle { lower, unit: false }, id)
            }
            _ => return (System::General, self.value(whole)),
        };
        let (system, matrix) = (System::Triangular(triangle), self.value(source));
        if !is_turned {
            return (system, matrix);
        }
        let id = self.out.transpose(matrix.id);
        (system.transposed(), Framed { id, ..matrix })
    }
}

impl Builder {
    /// `a * b` as a solve, if either is an inverse and the other is right sides for it.
    pub(super) fn product_with_inverse(&mut self, a: Framed, b: Framed) -> Option<NodeId> {
        let inverted = |inverse: Framed, other: Framed| {
            let Expr::Panel(Panel {
                method: Method::Solve(system),
                matrix,
                right: None,
                ..
            }) = self[inverse.id].expr
            else {
                return None;
            };
            let ranks = [inverse, other].map(|it| self.own(it).len());
            let fits = inverse.frame == other.frame && (ranks[0] == ranks[1] || ranks == [2, 1]);
            fits.then_some((system, matrix))
        };
        if let Some((system, matrix)) = inverted(a, b) {
            return Some(self.solve(system, matrix, b.id));
        }
        let (system, matrix) = inverted(b, a)?;
        let (system, matrix) = (
            system.transposed(),
            if system == System::Spd {
                matrix
            } else {
                self.transpose(matrix)
            },
        );
        if self.own(a).len() == 1 {
            return Some(self.solve(system, matrix, a.id));
        }
        let right = self.transpose(a.id);
        let solution = self.solve(system, matrix, right);
        Some(self.transpose(solution))
    }

    fn solve(&mut self, system: System, matrix: NodeId, right: NodeId) -> NodeId {
        let panel = Panel {
            right: Some(right),
            ..Panel::of(Method::Solve(system), matrix)
        };
        self.push(Expr::Panel(panel), self[right].elem, self[right].shape)
    }
}
