//! Formulas over pairs of lines, whose cells are reduced in registers and never stored.
//!
//! A group keeps the lines of some rows in shared memory, and sweeps them across the columns a tile
//! at a time (`frame`). An [`Engine`] computes each tile's scores, and `totals` evaluates the formula on
//! them and reduces each row. The engine may then multiply the cells by a second matrix.
//!
//! | Template | Engine |
//! |---|---|
//! | `pair` | Ordinary lanes, for any formula and type on any GPU |
//! | `pair_mma` | Tensor cores, for products of 16-bit floats |

mod finish;
mod frame;
mod lanes;
mod mask;
mod tensor;
mod tile;
mod totals;
mod warpgroup;

pub(super) use self::lanes::Lanes;
pub(super) use self::tensor::Tensor;
use self::tile::Tile;
use super::Extra;
use super::sweep::accumulate::Reducer;
use super::values::Values;
use crate::kernel::ir::{Val, Var};
use crate::plan::nest::{Body, Level, Op, Running, ValueId};
use crate::program::Reduction;
use crate::{Binary, Elem};

const HANDLES: &[Extra] = &[Extra::Pair, Extra::Batch, Extra::Indirection];

/// The parts of a body with lines.
#[derive(Clone, Copy)]
struct Formula<'a> {
    body: &'a Body,
    scores: ValueId,
    op: Reduction,
    term: ValueId,
    lines: [usize; 2],
    depth: usize,
    second: Option<Second>,
    running: Option<Running>,
}

/// A body's [`Op::Weighted`].
#[derive(Clone, Copy)]
struct Second {
    id: ValueId,
    weights: ValueId,
    values: usize,
    is_finite: Option<ValueId>,
    breadth: usize,
}

impl<'a> Formula<'a> {
    fn of(body: &'a Body) -> Self {
        let (scores, lengths) = body.scores().zip(body.lines).expect("it has lines");
        let Op::Scores { op, term, lines } = body[scores].op else {
            unreachable!("they are its scores")
        };
        let second = body.weighted().and_then(|id| match body[id].op {
            Op::Weighted {
                weights,
                values,
                is_finite,
            } => Some(Second {
                id,
                weights,
                values,
                is_finite,
                breadth: lengths.breadth,
            }),
            _ => None,
        });
        Self {
            body,
            scores,
            op,
            term,
            lines,
            depth: lengths.depth,
            second,
            running: body.running().expect("the body is valid"),
        }
    }

    fn breadth(self) -> usize {
        self.second.map_or(0, |second| second.breadth)
    }

    fn reducers(self) -> Vec<Reducer> {
        Reducer::all(self.body, Level::Row)
    }

    /// The cells that are reduced.
    fn terms(self) -> Vec<ValueId> {
        self.body.sinks().map(|(_, terms)| terms).collect()
    }

    /// The type in which the lines' elements are computed on.
    fn line_elem(self) -> Elem {
        self.body.arrays[self.lines[0]].elem.compute()
    }

    /// Whether its scores are a matrix product.
    fn is_product(self) -> bool {
        let is_line = |id: ValueId| matches!(self.body[id].op, Op::Line(_));
        self.op == Reduction::Sum
            && matches!(self.body[self.term].op, Op::Binary(Binary::Mul, a, b) if a != b && is_line(a) && is_line(b))
    }
}

/// One value for each of a lane's rows, and each of some columns.
type Grid<T> = Vec<Vec<T>>;

/// Which part of a group's work a lane holds. Its rows and columns count from the tile's first.
struct Share<'k> {
    rows: Vec<Val<'k>>,
    /// In ascending order.
    cols: Vec<Val<'k>>,
    /// How many neighbouring lanes have the same rows.
    team: usize,
    /// The sums of the second product.
    sums: Grid<Var<'k>>,
    /// The first column of each run of those, whose columns are consecutive.
    runs: Vec<Val<'k>>,
}

/// A group's lines in shared memory.
struct Tiles<'k> {
    left: Tile<'k>,
    right: Tile<'k>,
    values: Option<Tile<'k>>,
}

/// What computes the two products of a tile.
trait Engine<'k> {
    /// Whether weights pass through shared memory, so that a barrier must follow [`Engine::hand_over`].
    const SHARES_WEIGHTS: bool;

    /// Whether the exponentials of a softmax are rounded to 16 bits, and need be no better than that.
    const ROUNDS_WEIGHTS: bool;

    /// Runs once a lane's copies have arrived, before the barrier that shows them to the others.
    fn publish(&self) {}

    fn scores(&self, left: Tile<'k>, right: Tile<'k>, uniform: &Values<'k>) -> Grid<Val<'k>>;

    fn hand_over(&self, _weights: &Grid<Val<'k>>) {}

    /// Adds the weighted values to [`Share::sums`].
    fn weigh(&self, weights: &Grid<Val<'k>>, values: Tile<'k>);
}
