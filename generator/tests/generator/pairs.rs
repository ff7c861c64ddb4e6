//! The pair templates fit whatever the planner gives them, and NVRTC accepts what they print.

use vcl_generator::plan::Fusion;
use vcl_generator::{Family, Nest, Target, print, templates};

use crate::support::{nvrtc, program};

const ATTENTION: &str = "row_softmax(Q * K.t()) * V";

fn pair_nests(text: &str, operands: &str, target: &Target) -> Vec<Nest> {
    let plan = vcl_generator::plan(&program(text, operands), target, Fusion::Resident);
    let nests = plan.steps.into_iter().map(|step| step.nest);
    nests
        .filter(|nest| nest.body.family() == Family::Pair)
        .collect()
}

#[test]
fn every_fused_nest_has_a_generic_profile() {
    const MANY: &str = "let S = Q * K.t(); \
        (S * V, row_argmax(S as f64), row_sum(S as f32), row_min(S as i64), row_max(S as u64), row_sum(S as u32))";
    let narrow = Target {
        max_group_size: 64,
        ..Target::opencl_gpu()
    };
    let mut fused = 0;
    for target in [
        Target::cuda(75),
        Target::cuda(86),
        Target::cuda(90),
        Target::opencl_gpu(),
        narrow,
    ] {
        for (elem, text) in [
            ("f32", ATTENTION),
            ("f16", ATTENTION),
            ("f32", MANY),
            ("f64", MANY),
        ] {
            for (depth, breadth) in [
                (1, 1),
                (1, 256),
                (3, 129),
                (16, 250),
                (70, 2),
                (96, 96),
                (140, 1),
                (256, 33),
                (256, 256),
            ] {
                let operands =
                    format!("Q={elem}:5000x{depth} K={elem}:5000x{depth} V={elem}:5000x{breadth}");
                for nest in pair_nests(text, &operands, &target) {
                    let profile = templates::generic(&nest, &target);
                    assert!(profile.is_ok(), "{operands} on {target:?}");
                    fused += 1;
                }
            }
        }
    }
    assert!(fused > 80, "only {fused} nests are fused");
}

#[test]
fn sources() {
    let nearest = (
        "row_argmin(Q * K.t())",
        "Q=f32:5000x2 K=f32:5000x2",
        "down=8,across=4,lane_rows=1,lane_cols=2,splits=1",
    );
    let attention = (
        ATTENTION,
        "Q=bf16:5000x16 K=bf16:5000x16 V=bf16:5000x16",
        "quartets=1,strips=1,tile_cols=16,splits=1",
    );
    let compiler = nvrtc();
    for (name, (text, operands, settings), target) in [
        ("pair_cuda", nearest, Target::cuda(75)),
        ("pair_opencl", nearest, Target::opencl_gpu()),
        ("pair_mma_sm80", attention, Target::cuda(80)),
        ("pair_mma_sm90", attention, Target::cuda(90)),
        (
            "clustered",
            (
                "row_logsumexp(Q)",
                "Q=f32:9x500",
                "template=clustered,width=4,lanes=64,cluster=2",
            ),
            Target::cuda(90),
        ),
    ] {
        let nest = vcl_generator::plan(&program(text, operands), &target, Fusion::Resident)
            .steps
            .remove(0)
            .nest;
        let profile = templates::resolve(&settings.parse().unwrap(), &nest, &target).unwrap();
        let source = print(
            &templates::build(&profile, &nest, &target).unwrap(),
            &target,
        );
        if let (Some(compiler), Some(architecture)) =
            (&compiler, target.capabilities.architecture())
        {
            assert!(
                !compiler
                    .compile(&source, &architecture, &[])
                    .unwrap()
                    .cubin
                    .is_empty()
            );
        }
        insta::assert_snapshot!(name, source);
    }
}
