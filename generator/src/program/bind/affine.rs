//! Subscripts that are a constant plus multiples of bound indices.

use std::collections::BTreeMap;

use crate::Binary;

#[derive(Clone, Default)]
pub(super) struct Affine {
    /// Its value where every index has its first value.
    pub constant: i64,
    /// For each bound index, what one step adds.
    pub steps: BTreeMap<usize, i64>,
}

impl Affine {
    pub fn constant(constant: i64) -> Self {
        Self {
            constant,
            ..Self::default()
        }
    }

    pub fn parameter(parameter: usize, start: i64) -> Self {
        Self {
            constant: start,
            steps: [(parameter, 1)].into(),
        }
    }

    /// `None` if the result is not affine, or overflows.
    pub fn apply(&self, op: Binary, other: &Self) -> Option<Self> {
        match (op, self.steps.is_empty(), other.steps.is_empty()) {
            (Binary::Add, ..) => self.plus(other),
            (Binary::Sub, ..) => self.plus(&other.times(-1)?),
            (Binary::Mul, true, _) => other.times(self.constant),
            (Binary::Mul, _, true) => self.times(other.constant),
            (Binary::Div, true, true) => self
                .constant
                .checked_div(other.constant)
                .map(Self::constant),
            _ => None,
        }
    }

    fn plus(&self, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        sum.constant = sum.constant.checked_add(other.constant)?;
        for (&parameter, &step) in &other.steps {
            let own = sum.steps.entry(parameter).or_default();
            *own = own.checked_add(step)?;
        }
        Some(sum)
    }

    pub fn times(&self, factor: i64) -> Option<Self> {
        let mut product = self.clone();
        for part in product.steps.values_mut().chain([&mut product.constant]) {
            *part = part.checked_mul(factor)?;
        }
        Some(product)
    }

    /// Its least and greatest values, or `None` if an index has no values.
    pub fn range(&self, extent: impl Fn(usize) -> usize) -> Option<[i128; 2]> {
        let mut ends = [i128::from(self.constant); 2];
        for (&parameter, &step) in &self.steps {
            let reach = i128::from(step) * extent(parameter).checked_sub(1)? as i128;
            let end = &mut ends[usize::from(reach > 0)];
            *end = end.saturating_add(reach);
        }
        Some(ends)
    }
}
