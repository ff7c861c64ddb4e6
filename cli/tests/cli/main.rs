//! The `vcl` command, run as a user runs it.

#[cfg(feature = "llvm")]
mod features;
mod folder;
#[cfg(feature = "llvm")]
mod manual;
mod statements;
mod tuning;
