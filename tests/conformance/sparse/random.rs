//! Random programs over random patterns, under every format and random profiles.

use std::collections::BTreeMap;

use fastrand::Rng;
use vcl_generator::Elem;
use vcl_sparse::layout::Format;

use super::operands::draw_pattern;
use crate::case::{Case, Fill};
use crate::devices::{self, say, setting};
use crate::runner::Runner;

/// Writes expressions over an `m` by `n` pattern. Each takes whether it is of the transpose.
struct Writer(Rng);

impl Writer {
    fn one_of(&mut self, texts: &[&str]) -> String {
        texts[self.0.usize(..texts.len())].into()
    }

    /// A dense vector with an element for each column, or for each row.
    fn vector(&mut self, of_rows: bool, depth: usize) -> String {
        let (v, w) = if of_rows { ("u", "y") } else { ("x", "z") };
        match self.0.usize(..if depth == 0 { 6 } else { 8 }) {
            0..=2 => v.into(),
            3 => format!("(a * {w})"),
            4 => format!("({v} - {w})"),
            5 => format!("{}[.., 1]", if of_rows { "U" } else { "V" }),
            _ => format!("({})", self.product(!of_rows, depth - 1)),
        }
    }

    /// A dense matrix of the pattern's shape.
    fn dense(&mut self) -> String {
        self.one_of(&[
            "E",
            "F",
            "as_cols(u)",
            "as_rows(x)",
            "outer(u, x)",
            "(U * V.t())",
            "relu(U * V.t() - E)",
            "(V * abs(U).t()).t()",
            "((E * V) * V.t())",
            "(|i, j| max(|k| U[i, k] - V[j, k]))",
            "(|i, j| select(i < j, u[i], x[j]))",
            "(E - as_cols(row_sum(F)))",
        ])
    }

    fn sparse(&mut self, transposed: bool, depth: usize) -> String {
        if transposed {
            return match self.0.usize(..4) {
                0 => format!("({}.t() .* {}.t())", self.sparse(false, 0), self.dense()),
                _ => format!("{}.t()", self.sparse(false, depth)),
            };
        }
        let inner = |writer: &mut Self| writer.sparse(false, depth.saturating_sub(1));
        match self.0.usize(..if depth == 0 { 4 } else { 11 }) {
            0..=2 => "S".into(),
            3 => "T".into(),
            4 => format!("(a * {})", inner(self)),
            5 => format!("abs({})", inner(self)),
            6 => format!("(-{} / 2)", inner(self)),
            7 => format!("({} .* T)", inner(self)),
            8 => format!("({} .* {})", self.dense(), inner(self)),
            _ => format!("({} .* {})", inner(self), self.dense()),
        }
    }

    /// A vector with an element for each row of the pattern, or of its transpose.
    fn product(&mut self, transposed: bool, depth: usize) -> String {
        let vector = self.vector(transposed, depth);
        match self.0.usize(..8) {
            0 => format!("{vector} * {}", self.sparse(!transposed, depth)),
            1 => format!("row_sum({})", self.sparse(transposed, depth + 1)),
            2 => format!("col_sum({})", self.sparse(!transposed, depth + 1)),
            _ => format!("{} * {vector}", self.sparse(transposed, depth)),
        }
    }

    fn statement(&mut self, extents: [usize; 2]) -> String {
        let transposed = self.0.usize(..3) == 0;
        let (target, other) = if transposed { ("z", "x") } else { ("y", "u") };
        let (rows, cols) = if transposed { ("V", "U") } else { ("U", "V") };
        let (product, sparse) = (self.product(transposed, 1), self.sparse(transposed, 1));
        match self.0.usize(..17) {
            0..=2 => format!("{target} = {product}"),
            3 => format!("{target} = {product}; s = dot({other}, {target})"),
            4 => format!("{target} = {other} - {product}; s = max(norm_inf({target}), s)"),
            5 => format!("{target} += {product} + {}", self.product(transposed, 0)),
            6 if self.0.bool() => format!("{rows} = {sparse} * ({sparse}.t() * {rows})"),
            6 | 7 => format!("{rows} = relu({sparse} * {cols}) + {rows}"),
            8 => format!("{cols} = ({rows}.t() * {sparse}).t()"),
            16 => format!("T = S .* {}", self.dense()),
            9 => format!("S = {}", self.sparse(false, 2)),
            10 => format!("let P = {sparse}; S *= 2; {target} = row_sum(P)"),
            11 => format!("E = dense({})", self.sparse(false, 1)),
            12 => format!("s = sum({sparse}) + sum(diag({sparse}))"),
            13 => format!("T.t() = {}", self.sparse(true, 1)),
            // The dense twin would multiply the two matrices first, at length.
            14 if extents[usize::from(transposed)] > 500 => format!("{target} = {product}"),
            14 => format!(
                "{target} = S{0} * T{1} * {other}",
                ["", ".t()"][usize::from(transposed)],
                [".t()", ""][usize::from(transposed)]
            ),
            _ => format!("for k in 0..2 {{ {target} = {product}; T *= -1 }}"),
        }
    }
}

fn generate(seed: u64) -> Case {
    let mut rng = Rng::with_seed(seed);
    let format = Format::ALL[(seed / 2) as usize % Format::ALL.len()];
    let block = if format == Format::Blocks {
        rng.usize(2..6)
    } else {
        1
    };
    let structure = draw_pattern(&mut rng, block);
    let (m, n) = (structure.pattern().rows(), structure.pattern().cols());
    let elem = [Elem::F32, Elem::F32, Elem::F64, Elem::F16, Elem::Bf16][rng.usize(..5)];
    let (k, order) = (
        [2, 3, 8, 20][rng.usize(..if m * n < 5000 { 4 } else { 2 })],
        ["", "", ":col"][rng.usize(..3)],
    );
    let operands = format!(
        "S:{m}x{n} T:{m}x{n} E:{m}x{n} F:{m}x{n}:col U:{m}x{k}{order} V:{n}x{k} u:{m} y:{m} x:{n} z:{n} a:number s:scalar"
    );
    let fill = if rng.usize(..4) == 0 {
        Fill::Noise
    } else {
        Fill::Grid
    };
    let (count, mut writer) = (rng.usize(1..3), Writer(rng));
    let statements: Vec<_> = (0..count).map(|_| writer.statement([m, n])).collect();
    let case = Case::filled(&statements.join("; "), elem, &operands, fill);
    let format = Some(format).filter(|&format| structure.layout(format).is_ok());
    case.sparse("S", &structure, format)
        .sparse("T", &structure, format)
}

#[test]
fn programs_agree_with_their_dense_twins() {
    devices::each(|device| {
        let usual = if devices::compiles(device) { 10 } else { 80 };
        let (first, count) = (
            setting("VCL_TEST_SEED").unwrap_or(0),
            setting("VCL_TEST_COUNT").unwrap_or(usual),
        );
        let (mut reached, mut bounded, mut failures) = (BTreeMap::<String, usize>::new(), 0.0, 0);
        for seed in first..first + count {
            let case = generate(seed);
            println!("seed {seed}: {case}");
            match Runner::drawn(device, seed).run(&case) {
                Ok(outcome) => {
                    bounded += (outcome.bounded + 1) as f64 / (outcome.assigned + 1) as f64;
                    for (name, count) in outcome.reached {
                        *reached.entry(name).or_default() += count;
                    }
                }
                Err(error) => {
                    failures += 1;
                    say(&format!(
                        "FAILED: VCL_TEST_SEED={seed} VCL_TEST_COUNT=1\n  {error}"
                    ));
                }
            }
        }
        let share = bounded / count as f64;
        reached.retain(|name, _| name.starts_with("sparse"));
        say(&format!(
            "{}: {count} sparse programs, {:.0}% bounded: {reached:?}",
            device.id(),
            100.0 * share
        ));
        assert_eq!(failures, 0, "programs failed on {}", device.id());
        assert!(count < 80 || share > 0.8, "the bounds are too loose");
        Ok(())
    });
}
