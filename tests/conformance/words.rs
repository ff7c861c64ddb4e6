//! The small words, and the operators on integers.

use vcl::{Vector, vcl};
use vcl_generator::Elem;

use crate::agree::{agree, agree_on};
use crate::case::Case;
use crate::devices::each;
use crate::plain::Cell;

#[test]
fn small_words_agree_with_the_plain_evaluator() {
    agree_on(
        "A:19x37 S:9x9 x:37",
        &[
            (
                Elem::I32,
                "(lower(A), upper(A), unit_lower(A), unit_upper(A), trace(A), dot(A, A + 1), (S + eye(9)) * S)",
            ),
            (
                Elem::F32,
                "(var(x), softmax(x), logsumexp(x), row_var(A), row_softmax(A), row_logsumexp(A), row_norm_2(A))",
            ),
            (
                Elem::F64,
                "(col_var(A), col_norm_2(A), is_finite(x), eye(2), (x > 0) ^ (x < 1))",
            ),
        ],
    );
}

/// A row whose first tiles are all masked, one that is masked throughout, and one with no mask.
#[test]
fn masked_scores_give_what_the_unfused_statements_do() {
    const COLS: usize = 3000;
    let masked = |at: usize| match (at / COLS, at % COLS) {
        (0, ..2900) | (1, _) => Cell::real(f64::NEG_INFINITY),
        (_, col) => Cell::real((col % 7) as f64),
    };
    let case =
        Case::new("(row_softmax(A), row_logsumexp(A))", Elem::F32, "A:3x3000").with("A", masked);
    agree([case]);
}

#[test]
fn special_values_stay_where_they_belong() {
    each(|device| {
        let x = Vector::from_slice(device, &[1e30f32, f32::INFINITY, f32::NAN, 1e30])?;
        let (finite, kept, large) =
            vcl!((is_finite(x), upper(reshape(x, 2, 2)), logsumexp(x[..1])))?;
        assert_eq!(finite.to_vec()?, [true, false, false, true]);
        assert_eq!(kept.to_vec()?, [1e30, f32::INFINITY, 0.0, 1e30]);
        assert_eq!(large.get()?, 1e30);
        let far = Vector::from_slice(device, &[1e7f32 + 1.0, 1e7 - 1.0])?;
        assert_eq!(vcl!(var(far))?.get()?, 1.0);
        Ok(())
    });
}

#[test]
fn integer_operators_have_rusts_precedence_and_signs() {
    each(|device| {
        let values = [-7, 7, i32::MIN];
        let mut i = Vector::from_slice(device, &values)?;
        let (mixed, edges) = vcl!((i % 4 + 1 << 2 & !8 ^ 5 | 64, i % 0 + i % -1 + (i >> 33)))?;
        assert_eq!(
            mixed.to_vec()?,
            values.map(|i| ((i % 4 + 1) << 2) & !8 ^ 5 | 64)
        );
        assert_eq!(edges.to_vec()?, values.map(|i| i >> 1));
        vcl!(i %= 5; i <<= 1; i |= 1)?;
        assert_eq!(i.to_vec()?, [-3, 5, -5]);
        Ok(())
    });
}
