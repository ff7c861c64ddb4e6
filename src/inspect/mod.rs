//! Looking at programs and devices without allocating or running anything.
//!
//! [`Statements`] are text that has been parsed. With a [`Placeholder`] for each operand they
//! make an [`Outline`], which can be explained, tuned, turned into [`Kernels`], or given memory
//! and run.
//!
//! ```
//! use vcl::inspect::{Statements, VirtualDevice};
//! use vcl::{ArrayType, ElementType, Layout};
//!
//! let statements = Statements::parse("x *= a")?;
//! let x = ArrayType::new(ElementType::F32, &[1 << 40], Layout::RowMajor);
//! let outline = statements.outline(&[x.into(), 2.0f32.into()], &[])?;
//! let kernels = outline.kernels_for(&VirtualDevice::cuda(90))?;
//! assert!(kernels.source().contains("__global__"));
//! # Ok::<(), vcl::Error>(())
//! ```

mod devices;
mod kernels;
mod outline;
mod statements;

pub use self::devices::DeviceInfo;
pub use self::kernels::Kernels;
pub use self::outline::{Outline, Placeholder};
pub use self::statements::{Known, OperandUse, Statements};
pub use crate::virtual_device::VirtualDevice;
