//! What kind of device an OpenCL driver describes, and whether vcl's kernels can run on it.

use super::api::cl;
use crate::info::Kind;

/// The oldest version of the API and of the language that will do.
const OLDEST: (u32, u32) = (1, 2);

/// A device's answers to the queries that decide this.
#[derive(Clone, Debug)]
pub(super) struct Facts {
    /// The bits of `CL_DEVICE_TYPE`.
    pub device_type: u64,
    pub shares_host_memory: bool,
    /// Such as `OpenCL 3.0 CUDA`.
    pub version: String,
    /// Such as `OpenCL C 1.2`.
    pub language_version: String,
    pub is_available: bool,
    pub has_compiler: bool,
    pub is_little_endian: bool,
    /// An embedded profile may lack them.
    pub has_64_bit_integers: bool,
}

/// The `MAJOR.MINOR` that follows `prefix`.
fn parse_version(text: &str, prefix: &str) -> Option<(u32, u32)> {
    let number = text.strip_prefix(prefix)?.split_whitespace().next()?;
    let (major, minor) = number.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

impl Facts {
    /// Simulators claim every type, and count as GPUs.
    pub fn kind(&self) -> Kind {
        let is = |bit| self.device_type & bit != 0;
        match (is(cl::DEVICE_TYPE_GPU), is(cl::DEVICE_TYPE_CPU)) {
            (true, _) if self.shares_host_memory => Kind::IntegratedGpu,
            (true, _) => Kind::DiscreteGpu,
            (false, true) => Kind::Cpu,
            (false, false) => Kind::Accelerator,
        }
    }

    /// Why the device cannot be used, and what to do, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        let versions = [
            (&self.version, "OpenCL "),
            (&self.language_version, "OpenCL C "),
        ];
        for (text, prefix) in versions {
            if let Some((major, minor)) = parse_version(text, prefix).filter(|&it| it < OLDEST) {
                return Some(format!(
                    "it has only {prefix}{major}.{minor}, and vcl needs 1.2. Install a newer driver \
                     for it (in Mesa, Rusticl in place of Clover)"
                ));
            }
        }
        let needs = [
            (
                self.is_available,
                "its driver says that it is not available. Check that it is connected, and that no other program holds it",
            ),
            (
                self.has_compiler,
                "its driver has no compiler for OpenCL C. Install the vendor's full runtime",
            ),
            (
                self.is_little_endian,
                "it is big-endian, which vcl does not support",
            ),
            (
                self.has_64_bit_integers,
                "it has no 64-bit integers, which vcl's kernels index with",
            ),
        ];
        let unmet = needs.into_iter().find(|(is_met, _)| !is_met);
        unmet.map(|(_, reason)| reason.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu() -> Facts {
        Facts {
            device_type: cl::DEVICE_TYPE_GPU,
            shares_host_memory: false,
            version: "OpenCL 3.0 CUDA".into(),
            language_version: "OpenCL C 1.2 ".into(),
            is_available: true,
            has_compiler: true,
            is_little_endian: true,
            has_64_bit_integers: true,
        }
    }

    #[test]
    fn kinds_follow_the_type_and_the_memory() {
        for (device_type, shares_host_memory, kind) in [
            (0b0101, false, Kind::DiscreteGpu),
            (0b0100, true, Kind::IntegratedGpu),
            (0b0010, true, Kind::Cpu),
            (0b1000, false, Kind::Accelerator),
            (0b1111, false, Kind::DiscreteGpu),
        ] {
            let facts = Facts {
                device_type,
                shares_host_memory,
                ..gpu()
            };
            assert_eq!(facts.kind(), kind, "{device_type:b}");
        }
    }

    #[test]
    fn each_obstacle_is_named() {
        assert_eq!(gpu().obstacle(), None);
        for (facts, cause) in [
            (
                Facts {
                    version: "OpenCL 1.1 Mesa 22.3.6".into(),
                    ..gpu()
                },
                "only OpenCL 1.1",
            ),
            (
                Facts {
                    language_version: "OpenCL C 1.1".into(),
                    ..gpu()
                },
                "only OpenCL C 1.1",
            ),
            (
                Facts {
                    is_available: false,
                    ..gpu()
                },
                "not available",
            ),
            (
                Facts {
                    has_compiler: false,
                    ..gpu()
                },
                "no compiler",
            ),
            (
                Facts {
                    is_little_endian: false,
                    ..gpu()
                },
                "big-endian",
            ),
            (
                Facts {
                    has_64_bit_integers: false,
                    ..gpu()
                },
                "64-bit",
            ),
        ] {
            assert!(facts.obstacle().unwrap().contains(cause), "{facts:?}");
        }
    }
}
