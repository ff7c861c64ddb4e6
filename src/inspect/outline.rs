//! Programs whose operands are described and not allocated.

use std::collections::BTreeMap;
use std::sync::Arc;

use vcl_generator::bind::{self, Index};
use vcl_generator::program::sparse::Pattern;
use vcl_generator::{Elem, Number, Storage, View};
use vcl_syntax::Tree;
use vcl_tuner::{Decision, Purpose, Session};

use super::kernels::Kernels;
use crate::handle::{Handle, Held};
use crate::virtual_device::VirtualDevice;
use crate::{
    ArrayType, Backend, Device, Effort, ElementType, Error, Explanation, Operand, Program, Result,
    SparsePattern, Stored,
};

/// Stands for an operand of an [`Outline`]. It is made `From` an [`ArrayType`], for an array that
/// shares no memory with another, or from a Rust number.
#[derive(Clone, Debug)]
pub struct Placeholder(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Array(ArrayType),
    Sparse(Elem, SparsePattern),
    Number(Elem, Number),
}

impl Placeholder {
    /// A sparse matrix of floats, which shares no memory with another.
    pub fn sparse(element_type: ElementType, pattern: &SparsePattern) -> Self {
        Self(Kind::Sparse(element_type.elem(), pattern.clone()))
    }
}

impl From<ArrayType> for Placeholder {
    fn from(array_type: ArrayType) -> Self {
        Self(Kind::Array(array_type))
    }
}

impl<T: Stored> From<T> for Placeholder {
    fn from(number: T) -> Self {
        Self(Kind::Number(T::ELEM, number.to_number()))
    }
}

/// Statements that have been checked against placeholders: a [`Program`] with no device and no
/// memory.
#[derive(Clone, Debug)]
pub struct Outline {
    tree: Arc<Tree>,
    /// One for each of the tree's operands.
    bindings: Vec<bind::Operand>,
    /// The pattern of each sparse binding, by its storage. The bindings alone would not keep them.
    patterns: BTreeMap<usize, SparsePattern>,
    indices: Vec<Index>,
    /// The value of each binding that is a number.
    pub(crate) numbers: Vec<Number>,
    pub(crate) bound: vcl_generator::Program,
}

impl Outline {
    pub(super) fn new(
        tree: Arc<Tree>,
        operands: &[Placeholder],
        indices: Vec<Index>,
    ) -> Result<Self> {
        let (mut bindings, mut numbers, mut patterns) = (Vec::new(), Vec::new(), BTreeMap::new());
        for (used, Placeholder(kind)) in tree.operands.iter().zip(operands) {
            let index = bindings.len() - numbers.len();
            let binding = match kind {
                Kind::Array(array_type) => {
                    bind::Operand::View(array_type.view(Storage::Operand(index))?)
                }
                Kind::Sparse(elem, pattern) => {
                    patterns.insert(index, pattern.clone());
                    let values = pattern.values(Storage::Operand(index), *elem);
                    bind::Operand::Sparse(pattern.operand(values, None))
                }
                Kind::Number(..) if used.written => {
                    let message = format!("`{}` is a target, so it cannot be a number", used.name);
                    return Err(Error::Operand(message));
                }
                Kind::Number(elem, number) => {
                    numbers.push(*number);
                    bind::Operand::Number(*elem)
                }
            };
            bindings.push(binding);
        }
        Ok(Self {
            bound: bind::bind(&tree, &bindings, &indices, &[])?,
            tree,
            bindings,
            patterns,
            indices,
            numbers,
        })
    }

    /// The name and type of each closing expression: `result`, or `result_0` and so on for a tuple.
    pub fn results(&self) -> Vec<(String, ArrayType)> {
        let typed = |(name, view)| (name, ArrayType::of(&view));
        self.result_views().map(typed).collect()
    }

    /// For each of [`Outline::results`], its pattern if it is sparse. Its type is then that of the
    /// vector of its entries.
    pub fn result_patterns(&self) -> Vec<Option<SparsePattern>> {
        let patterns = self.bound.result_patterns.iter();
        let public = |it: &Pattern| self.patterns[&it.matrix].oriented(it.transposed);
        patterns
            .map(|pattern| pattern.as_ref().map(public))
            .collect()
    }

    fn result_views(&self) -> impl Iterator<Item = (String, View)> {
        let targets = self.bound.targets();
        targets.filter_map(|view| match view.storage {
            Storage::Result(index) if self.tree.tuple => Some((format!("result_{index}"), view)),
            Storage::Result(_) => Some(("result".into(), view)),
            _ => None,
        })
    }

    /// As [`Program::explain`].
    pub fn explain(&self, device: &Device) -> Result<Explanation> {
        device.explain(
            &device
                .configuration()
                .decide(&self.bound, Purpose::Inspect)?,
        )
    }

    /// As [`Program::tune`].
    pub fn tune(&self, device: &Device, effort: Effort) -> Result<Explanation> {
        device.tune(&self.bound, effort, &Session::default())
    }

    /// The kernels that a CUDA or OpenCL device runs, which are those that [`Outline::explain`]
    /// tells of. This times and stores nothing.
    pub fn kernels(&self, device: &Device) -> Result<Kernels> {
        if device.backend() == Backend::Host {
            return Err(Error::Unsupported("the host runs no kernels".into()));
        }
        self.kernels_of(
            &device
                .configuration()
                .decide(&self.bound, Purpose::Inspect)?,
        )
    }

    /// The kernels for a device that is not present.
    pub fn kernels_for(&self, device: &VirtualDevice) -> Result<Kernels> {
        self.kernels_of(&device.decide(&self.bound)?)
    }

    fn kernels_of(&self, decision: &Decision) -> Result<Kernels> {
        let operands = self.tree.operands.iter().zip(&self.bindings);
        let arrays = operands.filter_map(|(used, binding)| match binding {
            bind::Operand::View(view) => Some((used.name.clone(), *view)),
            bind::Operand::Sparse(sparse) => Some((used.name.clone(), sparse.values)),
            bind::Operand::Number(_) => None,
        });
        Kernels::new(decision, arrays.chain(self.result_views()), &self.numbers)
    }

    /// The program that runs on `device`, with an operand in place of each placeholder that is an
    /// array, in order. The numbers and indices are the outline's own.
    #[track_caller]
    pub fn program(
        &self,
        device: &Device,
        arrays: impl IntoIterator<Item = Operand>,
    ) -> Result<Program> {
        let (mut arrays, mut numbers) = (arrays.into_iter(), self.numbers.iter());
        let mut handles = Vec::new();
        for (used, binding) in self.tree.operands.iter().zip(&self.bindings) {
            let name = &used.name;
            let handle = match binding {
                bind::Operand::Number(elem) => {
                    Handle::number(*elem, *numbers.next().expect("each number has a value"))
                }
                bind::Operand::View(_) | bind::Operand::Sparse(_) => {
                    let missing = || Error::Operand(format!("no operand is given for `{name}`"));
                    arrays.next().ok_or_else(missing)?.handle_for(used)?
                }
            };
            if let Held::Array(array) = &handle.0
                && array.device != *device
            {
                let (theirs, ours) = (array.device.id(), device.id());
                return Err(Error::DeviceMismatch(format!(
                    "`{name}` is on {theirs}, not {ours}"
                )));
            }
            handles.push(handle);
        }
        if arrays.next().is_some() {
            return Err(Error::Operand(
                "more operands are given than there are arrays".into(),
            ));
        }
        Program::on(device.clone(), &self.tree, handles, &self.indices, &[])
    }
}
