//! Which device is best, and what the user is told about those that were passed over.

use crate::info::{Backend, Kind};

/// A device that a driver lists and vcl cannot use.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unusable {
    /// Its id, such as `cuda:1`, or only the back end's name if the driver does not start.
    pub id: String,
    /// Its back end.
    pub backend: Backend,
    /// The product's name, which is empty if the driver does not tell.
    pub name: String,
    /// What it is, as far as the driver tells.
    pub kind: Kind,
    /// Why it cannot be used, and what would mend it.
    pub reason: String,
}

/// The order in which devices are tried. An accelerator is never taken unasked: it may be an FPGA
/// or its emulator, which compiles for minutes.
pub(crate) const ORDER: [(Backend, Kind); 5] = [
    (Backend::Cuda, Kind::DiscreteGpu),
    (Backend::OpenCl, Kind::DiscreteGpu),
    (Backend::Cuda, Kind::IntegratedGpu),
    (Backend::OpenCl, Kind::IntegratedGpu),
    (Backend::OpenCl, Kind::Cpu),
];

/// The place of a device in a list that has the best first.
pub(crate) fn rank(backend: Backend, kind: Kind) -> usize {
    let place = ORDER.iter().position(|&it| it == (backend, kind));
    place.unwrap_or(ORDER.len())
}

/// Opens the first device that can be opened, and also gives the GPUs that were passed over.
///
/// `attempts` opens each device of a back end and kind as it is advanced. So OpenCL is not even
/// loaded where CUDA has a discrete GPU.
pub(crate) fn first_that_opens<T, Attempts: IntoIterator<Item = Result<T, Unusable>>>(
    mut attempts: impl FnMut(Backend, Kind) -> Attempts,
) -> (Option<T>, Vec<Unusable>) {
    let mut passed_over = Vec::new();
    for (backend, kind) in ORDER {
        for attempt in attempts(backend, kind) {
            match attempt {
                Ok(device) => return (Some(device), passed_over),
                Err(unusable) if kind.is_gpu() => passed_over.push(unusable),
                Err(_) => {}
            }
        }
    }
    (None, passed_over)
}

/// The warning that GPUs were passed over for the device `chosen`, if any were.
pub(crate) fn warning(chosen: &str, passed_over: &[Unusable]) -> Option<String> {
    let line = |Unusable {
                    id, name, reason, ..
                }: &Unusable| match name.is_empty() {
        true => format!("\n  {id}: {reason}"),
        false => format!("\n  {id} ({name}): {reason}"),
    };
    let causes = String::from_iter(passed_over.iter().map(line));
    (!causes.is_empty()).then(|| {
        format!(
            "using {chosen}, because a GPU cannot be used. Set VCL_DEVICE to choose without this \
             warning.{causes}"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::Backend::{Cuda, OpenCl};
    use super::Kind::{Accelerator, Cpu, DiscreteGpu, IntegratedGpu};
    use super::*;

    /// A device's back end and kind, and whether it opens.
    type Listed = (Backend, Kind, bool);

    #[test]
    fn each_machine_gets_its_best_device_and_hears_of_the_gpus_passed_over() {
        let pocl = (OpenCl, Cpu, true);
        let intel = (OpenCl, IntegratedGpu, true);
        let radeon = (OpenCl, DiscreteGpu, true);
        let [nvidia, broken] = [true, false].map(|opens| (Cuda, DiscreteGpu, opens));
        let machines: [(&[Listed], Option<usize>, &[usize]); 10] = [
            (&[pocl, radeon, nvidia], Some(2), &[]),
            (&[intel, pocl, radeon], Some(2), &[]),
            (&[(Cuda, IntegratedGpu, true), radeon], Some(1), &[]),
            (&[intel, (Cuda, IntegratedGpu, true)], Some(1), &[]),
            (&[broken, nvidia, broken], Some(1), &[0]),
            (
                &[broken, (OpenCl, DiscreteGpu, false), intel],
                Some(2),
                &[0, 1],
            ),
            (&[broken], None, &[0]),
            (&[(OpenCl, Accelerator, true), pocl], Some(1), &[]),
            (&[(OpenCl, Accelerator, true)], None, &[]),
            (&[(OpenCl, Cpu, false), pocl], Some(1), &[]),
        ];
        for (devices, expected, warned) in machines {
            let (chosen, passed_over) = first_that_opens(|backend, kind| {
                let all = devices.iter().enumerate();
                let matching = all.filter(move |(_, it)| (it.0, it.1) == (backend, kind));
                matching.map(move |(index, &(.., opens))| {
                    opens.then_some(index).ok_or_else(|| Unusable {
                        id: index.to_string(),
                        backend,
                        name: String::new(),
                        kind,
                        reason: "it is busy".into(),
                    })
                })
            });
            let ids = Vec::from_iter(passed_over.iter().map(|it| it.id.parse::<usize>().unwrap()));
            assert_eq!((chosen, &ids[..]), (expected, warned), "{devices:?}");
            assert_eq!(warning("host", &passed_over).is_some(), !warned.is_empty());
        }
    }
}
