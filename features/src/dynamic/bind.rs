//! Matches a launch's arguments to a kernel's parameters, and gives every region a home.

use std::collections::HashMap;
use std::marker::PhantomData;

use inkwell::llvm_sys::LLVMTypeKind;
use inkwell::module::Module;

use super::instrument::{Instrumented, add_region, describe};
use super::jit::Code;
use super::machine::memory::{Home, Region, Space, address_of};
use super::{Argument, Launch};
use crate::ir::{Layout, Value};
use crate::{AddressSpace, Error, Result, Signature};

/// The most local memory in a group, and the most bytes in a program's own variables.
const MAX_BYTES: u64 = 256 << 20;

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Buffer(Space),
    Local,
    /// This many bytes.
    Value(u64),
    /// This many bytes, which the kernel gets a pointer to.
    Structure(u64),
}

pub(super) struct Parameter {
    pub name: String,
    /// Such as `float4*`.
    pub type_name: String,
    pub kind: Kind,
}

pub(super) fn parameters(
    module: &Module,
    kernel: Value,
    signature: &Signature,
) -> Result<Vec<Parameter>> {
    let layout = Layout::of(module);
    let mut parameters = Vec::new();
    for (index, (value, declared)) in kernel.parameters().zip(&signature.args).enumerate() {
        let name = if declared.name.is_empty() {
            format!("arg{index}")
        } else {
            declared.name.clone()
        };
        let type_name = declared.base_type.clone();
        if value.ty().kind() == LLVMTypeKind::LLVMTargetExtTypeKind || declared.access != "none" {
            return Err(Error::Invalid(format!(
                "images, samplers and pipes are not supported: `{name}` has the type {type_name}"
            )));
        }
        let kind = match (value.by_value_type(), declared.address_space) {
            (Some(structure), _) => Kind::Structure(layout.variable_bytes(structure)),
            _ if value.ty().address_space().is_none() => {
                Kind::Value(layout.variable_bytes(value.ty()))
            }
            (_, AddressSpace::Local) => Kind::Local,
            (_, AddressSpace::Constant) => Kind::Buffer(Space::Constant),
            _ => Kind::Buffer(Space::Global),
        };
        parameters.push(Parameter {
            name,
            type_name,
            kind,
        });
    }
    Ok(parameters)
}

/// The memory of one launch. Its regions point into the buffers, which it keeps borrowed.
#[derive(Default)]
pub(super) struct Bound<'b> {
    pub regions: Vec<Region>,
    /// The work-group function's arguments, end to end.
    pub arguments: Vec<u8>,
    pub local_bytes: u64,
    /// The bytes of the program's variables and of the structures passed by value.
    owned: Vec<Vec<u8>>,
    /// The region of each buffer that has one.
    buffer_regions: HashMap<usize, usize>,
    buffers: PhantomData<&'b mut [Vec<u8>]>,
}

pub(super) fn arguments<'b>(
    instrumented: &Instrumented,
    code: &Code,
    parameters: &[Parameter],
    launch: &Launch,
    buffers: &'b mut [Vec<u8>],
) -> Result<Bound<'b>> {
    if launch.arguments.len() != parameters.len() {
        return Err(Error::Invalid(format!(
            "takes {} arguments, not {}",
            parameters.len(),
            launch.arguments.len()
        )));
    }
    let mut bound = Bound {
        regions: instrumented.regions.clone(),
        ..Bound::default()
    };
    for (region, symbol) in &instrumented.variables {
        let initial = code.variable(symbol, bound.regions[*region].bytes as usize)?;
        bound.regions[*region].home = bound.own(initial);
    }
    for (parameter, argument) in parameters.iter().zip(&launch.arguments) {
        bound.pass(parameter, argument, buffers)?;
    }
    let dynamic = bound.local("the dynamic shared memory".to_owned(), launch.shared_bytes)?;
    for local in &instrumented.locals {
        let address = local.bytes.map_or(Ok(dynamic), |bytes| {
            bound.local(describe("local", &local.name), bytes)
        })?;
        bound.arguments.extend(address.to_ne_bytes());
    }
    Ok(bound)
}

/// Refuses variables that the JIT should not be asked to lay out.
pub(super) fn check_variables(regions: &[Region]) -> Result<()> {
    if regions
        .iter()
        .fold(0, |sum: u64, region| sum.saturating_add(region.bytes))
        > MAX_BYTES
    {
        return Err(Error::Invalid(format!(
            "its variables take more than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(())
}

impl Bound<'_> {
    fn own(&mut self, mut bytes: Vec<u8>) -> Home {
        let home = Home::Host(bytes.as_mut_ptr().expose_provenance());
        self.owned.push(bytes);
        home
    }

    fn pass(
        &mut self,
        parameter: &Parameter,
        argument: &Argument,
        buffers: &mut [Vec<u8>],
    ) -> Result<()> {
        let name = format!("`{}`", parameter.name);
        let address = match (parameter.kind, argument) {
            (Kind::Value(size), Argument::Value(bytes)) if size == bytes.len() as u64 => {
                self.arguments.extend(bytes);
                return Ok(());
            }
            (Kind::Structure(size), Argument::Value(bytes)) if size == bytes.len() as u64 => {
                let region = Region::new(name, Space::Private, self.own(bytes.clone()), size);
                add_region(
                    &mut self.regions,
                    Region {
                        allows: [true, false],
                        ..region
                    },
                )?
            }
            (Kind::Local, Argument::Local(bytes)) => self.local(name, *bytes)?,
            (Kind::Buffer(_), Argument::Null) => 0,
            (
                Kind::Buffer(space),
                Argument::Buffer(index) | Argument::ReadOnly(index) | Argument::WriteOnly(index),
            ) => {
                let bytes = buffers.get_mut(*index).ok_or_else(|| {
                    Error::Invalid(format!(
                        "{name} is given buffer {index}, which does not exist"
                    ))
                })?;
                let mut region = Region::new(
                    name,
                    space,
                    Home::Host(bytes.as_mut_ptr().expose_provenance()),
                    bytes.len() as u64,
                );
                region.allows[0] &= !matches!(argument, Argument::WriteOnly(_));
                region.allows[1] &= !matches!(argument, Argument::ReadOnly(_));
                self.buffer(*index, region)?
            }
            (Kind::Buffer(_), _) => return Err(Error::Invalid(format!("{name} takes a buffer"))),
            (Kind::Local, _) => {
                return Err(Error::Invalid(format!(
                    "{name} takes a size of local memory"
                )));
            }
            (Kind::Value(size) | Kind::Structure(size), _) => {
                return Err(Error::Invalid(format!(
                    "{name} takes a value of {size} bytes"
                )));
            }
        };
        self.arguments.extend(address.to_ne_bytes());
        Ok(())
    }

    /// A buffer that is passed twice has one address, and allows what either argument does.
    fn buffer(&mut self, index: usize, region: Region) -> Result<u64> {
        let Some(&known) = self.buffer_regions.get(&index) else {
            self.buffer_regions.insert(index, self.regions.len());
            return add_region(&mut self.regions, region);
        };
        let first = &mut self.regions[known];
        first.allows = [0, 1].map(|direction| first.allows[direction] || region.allows[direction]);
        if region.space == Space::Global {
            first.space = Space::Global;
        }
        Ok(address_of(known))
    }

    fn local(&mut self, name: String, bytes: u64) -> Result<u64> {
        let home = Home::Group(self.local_bytes as usize);
        self.local_bytes = self.local_bytes.saturating_add(bytes);
        if self.local_bytes > MAX_BYTES {
            return Err(Error::Invalid(format!(
                "a group needs more than {} MiB of local memory",
                MAX_BYTES >> 20
            )));
        }
        add_region(
            &mut self.regions,
            Region::new(name, Space::Local, home, bytes),
        )
    }
}
