//! What vcl's own command line, tests and benchmarks need beyond the public interface. Nothing
//! here is for users, and any release may change it.

use std::sync::Arc;

use vcl_tuner::{Database, Decision, Effort, Policy, Purpose, Session, Tuner};

use crate::inspect::{Outline, VirtualDevice};
use crate::{Backend, Device, Explanation, Program, Result};

/// Calls `read` with the decision that a program's next run follows.
pub fn with_decision<R>(program: &Program, read: impl FnOnce(&Decision) -> R) -> Result<R> {
    program.inspect(|decision| Ok(read(decision)))
}

/// Makes a device choose through another tuner of its own, and so from another store. The host
/// has none, and is left as it is.
pub fn set_tuner(device: &Device, tuner: Tuner) {
    if device.backend() != Backend::Host {
        device.prefer(|preferences| preferences.tuner = Some(Arc::new(tuner)));
    }
}

/// Gives a device an empty store in memory. A test that searches needs one: in the cache folder's,
/// other tests and earlier runs would leave their winners and their failures.
pub fn use_empty_store(device: &Device) {
    let store = Database::in_memory().expect("SQLite works");
    set_tuner(
        device,
        Tuner::with_database(device.runtime().clone(), store),
    );
}

/// Makes a device take every untuned program that runs a dozen times for slow, whatever its time.
pub fn make_impatient(device: &Device) {
    device.prefer(|preferences| preferences.is_impatient = true);
}

/// The statements of an outline, with every size known.
pub fn bound(outline: &Outline) -> &vcl_generator::Program {
    &outline.bound
}

/// The values of an outline's numbers, in order.
pub fn numbers(outline: &Outline) -> &[vcl_generator::Number] {
    &outline.numbers
}

/// The decision for an outline on a device that is not present.
pub fn decide(outline: &Outline, device: &VirtualDevice) -> Result<Decision> {
    device.decide(&outline.bound)
}

/// The programs that copy sparse operands' values into the formats that a decision reads, each with
/// its own decision. They run before it, the first time and after each write.
pub fn arrangements(
    outline: &Outline,
    decision: &Decision,
    device: &VirtualDevice,
) -> Result<Vec<(vcl_generator::Program, Decision)>> {
    let decided = |program| device.decide(&program).map(|decision| (program, decision));
    crate::bundle::arrangements(&outline.bound, decision)
        .into_iter()
        .map(decided)
        .collect()
}

/// [`Outline::tune`] in a session, which reports its progress and can skip candidates.
pub fn tune(
    outline: &Outline,
    device: &Device,
    effort: Effort,
    session: &Session<'_>,
) -> Result<Explanation> {
    device.tune(&outline.bound, effort, session)
}

/// The bytes that a program must move under its most fused plan, whichever plan is chosen.
pub fn fewest_bytes(program: &Program) -> Result<f64> {
    let target = program.device().runtime().info().target.clone();
    let decision = Policy::for_host(target).decide(&program.bound, Purpose::Inspect)?;
    Ok(decision.nests().map(|(nest, _)| nest.bytes()).sum())
}
