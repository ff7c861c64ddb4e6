//! The `vcl` command, run as a user runs it.

#[cfg(feature = "llvm")]
mod features;
mod folder;
mod statements;
mod tuning;
