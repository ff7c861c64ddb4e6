//! The operations that only move cells, and the integers that steer them.

use std::ops::Range;

use vcl_syntax::tree::{Border, Bound, Interval, NodeId, Op, Pick, Selector, Term};

use super::{Cell, State, Tensor, int};

impl State<'_> {
    pub fn integer(&self, bound: &Bound) -> i128 {
        let mut stack = Vec::new();
        for &term in bound {
            let mut apply = |f: fn(i128, i128) -> i128| {
                let right = stack.pop().unwrap();
                f(stack.pop().unwrap(), right)
            };
            let value = match term {
                Term::Literal(value) => value.into(),
                Term::Counter(number) => self.counters[number],
                Term::Given(_) => unreachable!("cases write their indices out"),
                Term::Add => apply(|a, b| a + b),
                Term::Sub => apply(|a, b| a - b),
                Term::Mul => apply(|a, b| a * b),
                Term::Div => apply(|a, b| a / b),
                Term::Rem => apply(|a, b| a % b),
            };
            stack.push(value);
        }
        stack[0]
    }

    pub fn index(&self, bound: &Bound) -> usize {
        self.integer(bound).try_into().unwrap()
    }

    pub fn interval(&self, range: &Interval) -> Range<i128> {
        self.integer(&range.start)..self.integer(&range.end) + i128::from(range.inclusive)
    }

    /// The positions that a selector takes, and whether it leaves an axis.
    fn picked(&self, selector: &Selector, extent: usize) -> (Vec<i128>, bool) {
        match &selector.pick {
            Pick::At(at) => (vec![self.integer(at)], false),
            Pick::Computed(id) => {
                let ids = &self.values[id.0];
                (
                    ids.cells.iter().map(|&it| int(it)).collect(),
                    ids.shape().len() == 1,
                )
            }
            Pick::Range {
                start,
                end,
                inclusive,
            } => {
                let or = |bound: &Option<Bound>, usual| {
                    bound.as_ref().map_or(usual, |it| self.integer(it))
                };
                let mut all =
                    Vec::from_iter(or(start, 0)..or(end, extent as i128) + i128::from(*inclusive));
                let step = or(&selector.step, 1);
                if step < 0 {
                    all.reverse();
                }
                (
                    all.into_iter()
                        .step_by(step.unsigned_abs() as usize)
                        .collect(),
                    true,
                )
            }
            Pick::Given(_) => unreachable!("cases write their indices out"),
        }
    }

    fn view(&self, id: NodeId, selectors: &[Selector], x: &Tensor) -> Tensor {
        let source = &self.tree[self.tree.named(self.tree[id].args[0])];
        let pick = |(selector, &extent)| self.picked(selector, extent);
        let picks: Vec<_> = selectors.iter().zip(x.shape()).map(pick).collect();
        let kept = picks.iter().filter(|(_, is_kept)| *is_kept);
        let shape: Vec<_> = kept.map(|(all, _)| all.len()).collect();
        Tensor::from_index(x.elem, &shape, |index| {
            let (mut own, mut old) = (index.iter(), [0; 6]);
            for (axis, (all, is_kept)) in picks.iter().enumerate() {
                let at = all[if *is_kept { *own.next().unwrap() } else { 0 }];
                let extent = x.shape()[axis] as i128;
                old[axis] = match source.op {
                    _ if (0..extent).contains(&at) => at,
                    Op::Extend(Border::Wrap) => at.rem_euclid(extent),
                    Op::Extend(Border::Edge) => at.clamp(0, extent - 1),
                    Op::Extend(Border::Pad) => return self.values[source.args[1].0].cells[0],
                    _ => panic!("the index {at} is outside {extent}"),
                } as usize;
            }
            x.get(&old)
        })
    }

    pub fn rearranged(&self, id: NodeId, args: &[&Tensor]) -> Tensor {
        let (x, rank) = (args[0], args[0].shape().len());
        let axis = |bound| self.integer(bound).rem_euclid(rank as i128) as usize;
        let zero = Cell::Int(0).stored(x.elem);
        match (&self.tree[id].op, x.shape()) {
            (Op::Local | Op::Dense | Op::Extend(_) | Op::Selection, _) => x.clone(),
            (Op::View(_), _) if self.mask(id).is_some() => x.clone(),
            (Op::View(selectors), _) => self.view(id, selectors, x),
            (Op::Transpose, _) => x.transposed(),
            (Op::AsRows, _) => x.repeated().transposed(),
            (Op::AsCols, _) => x.repeated(),
            (Op::Diag, &[len]) => {
                Tensor::from_fn(
                    x.elem,
                    &[len, len],
                    |i, j| if i == j { x.cells[i] } else { zero },
                )
            }
            (Op::Diag, _) => diagonal(x, 0),
            (Op::Diagonal(distance), _) => diagonal(x, self.integer(distance)),
            (Op::Triangle(triangle), shape) => Tensor::from_index(x.elem, shape, |index| {
                match (index[rank - 2], index[rank - 1]) {
                    (i, j) if i == j && triangle.unit => Cell::Int(1).stored(x.elem),
                    (i, j) if i == j || (i > j) == triangle.lower => x.get(index),
                    _ => zero,
                }
            }),
            (Op::Reshape(extents), _) => {
                let given: Vec<_> = extents.iter().map(|extent| self.integer(extent)).collect();
                let rest = || x.cells.len() / -given.iter().product::<i128>() as usize;
                let shape = given
                    .iter()
                    .map(|&extent| extent.try_into().unwrap_or_else(|_| rest()));
                Tensor::of(x.elem, &Vec::from_iter(shape), x.cells.clone())
            }
            (Op::Permute(axes), _) => x.permuted(&Vec::from_iter(axes.iter().map(axis))),
            (Op::Concat(along), _) => concat(args, axis(along)),
            (op, _) => unreachable!("{op:?} does not take this rank"),
        }
    }

    /// The mask that is a target's subscript, if it is one.
    pub fn mask(&self, target: NodeId) -> Option<&Tensor> {
        let subscript = *self.tree[target].args.get(1)?;
        let mask = &self.values[subscript.0];
        (self.tree[subscript].op == Op::Selection && mask.elem == vcl_syntax::Elem::Bool)
            .then_some(mask)
    }
}

fn diagonal(x: &Tensor, distance: i128) -> Tensor {
    let [top, left] = [-distance, distance].map(|offset| offset.max(0) as usize);
    let len = (x.shape()[0] - top).min(x.shape()[1] - left);
    Tensor::from_fn(x.elem, &[len], |k, _| x.at(top + k, left + k))
}

fn concat(parts: &[&Tensor], axis: usize) -> Tensor {
    let mut shape = parts[0].shape().to_vec();
    shape[axis] = parts.iter().map(|part| part.shape()[axis]).sum();
    Tensor::from_index(parts[0].elem, &shape, |index| {
        let mut index = index.to_vec();
        for part in parts {
            match index[axis].checked_sub(part.shape()[axis]) {
                Some(further) => index[axis] = further,
                None => return part.get(&index),
            }
        }
        unreachable!("the parts cover the axis")
    })
}
