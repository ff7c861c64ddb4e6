//! Finds the model for a machine, among the user's own and those that are shipped.

use std::borrow::Cow;
use std::path::PathBuf;

use super::model::Model;
use crate::space::digest;
use crate::{Error, Machine, Result};

/// `scripts/models` remakes these.
const SHIPPED: &[&[u8]] = &[
    include_bytes!("../../models/h100.model"),
    include_bytes!("../../models/cpu.model"),
];

fn folder() -> Option<PathBuf> {
    Some(vcl_runtime::cache_dir()?.join("models"))
}

/// Makes `model` the user's own for its device, and returns where it now lies.
pub fn install(model: &Model) -> Result<PathBuf> {
    let folder = folder().ok_or_else(|| {
        Error::Failed("there is no cache folder for the model: set VCL_CACHE_DIR".to_owned())
    })?;
    let path = folder
        .join(digest(&model.machine.name))
        .with_extension("model");
    std::fs::create_dir_all(&folder)
        .and_then(|()| vcl_files::replace(&path, model.to_bytes()))
        .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))?;
    Ok(path)
}

/// The contents of the user's models. Those that cannot be used are named and left out.
fn installed() -> Vec<Vec<u8>> {
    let entries = folder().and_then(|folder| std::fs::read_dir(folder).ok());
    let paths = entries
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut paths: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "model"))
        .collect();
    paths.sort();
    let read = |path: PathBuf| {
        let bytes = std::fs::read(&path).map_err(|error| Error::Failed(error.to_string()));
        bytes
            .and_then(|bytes| Model::from_bytes(&bytes).map(|_| bytes))
            .inspect_err(|error| eprintln!("vcl: warning: ignoring {}: {error}", path.display()))
            .ok()
    };
    paths.into_iter().filter_map(read).collect()
}

/// How alike two machines are, greater being closer; `None` if they are not of one type.
fn likeness(a: &Machine, b: &Machine) -> Option<[bool; 3]> {
    // Back ends spell a vendor differently after the first word.
    let vendor = |machine: &Machine| machine.vendor.split(' ').next().map(str::to_lowercase);
    (a.cpu == b.cpu).then(|| {
        let architecture = !a.architecture.is_empty() && a.architecture == b.architecture;
        [a.name == b.name, architecture, vendor(a) == vendor(b)]
    })
}

/// The model of the same device, else architecture, else vendor, else type of device. The
/// user's own wins a tie, and the shipped one then judges the templates that it has not seen.
pub(super) fn nearest(machine: &Machine) -> Option<Model> {
    let shipped = nearest_of(machine, SHIPPED.iter().copied().map(Cow::Borrowed))?;
    let nearness = |model: &Model| likeness(machine, &model.machine);
    match nearest_of(machine, installed().into_iter().map(Cow::Owned)) {
        Some(mut own) if nearness(&own) >= nearness(&shipped) => {
            own.stages.extend(shipped.stages);
            Some(own)
        }
        _ => Some(shipped),
    }
}

fn nearest_of<'a>(machine: &Machine, files: impl Iterator<Item = Cow<'a, [u8]>>) -> Option<Model> {
    let judged = files.filter_map(|bytes| {
        let likeness = likeness(machine, &Model::machine_of(&bytes).ok()?)?;
        Some((likeness, bytes))
    });
    let (_, bytes) = judged.max_by_key(|(likeness, _)| *likeness)?;
    Model::from_bytes(&bytes).ok()
}

#[cfg(test)]
mod tests {
    use vcl_generator::templates::estimate::Constants;

    use super::*;

    fn machine([name, architecture, vendor]: [&str; 3], cpu: bool) -> Machine {
        Machine {
            name: name.into(),
            architecture: architecture.into(),
            vendor: vendor.into(),
            cpu,
            ..Machine::of(vcl_runtime::Device::host().info())
        }
    }

    #[test]
    fn a_device_falls_back_by_architecture_vendor_and_type() {
        let known = [
            machine(["H100", "sm_90", "NVIDIA"], false),
            machine(["H200", "sm_90", "NVIDIA"], false),
            machine(["T4", "sm_75", "NVIDIA"], false),
            machine(["MI300", "gfx942", "AMD"], false),
        ];
        let nearest = |words, cpu| {
            let file = |machine: &Machine| {
                let model = Model {
                    machine: machine.clone(),
                    stages: Vec::new(),
                    constants: Constants::BUILT_IN,
                };
                Cow::Owned(model.to_bytes())
            };
            let model = nearest_of(&machine(words, cpu), known.iter().map(file));
            model.map(|model| model.machine.name)
        };
        assert_eq!(
            nearest(["H100", "", "NVIDIA Corporation"], false).unwrap(),
            "H100"
        );
        assert_eq!(
            nearest(["GH200", "sm_90", "NVIDIA"], false).unwrap(),
            "H200"
        );
        assert_eq!(
            nearest(["L4", "sm_89", "NVIDIA Corporation"], false).unwrap(),
            "T4"
        );
        assert_eq!(nearest(["Arc", "", "Intel"], false).unwrap(), "MI300");
        assert_eq!(nearest(["EPYC", "", "AMD"], true), None);
    }

    #[test]
    fn every_type_of_device_has_a_shipped_model() {
        for cpu in [false, true] {
            let unknown = machine(["Unknown", "", "Nobody"], cpu);
            let model = nearest_of(&unknown, SHIPPED.iter().copied().map(Cow::Borrowed));
            assert_eq!(model.unwrap().machine.cpu, cpu);
        }
    }

    #[test]
    fn the_shipped_models_can_be_read_and_are_small() {
        for bytes in SHIPPED {
            Model::from_bytes(bytes).unwrap();
        }
        assert!(SHIPPED.iter().map(|bytes| bytes.len()).sum::<usize>() < 2_000_000);
    }
}
