//! The kinds of fault that users of other libraries have met.

use std::collections::BTreeMap;

use vcl::{Device, Dialect, Error, Matrix, Operand, Program, Vector, program, vcl};
use vcl_generator::{Elem, Family, Profile, templates};

use crate::case::Case;
use crate::devices::{compiles, each, setting};
use crate::plain::Cell;
use crate::runner::Runner;

/// The generic profile, and drawn ones from each region that the device can run.
fn runners(device: &Device) -> impl Iterator<Item = Runner> {
    let count = setting("VCL_TEST_PROFILES").unwrap_or(1) * u64::from(compiles(device));
    let drawn = (1..=count).map(|seed| Runner::drawn(device, seed));
    std::iter::once(Runner::generic(device)).chain(drawn)
}

#[test]
fn a_target_may_be_an_operand() {
    each(|device| {
        let a = Matrix::from_row_major(device, 2, 2, &[1.0f32, 2.0, 3.0, 4.0])?;
        let mut x = Vector::full(device, 2, 1.0)?;
        vcl!(x = a * x)?;
        assert_eq!(x.to_vec()?, [3.0, 7.0]);

        // A rotation by one place, large enough for groups to race.
        let n = 1024;
        let mut a = Matrix::from_fn(device, n, n, |i, j| f32::from(j == (i + 1) % n))?;
        let mut x = Vector::from_fn(device, n, |i| i as f32)?;
        vcl! { x = a * x; a = a.t() }?;
        assert!(
            x.to_vec()?
                .into_iter()
                .eq((0..n).map(|i| ((i + 1) % n) as f32))
        );
        let transposed = (0..n * n).map(|at| f32::from(at / n == (at % n + 1) % n));
        assert!(a.to_row_major()?.into_iter().eq(transposed));
        Ok(())
    });
}

#[test]
fn overlapping_views_are_read_whole_first() {
    each(|device| {
        for n in [4, 1 << 20] {
            let mut x = Vector::from_fn(device, n, |i| i as u32 + 1)?;
            vcl!(x[1..] = x[..n - 1])?;
            assert!(x.to_vec()?.into_iter().eq((0..n as u32).map(|i| i.max(1))));
        }
        let mut x = Vector::full(device, 1 << 20, 2u32)?;
        vcl!(x *= x[0])?;
        assert_eq!(x.to_vec()?, [4].repeat(1 << 20));
        Ok(())
    });
}

#[test]
fn old_output_is_not_read() {
    let case = Case::new("y = A * x", Elem::F32, "y:2 A:2x2 x:2").with("y", |_| Cell::Nan);
    each(|device| {
        runners(device).for_each(|runner| drop(runner.check(&case)));
        Ok(())
    });
}

#[test]
fn an_odd_pitch_is_right_at_every_vector_width() {
    // Whole matrices run as one vector. Only the views have rows that start at odd places.
    let text = "B = A + A; D[.., ..1184] = A[.., ..1184] + A[.., ..1184]";
    let case = Case::new(text, Elem::F32, "A:2x1185 B:2x1185 D:2x1185");
    each(|device| {
        let own = Runner::generic(device);
        own.check(&case);
        for runner in [own.clone(), own.like_a_gpu()]
            .iter()
            .filter(|_| compiles(device))
        {
            let case = Case::new(
                text.split_once("; ").unwrap().1,
                Elem::F32,
                "A:2x1185 D:2x1185",
            );
            let nest = &runner.plan(&case).steps[0].nest;
            let mut by_width = BTreeMap::<_, Profile>::new();
            for profile in templates::space(nest, &runner.target) {
                by_width.entry(profile.get("width")).or_insert(profile);
            }
            assert!(!by_width.is_empty());
            for profile in by_width.values() {
                runner.clone().forced(&profile.to_string()).check(&case);
            }
        }
        Ok(())
    });
}

#[test]
fn views_may_start_anywhere() {
    let text = "C[1.., 1..] = A[1.., 1..] * B[1.., 1..]; y[1..] = A[1.., 1..] * x[1..]";
    let case = Case::new(text, Elem::F32, "C:33x65 A:33x17 B:17x65 y:33 x:17");
    each(|device| {
        runners(device).for_each(|runner| drop(runner.check(&case)));
        Ok(())
    });
}

#[test]
fn ties_and_nans_go_to_the_first_under_every_profile() {
    let text = "(argmax(x), max(y), argmax(y), argmin(y))";
    let listed = |values: [f64; 4]| move |at: usize| Cell::real(values[at]);
    let near = Case::new(text, Elem::F32, "x:4 y:4")
        .with("x", listed([1.0, 5.0, 5.0, 2.0]))
        .with("y", listed([1.0, f64::NAN, 3.0, f64::NAN]));
    let marked = |mark| move |at| Cell::real(if at % 9973 == 9001 { mark } else { 1.0 });
    let apart = Case::new(text, Elem::F32, "x:70001 y:70001")
        .with("x", marked(5.0))
        .with("y", marked(f64::NAN));
    each(|device| {
        for (runner, case, first) in runners(device)
            .map(|runner| (runner, &apart, Cell::Int(9001)))
            .chain([(Runner::generic(device), &near, Cell::Int(1))])
        {
            let values = runner.check(case).values;
            let results: Vec<_> = values[2..].iter().map(|it| it.cells[0]).collect();
            assert_eq!(results, [first, Cell::Nan, first, first]);
        }
        Ok(())
    });
}

#[test]
fn a_negative_number_has_a_square() {
    each(|device| {
        let (x, n) = (
            Vector::full(device, 1, -5.0f32)?,
            Vector::full(device, 1, -5i64)?,
        );
        let (real, integer) = vcl!((pow(x, 2), pow(n, 2)))?;
        assert_eq!((real.to_vec()?, integer.to_vec()?), (vec![25.0], vec![25]));
        Ok(())
    });
}

#[test]
fn single_precision_hides_no_doubles() {
    each(|device| {
        let x = Vector::full(device, 9, 3.0f32)?;
        let program = program!((0.5 * x, mean(x), norm_2(x), sigmoid(x), pow(x, 1.5)))?;
        for dialect in [Dialect::OpenCl, Dialect::Cuda] {
            let source = program.source(dialect)?;
            assert!(
                !source.contains("double") && !source.contains("fp64"),
                "{source}"
            );
        }
        let mut runner = Runner::generic(device);
        runner.target.fp64 = false;
        if compiles(device) {
            let refusal = runner.run(&Case::new("0.5 * x", Elem::F64, "x:9")).err();
            assert!(refusal.unwrap().contains("the device has no f64"));
        }
        Ok(())
    });
}

#[test]
fn a_small_device_is_given_small_groups() {
    let case = Case::new("dot(x, x)", Elem::F32, "x:1000").with("x", |_| Cell::Int(1));
    each(|device| {
        let mut runner = Runner::generic(device).like_a_gpu();
        runner.target.max_group_size = 64;
        assert_eq!(runner.check(&case).values[1].cells, [Cell::real(1000.0)]);
        let nest = &runner.plan(&case).steps[0].nest;
        for profile in templates::space(nest, &runner.target) {
            let kernels = templates::build(&profile, nest, &runner.target)?.kernels;
            assert!(kernels.iter().all(|it| it.group_size <= 64), "{profile}");
        }
        Ok(())
    });
}

#[test]
fn six_hundred_operands_and_deep_nesting_work() {
    each(|device| {
        let names: Vec<_> = (0..600).map(|index| format!("x{index}")).collect();
        let ones = names.iter().map(|_| Vector::full(device, 5, 1.0f32));
        let ones = ones.collect::<vcl::Result<Vec<_>>>()?;
        let deep = format!("{}x0{}", "abs(1 + ".repeat(128), ")".repeat(128));
        for (text, expected) in [(names.join(" + "), 600.0), (deep, 129.0)] {
            let operands = names
                .iter()
                .map(String::as_str)
                .zip(ones.iter().map(Operand::from));
            let result = Program::parse(&text, operands)?.evaluate()?.remove(0);
            assert_eq!(result.into_vector::<f32>()?.to_vec()?, [expected; 5]);
        }
        Ok(())
    });
}

#[test]
fn statements_that_look_alike_keep_their_own_kernels() {
    each(|device| {
        let (d, e) = (
            vcl::Scalar::new(device, 8.0f32)?,
            vcl::Scalar::new(device, 5.0f32)?,
        );
        assert_eq!(vcl!(d * e - e)?.get()?, 35.0);
        assert_eq!(vcl!(d * e - d)?.get()?, 32.0);
        // One call site, whose operands are the same buffer only at times.
        let results = [(&d, &d), (&d, &e), (&e, &e)].map(|(a, b)| vcl!(a * b - b)?.get());
        assert_eq!(results, [Ok(56.0), Ok(35.0), Ok(20.0)]);
        Ok(())
    });
}

#[test]
fn threads_share_a_cold_call_site() {
    each(|device| {
        let start = std::sync::Barrier::new(8);
        let work = |thread: u8| -> vcl::Result<()> {
            let x = Vector::full(device, 70_001, i64::from(thread));
            start.wait();
            let x = x?;
            for _ in 0..4 {
                assert_eq!(vcl!(dot(x, x))?.get()?, 70_001 * i64::from(thread).pow(2));
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (1..=8).map(|it| scope.spawn(move || work(it))).collect();
            threads.into_iter().try_for_each(|it| it.join().unwrap())
        })
    });
}

#[test]
fn a_device_can_be_dropped_and_opened_again() {
    each(|listed| {
        for _ in 0..2 {
            let x = Vector::full(&Device::open(listed.id())?, 3, 2.0f32)?;
            let result = vcl!(x + 1.0)?;
            drop(x);
            assert_eq!(result.to_vec()?, [3.0; 3]);
        }
        Ok(())
    });
}

#[test]
fn operands_may_have_any_name() {
    let names = "kernel half float4 α __global__ int i lane threadIdx NAN get_local_id M_PI rows";
    let text = format!("kernel = 0.5 * {}", names.replace(' ', " + "));
    let operands = names.replace(' ', ":7 ") + ":number";
    each(|device| {
        Runner::generic(device).check(&Case::new(&text, Elem::F32, &operands));
        Ok(())
    });
}

#[test]
fn a_profile_that_is_forced_is_used_or_refused() {
    // No other test has an element-wise matrix statement of this type.
    let (family, elem) = (Family::Matrix, vcl::ElementType::U64);
    each(|device| {
        let (a, x) = (
            Matrix::full(device, 5, 3, 2u64)?,
            Vector::full(device, 3, 1u64)?,
        );
        let unknown = device.force_profile(family, elem, "colour=3");
        assert!(matches!(unknown, Err(Error::Profile(_))));
        if compiles(device) {
            device.force_profile(family, elem, "width=3")?;
            assert!(matches!(vcl!(a + as_rows(x)), Err(Error::Profile(_))));
            device.force_profile(family, elem, "width=1,unroll=2")?;
            let dialect = device.runtime().info().target.dialect;
            assert!(
                program!(a + as_rows(x))?
                    .source(dialect)?
                    .contains("unroll=2")
            );
        }
        assert_eq!(vcl!(a + as_rows(x))?.to_row_major()?, [3; 15]);
        Ok(())
    });
}
