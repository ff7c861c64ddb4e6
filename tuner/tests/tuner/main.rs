//! The tuner, on made-up spaces, on recorded ones, and on an OpenCL device.

mod cpus;
mod device;
mod formats;
mod model;
mod recorded;
mod search;
mod store;
mod support;
