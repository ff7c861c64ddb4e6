//! The factorisations of a matrix in shared memory.

use super::columns::Columns;
use crate::kernel::ir::{Ptr, Val};
use crate::plan::nest::Level;
use crate::program::panel::{Method, SMALL, System};
use crate::templates::panel::each;
use crate::templates::panel::least_squares::Factored;
use crate::templates::panel::powers::Determinant;
use crate::templates::panel::reflect::{Reflection, column_scale};
use crate::{Binary, Elem, Unary};

/// What elimination leaves besides the factors.
pub(super) struct Eliminated<'k> {
    /// The row that each came from.
    pub order: Ptr<'k>,
    determinant: Determinant<'k>,
}

/// The greatest magnitude in a column from a row on, or a NaN.
fn greatest<'k>(matrix: &Columns<'_, 'k>, first: Val<'k>, col: Val<'k>) -> Val<'k> {
    let larger = |a: Val<'k>, b: Val<'k>| a.unary(Unary::Abs).binary(Binary::Max, b);
    matrix.fold(
        first,
        col,
        (matrix, col),
        |element, _, most| larger(element, most),
        larger,
    )
}

/// Exchanges a row with the first from it on whose element of the diagonal's column is greatest. Gives
/// whether that is another.
fn exchange<'k>(matrix: &Columns<'_, 'k>, order: Ptr<'k>, step: Val<'k>) -> Val<'k> {
    let (k, most) = (matrix.member.k, greatest(matrix, step, step));
    let source = k.var("source", matrix.rows - 1);
    k.for_step("row", step..matrix.rows, 1, |row| {
        let size = matrix.get(row, step).unary(Unary::Abs);
        source.set(
            source
                .get()
                .at_most((size.eq(most) | size.ne(size)).select(row, matrix.rows)),
        );
    });
    let swap = |a: Ptr<'k>, b: Ptr<'k>| {
        let (first, second) = (a.load(1), b.load(1));
        a.store(second);
        b.store(first);
    };
    swap(order.at(step), order.at(source.get()));
    matrix.for_cols(k.int(0), |col| {
        swap(matrix.at(step, col), matrix.at(source.get(), col))
    });
    source.get().ne(step)
}

/// Factors the matrix in place, unless it is triangular, and reports its first bad pivot. A symmetric
/// one is read from its lower triangle.
pub(super) fn eliminate<'k>(matrix: &Columns<'_, 'k>) -> Eliminated<'k> {
    let (member, k, method) = (matrix.member, matrix.member.k, matrix.member.job.method());
    let order = k.shared("order", Elem::I32, matrix.profile.cells() / 4);
    let (determinant, first_bad) = (
        Determinant::new(k, member.elem),
        k.var("first_bad", member.cols),
    );
    let is_symmetric = matches!(method, Method::Cholesky | Method::Solve(System::Spd));
    each("row", k.int(0)..matrix.rows, |row| order.at(row).store(row));
    matrix.for_cols(k.int(0), |step| {
        let is_exchanged = if method.exchanges() {
            exchange(matrix, order, step)
        } else {
            !k.always()
        };
        let (pivot, below) = (matrix.get(step, step), step + 1);
        let is_bad = if is_symmetric {
            !pivot.gt(0)
        } else {
            pivot.eq(0)
        };
        first_bad.set(is_bad.select(step, member.cols).at_most(first_bad.get()));
        determinant.take(pivot, is_exchanged);
        if is_symmetric {
            matrix.for_cols(below, |col| {
                matrix.at(step, col).store(matrix.get(col, step))
            });
        } else if !method.exchanges() {
            return;
        }
        k.when(pivot.ne(0), || {
            matrix.update(below, step, (matrix, step), |element, _| {
                element.binary(Binary::Div, pivot)
            });
            matrix.for_cols(below, |col| {
                let factor = -matrix.get(step, col);
                matrix.update(below, col, (matrix, step), |element, multiplier| {
                    multiplier.mul_add(factor, element)
                });
            });
        });
    });
    member.report(first_bad.get().lt(member.cols), first_bad.get());
    Eliminated { order, determinant }
}

pub(super) fn lu<'k>(matrix: &Columns<'_, 'k>) {
    let (member, Eliminated { order, determinant }) = (matrix.member, eliminate(matrix));
    let (k, stays) = (member.k, member.job.has_part(Method::LuUnmoved));
    let part = |method, row: Val<'k>, col| match method {
        Method::Det => determinant.value(),
        Method::LogAbsDet => determinant.logarithm(),
        Method::LuOrder => order.at(row).load(1).convert(Elem::U64),
        _ => matrix.get(row, col),
    };
    matrix.write(|row| if stays { order.at(row).load(1) } else { row }, part);
    let zero = k.int(0);
    each("row", zero..matrix.rows, |row| {
        member.write(Level::Row, [row, zero], 1, k.always(), |method| {
            part(method, row, zero)
        })
    });
    member.write(Level::Uniform, [zero; 2], 1, k.always(), |method| {
        part(method, zero, zero)
    });
}

pub(super) fn cholesky(matrix: &Columns<'_, '_>) {
    eliminate(matrix);
    matrix.for_cols(matrix.member.k.int(0), |col| {
        let root = matrix.get(col, col).unary(Unary::Sqrt);
        matrix.at(col, col).store(root);
        matrix.update(col + 1, col, (matrix, col), |multiplier, _| {
            multiplier * root
        });
    });
    matrix.write(
        |row| row,
        |_, row, col| row.ge(col).select(matrix.get(row, col), 0),
    );
}

/// Applies the reflection of one column of `vectors` to a column of `target`.
fn apply<'k>(
    reflection: Reflection<'k>,
    (vectors, step): (&Columns<'_, 'k>, Val<'k>),
    target: &Columns<'_, 'k>,
    col: Val<'k>,
) {
    let dot = target.fold(step + 1, col, (vectors, step), Val::mul_add, |a, b| a + b);
    let [first, factor] = reflection.apply(target.get(step, col), dot);
    target.at(step, col).store(first);
    target.update(step + 1, col, (vectors, step), |element, vector| {
        vector.mul_add(factor, element)
    });
}

pub(super) fn reflect<'k>(matrix: &Columns<'_, 'k>) {
    let (member, k, zero) = (matrix.member, matrix.member.k, matrix.member.k.int(0));
    let [unscales, leads, weights] =
        ["unscales", "leads", "weights"].map(|name| k.shared(name, member.elem, SMALL));
    let reflection = |col: Val<'k>| Reflection {
        diagonal: matrix.get(col, col),
        lead: leads.at(col).load(1),
        weight: weights.at(col).load(1),
    };
    matrix.for_cols(zero, |col| {
        let [scale, reciprocal] = column_scale(greatest(matrix, zero, col));
        unscales.at(col).store(reciprocal);
        matrix.update(zero, col, (matrix, col), |element, _| element * scale);
    });
    each("step", zero..member.steps(), |step| {
        let squares = matrix.fold(step + 1, step, (matrix, step), Val::mul_add, |a, b| a + b);
        let own = Reflection::new(matrix.get(step, step), squares);
        matrix.at(step, step).store(own.diagonal);
        leads.at(step).store(own.lead);
        weights.at(step).store(own.weight);
        matrix.for_cols(step + 1, |col| apply(own, (matrix, step), matrix, col));
    });
    let signed = |row: Val<'k>, value: Val<'k>| matrix.get(row, row).lt(0).select(-value, value);
    // Only a small matrix has a Q or right sides here, so there is room for them after the matrix.
    let mut q = *matrix;
    q.start = q.start.at(SMALL * SMALL);
    if member.job.method().is_least_squares() {
        let factored = Factored {
            member,
            element: &|row, col| matrix.get(row, col),
            reflection: &reflection,
            unscale: &|col| unscales.at(col).load(1),
        };
        factored.report(|col| factored.is_dependent(col));
        return each("side", zero..member.sides(), |side| {
            factored.solve(side, &|row| q.start.at(row))
        });
    }
    if member.job.has_part(Method::Q) {
        q.for_cells(|row, col| {
            q.at(row, col).store(
                row.eq(col)
                    .select(signed(row.at_most(col), k.constant(member.elem, 1.0)), 0),
            )
        });
        each("back", zero..member.steps(), |back| {
            let step = member.steps() - 1 - back;
            q.for_cols(step, |col| apply(reflection(step), (matrix, step), &q, col));
        });
    }
    matrix.write(
        |row| row,
        |method, row, col| {
            let (element, is_upper) = (matrix.get(row, col), row.le(col));
            match method {
                Method::Q => q.get(row, col),
                Method::R => is_upper.select(
                    signed(row.at_most(col), element * unscales.at(col).load(1)),
                    0,
                ),
                _ => {
                    element
                        * is_upper.select(unscales.at(col).load(1), reflection(col).normaliser())
                }
            }
        },
    );
}
