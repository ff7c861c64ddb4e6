//! What is timed, in vcl's spelling and in NumPy's fastest.

/// A name, the range of its noise, and its extents.
pub struct Operand(pub &'static str, pub [f64; 2], pub Vec<usize>);

pub struct Case {
    /// The table that it belongs to.
    pub suite: &'static str,
    pub name: String,
    pub double: bool,
    /// A statement that assigns `out`, which is the first operand.
    pub text: String,
    /// An expression with the same value, which also allocates nothing where it can.
    pub numpy: String,
    pub operands: Vec<Operand>,
    /// Whether `out` holds `u64` indices.
    pub indices: bool,
}

const LEN: usize = 4 << 20;
const UNIT: [f64; 2] = [-1.0, 1.0];
const WIDE: [f64; 2] = [-10.0, 10.0];
const POSITIVE: [f64; 2] = [1.0, 100.0];

/// Each element function, NumPy's name for it if that differs, and the range of its arguments.
const FUNCTIONS: &[(&str, &str, [f64; 2])] = &[
    ("abs", "", WIDE),
    ("sign", "", WIDE),
    ("relu", "np.maximum(x, 0, out=out)", WIDE),
    ("floor", "", WIDE),
    ("ceil", "", WIDE),
    ("round", "np.rint(x, out=out)", WIDE),
    ("trunc", "", WIDE),
    ("sqrt", "", POSITIVE),
    (
        "rsqrt",
        "np.reciprocal(np.sqrt(x, out=out), out=out)",
        POSITIVE,
    ),
    ("exp", "", WIDE),
    ("exp2", "", WIDE),
    ("exp10", "np.power(10, x, out=out)", WIDE),
    ("expm1", "", WIDE),
    ("log", "", POSITIVE),
    ("log2", "", POSITIVE),
    ("log10", "", POSITIVE),
    ("log1p", "", POSITIVE),
    ("sin", "", WIDE),
    ("cos", "", WIDE),
    ("tan", "", [-1.5, 1.5]),
    ("asin", "", UNIT),
    ("acos", "", UNIT),
    ("atan", "", WIDE),
    ("sinh", "", WIDE),
    ("cosh", "", WIDE),
    ("tanh", "", WIDE),
    ("asinh", "", WIDE),
    ("acosh", "", POSITIVE),
    ("atanh", "", [-0.99, 0.99]),
    ("erf", "special.erf(x, out=out)", [-3.0, 3.0]),
    ("erfc", "special.erfc(x, out=out)", [-3.0, 3.0]),
    (
        "sigmoid",
        "np.reciprocal(np.add(np.exp(np.negative(x, out=out), out=out), 1, out=out), out=out)",
        WIDE,
    ),
    ("pow", "", POSITIVE),
    ("atan2", "", WIDE),
    ("hypot", "", WIDE),
];

fn function(&(name, numpy, range): &(&str, &str, [f64; 2]), double: bool) -> Case {
    let mut operands = vec![
        Operand("out", UNIT, vec![LEN]),
        Operand("x", range, vec![LEN]),
    ];
    let mut arguments = "x";
    if matches!(name, "pow" | "atan2" | "hypot") {
        operands.push(Operand("y", WIDE, vec![LEN]));
        arguments = "x, y";
    }
    Case {
        suite: if double {
            "functions-f64"
        } else {
            "functions-f32"
        },
        name: name.into(),
        double,
        text: format!("out = {name}({arguments})"),
        numpy: match numpy {
            "" => format!("np.{name}({arguments}, out=out)"),
            _ => numpy.into(),
        },
        operands,
        indices: false,
    }
}

/// A case in `f32`. The first of `shapes` is that of `out`.
fn statement(name: &str, text: &str, numpy: &str, shapes: &[(&'static str, &[usize])]) -> Case {
    let operand = |&(name, shape): &(_, &[usize])| Operand(name, UNIT, shape.to_vec());
    Case {
        suite: "statements",
        name: name.into(),
        double: false,
        text: format!("out = {text}"),
        numpy: numpy.into(),
        operands: shapes.iter().map(operand).collect(),
        indices: text.contains("arg"),
    }
}

fn product([rows, cols, depth]: [usize; 3]) -> Case {
    let shapes: [(_, &[_]); 3] = [
        ("out", &[rows, cols]),
        ("A", &[rows, depth]),
        ("B", &[depth, cols]),
    ];
    let name = format!("{rows}x{cols}x{depth}");
    statement(&name, "A * B", "np.matmul(A, B, out=out)", &shapes)
}

pub fn all() -> Vec<Case> {
    let mut cases = Vec::new();
    for double in [false, true] {
        cases.extend(FUNCTIONS.iter().map(|row| function(row, double)));
    }
    cases.extend([
        statement(
            "log-abs",
            "log(abs(x))",
            "np.log(np.abs(x, out=out), out=out)",
            &[("out", &[LEN]), ("x", &[LEN])],
        ),
        statement(
            "row-argmin",
            "row_argmin(A)",
            "A.argmin(axis=1)",
            &[("out", &[8000]), ("A", &[8000, 768])],
        ),
        statement(
            "gemv-700",
            "A * x",
            "np.matmul(A, x, out=out)",
            &[("out", &[700]), ("A", &[700, 700]), ("x", &[700])],
        ),
        product([2 << 20, 3, 3]),
    ]);
    for (suite, double) in [("products-f32", false), ("products-f64", true)] {
        let shapes = [
            [256; 3],
            [1024; 3],
            [1023, 1025, 1027],
            [2048; 3],
            [4096, 4096, 64],
        ];
        cases.extend(shapes.map(|shape| Case {
            suite,
            double,
            ..product(shape)
        }));
    }
    cases
}
