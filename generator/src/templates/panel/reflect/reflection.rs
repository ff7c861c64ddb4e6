//! The arithmetic of one reflection.

use crate::kernel::ir::Val;
use crate::templates::panel::powers::{exponent, format, power_of_two};
use crate::{Binary, Unary};

/// The power of two that a column with this greatest magnitude is multiplied by, and its reciprocal.
/// The sum of its squares then cannot overflow, and those that underflow are far below its rounding.
pub(in crate::templates::panel) fn column_scale(greatest: Val<'_>) -> [Val<'_>; 2] {
    let (k, elem) = (greatest.builder(), greatest.ty().elem);
    let shift = k.int(format(elem).2 / 3) - exponent(greatest);
    [shift, -shift].map(|shift| power_of_two(elem, shift))
}

/// The reflection that leaves only the first element of a scaled column. Its vector is the column with
/// `lead` in place of that element.
#[derive(Clone, Copy)]
pub(in crate::templates::panel) struct Reflection<'k> {
    /// What it leaves.
    pub diagonal: Val<'k>,
    /// 0 if the column is negligible. The reflection then only changes the sign of the first row.
    pub lead: Val<'k>,
    /// `1 / (diagonal * lead)`, or 0.
    pub weight: Val<'k>,
}

impl<'k> Reflection<'k> {
    /// From the first element, and the sum of the others' squares.
    pub fn new(first: Val<'k>, squares: Val<'k>) -> Self {
        let (k, elem, squares) = (
            first.builder(),
            first.ty().elem,
            first.mul_add(first, squares),
        );
        let is_negligible = squares.lt(2f64.powi(format(elem).2 as i32 * -4 / 5));
        let norm = squares.unary(Unary::Sqrt);
        let diagonal = first.lt(0).select(norm, -norm);
        let (lead, zero) = (first - diagonal, k.constant(elem, 0.0));
        Self {
            diagonal: is_negligible.select(-first, diagonal),
            lead: is_negligible.select(zero, lead),
            weight: is_negligible.select(
                zero,
                k.constant(elem, 1.0).binary(Binary::Div, diagonal * lead),
            ),
        }
    }

    /// Reflects another column, from its first element and the dot product of its others with this one's.
    /// Gives the new first element, and the multiple of this column to add to the others.
    pub fn apply(self, first: Val<'k>, dot: Val<'k>) -> [Val<'k>; 2] {
        let factor = first.mul_add(self.lead, dot) * self.weight;
        [
            self.lead
                .eq(0)
                .select(-first, factor.mul_add(self.lead, first)),
            factor,
        ]
    }

    /// What its column is multiplied by to make the vector's first element 1.
    pub fn normaliser(self) -> Val<'k> {
        self.weight * self.diagonal
    }
}
