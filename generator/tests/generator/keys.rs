//! The keys under which users' tuning is stored. A change to the snapshot orphans their stores.

use vcl_generator::{Binary, Target, Unary};

use crate::support::plan;

const OPERANDS: &str = "A=f32:64x64 B=f32:64x64 F=f32:64x64:col H=f16:64x64 G=bf16:64x64 a=f32 \
    b=f32 p=f32:64 q=f32:64 r=f32:64 x=f32:64 y=f32:64 d=f64:64 i=i32:64 u=u32:64 l=i64:64";

const STATEMENTS: &[&str] = &[
    "a = b * 2",
    "y = a * x + y",
    "C = A + B.t()",
    "A += outer(x, y)",
    "y = A * x",
    "y = a * A.t() * x + b * y",
    "y = F * x",
    "y = A.t() * (A * x)",
    "y = A * B * x",
    "x += a*p; r -= a*q; s = dot(r, r)",
    "s = norm_2(d)",
    "(min(x), max(x), argmin(x), argmax(x), mean(x))",
    "let E = exp(A - as_cols(row_max(A))); A = E ./ as_cols(row_sum(E))",
    "col_mean(A)",
    "C = relu(A * B + as_rows(x))",
    "F = A * B + F",
    "C = H * H.t()",
    "C = (G + G) * G",
    "C = diag(x)",
    "x[1..] = x[..63]",
    "A[1.., 1..] -= outer(A[1.., 0], A[0, 1..])",
    "select((i < 0) | !(u >= 1), l, iota(64) as i64)",
];

#[test]
fn keys_are_those_of_the_first_release() {
    let named = |op: &&Unary| !matches!(op, Unary::Neg | Unary::Not | Unary::IsNan);
    let released = Unary::ALL.iter().take_while(|&&op| op != Unary::IsFinite);
    let nested = |inner: String, op: &Unary| format!("{}({inner})", op.name());
    let functions = released.filter(named).fold("-x".into(), nested);
    let comparisons = "(x < y) & (x <= y) | (x > y) & (x >= y) | (x == y) & (x != y) | is_nan(x)";
    let of_two = [
        Binary::Pow,
        Binary::Min,
        Binary::Max,
        Binary::Atan2,
        Binary::Hypot,
    ];
    let of_two = of_two.map(|op| format!("{}(x, y)", op.name())).join(" + ");

    let mut keys = String::new();
    let rest = [&functions, comparisons, &of_two];
    for text in STATEMENTS.iter().chain(&rest) {
        keys += &format!("{text}\n");
        for step in plan(text, OPERANDS).steps {
            let nest = step.nest;
            let key = nest.body.key(&Target::opencl_gpu());
            let (body, _) = key.split_once(" Target").unwrap();
            keys += &format!("  {body} {}\n", nest.class());
        }
    }
    let product = plan("A * B", OPERANDS).steps.remove(0).nest.body;
    let mut tf32 = Target::cuda(90);
    tf32.precision = vcl_generator::target::Precision::Tf32;
    for target in [
        Target::opencl_gpu(),
        Target::opencl_cpu(2),
        Target::cuda(75),
        tf32,
    ] {
        keys += &format!("{}\n", product.key(&target));
    }
    insta::assert_snapshot!(keys);
}
