//! Compiles, verifies, times and records the candidates of one nest on a real device.

mod compiler;
mod evaluator;
mod extract;
mod harness;
mod interleaving;
pub(crate) mod operands;
mod reference;
mod session;

pub(crate) use self::compiler::{Compiler, compile};
pub(crate) use self::evaluator::{DeviceEvaluator, nothing_worked};
pub use self::session::{Event, Observer, Rewrite, Session, Task};
