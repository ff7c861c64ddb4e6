//! Tests of the generator that need no device.

mod bind;
