//! Sorts a body's values into passes.

use vcl_generator::plan::nest::{Body, Level, Op, ValueId};

use crate::fused::Fused;
use crate::pass::{Pass, PassBuilder};

/// A body as passes, with the values that are kept in memory between them.
pub(crate) struct Schedule {
    /// The uniform and column values that rows and cells need.
    pub before: Vec<Pass>,
    /// Row and cell passes by turns, beginning and ending with rows.
    pub per_block: Vec<Pass>,
    /// Column values, then uniform ones, once every reduction over rows is complete.
    pub after: Vec<Pass>,
    /// The uniform and column values that are kept.
    pub kept_throughout: Vec<ValueId>,
    /// The row and cell values that are kept, and a block's share of the totals.
    pub kept_per_block: Vec<ValueId>,
    /// The reductions to which every row contributes.
    pub across_rows: Vec<ValueId>,
    /// Those of them that give one number.
    pub totals: Vec<ValueId>,
}

impl Schedule {
    pub fn of(body: &Body) -> Self {
        let mut levels = vec![Level::Uniform, Level::Col, Level::Row];
        levels.extend([Level::Cell, Level::Row].repeat(body.sweeps()));
        levels.extend([Level::Col, Level::Uniform]);
        let homes = Homes::of(body, &levels);
        let mut passes = homes.passes(body, &levels);

        let select = |wanted: &dyn Fn(ValueId) -> bool| -> Vec<ValueId> {
            let ids = (0..body.values.len()).map(ValueId);
            ids.filter(|&id| wanted(id)).collect()
        };
        let by_row = |level: Level| matches!(level, Level::Row | Level::Cell);
        let across_rows = |id: ValueId| {
            matches!(body[id].op, Op::Reduce { over, .. } if by_row(over))
                && !by_row(body[id].level)
        };
        let total = |id| across_rows(id) && body[id].level == Level::Uniform;
        let after = passes.split_off(levels.len() - 2);
        let per_block = passes.split_off(2);
        Self {
            before: passes,
            per_block,
            after,
            kept_throughout: select(&|id| homes.kept[id.0] && !by_row(body[id].level)),
            kept_per_block: select(&|id| homes.kept[id.0] && by_row(body[id].level) || total(id)),
            across_rows: select(&across_rows),
            totals: select(&total),
        }
    }

    /// How many times each row's cells are visited.
    pub fn sweeps(&self) -> usize {
        self.per_block.len() / 2
    }
}

/// Where each value is computed.
struct Homes {
    /// The pass; `None` for values that lie in memory already, or are fused into another.
    pass: Vec<Option<usize>>,
    /// Whether a later pass reads it.
    kept: Vec<bool>,
    fused: Vec<Option<Fused>>,
}

impl Homes {
    /// Reductions run as early as they can, and all else as late.
    fn of(body: &Body, levels: &[Level]) -> Self {
        let count = body.values.len();
        let (phases, fused) = (body.phases(), Fused::find(body));
        let (mut pass, mut kept) = (vec![None; count], vec![false; count]);
        // The first and last passes that use each value.
        let mut uses = vec![None::<(usize, usize)>; count];
        let widen = |span: &mut Option<(usize, usize)>, at: usize| {
            *span = Some(span.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
        };
        for store in &body.stores {
            let at = last_at(levels, body.arrays[store.array].level);
            for id in store.operands() {
                widen(&mut uses[id.0], at);
            }
        }
        for end in body.segment.into_iter().flatten() {
            widen(&mut uses[end.0], last_at(levels, Level::Cell));
        }
        for (index, value) in body.values.iter().enumerate().rev() {
            let Some((first, last)) = uses[index] else {
                continue;
            };
            let home = match value.op {
                Op::Load(_) | Op::Constant(_) | Op::Input(_) | Op::Product { .. } => continue,
                Op::Reduce {
                    over: Level::Cell,
                    value,
                    ..
                } => 3 + 2 * phases[value.0],
                Op::Reduce { over, .. } => last_at(levels, over),
                _ => last_at(&levels[..=first], value.level),
            };
            pass[index] = Some(home);
            kept[index] = last != home;
            let own = value.op.operands();
            for operand in fused[index].as_ref().map_or(&own[..], Fused::operands) {
                widen(&mut uses[operand.0], home);
            }
        }
        Self { pass, kept, fused }
    }

    fn passes(&self, body: &Body, levels: &[Level]) -> Vec<Pass> {
        let mut builders: Vec<_> = levels
            .iter()
            .map(|&level| PassBuilder::new(body, level))
            .collect();
        for (index, home) in self.pass.iter().enumerate() {
            if let Some(home) = *home {
                builders[home].compute(ValueId(index), self.fused[index], self.kept[index]);
            }
        }
        for (at, builder) in builders.iter_mut().enumerate() {
            if at == last_at(levels, levels[at]) {
                builder.store(body.stores_at(levels[at]).collect());
            }
        }
        builders.into_iter().map(PassBuilder::finish).collect()
    }
}

fn last_at(levels: &[Level], level: Level) -> usize {
    let found = levels.iter().rposition(|&other| other == level);
    found.expect("a pass of every level precedes those that can use it")
}
