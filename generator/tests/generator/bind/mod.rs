//! Binding: statements and operands to programs.

mod errors;
mod fuzz;
mod lowering;
mod views;

use vcl_generator::bind::{self, Index, Operand};
use vcl_generator::program::expand::expand;
use vcl_generator::program::number::Input;
use vcl_generator::program::simplify::simplify;
use vcl_generator::program::{Expr, NodeId};
use vcl_generator::{Elem, Program, Shape, Storage, View};
use vcl_syntax::{Origin, Tree, parse};

/// The operands of every test, by name. Any other name is an `f32` vector of 3.
fn operand(name: &str, storage: usize) -> Operand {
    let (elem, shape) = match name {
        "a" | "b" => return Operand::Number(Elem::F32),
        "s" => (Elem::F32, Shape::Scalar),
        "A" | "B" | "C" => (Elem::F32, Shape::Matrix(3, 3)),
        "Wide" => (Elem::F32, Shape::Matrix(3, 8)),
        "Tall" => (Elem::F32, Shape::Matrix(8, 3)),
        "Big" => (Elem::F32, Shape::Matrix(600, 610)),
        "long" => (Elem::F32, Shape::Vector(8)),
        "none" => (Elem::F32, Shape::Vector(0)),
        "d" => (Elem::F64, Shape::Vector(3)),
        "h" => (Elem::F16, Shape::Vector(3)),
        "i" => (Elem::I32, Shape::Vector(3)),
        "u" => (Elem::U32, Shape::Vector(3)),
        "m" => (Elem::Bool, Shape::Vector(3)),
        _ => (Elem::F32, Shape::Vector(3)),
    };
    Operand::View(View::dense(Storage::Operand(storage), elem, shape))
}

/// Binds a tree to those operands. Every index is 2, and every given type `f64`.
fn bind_tree(tree: &Tree) -> Result<Program, bind::Error> {
    let mut operands = Vec::new();
    let mut buffers = 0;
    for used in &tree.operands {
        let operand = operand(&used.name, buffers);
        buffers += usize::from(matches!(operand, Operand::View(_)));
        operands.push(operand);
    }
    let indices = vec![Index::At(2); tree.indices.len()];
    bind::bind(
        tree,
        &operands,
        &indices,
        &vec![Elem::F64; tree.types.len()],
    )
}

fn try_bind(text: &str) -> Result<Program, bind::Error> {
    bind_tree(&parse(text, Origin::Text).unwrap_or_else(|error| panic!("{error}")))
}

fn bound(text: &str) -> Program {
    try_bind(text).unwrap_or_else(|error| panic!("{error}"))
}

/// The value of the last statement as the planner gets it, in prefix form.
fn lowered(text: &str) -> String {
    let program = expand(
        &simplify(&bound(text)),
        &vcl_generator::Target::opencl_gpu(),
    );
    let (_, value) = program.statements.last().unwrap().write().unwrap();
    show(&program, value)
}

fn show(program: &Program, id: NodeId) -> String {
    let node = &program[id];
    let name = match node.expr {
        Expr::Load(view) => return program.name_of(view.storage).into(),
        Expr::Constant(number) => return format!("{}{}", number.to_f64(), node.elem),
        Expr::Input(Input::Given(given)) => return program.number_names[given].clone(),
        Expr::Input(Input::Derived(number)) => return format!("<{}>", number.to_f64()),
        Expr::Iota => return "iota".into(),
        Expr::Unary(op, _) => op.name().into(),
        Expr::Binary(op, ..) => op.name().into(),
        Expr::Reduce { op, .. } => format!("{op:?}"),
        Expr::Broadcast(_, places) if node.shape.rank() == 2 => match places[..] {
            [0] => "AsCols".into(),
            [1] => "AsRows".into(),
            _ => "Transpose".into(),
        },
        Expr::Cast(_) => node.elem.to_string(),
        ref other => format!("{other:?}").split('(').next().unwrap().into(),
    };
    let operands = node.expr.operands().into_iter();
    let operands: Vec<_> = operands.map(|id| show(program, id)).collect();
    format!("{name}({})", operands.join(", "))
}
