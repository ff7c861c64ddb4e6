//! Internal to vcl: planning, templates, kernel IR and printing.
//!
//! Each stage is a pure function from one printable value to the next, and imports only the
//! stages before it: a [`program`] is cut into the nests of a [`mod@plan`], and [`templates`]
//! turn a nest and a [`Profile`] into the [`kernel`]s of a [`Routine`].

pub mod kernel;
pub mod plan;
pub mod program;
pub mod target;
pub mod templates;

pub use kernel::print::print;
pub use kernel::routine::Routine;
pub use plan::nest::{Family, Nest};
pub use plan::{Plan, plan, plan_as_written};
pub use program::number::Number;
pub use program::shape::Shape;
pub use program::view::{Storage, View};
pub use program::{Program, bind};
pub use target::{Dialect, Target};
pub use templates::profile::{Profile, Settings};
pub use templates::workload::Workload;
pub use vcl_syntax::{Binary, Elem, Unary, rounding};

/// Stored results are keyed on this. Raise it when a profile's meaning changes.
/// Compiled binaries are keyed on their source and do not depend on it.
pub const VERSION: u32 = 1;
