//! What is compiled again, and what is not.

use std::fs;
use std::sync::Arc;

use vcl::{Device, Matrix, Tuning, Vector, vcl};

use crate::support::{Spans, alone, compiling, devices};

#[test]
fn a_call_site_tells_aliased_operands_from_distinct_ones() -> vcl::Result<()> {
    for device in devices() {
        let start = |_| Vector::from_slice(device, &[1.0f32, 2.0, 3.0, 4.0]).unwrap();
        for (to, from) in [(0, 1), (0, 0), (1, 0), (1, 1)] {
            let mut v = [(), ()].map(start);
            vcl!({ v[to] }[1..] = { v[from] }[..3])?;
            assert_eq!(v[to].to_vec()?, [1.0, 1.0, 2.0, 3.0]);
            assert_eq!(v[1 - to].to_vec()?, [1.0, 2.0, 3.0, 4.0]);
        }
    }
    Ok(())
}

#[test]
fn new_numbers_and_near_sizes_compile_nothing() {
    alone(|| {
        let compiled = Spans::install("compile");
        for device in compiling() {
            for len in 40..64 {
                let (mut x, a) = (Vector::full(device, len, 1.0f32).unwrap(), len as f32);
                vcl!(x = a * x).unwrap();
                assert_eq!(x.to_vec().unwrap(), vec![a; len]);
            }
            assert_eq!(compiled.take(), 1);
        }
    });
}

#[test]
fn rank_one_updates_compile_no_kernel_for_each_column() {
    alone(|| {
        let compiled = Spans::install("compile");
        for device in compiling() {
            let mut A = Matrix::full(device, 128, 128, 0.0f32).unwrap();
            let (u, steps) = (Vector::full(device, 128, 1.0f32).unwrap(), 60);
            for k in 0..steps {
                vcl!(A[k + 1.., k + 1..] += outer(u[k + 1..], u[k + 1..])).unwrap();
            }
            let expected: Vec<_> = (0..128).map(|j| steps.min(j) as f32).collect();
            assert_eq!(A.row(127).unwrap().to_vec().unwrap(), expected);
            let count = compiled.take();
            assert!((1..=4).contains(&count), "{count} kernels");
        }
    });
}

/// The kernels of a program's first step.
fn module(program: &vcl::Program) -> Arc<vcl_runtime::Module> {
    let first = |decision: &vcl_tuner::Decision| decision.nests().next()?.1?.module.clone();
    vcl::internal::with_decision(program, first)
        .unwrap()
        .unwrap()
}

/// The weights of a softmax of equal scores are equal, so the step gives the mean of `0..n`.
#[test]
fn a_decoding_step_whose_length_grows_compiles_at_most_six_binaries() {
    alone(|| {
        let (compiled, cache) = (Spans::install("compile"), tempfile::tempdir().unwrap());
        for device in compiling() {
            vcl::set_cache_dir(cache.path());
            let (len, dim) = (300, 64);
            let K = Matrix::full(device, len, dim, 0.5f32).unwrap();
            let V = Matrix::from_fn(device, len, dim, |i, _| i as f32).unwrap();
            let q = Vector::full(device, dim, 0.25f32).unwrap();
            for tuning in [Tuning::Predict, Tuning::Off] {
                device.set_tuning(tuning);
                compiled.take();
                for n in 1..=len {
                    let s = vcl!(K[..n, ..] * q).unwrap();
                    let p = vcl!(let e = exp(s - max(s)); e / sum(e)).unwrap();
                    let mean = (n - 1) as f32 / 2.0;
                    for got in vcl!(V[..n, ..].t() * p).unwrap().to_vec().unwrap() {
                        assert!((got - mean).abs() <= 1e-5 * mean, "{got} at {n}");
                    }
                }
                let count = compiled.take();
                assert!((1..=6).contains(&count), "{count} binaries");
            }
        }
    });
}

/// Runs a statement under new settings, and says whether its binary came from the disk.
fn came_from_disk(device: &Device, recompile: bool) -> bool {
    device.allow_tf32(false);
    let mut x = Vector::from_slice(device, &[1.0f32]).unwrap();
    let program = vcl::program!(x = 2.0 * x).unwrap();
    if recompile {
        program.recompile().unwrap();
    }
    program.run().unwrap();
    assert_eq!(x.to_vec().unwrap(), [2.0]);
    module(&program).cached()
}

#[test]
fn binaries_are_kept_until_they_are_damaged_or_dropped() {
    alone(|| {
        for device in compiling() {
            let cache = tempfile::tempdir().unwrap();
            vcl::set_cache_dir(cache.path());
            assert!(!came_from_disk(device, false));
            assert!(came_from_disk(device, false));
            assert!(!came_from_disk(device, true));

            let mut files = cache.path().join("binaries").read_dir().unwrap();
            let file = files.next().unwrap().unwrap().path();
            let bytes = fs::read(&file).unwrap();
            fs::write(&file, &bytes[..bytes.len() / 2]).unwrap();
            assert!(!came_from_disk(device, false));
            assert!(came_from_disk(device, false));

            vcl::set_cache_dir(file.join("below a file"));
            assert!(!came_from_disk(device, false));
        }
    });
}

#[test]
fn a_changed_source_is_compiled_again_and_a_changed_heading_is_not() {
    alone(|| {
        for device in compiling() {
            let cache = tempfile::tempdir().unwrap();
            vcl::set_cache_dir(cache.path());
            let x = Vector::from_slice(device, &[1.0f32]).unwrap();
            let module = module(&vcl::program!(2.0 * x).unwrap());
            let source = module.source();
            let cached = |source: String| {
                // SAFETY: the source is a generated one, and the routine lists no kernel.
                let module =
                    unsafe { device.runtime().compile_source(&Default::default(), source) };
                module.unwrap().cached()
            };
            assert!(cached(format!("// another statement\n{source}")));
            assert!(!cached(format!("{source}\n#define CHANGED")));
        }
    });
}
