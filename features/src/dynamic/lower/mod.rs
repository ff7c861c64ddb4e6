//! Work-group lowering: from a kernel, which describes one work-item, to a function that runs a group.
//!
//! 1. [`inline`] puts the kernel and all that it calls into one *item function*.
//! 2. [`queries`] answers `get_local_id` and its kin, and [`locals`] turns local variables into parameters.
//! 3. [`regions`] cuts the item function at each barrier. It then runs one *region* per call, from
//!    a barrier to whichever it reaches next, and keeps what it needs later in the work-item's *frame*.
//! 4. [`driver`] builds the work-group function, with a loop over the work-items for each region.

mod driver;
mod inline;
mod locals;
mod queries;
mod regions;

use inkwell::module::Module;

pub(super) use self::driver::NEXT_REGION;
pub(super) use self::inline::isolate;
pub(super) use self::locals::{LOCAL_SPACE, Local, local_variables};
pub(super) use self::queries::{Geometry, GlobalOffset, is_query};
pub(super) use self::regions::{ANSWER, Frame, POST, WAIT, Wait};
use super::edit::Editor;
use crate::ir::{self, Block, Value};
use crate::mangling::Symbol;
use crate::{Error, Result};

/// The next region of a work-item that has returned. Region 0 starts the kernel, and never recurs.
pub(super) const FINISHED: u64 = 0;

/// The function that runs one region of one work-item.
pub struct Item<'m> {
    pub editor: Editor<'m>,
    /// The kernel's name in the source.
    pub name: String,
    pub function: Value<'m>,
    /// Dominates every region, so that what is computed here never needs saving.
    pub entry: Block<'m>,
    /// Where a work-item returns.
    pub finish: Block<'m>,
    /// Each local variable, with the parameter that is to replace it.
    locals: Vec<(Value<'m>, Value<'m>)>,
    pub group: Value<'m>,
    pub frame: Value<'m>,
    pub local_id: [Value<'m>; 3],
    /// The work-item's number in its group, x fastest.
    pub index: Value<'m>,
    region: Value<'m>,
}

/// The parameters that follow the kernel's own and its local buffers.
const OWN_PARAMETERS: [&str; 7] = ["group", "frame", "x", "y", "z", "item", "region"];

/// A lowered kernel.
pub(super) struct Lowered<'m> {
    /// Takes the kernel's arguments, a buffer for each of `locals`, a [`Geometry`] and the frames.
    pub function: Value<'m>,
    pub locals: Vec<Local>,
    /// Why a work-item waits at the start of each region after the first.
    pub waits: Vec<Wait>,
    pub frame_bytes: usize,
}

impl<'m> Item<'m> {
    /// Everything after inlining. `frame` holds what the caller has reserved already.
    pub fn lower(&self, mut frame: Frame, offset: GlobalOffset) -> Result<Lowered<'m>> {
        queries::answer(self, offset);
        let locals = locals::pass_as_parameters(self)?;
        let waits = regions::split(self, &mut frame)?;
        let frame_bytes = frame.bytes();
        Ok(Lowered {
            function: driver::build(self, &waits, frame_bytes),
            locals,
            waits,
            frame_bytes,
        })
    }
}

/// The work-group function of `kernel` as text, with each region's code inside its loops.
pub(super) fn print<'m>(module: &'m Module, kernel: Value<'m>) -> Result<String> {
    let editor = Editor::new(module);
    isolate(module, kernel)?;
    let item = Item::new(module, kernel)?;
    let lowered = item.lower(Frame::default(), GlobalOffset::Zero)?;
    driver::assume_uniform_barriers(editor, &lowered.waits);
    editor.always_inline(item.function);
    verify(module)?;
    ir::run_passes(module, c"always-inline,function(instsimplify,simplifycfg,early-cse,adce,infer-alignment),globaldce")?;
    let heading = format!(
        "; {} regions. %frames has {} bytes for each work-item.\n",
        lowered.waits.len() + 1,
        lowered.frame_bytes
    );
    let sizes = lowered.locals.iter().map(|local| match local.bytes {
        Some(bytes) => format!(
            "; %{} is a buffer of {bytes} bytes.\n",
            local.name.escape_debug()
        ),
        None => format!(
            "; %{} is the launch's dynamic shared memory.\n",
            local.name.escape_debug()
        ),
    });
    Ok(heading + &sizes.collect::<String>() + &module.print_to_string().to_string_lossy())
}

/// Catches a mistake in an edit before LLVM's passes or code generator can trip on it.
pub(super) fn verify(module: &Module) -> Result<()> {
    module.verify().map_err(|message| {
        Error::Invalid(format!(
            "lowering made invalid IR: {}",
            message.to_string_lossy()
        ))
    })
}

/// The source name of the function without a body that `instruction` calls.
pub(super) fn builtin_name(instruction: Value) -> Option<String> {
    let callee = instruction
        .callee()
        .filter(|callee| callee.is_function() && !callee.has_body())?;
    Some(Symbol::parse(&callee.name()).name)
}

fn unsupported(what: &str) -> Error {
    Error::Invalid(format!("{what} is not supported"))
}
