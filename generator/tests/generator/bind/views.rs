//! The elements that views select, and `swap`.

use std::collections::HashSet;

use fastrand::Rng;

use super::{bound, try_bind};

/// The offsets of a target's elements, row by row.
fn offsets(place: &str) -> Vec<usize> {
    let view = bound(&format!("{place} = 0")).targets().next().unwrap();
    let [rows, cols] = view.shape.as_matrix();
    let offset = |i, j| view.offset + i * view.strides[0] + j * view.strides[1];
    (0..rows * cols)
        .map(|n| offset(n / cols, n % cols))
        .collect()
}

#[test]
fn views_select_their_elements() {
    let cases: &[(&str, &[usize])] = &[
        ("long[k]", &[2]),
        ("long[1..;3]", &[1, 4, 7]),
        ("long[k..=2 * k;2]", &[2, 4]),
        ("long[8..]", &[]),
        ("long[1..;18446744073709551615]", &[1]),
        ("long[1..][..;2][1..3]", &[3, 5]),
        ("Wide[1.., k]", &[10, 18]),
        ("Wide[..2, 6..].t()", &[6, 14, 7, 15]),
        ("diag(Wide)", &[0, 9, 18]),
        ("diag(Wide, 6)", &[6, 15]),
        ("diag(Wide, -1)", &[8, 17]),
        ("diag(Wide, -3)", &[]),
    ];
    for (place, expected) in cases {
        assert_eq!(offsets(place), *expected, "{place}");
    }
}

/// A view of `Big` with these extents, where `None` is a single index.
fn random_view(rng: &mut Rng, mut extents: [Option<usize>; 2]) -> String {
    let transposed = rng.bool();
    if let ([Some(len), None], true) = (extents, rng.u8(..4) == 0) {
        let (offset, step) = (rng.i32(-3..4), rng.usize(1..3));
        return format!("diag(Big, {offset})[..{len} * {step};{step}]");
    }
    if transposed {
        extents.reverse();
    }
    let [rows, cols] = extents.map(|extent| {
        let start = rng.usize(..8);
        extent.map_or(start.to_string(), |len| {
            let step = rng.usize(1..=(580 / len).min(6));
            format!("{start}..{};{step}", start + len * step)
        })
    });
    let suffix = if transposed && !extents.contains(&None) {
        ".t()"
    } else {
        ""
    };
    format!("Big[{rows}, {cols}]{suffix}")
}

#[test]
fn swap_refuses_exactly_the_views_that_partly_overlap() {
    let mut rng = Rng::with_seed(1);
    let mut outcomes = [0; 3];
    for case in 0..2000 {
        let extents = match case % 250 {
            0 => [Some(260), Some(270)],
            _ => [Some(rng.usize(1..6)), rng.bool().then(|| rng.usize(1..6))],
        };
        let (a, b) = (
            random_view(&mut rng, extents),
            random_view(&mut rng, extents),
        );
        let (first, second) = (offsets(&a), offsets(&b));
        let elements: HashSet<_> = first.iter().collect();
        let (outcome, statements) = match second.iter().any(|offset| elements.contains(offset)) {
            true if first == second => (0, Some(0)),
            true => (1, None),
            false => (2, Some(3)),
        };
        let program = try_bind(&format!("swap({a}, {b})")).ok();
        assert_eq!(program.map(|p| p.statements.len()), statements, "{a}, {b}");
        outcomes[outcome] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
}
