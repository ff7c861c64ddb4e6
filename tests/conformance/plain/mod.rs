//! A plain evaluator. It walks the parsed statements one whole value at a time, and shares no
//! code with the generator. For each element it finds every value that the rules allow.

mod cell;
mod closure;
pub mod function;
mod lines;
mod random;
mod reduce;
mod tensor;
mod views;

use std::collections::BTreeMap;

use vcl_syntax::tree::{Action, NodeId, Op};
use vcl_syntax::types::{self, Class, Inferred};
use vcl_syntax::{Binary, Elem, Literal, Magnitude, Tree, Unary};

use crate::case::Case;
pub use cell::{Cell, precision};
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
        dependants: closure::dependants(tree),
        is_stale: vec![false; tree.nodes.len()],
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
                let range = state.interval(&tree.loops[number].range);
                (state.counters[number], leaves) = (range.start, range.is_empty());
                open.push((number, next));
            }
            Action::Break(mask) => leaves = int(state.values[mask.0].cells[0]) == 1,
            Action::End => {
                let (number, body) = open.pop().unwrap();
                state.counters[number] += 1;
                if state
                    .interval(&tree.loops[number].range)
                    .contains(&state.counters[number])
                {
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
    dependants: Vec<Vec<usize>>,
    is_stale: Vec<bool>,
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
        let addends = self.addends(target, value);
        let (old, mut value) = (&self.values[target.0], self.values[value.0].clone());
        let adds = addends.is_some();
        value = addends.unwrap_or(value);
        if let Some(mask) = self.mask(target) {
            value = Tensor::zip(value.elem, &[mask, &value, old], select);
        }
        let operand = match self.tree[root].op {
            Op::Operand(operand) => &mut self.operands[operand],
            Op::Variable(variable) => &mut self.variables[variable],
            _ => unreachable!("nothing else can be assigned"),
        };
        let spread = Tensor::zip(value.elem, &[&positions, &value], |cells| cells[1]);
        let mut terms = BTreeMap::new();
        for (position, cell) in positions.cells.into_iter().zip(spread.cells) {
            let place = &mut operand.cells[int(position) as usize];
            match adds {
                true => terms
                    .entry(int(position))
                    .or_insert(vec![*place])
                    .push(cell),
                false => *place = cell.stored(operand.elem),
            }
        }
        for (position, terms) in terms {
            operand.cells[position as usize] =
                reduce::sum(&terms, operand.elem).stored(operand.elem);
        }
    }

    /// What `+=` or `-=` adds to a target whose subscript is a vector of indices.
    fn addends(&self, target: NodeId, value: NodeId) -> Option<Tensor> {
        let (node, subscripts) = (&self.tree[value], self.tree[target].args.iter().skip(1));
        let repeats = subscripts
            .into_iter()
            .any(|id| self.values[id.0].shape().len() == 1);
        if !repeats || self.mask(target).is_some() || node.args.first() != Some(&target) {
            return None;
        }
        let right = &self.values[node.args[1].0];
        match node.op {
            Op::Binary(Binary::Add) => Some(right.clone()),
            Op::Binary(Binary::Sub) => Some(Tensor::zip(right.elem, &[right], |x| {
                function::unary(Unary::Neg, x[0], right.elem)
            })),
            _ => None,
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
            Op::Variable(variable) => self.variables[*variable].clone(),
            Op::Counter(number) => {
                Tensor::from_fn(elem, &[], |_, _| Cell::Int(self.counters[*number]))
            }
            Op::Parameter(at) => Tensor::from_fn(elem, &[], |_, _| Cell::Int(self.indices[*at])),
            Op::Literal(literal) => Tensor::from_fn(elem, &[], |_, _| number(*literal, elem)),
            Op::Unary(op) => each(&|x| function::unary(*op, x[0], given)),
            Op::Binary(op) | Op::ByScalar(op) => each(&|x| binary(*op, x[0], x[1])),
            Op::Divide => each(&|x| binary(Binary::Div, x[0], x[1])),
            Op::Clamp => each(&|x| binary(Binary::Min, binary(Binary::Max, x[0], x[1]), x[2])),
            Op::Cast(_) | Op::Subscript => each(&|x| x[0].stored(elem)),
            Op::Select => each(&select),
            Op::Product { .. } => reduce::chain(&self.factors(id)),
            Op::Dot => {
                let terms = each(&|x| binary(Binary::Mul, x[0], x[1]));
                Tensor::of(elem, &[], vec![reduce::sum(&terms.cells, elem)])
            }
            Op::Outer => {
                let shape = [args[0].cells.len(), args[1].cells.len()];
                let element = |i, j| binary(Binary::Mul, args[0].at(i, 0), args[1].at(j, 0));
                Tensor::from_fn(elem, &shape, element)
            }
            Op::Reduce(reducer, over) => lines::reduced(args[0], *over, elem, &|line| {
                reduce::reduce(*reducer, line, given)
            }),
            Op::Softmax(over) => {
                lines::mapped(args[0], *over, elem, &|line| lines::softmax(line, elem))
            }
            Op::Scan(op, over) => {
                lines::mapped(args[0], *over, elem, &|line| lines::scan(*op, line, elem))
            }
            Op::Sort(gives, over) => lines::mapped(args[0], *over, elem, &|line| {
                lines::sort(line, *gives, false)
            }),
            Op::TopK(gives, over, k) => lines::mapped(args[0], *over, elem, &|line| {
                lines::sort(line, *gives, true)[..self.index(k)].to_vec()
            }),
            Op::Trace => lines::trace(args[0]),
            Op::Iota(len) => Tensor::from_fn(elem, &[self.index(len)], |i, _| Cell::Int(i as i128)),
            Op::Eye(len) => Tensor::from_fn(elem, &[self.index(len); 2], |i, j| {
                Cell::mask(i == j).stored(elem)
            }),
            Op::Random(distribution, extents) => {
                let shape: Vec<_> = extents.iter().map(|extent| self.index(extent)).collect();
                // Right under a cast to a float, it is drawn in that type.
                let next = self
                    .tree
                    .nodes
                    .get(id.0 + 1)
                    .filter(|next| matches!(next.op, Op::Cast(_)));
                let drawn = next
                    .map(|_| self.elems[id.0 + 1])
                    .filter(|to| to.is_float())
                    .unwrap_or(elem);
                let seed = int(args[0].cells[0]) as u64;
                let cells = (0..shape.iter().product())
                    .map(|at| random::element(*distribution, seed, at, drawn));
                Tensor::of(elem, &shape, cells.collect())
            }
            _ => self.rearranged(id, args),
        }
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

fn select(x: &[Cell]) -> Cell {
    match x[0] {
        Cell::Int(mask) => x[2 - mask as usize],
        _ => x[1].or(x[2]),
    }
}

fn int(cell: Cell) -> i128 {
    match cell {
        Cell::Int(value) => value,
        _ => panic!("an index or a loop's mask must be certain"),
    }
}
