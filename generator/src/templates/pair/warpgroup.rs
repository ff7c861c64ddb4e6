//! The engine of `pair_mma` on sm_90: four warps multiply tiles where they lie, with `wgmma`.

use super::tensor::{STEP, STRIP, by_rows, packed};
use super::tile::{BOX, Layout, Tile};
use super::{Engine, Grid};
use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};
use crate::templates::product::ptx::operand_list;
use crate::templates::values::Values;
use crate::templates::warpgroup;

pub(super) struct Warpgroups<'k> {
    k: &'k Builder,
    /// The warpgroup's first row.
    top: Val<'k>,
    /// The second product's sums.
    strips: Grid<Var<'k>>,
}

/// Describes swizzled boxes from `start + more` on, that lie `apart` elements from each other. The fields
/// count 16 bytes: the start in bits 0 to 13, that distance from bit 16, and that of 8 lines from bit 32.
fn descriptor(start: Ptr<'_>, more: usize, apart: usize) -> Val<'_> {
    const SWIZZLE_128: usize = 1 << 62;
    let low = ((start.address() & 0x3_ffff) >> 4) + (more / 8 + ((apart / 8) << 16));
    low.convert(Elem::U64) | (SWIZZLE_128 | BOX << 32)
}

impl<'k> Warpgroups<'k> {
    pub fn new(k: &'k Builder, strips: Grid<Var<'k>>) -> Self {
        let top = warpgroup::number(k) * (strips.len() * STRIP);
        Self { k, top, strips }
    }

    /// Runs the `wgmma`s that `issue` starts to their end. They use `before` and write `after`.
    fn batch(&self, before: &[Var<'k>], after: &[Var<'k>], issue: impl FnOnce()) {
        warpgroup::begin_products(self.k, before);
        issue();
        warpgroup::commit_products(self.k);
        warpgroup::await_products(self.k, after, 0);
    }
}

/// The start of a `wgmma` into so many registers.
fn instruction(elem: Elem, sums: usize) -> String {
    let (cols, list) = (2 * sums, operand_list(0, sums));
    format!("wgmma.mma_async.sync.aligned.m64n{cols}k{STEP}.f32.{elem}.{elem} {list}")
}

impl<'k> Engine<'k> for Warpgroups<'k> {
    const SHARES_WEIGHTS: bool = false;
    const ROUNDS_WEIGHTS: bool = true;

    fn publish(&self) {
        warpgroup::publish_to_engines(self.k);
    }

    fn scores(&self, left: Tile<'k>, right: Tile<'k>, _: &Values<'k>) -> Grid<Val<'k>> {
        let (
            k,
            Layout {
                elem,
                lines,
                padded,
                ..
            },
        ) = (self.k, right.layout);
        let len = lines / 2;
        let scores: Grid<Var<'k>> = self
            .strips
            .iter()
            .map(|_| (0..len).map(|_| k.output("score", Elem::F32)).collect())
            .collect();
        let within = |tile: Tile<'k>, at: usize| at / BOX * BOX * tile.layout.lines + at % BOX;
        self.batch(&[], &scores.concat(), || {
            for (strip, scores) in scores.iter().enumerate() {
                for at in (0..padded).step_by(STEP) {
                    let factors = [
                        descriptor(
                            left.start.at(self.top * BOX),
                            strip * STRIP * BOX + within(left, at),
                            8,
                        ),
                        descriptor(right.start, within(right, at), 8),
                    ];
                    let (adds, effect) = if at == 0 {
                        (0, Effect::Memory)
                    } else {
                        (1, Effect::UpdateMemory)
                    };
                    let text = format!(
                        "{}, %{len}, %{}, {adds}, 1, 1, 0, 0;",
                        instruction(elem, len),
                        len + 1
                    );
                    k.asm(text, effect, scores, &factors);
                }
            }
        });
        by_rows(&scores)
            .iter()
            .map(|row| row.iter().map(|score| score.get()).collect())
            .collect()
    }

    fn weigh(&self, weights: &Grid<Val<'k>>, values: Tile<'k>) {
        let (
            Layout {
                elem,
                lines,
                padded,
                ..
            },
            sums,
        ) = (values.layout, self.strips.concat());
        let of_strip = |strip| {
            (0..lines / STEP)
                .flat_map(|step| packed(weights, strip, step, elem))
                .collect()
        };
        let (words, len): (Grid<Var<'k>>, _) =
            ((0..self.strips.len()).map(of_strip).collect(), padded / 2);
        let text = format!(
            "{}, {}, %{}, 1, 1, 1, 1;",
            instruction(elem, len),
            operand_list(len, 4),
            len + 4
        );
        self.batch(&[sums.clone(), words.concat()].concat(), &sums, || {
            for (words, sums) in words.iter().zip(&self.strips) {
                for (step, words) in words.chunks(4).enumerate() {
                    let mut inputs = Vec::from_iter(words.iter().map(|word| word.get()));
                    inputs.push(descriptor(values.start, step * STEP * BOX, lines * BOX));
                    self.k.asm(&text, Effect::UpdateMemory, sums, &inputs);
                }
            }
        });
    }
}
