//! The tuner, on made-up spaces, on recorded ones, and on an OpenCL device.

mod cpus;
mod device;
mod estimate;
mod formats;
mod lessons;
mod model;
mod recorded;
#[cfg(feature = "train")]
mod refit;
mod search;
mod store;
mod support;
