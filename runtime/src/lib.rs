//! Internal to vcl: devices, buffers, compiling, launching and timing.

pub mod host;
