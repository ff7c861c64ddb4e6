//! The names of functions.

use crate::tree::{Border, Distribution, Factoring, Op, Over, Reducer, Sorted, Triangle};
use crate::{Binary, Unary};

/// What a name followed by parentheses does.
#[derive(Clone, Debug)]
pub(crate) enum Function {
    /// An operation on this many values.
    Plain(Op, usize),
    /// `min` or `max`: a reduction of one value, or element-wise on two.
    Extreme(Reducer, Binary),
    Diag,
    Iota,
    Row,
    Column,
    Eye,
    Flatten,
    Reshape,
    Permute,
    Concat,
    Random(Distribution),
    TopK(Sorted, Over),
    /// A factorisation in two parts.
    Pair([Factoring; 2]),
}

const PRODUCT: Op = Op::Product { chained: false };

const NAMED: &[(&str, Function)] = &[
    ("dot", Function::Plain(Op::Dot, 2)),
    ("inner_prod", Function::Plain(Op::Dot, 2)),
    ("outer", Function::Plain(Op::Outer, 2)),
    ("outer_prod", Function::Plain(Op::Outer, 2)),
    ("prod", Function::Plain(PRODUCT, 2)),
    ("trans", Function::Plain(Op::Transpose, 1)),
    ("values", Function::Plain(Op::Values, 1)),
    ("dense", Function::Plain(Op::Dense, 1)),
    ("clamp", Function::Plain(Op::Clamp, 3)),
    ("select", Function::Plain(Op::Select, 3)),
    ("as_rows", Function::Plain(Op::AsRows, 1)),
    ("as_cols", Function::Plain(Op::AsCols, 1)),
    ("element_prod", binary(Binary::Mul)),
    ("element_div", binary(Binary::Div)),
    ("min", Function::Extreme(Reducer::Min, Binary::Min)),
    ("max", Function::Extreme(Reducer::Max, Binary::Max)),
    ("sum", reduce(Reducer::Sum, Over::Whole)),
    ("mean", reduce(Reducer::Mean, Over::Whole)),
    ("argmin", reduce(Reducer::ArgMin, Over::Whole)),
    ("argmax", reduce(Reducer::ArgMax, Over::Whole)),
    ("norm_1", reduce(Reducer::Norm1, Over::Whole)),
    ("norm_2", reduce(Reducer::Norm2, Over::Whole)),
    ("norm_inf", reduce(Reducer::NormInf, Over::Whole)),
    (
        "norm_frobenius",
        reduce(Reducer::NormFrobenius, Over::Whole),
    ),
    ("index_norm_inf", reduce(Reducer::IndexNormInf, Over::Whole)),
    ("any", reduce(Reducer::Any, Over::Whole)),
    ("all", reduce(Reducer::All, Over::Whole)),
    ("column_sum", reduce(Reducer::Sum, Over::Cols)),
    ("diag", Function::Diag),
    ("iota", Function::Iota),
    ("row", Function::Row),
    ("column", Function::Column),
    ("eye", Function::Eye),
    ("trace", Function::Plain(Op::Trace, 1)),
    ("lower", triangle(true, false)),
    ("upper", triangle(false, false)),
    ("unit_lower", triangle(true, true)),
    ("unit_upper", triangle(false, true)),
    ("spd", Function::Plain(Op::Spd, 1)),
    ("solve", factoring(Factoring::Solve, 2)),
    ("lstsq", factoring(Factoring::LeastSquares, 2)),
    ("inv", factoring(Factoring::Inverse, 1)),
    ("det", factoring(Factoring::Det, 1)),
    ("log_abs_det", factoring(Factoring::LogAbsDet, 1)),
    ("cholesky", factoring(Factoring::Cholesky, 1)),
    (
        "lu",
        Function::Pair([Factoring::LuFactors, Factoring::LuOrder]),
    ),
    ("qr", Function::Pair([Factoring::Q, Factoring::R])),
    ("var", reduce(Reducer::Var, Over::Whole)),
    ("logsumexp", reduce(Reducer::LogSumExp, Over::Whole)),
    ("flatten", Function::Flatten),
    ("reshape", Function::Reshape),
    ("permute", Function::Permute),
    ("concat", Function::Concat),
    ("pad", Function::Plain(Op::Extend(Border::Pad), 2)),
    ("wrap", Function::Plain(Op::Extend(Border::Wrap), 1)),
    ("edge", Function::Plain(Op::Extend(Border::Edge), 1)),
    ("uniform", Function::Random(Distribution::Uniform)),
    ("normal", Function::Random(Distribution::Normal)),
];

/// The reductions that also go by `row_NAME` and `col_NAME`.
const BY_LINE: &[(&str, Reducer)] = &[
    ("sum", Reducer::Sum),
    ("mean", Reducer::Mean),
    ("min", Reducer::Min),
    ("max", Reducer::Max),
    ("argmin", Reducer::ArgMin),
    ("argmax", Reducer::ArgMax),
    ("norm_2", Reducer::Norm2),
    ("var", Reducer::Var),
    ("logsumexp", Reducer::LogSumExp),
];

/// The function along a whole value, its rows or its columns.
type Along = fn(Over) -> Function;

/// The functions that keep their argument's rank, and also go by `row_NAME` and `col_NAME`.
const ALONG: &[(&str, Along)] = &[
    ("softmax", |over| Function::Plain(Op::Softmax(over), 1)),
    ("cumsum", |over| {
        Function::Plain(Op::Scan(Binary::Add, over), 1)
    }),
    ("cumprod", |over| {
        Function::Plain(Op::Scan(Binary::Mul, over), 1)
    }),
    ("cummin", |over| {
        Function::Plain(Op::Scan(Binary::Min, over), 1)
    }),
    ("cummax", |over| {
        Function::Plain(Op::Scan(Binary::Max, over), 1)
    }),
    ("sort", |over| {
        Function::Plain(Op::Sort(Sorted::Values, over), 1)
    }),
    ("argsort", |over| {
        Function::Plain(Op::Sort(Sorted::Positions, over), 1)
    }),
    ("topk", |over| Function::TopK(Sorted::Values, over)),
    ("argtopk", |over| Function::TopK(Sorted::Positions, over)),
];

/// Other libraries' names, which spelling alone would not lead to ours.
const FOREIGN: &[(&str, &str)] = &[
    ("ln", "log"),
    ("norm", "norm_2"),
    ("transpose", "trans"),
    ("matmul", "prod"),
    ("where", "select"),
    ("clip", "clamp"),
    ("powf", "pow"),
    ("powi", "pow"),
    ("signum", "sign"),
    ("arange", "iota"),
    ("col", "column"),
    ("identity", "eye"),
    ("tril", "lower"),
    ("triu", "upper"),
    ("ravel", "flatten"),
    ("concatenate", "concat"),
    ("rand", "uniform"),
    ("randn", "normal"),
    ("gammaln", "lgamma"),
    ("inverse", "inv"),
    ("chol", "cholesky"),
    ("determinant", "det"),
    ("slogdet", "log_abs_det"),
    ("logdet", "log_abs_det"),
    ("solve_triangular", "solve"),
    ("least_squares", "lstsq"),
];

const fn binary(op: Binary) -> Function {
    Function::Plain(Op::Binary(op), 2)
}

const fn triangle(lower: bool, unit: bool) -> Function {
    Function::Plain(Op::Triangle(Triangle { lower, unit }), 1)
}

const fn factoring(wanted: Factoring, arity: usize) -> Function {
    Function::Plain(Op::Factoring(wanted), arity)
}

const fn reduce(reducer: Reducer, over: Over) -> Function {
    Function::Plain(Op::Reduce(reducer, over), 1)
}

/// The functions that also go by `element_NAME`.
fn element_wise() -> impl Iterator<Item = (&'static str, Function)> {
    let unary = |op| Function::Plain(Op::Unary(op), 1);
    let named = Unary::ALL.iter().copied();
    named
        .filter(|op| !matches!(op, Unary::Neg | Unary::Not))
        .map(move |op| (op.name(), unary(op)))
        .chain([("fabs", unary(Unary::Abs))])
        .chain([Binary::Pow, Binary::Atan2, Binary::Hypot].map(|op| (op.name(), binary(op))))
}

/// Every function, as a prefix and the rest of its name.
fn all() -> impl Iterator<Item = (&'static str, &'static str, Function)> {
    let named = NAMED.iter().map(|(name, f)| ("", *name, f.clone()));
    let element_wise = ["", "element_"]
        .into_iter()
        .flat_map(|prefix| element_wise().map(move |(name, f)| (prefix, name, f)));
    let by_line = BY_LINE.iter().flat_map(|&(name, reducer)| {
        [("row_", Over::Rows), ("col_", Over::Cols)]
            .map(|(prefix, over)| (prefix, name, reduce(reducer, over)))
    });
    let along = ALONG.iter().flat_map(|&(name, function)| {
        [
            ("", Over::Whole),
            ("row_", Over::Rows),
            ("col_", Over::Cols),
        ]
        .map(|(prefix, over)| (prefix, name, function(over)))
    });
    named.chain(element_wise).chain(by_line).chain(along)
}

pub(crate) fn find(name: &str) -> Option<Function> {
    all()
        .find(|(prefix, rest, _)| name.strip_prefix(prefix) == Some(rest))
        .map(|(.., function)| function)
}

/// The function that `name` is most likely a slip for. The first letter is seldom the wrong one.
pub(crate) fn suggest(name: &str) -> Option<String> {
    const LONGEST: usize = 32;
    let name = name
        .chars()
        .take(LONGEST)
        .collect::<String>()
        .to_lowercase();
    if let Some((_, ours)) = FOREIGN.iter().find(|(theirs, _)| *theirs == name) {
        return Some((*ours).into());
    }
    all()
        .map(|(prefix, rest, _)| format!("{prefix}{rest}"))
        .map(|known| (strsim::osa_distance(&name, &known), known))
        .filter(|(distance, _)| *distance <= (name.len() / 3).max(1))
        .min_by_key(|(distance, known)| (*distance, known.bytes().next() != name.bytes().next()))
        .map(|(_, known)| known)
}
