//! The sweep templates' profiles fit their devices, and real compilers accept what they print.

use vcl_features::{Language, Module, Options};
use vcl_generator::{Dialect, Nest, Profile, Settings, Target, print, templates};

use crate::support::{first_nest, nvrtc};

/// Between them, these reach every template, type, reduction and kind of lowering.
const PROGRAMS: [(&str, &str); 13] = [
    ("s = select(a < b, a, pow(b, a)) / b", "a=i32 b=i32"),
    (
        "y = (exp(x) + z as f32) as bf16; m = is_nan(x) | (n as f32 > x)",
        "x=f32:100000 z=f16:100000 n=u64:100000",
    ),
    (
        "y = (x as f16) .* z; k = x as i32 - abs(n as i32)",
        "x=f64:4096 z=f16:4096 n=i64:4096",
    ),
    (
        "s = norm_2(x); i = argmax(x); j = argmin(iota(1000001))",
        "x=f32:1000001",
    ),
    (
        "y = a * A * x + y; s = dot(y, y)",
        "A=f64:100x100000 x=f64:100000 y=f64:100 a=f64",
    ),
    ("y = A * x", "A=f32:100000x7 x=f32:7"),
    (
        "y = A.t() * x; i = col_argmax(A); s = max(y)",
        "A=f32:5001x1024 x=f32:5001",
    ),
    ("y = A.t() * sigmoid(A * x)", "A=f32:8191x8193 x=f32:8193"),
    (
        "q = A * p; s = A.t() * r",
        "A=i64:3000x4096 p=i64:4096 r=i64:3000",
    ),
    (
        "let E = exp(Z - as_cols(row_max(Z))); P = E ./ as_cols(row_sum(E))",
        "Z=bf16:4096x1000",
    ),
    ("C = A + B.t()", "A=f16:1024x2048 B=f16:2048x1024"),
    (
        "col_argmax(A .* B.t() + C)",
        "A=bf16:1000x2000 B=bf16:2000x1000 C=bf16:1000x2000",
    ),
    (
        "kernel[..;2, 1..] = outer(half, float4)",
        "kernel=f32:64x65 half=f32:32 float4=f32:64",
    ),
];

/// The generic profile for some targets, and one from inside the space for the others.
fn sample(nest: &Nest, target: &Target) -> Profile {
    if *target == Target::cuda(75) || target.is_cpu() {
        return templates::generic(nest, target).unwrap();
    }
    let mut space = templates::space(nest, target);
    space.swap_remove(space.len() / 3)
}

fn for_sources(target: &Target, compile: impl Fn(&str) -> Result<(), vcl_features::Error>) {
    for (text, operands) in PROGRAMS {
        let nest = first_nest(text, operands);
        let source = print(
            &templates::build(&sample(&nest, target), &nest, target).unwrap(),
            target,
        );
        if let Err(error) = compile(&source) {
            panic!("{source}\n{error}");
        }
    }
}

#[test]
fn nvrtc_makes_cubins() {
    let Some(nvrtc) = nvrtc() else { return };
    for sm in [75, 90] {
        for_sources(&Target::cuda(sm), |source| {
            nvrtc
                .compile(source, &format!("sm_{sm}"), &[])
                .map(|compiled| assert!(!compiled.cubin.is_empty()))
        });
    }
}

#[test]
fn a_cpu_needs_no_dialect_with_vectors() {
    let Some(nvrtc) = nvrtc() else { return };
    let target = Target {
        dialect: Dialect::Cuda,
        vector_bytes: 16,
        ..Target::opencl_cpu(4)
    };
    for (text, operands) in [PROGRAMS[1], PROGRAMS[10]] {
        let source = generic_source(text, operands, &target);
        nvrtc.compile(&source, "sm_75", &[]).unwrap();
    }
}

fn generic_source(text: &str, operands: &str, target: &Target) -> String {
    let nest = first_nest(text, operands);
    let profile = templates::generic(&nest, target).unwrap();
    print(&templates::build(&profile, &nest, target).unwrap(), target)
}

/// Under NVRTC's default options, as users compile emitted source. The assembler may fuse any
/// `add`, `sub` or `mul` that does not name its rounding.
#[test]
fn cuda_fuses_only_the_products_that_a_sum_alone_uses() {
    let Some(nvrtc) = nvrtc() else { return };
    let programs = [
        ("z = x .* x - y .* y", false),
        ("z = x .* y; s = sum(z)", false),
        ("s = dot(x, y)", true),
        ("s = sum(pow(x - y, 2))", true),
    ];
    for elem in ["f32", "f64"] {
        for (text, fuses) in programs {
            let operands = format!("x={elem}:4099 y={elem}:4099");
            let source = generic_source(text, &operands, &Target::cuda(90));
            let ptx = nvrtc.compile(&source, "sm_90", &[]).unwrap().ptx;
            assert_eq!(ptx.contains("fma.rn."), fuses, "{source}");
            for op in ["add", "sub", "mul"] {
                assert!(!ptx.contains(&format!("{op}.{elem}")), "{op} in {source}");
            }
        }
    }
}

#[test]
fn a_grid_of_one_wave_gets_the_registers_of_its_occupancy() {
    let Some(nvrtc) = nvrtc() else { return };
    let (text, target) = ("q = A * p; s = A.t() * r", Target::cuda(90));
    let nest = first_nest(text, "A=f32:8191x8193 p=f32:8193 r=f32:8191");
    // A lane needs an operand and a sum for each of its columns, and a cell for each row of those.
    for (settings, bounds, registers) in [
        (
            "lanes=512,unroll=17,split=0,rows=2,groups=1",
            "(512, 1)",
            68..=128,
        ),
        (
            "lanes=256,unroll=4,split=1,rows=4,groups=4",
            "(256, 4)",
            24..=64,
        ),
        // Two such groups on a unit have too few.
        (
            "lanes=512,unroll=17,split=0,rows=2,groups=2",
            "(512)",
            1..=128,
        ),
    ] {
        let tile = "template=resident,width=1,row_lanes=1,ragged=1";
        let settings: Settings = format!("{tile},{settings}").parse().unwrap();
        let profile = templates::resolve(&settings, &nest, &target).unwrap();
        let source = print(
            &templates::build(&profile, &nest, &target).unwrap(),
            &target,
        );
        assert!(
            source.contains(&format!("__launch_bounds__{bounds}\nvoid resident")),
            "{source}"
        );
        let kernels = nvrtc.compile(&source, "sm_90", &[]).unwrap().resources();
        let main = kernels.iter().find(|it| it.symbol == "resident").unwrap();
        assert!(registers.contains(&main.registers), "{profile}: {main:?}");
        assert_eq!(main.spill_store_bytes, 0, "{profile}");
    }
}

#[test]
fn clang_compiles_opencl() {
    for target in [Target::opencl_gpu(), Target::opencl_cpu(4)] {
        for_sources(&target, |source| {
            Module::from_source(source, Language::OpenCl, &Options::default()).map(drop)
        });
    }
}

#[test]
fn every_profile_of_a_space_fits_a_small_device_and_builds() {
    let small = Target {
        max_group_size: 64,
        shared_bytes: 4096,
        ..Target::opencl_gpu()
    };
    for (text, operands) in PROGRAMS {
        let nest = first_nest(text, operands);
        for profile in templates::space(&nest, &small).iter().step_by(5) {
            let routine = templates::build(profile, &nest, &small).unwrap();
            assert!(
                routine.kernels.iter().all(|kernel| kernel.group_size <= 64),
                "{text}: {profile}"
            );
        }
    }
}

#[test]
fn a_gpu_with_any_group_size_has_a_generic_profile() {
    for (text, operands) in PROGRAMS {
        let nest = first_nest(text, operands);
        for max_group_size in [1, 16, 24, 192] {
            let target = Target {
                max_group_size,
                ..Target::opencl_gpu()
            };
            let profile = templates::generic(&nest, &target).unwrap();
            for kernel in templates::build(&profile, &nest, &target).unwrap().kernels {
                assert!(kernel.group_size as usize <= max_group_size, "{profile}");
            }
        }
    }
}

#[test]
fn every_profile_of_a_space_reads_back_from_its_text() {
    let long = ("y = 2 * x", "x=f32:1000000000");
    for (text, operands) in PROGRAMS.into_iter().chain([long]) {
        let nest = first_nest(text, operands);
        for target in [Target::cuda(90), Target::opencl_cpu(2)] {
            for profile in templates::space(&nest, &target) {
                let settings: Settings = profile.to_string().parse().unwrap();
                assert_eq!(templates::resolve(&settings, &nest, &target), Ok(profile));
            }
        }
    }
}
