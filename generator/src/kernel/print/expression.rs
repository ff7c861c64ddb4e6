//! Prints values.

use super::inlining::{Fate, fates};
use super::spellings::Spellings;
use crate::kernel::ir::{Access, Code, Expr, Id, Infix, Kernel, Space, Ty};
use crate::kernel::signature::Param;
use crate::{Elem, Number};

/// How tightly an expression binds, from the loosest. Rarely mixed operators share a rank,
/// and so get brackets.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Loose,
    Comparison,
    Sum,
    Product,
    Prefix,
    Atom,
}

/// A legal kernel's values and variables, with their identifiers.
pub(super) struct Expressions<'a> {
    pub code: &'a Code,
    pub spellings: &'a Spellings,
    pub fates: Vec<Fate>,
    pub names: Vec<String>,
    pub variables: Vec<String>,
    params: &'a [Param],
}

impl<'a> Expressions<'a> {
    pub fn new(kernel: &'a Kernel, spellings: &'a Spellings) -> Self {
        let code = &kernel.code;
        let fates = fates(code);
        let mut taken = code.names.clone();
        let variables = code.variables.iter();
        let variables = variables.map(|it| taken.fresh(it.name)).collect();
        let name = |id: Id| match code.values[id].name {
            Some(name) => taken.fresh(name),
            None if fates[id] == Fate::Named => taken.fresh("v"),
            None => String::new(),
        };
        let names = (0..code.values.len()).map(name).collect();
        Self {
            code,
            spellings,
            fates,
            names,
            params: &kernel.params,
            variables,
        }
    }

    /// A type in registers. A vector mask is a vector of 32-bit integers, each 0 or -1.
    pub fn ty(&self, ty: Ty) -> String {
        match ty {
            Ty {
                elem: Elem::Bool,
                width: 1,
            } => "bool".to_owned(),
            Ty {
                elem: Elem::Bool,
                width,
            } => (self.spellings.stored)(Elem::I32, width),
            Ty { elem, width } => (self.spellings.stored)(elem, width),
        }
    }

    /// A use of a value.
    pub fn value(&self, id: Id) -> String {
        self.operand(id, Binding::Loose)
    }

    /// The expression that defines a value.
    pub fn definition(&self, id: Id) -> String {
        self.spell(id).0
    }

    fn operand(&self, id: Id, least: Binding) -> String {
        if self.fates[id] == Fate::Named {
            return self.names[id].clone();
        }
        let (text, binding) = self.spell(id);
        if binding < least {
            format!("({text})")
        } else {
            text
        }
    }

    fn list(&self, ids: &[Id]) -> String {
        ids.iter()
            .map(|&id| self.value(id))
            .collect::<Vec<_>>()
            .join(", ")
    }

    fn spell(&self, id: Id) -> (String, Binding) {
        let value = &self.code.values[id];
        let (ty, spellings) = (value.ty, self.spellings);
        let atom = |text: String| (text, Binding::Atom);
        let prefixed = |text: String| (text, Binding::Prefix);
        match &value.expr {
            Expr::Constant(number) => prefixed(self.literal(*number)),
            Expr::Param(param) => atom(self.params[*param].name.clone()),
            Expr::ParamAddress(param) => {
                prefixed(format!("({})&{}", self.ty(ty), self.params[*param].name))
            }
            Expr::Lane => prefixed(spellings.lane.to_owned()),
            Expr::GroupId => prefixed(spellings.group_id.to_owned()),
            Expr::Counter => atom(self.names[id].clone()),
            Expr::Get(variable) => atom(self.variables[*variable].clone()),
            Expr::Infix(op, a, b) => self.infix(*op, *a, *b),
            Expr::Negate(a) => {
                let sign = if ty.elem == Elem::Bool { '!' } else { '-' };
                prefixed(format!("{sign}{}", self.operand(*a, Binding::Atom)))
            }
            Expr::Call(function, ids) => atom(self.call(function, ty, ids)),
            Expr::Select(ids) => {
                let [mut mask, then, otherwise] =
                    ids.map(|id| self.operand(id, Binding::Comparison));
                if ty.width > 1 && ty.elem.bytes() == 8 {
                    mask = self.convert_vector(Ty::new(Elem::I64, ty.width), &mask);
                }
                (format!("{mask} ? {then} : {otherwise}"), Binding::Loose)
            }
            Expr::Convert(a) => prefixed(self.convert(&self.ty(ty), *a)),
            Expr::Reinterpret(a) => prefixed(format!(
                "{}({})",
                (spellings.reinterpret)(ty),
                self.value(*a)
            )),
            Expr::Splat(a) if ty.elem == Elem::Bool => {
                let element = format!("{} ? -1 : 0", self.operand(*a, Binding::Comparison));
                prefixed((spellings.pack)(&self.ty(ty), &element))
            }
            Expr::Splat(a) => prefixed((spellings.pack)(&self.ty(ty), &self.value(*a))),
            Expr::Pack(ids) => prefixed((spellings.pack)(&self.ty(ty), &self.list(ids))),
            Expr::Extract(a, start) => {
                let (selectors, prefix) = spellings.elements;
                atom(format!(
                    "{}{prefix}{}",
                    self.operand(*a, Binding::Atom),
                    &selectors[*start..start + ty.width]
                ))
            }
            Expr::Load(access) => prefixed(self.load(*access, ty)),
            Expr::ShuffleXor(a, lanes) => {
                atom((spellings.ptx().shuffle_xor)(&self.value(*a), *lanes))
            }
            Expr::Address(memory, index) => {
                let function = if ty.elem == Elem::U32 {
                    spellings.ptx().shared_address
                } else {
                    ""
                };
                prefixed(format!(
                    "({}){function}({})",
                    self.ty(ty),
                    self.pointer(*memory, *index)
                ))
            }
            Expr::Unary(..)
            | Expr::Binary(..)
            | Expr::MulAdd(_)
            | Expr::Cast(..)
            | Expr::Widen(..)
            | Expr::Narrow(..) => unreachable!("the kernel is legal"),
        }
    }

    fn call(&self, function: &str, ty: Ty, ids: &[Id]) -> String {
        let suffix = if ty.elem == Elem::F32 {
            self.spellings.f32_suffix
        } else {
            ""
        };
        format!("{function}{suffix}({})", self.list(ids))
    }

    fn convert(&self, to: &str, id: Id) -> String {
        match self.code.values[id].ty.width {
            1 => format!("({to}){}", self.operand(id, Binding::Prefix)),
            _ => (self.spellings.vectors().convert)(to, &self.value(id)),
        }
    }

    fn convert_vector(&self, to: Ty, vector: &str) -> String {
        (self.spellings.vectors().convert)(&self.ty(to), vector)
    }

    fn infix(&self, op: Infix, a: Id, b: Id) -> (String, Binding) {
        let ty = self.code.values[a].ty;
        if let Some(function) = (self.spellings.rounded)(op, ty.elem) {
            return (format!("{function}({})", self.list(&[a, b])), Binding::Atom);
        }
        let (symbol, binding) = match op {
            Infix::Add => ("+", Binding::Sum),
            Infix::Sub => ("-", Binding::Sum),
            Infix::Mul => ("*", Binding::Product),
            Infix::Div => ("/", Binding::Product),
            Infix::Rem => ("%", Binding::Product),
            Infix::Shl => ("<<", Binding::Loose),
            Infix::Shr => (">>", Binding::Loose),
            Infix::And => (
                if ty.elem == Elem::Bool { "&&" } else { "&" },
                Binding::Loose,
            ),
            Infix::Or => (
                if ty.elem == Elem::Bool { "||" } else { "|" },
                Binding::Loose,
            ),
            Infix::Xor => ("^", Binding::Loose),
            Infix::Lt => ("<", Binding::Comparison),
            Infix::Le => ("<=", Binding::Comparison),
            Infix::Gt => (">", Binding::Comparison),
            Infix::Ge => (">=", Binding::Comparison),
            Infix::Eq => ("==", Binding::Comparison),
            Infix::Ne => ("!=", Binding::Comparison),
        };
        let (left, right) = match binding {
            Binding::Sum => (Binding::Sum, Binding::Product),
            Binding::Product => (Binding::Product, Binding::Prefix),
            Binding::Comparison => (Binding::Sum, Binding::Sum),
            _ if ty.elem == Elem::Bool => (Binding::Comparison, Binding::Comparison),
            _ => (Binding::Prefix, Binding::Prefix),
        };
        let text = format!(
            "{} {symbol} {}",
            self.operand(a, left),
            self.operand(b, right)
        );
        if op.compares() && ty.width > 1 && ty.elem.bytes() == 8 {
            let mask = Ty::new(Elem::Bool, ty.width);
            return (self.convert_vector(mask, &text), Binding::Atom);
        }
        (text, binding)
    }

    fn literal(&self, number: Number) -> String {
        let [long, unsigned_long] = self.spellings.long_suffixes;
        let (value, bits) = (number.to_f64(), number.bits);
        let reinterpret = || (self.spellings.reinterpret)(number.elem.into());
        // The least integer's magnitude does not fit its type, so it is no literal.
        match number.elem {
            Elem::Bool => (bits != 0).to_string(),
            Elem::I32 if bits as i32 == i32::MIN => format!("({} - 1)", i32::MIN + 1),
            Elem::I32 => (bits as i32).to_string(),
            Elem::U32 => format!("{bits}u"),
            Elem::I64 if bits as i64 == i64::MIN => format!("({}{long} - 1)", i64::MIN + 1),
            Elem::I64 => format!("{}{long}", bits as i64),
            Elem::U64 => format!("{bits}{unsigned_long}"),
            Elem::F64 if value.is_finite() => format!("{value:?}"),
            Elem::F64 => format!("{}({bits:#x}{unsigned_long})", reinterpret()),
            _ if value.is_finite() => format!("{:?}f", value as f32),
            _ => format!("{}({bits:#x}u)", reinterpret()),
        }
    }

    fn pointer(&self, memory: usize, index: Id) -> String {
        format!(
            "&{}[{}]",
            self.code.allocations[memory].name,
            self.value(index)
        )
    }

    /// The address of an access, as a pointer to `width` of its elements.
    fn cast_pointer(&self, access: Access, width: usize, constness: &str) -> String {
        let memory = &self.code.allocations[access.memory];
        let pointer = self.pointer(access.memory, access.index);
        if width == 1 && access.stored == memory.elem {
            return pointer;
        }
        let [global, shared] = self.spellings.pointers;
        let space = match memory.space {
            Space::Global { .. } => global,
            Space::Shared { .. } => shared,
        };
        format!(
            "({space}{constness}{} *){pointer}",
            (self.spellings.stored)(access.stored, width)
        )
    }

    /// The memory of an aligned access.
    fn place(&self, access: Access, width: usize, constness: &str) -> String {
        let pointer = self.cast_pointer(access, width, constness);
        pointer
            .strip_prefix('&')
            .map_or_else(|| format!("*{pointer}"), str::to_owned)
    }

    fn load(&self, access: Access, ty: Ty) -> String {
        if ty.width == 1 || access.aligned {
            return self.place(access, ty.width, "const ");
        }
        let pointer = self.cast_pointer(access, 1, "const ");
        let load = (self.spellings.vectors().load)(ty.width, &pointer);
        if access.stored == ty.elem {
            load
        } else {
            self.convert_vector(ty, &load)
        }
    }

    /// The statement that adds a value to memory atomically.
    pub fn atomic_add(&self, access: Access, id: Id) -> String {
        let pointer = self.cast_pointer(access, 1, "");
        format!(
            "{}({pointer}, {});",
            self.spellings.atomic_add,
            self.value(id)
        )
    }

    /// The statement that stores a value.
    pub fn store(&self, access: Access, id: Id) -> String {
        let ty = self.code.values[id].ty;
        let value = if access.stored == ty.elem {
            self.value(id)
        } else {
            self.convert(&(self.spellings.stored)(access.stored, ty.width), id)
        };
        if ty.width == 1 || access.aligned {
            return format!("{} = {value};", self.place(access, ty.width, ""));
        }
        let pointer = self.cast_pointer(access, 1, "");
        (self.spellings.vectors().store)(ty.width, &value, &pointer)
    }
}
