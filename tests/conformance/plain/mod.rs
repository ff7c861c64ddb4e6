//! A plain evaluator. It walks the parsed statements one whole value at a time, and shares no
//! code with the generator. For each element it finds every value that the rules allow.

mod cell;
mod closure;
pub mod function;
mod reduce;
mod tensor;

use std::ops::Range;

use vcl_syntax::tree::{Action, Bound, Interval, NodeId, Op, Over, Pick, Selector, Term};
use vcl_syntax::types::{self, Class, Inferred};
use vcl_syntax::{Binary, Elem, Literal, Magnitude, Tree};

use crate::case::Case;
pub use cell::Cell;
pub use tensor::Tensor;

/// The operands afterwards, in the tree's order, and then the closing expressions.
pub fn evaluate(case: &Case, tree: &Tree) -> Vec<Tensor> {
    let operands = tree.operands.iter().map(|used| case.operand(&used.name));
    let operands: Vec<_> = operands.map(|operand| operand.value.clone()).collect();
    let classes: Vec<_> = operands.iter().map(|it| Class::Exactly(it.elem)).collect();
    let known = |inferred| match inferred {
        Inferred::Known(elem) | Inferred::Default(elem) => elem,
        Inferred::Open | Inferred::OpenInteger => unreachable!("every operand has a type"),
    };
    let elems = types::infer(tree, &classes, &[]).unwrap();
    let mut state = State {
        tree,
        elems: elems.into_iter().map(known).collect(),
        operands,
        variables: Vec::new(),
        values: vec![Tensor::from_fn(Elem::Bool, &[], |_, _| Cell::Unknown); tree.nodes.len()],
        counters: vec![0; tree.loops.len()],
        indices: vec![0; tree.parameters.len()],
        free: closure::free_indices(tree),
    };
    let (mut results, mut next, mut open) = (Vec::new(), 0, Vec::<(usize, usize)>::new());
    while let Some(statement) = tree.statements.get(next) {
        next += 1;
        for id in statement
            .node_ids()
            .filter(|id| state.free[id.0].is_empty())
            .collect::<Vec<_>>()
        {
            state.compute(id);
        }
        let mut leaves = false;
        match statement.action {
            Action::Let(_) => {}
            Action::Assign { target, value } => state.assign(target, value),
            Action::Swap(a, b) => {
                state.assign(a, b);
                state.assign(b, a);
            }
            Action::Close(value) => results.push(state.stored(value)),
            Action::Declare(variable, value) => {
                let value = state.stored(value);
                state
                    .variables
                    .resize(state.variables.len().max(variable + 1), value.clone());
                state.variables[variable] = value;
            }
            Action::Loop(number) => {
                let range = interval(&tree.loops[number].range);
                (state.counters[number], leaves) = (range.start, range.is_empty());
                open.push((number, next));
            }
            Action::Break(mask) => leaves = int(state.values[mask.0].cells[0]) == 1,
            Action::End => {
                let (number, body) = open.pop().unwrap();
                state.counters[number] += 1;
                if interval(&tree.loops[number].range).contains(&state.counters[number]) {
                    open.push((number, body));
                    next = body;
                }
            }
        }
        let mut depth = i32::from(leaves);
        open.truncate(open.len() - usize::from(leaves));
        while depth > 0 {
            depth += i32::from(matches!(tree.statements[next].action, Action::Loop(_)));
            depth -= i32::from(tree.statements[next].action == Action::End);
            next += 1;
        }
    }
    [state.operands, results].concat()
}

struct State<'a> {
    tree: &'a Tree,
    elems: Vec<Elem>,
    operands: Vec<Tensor>,
    variables: Vec<Tensor>,
    /// The value that each node had when it was last reached.
    values: Vec<Tensor>,
    /// The present value of each loop's counter, and of each bound index.
    counters: Vec<i128>,
    indices: Vec<i128>,
    /// The bound indices that each node depends on.
    free: Vec<Vec<usize>>,
}

impl State<'_> {
    /// Evaluates a node whose arguments have their values, but for a closure's.
    fn compute(&mut self, id: NodeId) {
        let node = &self.tree[id];
        self.values[id.0] = match &node.op {
            Op::Closure(parameters) => self.closure(id, parameters.clone()),
            _ => self.node(
                id,
                &Vec::from_iter(node.args.iter().map(|arg| &self.values[arg.0])),
            ),
        };
    }

    fn stored(&self, id: NodeId) -> Tensor {
        let value = &self.values[id.0];
        Tensor::zip(value.elem, &[value], |x| x[0].stored(value.elem))
    }

    fn assign(&mut self, target: NodeId, value: NodeId) {
        let (root, positions) = self.positions(target);
        let operand = match self.tree[root].op {
            Op::Operand(operand) => &mut self.operands[operand],
            Op::Variable(variable) => &mut self.variables[variable],
            _ => unreachable!("nothing else can be assigned"),
        };
        let value = &self.values[value.0];
        let spread = Tensor::zip(value.elem, &[&positions, value], |cells| cells[1]);
        for (position, cell) in positions.cells.into_iter().zip(spread.cells) {
            let Cell::Int(position) = position else {
                unreachable!("a view only moves cells");
            };
            operand.cells[position as usize] = cell.stored(operand.elem);
        }
    }

    /// The operand or variable under a target, and the position in it of each of the target's elements.
    fn positions(&self, target: NodeId) -> (NodeId, Tensor) {
        let node = &self.tree[target];
        if let Op::Operand(_) | Op::Variable(_) = node.op {
            let mut positions = self.values[target.0].clone();
            (positions.cells.iter_mut().zip(0..)).for_each(|(cell, at)| *cell = Cell::Int(at));
            return (target, positions);
        }
        let (operand, inner) = self.positions(node.args[0]);
        (operand, self.node(target, &[&inner]))
    }

    fn node(&self, id: NodeId, args: &[&Tensor]) -> Tensor {
        let elem = self.elems[id.0];
        let given = args.first().map_or(elem, |arg| arg.elem);
        let each = |f: &dyn Fn(&[Cell]) -> Cell| Tensor::zip(elem, args, f);
        let binary = |op, a, b| function::binary(op, a, b, given);
        match &self.tree[id].op {
            Op::Operand(operand) => self.operands[*operand].clone(),
            Op::Local => args[0].clone(),
            Op::Variable(variable) => self.variables[*variable].clone(),
            Op::Counter(number) => {
                Tensor::from_fn(elem, &[], |_, _| Cell::Int(self.counters[*number]))
            }
            Op::Parameter(at) => Tensor::from_fn(elem, &[], |_, _| Cell::Int(self.indices[*at])),
            Op::View(selectors) => self.view(selectors, args[0]),
            Op::Literal(literal) => Tensor::from_fn(elem, &[], |_, _| number(*literal, elem)),
            Op::Unary(op) => each(&|x| function::unary(*op, x[0], given)),
            Op::Binary(op) | Op::ByScalar(op) => each(&|x| binary(*op, x[0], x[1])),
            Op::Divide => each(&|x| binary(Binary::Div, x[0], x[1])),
            Op::Clamp => each(&|x| binary(Binary::Min, binary(Binary::Max, x[0], x[1]), x[2])),
            Op::Cast(_) | Op::Subscript => each(&|x| x[0].stored(elem)),
            Op::Select => each(&|x| match x[0] {
                Cell::Int(mask) => x[2 - mask as usize],
                _ => x[1].or(x[2]),
            }),
            Op::Product { .. } => reduce::chain(&self.factors(id)),
            Op::Dot => reduce::product(args[0], args[1]),
            Op::Outer => {
                let shape = [args[0].cells.len(), args[1].cells.len()];
                let element = |i, j| binary(Binary::Mul, args[0].at(i, 0), args[1].at(j, 0));
                Tensor::from_fn(elem, &shape, element)
            }
            Op::Reduce(reducer, over) => {
                let lines = match over {
                    Over::Whole => vec![args[0].cells.clone()],
                    Over::Rows => args[0].rows(),
                    Over::Cols => args[0].transposed().rows(),
                };
                let shape = &[lines.len()][..usize::from(*over != Over::Whole)];
                Tensor::from_fn(elem, shape, |i, _| {
                    reduce::reduce(*reducer, &lines[i], given)
                })
            }
            Op::Iota(len) => Tensor::from_fn(elem, &[index(len)], |i, _| Cell::Int(i as i128)),
            op => rearranged(op, args[0]),
        }
    }

    fn view(&self, selectors: &[Selector], x: &Tensor) -> Tensor {
        let pick = |(selector, &extent): (&Selector, _)| match selector.pick {
            Pick::Computed(id) => {
                let ids = &self.values[id.0];
                (
                    ids.cells.iter().map(|&it| int(it) as usize).collect(),
                    ids.shape().len() == 1,
                )
            }
            _ => (
                picked(selector, extent),
                matches!(selector.pick, Pick::Range { .. }),
            ),
        };
        let (picks, kept): (Vec<Vec<_>>, Vec<_>) =
            selectors.iter().zip(x.shape()).map(pick).unzip();
        let axes: Vec<_> = (0..picks.len()).filter(|&axis| kept[axis]).collect();
        let shape: Vec<_> = axes.iter().map(|&axis| picks[axis].len()).collect();
        Tensor::from_fn(x.elem, &shape, |i, j| {
            let [i, j] = if axes == [1] { [0, i] } else { [i, j] };
            x.at(picks[0][i], picks.get(1).map_or(0, |cols| cols[j]))
        })
    }

    fn factors(&self, product: NodeId) -> Vec<&Tensor> {
        let node = &self.tree[product];
        let mut factors = match node.op {
            Op::Product { chained: true } => self.factors(node.args[0]),
            _ => vec![&self.values[node.args[0].0]],
        };
        factors.push(&self.values[node.args[1].0]);
        factors
    }
}

fn number(literal: Literal, elem: Elem) -> Cell {
    let sign = if literal.negative { -1 } else { 1 };
    match literal.magnitude {
        Magnitude::Integer(value) => Cell::Int(i128::from(value) * i128::from(sign)),
        Magnitude::Float(_, value) => Cell::real(value * f64::from(sign)),
    }
    .stored(elem.compute())
}

/// The operations that only move cells.
fn rearranged(op: &Op, x: &Tensor) -> Tensor {
    match (op, x.shape()) {
        (Op::Transpose, _) => x.transposed(),
        (Op::Dense, _) => x.clone(),
        (Op::AsRows, _) => rearranged(&Op::AsCols, x).transposed(),
        (Op::AsCols, &[len]) => {
            let mut column = Tensor::from_fn(x.elem, &[len, 1], |i, _| x.at(i, 0));
            column.repeats[1] = true;
            column
        }
        (Op::Diag, &[len]) => {
            let zero = Cell::Int(0).stored(x.elem);
            Tensor::from_fn(
                x.elem,
                &[len, len],
                |i, j| if i == j { x.at(i, 0) } else { zero },
            )
        }
        (Op::Diag, _) => diagonal(x, 0),
        (Op::Diagonal(distance), _) => diagonal(x, integer(distance)),
        _ => unreachable!("{op:?} does not take this rank"),
    }
}

fn diagonal(x: &Tensor, distance: i128) -> Tensor {
    let [top, left] = [-distance, distance].map(|offset| offset.max(0) as usize);
    let len = (x.shape()[0] - top).min(x.shape()[1] - left);
    Tensor::from_fn(x.elem, &[len], |k, _| x.at(top + k, left + k))
}

fn picked(selector: &Selector, extent: usize) -> Vec<usize> {
    match &selector.pick {
        Pick::At(at) => vec![index(at)],
        Pick::Range {
            start,
            end,
            inclusive,
        } => {
            let end = end.as_ref().map_or(extent, index) + usize::from(*inclusive);
            let step = selector.step.as_ref().map_or(1, index);
            (start.as_ref().map_or(0, index)..end)
                .step_by(step)
                .collect()
        }
        Pick::Given(_) | Pick::Computed(_) => unreachable!("cases write their indices out"),
    }
}

fn int(cell: Cell) -> i128 {
    match cell {
        Cell::Int(value) => value,
        _ => panic!("an index or a loop's mask must be certain"),
    }
}

fn interval(range: &Interval) -> Range<i128> {
    integer(&range.start)..integer(&range.end) + i128::from(range.inclusive)
}

fn index(bound: &Bound) -> usize {
    integer(bound).try_into().unwrap()
}

fn integer(bound: &Bound) -> i128 {
    match bound[..] {
        [Term::Literal(value)] => value.into(),
        [Term::Literal(a), Term::Literal(b), Term::Sub] => i128::from(a) - i128::from(b),
        _ => unreachable!("cases write their indices out"),
    }
}
