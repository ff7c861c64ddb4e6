//! Simplified programs against the same programs as written, and both against the plain evaluator.

use fastrand::Rng;
use vcl::{Matrix, Vector, bf16, f16, vcl};
use vcl_generator::Elem;

use crate::case::{Case, Fill, Operand};
use crate::devices::{self, each, setting};
use crate::runner::Runner;

/// Builds random sums, products, views, diagonals and outer products of a wanted shape.
struct Algebra {
    rng: Rng,
    elem: Elem,
    operands: Vec<Operand>,
    /// The statements so far, and the `let`s among them with their shapes.
    statements: String,
    lets: Vec<(String, Vec<usize>)>,
}

impl Algebra {
    fn extent(&mut self) -> usize {
        [0, 1, 2, 3, 3, 4, 4, 7, 7, 9, 9, 20][self.rng.usize(..12)]
    }

    fn leaf(&mut self, shape: &[usize]) -> String {
        let known = self.lets.iter().filter(|(_, known)| known == shape);
        if let Some((name, _)) = self.rng.choice(known.collect::<Vec<_>>()) {
            return name.clone();
        }
        let name = format!("x{}", self.operands.len());
        let mut operand = Operand::filled(&name, self.elem, shape, Fill::Grid, &mut self.rng);
        operand.column_major = shape.len() == 2 && self.rng.bool();
        self.operands.push(operand);
        name
    }

    /// A range of `len` elements, and the extent of an axis that has it.
    fn range(&mut self, len: usize) -> (String, usize) {
        let (start, step) = (self.rng.usize(..3), [1, 1, 2][self.rng.usize(..3)]);
        let end = start + len * step;
        (format!("{start}..{end};{step}"), end + self.rng.usize(..2))
    }

    fn value(&mut self, shape: &[usize], depth: usize) -> String {
        if depth == 0 {
            return self.leaf(shape);
        }
        let (k, l, choice) = (self.extent(), self.extent(), self.rng.usize(..14));
        let k = if self.rng.bool() {
            k
        } else {
            shape.first().copied().unwrap_or(k)
        };
        let ranges: Vec<_> = shape.iter().map(|&len| self.range(len)).collect();
        let mut of = |shape: &[usize]| {
            let depth = self.rng.usize(depth / 2..depth);
            self.value(shape, depth)
        };
        match (choice, shape) {
            (0, _) => format!("({} + {})", of(shape), of(shape)),
            (1, _) => format!("({} - 2 * {})", of(shape), of(shape)),
            (2, _) => {
                let (value, name) = (of(shape), format!("t{}", self.lets.len()));
                // The operand may be one that the snapshot has read.
                let overwritten = &self.operands[self.rng.usize(..self.operands.len())].name;
                self.statements += &format!("let {name} = -{value}; {overwritten} *= 2; ");
                self.lets.push((name.clone(), shape.to_vec()));
                name
            }
            (3..6, []) => format!("sum({})", of(&[k, l])),
            (6..9, []) => format!("{}[{k}, {l}]", of(&[k + 1, l + 2])),
            (_, []) => format!("dot({}, {})", of(&[k]), of(&[k])),
            (3, &[n]) => format!("({} .* {})", of(&[n]), of(&[n])),
            (4, &[n]) => format!("row_sum({})", of(&[n, k])),
            (5, &[n]) => format!("col_sum({})", of(&[k, n])),
            (6, &[n]) => format!("diag({})", of(&[n, n + k])),
            (7, &[n]) => format!("diag({}, 1)", of(&[n, n + 1])),
            (8, [_]) => format!("{}[{}]", of(&[ranges[0].1]), ranges[0].0),
            (9, [_]) => format!("{}[{k}, {}]", of(&[k + 1, ranges[0].1]), ranges[0].0),
            (10, &[n]) => format!("({} * {} * {})", of(&[k]), of(&[k, l]), of(&[l, n])),
            (11, &[n]) => format!("({} * {} * {})", of(&[n, k]), of(&[k, l]), of(&[l])),
            (_, &[n]) => format!("({} * {})", of(&[n, k]), of(&[k])),
            (3..7, &[m, n]) if m == n => format!("diag({})", of(&[n])),
            (3..8, &[m, n]) => format!("outer({}, {})", of(&[m]), of(&[n])),
            (8, &[m, n]) => format!("{}.t()", of(&[n, m])),
            (9 | 10, _) => {
                let whole = of(&[ranges[0].1, ranges[1].1]);
                format!("{whole}[{}, {}]", ranges[0].0, ranges[1].0)
            }
            (11, &[m, n]) => format!("({} * {} * {})", of(&[m, k]), of(&[k, l]), of(&[l, n])),
            _ => format!("({} * {})", of(&[shape[0], k]), of(&[k, shape[1]])),
        }
    }
}

/// Integers wrap alike in any order, so every grouping must give the same bits.
fn generate(seed: u64) -> Case {
    let mut algebra = Algebra {
        rng: Rng::with_seed(seed),
        elem: [Elem::I32, Elem::I64][seed as usize % 2],
        operands: Vec::new(),
        statements: String::new(),
        lets: Vec::new(),
    };
    let side = algebra.extent();
    let shape = &[side, [side, algebra.extent()][seed as usize / 2 % 2]][..seed as usize % 3];
    let value = algebra.value(shape, 2 + seed as usize / 4 % 3);
    Case {
        text: algebra.statements + &value,
        operands: algebra.operands,
    }
}

#[test]
fn simplified_programs_agree_with_literal_ones() {
    each(|device| {
        let usual = match devices::compiles(device) {
            true if devices::is_brief(device) => 2,
            true => 6,
            // The host is slow without optimisation.
            false if cfg!(debug_assertions) => 500,
            false => 1500,
        };
        let (count, first) = (
            setting("VCL_TEST_COUNT").unwrap_or(usual),
            setting("VCL_TEST_SEED").unwrap_or(0),
        );
        let mut cheaper = 0;
        for seed in first..first + count {
            let (case, simplified) = (generate(seed), Runner::generic(device));
            let literal = Runner {
                simplifies: false,
                ..simplified.clone()
            };
            let runners = [simplified, literal];
            let [found, written] = runners.each_ref().map(|runner| runner.check(&case).values);
            assert!(
                found.iter().zip(written).all(|(a, b)| a.cells == b.cells),
                "{case}"
            );
            let [less, more] = runners.map(|runner| -> f64 {
                runner
                    .plan(&case)
                    .steps
                    .iter()
                    .map(|step| step.nest.flops())
                    .sum()
            });
            cheaper += u64::from(less < more);
        }
        assert!(
            count < 100 || cheaper > count / 3,
            "only {cheaper} were simplified"
        );
        Ok(())
    });
}

#[test]
fn a_view_of_a_product_over_nothing_reads_nothing() {
    let case = Case::new("(A * B)[40..;2, 1..]", Elem::F32, "A:200x0:col B:0x3");
    each(|device| {
        Runner::generic(device).check(&case);
        Ok(())
    });
}

#[test]
fn a_structural_zero_meets_no_infinity() {
    each(|device| {
        let d = Vector::from_slice(device, &[2.0f32, 3.0])?;
        let x = Vector::from_slice(device, &[f32::INFINITY, 1.0])?;
        assert_eq!(vcl!(diag(d) * x)?.to_vec()?, [f32::INFINITY, 3.0]);
        Ok(())
    });
}

#[test]
fn a_chain_rounds_to_16_bits_only_where_it_is_written_to() {
    each(|device| {
        let matrix = |cols, values: &[f32]| {
            let halves: Vec<_> = values.iter().map(|&it| f16::from_f32(it)).collect();
            Matrix::from_row_major(device, 2, cols, &halves)
        };
        let a = matrix(2, &[0.001, 0.0, 0.0, 0.001])?;
        let (b, c) = (
            matrix(2, &[500.0, 0.0, 0.0, 500.0])?,
            matrix(1, &[500.0, 250.0])?,
        );
        let product = vcl!(a * b * c)?.to_row_major()?;
        for (found, wanted) in product.into_iter().zip([250.0, 125.0]) {
            assert!((found.to_f32() - wanted).abs() <= 0.25, "{found}");
        }
        Ok(())
    });
}

#[test]
fn a_cast_gives_a_let_the_rounding_of_its_stored_self() {
    each(|device| {
        let values = [1.0, 2.0, 5.0, 7.0, 4.0, 7.0].map(bf16::from_f32);
        let (a, mut m) = (
            Matrix::from_row_major(device, 2, 3, &values)?,
            Vector::<bf16>::zeros(device, 2)?,
        );
        let ties = vcl! {
            let s = (a / 3) as bf16;
            m = row_max(s);
            row_sum((s == as_cols(m)) as u32)
        }?;
        assert_eq!(ties.to_vec()?, [1, 2]);
        Ok(())
    });
}
