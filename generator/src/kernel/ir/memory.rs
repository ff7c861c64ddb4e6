//! Pointers to global and shared memory, and the accesses through them.

use super::{Access, Builder, Effect, Expr, Memory, Operand, Space, Stmt, Ty, Val};
use crate::Elem;
use crate::kernel::signature::Arg;
use crate::kernel::size::Size;
use crate::target::ACCESS_BYTES;

/// A place in an array of elements.
#[derive(Clone, Copy)]
pub struct Ptr<'k> {
    memory: usize,
    elem: Elem,
    index: Val<'k>,
}

impl Builder {
    /// The first element of one of the group's arrays.
    pub fn array(&self, name: &str, array: usize, elem: Elem) -> Ptr<'_> {
        let start = self.global(name, Arg::Array(array), elem);
        start.at(self.size(&format!("{name}_offset"), &Size::Offset(array)))
    }

    /// The start of one of the routine's scratch buffers.
    pub fn scratch(&self, name: &str, scratch: usize, elem: Elem) -> Ptr<'_> {
        self.global(name, Arg::Scratch(scratch), elem)
    }

    fn global(&self, name: &str, arg: Arg, elem: Elem) -> Ptr<'_> {
        let param = self.param(name, arg, elem);
        let space = Space::Global { param };
        let known = self
            .state
            .borrow()
            .memories
            .iter()
            .position(|memory| memory.space == space);
        let name = self.state.borrow().params[param].name.clone();
        match known {
            Some(memory) => Ptr {
                memory,
                elem,
                index: self.int(0),
            },
            None => self.memory(Memory { name, elem, space }),
        }
    }

    /// An array that a group's lanes share, aligned for any vector access.
    pub fn shared(&self, name: &str, elem: Elem, len: usize) -> Ptr<'_> {
        self.shared_aligned(name, elem, len, self.target().vector_bytes)
    }

    /// [`Builder::shared`], aligned to `align` bytes.
    pub fn shared_aligned(&self, name: &str, elem: Elem, len: usize, align: usize) -> Ptr<'_> {
        let memory = {
            let state = &mut *self.state.borrow_mut();
            let offset = state.shared_bytes.next_multiple_of(align);
            state.shared_bytes = offset + len * elem.bytes();
            Memory {
                name: state.names.fresh(name),
                elem,
                space: Space::Shared { len, align, offset },
            }
        };
        self.memory(memory)
    }

    fn memory(&self, memory: Memory) -> Ptr<'_> {
        let (elem, index) = (memory.elem, self.int(0));
        let memories = &mut self.state.borrow_mut().memories;
        memories.push(memory);
        Ptr {
            memory: memories.len() - 1,
            elem,
            index,
        }
    }
}

impl<'k> Ptr<'k> {
    /// The stored type.
    pub fn elem(self) -> Elem {
        self.elem
    }

    /// The place `distance` elements further on.
    pub fn at(self, distance: impl Operand<'k>) -> Self {
        Self {
            index: self.index + distance,
            ..self
        }
    }

    /// Reads `width` consecutive elements as their compute type. On a GPU the place must be
    /// aligned to `width` elements.
    pub fn load(self, width: usize) -> Val<'k> {
        self.decode(self.load_bits(width))
    }

    /// Reads `width` elements that lie `stride` apart.
    pub fn gather(self, width: usize, stride: Val<'k>) -> Val<'k> {
        let elements: Vec<_> = (0..width)
            .map(|element| self.at(stride * element).load_bits(1))
            .collect();
        self.decode(Val::pack(&elements))
    }

    /// Writes consecutive elements, rounding them to the stored type. Aligned as for
    /// [`Ptr::load`].
    pub fn store(self, value: Val<'k>) {
        match value.narrow_pairs(self.elem) {
            Some(words) => self.store_as(Elem::U32, words),
            None => self.store_bits(self.encode(value)),
        }
    }

    /// Writes elements `stride` apart.
    pub fn scatter(self, value: Val<'k>, stride: Val<'k>) {
        for (element, bits) in self.encode(value).elements().into_iter().enumerate() {
            self.at(stride * element).store_bits(bits);
        }
    }

    fn decode(self, bits: Val<'k>) -> Val<'k> {
        match self.elem {
            Elem::Bool => bits.ne(0),
            Elem::F16 | Elem::Bf16 => bits.widen(self.elem),
            _ => bits,
        }
    }

    fn encode(self, value: Val<'k>) -> Val<'k> {
        assert_eq!(value.ty().elem, self.elem.compute());
        match self.elem {
            Elem::Bool => value.cast(Elem::U32),
            Elem::F16 | Elem::Bf16 => value.narrow(self.elem),
            _ => value,
        }
    }

    /// How `width` elements move: so many in each access, and so many to a 32-bit word.
    fn grouping(self, width: usize) -> (usize, usize) {
        let bytes = self.elem.bytes();
        if self.index.k.target().is_cpu() {
            (width, 1)
        } else if width * bytes < 4 {
            (1, 1)
        } else {
            (width.min(ACCESS_BYTES / bytes), (4 / bytes).max(1))
        }
    }

    /// [`Ptr::load`], with masks and 16-bit floats left as their bits, each in a `u32`.
    pub fn load_bits(self, width: usize) -> Val<'k> {
        let (each, per_word) = self.grouping(width);
        let bits = 8 * self.elem.bytes();
        let access = |start: usize| {
            if per_word == 1 {
                return self.at(start).load_as(self.elem, each);
            }
            let words = self
                .at(start)
                .load_as(Elem::U32, each / per_word)
                .elements();
            let field =
                |n: usize| (words[n / per_word] >> (n % per_word * bits)) & ((1usize << bits) - 1);
            Val::pack(&(0..each).map(field).collect::<Vec<_>>())
        };
        if each == width {
            return access(0);
        }
        Val::pack(
            &(0..width)
                .step_by(each)
                .flat_map(|start| access(start).elements())
                .collect::<Vec<_>>(),
        )
    }

    /// The reverse of [`Ptr::load_bits`].
    pub fn store_bits(self, value: Val<'k>) {
        let width = value.ty().width;
        let (each, per_word) = self.grouping(width);
        let bits = 8 * self.elem.bytes();
        for start in (0..width).step_by(each) {
            let part = value.slice(start, each);
            if per_word == 1 {
                self.at(start).store_as(self.elem, part);
                continue;
            }
            let word = |fields: &[Val<'k>]| {
                (1..per_word).fold(fields[0], |word, n| word | (fields[n] << (n * bits)))
            };
            let words: Vec<_> = part.elements().chunks(per_word).map(word).collect();
            self.at(start).store_as(Elem::U32, Val::pack(&words));
        }
    }

    /// One access that reads the bytes here as `width` elements of another type.
    pub fn load_as(self, stored: Elem, width: usize) -> Val<'k> {
        let elem = if stored.bytes() < 4 {
            Elem::U32
        } else {
            stored
        };
        self.index
            .k
            .define(Expr::Load(self.access(stored)), Ty::new(elem, width))
    }

    /// The reverse of [`Ptr::load_as`].
    pub fn store_as(self, stored: Elem, value: Val<'k>) {
        self.mark_written();
        let global = matches!(self.space(), Space::Global { .. });
        if global
            && self.index.k.target().capabilities.inline_ptx
            && value.ty().width > 1
            && stored.bytes() >= 4
        {
            return self.store_vector(value);
        }
        self.index
            .k
            .push(Stmt::Store(self.access(stored), value.id));
    }

    /// NVRTC 13 forgets the alignment of vector stores whose addresses share a base, and then
    /// stores each element alone. Inline PTX keeps them whole.
    fn store_vector(self, value: Val<'k>) {
        let Ty { elem, width } = value.ty();
        let operands: Vec<_> = (1..=width).map(|n| format!("%{n}")).collect();
        let (bits, operands) = (8 * elem.bytes(), operands.join(", "));
        let text = format!("st.global.v{width}.b{bits} [%0], {{{operands}}};");
        let inputs = [vec![self.address()], value.elements()].concat();
        self.index.k.asm(text, Effect::Memory, &[], &inputs);
    }

    fn access(self, stored: Elem) -> Access {
        Access {
            memory: self.memory,
            index: self.index.id,
            stored,
        }
    }

    fn space(self) -> Space {
        self.index.k.state.borrow().memories[self.memory].space
    }

    fn mark_written(self) {
        if let Space::Global { param } = self.space() {
            self.index.k.state.borrow_mut().params[param].written = true;
        }
    }

    /// The address for inline PTX: a `u32` in shared memory, else a `u64`.
    pub fn address(self) -> Val<'k> {
        let elem = if matches!(self.space(), Space::Shared { .. }) {
            Elem::U32
        } else {
            Elem::U64
        };
        self.index
            .k
            .define(Expr::Address(self.memory, self.index.id), elem.into())
    }
}
