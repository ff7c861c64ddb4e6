//! The `vcl` command, run as a user runs it.

#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
mod devices;
#[cfg(feature = "llvm")]
mod features;
mod folder;
#[cfg(feature = "llvm")]
mod manual;
mod solve;
mod statements;
mod tuning;
