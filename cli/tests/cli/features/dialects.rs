//! Executes the CUDA dialect's portable templates without a GPU, and holds them to OpenCL's results.
//!
//! Inputs are small whole numbers, so sums are exact in any order and the bytes must be equal.
//! Every access is checked against its buffer's exact size and for the alignment that a GPU needs.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use vcl_features::dynamic::{Program, Settings};
use vcl_generator::bind::{self, Described, Operand};
use vcl_generator::plan::Fusion;
use vcl_generator::plan::nest::{Axis, Body};
use vcl_generator::{Elem, Nest, Number, Profile, Shape, Storage, Target, View, templates};
use vcl_syntax::Origin;
use vcl_tuner::dynamic::{HostBuffers, add_tier, compile};
use vcl_tuner::{Candidate, Compiled, Tier};

/// What scratch and outputs hold at first: NaN, in every floating-point type.
const BLANK: u8 = 0xff;

/// Statements that make one group, with the sizes `m`, `n` and `k` of the operands
/// `a`, `x: n`, `v: m`, `A: m x n`, `T: n x m` and `B: n x k`. `K` is planned as `A` is, and
/// then read as column-major, so that it crosses the other matrices of its nest.
const CASES: [(&str, Elem, [usize; 3]); 16] = [
    ("s = a * a - 1", Elem::F64, [1, 1, 1]),
    ("y = a * x + max(x, 1)", Elem::F32, [1, 1003, 1]),
    ("y = x * a; z = (x / 3) as f32", Elem::I32, [1, 520, 1]),
    ("s = sum(x .* x); t = min(x)", Elem::F64, [1, 9001, 1]),
    ("i = argmax(x)", Elem::F32, [1, 2500, 1]),
    ("y = A * x + v", Elem::F32, [37, 260, 1]),
    ("y = A * x", Elem::F16, [9, 72, 1]),
    ("y = A.t() * v", Elem::F32, [130, 67, 1]),
    ("y = A * x; z = A.t() * v", Elem::F64, [41, 96, 1]),
    ("C = A + T.t()", Elem::F32, [45, 68, 1]),
    ("y = row_sum(A .* K); s = sum(K)", Elem::F16, [72, 136, 1]),
    (
        "K += A + as_rows(x); i = col_argmax(K)",
        Elem::F32,
        [70, 45, 1],
    ),
    ("C = A - as_cols(row_max(A))", Elem::F32, [11, 300, 1]),
    ("C = A - as_cols(row_sum(A))", Elem::Bf16, [7, 64, 1]),
    ("C = a * (A * B)", Elem::F32, [36, 24, 44]),
    ("C = T.t() * B", Elem::F64, [19, 13, 21]),
];

/// Statements bound to operands that are filled in.
struct Call {
    program: vcl_generator::Program,
    memory: HostBuffers,
    storages: Vec<Storage>,
}

impl Call {
    fn new(text: &str, elem: Elem, [m, n, k]: [usize; 3]) -> Self {
        let tree = vcl_syntax::parse(text, Origin::Text).unwrap();
        let shapes = BTreeMap::from([
            ("a", Shape::Scalar),
            ("x", Shape::Vector(n)),
            ("v", Shape::Vector(m)),
            ("A", Shape::Matrix(m, n)),
            ("K", Shape::Matrix(m, n)),
            ("T", Shape::Matrix(n, m)),
            ("B", Shape::Matrix(n, k)),
        ]);
        let given = |name: &str| {
            shapes
                .get(name)
                .map_or(Described::Missing, |shape| Described::Typed(elem, *shape))
        };
        let described: Vec<_> = tree
            .operands
            .iter()
            .map(|operand| given(&operand.name))
            .collect();
        let (mut memory, mut storages, mut operands) =
            (HostBuffers::default(), Vec::new(), Vec::new());
        for (index, (elem, shape, _)) in bind::infer(&tree, &described, &[])
            .unwrap()
            .into_iter()
            .enumerate()
        {
            let storage = Storage::Operand(index);
            memory.insert(
                storage,
                match described[index] {
                    Described::Missing => vec![BLANK; shape.count() * elem.bytes()],
                    _ => noise(elem, shape.count(), index),
                },
            );
            storages.push(storage);
            operands.push(Operand::View(View::dense(storage, elem, shape)));
        }
        Self {
            program: bind::bind(&tree, &operands, &[], &[]).unwrap(),
            memory,
            storages,
        }
    }

    fn nest(&self, target: &Target) -> Nest {
        let mut steps = vcl_generator::plan(&self.program, target, Fusion::Resident).steps;
        assert_eq!(steps.len(), 1);
        let mut nest = steps.remove(0).nest;
        if let Some(array) = nest.arrays.iter().position(|it| &*it.name == "K") {
            nest.arrays[array].strides = [1, nest.rows];
            let mut body = Body::clone(&nest.body);
            body.arrays[array].unit = Some(Axis::Row);
            nest.body = body.validate().unwrap();
        }
        nest
    }

    /// Every operand's bytes afterwards.
    fn run(&self, profile: &Profile, target: &Target) -> Result<Vec<Vec<u8>>, vcl_features::Error> {
        let (nest, mut memory) = (self.nest(target), self.memory.clone());
        let routine = templates::build(profile, &nest, target).unwrap();
        let program = compile(&routine, target, &Program::options())?;
        for (_, launch) in memory.launches(&routine, &nest, BLANK) {
            memory.run(&program, &launch, &Settings::default())?;
        }
        Ok(self
            .storages
            .iter()
            .map(|storage| memory.bytes(*storage).to_vec())
            .collect())
    }
}

/// Odd numbers from -7 to 7, so that no result is a zero of either sign by multiplication.
fn noise(elem: Elem, len: usize, seed: usize) -> Vec<u8> {
    let element = |index: usize| {
        let whole = ((index + 31 * seed + 1).wrapping_mul(0x9e37_79b9) >> 20) as i32 % 8 * 2 - 7;
        let bits = match elem {
            Elem::F16 => half::f16::from_f32(whole as f32).to_bits().into(),
            Elem::Bf16 => half::bf16::from_f32(whole as f32).to_bits().into(),
            _ => Number::from_i128(elem, whole.into()).bits,
        };
        bits.to_le_bytes().into_iter().take(elem.bytes())
    };
    (0..len).flat_map(element).collect()
}

/// Runs up to `count` profiles of each template on each case, spread over its space.
fn compare(count: usize) {
    // Shuffles, but no architecture and so no inline PTX.
    let (cuda, opencl) = (Target::cuda(0), Target::opencl_gpu());
    let mut seen = BTreeSet::new();
    for (text, elem, sizes) in CASES {
        let call = Call::new(text, elem, sizes);
        let generic = templates::generic(&call.nest(&opencl), &opencl).unwrap();
        let expected = call.run(&generic, &opencl).unwrap();
        let mut spaces = BTreeMap::<_, Vec<_>>::new();
        for profile in templates::space(&call.nest(&cuda), &cuda) {
            spaces.entry(profile.template).or_default().push(profile);
        }
        seen.extend(spaces.keys().copied());
        let drawn = spaces
            .values()
            .flat_map(|space| space.iter().step_by(space.len().div_ceil(count)));
        let check = |profile: &Profile| match call.run(profile, &cuda) {
            Ok(found) => (found != expected).then(|| format!("{profile}: the results differ")),
            Err(error) => Some(format!("{profile}: {error}")),
        };
        let failures: Vec<_> = Vec::from_iter(drawn)
            .into_par_iter()
            .filter_map(check)
            .collect();
        assert!(failures.is_empty(), "{text} in {elem}: {failures:#?}");
    }
    let portable = [
        "crossing",
        "resident",
        "scalar",
        "simt",
        "stream",
        "transpose",
    ];
    assert!(
        portable.iter().all(|template| seen.contains(template)),
        "{seen:?}"
    );
}

#[test]
fn cuda_templates_give_the_results_of_opencl() {
    compare(2);
}

#[test]
#[ignore = "takes minutes"]
fn many_cuda_profiles_give_the_results_of_opencl() {
    compare(24);
}

#[test]
fn one_sampled_group_gives_a_candidate_its_dynamic_tier() {
    let target = Target::opencl_cpu(4);
    let nest = Call::new("y = x + x", Elem::F32, [1, 1 << 16, 1]).nest(&target);
    let profile = templates::generic(&nest, &target).unwrap();
    let compiled = Compiled {
        statics: Some(Tier::default()),
        resources: None,
    };
    let mut candidate = Candidate {
        profile: profile.to_string().parse().unwrap(),
        derived: Default::default(),
        compiled: Some(compiled.into()),
        outcome: None,
    };
    assert!(add_tier(&mut candidate, &nest, &target));
    let tier = candidate.compiled.unwrap().statics.clone().unwrap();
    let feature = |name: &str| tier.features.get(&format!("dynamic.{name}")).unwrap();
    // Each element is read once and written once, in whole vectors.
    assert_eq!(
        [feature("rereads"), feature("unique_read_write_ratio")],
        [1.0; 2]
    );
    assert_eq!(
        feature("per_byte.total_reads") * 8.0 * feature("max_SIMD_width"),
        1.0
    );
}
