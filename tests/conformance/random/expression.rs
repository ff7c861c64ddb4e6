//! Random expressions of a given type and shape. Each can stand anywhere without parentheses.

use vcl_syntax::Elem;

use super::program::{Generator, Known, MAX_CELLS};
use crate::plain::function::real_functions;

const ON_NUMBERS: &[&str] = &[
    "-", "abs", "sign", "relu", "floor", "ceil", "round", "trunc",
];

impl Generator {
    pub fn value(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        if depth == 0 {
            return self.leaf(elem, shape);
        }
        let alike = |it: &&Known| it.elem == elem && it.shape == shape && it.text.len() < 100;
        let earlier: Vec<_> = self.written.iter().filter(alike).cloned().collect();
        if !earlier.is_empty() && self.chance(25) {
            return self.pick(&earlier).text;
        }
        let depth = self.rng.usize(..depth).max(self.rng.usize(..depth));
        let text = match self.rng.u8(..100) {
            0..4 if shape.iter().product::<usize>() < MAX_CELLS / 4 => {
                self.view(elem, shape, depth)
            }
            4..12 if !shape.is_empty() => self.rearranged(elem, shape, depth),
            _ if elem == Elem::Bool => self.mask(shape, depth),
            12..17 if !shape.is_empty() => self.along(elem, shape, depth),
            ..55 => self.element_wise(elem, shape, depth),
            _ => match *shape {
                [] => self.scalar(elem, depth),
                [len] => self.vector(elem, len, depth),
                [rows, cols, ..] => self.matrix(elem, rows, cols, depth),
            },
        };
        self.written.push(Known {
            text: text.clone(),
            elem,
            shape: shape.to_vec(),
        });
        text
    }

    /// What can stand beside a value of this shape: another, or a broadcast.
    pub fn companion(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        match (self.rng.u8(..10), shape) {
            (0, _) if elem != Elem::Bool => self.literal(elem),
            (1, _) => self.value(elem, &[], depth),
            (2, &[_, cols]) => format!("as_rows({})", self.value(elem, &[cols], depth)),
            (3, &[rows, _]) => format!("as_cols({})", self.value(elem, &[rows], depth)),
            _ => self.value(elem, shape, depth),
        }
    }

    fn literal(&mut self, elem: Elem) -> String {
        match elem {
            _ if elem.is_float() => self.pick(&["2", "0.5", "(-1.5)", "1.0", "0.0", "3"]),
            _ if elem.is_signed() => self.pick(&["2", "(-1)", "(-7)", "1", "0", "3"]),
            _ => self.pick(&["2", "7", "1", "0", "3"]),
        }
        .into()
    }

    /// Two operands of an element-wise operation, in either order.
    fn pair(&mut self, elem: Elem, shape: &[usize], depth: usize) -> [String; 2] {
        let mut pair = [
            self.value(elem, shape, depth),
            self.companion(elem, shape, depth),
        ];
        self.rng.shuffle(&mut pair);
        pair
    }

    fn view(&mut self, elem: Elem, part: &[usize], depth: usize) -> String {
        let shape = self.larger(part);
        let text = self.value(elem, &shape, depth);
        self.part(&Known { text, elem, shape }, part).unwrap()
    }

    pub fn mask(&mut self, shape: &[usize], depth: usize) -> String {
        let elem = self.any_number();
        match self.rng.u8(..10) {
            0 => format!("(!{})", self.value(Elem::Bool, shape, depth)),
            1 => format!("is_nan({})", self.value(elem, shape, depth)),
            2 | 3 => {
                let [a, b] = self.pair(Elem::Bool, shape, depth);
                format!("({a} {} {b})", self.pick(&["&", "|"]))
            }
            4..7 if shape.is_empty() => {
                let (len, name) = (self.extent(0, 1), self.pick(&["any", "all"]));
                format!("{name}({})", self.mask(&[len], depth))
            }
            _ => {
                let [a, b] = self.pair(elem, shape, depth);
                format!(
                    "({a} {} {b})",
                    self.pick(&["<", "<=", ">", ">=", "==", "!="])
                )
            }
        }
    }

    fn element_wise(&mut self, elem: Elem, shape: &[usize], depth: usize) -> String {
        match self.rng.u8(..20) {
            0..3 => {
                let argument = self.value(elem, shape, depth);
                self.function_of(elem, &argument)
            }
            3 | 4 => {
                let from = self.pick(&[&Elem::NUMBERS[..], &[Elem::Bool, self.elem]].concat());
                format!("({} as {elem})", self.value(from, shape, depth))
            }
            5 | 6 => {
                let (mask, [a, b]) = (self.mask(shape, depth), self.pair(elem, shape, depth));
                format!("select({mask}, {a}, {b})")
            }
            7 => {
                let ([a, b], c) = (
                    self.pair(elem, shape, depth),
                    self.companion(elem, shape, 0),
                );
                format!("clamp({a}, {b}, {c})")
            }
            8 | 9 => {
                let names = ["min", "max", "pow", "atan2", "hypot"];
                let name = self.pick(&names[..if elem.is_float() { 5 } else { 3 }]);
                let [a, b] = self.pair(elem, shape, depth);
                format!("{name}({a}, {b})")
            }
            10 | 11 => {
                let (factor, a) = (
                    self.companion(elem, &[], depth),
                    self.value(elem, shape, depth),
                );
                match self.rng.u8(..5) {
                    0 => format!("({a} / {factor})"),
                    1 => format!("({a} * {factor})"),
                    _ => format!("({factor} * {a})"),
                }
            }
            _ => {
                let [a, b] = self.pair(elem, shape, depth);
                format!(
                    "({a} {} {b})",
                    self.pick(
                        &[
                            "+", "+", "+", "-", "-", ".*", ".*", "./", "%", "^", "<<", ">>"
                        ][..if elem.is_float() { 8 } else { 12 }]
                    )
                )
            }
        }
    }

    fn function_of(&mut self, elem: Elem, argument: &str) -> String {
        let mut name = self.pick(ON_NUMBERS);
        if elem.is_float() && self.chance(60) {
            name = self.pick(&Vec::from_iter(real_functions())).name();
        }
        format!("({name}({argument}))")
    }

    /// The name of a reduction that gives `elem`, its operand's type, and the least extent
    /// that it takes.
    fn reducer(&mut self, elem: Elem) -> (&'static str, Elem, usize) {
        match self.rng.u8(..10) {
            0..5 if elem == Elem::U64 => (self.pick(&["argmin", "argmax"]), self.any_number(), 1),
            0 if elem.is_float() => ("mean", elem, 0),
            1..5 => (self.pick(&["min", "max"]), elem, 1),
            _ => ("sum", elem, 0),
        }
    }

    fn scalar(&mut self, elem: Elem, depth: usize) -> String {
        let (mut name, from, least) = self.reducer(elem);
        let mut shape = vec![self.extent(least, 1)];
        match self.rng.u8(..10) {
            0..3 => {
                let [a, b] = [(); 2].map(|()| self.value(elem, &shape, depth));
                return format!("dot({a}, {b})");
            }
            3 if elem != Elem::U64 => {
                return format!("({} as {elem})", self.scalar(Elem::U64, depth));
            }
            4 if elem.is_float() => name = self.pick(&["norm_1", "norm_2", "norm_inf"]),
            5 if from.is_float() && from != elem => name = "index_norm_inf",
            6.. if !name.starts_with("arg") => {
                shape.push(self.extent(least, shape[0]));
                if elem.is_float() && self.chance(15) {
                    name = "norm_frobenius";
                }
            }
            _ => {}
        }
        format!("{name}({})", self.value(from, &shape, depth))
    }

    fn vector(&mut self, elem: Elem, len: usize, depth: usize) -> String {
        let (name, from, least) = self.reducer(elem);
        let other = self.extent(least, len);
        match self.rng.u8(..20) {
            0 => format!("(iota({len}) as {elem})"),
            1 | 2 if elem != Elem::U64 => {
                format!("({} as {elem})", self.vector(Elem::U64, len, depth))
            }
            1..6 => format!("row_{name}({})", self.value(from, &[len, other], depth)),
            6..9 => format!("col_{name}({})", self.value(from, &[other, len], depth)),
            9..12 => format!("({})", self.chain(elem, [len, other], &[other], depth)),
            12 | 13 => {
                let x = self.value(elem, &[other], depth);
                format!("({x} * {})", self.value(elem, &[other, len], depth))
            }
            14 | 15 => {
                let inner = self.extent(0, len.max(other));
                let a = self.value(elem, &[len, inner], depth);
                let shared = len * inner * other <= 4 * MAX_CELLS;
                let rest = self.chain(elem, [inner, other], &[other], depth);
                if shared {
                    format!("({a} * {rest})")
                } else {
                    format!("({a} * ({rest}))")
                }
            }
            // A matrix is used, reduced, and used again.
            _ => {
                let a = self.value(elem, &[other, len], depth.min(1));
                let inner = format!("{a} * {}", self.value(elem, &[len], 0));
                let (inner, y) = (
                    self.function_of(elem, &inner),
                    self.companion(elem, &[other], 0),
                );
                format!("({a}.t() * ({inner} - {y}))")
            }
        }
    }

    /// A product without its parentheses, perhaps with a scalar factor.
    fn chain(&mut self, elem: Elem, left: [usize; 2], right: &[usize], depth: usize) -> String {
        let mut factors = vec![
            self.value(elem, &left, depth),
            self.value(elem, right, depth),
        ];
        if self.chance(25) {
            let factor = self.companion(elem, &[], 0);
            factors.insert(self.rng.usize(..3), factor);
        }
        factors.join(" * ")
    }

    fn matrix(&mut self, elem: Elem, rows: usize, cols: usize, depth: usize) -> String {
        match self.rng.u8(..20) {
            0 if rows == cols => format!("diag({})", self.value(elem, &[rows], depth)),
            ..4 => format!("{}.t()", self.value(elem, &[cols, rows], depth)),
            4..7 => {
                let x = self.value(elem, &[rows], depth);
                format!("outer({x}, {})", self.value(elem, &[cols], depth))
            }
            // Each line of a matrix meets its own reduction.
            7..12 if rows > 0 && cols > 0 => {
                let (a, (name, ..)) = (self.value(elem, &[rows, cols], depth), self.reducer(elem));
                let (spread, line) = self.pick(&[("as_cols", "row"), ("as_rows", "col")]);
                let operator = self.pick(&["-", ".*"]);
                format!("({a} {operator} {spread}({line}_{name}({a}) as {elem}))")
            }
            _ => {
                let inner = self.extent(0, (rows * cols / 4).max(rows).max(cols));
                format!(
                    "({})",
                    self.chain(elem, [rows, inner], &[inner, cols], depth)
                )
            }
        }
    }
}
