//! Random and damaged programs never panic, and those that bind keep a program's invariants
//! and can be planned.
//!
//! `VCL_FUZZ_CASES` sets how many are tried.

use fastrand::Rng;
use vcl_generator::bind::{Described, Index, infer};
use vcl_generator::plan::Fusion;
use vcl_generator::program::simplify::simplify;
use vcl_generator::program::{Expr, Node, expand};
use vcl_generator::{Elem, Program, Shape, Target, plan};
use vcl_syntax::{Origin, parse};

use super::bind_tree;

/// In each template, `E` is an expression, `I` an index and `P` a place. `S` and `J` are an
/// expression and a subscript inside a closure, whose bars are written `¦`.
const STATEMENTS: &str = "P = E|P = E|P += E|P .*= E|P /= E|swap(P, P)|let t = E; P = t + E|let t = E; (t, E)|E|E|E|<E>|\
    for j in 0..k { P = E; if any(E > 0) { break } } E|let mut t = E; for j in 1..=2 { t += E; } t|\
    ¦p¦ S|¦p, q¦ S|¦p in 0..2, q, r in 1..3¦ S|A = ¦p, q¦ S|x = ¦p¦ S";
const SCALARS: &str = "S + S|S * S|S * S|x[J]|x[J]|A[J, J]|A[J, J]|Wide[J, J]|(E)[J]|(E)[J, J]|s|\
    sum(¦q¦ S)|sum(¦q, r¦ S)|max(¦r in 0..2¦ S)|sum(¦r in J..J¦ S * x[r])|dot(A[J, ..], E)|sum(E)";
const SUBSCRIPTS: &str = "p|p|p|p|q|q|q|r|0|p + q|2 - p|2 * p + k|i[p]|u[q] - 1|argmax(E) + p";
const EXPRESSIONS: &str = "E + E|E * E|E * E * E|E .* E|E / E|-E|(E)|(E).t()|(E)[I]|(E)[I, I]|\
    (E) as f16|(E) as f32|(E) as i32|dot(E, E)|outer(E, E)|diag(E)|diag(E, -1)|as_rows(E)|\
    as_cols(E)|select(E < E, E, E)|select(m, !m, E > 0)|clamp(E, E, E)|pow(E, 2)|max(E)|min(E, E)|\
    norm_2(E)|norm_frobenius(E)|mean(E)|col_argmax(E)|row_sum(E)|any(is_nan(E))|round(E)|iota(k)";
const LEAVES: &str = "P|P|P|P|a|2|0.5|-1";
const PLACES: &str = "x|x|y|y|s|s|A|A|B|B|Wide|Tall|none|i|h|long[I]|Wide[I, I]|diag(A)|A.t()";
const INDICES: &str = "0|k|..|1..|..=k|..;2|k..k|3..6|k - 3|9";
const JUNK: &str = "(|)|[|]|{|}|,|;|.|..|::|<|>|=|!|*|/*|//|\n|\0|as|let|swap|vcl!|r#|0x|1e|2.|é|\
    💥|\"|99999999999999999999|18446744073709551615|1e999|true| ";

fn one_of<'a>(rng: &mut Rng, choices: &'a str) -> &'a str {
    let choices: Vec<_> = choices.split('|').collect();
    choices[rng.usize(..choices.len())]
}

fn expand(rng: &mut Rng, choices: &str, depth: usize, text: &mut String) {
    for symbol in one_of(rng, choices).chars() {
        match symbol {
            'E' if depth > 0 && rng.u8(..4) > 0 => expand(rng, EXPRESSIONS, depth - 1, text),
            'E' => expand(rng, LEAVES, 0, text),
            'S' if depth > 0 => expand(rng, SCALARS, depth - 1, text),
            'S' => expand(rng, "x[J]|A[J, J]|a", 0, text),
            'J' => expand(rng, SUBSCRIPTS, 0, text),
            '¦' => text.push('|'),
            'P' => expand(rng, PLACES, 0, text),
            'I' => expand(rng, INDICES, 0, text),
            other => text.push(other),
        }
    }
}

fn damage(rng: &mut Rng, text: &mut String) {
    let boundaries: Vec<_> = (0..=text.len())
        .filter(|&at| text.is_char_boundary(at))
        .collect();
    let first = rng.usize(..boundaries.len());
    let last = (first + rng.usize(..4)).min(boundaries.len() - 1);
    text.replace_range(boundaries[first]..boundaries[last], one_of(rng, JUNK));
}

fn is_consistent(node: &Node, operands: &[&Node]) -> bool {
    let extents = node.shape.extents();
    let fits = |operand: &&Node| operand.shape == node.shape || operand.shape == Shape::Scalar;
    let element_wise = operands.iter().all(fits) && operands.iter().any(|o| o.shape == node.shape);
    match (&node.expr, operands) {
        (Expr::Load(view), _) => (view.elem, view.shape) == (node.elem, node.shape),
        (Expr::Constant(number), _) => number.elem == node.elem.compute(),
        (Expr::Input(_), _) => node.shape == Shape::Scalar,
        (Expr::Iota, _) => node.elem == Elem::U64 && node.shape.rank() == 1,
        (Expr::Unary(..) | Expr::Cast(_), _) => element_wise,
        (Expr::Binary(op, ..), [a, b]) => {
            let elem = if op.compares() { Elem::Bool } else { a.elem };
            element_wise && a.elem == b.elem && node.elem == elem
        }
        (Expr::Select(..), [mask, a, b]) => {
            element_wise && [mask.elem, a.elem, b.elem] == [Elem::Bool, node.elem, node.elem]
        }
        (Expr::Broadcast(_, places), [a]) => places
            .iter()
            .map(|&place| extents[place])
            .eq(a.shape.extents()),
        (Expr::Window(_, window), [a]) => {
            (window.shape, window.origin.len(), a.elem) == (node.shape, a.shape.rank(), node.elem)
        }
        (Expr::Gather { places, .. }, [source, indices @ ..]) => {
            let laid: Vec<_> = places.iter().map(|&place| extents[place]).collect();
            source.shape.extents().starts_with(&laid)
                && source.shape.rank() == places.len() + indices.len()
                && indices
                    .iter()
                    .all(|index| index.elem == Elem::I64 && fits(index))
        }
        (Expr::Reduce { .. } | Expr::Norm(_), [a, ends @ ..]) => {
            let reduces = a.shape.rank() > extents.len() && a.shape.extents().starts_with(&extents);
            a.elem != Elem::Bool && reduces && ends.iter().all(fits)
        }
        (Expr::Product(_, _, cells), [a, b]) => {
            let (batch, sides) = extents.split_at(a.shape.rank() - 2);
            let [rows, cols] =
                [&sides[..cells.row_axes], &sides[cells.row_axes..]].map(|it| it.iter().product());
            let depth = a.shape.as_matrix()[1];
            let shape = |sides: [usize; 2]| Shape::of(&[batch, &sides].concat());
            [a.shape, b.shape] == [shape([rows, depth]), shape([depth, cols])]
        }
        (Expr::Unfolded(_, unfolding), [source]) => {
            unfolding.subscripts.len() == source.shape.rank()
        }
        _ => false,
    }
}

fn assert_invariants(program: &Program, text: &str) {
    for (at, node) in program.nodes.iter().enumerate() {
        let earlier = &program.nodes[..at];
        let operands: Vec<_> = node
            .expr
            .operands()
            .iter()
            .map(|id| &earlier[id.0])
            .collect();
        let in_time = operands
            .iter()
            .all(|operand| operand.statement <= node.statement);
        assert!(
            in_time && is_consistent(node, &operands),
            "{node:?} in `{text}`"
        );
    }
    for (target, value) in program.statements.iter().filter_map(|it| it.write()) {
        let value = &program[value];
        assert_eq!(value.elem, target.elem, "{text}");
        assert!(
            [Shape::Scalar, target.shape].contains(&value.shape),
            "{text}"
        );
    }
}

#[test]
fn any_text_is_bound_or_refused() {
    let cases = std::env::var("VCL_FUZZ_CASES").map_or(5_000, |cases| cases.parse().unwrap());
    let (mut parsed, mut bound) = (0, 0);
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let mut text = String::new();
        expand(&mut rng, STATEMENTS, 1 + seed as usize % 3, &mut text);
        for _ in 0..rng.usize(..6).saturating_sub(2) {
            damage(&mut rng, &mut text);
        }
        let origin = [Origin::Text, Origin::Macro][rng.usize(..2)];
        let Ok(tree) = parse(&text, origin) else {
            continue;
        };
        parsed += 1;
        if let Ok(program) = bind_tree(&tree) {
            bound += 1;
            let simplified = simplify(&program);
            for stage in [
                &program,
                &simplified,
                &expand::expand(&simplified, &vcl_generator::Target::opencl_gpu()),
            ] {
                assert_invariants(stage, &text);
            }
            plan(&program, &Target::opencl_gpu(), Fusion::Resident);
        }
        if origin == Origin::Text {
            let describe = |created| match created {
                true => Described::Missing,
                false => Described::Typed(Elem::F32, Shape::Vector(3)),
            };
            let operands: Vec<_> = tree.operands.iter().map(|o| describe(o.created)).collect();
            let indices = vec![Index::At(i128::MAX); tree.indices.len()];
            let inferred = infer(&tree, &operands, &indices);
            assert!(inferred.is_err() || inferred.is_ok_and(|all| all.len() == operands.len()));
        }
    }
    assert!(
        parsed < cases && bound < parsed && bound > cases / 20,
        "{parsed}, {bound}"
    );
}
