//! Substitution, with a few right sides next to each other in shared memory.

use super::columns::Columns;
use super::factor::Eliminated;
use super::{Serial, TRIANGLE};
use crate::Binary;
use crate::kernel::ir::{Ptr, Val};
use crate::templates::panel::each;
use crate::templates::panel::member::Member;

/// Solves in place for rows of `sides` elements, taken `width` at a time.
fn substitute<'k>(
    member: &Member<'k>,
    unknowns: Ptr<'k>,
    [sides, width]: [usize; 2],
    matrix: impl Fn(Val<'k>, Val<'k>) -> Val<'k>,
) {
    let (k, rows) = (member.k, member.rows);
    let places = |row: Val<'k>| {
        (0..sides)
            .step_by(width)
            .map(move |side| unknowns.at(row * sides + side))
    };
    for triangle in member.job.method().triangles() {
        each("step", k.int(0)..rows, |step| {
            let row = if triangle.lower {
                step
            } else {
                rows - 1 - step
            };
            let rests: Vec<_> = places(row)
                .map(|place| k.var("rest", place.load(width)))
                .collect();
            each(
                "col",
                if triangle.lower {
                    k.int(0)..row
                } else {
                    row + 1..rows
                },
                |col| {
                    let factor = -matrix(row, col);
                    for (rest, known) in rests.iter().zip(places(col)) {
                        rest.set(known.load(width).mul_add(factor, rest.get()));
                    }
                },
            );
            for (rest, place) in rests.iter().zip(places(row)) {
                place.store(if triangle.unit {
                    rest.get()
                } else {
                    rest.get().binary(Binary::Div, matrix(row, row))
                });
            }
        });
    }
}

/// Solves for one right side after another, with the factors of a small matrix.
pub(super) fn each_side<'k>(factors: &Columns<'_, 'k>, eliminated: Eliminated<'k>) {
    let (member, k) = (factors.member, factors.member.k);
    let (unknowns, rows) = (
        k.shared("unknowns", member.elem, TRIANGLE),
        k.int(0)..member.rows,
    );
    each("side", k.int(0)..member.sides(), |side| {
        each("row", rows.clone(), |row| {
            unknowns
                .at(row)
                .store(member.right(eliminated.order.at(row).load(1), side, 1))
        });
        substitute(member, unknowns, [1, 1], |row, col| factors.get(row, col));
        each("row", rows.clone(), |row| {
            member.write_solution([row, side], k.always(), unknowns.at(row).load(1))
        });
    });
}

/// Solves for this group's right sides, and reads the triangle where it lies.
pub(super) fn in_strip<'k>(member: &Member<'k>, profile: Serial) {
    let (k, sides, width) = (member.k, profile.sides, profile.width.min(profile.sides));
    let (unknowns, first) = (
        k.shared("unknowns", member.elem, TRIANGLE * sides),
        member.part * sides,
    );
    let for_places = |body: &dyn Fn(Ptr<'k>, [Val<'k>; 2], usize)| {
        each("row", k.int(0)..member.rows, |row| {
            let visit = |side: Val<'k>, width| {
                body(unknowns.at(row * sides + side), [row, first + side], width)
            };
            let whole = || {
                (0..sides)
                    .step_by(width)
                    .for_each(|side| visit(k.int(side), width))
            };
            k.branch((first + sides).le(member.sides()), whole, || {
                each("side", k.int(0)..k.int(sides), |side| visit(side, 1))
            });
        });
    };
    for_places(&|place, [row, side], width| {
        place.store(member.right(row, side.at_most(member.sides() - width), width))
    });
    substitute(member, unknowns, [sides, width], |row, col| {
        member.matrix(row, col, 1)
    });
    for_places(&|place, [row, side], width| {
        member.write_solution([row, side], side.lt(member.sides()), place.load(width))
    });
}
