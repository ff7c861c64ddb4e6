//! Tests of the generator that need no device.

mod bind;
mod compilers;
mod plans;
mod products;
mod snapshots;
mod support;
