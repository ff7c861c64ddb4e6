//! Loops, variables and `break`.

use vcl::{Matrix, Program, Scalar, Vector, vcl};
use vcl_generator::Elem;

use crate::agree::{agree, check};
use crate::case::Case;
use crate::devices::each;

#[test]
fn loops_agree_with_the_plain_evaluator() {
    each(|device| {
        for text in [
            // A snapshot outlives the loop that overwrites it, and a sum from before is used again.
            "let old = x + 1; let total = sum(y); \
             for k in 0..3 { x = A * x + total; y += old + sum(y) } (old, sum(y))",
            // What a loop with no trips would have computed is computed after it.
            "for k in 2..2 { x = A * y; s = sum(x) } (A * y, sum(x))",
            // A product does nothing after a `break`, and an inner loop nothing after the outer's.
            "let mut n = 0; for i in 0..40 { for j in 0..=5 { if j > i { break } n += x[j] } \
             if i == 2 { break }; A = A * A; } n",
        ] {
            check(
                device,
                &Case::new(text, Elem::I32, "A:33x33 x:33 y:33 s:scalar"),
            );
        }
        Ok(())
    });
}

#[test]
fn a_counter_serves_in_ranges_and_targets() {
    let texts = [
        "for k in 0..4 { A[k+1.., k+1..] -= outer(A[k+1.., k], A[k, k+1..]); x[2 * k..2 * (k + 1)] = k as i32 }",
        // These need no unrolling.
        "for k in 1..5 { x[k] = x[k - 1] + s; A[k, ..] += x; if x[k] > 9 { break } A[.., k] = y }",
        // A `break` leaves all the trips that are left, and a variable may change its size.
        "for k in 1..5 { let mut t = |j in 0..k| y[j] + 1; for j in 0..k { t *= 2; y[j] = sum(t) } \
             if k == 3 { break } for j in 0..2 { s += sum(t) + x[j] } }",
    ];
    agree(texts.map(|text| Case::new(text, Elem::I32, "A:9x9 x:9 y:9 s:scalar")));
}

#[test]
fn elimination_is_one_call() {
    each(|device| {
        let mut a = Matrix::from_row_major(
            device,
            3,
            3,
            &[2.0f32, 1.0, 1.0, 4.0, 3.0, 3.0, 8.0, 7.0, 9.0],
        )?;
        let (original, n) = (a.try_clone()?, a.rows());
        let error = vcl! {
            for k in 0..n {
                a[k + 1.., k] /= a[k, k];
                a[k + 1..original.rows(), k + 1..] -= outer(a[k + 1.., k], a[k, k + 1..k + (n - k)]);
            }
            max(abs(unit_lower(a) * upper(a) - original))
        }?;
        assert_eq!(a.to_vec()?, [2.0, 1.0, 1.0, 2.0, 1.0, 1.0, 4.0, 3.0, 2.0]);
        assert_eq!(error.get()?, 0.0);
        Ok(())
    });
}

#[test]
fn a_power_iteration_stops_when_it_has_converged() {
    each(|device| {
        let a = Matrix::from_row_major(device, 2, 2, &[2.0f32, 1.0, 1.0, 2.0])?;
        let x = Vector::from_slice(device, &[1.0f32, 0.0])?;
        let (mut last, limit, tolerance) =
            (Scalar::new(device, -1i64)?, 1_000_000_000usize, 1e-3f32);
        let value = vcl! {
            let mut v = x;
            for k in 0..limit {
                let w = a * v;
                let next = w / max(w);
                let done = norm_inf(next - v) < tolerance;
                v = next;
                last = k;
                if done { break }
            }
            max(a * v)
        }?;
        // The second element is 1 - 2 / (3^n + 1) after n trips, and moves by 6e-4 in the eighth.
        assert_eq!(last.get()?, 7);
        assert!((value.get()? - 3.0).abs() < 1e-3);
        Ok(())
    });
}

#[test]
fn a_program_with_a_loop_runs_again_from_the_start() {
    each(|device| {
        let mut x = Vector::from_slice(device, &[1, 2])?;
        let program = vcl::program!(for k in 0..9 {
            x += 1;
            if k == 2 {
                break;
            }
            x *= 2
        })?;
        for expected in [[11, 15], [51, 67], [211, 275]] {
            program.run()?;
            assert_eq!(x.to_vec()?, expected);
        }
        Ok(())
    });
}

#[test]
fn mistakes_in_loops_are_found_before_launch() -> vcl::Result<()> {
    let mut x = Vector::<f32>::zeros(&vcl::Device::host(), 2)?;
    for (text, expected) in [
        ("for k in 0.. { x += 1 }", "expected an integer"),
        ("for k in 2..1 { x += 1 }", "the range 2..1 is reversed"),
        (
            "for k in 0..2 { if x > 0 { break } }",
            "`if` takes a scalar mask",
        ),
        (
            "for k in 0..2 { if any(x > 0) { x = 0 } }",
            "expected `break`",
        ),
        ("for k in 0..2 { x + 1 }", "a loop has no value"),
        (
            "for k in 0..2 { k = 1 }",
            "only an operand or a view of one",
        ),
        (
            "for k in 0..2 { let j = k + 1; x[j..] = 1 }",
            "must be known before the program runs",
        ),
        (
            "for k in 0..4 { x[k..] = 1 }",
            "the range 3.. is outside the 2 elements\n  in `x[k..] = 1`",
        ),
        (
            "for k in 0..1000000000000 { x[k % 2..] = 1 }",
            "more than the limit of 250000 terms",
        ),
        (
            "for k in 0..2 { let t = x; } x = t",
            "no operand is given for `t`",
        ),
        ("x = 0; break;", "this `break` is in no loop"),
        ("let v = x; v = x", "write `let mut`"),
        (
            &("for k in 0..2 { ".repeat(9) + &"}".repeat(9)),
            "deeper than the limit of 8",
        ),
    ] {
        let message = Program::parse(text, [("x", (&mut x).into())])
            .unwrap_err()
            .to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
    Ok(())
}

#[test]
fn an_index_that_its_loop_assigns_is_refused_wherever_else_it_stands() {
    for before in ["", "a = x[k];"] {
        let text = format!("{before} for t in 0..3 {{ a += x[k]; k += 1 }}");
        let error = vcl::inspect::Statements::parse(&text)
            .map(drop)
            .unwrap_err();
        assert!(error.to_string().contains("assigned later"), "{error}");
    }
}
