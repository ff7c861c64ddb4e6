//! Tests of the generator that need no device.

mod bind;
mod compilers;
mod keys;
mod pairs;
mod plans;
mod products;
mod simplify;
mod sizes;
mod snapshots;
mod sparse;
mod support;
mod tensors;
