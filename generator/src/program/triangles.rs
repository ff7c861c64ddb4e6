//! Matrices that the places of their elements shape: identities, triangles and symmetric ones.

use super::NodeId;
use super::build::Builder;
use super::panel::Triangle;
use super::position::Position;
use crate::{Binary, Elem, Shape};

impl Builder {
    /// The row and the column of each element of a matrix, or of a batch of them.
    pub fn places(&mut self, shape: Shape) -> [NodeId; 2] {
        [2, 1].map(|back| self.position(Position::of(shape.rank() - back), shape))
    }

    pub fn eye(&mut self, elem: Elem, shape: Shape) -> NodeId {
        let one = self.constant(elem, 1.0);
        self.where_equal(
            [2, 1].map(|back| Position::of(shape.rank() - back)),
            one,
            shape,
        )
    }

    /// The other side is an exact zero, whatever the matrix holds there.
    pub fn triangle(&mut self, a: NodeId, triangle: Triangle) -> NodeId {
        let (elem, shape) = (self[a].elem, self[a].shape);
        let [row, col] = self.places(shape);
        let [far, near] = if triangle.lower {
            [row, col]
        } else {
            [col, row]
        };
        let (test, rest) = match triangle.unit {
            true => {
                let diagonal = self.binary(Binary::Eq, row, col);
                (Binary::Gt, self.cast(diagonal, elem))
            }
            false => (Binary::Ge, self.constant(elem, 0.0)),
        };
        let inside = self.binary(test, far, near);
        self.select(inside, a, rest)
    }

    /// The symmetric matrix that has this one's lower triangle.
    pub fn symmetric(&mut self, a: NodeId) -> NodeId {
        let [row, col] = self.places(self[a].shape);
        let (is_lower, mirrored) = (self.binary(Binary::Ge, row, col), self.transpose(a));
        self.select(is_lower, a, mirrored)
    }
}
