//! The text under which the results of tuning a body are stored.
//!
//! Users' stores hold digests of this text, so it is a file format. Every word is written out here
//! or is a name of the language, and none follows a Rust identifier. A new feature may add words
//! only for the bodies and targets that use it.

use vcl_sparse::layout::Encoding;

use super::{
    Adjustment, ArrayType, Axis, Body, Level, MergedIndex, Op, Order, Scatter, Store, Term,
    Unfolded, UnfoldedIndex, Value, ValueId,
};
use crate::program::panel::{Method, System, Triangle};
use crate::program::{LineOp, Reduction, Sorted};
use crate::target::{Precision, Processor};
use crate::{Dialect, Elem, Target, VERSION};

impl Body {
    /// Names what this body computes on a target, under the generator's [`VERSION`].
    pub fn key(&self, target: &Target) -> String {
        // Precision changes nothing but products, whose results must not be shared across it.
        let precision = match target.precision {
            Precision::Tf32 if self.factors().is_some() => "true",
            Precision::Split if self.factors().is_some() && self.elem() == Elem::F32 => "split",
            _ => "false",
        };
        format!("{VERSION} {} {}", body(self), device(target, precision))
    }
}

/// A name of the language, such as `is_nan`, as `IsNan`.
fn word(name: &str) -> String {
    let capitalised = |part: &str| part[..1].to_uppercase() + &part[1..];
    name.split('_').map(capitalised).collect()
}

fn list<T>(items: &[T], spell: impl Fn(&T) -> String) -> String {
    let items: Vec<_> = items.iter().map(spell).collect();
    format!("[{}]", items.join(", "))
}

/// Guards are left out, so that a statement has one tuning in a loop and outside it.
fn body(body: &Body) -> String {
    let mut fields = format!(
        "rank: {}, arrays: {}, values: {}, stores: {}",
        body.rank,
        list(&body.arrays[..body.guard_arrays().start], array),
        list(&body.values, value),
        list(&body.stores, store),
    );
    if body.batch > 0 {
        fields += &format!(", batch: [{}, {}]", body.batch, body.log4_members);
    }
    if let Some(along) = body.triangle {
        fields += &format!(", triangle: {}", axis(along));
    }
    if body.is_step {
        fields += ", step";
    }
    if (0..body.arrays.len()).any(|array| body.is_of_square_factor(array)) {
        let [deep, inner] =
            [&body.deep_arrays, &body.inner_arrays].map(|it| list(it, usize::to_string));
        fields += &format!(", square: [{deep}, {inner}]");
    }
    if let Some(lines) = body.lines {
        let inner = list(&body.inner_arrays, usize::to_string);
        fields += &format!(", lines: [{}, {}, {inner}]", lines.depth, lines.breadth);
    }
    if let Some(ends) = body.segment {
        fields += &format!(", segment: {}", list(&ends, |&end| id(end)));
    }
    if let Some(merged) = &body.merged {
        let index =
            |it: &MergedIndex| format!("{}{}", it.least, if it.is_exact { "" } else { "+" });
        fields += &format!(
            ", merged: {}",
            list(&merged.indices, |axis| list(axis, index))
        );
    }
    for (side, factor) in ["left", "right"].into_iter().zip(&body.unfolded) {
        if let Some(factor) = factor {
            fields += &format!(", unfolded_{side}: {}", unfolded(factor));
        }
    }
    if body.is_adjusted() {
        let step = |it: &Adjustment| format!("{}({})", word(it.op.name()), it.array);
        fields += &format!(
            ", adjustments: {}",
            list(&body.adjustments, |all| list(all, step))
        );
    }
    if let Some(Scatter { index, sums }) = body.scatter {
        fields += &format!(", scatter: [{}, {sums}]", id(index));
    }
    if let Some(pattern) = body.pattern {
        let Encoding {
            format,
            block,
            narrow,
            sorted,
            split,
            length,
            reach,
            located,
        } = pattern;
        fields += &format!(
            ", pattern: [{}, {block}, {narrow}, {sorted}, {split}, {length}, {reach}, {located}]",
            format.name()
        );
    }
    format!("Body {{ {fields} }}")
}

/// Only what changes a kernel's speed: how many indices it divides for, and which of them meet borders.
fn unfolded(factor: &Unfolded<Term>) -> String {
    let index = |index: &UnfoldedIndex<Term>| {
        let borders = index.steps[1..].iter().filter(|&&step| step != Term::Zero);
        borders.count().to_string()
    };
    let indices = list(&factor.indices, |along| list(along, index));
    format!("[{indices}, {}]", factor.is_wide)
}

fn elem(elem: Elem) -> String {
    word(elem.name())
}

fn axis(axis: Axis) -> &'static str {
    match axis {
        Axis::Row => "Row",
        Axis::Col => "Col",
    }
}

fn level(level: Level) -> &'static str {
    match level {
        Level::Uniform => "Uniform",
        Level::Row => "Row",
        Level::Col => "Col",
        Level::Cell => "Cell",
    }
}

fn reduction(op: Reduction) -> &'static str {
    match op {
        Reduction::Sum => "Sum",
        Reduction::Min => "Min",
        Reduction::Max => "Max",
        Reduction::ArgMin => "ArgMin",
        Reduction::ArgMax => "ArgMax",
    }
}

fn id(id: ValueId) -> String {
    format!("ValueId({})", id.0)
}

fn array(array: &ArrayType) -> String {
    let unit = match array.unit {
        Some(unit) => format!("Some({})", axis(unit)),
        None => "None".into(),
    };
    format!(
        "ArrayType {{ elem: {}, level: {}, unit: {unit} }}",
        elem(array.elem),
        level(array.level),
    )
}

fn value(value: &Value) -> String {
    format!(
        "Value {{ op: {}, elem: {}, level: {} }}",
        op(value.op),
        elem(value.elem),
        level(value.level),
    )
}

fn op(op: Op) -> String {
    match op {
        Op::Load(array) => format!("Load({array})"),
        Op::Gather { array, .. } => {
            format!("Gather({array}, {})", list(&op.operands(), |&it| id(it)))
        }
        Op::Check { holds, code, array } => format!("Check({array}, {}, {})", id(holds), id(code)),
        Op::Constant(number) => format!(
            "Constant(Number {{ elem: {}, bits: {} }})",
            elem(number.elem),
            number.bits
        ),
        Op::Input(input) => format!("Input({input})"),
        Op::Position(along) => format!("Position({})", axis(along)),
        Op::Entry(Order::Rows) => "Entry(Rows)".into(),
        Op::Entry(Order::Stored) => "Entry(Stored)".into(),
        Op::Unary(op, a) => format!("Unary({}, {})", word(op.name()), id(a)),
        Op::Binary(op, a, b) => format!("Binary({}, {}, {})", word(op.name()), id(a), id(b)),
        Op::Select(mask, a, b) => format!("Select({}, {}, {})", id(mask), id(a), id(b)),
        Op::Cast(to, a) => format!("Cast({}, {})", elem(to), id(a)),
        Op::Reduce { op, over, value } => format!(
            "Reduce {{ op: {}, over: {}, value: {} }}",
            reduction(op),
            level(over),
            id(value)
        ),
        Op::Dot { a, b } => format!("Dot({a}, {b})"),
        Op::Along(LineOp::Scan(op), a) => format!("Scan({}, {})", word(op.name()), id(a)),
        Op::Along(LineOp::Sort { gives, descending }, a) => {
            format!(
                "Sort({}, {descending}, {})",
                gives == Sorted::Positions,
                id(a)
            )
        }
        Op::Panel(panel, _) => format!(
            "Panel({}, {})",
            method(panel.method),
            list(&op.operands(), |&it| id(it))
        ),
        Op::Line(side) => format!("Line({side})"),
        Op::Scores {
            op,
            term,
            lines: [a, b],
        } => format!("Scores({}, {}, {a}, {b})", reduction(op), id(term)),
        Op::Weighted { values, .. } => {
            format!("Weighted({values}, {})", list(&op.operands(), |&it| id(it)))
        }
        Op::Product { a, b } => format!("Product {{ a: {a}, b: {b} }}"),
    }
}

fn method(method: Method) -> String {
    let triangle = |it: Triangle| format!("[{}, {}]", it.lower, it.unit);
    match method {
        Method::Solve(System::General) => "Solve".into(),
        Method::Solve(System::Spd) => "SolveSpd".into(),
        Method::Solve(System::Triangular(it)) => format!("Solve{}", triangle(it)),
        Method::Substitute(it) => format!("Substitute{}", triangle(it)),
        Method::LeastSquares => "LeastSquares".into(),
        Method::LeastNorm => "LeastNorm".into(),
        Method::Det => "Det".into(),
        Method::LogAbsDet => "LogAbsDet".into(),
        Method::Cholesky => "Cholesky".into(),
        Method::Lu => "Lu".into(),
        Method::LuUnmoved => "LuUnmoved".into(),
        Method::LuOrder => "LuOrder".into(),
        Method::Reflectors => "Reflectors".into(),
        Method::Q => "Q".into(),
        Method::R => "R".into(),
    }
}

fn store(store: &Store) -> String {
    let (array, value) = (store.array, id(store.value));
    let offset = store
        .offset
        .map(|offset| format!(", offset: {}", id(offset)));
    let guard = store.guard.map(|guard| format!(", guard: {}", id(guard)));
    format!(
        "Store {{ array: {array}, value: {value}{}{} }}",
        offset.unwrap_or_default(),
        guard.unwrap_or_default(),
    )
}

fn device(target: &Target, tf32: &str) -> String {
    let dialect = match target.dialect {
        Dialect::OpenCl => "OpenCl",
        Dialect::Cuda => "Cuda",
    };
    let processor = match target.processor {
        Processor::Gpu => "Gpu",
        Processor::Cpu => "Cpu",
    };
    format!(
        "Target {{ dialect: {dialect}, processor: {processor}, sm: {}, units: {}, \
         max_group_size: {}, shared_bytes: {}, argument_bytes: {}, vector_bytes: {}, \
         shuffle_lanes: {}, fp64: {}, tf32: {tf32} }}",
        target.capabilities.sm,
        target.units,
        target.max_group_size,
        target.shared_bytes,
        target.argument_bytes,
        target.vector_bytes,
        target.shuffle_lanes,
        target.fp64,
    )
}
