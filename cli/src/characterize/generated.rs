//! Runs the kernels that are generated for some statements.

use anyhow::Result;
use vcl::inspect::VirtualDevice;
use vcl::internal;
use vcl_features::Options;
use vcl_features::dynamic::{Launch, Program, Run};
use vcl_tuner::dynamic::{Characterized, HostCall};

use super::report::Report;
use crate::flags::{Destination, Language, ProfileArgs};
use crate::statements::Bound;

/// What to generate for. It is always virtual, since only portable kernels can be run here.
pub fn device(
    language: Option<Language>,
    device: Option<&str>,
    profile: &ProfileArgs,
) -> Result<VirtualDevice> {
    let language = language.or(device.is_none().then_some(Language::Opencl));
    let mut device = match profile.destination(language, None, device)? {
        Destination::Device(device) => profile.applied(VirtualDevice::like(&device)),
        Destination::Virtual(device) => device,
    };
    device.keep_portable();
    Ok(device)
}

/// One report for each launch, in order. `launch` runs a kernel on its buffers.
pub fn characterize(
    Bound { outline, arrays }: &Bound,
    device: &VirtualDevice,
    options: &Options,
    mut launch: impl FnMut(&Program, &Launch, &mut [Vec<u8>]) -> Result<Run>,
) -> Result<Vec<Report>> {
    let decision = internal::decide(outline, device)?;
    let mut call = HostCall::new(internal::numbers(outline));
    for array in arrays {
        call.push_operand(array.value.bytes()?, array.value.has_contents());
    }
    let mut launches = Vec::new();
    for (program, decision) in internal::arrangements(outline, &decision, device)? {
        launches.extend(call.characterize(&program, &decision, options, &mut launch)?);
    }
    launches.extend(call.characterize(internal::bound(outline), &decision, options, launch)?);
    if launches.is_empty() {
        eprintln!("warning: the statements launch no kernel");
    }
    let report = |launch: Characterized| Report {
        run: launch.run,
        heading: launch.heading,
        host_to_device: launch.host_to_device,
        device_to_host: launch.device_to_host,
    };
    Ok(launches.into_iter().map(report).collect())
}
