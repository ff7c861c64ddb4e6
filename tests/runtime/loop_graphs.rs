//! Loops whose trips are replayed as graphs.

use vcl::{Scalar, Vector, vcl};

use crate::support::devices;

#[test]
fn a_long_loop_makes_the_trips_that_it_should_with_each_of_its_arguments() -> vcl::Result<()> {
    for device in devices() {
        let mut vectors = [Vector::zeros(device, 3)?, Vector::zeros(device, 3)?];
        let (mut goal, mut expected) = (Scalar::new(device, 0i32)?, [0; 2]);
        for (call, trips) in [301, 7, 500, 301, 1, 500, 64, 333].into_iter().enumerate() {
            let (which, step) = (call % 2, 1 + call as i32 / 6);
            let x = &mut vectors[which];
            goal.set(expected[which] + trips * step)?;
            vcl!(for k in 0..400 {
                x += step;
                if max(x) >= goal {
                    break;
                }
            })?;
            expected[which] += trips.min(400) * step;
            assert_eq!(x.to_vec()?, [expected[which]; 3], "call {call} on {device}");
        }
    }
    Ok(())
}

#[cfg(all(target_os = "linux", feature = "cuda", feature = "opencl"))]
mod machines {
    use vcl::{Device, Tuning, Vector};

    use crate::stubs::Machine;
    use crate::support::{child, is_child, passed};

    /// What the stub driver has counted: launches, launches by graphs, graphs and contexts pushed.
    fn counts() -> [i64; 4] {
        // SAFETY: the library is the stub, which is loaded already, and the symbol has this type.
        unsafe {
            let driver = libloading::Library::new("libcuda.so.1").unwrap();
            **driver.get::<*const [i64; 4]>(b"stubCounts").unwrap()
        }
    }

    /// Runs two loops twice each, and prints what the driver was asked to do.
    fn run_loops() -> vcl::Result<()> {
        let device = Device::open("cuda")?;
        device.set_tuning(Tuning::Off);
        let mut x = Vector::from_slice(&device, &[1.0f32, 2.0])?;
        let plain = vcl::program!(for k in 0..1001 {
            x += x
        })?;
        // The stub runs no kernel, so this one never stops.
        let breaking = vcl::program!(for k in 0..1001 {
            x += x;
            if max(x) > 9 {
                break;
            }
        })?;
        for (program, before_the_loop) in [(plain, 0), (breaking, 1)] {
            let trip = program.cost()?.launches as i64 - before_the_loop;
            let start = counts();
            program.run()?;
            let warm = counts();
            program.run()?;
            let end = counts();
            let [launched, replayed, graphs] = [0, 1, 2].map(|at| end[at] - start[at]);
            assert_eq!(launched + replayed, 2 * (before_the_loop + 1001 * trip));
            assert_eq!(end[3] - warm[3], 1, "a run enters the context once");
            let mostly = replayed > 5 * launched;
            eprintln!("{graphs} graphs, mostly replayed: {mostly}");
        }
        Ok(())
    }

    #[test]
    fn trips_are_replayed_unless_the_driver_or_the_user_refuses() -> vcl::Result<()> {
        if is_child() {
            return run_loops();
        }
        let machine = Machine {
            gpus: "90",
            driver: "13.0",
            nvrtc: &["13.0"],
            ..Machine::default()
        };
        for (refused, switch, graphs, mostly) in [
            ("", "1", 1, true),
            ("", "0", 0, false),
            ("cuStreamBeginCapture_v2", "", 0, false),
            ("cuStreamEndCapture", "", 0, false),
            ("cuGraphInstantiateWithFlags", "", 0, false),
            ("cuGraphLaunch", "", 1, false),
        ] {
            let (cache, mut child) = (tempfile::tempdir().unwrap(), child());
            machine.install(&mut child, cache.path());
            child.envs([("STUB_REFUSES", refused), ("VCL_LOOP_GRAPHS", switch)]);
            let output = passed(child.output().unwrap());
            let expected = format!("{graphs} graphs, mostly replayed: {mostly}");
            assert_eq!(output.matches(&expected).count(), 2, "{refused}: {output}");
        }
        Ok(())
    }
}
