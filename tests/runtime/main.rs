//! Devices, containers, caches and interop, through the public interface.

#![allow(non_snake_case)]

mod caching;
mod containers;
mod devices;
mod examples;
mod interop;
mod memory;
mod opencl;
mod processes;
mod programs;
mod support;
mod threads;
