//! Random statements, and the operands and views that they work on.

use fastrand::Rng;
use vcl_syntax::Elem;

use crate::case::{Case, Fill, Operand};

/// Nothing, one, primes, and either side of the widths of vectors, groups and tiles.
const EXTENTS: &[usize] = &[
    0, 1, 1, 2, 3, 4, 5, 7, 8, 8, 13, 15, 16, 16, 17, 24, 31, 32, 32, 33, 37, 48, 63, 64, 64, 65,
];
const LONG: &[usize] = &[96, 127, 128, 129, 255, 256, 257, 521, 1023, 1024, 1025];
const VERY_LONG: &[usize] = &[2048, 4099, 8200, 20_011, 70_001];

/// The most elements in a value, which keeps the plain evaluator quick.
pub const MAX_CELLS: usize = 80_000;

/// A value that can be named again.
#[derive(Clone)]
pub struct Known {
    pub text: String,
    pub elem: Elem,
    pub shape: Vec<usize>,
}

pub struct Generator {
    pub rng: Rng,
    /// The type of most values.
    pub elem: Elem,
    /// The extents of most values.
    extents: [usize; 3],
    fill: Fill,
    /// How often, in hundredths, an operand is a part of something larger, and column-major.
    views: u8,
    column_major: u8,
    operands: Vec<Operand>,
    /// The `let`s so far.
    locals: Vec<Known>,
    /// The expressions so far, which may be repeated.
    pub written: Vec<Known>,
    /// The `let`s of vectors of indices, which come before all other statements.
    pub indices: Vec<String>,
}

pub fn generate(seed: u64) -> Case {
    let mut generator = Generator::new(seed);
    let count = generator.pick(&[1, 1, 1, 2, 2, 3, 4, 6]);
    let mut statements: Vec<_> = (0..count).map(|_| generator.statement()).collect();
    let least = usize::from(!generator.locals.is_empty());
    let closing = generator.pick(&[0, 0, 1, 2]).max(least);
    let closing: Vec<_> = (0..closing).map(|_| generator.any_value().text).collect();
    if !closing.is_empty() {
        statements.push(format!("({})", closing.join(", ")));
    }
    Case {
        text: [generator.indices, statements].concat().join("; "),
        operands: generator.operands,
    }
}

impl Generator {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut extents = [(); 3].map(|()| *rng.choice(EXTENTS).unwrap());
        match rng.u8(..20) {
            0 => extents = [*rng.choice(VERY_LONG).unwrap(), rng.usize(1..10), 1],
            1..7 => extents[0] = *rng.choice(LONG).unwrap(),
            7 => extents[..2].fill_with(|| *rng.choice(&LONG[..7]).unwrap()),
            _ => {}
        }
        let common = [Elem::F32, Elem::F32, Elem::F32, Elem::F32, Elem::F64];
        Self {
            elem: rng.choice([&common[..], &Elem::NUMBERS].concat()).unwrap(),
            extents,
            fill: rng
                .choice([Fill::Grid, Fill::Grid, Fill::Noise, Fill::Wild])
                .unwrap(),
            views: rng.choice([0, 0, 15, 50]).unwrap(),
            column_major: rng.choice([0, 0, 40, 100]).unwrap(),
            operands: Vec::new(),
            locals: Vec::new(),
            written: Vec::new(),
            indices: Vec::new(),
            rng,
        }
    }

    pub fn chance(&mut self, hundredths: u8) -> bool {
        self.rng.u8(..100) < hundredths
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    /// An extent from `least` on, of which `beside` times as many elements are not too many.
    pub fn extent(&mut self, least: usize, beside: usize) -> usize {
        let fits = |&extent: &usize| extent >= least && extent * beside <= MAX_CELLS;
        let fitting: Vec<_> = self.extents.into_iter().filter(fits).collect();
        self.rng.choice(fitting).unwrap_or(1)
    }

    pub fn any_number(&mut self) -> Elem {
        if self.chance(85) {
            self.elem
        } else {
            self.pick(&Elem::NUMBERS)
        }
    }

    fn any_type(&mut self) -> (Elem, Vec<usize>) {
        let elem = if self.chance(4) {
            Elem::Bool
        } else {
            self.any_number()
        };
        let rows = self.extent(0, 1);
        let shape = [rows, self.extent(0, rows)];
        (elem, shape[..self.pick(&[0, 1, 1, 1, 2, 2])].to_vec())
    }

    fn any_value(&mut self) -> Known {
        let (elem, shape) = match self.rng.choice(self.locals.clone()) {
            Some(local) if self.chance(50) => (local.elem, local.shape),
            _ => self.any_type(),
        };
        let depth = self.rng.usize(1..4);
        let text = self.value(elem, &shape, depth);
        Known { text, elem, shape }
    }

    fn statement(&mut self) -> String {
        let (elem, shape) = self.any_type();
        match self.rng.u8(..20) {
            0..4 => {
                let (value, name) = (self.any_value(), format!("t{}", self.locals.len()));
                let statement = format!("let {name} = {}", value.text);
                self.locals.push(Known {
                    text: name,
                    ..value
                });
                statement
            }
            5 | 6 if elem != Elem::Bool && shape.first() > Some(&0) => {
                self.partial_write(elem, &shape)
            }
            4 => {
                let first = self.place(elem, &shape);
                format!("swap({first}, {})", self.new_place(elem, &shape))
            }
            _ => {
                let operators = ["=", "=", "=", "=", "+=", "-=", ".*=", "./=", "*=", "/="];
                let operator = if elem == Elem::Bool {
                    "="
                } else {
                    self.pick(&operators)
                };
                let depth = self.rng.usize(0..5);
                let value = match operator {
                    "*=" | "/=" => self.value(elem, &[], depth),
                    _ => self.companion(elem, &shape, depth),
                };
                format!("{} {operator} {value}", self.place(elem, &shape))
            }
        }
    }

    /// An operand, a `let`, or a part of one.
    pub fn leaf(&mut self, elem: Elem, shape: &[usize]) -> String {
        if self.chance(50)
            && let Some(text) = self.part_of_any(self.locals.clone(), elem, shape)
        {
            return text;
        }
        if shape.is_empty() && self.chance(40) {
            let number = self.new_operand(elem, shape);
            self.operands.last_mut().unwrap().is_number = true;
            return number.text;
        }
        self.place(elem, shape)
    }

    /// Something that can be assigned. It often overlaps what has been named before.
    pub fn place(&mut self, elem: Elem, shape: &[usize]) -> String {
        let stored = self.operands.iter().filter(|operand| !operand.is_number);
        let stored = stored.map(known).collect();
        let reused = self
            .chance(65)
            .then(|| self.part_of_any(stored, elem, shape));
        reused
            .flatten()
            .unwrap_or_else(|| self.new_place(elem, shape))
    }

    fn new_place(&mut self, elem: Elem, shape: &[usize]) -> String {
        let mut whole = shape.to_vec();
        if self.chance(self.views) {
            whole = self.larger(shape);
        }
        let operand = self.new_operand(elem, &whole);
        self.part(&operand, shape).unwrap()
    }

    /// A shape that has this one as a part.
    pub fn larger(&mut self, shape: &[usize]) -> Vec<usize> {
        let is_small = shape.iter().product::<usize>() < 5000;
        let step = if is_small {
            self.pick(&[1, 1, 1, 2, 3])
        } else {
            1
        };
        let mut grow = |extent: &usize| extent * step + self.pick(&[0, 1, 1, 2, 3, 4, 8]);
        let mut whole: Vec<_> = shape.iter().map(&mut grow).collect();
        while whole.is_empty() || whole.len() < 2 && is_small && self.chance(30) {
            whole.insert(self.rng.usize(..=whole.len()), self.rng.usize(1..6));
        }
        whole
    }

    pub fn new_operand(&mut self, elem: Elem, shape: &[usize]) -> Known {
        let name = format!(
            "{}{}",
            ["s", "x", "A", "T"][shape.len().min(3)],
            self.operands.len()
        );
        let mut operand = Operand::filled(&name, elem, shape, self.fill, &mut self.rng);
        operand.column_major = shape.len() == 2 && self.chance(self.column_major);
        self.operands.push(operand);
        known(self.operands.last().unwrap())
    }

    fn part_of_any(&mut self, mut all: Vec<Known>, elem: Elem, shape: &[usize]) -> Option<String> {
        let any_part = self.chance(self.views);
        let is_whole = |it: &Known| it.shape == shape || it.shape.iter().rev().eq(shape);
        all.retain(|it| it.elem == elem && (any_part || is_whole(it)));
        self.rng.shuffle(&mut all);
        all.iter().find_map(|whole| self.part(whole, shape))
    }

    /// A view of this shape, if the value has one.
    pub fn part(&mut self, whole: &Known, shape: &[usize]) -> Option<String> {
        let text = &whole.text;
        let mut views = Vec::new();
        match (&whole.shape[..], shape) {
            (own, _) if own == shape && self.chance(85) => return Some(text.clone()),
            ([], []) => return Some(text.clone()),
            (&[len], []) => views.push(self.index(len).map(|i| format!("{text}[{i}]"))),
            (&[len], &[part]) => views.push(self.range(len, part).map(|i| format!("{text}[{i}]"))),
            (&[rows, cols], _) => {
                for (text, rows, cols) in [
                    (text.clone(), rows, cols),
                    (format!("{text}.t()"), cols, rows),
                ] {
                    let (i, j) = match *shape {
                        [] => (self.index(rows), self.index(cols)),
                        [len] if self.chance(50) => (self.index(rows), self.range(cols, len)),
                        [len] => (self.range(rows, len), self.index(cols)),
                        [height, width, ..] => (self.range(rows, height), self.range(cols, width)),
                    };
                    views.push(i.zip(j).map(|(i, j)| format!("{text}[{i}, {j}]")));
                    match *shape {
                        [len] if len > 0 && len <= rows && len <= cols => {
                            let (above, below) = (cols - len, rows - len);
                            views.push(Some(format!("diag({text}, {above})")));
                            views.push(Some(format!("diag({text}, -{below})")));
                        }
                        // Without this, a new operand might have no view that fits.
                        [len] if len <= rows && cols > 0 => {
                            views.push(Some(format!("column({text}, {})[..{len}]", cols - 1)));
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        self.rng.choice(Vec::from_iter(views.into_iter().flatten()))
    }

    fn index(&mut self, extent: usize) -> Option<String> {
        (extent > 0).then(|| self.rng.usize(..extent).to_string())
    }

    fn range(&mut self, extent: usize, len: usize) -> Option<String> {
        let span = |step: usize| (len * step).saturating_sub(step - 1);
        let steps: Vec<_> = [1, 1, 2, 3]
            .into_iter()
            .filter(|&it| span(it) <= extent)
            .collect();
        let step = self.rng.choice(steps)?;
        let start = self.rng.usize(..=extent - span(step));
        let end = start + span(step);
        Some(match (step, len) {
            (1, _) if len == extent => "..".into(),
            (1, 1..) if self.chance(20) => format!("{start}..={}", end - 1),
            (1, _) => format!("{start}..{end}"),
            _ => format!("{start}..{end};{step}"),
        })
    }
}

fn known(operand: &Operand) -> Known {
    Known {
        text: operand.name.clone(),
        elem: operand.value.elem,
        shape: operand.value.shape().to_vec(),
    }
}
