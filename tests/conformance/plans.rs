//! How statements are fused. No kernel is compiled here.

use vcl::Device;
use vcl_generator::plan::Fusion;
use vcl_generator::{Elem, Plan, Shape, Storage, Target, View, bind, templates};
use vcl_syntax::Origin;

use crate::devices;

const SIDE: usize = 8192;

/// Plans statements whose operands are told apart by name: capitals are matrices, `a` and `b`
/// are scalars, targets that are not read are created, and the rest are vectors.
fn plan(text: &str, target: &Target, column_major: bool) -> Plan {
    let tree = vcl_syntax::parse(text, Origin::Text).unwrap();
    let describe = |used: &vcl_syntax::OperandUse| {
        let shape = match used.name.as_str() {
            _ if used.created => return bind::Described::Missing,
            "a" | "b" => Shape::Scalar,
            name if name.starts_with(char::is_uppercase) => Shape::Matrix(SIDE, SIDE),
            _ => Shape::Vector(SIDE),
        };
        bind::Described::Typed(Elem::F32, shape)
    };
    let described: Vec<_> = tree.operands.iter().map(describe).collect();
    let inferred = bind::infer(&tree, &described, &[]).unwrap();
    let operand = |(index, (elem, shape, _))| {
        let view = View::dense(Storage::Operand(index), elem, shape);
        bind::Operand::View(if column_major {
            view.transposed()
        } else {
            view
        })
    };
    let operands: Vec<_> = inferred.into_iter().enumerate().map(operand).collect();
    let program = bind::bind(&tree, &operands, &[], &[]).unwrap();
    vcl_generator::plan(&program, target, Fusion::Resident)
}

/// Requires a number of nests that touch the largest operands, in these layouts and on every
/// kind of device, with temporaries and scratch under a tenth of a matrix.
#[track_caller]
fn expect(text: &str, passes: usize, layouts: &[bool]) {
    let has_matrix = text.contains(char::is_uppercase);
    let large = if has_matrix { SIDE * SIDE } else { SIDE };
    let check = |target: &Target, column_major: bool| {
        let plan = plan(text, target, column_major);
        let nests = || plan.steps.iter().map(|step| &step.nest);
        let context = format!("`{text}`, column-major: {column_major}, on {target:?}");
        let found = nests().filter(|nest| nest.rows * nest.cols >= large);
        assert_eq!(found.count(), passes, "{context}");
        assert!(has_matrix || plan.temporaries.is_empty(), "{context}");

        let mut borrowed: usize = plan.temporaries.iter().map(|it| it.len).sum();
        for nest in nests().filter(|nest| nest.body.factors().is_none()) {
            let profile = templates::generic(nest, target).unwrap();
            let scratch = templates::build(&profile, nest, target).unwrap().scratch;
            borrowed += scratch.iter().map(|it| it.len.eval(nest)).sum::<usize>();
        }
        assert!(
            borrowed < SIDE * SIDE / 10,
            "{borrowed} elements for {context}"
        );
    };
    for &column_major in layouts {
        check(&Target::cuda(90), column_major);
        check(&Target::opencl_gpu(), column_major);
        devices::each(|device: &Device| {
            check(&device.runtime().info().target, column_major);
            Ok(())
        });
    }
}

const BOTH: &[bool] = &[false, true];
const ROW_MAJOR: &[bool] = &[false];
const COLUMN_MAJOR: &[bool] = &[true];

#[test]
fn vector_statements_take_one_pass_and_no_temporary() {
    expect("w = 2*x + 3*y - z", 1, ROW_MAJOR);
    expect("s = dot(x + y, x - y)", 1, ROW_MAJOR);
    expect("x += a*p; r -= a*q; s = dot(r, r)", 1, ROW_MAJOR);
}

#[test]
fn products_take_their_operands_and_epilogues_with_them() {
    expect("y = a * A * x + b * z", 1, BOTH);
    expect("y = 2*A*x + 3*B*x", 1, BOTH);
    expect("y = (A + B) * x", 1, BOTH);
    expect("C = A + B.t()", 1, BOTH);
    expect("C = relu(A * B + as_rows(v))", 1, BOTH);
}

#[test]
fn a_chain_is_regrouped_unless_it_has_parentheses() {
    expect("y = A * B * x", 2, BOTH);
    let grouped = plan("y = (A * B) * x", &Target::cuda(90), false);
    assert!(grouped.steps[0].nest.body.factors().is_some());
}

#[test]
fn a_resident_matrix_is_read_once() {
    expect("q = A * p; s = A.t() * r", 1, BOTH);
    expect("(row_sum(A), col_max(A), A * x, sum(A))", 1, BOTH);
    for text in [
        "y = A.t() * (A * x)",
        "let e = sigmoid(X * w) - t; g = X.t() * e; dot(e, e)",
        "let E = exp(Z - as_cols(row_max(Z))); P = E ./ as_cols(row_sum(E))",
        "let m = row_max(Z); y = m + log(row_sum(exp(Z - as_cols(m))))",
        "let D = X - as_cols(row_mean(X)); Y = D .* as_cols(rsqrt(row_mean(D .* D) + a))",
        "Y = X ./ as_cols(sqrt(row_sum(X .* X)))",
    ] {
        expect(text, 1, ROW_MAJOR);
    }
    expect("y = A * (A.t() * x)", 1, COLUMN_MAJOR);
    let softmax = "let E = exp(Z - as_rows(col_max(Z))); P = E ./ as_rows(col_sum(E))";
    expect(softmax, 1, COLUMN_MAJOR);
}

#[test]
fn an_update_is_fused_with_the_product_that_follows_it() {
    let update = "A += outer(u, v) + outer(p, q); x += b * A.t() * y + z";
    expect(update, 1, BOTH);
    expect(&format!("{update}; w = a * A * x"), 2, ROW_MAJOR);
}
