//! Loads and stores, in the sizes that a target can move.
//!
//! A target that computes on vectors moves each one whole, from any address. A GPU moves up to 16
//! aligned bytes at once, with small elements packed into 32-bit words.

use super::halves;
use crate::Elem;
use crate::kernel::ir::{Access, Builder, Code, Effect, Expr, Space, Stmt, Ty, Val};
use crate::target::ACCESS_BYTES;

/// Where an access starts, in the kernel that is being written.
#[derive(Clone, Copy)]
pub(super) struct Place<'k> {
    memory: usize,
    /// The size of the memory's own elements, in which `index` counts.
    unit_bytes: usize,
    is_global: bool,
    index: Val<'k>,
    stored: Elem,
}

impl<'k> Place<'k> {
    pub fn new(code: &Code, access: Access, index: Val<'k>) -> Self {
        let memory = &code.allocations[access.memory];
        Self {
            memory: access.memory,
            unit_bytes: memory.elem.bytes(),
            is_global: matches!(memory.space, Space::Global { .. }),
            index,
            stored: access.stored,
        }
    }

    fn builder(self) -> &'k Builder {
        self.index.builder()
    }

    /// The place `count` stored elements further on.
    fn at(self, count: usize) -> Self {
        let index = self.index + count * self.stored.bytes() / self.unit_bytes;
        Self { index, ..self }
    }

    fn access(self, stored: Elem) -> Access {
        Access {
            memory: self.memory,
            index: self.index.id,
            stored,
            aligned: !self.builder().target().is_cpu(),
        }
    }

    /// How `width` scalars move: so many in each access, and so many to a 32-bit word.
    fn grouping(self, width: usize) -> (usize, usize) {
        let bytes = self.stored.bytes();
        if width * bytes < 4 || self.builder().target().is_cpu() {
            (1, 1)
        } else {
            (width.min(ACCESS_BYTES / bytes), (4 / bytes).max(1))
        }
    }

    /// The registers of the value that lies here.
    pub fn load(self, ty: Ty) -> Vec<Val<'k>> {
        let k = self.builder();
        let read = |place: Self, stored, width| {
            k.define(Expr::Load(place.access(stored)), Ty::new(ty.elem, width))
        };
        if k.target().computes_on_vectors() {
            return vec![read(self, self.stored, ty.width)];
        }
        let (each, per_word) = self.grouping(ty.width);
        let bits = 8 * self.stored.bytes();
        let access = |start: usize| {
            if per_word == 1 {
                return read(self.at(start), self.stored, each).elements();
            }
            let words = read(self.at(start), Elem::U32, each / per_word).elements();
            let field =
                |n: usize| (words[n / per_word] >> (n % per_word * bits)) & ((1usize << bits) - 1);
            (0..each).map(field).collect()
        };
        (0..ty.width).step_by(each).flat_map(access).collect()
    }

    /// Writes the registers of a value.
    pub fn store(self, mut registers: Vec<Val<'k>>) {
        let target = self.builder().target();
        let (each, per_word) = self.grouping(registers.len());
        if self.stored.is_half() && registers[0].ty().elem == Elem::F32 {
            if target.capabilities.packed_conversions && per_word == 2 {
                let pair = |pair| halves::narrow_pair(pair, self.stored);
                for (n, part) in registers.chunks(each).enumerate() {
                    let words: Vec<_> = part.chunks(2).map(pair).collect();
                    self.at(n * each).write(Elem::U32, &words);
                }
                return;
            }
            (registers.iter_mut()).for_each(|it| *it = halves::narrow(*it, self.stored));
        }
        let bits = 8 * self.stored.bytes();
        let word = |fields: &[Val<'k>]| {
            (1..per_word).fold(fields[0], |word, n| word | (fields[n] << (n * bits)))
        };
        let stored = if per_word == 1 {
            self.stored
        } else {
            Elem::U32
        };
        for (n, part) in registers.chunks(each).enumerate() {
            let words: Vec<_> = part.chunks(per_word).map(word).collect();
            self.at(n * each).write(stored, &words);
        }
    }

    /// Writes registers in one access.
    fn write(self, stored: Elem, registers: &[Val<'k>]) {
        let (k, width) = (self.builder(), registers.len());
        if !(self.is_global && width > 1 && k.target().capabilities.inline_ptx) {
            return k.push(Stmt::Store(self.access(stored), Val::pack(registers).id));
        }
        // NVRTC 13 forgets the alignment of vector stores whose addresses share a base, and then
        // stores each element alone. Inline PTX keeps them whole.
        let operands: Vec<_> = (1..=width).map(|n| format!("%{n}")).collect();
        let (bits, operands) = (8 * stored.bytes(), operands.join(", "));
        let text = format!("st.global.v{width}.b{bits} [%0], {{{operands}}};");
        let address = k.define(Expr::Address(self.memory, self.index.id), Elem::U64.into());
        k.asm(text, Effect::Memory, &[], &[&[address], registers].concat());
    }
}
