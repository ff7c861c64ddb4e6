//! Internal to vcl: planning, templates, kernel IR and printing.
//!
//! Each stage is a pure function from one printable value to the next: a [`Program`] is
//! planned into [`Group`]s, a template and a [`Profile`] turn a group into a [`Routine`],
//! and a routine is printed in a [`Dialect`].

pub mod bind;
pub mod group;
mod ir;
pub mod number;
pub mod plan;
pub mod print;
pub mod profile;
pub mod program;
pub mod routine;
pub mod target;
pub mod templates;
pub mod view;
pub mod workload;

pub use group::{Family, Group};
pub use number::Number;
pub use plan::{Plan, plan};
pub use print::print;
pub use profile::{Profile, Settings};
pub use program::Program;
pub use routine::Routine;
pub use target::{Dialect, Target};
pub use vcl_syntax::{Binary, Elem, Unary};
pub use view::{Shape, Storage, View};
pub use workload::Workload;

/// Stored results are keyed on this. Raise it when a profile's meaning changes.
/// Compiled binaries are keyed on their source and do not depend on it.
pub const VERSION: u32 = 1;
