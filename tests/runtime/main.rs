//! Devices, containers, caches and interop, through the public interface.

#![allow(non_snake_case)]

mod bundles;
mod caching;
mod containers;
mod devices;
mod examples;
mod inspect;
mod interop;
mod loop_graphs;
#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
mod machines;
mod memory;
mod opencl;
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
mod watching;
