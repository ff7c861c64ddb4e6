//! What every device must do. Most tests run on every device found, and an OpenCL CPU gets fewer cases.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `VCL_DEVICE` | Test this device alone |
//! | `VCL_REQUIRE` | Back ends, such as `opencl,cuda`, whose absence is a failure |
//! | `VCL_TEST_PROFILES` | How many drawn profiles each fixed statement is also run under |
//! | `VCL_TEST_COUNT` | How many random programs each device runs |
//! | `VCL_TEST_SEED` | The seed of the first of them |
//! | `VCL_TEST_SHARD` | `K/N`: of those programs, run every `N`th from the `K`th, counting from 0 |

mod agree;
mod case;
mod collective;
mod convolutions;
mod crossing;
mod definitions;
mod devices;
mod factorisations;
mod faults;
mod functions;
mod indices;
mod long_rows;
mod loops;
mod meaning;
mod noise;
mod pairs;
mod passes;
mod patches;
mod plain;
mod plans;
mod products;
mod random;
mod rounding;
mod runner;
mod simplify;
mod small;
mod sparse;
mod statements;
mod symmetric;
mod tensors;
mod words;
