//! The features of generated kernels: one template and profile reads alike in both dialects.

use std::collections::BTreeMap;

use vcl_features::{Counts, Language, Module, Optimization, Options};
use vcl_generator::bind::{self, Described, Operand};
use vcl_generator::plan::Fusion;
use vcl_generator::{Dialect, Elem, Nest, Profile, Shape, Storage, Target, View, print, templates};
use vcl_syntax::Origin;

/// The counts that both dialects must agree on.
/// The numbers of accesses may differ, because neighbours are joined only in CUDA.
const COMPARED: [&str; 6] = [
    "global_load_bytes",
    "global_store_bytes",
    "local_load_bytes",
    "local_store_bytes",
    "barriers",
    "atomics",
];

/// The first group of `text`. Of its operands, `a` is a scalar, `x` is a vector, and `A` and `B`
/// are square matrices. The rest are created.
fn nest(text: &str, elem: Elem, target: &Target) -> Nest {
    const SIDE: usize = 2048;
    let tree = vcl_syntax::parse(text, Origin::Text).unwrap();
    let describe = |name: &str| match name {
        "a" => Described::Typed(elem, Shape::Scalar),
        "x" => Described::Typed(elem, Shape::Vector(SIDE)),
        "A" | "B" => Described::Typed(elem, Shape::Matrix(SIDE, SIDE)),
        _ => Described::Missing,
    };
    let described: Vec<_> = tree
        .operands
        .iter()
        .map(|operand| describe(&operand.name))
        .collect();
    let typed = bind::infer(&tree, &described, &[])
        .unwrap()
        .into_iter()
        .zip(0..);
    let operands: Vec<_> = typed
        .map(|((elem, shape, _), at)| Operand::View(View::dense(Storage::Operand(at), elem, shape)))
        .collect();
    let program = bind::bind(&tree, &operands, &[], &[]).unwrap();
    vcl_generator::plan(&program, target, Fusion::Resident)
        .steps
        .remove(0)
        .nest
}

/// The first profile of each template that serves `nest`.
fn one_per_template(nest: &Nest, target: &Target) -> impl Iterator<Item = Profile> {
    let profiles = templates::space(nest, target).into_iter().rev();
    profiles
        .map(|profile| (profile.template, profile))
        .collect::<BTreeMap<_, _>>()
        .into_values()
}

fn module(profile: &Profile, nest: &Nest, target: &Target, level: Optimization) -> Module {
    let source = print(&templates::build(profile, nest, target).unwrap(), target);
    let mut options = Options::default();
    (options.unroll, options.optimization) = (false, level);
    let language = if target.dialect == Dialect::Cuda {
        Language::Cuda
    } else {
        Language::OpenCl
    };
    Module::from_source(&source, language, &options)
        .unwrap_or_else(|error| panic!("{source}\n{error}"))
}

fn compared(counts: Counts) -> [(&'static str, u64); 6] {
    assert_eq!(
        counts
            .get("generic_loads")
            .max(counts.get("generic_stores")),
        Some(0)
    );
    COMPARED.map(|name| (name, counts.get(name).unwrap()))
}

#[test]
fn portable_templates_count_alike_in_opencl_and_cuda() {
    let opencl = Target::opencl_gpu();
    // The same capabilities, so no shuffles and no inline PTX.
    let cuda = Target {
        dialect: Dialect::Cuda,
        ..opencl.clone()
    };
    let mut seen = std::collections::BTreeSet::new();
    for text in [
        "s = a * a",
        "y = a * x + 1",
        "s = sum(A)",
        "y = A * x",
        "y = A.t() * x",
        "C = A + B.t()",
        "y = row_sum(A .* B.t())",
        "C = A ./ as_cols(row_sum(A))",
        "C = A * B",
    ] {
        let nest = nest(text, Elem::F32, &opencl);
        for profile in one_per_template(&nest, &opencl) {
            let [in_opencl, in_cuda] = [&opencl, &cuda].map(|target| {
                // The optimiser unrolls loops and merges loads differently for the two targets.
                let kernels = module(&profile, &nest, target, Optimization::O0).kernels;
                Vec::from_iter(kernels.iter().map(|kernel| compared(kernel.counts())))
            });
            assert_eq!(in_opencl, in_cuda, "{text} with {profile}");
            assert!(!in_opencl.is_empty());
            seen.insert(profile.template);
        }
    }
    assert_eq!(
        Vec::from_iter(seen),
        [
            "crossing",
            "resident",
            "scalar",
            "simt",
            "stream",
            "transpose"
        ]
    );
}

#[test]
fn the_prelude_compiles_what_is_generated_for_real_gpus() {
    let target = Target::cuda(90);
    for (text, elem) in [
        ("y = tanh(x) + pow(x, a); k = x as i32", Elem::F64),
        ("y = A * x; i = argmax(y)", Elem::F32),
        (
            "let E = exp(A - as_cols(row_max(A))); P = E ./ as_cols(row_sum(E))",
            Elem::Bf16,
        ),
        ("C = A * B", Elem::F16),
    ] {
        let nest = nest(text, elem, &target);
        for profile in one_per_template(&nest, &target) {
            // Once the prelude's functions are inlined, only unknown ones are still called.
            let kernels = module(&profile, &nest, &target, Optimization::O3).kernels;
            let total = |name| -> u64 {
                kernels
                    .iter()
                    .map(|kernel| kernel.counts().get(name).unwrap())
                    .sum()
            };
            assert!(
                total("flops") + total("matrix_flops") > 0,
                "{text} with {profile}"
            );
            assert_eq!(
                total("calls"),
                0,
                "{text} with {profile} calls an unknown function"
            );
        }
    }
}
