//! The workspace of plans at full size, which needs no device.

use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Plan, Shape, Storage, Target, View, bind, plan, templates};
use vcl_syntax::Origin;

/// Plans a statement over dense `f32` operands, and gives the elements that those have.
fn planned(text: &str, operands: &[(&str, &[usize])], target: &Target) -> (Plan, usize) {
    let names: Vec<_> = operands.iter().map(|&(name, _)| name).collect();
    let tree = vcl_syntax::parse_with_data(text, Origin::Text, &names).unwrap();
    let view = |at: usize| {
        let (_, extents) = operands
            .iter()
            .find(|(name, _)| *name == tree.operands[at].name)
            .unwrap();
        View::dense(Storage::Operand(at), Elem::F32, Shape::of(extents))
    };
    let views: Vec<_> = (0..tree.operands.len()).map(view).collect();
    let bound: Vec<_> = views.iter().copied().map(bind::Operand::View).collect();
    let program = bind::bind(&tree, &bound, &[], &[]).unwrap();
    let elements = views.iter().map(|view| view.shape.count()).sum();
    (plan(&program, target, Fusion::Resident), elements)
}

#[test]
fn workspace_is_a_small_multiple_of_the_operands() {
    const POINTS: &[usize] = &[1_000_000, 32];
    const HEADS: &[usize] = &[4, 16, 16384, 64];
    const DEEP: &[usize] = &[200_000, 1000];
    let operands = [
        ("X", POINTS),
        ("Z", POINTS),
        ("v", &[1_000_000]),
        ("Q", HEADS),
        ("K", HEADS),
        ("V", HEADS),
        ("D", DEEP),
    ];
    let statements = [
        "row_argmin(as_rows(row_sum(Z .* Z)) - 2 * X * Z.t())",
        "row_argmin(|i, j| norm_2(X[i, ..] - Z[j, ..]))",
        "row_argtopk(2 * X * Z.t() - as_rows(row_sum(Z .* Z)), 10)",
        "let G = exp(X * Z.t()); (G * v, G.t() * v, sum(G))",
        "row_sum(col_softmax(row_softmax(X * Z.t())))",
        "exp(-abs(as_cols(v) - as_rows(v))) * X",
        "row_softmax(Q * K.t() / 8) * V",
        "row_softmax(D * D.t()) * D",
    ];
    for target in [
        Target::cuda(90),
        Target::opencl_gpu(),
        Target::opencl_cpu(2),
    ] {
        for text in statements {
            let (plan, elements) = planned(text, &operands, &target);
            let scratch = plan.steps.iter().map(|step| {
                let profile = templates::generic(&step.nest, &target).unwrap();
                let scratch = templates::build(&profile, &step.nest, &target)
                    .unwrap()
                    .scratch;
                scratch
                    .iter()
                    .map(|it| it.len.eval(&step.nest) * it.elem.bytes())
                    .sum::<usize>()
            });
            let temporaries: usize = plan
                .temporaries
                .iter()
                .map(|it| it.len * it.elem.bytes())
                .sum();
            let (workspace, bytes) = (temporaries + scratch.max().unwrap(), 4 * elements);
            assert!(
                workspace <= 8 * bytes,
                "{workspace} bytes for {bytes} in `{text}` on {:?}",
                target.processor
            );
            assert!(
                plan.steps.len() <= 40,
                "{} steps in `{text}`",
                plan.steps.len()
            );
        }
    }
}

#[test]
fn attention_is_one_kernel_however_it_is_spelt() {
    const HEADS: &[usize] = &[4, 16, 4096, 64];
    let operands = [("Y", HEADS), ("Q", HEADS), ("K", HEADS), ("V", HEADS)];
    for text in [
        "Y = row_softmax(Q * K.t() / 8) * V",
        "let S = Q * K.t(); let E = exp(S - as_cols(row_max(S))); Y = (E ./ as_cols(row_sum(E))) * V",
        "let S = Q * K.t(); let E = exp(S - as_cols(row_max(S))); Y += E * V ./ as_cols(row_sum(E))",
        "let P = row_softmax(|b, h, i, j| dot(Q[b, h, i, ..], K[b, h, j, ..])); Y = |b, h, i, c| sum(|j| P[b, h, i, j] * V[b, h, j, c])",
    ] {
        let (plan, _) = planned(text, &operands, &Target::cuda(90));
        assert_eq!((plan.steps.len(), plan.temporaries.len()), (1, 0), "{text}");
    }
}
