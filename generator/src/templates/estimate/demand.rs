//! What a nest asks of a device, whatever the profile.

use serde::{Deserialize, Serialize};

use crate::plan::nest::{Axis, Level, Op, Value};
use crate::{Binary, Nest, Unary};

/// A nest's sizes, traffic and arithmetic.
///
/// Stores and exports hold it under these names, so a new field needs a default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Demand {
    /// Rows, columns and depth.
    pub extents: [u64; 3],
    /// Elements to which its contiguous runs are aligned.
    pub alignment: u32,
    /// Bytes in an element.
    pub elem_bytes: u32,
    /// The fewest bytes that it can move.
    pub bytes: f64,
    /// The part of `bytes` that is written.
    pub written_bytes: f64,
    /// The arithmetic that it must do.
    pub flops: f64,
    /// Arrays with an element for every row and column.
    pub streams: u32,
    /// Those of them that are not contiguous along the columns.
    pub crossing_streams: u32,
    /// Reductions to rows, to columns and to totals.
    pub reductions: [u32; 3],
    /// Divisions and transcendental functions for each cell.
    pub costly_functions: u32,
    /// How many times each row is visited.
    pub sweeps: u32,
    /// Loads, operations and reductions for each cell.
    #[serde(default)]
    pub operations: u32,
    /// The bytes loaded for each row, and for each column.
    #[serde(default)]
    pub edge_bytes: [u32; 2],
    /// For each factor of a product, whether it is contiguous along the depth.
    #[serde(default)]
    pub deep_factors: [bool; 2],
    /// The members of its batch, if it has one. Each has `extents`, and the bytes and arithmetic are
    /// those of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<u64>,
    /// The multiply-adds for each cell of a formula over pairs of lines.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line_terms: Option<u64>,
    /// The pattern whose entries it runs over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sparsity: Option<Sparsity>,
}

/// What the time of a sparse nest depends on in its pattern. Most are [`vcl_sparse::layout::Features`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sparsity {
    /// Stored entries.
    pub entries: f64,
    /// Terms that are computed for each.
    pub terms: f64,
    /// The entries of the longest row.
    pub longest: f64,
    /// The standard deviation of the rows' lengths, over their mean.
    pub variation: f64,
    /// The greatest distance of an entry from the main diagonal.
    pub bandwidth: f64,
    /// The entries of 32 consecutive rows for each sector of columns that they reach.
    pub reuse: f64,
    /// The side of the blocks in which it is stored.
    pub block: f64,
}

impl Sparsity {
    fn of(nest: &Nest) -> Option<Self> {
        let features = *nest.pattern.as_ref()?.structure.get().features();
        let terms = match (nest.body.factors(), nest.body.dot()) {
            (Some(_), _) => nest.cols,
            (None, Some(_)) => nest.depth,
            (None, None) => 1,
        };
        Some(Self {
            entries: features.entries as f64,
            terms: terms as f64,
            longest: features.longest as f64,
            variation: features.variation,
            bandwidth: features.bandwidth as f64,
            reuse: features.reuse,
            block: nest.body.pattern?.block as f64,
        })
    }
}

fn is_costly(value: &&Value) -> bool {
    use Unary::{Abs, Ceil, Floor, IsNan, Neg, Not, Relu, Round, Sign, Trunc};
    let costly = match value.op {
        Op::Unary(Neg | Not | IsNan | Abs | Floor | Ceil | Round | Trunc | Sign | Relu, _) => false,
        Op::Unary(..) => true,
        Op::Binary(
            Binary::Div
            | Binary::Rem
            | Binary::Philox
            | Binary::Pow
            | Binary::Atan2
            | Binary::Hypot,
            ..,
        ) => true,
        _ => false,
    };
    costly && value.level == Level::Cell
}

fn is_per_cell(value: &&Value) -> bool {
    value.level == Level::Cell
        || matches!(
            value.op,
            Op::Reduce {
                over: Level::Cell,
                ..
            }
        )
}

impl Demand {
    /// Describes a nest.
    pub fn of(nest: &Nest) -> Self {
        Self {
            sparsity: Sparsity::of(nest),
            ..Self::without_sparsity(nest)
        }
    }

    /// All that needs no analysis of a sparse pattern, which is enough for a roofline.
    pub fn without_sparsity(nest: &Nest) -> Self {
        let body = &*nest.body;
        let streams = || body.arrays.iter().filter(|a| a.level == Level::Cell);
        let contiguous = Some(Axis::Col);
        let written = body.stores.iter().map(|store| {
            let [rows, cols] = nest.extents_of(store.array);
            rows as f64 * cols as f64 * body.arrays[store.array].elem.bytes() as f64
        });
        Self {
            extents: [nest.rows, nest.cols, nest.depth].map(|extent| extent as u64),
            alignment: nest.alignment() as u32,
            elem_bytes: body.elem().bytes() as u32,
            bytes: nest.bytes(),
            written_bytes: written.sum::<f64>() * nest.members() as f64,
            batch: (body.batch > 0).then(|| nest.members() as u64),
            line_terms: body.lines.map(|lines| (lines.depth + lines.breadth) as u64),
            sparsity: None,
            flops: nest.flops(),
            streams: streams().count() as u32,
            crossing_streams: streams().filter(|array| array.unit != contiguous).count() as u32,
            reductions: [Level::Row, Level::Col, Level::Uniform]
                .map(|level| body.reductions(level).count() as u32),
            costly_functions: body.values.iter().filter(is_costly).count() as u32,
            sweeps: body.sweeps() as u32,
            operations: body.values.iter().filter(is_per_cell).count() as u32,
            edge_bytes: [Level::Row, Level::Col].map(|level| body.loaded_bytes(level) as u32),
            deep_factors: body.factors().map_or([false; 2], |[left, right]| {
                [(left, Axis::Row), (right, Axis::Col)]
                    .map(|(array, outer)| body.arrays[array].unit != Some(outer))
            }),
        }
    }

    /// How many times its extents are repeated.
    pub fn members(&self) -> f64 {
        self.batch.map_or(1.0, |members| members.max(1) as f64)
    }

    /// The places at which its `operations` are done.
    pub fn cells(&self) -> f64 {
        match self.sparsity {
            Some(pattern) => pattern.entries * pattern.terms,
            None => self.extents[0] as f64 * self.extents[1] as f64 * self.members(),
        }
    }

    /// The bytes in one row of the domain.
    pub fn row_bytes(&self) -> f64 {
        let mean = |pattern: Sparsity| pattern.entries / self.extents[0].max(1) as f64;
        self.sparsity.map_or(self.extents[1] as f64, mean) * f64::from(self.elem_bytes)
    }

    /// The largest power of two, up to two pages, that divides the bytes along an axis.
    pub fn line_alignment(&self, axis: usize) -> f64 {
        let bytes = self.extents[axis].wrapping_mul(self.elem_bytes.into());
        f64::from(1u32 << (bytes | 8192).trailing_zeros())
    }
}
