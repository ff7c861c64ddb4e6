//! Matches a launch's arguments to a kernel's parameters, and gives every region its memory.

use std::collections::HashMap;

use inkwell::llvm_sys::LLVMTypeKind;
use inkwell::module::Module;

use super::instrument::{Instrumented, add_region, describe};
use super::jit::Code;
use super::machine::memory::{Location, Region, Space, address_of};
use super::{Argument, Launch};
use crate::ir::{Layout, Value};
use crate::{AddressSpace, Error, Result, Signature};

/// The most local memory in a group.
const MAX_LOCAL_BYTES: u64 = 256 << 20;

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

/// The memory of one launch. Its regions point into the buffers, which must outlive it.
#[derive(Default)]
pub(super) struct Bindings {
    pub regions: Vec<Region>,
    /// The work-group function's arguments, end to end.
    pub arguments: Vec<u8>,
    pub local_bytes: u64,
    /// The bytes of the program's variables and of the structures passed by value.
    owned: Vec<Vec<u8>>,
    /// The region of each buffer that has one.
    buffer_regions: HashMap<usize, usize>,
}

/// `buffers` has the place and the size of each.
pub(super) fn arguments(
    instrumented: &Instrumented,
    code: &Code,
    parameters: &[Parameter],
    launch: &Launch,
    buffers: &[(Location, u64)],
) -> Result<Bindings> {
    if launch.arguments.len() != parameters.len() {
        return Err(Error::Invalid(format!(
            "takes {} arguments, not {}",
            parameters.len(),
            launch.arguments.len()
        )));
    }
    let mut bindings = Bindings {
        regions: instrumented.regions.clone(),
        ..Bindings::default()
    };
    for (region, symbol) in &instrumented.variables {
        let initial = code.variable(symbol, bindings.regions[*region].bytes as usize)?;
        bindings.regions[*region].location = bindings.own(initial);
    }
    for (parameter, argument) in parameters.iter().zip(&launch.arguments) {
        bindings.pass(parameter, argument, buffers)?;
    }
    let dynamic = bindings.local("the dynamic shared memory".to_owned(), launch.shared_bytes)?;
    for local in &instrumented.locals {
        let address = local.bytes.map_or(Ok(dynamic), |bytes| {
            bindings.local(describe("local", &local.name), bytes)
        })?;
        bindings.arguments.extend(address.to_ne_bytes());
    }
    Ok(bindings)
}

impl Bindings {
    fn own(&mut self, mut bytes: Vec<u8>) -> Location {
        let location = Location::Host(bytes.as_mut_ptr().expose_provenance());
        self.owned.push(bytes);
        location
    }

    fn pass(
        &mut self,
        parameter: &Parameter,
        argument: &Argument,
        buffers: &[(Location, u64)],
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
                Argument::Buffer(index)
                | Argument::ReadOnly(index)
                | Argument::WriteOnly(index)
                | Argument::Inside { buffer: index, .. },
            ) => {
                let &(location, bytes) = buffers.get(*index).ok_or_else(|| {
                    Error::Invalid(format!(
                        "{name} is given buffer {index}, which does not exist"
                    ))
                })?;
                let mut region = Region::new(name, space, location, bytes);
                region.allows[0] &= !matches!(argument, Argument::WriteOnly(_));
                region.allows[1] &= !matches!(argument, Argument::ReadOnly(_));
                let offset = match argument {
                    Argument::Inside { offset, .. } => *offset,
                    _ => 0,
                };
                if offset > region.bytes {
                    return Err(Error::Invalid(format!(
                        "{} starts at offset {offset} of a buffer of {} bytes",
                        region.name, region.bytes
                    )));
                }
                self.buffer(*index, region)? + offset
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
        let location = Location::Group(self.local_bytes as usize);
        self.local_bytes = self.local_bytes.saturating_add(bytes);
        if self.local_bytes > MAX_LOCAL_BYTES {
            return Err(Error::Invalid(format!(
                "a group needs more than {} MiB of local memory",
                MAX_LOCAL_BYTES >> 20
            )));
        }
        add_region(
            &mut self.regions,
            Region::new(name, Space::Local, location, bytes),
        )
    }
}
