//! Prints a kernel's signature, declarations and statements.

use super::expression::Expressions;
use super::inlining::Fate;
use super::spellings::Spellings;
use crate::Elem;
use crate::kernel::ir::{Asm, Effect, Space, Stmt, Unroll};
use crate::kernel::legalise::Legal;
use crate::kernel::signature::{Arg, Param};

const INDENT: &str = "    ";

struct Printer<'a> {
    exprs: Expressions<'a>,
    out: String,
    depth: usize,
}

pub(super) fn kernel(legal: &Legal, spellings: &Spellings) -> String {
    let kernel = legal.kernel();
    let params: Vec<_> = kernel
        .params
        .iter()
        .map(|param| format!("\n{INDENT}{}", parameter(param, spellings)))
        .collect();
    let out = format!(
        "{} {}({})\n{{\n",
        (spellings.kernel)(kernel),
        kernel.name,
        params.join(",")
    );
    let mut printer = Printer {
        exprs: Expressions::new(kernel, spellings),
        out,
        depth: 1,
    };
    printer.arrays(kernel.dynamic_shared_bytes > 0);
    printer.statements(&kernel.code.body);
    printer.out + "}\n"
}

fn parameter(param: &Param, spellings: &Spellings) -> String {
    let (ty, name) = ((spellings.stored)(param.elem, 1), &param.name);
    if matches!(param.arg, Arg::TensorMap(_)) {
        return format!("const {} {name}", spellings.ptx().tensor_map_type);
    }
    if matches!(param.arg, Arg::Input(_) | Arg::Size(_)) {
        return format!("const {ty} {name}");
    }
    format!(
        "{}{}{ty} *{name}",
        spellings.pointers[0],
        if param.written { "" } else { "const " }
    )
}

impl Printer<'_> {
    fn line(&mut self, text: &str) {
        self.out
            .extend(std::iter::repeat_n(INDENT, self.depth).chain([text, "\n"]));
    }

    /// Declares the shared arrays, as parts of one block if `dynamic`.
    fn arrays(&mut self, dynamic: bool) {
        let Expressions {
            code, spellings, ..
        } = self.exprs;
        if dynamic {
            self.line(&format!(
                "{} shared_memory[];",
                spellings.ptx().dynamic_shared
            ));
        }
        for memory in &code.allocations {
            let (ty, name) = ((spellings.stored)(memory.elem, 1), &memory.name);
            match memory.space {
                Space::Global { .. } => {}
                Space::Shared { offset, .. } if dynamic => {
                    self.line(&format!(
                        "{ty} *const {name} = ({ty} *)(shared_memory + {offset});"
                    ));
                }
                Space::Shared { len, align, .. } => self.line(&format!(
                    "{} {ty} {name}[{len}] __attribute__((aligned({align})));",
                    spellings.shared
                )),
            }
        }
    }

    fn nested(&mut self, head: &str, block: &[Stmt]) {
        self.line(head);
        self.depth += 1;
        self.statements(block);
        self.depth -= 1;
    }

    fn statements(&mut self, block: &[Stmt]) {
        for statement in block {
            if let Some(last_line) = self.statement(statement) {
                self.line(&last_line);
            }
        }
    }

    /// Prints a statement but for its last line, which it returns.
    fn statement(&mut self, statement: &Stmt) -> Option<String> {
        let (exprs, code) = (&self.exprs, self.exprs.code);
        Some(match *statement {
            Stmt::Let(id) if exprs.fates[id] != Fate::Named => return None,
            Stmt::Let(id) => format!(
                "const {} {} = {};",
                exprs.ty(code.values[id].ty),
                exprs.names[id],
                exprs.definition(id)
            ),
            Stmt::Declare(variable, init) => {
                let ty = exprs.ty(code.variables[variable].ty);
                let init = init
                    .map(|id| format!(" = {}", exprs.value(id)))
                    .unwrap_or_default();
                format!("{ty} {}{init};", exprs.variables[variable])
            }
            Stmt::Set(variable, id) => {
                format!("{} = {};", exprs.variables[variable], exprs.value(id))
            }
            Stmt::Store(access, id) => exprs.store(access, id),
            Stmt::Add(access, id) => exprs.atomic_add(access, id),
            Stmt::For {
                counter,
                start,
                end,
                step,
                unroll,
                ref body,
            } => {
                let (ty, name) = (exprs.ty(code.values[counter].ty), &exprs.names[counter]);
                let [start, end, step] = [start, end, step].map(|id| exprs.value(id));
                let head =
                    format!("for ({ty} {name} = {start}; {name} < {end}; {name} += {step}) {{");
                if let Unroll::By(copies) = unroll {
                    self.line(&format!("#pragma unroll {copies}"));
                }
                self.nested(&head, body);
                "}".to_owned()
            }
            Stmt::If {
                condition,
                ref then,
                ref otherwise,
            } => {
                self.nested(&format!("if ({}) {{", exprs.value(condition)), then);
                if !otherwise.is_empty() {
                    self.nested("} else {", otherwise);
                }
                "}".to_owned()
            }
            Stmt::Barrier => exprs.spellings.barrier.to_owned(),
            Stmt::Asm(ref asm) => self.asm(asm),
            Stmt::AwaitLaunch { .. } => unreachable!("the kernel is legal"),
            Stmt::Comment(text) => format!("// {text}"),
        })
    }

    fn asm(&self, asm: &Asm) -> String {
        let code = self.exprs.code;
        let register = |elem: Elem| match elem {
            Elem::F32 => 'f',
            Elem::F64 => 'd',
            Elem::I64 | Elem::U64 => 'l',
            _ => 'r',
        };
        let (volatile, mode, clobber) = match asm.effect {
            Effect::Pure => ("", '=', ""),
            Effect::Update => (" volatile", '+', ""),
            Effect::Memory => (" volatile", '=', " : \"memory\""),
            Effect::UpdateMemory => (" volatile", '+', " : \"memory\""),
        };
        let output = |&variable: &usize| {
            format!(
                "\"{mode}{}\"({})",
                register(code.variables[variable].ty.elem),
                self.exprs.variables[variable]
            )
        };
        let input = |&id: &usize| {
            format!(
                "\"{}\"({})",
                register(code.values[id].ty.elem),
                self.exprs.value(id)
            )
        };
        let outputs = asm
            .outputs
            .iter()
            .map(output)
            .collect::<Vec<_>>()
            .join(", ");
        let inputs = asm.inputs.iter().map(input).collect::<Vec<_>>().join(", ");
        format!(
            "asm{volatile}({:?} : {outputs} : {inputs}{clobber});",
            asm.text
        )
    }
}
