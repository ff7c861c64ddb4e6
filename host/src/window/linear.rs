//! The 64-bit integers of a body that are sums of multiples of the nest's indices. A patch finds one
//! in a single step, however many operations spell it.

use smallvec::SmallVec;
use vcl_generator::plan::nest::{Body, Op, ValueId};
use vcl_generator::{Binary, Elem, Number, Unary};

use super::Index;

/// A constant, and the multiple of each index that is added to it, all wrapping.
#[derive(Clone)]
pub(super) struct Linear {
    pub constant: u64,
    pub multiples: SmallVec<[u64; 8]>,
}

impl Linear {
    /// For each of a body's values, its form if it has one.
    pub fn all(body: &Body, indices: &[Index], inputs: &[Number]) -> Vec<Option<Self>> {
        let of = |constant, multiple: &dyn Fn(&Index) -> usize| Self {
            constant,
            multiples: indices.iter().map(|index| multiple(index) as u64).collect(),
        };
        let mut all = Vec::<Option<Self>>::new();
        for (at, value) in body.values.iter().enumerate() {
            let is_this = |index: &Index| index.value == Some(ValueId(at));
            let known = |id: ValueId| all[id.0].as_ref();
            let form = || match value.op {
                _ if !matches!(value.elem, Elem::I64 | Elem::U64) => None,
                _ if indices.iter().any(is_this) => Some(of(0, &|index| is_this(index).into())),
                Op::Position(axis) => Some(of(0, &|it| it.unit * usize::from(it.axis == axis))),
                Op::Constant(number) => Some(of(number.bits, &|_| 0)),
                Op::Input(input) => Some(of(inputs[input].bits, &|_| 0)),
                Op::Cast(_, a) => known(a).cloned(),
                Op::Unary(Unary::Neg, a) => Some(known(a)?.times(u64::MAX)),
                Op::Binary(Binary::Add, a, b) => Some(known(a)?.plus(known(b)?)),
                Op::Binary(Binary::Sub, a, b) => Some(known(a)?.plus(&known(b)?.times(u64::MAX))),
                Op::Binary(Binary::Mul, a, b) => match (known(a)?, known(b)?) {
                    (a, b) if b.is_constant() => Some(a.times(b.constant)),
                    (a, b) => a.is_constant().then(|| b.times(a.constant)),
                },
                _ => None,
            };
            all.push(form());
        }
        all
    }

    fn is_constant(&self) -> bool {
        self.multiples.iter().all(|&multiple| multiple == 0)
    }

    fn plus(&self, other: &Self) -> Self {
        let pairs = self.multiples.iter().zip(&other.multiples);
        Self {
            constant: self.constant.wrapping_add(other.constant),
            multiples: pairs.map(|(a, b)| a.wrapping_add(*b)).collect(),
        }
    }

    fn times(&self, factor: u64) -> Self {
        Self {
            constant: self.constant.wrapping_mul(factor),
            multiples: self
                .multiples
                .iter()
                .map(|it| it.wrapping_mul(factor))
                .collect(),
        }
    }
}
