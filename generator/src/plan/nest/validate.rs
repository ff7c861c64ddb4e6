//! The guarantees of a [`Body`], on which the templates and the host rely.

use std::ops::Deref;
use std::sync::Arc;

use super::{Body, Level, Op, ValueId};

/// Why a body breaks a guarantee, or a task cannot join a nest, in words for `explain`.
pub type Refusal = &'static str;

pub(in crate::plan) const ONLY_RESULTS: Refusal =
    "a batch fuses only element-wise work on its results";

/// A body that keeps its guarantees. Only [`Body::validate`] makes one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValidBody(Arc<Body>);

impl Deref for ValidBody {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.0
    }
}

impl Body {
    /// Checks every guarantee that does not depend on where its arrays lie.
    pub fn validate(self) -> Result<ValidBody, Refusal> {
        self.check_references()?;
        self.check()?;
        Ok(ValidBody(Arc::new(self)))
    }

    fn check_references(&self) -> Result<(), Refusal> {
        let has_array = |array: usize| array + self.tables + self.guards < self.arrays.len();
        let values = self.values.iter().enumerate().all(|(at, value)| {
            let earlier = value.op.operands().iter().all(|operand| operand.0 < at);
            earlier && value.op.arrays().into_iter().all(has_array)
        });
        let roots = self.roots().all(|id| id.0 < self.values.len());
        let stores = self.stores.iter().all(|store| has_array(store.array));
        unless(
            values && roots && stores,
            "it refers to a value or an array that it lacks",
        )
    }

    /// Checks how a body's values use each other. It may still have dead ones.
    pub(in crate::plan) fn check(&self) -> Result<(), Refusal> {
        self.check_order()?;
        let level_of = |array: usize| self.arrays[array].level;
        let mut stored = self.stores.iter().map(|store| level_of(store.array));
        let mut reduced = self.values.iter().filter_map(|value| match value.op {
            Op::Reduce { over, .. } => Some((over, value.level)),
            _ => None,
        });
        if self.factors().is_some() {
            let cells_only = reduced.next().is_none() && stored.all(|level| level == Level::Cell);
            return unless(
                cells_only && !self.is_indirect(),
                "a product fuses only element-wise work",
            );
        }
        if self.lines.is_some() {
            return self.check_pair();
        }
        if let Some((first, _)) = self.panel() {
            let is_part = |(id, _): (ValueId, _)| matches!(self[id].op, Op::Panel(it, _) if it.matrix == first.matrix);
            let fits = reduced.next().is_none() && self.panel_parts().all(is_part);
            return unless(fits, "it factors another matrix than the kernel before");
        }
        if self.batch > 0 {
            let results = reduced.next().map_or(Level::Cell, |(_, to)| to);
            let has_one_level = results != Level::Uniform
                && reduced.next().is_none()
                && stored.all(|level| level == results);
            return unless(
                has_one_level && !self.is_indirect() && !self.is_collective(),
                ONLY_RESULTS,
            );
        }
        if self.is_collective() {
            let cells_only = reduced.next().is_none() && stored.all(|level| level == Level::Cell);
            return unless(cells_only, "a scan or a sort fuses only element-wise work");
        }
        if self.pattern.is_some() {
            let stores_cells = stored.any(|level| level == Level::Cell);
            let by_rows =
                reduced.all(|(over, to)| !stores_cells && (over == Level::Row || to == Level::Row));
            let fits = by_rows && self.sweeps() == 1 && (!stores_cells || self.stores.len() == 1);
            return unless(fits, "a sparse product fuses only work on its rows");
        }
        let by_row = |level: Level| matches!(level, Level::Row | Level::Uniform);
        let rows_only = self.segment.is_none()
            || stored.all(by_row)
                && reduced.all(|(over, to)| over == Level::Row || to == Level::Row)
                && self.sweeps() == 1;
        unless(rows_only, "a sum over segments fuses only work on its rows")
    }

    /// Checks that values which exist at one level only are used only there: those that await a
    /// reduction across the grid, and those loaded from an array that one lane overwrites.
    fn check_order(&self) -> Result<(), Refusal> {
        type Tie = Option<(Level, Refusal)>;
        let used_at = |tie: Tie, level: Level| match tie {
            Some((only, refusal)) if only != level => Err(refusal),
            _ => Ok(tie),
        };
        let mut ties = Vec::<Tie>::with_capacity(self.values.len());
        for value in &self.values {
            ties.push(match value.op {
                Op::Load(array) | Op::Gather { array, .. } if self.writes(array) => Some((
                    value.level,
                    "it overwrites elements that the kernel before reads for many results",
                )),
                Op::Reduce {
                    over,
                    value: operand,
                    ..
                } => {
                    used_at(ties[operand.0], over)?;
                    (value.level != Level::Row).then_some((
                        value.level,
                        "it needs a reduction that the kernel before must finish first",
                    ))
                }
                // A panel reads each element of its operands before it writes that one.
                Op::Panel(..) => None,
                op => op.operands().iter().try_fold(None, |tie, operand| {
                    Ok(tie.or(used_at(ties[operand.0], value.level)?))
                })?,
            });
        }
        let used = |id: ValueId, level: Level| used_at(ties[id.0], level).map(drop);
        // Every lane of a row reads its ends.
        self.segment
            .into_iter()
            .flatten()
            .try_for_each(|end| used(end, Level::Cell))?;
        let mut stores = self.stores.iter();
        stores.try_for_each(|store| {
            let level = self.arrays[store.array].level;
            store.operands().try_for_each(|id| used(id, level))
        })
    }
}

fn unless(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}
