//! Pointers to global and shared memory, and the accesses through them.

use super::builder::Builder;
use super::code::{Access, Allocation, Expr, Space, Stmt, Ty};
use super::val::{IntoVal, Val};
use crate::Elem;
use crate::kernel::signature::Arg;
use crate::kernel::size::Size;

/// A place in an array of elements.
#[derive(Clone, Copy)]
pub struct Ptr<'k> {
    memory: usize,
    elem: Elem,
    index: Val<'k>,
}

impl Builder {
    /// The first element of one of the nest's arrays.
    pub fn array(&self, name: &str, array: usize, elem: Elem) -> Ptr<'_> {
        let start = self.global(name, Arg::Array(array), elem);
        let start = start.at(self.size(&format!("{name}_offset"), &Size::Offset(array)));
        let indices = self.batch_indices().into_iter().enumerate();
        indices.fold(start, |start, (at, index)| {
            let stride = Size::BatchStride(array, at);
            start.at(index * self.size(&format!("{name}_batch_stride"), &stride))
        })
    }

    /// The start of one of the routine's scratch buffers.
    pub fn scratch(&self, name: &str, scratch: usize, elem: Elem) -> Ptr<'_> {
        let start = self.global(name, Arg::Scratch(scratch), elem);
        self.member().map_or(start, |member| {
            start.at(member * self.size(&format!("{name}_share"), &Size::MemberScratch(scratch)))
        })
    }

    fn global(&self, name: &str, arg: Arg, elem: Elem) -> Ptr<'_> {
        let param = self.param(name, arg, elem);
        let space = Space::Global { param };
        let known = self
            .state
            .borrow()
            .allocations
            .iter()
            .position(|memory| memory.space == space);
        let name = self.state.borrow().params[param].name.clone();
        match known {
            Some(memory) => Ptr {
                memory,
                elem,
                index: self.int(0),
            },
            None => self.memory(Allocation { name, elem, space }),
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
            Allocation {
                name: state.names.fresh(name),
                elem,
                space: Space::Shared { len, align, offset },
            }
        };
        self.memory(memory)
    }

    fn memory(&self, memory: Allocation) -> Ptr<'_> {
        let (elem, index) = (memory.elem, self.int(0));
        let allocations = &mut self.state.borrow_mut().allocations;
        allocations.push(memory);
        Ptr {
            memory: allocations.len() - 1,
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

    /// A number that only equal places in its memory have.
    pub fn serial(self) -> usize {
        self.index.serial()
    }

    /// The place `distance` elements further on.
    pub fn at(self, distance: impl IntoVal<'k>) -> Self {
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
        if self.elem.is_half() {
            assert_eq!(value.ty().elem, Elem::F32);
            return self.store_as(self.elem, value);
        }
        self.store_bits(self.encode(value));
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

    /// [`Ptr::load`], with masks and 16-bit floats left as their bits, each in a `u32`.
    pub fn load_bits(self, width: usize) -> Val<'k> {
        self.load_as(self.elem, width)
    }

    /// The reverse of [`Ptr::load_bits`].
    pub fn store_bits(self, value: Val<'k>) {
        self.store_as(self.elem, value);
    }

    /// Reads the bytes here as `width` elements of another type.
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
        self.index
            .k
            .push(Stmt::Store(self.access(stored), value.id));
    }

    /// Adds an integer, atomically. The sum wraps, so its bits do not depend on the lanes' order.
    pub fn add(self, value: Val<'k>) {
        assert!(!self.elem.is_float() && value.ty() == self.elem.into());
        let unsigned = if self.elem.bytes() == 8 {
            Elem::U64
        } else {
            Elem::U32
        };
        self.mark_written();
        self.index
            .k
            .push(Stmt::Add(self.access(unsigned), value.convert(unsigned).id));
    }

    fn access(self, stored: Elem) -> Access {
        Access {
            memory: self.memory,
            index: self.index.id,
            stored,
            aligned: false,
        }
    }

    fn space(self) -> Space {
        self.index.k.state.borrow().allocations[self.memory].space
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
