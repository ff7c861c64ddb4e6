//! Tests of the generator that need no device.

mod bind;
mod compilers;
mod keys;
mod plans;
mod products;
mod sizes;
mod snapshots;
mod support;
