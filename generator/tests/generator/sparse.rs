//! The sparse templates' source, and the formats that patterns choose.

use std::sync::Arc;

use vcl_generator::bind::{self, Operand};
use vcl_generator::plan::Fusion;
use vcl_generator::program::sparse::SparseOperand;
use vcl_generator::{Elem, Nest, Shape, Storage, Target, View, print, templates};
use vcl_sparse::Pattern;
use vcl_sparse::layout::{Format, Structure, StructureRef};
use vcl_syntax::Origin;

use crate::support::nvrtc;

/// The square pattern whose rows have these columns, as far as they are inside it.
fn square<I: IntoIterator<Item = usize>>(
    n: usize,
    mut row: impl FnMut(usize) -> I,
) -> Arc<Structure> {
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for number in 0..n {
        let inside = row(number).into_iter().filter(|&col| col < n);
        let mut own: Vec<_> = inside.map(|col| col as u32).collect();
        own.sort_unstable();
        own.dedup();
        columns.extend(own);
        starts.push(columns.len() as u32);
    }
    Structure::new(Pattern::from_canonical(n, n, starts, columns))
}

/// Three diagonals of blocks of this side, with a full first row if `arrow`.
fn band(n: usize, side: usize, arrow: bool) -> Arc<Structure> {
    square(n, |row| match row / side * side {
        0 if arrow => 0..n,
        first => first.saturating_sub(side)..first + 2 * side,
    })
}

/// The nests of statements over `S`, vectors `x` and `y`, a scalar `s`, and matrices `B` and `C`.
fn nests(
    text: &str,
    structure: &Arc<Structure>,
    format: Format,
    elem: Elem,
    target: &Target,
) -> Vec<Nest> {
    let (tree, pattern) = (
        vcl_syntax::parse(text, Origin::Text).unwrap(),
        structure.pattern(),
    );
    let operand = |(index, used): (usize, &vcl_syntax::OperandUse)| {
        let view = |shape| View::dense(Storage::Operand(index), elem, shape);
        match used.name.as_str() {
            "S" => Operand::Sparse(SparseOperand {
                values: view(Shape::Vector(pattern.nnz())),
                structure: StructureRef::to(structure),
                format: Some(format),
            }),
            "s" => Operand::View(view(Shape::Scalar)),
            "x" | "y" => Operand::View(view(Shape::Vector(pattern.rows()))),
            _ => Operand::View(view(Shape::Matrix(pattern.rows(), 32))),
        }
    };
    let operands: Vec<_> = tree.operands.iter().enumerate().map(operand).collect();
    let program = bind::bind(&tree, &operands, &[], &[]).unwrap();
    let steps = vcl_generator::plan(&program, target, Fusion::Resident).steps;
    steps.into_iter().map(|step| step.nest).collect()
}

#[test]
fn each_template_reads_as_written() {
    let structure = band(2048, 1, false);
    for (name, text, format) in [
        ("csr", "y = S * x", Format::Csr),
        ("shares", "y = S * x", Format::Balanced),
        ("slices", "y = S * x", Format::Diagonals),
        ("csr_product", "C = relu(S * B)", Format::Csr),
        ("entries", "S = S .* (B * C.t())", Format::Csr),
    ] {
        for (dialect, target) in [("cuda", Target::cuda(90)), ("opencl", Target::opencl_gpu())] {
            let nest = &nests(text, &structure, format, Elem::F32, &target)[0];
            let brief = if name == "entries" {
                "team=2"
            } else {
                "unroll=1"
            };
            let profile = templates::resolve(&brief.parse().unwrap(), nest, &target).unwrap();
            let source = print(&templates::build(&profile, nest, &target).unwrap(), &target);
            insta::assert_snapshot!(format!("{name}_{dialect}"), source);
        }
    }
}

#[test]
fn nvrtc_compiles_every_format() {
    let (Some(nvrtc), target) = (nvrtc(), Target::cuda(90)) else {
        return;
    };
    let (arrow, blocks) = (band(2048, 1, true), band(2049, 3, false));
    for (text, structure, format, elem) in [
        ("y = S * x; s = dot(x, y)", &arrow, Format::Csr, Elem::F64),
        (
            "y = (S .* as_cols(x)) * x; s = max(y)",
            &arrow,
            Format::Balanced,
            Elem::F32,
        ),
        ("y = S.t() * x", &arrow, Format::Sliced, Elem::F16),
        (
            "y = S * x; s = dot(x, y)",
            &blocks,
            Format::Blocks,
            Elem::F64,
        ),
        ("y = S * x", &blocks, Format::Diagonals, Elem::Bf16),
        ("C = S * B", &arrow, Format::Csr, Elem::F16),
        ("S = S .* (B * C.t())", &arrow, Format::Balanced, Elem::F32),
    ] {
        for nest in nests(text, structure, format, elem, &target) {
            let profile = templates::space(&nest, &target).pop().unwrap();
            let source = print(
                &templates::build(&profile, &nest, &target).unwrap(),
                &target,
            );
            if let Err(error) = nvrtc.compile(&source, "sm_90", &[]) {
                panic!("{source}\n{error}");
            }
        }
    }
}

#[test]
fn features_choose_the_format() {
    let (n, mut rng) = (1 << 16, fastrand::Rng::with_seed(1));
    let mut near =
        |row: usize, count: usize| Vec::from_iter((0..count).map(|_| row / 2 + rng.usize(..n / 2)));
    for (structure, chosen) in [
        (band(n, 1, false), "diagonals"),
        (band(2 * n, 2, false), "blocks of 2x2, with 16-bit offsets"),
        (square(n, |row| near(row, 4)), "sliced, with 16-bit offsets"),
        (
            square(8 * n, |row| near(row, 1 + row % 2)),
            "sliced, with 16-bit offsets, sorted by length",
        ),
        (square(2 * n, |row| [row * row * 7919 % (2 * n)]), "sliced"),
        (band(n, 1, true), "balanced, with long rows split off"),
        (band(1000, 1, false), "csr"),
    ] {
        let (pattern, format) = (structure.pattern(), structure.chosen_format());
        let layout = structure.layout(format).unwrap();
        assert_eq!(layout.encoding.to_string(), chosen);
        let csr = structure.layout(Format::Csr).unwrap().bytes(pattern, 4);
        assert!(
            layout.bytes(pattern, 4) as f64 <= 1.2 * csr as f64,
            "{chosen}"
        );
    }
}
