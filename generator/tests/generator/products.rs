//! Products get the template that the device allows, and NVRTC compiles each well.

use vcl_generator::target::Precision;
use vcl_generator::{Elem, Nest, Target, print, templates};

use crate::support::{nest, nvrtc};

/// `C = A * B`, with each factor's layout as a suffix.
fn product(elem: Elem, [rows, cols, depth]: [usize; 3], [left, right]: [&str; 2]) -> Nest {
    let operands = format!("A={elem}:{rows}x{depth}{left} B={elem}:{depth}x{cols}{right}");
    nest("C = A * B", &operands)
}

fn with_tf32(sm: u32) -> Target {
    Target {
        precision: Precision::Tf32,
        ..Target::cuda(sm)
    }
}

#[test]
fn the_template_follows_the_capability() {
    let choices = [
        (Elem::F32, Target::cuda(90), "simt"),
        (Elem::F32, with_tf32(75), "simt"),
        (Elem::F32, with_tf32(80), "mma"),
        (Elem::F32, with_tf32(90), "wgmma"),
        (Elem::F64, Target::cuda(90), "mma"),
        (Elem::F16, Target::cuda(75), "simt"),
        (Elem::F16, Target::cuda(89), "mma"),
        (Elem::Bf16, Target::cuda(90), "wgmma"),
        (Elem::Bf16, Target::cuda(100), "mma"),
        (Elem::I32, with_tf32(90), "simt"),
        (Elem::F64, Target::opencl_gpu(), "simt"),
        (Elem::U64, Target::opencl_cpu(8), "panels"),
    ];
    for (elem, target, template) in choices {
        let profile = templates::generic(&product(elem, [4096; 3], [""; 2]), &target).unwrap();
        assert_eq!(profile.template, template, "{elem} on {target:?}");
    }
}

#[test]
fn no_profile_rounds_to_tf32_unasked() {
    let space = templates::space(&product(Elem::F32, [4096; 3], [""; 2]), &Target::cuda(90));
    assert!(!space.is_empty() && space.iter().all(|profile| profile.template == "simt"));
}

#[test]
fn every_shape_has_a_generic_profile_and_bounded_scratch() {
    let small = Target {
        max_group_size: 64,
        shared_bytes: 16 * 1024,
        ..Target::opencl_gpu()
    };
    let shapes = [
        [2, 2, 2],
        [5, 3, 0],
        [3, 5, 1 << 22],
        [1 << 22, 3, 5],
        [4095, 4097, 4099],
        [70_000; 3],
    ];
    for target in [small, Target::opencl_cpu(4), with_tf32(90)] {
        for elem in [Elem::Bf16, Elem::F32, Elem::F64] {
            for shape in shapes {
                let nest = product(elem, shape, ["", ":col"]);
                templates::generic(&nest, &target).unwrap();
                let space = templates::space(&nest, &target);
                assert!(space.len() <= 400, "{} for {shape:?}", space.len());
                for profile in space {
                    let workload = templates::workload(&profile, &nest, &target).unwrap();
                    assert!(workload.group_size <= target.max_group_size as f64);
                    assert!(workload.scratch_bytes <= 3.0 * nest.bytes(), "{profile}");
                    assert!((0.0..=1.0).contains(&workload.utilization), "{profile}");
                }
            }
        }
    }
}

#[test]
fn nvrtc_compiles_each_template_without_spills() {
    let Some(nvrtc) = nvrtc() else { return };
    let (square, odd, deep) = ([4096; 3], [4095, 4097, 4099], [64, 64, 1 << 18]);
    let variants = [
        ("sm_75", "simt", Elem::F16, deep, [":col", ""], "fma.rn.f32"),
        (
            "sm_80",
            "simt",
            Elem::I64,
            [512; 3],
            ["", ":col"],
            "cp.async",
        ),
        (
            "sm_90a",
            "simt",
            Elem::F32,
            square,
            ["", ""],
            "st.global.v4",
        ),
        ("sm_80", "mma", Elem::F64, square, ["", ""], "m8n8k4"),
        ("sm_80", "mma", Elem::F32, deep, ["", ""], "cvt.rna.tf32"),
        (
            "sm_80",
            "mma",
            Elem::Bf16,
            [511; 3],
            [":col", ""],
            "repack_left",
        ),
        ("sm_90a", "mma", Elem::F64, odd, [":col", ":col"], "m16n8k4"),
        ("sm_90a", "wgmma", Elem::F16, square, ["", ""], "multicast"),
        ("sm_90a", "wgmma", Elem::F32, odd, ["", ""], "repack_right"),
    ];
    for (architecture, template, elem, shape, layouts, mark) in variants {
        let target = with_tf32(architecture[3..5].parse().unwrap());
        let nest = product(elem, shape, layouts);
        let settings = format!("template={template}").parse().unwrap();
        let profile = templates::resolve(&settings, &nest, &target).unwrap();
        let routine = templates::build(&profile, &nest, &target).unwrap();
        let compiled = nvrtc
            .compile(&print(&routine, &target), architecture, &[])
            .unwrap();
        assert!(compiled.ptx.contains(mark), "{profile} lacks {mark}");
        assert!(
            !compiled.log.contains("Performance Loss"),
            "{}",
            compiled.log
        );
        for kernel in compiled.resources() {
            assert_eq!(kernel.spill_store_bytes, 0, "{profile}");
        }
    }
}
