//! What a kernel does when it runs, independently of any device: the metrics of AIWC.
//!
//! A kernel is lowered to a function that runs a whole work-group, instrumented, and compiled for
//! the host. Its accesses are checked, its loops have a budget, and it can call only built-ins.
//! `docs/characterize.md` in the repository defines every metric.
//!
//! ```
//! use vcl_features::Language;
//! use vcl_features::dynamic::{Argument, Launch, Program, Settings};
//!
//! let source = "kernel void count(global uchar* x) { x[get_global_id(0)] = get_global_id(0); }";
//! let program = Program::from_source(source, Language::OpenCl, &Program::options())?;
//! let mut buffers = [vec![0; 8]];
//! let launch = Launch::new("count", [2, 1, 1], [4, 1, 1], vec![Argument::Buffer(0)]);
//! let run = program.run(&launch, &mut buffers, &Settings::default())?;
//! assert_eq!(buffers[0], [0, 1, 2, 3, 4, 5, 6, 7]);
//! assert_eq!(run.features().get("unique_writes"), Some(8.0));
//! # Ok::<(), vcl_features::Error>(())
//! ```

mod bind;
mod builtins;
mod edit;
mod executable;
mod execute;
mod instrument;
mod jit;
mod launch;
mod lower;
mod machine;
mod metrics;
mod number;
mod program;
mod sim;
mod trace;

pub use executable::Executable;
pub use launch::{Argument, BufferSource, Launch, Progress, Run, Settings};
pub use metrics::{Metric, Value};
pub use program::Program;
pub use sim::{Dump, Simulation};
