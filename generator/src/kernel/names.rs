//! Identifiers that are unique in a kernel and safe in both dialects.

use std::collections::{HashMap, HashSet};

use crate::{Binary, Unary};

/// Words of C++, OpenCL C and CUDA, their compilers' lower-case macros, and the built-ins
/// that printed code calls. Each also bars itself with digits after it, as `float4`.
const RESERVED: &str = "addrspace_cast alignas alignof and and_eq asm atomicAdd atomic_add auto barrier bitand bitor blockDim blockIdx \
    bool break case catch char class co_await co_return co_yield compl complex concept const const_cast constant \
    consteval constexpr constinit continue copysign decltype default defined delete dim do double dynamic_cast else enum \
    explicit export extern fabs false float fma for friend generic get_group_id get_local_id global goto gridDim \
    half if imaginary inline int kernel kernel_exec linux local long longlong main mutable namespace new noexcept \
    not not_eq nullptr offsetof operator or or_eq pipe private protected public quad read_only read_write register \
    reinterpret_cast requires restrict return rint shared_memory short signed sizeof static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local threadIdx throw true try typedef \
    typeid typename typeof typeof_unqual uchar uint ulong ulonglong uniform union unix unsigned ushort using \
    vec_step virtual vload void volatile vstore warpSize while write_only xor xor_eq";

const RESERVED_PREFIXES: [&str; 6] = ["cl_", "cles_", "cuda", "convert_", "as_", "pocl"];

const MAX_LEN: usize = 32;

fn is_safe(name: &str) -> bool {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let functions = Unary::ALL
        .iter()
        .map(|op| op.name())
        .chain(Binary::ALL.iter().map(|op| op.name()));
    let mut words = RESERVED.split_whitespace().chain(functions);
    let macro_like = name.len() > 2 && !name.contains(|c: char| c.is_ascii_lowercase());
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && !macro_like
        && !name.ends_with("_t")
        && !RESERVED_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        && !words.any(|word| word == name || word == stem || name.strip_suffix('f') == Some(word))
}

/// The identifiers taken in one kernel.
#[derive(Clone, Debug, Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    /// For each wish, its safe spelling and how many identifiers came from it.
    wishes: HashMap<String, (String, usize)>,
}

impl Names {
    /// A fresh identifier as near to `wish`, which may be any text, as is safe.
    pub fn fresh(&mut self, wish: &str) -> String {
        let (stem, count) = self
            .wishes
            .entry(wish.to_owned())
            .or_insert_with(|| (spell(wish), 0));
        loop {
            let name = if *count == 0 {
                stem.clone()
            } else {
                format!("{stem}_{count}")
            };
            *count += 1;
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

fn spell(wish: &str) -> String {
    let words: Vec<_> = wish
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let mut name = words.join("_");
    name.truncate(MAX_LEN);
    let name = name.trim_end_matches('_');
    match name {
        "" => "operand".to_owned(),
        _ if is_safe(name) => name.to_owned(),
        _ => format!("the_{name}_operand"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_safe_names_and_mends_the_rest() {
        let mut names = Names::default();
        let wishes = [
            "A", "alpha", "self.w", "kernel", "float4", "expf", "NAN", "α", "x*/y", "A",
        ];
        let expected = [
            "A",
            "alpha",
            "self_w",
            "the_kernel_operand",
            "the_float4_operand",
            "the_expf_operand",
            "the_NAN_operand",
            "operand",
            "x_y",
            "A_1",
        ];
        assert_eq!(wishes.map(|wish| names.fresh(wish)), expected);
    }
}
