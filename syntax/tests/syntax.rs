//! The grammar: what parses to what, and what is refused.

use vcl_syntax::tree::{Action, NodeId, Op};
use vcl_syntax::{MAX_BYTES, MAX_DEPTH, MAX_NODES, MAX_OPERANDS, Origin, Tree, parse};

fn text(text: &str) -> Tree {
    parse(text, Origin::Text).unwrap_or_else(|error| panic!("{error}"))
}

/// The closing expression, with every operation in prefix form.
fn structure(source: &str) -> String {
    fn show(tree: &Tree, id: NodeId) -> String {
        let node = &tree[id];
        if node.args.is_empty() {
            return node.whole.of(&tree.text).into();
        }
        let args: Vec<_> = node.args.iter().map(|&arg| show(tree, arg)).collect();
        format!("({} {})", node.span.of(&tree.text), args.join(" "))
    }
    let tree = text(source);
    let Action::Close(value) = tree.statements[0].action else {
        panic!("`{source}` is not an expression");
    };
    show(&tree, value)
}

#[test]
fn precedence_is_rusts() {
    for (source, expected) in [
        ("a + b * c - d", "(- (+ a (* b c)) d)"),
        ("a .* b ./ c * d / e", "(/ (* (./ (.* a b) c) d) e)"),
        ("-a.t() as f64 * b", "(* (as (- (t a))) b)"),
        ("!a & b | c < d + e", "(< (| (& (! a) b) c) (+ d e))"),
        ("a*-b[1..;2]", "(* a (- ([1..;2] b)))"),
        (
            "a | b ^ c & d << e + f % g",
            "(| a (^ b (& c (<< d (+ e (% f g))))))",
        ),
        ("2.0.*a - -1e-3", "(- (.* 2.0 a) -1e-3)"),
        ("self.0.1.w.t()./α", "(./ (t self.0.1.w) α)"),
        ("a /* b */ + // c\n d", "(+ a d)"),
    ] {
        assert_eq!(structure(source), expected);
    }
}

#[test]
fn viennacl_spellings_are_synonyms() {
    for (theirs, ours) in [
        ("prod(A, x)", "A * x"),
        ("inner_prod(x, y)", "dot(x, y)"),
        ("outer_prod(x, y)", "outer(x, y)"),
        ("trans(A)", "A.t()"),
        ("element_prod(x, y)", "x .* y"),
        ("element_div(x, y)", "x ./ y"),
        ("element_pow(x, y)", "pow(x, y)"),
        ("element_fabs(element_exp(x))", "abs(exp(x))"),
        ("column_sum(A)", "col_sum(A)"),
        ("row(A, 1) + column(A, 2)", "A[1, ..] + A[.., 2]"),
    ] {
        let ops = |source| -> Vec<Op> { text(source).nodes.into_iter().map(|n| n.op).collect() };
        assert_eq!(ops(theirs), ops(ours), "{theirs}");
    }
}

#[test]
fn a_program_may_be_wrapped() {
    for source in [
        "<y = a > b>",
        "vcl!< y = a > b; >",
        "vcl!(<y = a > b>)",
        "vcl!{y = a > b}",
    ] {
        let tree = text(source);
        assert_eq!(tree.statements.len(), 1);
        assert_eq!(tree.statements[0].whole.of(source), "y = a > b");
    }
}

#[test]
fn text_lists_how_names_are_used() {
    let tree = text("let t = x[k + 1..n]; y = t; z = z + y; w[k] = 1; v += 1; x = y; (t, y)");
    let uses = tree.operands.iter();
    let uses: Vec<_> = uses.map(|o| (&*o.name, o.written, o.created)).collect();
    let expected = ["x", "y", "z", "w", "v"].map(|name| (name, true, name == "y"));
    assert_eq!(uses, expected);
    let indices: Vec<_> = tree.indices.iter().map(|index| &index.name).collect();
    assert_eq!(indices, ["k", "n"]);
    assert_eq!((tree.results, tree.tuple), (2, true));
}

#[test]
fn a_macro_passes_over_rust() {
    let tree = parse("x[v.len() / 2..f(a, b)] = {m[i].w} + x as T", Origin::Macro).unwrap();
    let operands: Vec<_> = tree.operands.iter().map(|operand| &operand.name).collect();
    assert_eq!(operands, ["x", "{m[i].w}", "x"]);
    let indices: Vec<_> = tree.indices.iter().map(|index| &index.name).collect();
    assert_eq!(indices, ["v.len() / 2", "f(a, b)"]);
    assert_eq!(tree.types[0].name, "T");
}

#[test]
fn mistakes_are_named_at_their_token() {
    for (source, token, message) in [
        ("", "", "expected a statement"),
        ("y = ", "", "expected an expression"),
        ("y = (x", "(", "never closed"),
        ("y = x]", "]", "closes nothing"),
        ("y = x z", "z", "expected an operator or `;`"),
        ("y = sqr(x)", "sqr", "did you mean `sqrt`?"),
        ("y = norm2(x)", "norm2", "did you mean `norm_2`?"),
        ("y = ln(x)", "ln", "did you mean `log`?"),
        ("y = x.sum()", "sum", "write `sum(x)`"),
        ("y = x ** 2", "**", "`pow(x, y)`"),
        ("y = dot(x)", "dot", "takes 2 arguments, not 1"),
        ("A*2.*B", "2.", "add a space"),
        ("self.0./B", "0.", "add a space"),
        ("y = 2x", "2x", "not a number"),
        ("y = 1.5i32", "1.5i32", "not a number"),
        ("a < b & b < c", "<", "cannot be chained"),
        ("x + 1 = y", "+", "can be assigned"),
        ("let t = x; t[0] = 1", "t", "immutable"),
        ("let i = argmax(x); x[i..]", "i", "computed on the device"),
        ("x + y; z = x", "x + y", "not used"),
        ("x[1;2]", ";", "only a range"),
        ("x[1.5]", "1.5", "expected an integer"),
        ("x as float", "float", "element type"),
    ] {
        let error = parse(source, Origin::Text).expect_err(source);
        assert_eq!(error.span().of(source), token, "{error}");
        assert!(error.message().contains(message), "{error}");
    }
}

#[test]
fn an_error_shows_its_line() {
    let error = parse("x = 1;\nα = exq(x);\ny = 2", Origin::Text).unwrap_err();
    let expected = "there is no function `exq`; did you mean `exp`?\n  α = exq(x);\n      ^^^";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn the_limits_are_exact_and_fit_a_small_stack() {
    // Every precedence level and a call at each depth: the most stack that a bracket can take.
    let nested = |n| {
        format!(
            "{}x{}",
            "a < b | c ^ d & e << f + g * -abs(".repeat(n),
            ")".repeat(n)
        )
    };
    let subscripts = |n| format!("let i = 0; {}i{}", "x[1 + 2 * -".repeat(n), "]".repeat(n));
    let calls = |n| {
        format!(
            "fn f(x) {{ x }} {}x{}",
            "a | b + -f(".repeat(n),
            ")".repeat(n)
        )
    };
    let closures = |n| format!("{}x", "|i| ".repeat(n));
    let names = |n| {
        (0..n)
            .map(|i| format!("x{i}"))
            .collect::<Vec<_>>()
            .join("+")
    };
    let negated = |n: usize| format!("{}x", "-".repeat(n - 1));
    let padded = |n: usize| format!("{}x", " ".repeat(n - 1));
    let cases = [
        (nested as fn(usize) -> String, MAX_DEPTH),
        (subscripts, 8),
        (calls, MAX_DEPTH),
        (closures, 8),
        (names, MAX_OPERANDS),
        (negated, MAX_NODES),
        (padded, MAX_BYTES),
    ];
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let checks = thread.spawn(move || {
        for (program, limit) in cases {
            text(&program(limit));
            let error = parse(&program(limit + 1), Origin::Text).unwrap_err();
            assert!(error.message().contains(&format!("limit of {limit}")));
            assert!(error.to_string().len() < 400);
        }
    });
    checks.unwrap().join().unwrap();
}
