//! Devices, containers, caches and interop, through the public interface.

#![allow(non_snake_case)]

mod bundles;
mod caching;
mod comparing;
mod containers;
mod devices;
mod examples;
#[cfg(feature = "files")]
mod gpt2;
mod inspect;
mod interop;
mod loop_graphs;
#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
mod machines;
mod memory;
mod opencl;
mod printing;
mod processes;
mod programs;
mod released;
mod sparse;
mod sparse_data;
#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
#[path = "../stubs/mod.rs"]
mod stubs;
mod support;
mod threads;
mod traces;
mod transfers;
mod watching;
