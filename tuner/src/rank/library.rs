//! Finds the model for a machine, among the user's own and those that are shipped.

use std::borrow::Cow;
use std::path::PathBuf;

use super::Model;
use crate::space::digest;
use crate::{Error, Machine, Result};

/// docs/tuning.md has the commands that remake these.
const SHIPPED: &[&[u8]] = &[];

fn folder() -> Option<PathBuf> {
    Some(vcl_runtime::cache_dir()?.join("models"))
}

/// Makes `model` the user's own for its device, and returns where it now lies.
pub fn install(model: &Model) -> Result<PathBuf> {
    let folder = folder().ok_or_else(|| {
        Error::Failed("there is no cache folder for the model: set VCL_CACHE_DIR".to_owned())
    })?;
    let path = folder.join(digest(&model.device())).with_extension("model");
    let draft = path.with_extension(std::process::id().to_string());
    std::fs::create_dir_all(&folder)
        .and_then(|()| std::fs::write(&draft, model.to_bytes()))
        .and_then(|()| std::fs::rename(&draft, &path))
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

/// How alike two machines are, greater being closer; `None` for a CPU and a GPU.
fn likeness(a: &Machine, b: &Machine) -> Option<[bool; 4]> {
    let same_backend = a.backend == b.backend;
    (a.cpu == b.cpu).then_some([
        same_backend && a.name == b.name,
        same_backend && !a.architecture.is_empty() && a.architecture == b.architecture,
        same_backend && a.vendor == b.vendor,
        same_backend,
    ])
}

/// The model of the same device, else architecture, else vendor, else type of device. The
/// user's own wins a tie.
pub(super) fn nearest(machine: &Machine) -> Option<Model> {
    let shipped = SHIPPED.iter().copied().map(Cow::Borrowed);
    nearest_of(
        machine,
        shipped.chain(installed().into_iter().map(Cow::Owned)),
    )
}

fn nearest_of<'a>(machine: &Machine, files: impl Iterator<Item = Cow<'a, [u8]>>) -> Option<Model> {
    let judged = files.filter_map(|bytes| {
        let likeness = likeness(machine, &Model::machine_of(&bytes).ok()?)?;
        Some((likeness, bytes))
    });
    let (_, bytes) = judged.max_by_key(|(likeness, _)| *likeness)?;
    Model::from_bytes(&bytes).ok()
}
