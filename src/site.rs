//! Call sites, which remember the launches of their latest calls.

use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use vcl_generator::Elem;
use vcl_generator::bind::{Index, Operand};
use vcl_syntax::{Origin, Tree};

use crate::call::{Call, device_of};
use crate::handle::Handle;
use crate::prepared::Prepared;
use crate::trace::{Line, Written};
use crate::{Device, Error, Result};

/// How many calls a site remembers. Any other is planned again, but seldom compiled.
const REMEMBERED: usize = 16;

/// One use of a macro. Generic instantiations, threads and devices all share it.
pub struct CallSite {
    text: &'static str,
    pub(crate) lines: &'static [Line],
    tree: OnceLock<Result<Tree>>,
    /// The latest first.
    calls: RwLock<Vec<Arc<Remembered>>>,
}

struct Remembered {
    operands: Box<[Operand]>,
    indices: Box<[Index]>,
    types: Box<[Elem]>,
    prepared: Prepared,
}

impl CallSite {
    /// A site that has not run yet.
    pub const fn new(text: &'static str, lines: &'static [Line]) -> Self {
        Self {
            text,
            lines,
            tree: OnceLock::new(),
            calls: RwLock::new(Vec::new()),
        }
    }

    pub(crate) fn tree(&self) -> Result<&Tree> {
        let parse = || Ok(vcl_syntax::parse(self.text, Origin::Macro)?);
        self.tree.get_or_init(parse).as_ref().map_err(Error::clone)
    }

    /// Enqueues the statements, and puts their closing expressions in `results`.
    pub fn run(
        &'static self,
        operands: &[Handle],
        indices: &[Index],
        types: &[Elem],
        results: &mut [Option<Handle>],
    ) -> Result<()> {
        let device = device_of(self.tree()?, operands)?;
        let (call, epoch) = (Call::of(operands), device.epoch());
        let matches = |known: &&Arc<Remembered>| {
            known.prepared.epoch == epoch
                && call.has_operands(&known.operands)
                && *known.indices == *indices
                && *known.types == *types
        };
        let known = self.calls.read().iter().find(matches).cloned();
        let known = known.map_or_else(|| self.prepare(&device, &call, indices, types), Ok)?;
        let mut places = results.iter_mut();
        known.prepared.run(&call, |result| {
            if let Some(place) = places.next() {
                *place = Some(result.into());
            }
        })
    }

    #[cold]
    fn prepare(
        &'static self,
        device: &Device,
        call: &Call<'_>,
        indices: &[Index],
        types: &[Elem],
    ) -> Result<Arc<Remembered>> {
        let program = call.bind(self.tree()?, indices, types)?;
        let fresh = Arc::new(Remembered {
            operands: call.operands().into(),
            indices: indices.into(),
            types: types.into(),
            prepared: Prepared::new(device, &program, Written::At(self))?,
        });
        let mut calls = self.calls.write();
        calls.insert(0, fresh.clone());
        let forgotten = (calls.len() > REMEMBERED).then(|| calls.pop());
        // Unloading its kernels waits for the device, so the lock is released first.
        drop((calls, forgotten));
        Ok(fresh)
    }
}
