//! What an OpenCL runtime tells about a kernel, without a device.

use serde::Serialize;

use crate::AddressSpace;
use crate::mangling::Symbol;

/// A kernel's metadata: what `clGetKernelArgInfo` and `clGetKernelWorkGroupInfo` report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signature {
    /// The name in the source, without template arguments.
    pub name: String,
    /// The name in the compiled code, which is mangled for most CUDA kernels.
    pub symbol: String,
    /// Its attributes as source text, separated by spaces.
    pub attributes: String,
    /// The group size that it must be launched with.
    pub reqd_work_group_size: Option<[u64; 3]>,
    /// The group size that it is likely to be launched with.
    pub work_group_size_hint: Option<[u64; 3]>,
    /// The type that it mostly computes in, such as `float4`.
    pub vec_type_hint: Option<String>,
    /// The largest group that CUDA's `__launch_bounds__` allows.
    pub max_work_group_size: Option<u64>,
    /// The size of the local variables that it and its callees use, without local arguments.
    pub local_bytes: u64,
    /// The size of the private variables of it and its callees, each function taken once.
    pub private_bytes: u64,
    /// From 1 to 3: the highest dimension whose index or size it asks for.
    pub dimensions: u32,
    /// Its arguments, in order.
    pub args: Vec<Argument>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Argument {
    /// Empty if the code does not record it.
    pub name: String,
    /// The type as written, without qualifiers, such as `real*`.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The type with its typedefs resolved, such as `float*`.
    pub base_type: String,
    /// Where a pointer points. Any other argument is private, and an image is global.
    pub address_space: AddressSpace,
    /// `read_only`, `write_only` or `read_write` for an image or pipe, and `none` for the rest.
    pub access: String,
    /// Those of `const`, `restrict`, `volatile` and `pipe` that it has, in that order.
    pub qualifiers: Vec<String>,
}

impl Argument {
    /// An argument of which only the name and the type are known.
    pub(crate) fn plain(name: String, type_name: String, address_space: AddressSpace) -> Self {
        Self {
            name,
            base_type: type_name.clone(),
            type_name,
            address_space,
            access: "none".to_owned(),
            qualifiers: Vec::new(),
        }
    }
}

impl Signature {
    pub(crate) fn named(symbol: &str) -> Self {
        Self {
            name: Symbol::parse(symbol).name,
            symbol: symbol.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn add_attribute<T: ToString>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = T>,
    ) {
        let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
        if !values.is_empty() {
            let separator = if self.attributes.is_empty() { "" } else { " " };
            self.attributes += &format!("{separator}{name}({})", values.join(","));
        }
    }

    pub(crate) fn set_launch_bounds(&mut self, threads: Option<u64>, min_groups: Option<u64>) {
        self.max_work_group_size = threads;
        self.add_attribute(
            "__launch_bounds__",
            [threads, min_groups].into_iter().map_while(|bound| bound),
        );
    }
}

/// The dimension, from 1 to 3, of a special register such as `tid.y`.
pub(crate) fn register_dimension(register: &str) -> Option<u32> {
    let (name, axis) = register.split_once('.')?;
    let axis = ["x", "y", "z"].iter().position(|each| *each == axis)?;
    ["tid", "ntid", "ctaid", "nctaid"]
        .contains(&name)
        .then_some(axis as u32 + 1)
}
