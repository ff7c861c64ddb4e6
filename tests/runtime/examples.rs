//! Runs the examples, each of which checks its own answer.
//!
//! `tests/released/examples/` has the examples of the first release. They stand for users'
//! programs, which must go on working, so they are never edited.

use crate::support::quick_devices;

/// Declares a module that includes the examples of a folder, and tests them.
macro_rules! examples {
    ($suite:ident in $folder:literal) => {
        #[path = $folder]
        mod $suite {
            #![allow(dead_code, reason = "only the example calls its `main`")]

            mod conjugate_gradients;
            mod demo;
            mod dialects;
            mod heat;
            mod k_means;
            mod logistic_regression;
            mod lu;
            mod network;
            mod quickstart;
            mod ship_tuned;

            use std::error::Error;
            use std::fs;

            use vcl::{Device, Tuning};

            use super::quick_devices;
            use crate::support::{alone, compiling, devices};

            #[test]
            fn real_programs_reach_their_known_answers() -> vcl::Result<()> {
                for run in [
                    heat::run,
                    k_means::run,
                    logistic_regression::run,
                    lu::run,
                    network::run,
                ] {
                    quick_devices().try_for_each(run)?;
                }
                Ok(())
            }

            #[test]
            fn conjugate_gradients_converge() -> Result<(), Box<dyn Error>> {
                let file = tempfile::NamedTempFile::new()?;
                fs::write(
                    &file,
                    "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 1 -1\n2 2 4\n3 3 2\n",
                )?;
                conjugate_gradients::run(&Device::host(), Some(file.path()))?;
                quick_devices().try_for_each(|device| conjugate_gradients::run(device, None))
            }

            #[test]
            fn the_quickstart_and_the_demo_run_on_the_best_device() {
                alone(|| {
                    // This gives the process a cache folder of the tests' own.
                    devices();
                    quickstart::main().unwrap();
                    demo::run(&Device::best().unwrap(), 64).unwrap();
                });
            }

            #[test]
            fn both_dialects_print() {
                alone(|| dialects::main().unwrap());
            }

            #[test]
            fn shipped_results_choose_the_tuned_profile() {
                alone(|| {
                    let folder = tempfile::tempdir().unwrap();
                    for device in compiling() {
                        device.set_tuning(Tuning::Predict);
                        let file = folder.path().join(device.id().replace(':', "-"));
                        vcl::internal::use_empty_store(device);
                        let tuned = ship_tuned::run(device, &file).unwrap();
                        assert!(fs::read_to_string(&file).unwrap().contains(&tuned));
                        // The application's user has only the file.
                        vcl::internal::use_empty_store(device);
                        assert_eq!(ship_tuned::run(device, &file).unwrap(), tuned);
                    }
                });
            }
        }
    };
}

examples!(current in "../../examples");
examples!(released in "../released/examples");

#[path = "../../examples"]
mod tensors {
    #![allow(dead_code, reason = "only the example calls its `main`")]

    mod convolutional_network;
    mod gaussian_process;
    mod histogram;
    mod kalman;
    mod least_squares;
    mod monte_carlo;
    mod nearest_neighbours;
    mod stencil;

    #[test]
    fn programs_on_tensors_check_themselves() -> vcl::Result<()> {
        let all = [
            convolutional_network::run,
            gaussian_process::run,
            histogram::run,
            kalman::run,
            least_squares::run,
            monte_carlo::run,
            nearest_neighbours::run,
            stencil::run,
        ];
        all.iter()
            .try_for_each(|run| super::quick_devices().try_for_each(run))
    }
}
