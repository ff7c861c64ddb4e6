//! The table that a dialect fills in.

use crate::Elem;
use crate::kernel::ir::{Infix, Kernel, Ty};

/// How a dialect spells the operations that `legalise` leaves.
pub(super) struct Spellings {
    /// Precedes kernels that use `f64`.
    pub enable_f64: &'static str,
    /// Precedes all kernels, and forbids the compiler to fuse multiplications with additions.
    pub no_contraction: &'static str,
    /// The function that stands for an operator, where the compiler would contract that.
    pub rounded: fn(Infix, Elem) -> Option<&'static str>,
    /// All that precedes a kernel's name.
    pub kernel: fn(&Kernel) -> String,
    /// Qualifiers of pointers to global and shared memory.
    pub pointers: [&'static str; 2],
    /// Qualifies the declaration of a shared array.
    pub shared: &'static str,
    pub lane: &'static str,
    pub group_id: &'static str,
    pub barrier: &'static str,
    pub atomic_add: &'static str,
    /// A type in memory, where masks and 16-bit floats are unsigned integers.
    pub stored: fn(Elem, usize) -> String,
    /// The suffixes of `i64` and `u64` literals.
    pub long_suffixes: [&'static str; 2],
    /// Appended to a maths function's name for `f32`.
    pub f32_suffix: &'static str,
    /// The function that reinterprets bits as this type.
    pub reinterpret: fn(Ty) -> String,
    /// A vector from its type's name and its elements.
    pub pack: fn(&str, &str) -> String,
    /// The selector of each element of a vector, and what precedes selectors.
    pub elements: (&'static str, &'static str),
    pub vectors: Option<Vectors>,
    pub ptx: Option<Ptx>,
}

/// The spellings of a dialect that computes on whole vectors. In a vector mask, each element is
/// 0 or -1.
pub(super) struct Vectors {
    /// Converts a value to the type of this name.
    pub convert: fn(&str, &str) -> String,
    /// Reads so many elements through a pointer that is aligned for only one.
    pub load: fn(usize, &str) -> String,
    /// The statement that writes a value of so many elements through such a pointer.
    pub store: fn(usize, &str, &str) -> String,
}

/// The spellings of a dialect that reaches NVIDIA's own instructions.
pub(super) struct Ptx {
    /// Precedes kernels that take tensor maps.
    pub tensor_map: &'static str,
    /// The type of a parameter that is one.
    pub tensor_map_type: &'static str,
    /// Declares an array of bytes whose size the launch gives.
    pub dynamic_shared: &'static str,
    /// The function that turns a pointer into an address in the shared window.
    pub shared_address: &'static str,
    pub shuffle_xor: fn(&str, usize) -> String,
}

impl Spellings {
    pub fn vectors(&self) -> &Vectors {
        let vectors = self.vectors.as_ref();
        vectors.expect("`legalise` splits vectors for a dialect without them")
    }

    pub fn ptx(&self) -> &Ptx {
        let ptx = self.ptx.as_ref();
        ptx.expect("the target's capabilities are those of its dialect")
    }
}
