//! Random vectors and matrices that are made through tensors, closures, gathers, scans and sorts,
//! and random scatters.

use vcl_syntax::Elem;

use super::program::{Generator, MAX_CELLS};

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

/// Subscripts that take all of each axis but one.
fn only(rank: usize, axis: usize, subscript: &str) -> String {
    list((0..rank).map(|own| if own == axis { subscript } else { ".." }))
}

impl Generator {
    /// The name of so many indices below `extent`, which may repeat.
    fn ids(&mut self, len: usize, extent: usize) -> String {
        let (name, factor) = (format!("k{}", self.indices.len()), self.rng.usize(1..9));
        self.indices.push(format!(
            "let {name} = (iota({len}) .* iota({len}) / {factor} + 1) % {extent}"
        ));
        name
    }

    /// A value of three to six axes.
    fn tensor(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        match self.rng.u8(..5) {
            0 => format!(
                "reshape({}, {})",
                self.value(elem, &[shape.iter().product()], depth),
                list(shape)
            ),
            1 | 2 if depth > 0 => {
                let (mut order, mut old) = (Vec::from_iter(0..shape.len()), shape.to_vec());
                self.rng.shuffle(&mut order);
                (0..shape.len()).for_each(|axis| old[order[axis]] = shape[axis]);
                format!(
                    "permute({}, {})",
                    self.tensor(elem, &old, depth - 1),
                    list(order)
                )
            }
            3 if depth > 0 && elem != Elem::Bool => {
                let [a, b] = [(); 2].map(|()| self.tensor(elem, shape, depth - 1));
                format!("({a} + {b})")
            }
            _ => self.new_operand(elem, shape).text,
        }
    }

    /// A value whose elements are those of others, in other places.
    pub fn rearranged(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        let (rank, axis) = (shape.len(), self.rng.usize(..shape.len()));
        let with = |len: usize| [&shape[..axis], &[len], &shape[axis + 1..]].concat();
        let other = self.extent(
            1,
            shape.iter().product::<usize>().max(1) / shape[axis].max(1),
        );
        match self.rng.u8(..6) {
            0 => {
                let (mut extents, mut rest) = (Vec::new(), shape.iter().product::<usize>());
                for _ in 0..self.rng.usize(2..6) {
                    let factor = self
                        .rng
                        .choice(Vec::from_iter((1..9).filter(|it| rest % it == 0)))
                        .unwrap();
                    extents.push(factor);
                    rest /= factor;
                }
                extents.insert(self.rng.usize(..=extents.len()), rest);
                format!(
                    "reshape({}, {})",
                    self.tensor(elem, &extents, depth),
                    list(shape)
                )
            }
            1 => {
                let cut = self.rng.usize(..=shape[axis]);
                let parts = [cut, shape[axis] - cut].map(|len| self.value(elem, &with(len), depth));
                format!("concat({axis}, {})", list(parts))
            }
            2 => format!(
                "{}[{}]",
                self.value(elem, shape, depth),
                only(rank, axis, "..;-1")
            ),
            3 => {
                let ids = self.ids(shape[axis], other);
                format!(
                    "{}[{}]",
                    self.value(elem, &with(other), depth),
                    only(rank, axis, &ids)
                )
            }
            choice => {
                let (source, start) = (self.value(elem, &with(other), depth), self.rng.i64(-5..3));
                let source = match self.rng.u8(..3) {
                    0 => format!("pad({source}, {})", self.value(elem, &[], 0)),
                    _ => format!("{}({source})", self.pick(&["wrap", "edge"])),
                };
                if choice == 4 || elem == Elem::Bool || shape.iter().product::<usize>() > 2000 {
                    let range = format!("{start}..{}", start + shape[axis] as i64);
                    return format!("{source}[{}]", only(rank, axis, &range));
                }
                let ranges = list((0..rank).map(|own| format!("i{own} in 0..{}", shape[own])));
                let moved = format!("{} * i{axis} + d", self.pick(&["1", "2", "-1"]));
                let subscripts = list((0..rank).map(|own| {
                    if own == axis {
                        moved.clone()
                    } else {
                        format!("i{own}")
                    }
                }));
                let name = self.pick(&["sum", "max"]);
                format!("(|{ranges}| {name}(|d in {start}..3| {source}[{subscripts}]))")
            }
        }
    }

    /// A scan, a sort, or work on the last axes of a batch.
    pub fn along(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        let (prefix, axis) = match shape {
            [_] => ("", 0),
            _ => self.pick(&[("row_", 1), ("col_", 0)]),
        };
        let (count, gives_positions) = (
            shape.iter().product::<usize>(),
            elem == Elem::U64 && self.chance(60),
        );
        let (arg, from) = if gives_positions {
            ("arg", self.any_number())
        } else {
            ("", elem)
        };
        match (self.rng.u8(..8), shape) {
            (0, _) => format!("{prefix}{arg}sort({})", self.value(from, shape, depth)),
            (1, _) if count / shape[axis].max(1) * (shape[axis] + 700) < MAX_CELLS => {
                let mut whole = shape.to_vec();
                whole[axis] += self.pick(&[0, 3, 700]);
                format!(
                    "{prefix}{arg}topk({}, {})",
                    self.value(from, &whole, depth),
                    shape[axis]
                )
            }
            (2 | 3, &[members, rows]) if count < MAX_CELLS / 40 => {
                let (inner, cols) = (self.rng.usize(..9), self.rng.usize(1..20));
                let left = self.tensor(elem, &[members, rows, inner], depth);
                let right = match self.rng.bool() {
                    true => self.tensor(elem, &[members, inner, cols], 0),
                    false => self.value(elem, &[inner, cols], depth),
                };
                format!("row_max({left} * {right})")
            }
            _ => {
                let name = self.pick(&["sum", "sum", "min", "max", "prod"]);
                format!("{prefix}cum{name}({})", self.value(elem, shape, depth))
            }
        }
    }

    /// An assignment under a mask, through a vector of indices, or backward.
    pub fn partial_write(&mut self, elem: Elem, shape: &[usize]) -> String {
        let (operator, depth) = (
            self.pick(&["=", "+=", "+=", "-=", ".*="]),
            self.rng.usize(..3),
        );
        let (mut part, rank) = (shape.to_vec(), shape.len());
        let subscripts = match self.rng.u8(..4) {
            0 => format!("{} > 0", self.value(elem, shape, 1)),
            1 => only(rank, self.rng.usize(..rank), "..;-1"),
            _ => {
                let axis = if shape.contains(&0) {
                    0
                } else {
                    self.rng.usize(..rank)
                };
                part[axis] = self.extent(0, shape.iter().product::<usize>() / shape[axis]);
                only(rank, axis, &self.ids(part[axis], shape[axis]))
            }
        };
        let value = self.companion(elem, &part, depth);
        format!(
            "{}[{subscripts}] {operator} {value}",
            self.place(elem, shape)
        )
    }
}
