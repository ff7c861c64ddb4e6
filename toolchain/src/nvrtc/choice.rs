//! Which NVRTC can serve a card and its driver, and with what code.
//!
//! NVIDIA's rules: machine code loads under any driver of the compiler's major version or a later
//! one. PTX runs on its own architecture and on every later one, but only under a driver that is at
//! least as new as the compiler.

/// Turing, the oldest architecture that NVRTC 13 compiles for.
const OLDEST_IN_13: u32 = 75;
/// Hopper, whose kernels use `sm_90a`, which came with NVRTC 12.
const HOPPER: u32 = 90;

/// A GPU under its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Card {
    /// The compute capability, as 86 for `sm_86`.
    pub capability: u32,
    /// The newest CUDA that the driver supports, such as `(12, 8)`.
    pub driver: (u32, u32),
}

/// What a compiler makes for a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Machine code for the card's own architecture.
    Machine,
    /// PTX for this older compute capability, which the driver translates as it loads it.
    Ptx(u32),
}

/// What one version of NVRTC can do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Release {
    pub version: (u32, u32),
    /// The compute capabilities that it compiles for.
    pub capabilities: Vec<u32>,
}

impl Release {
    /// The best code that it makes for a card, or why it makes none.
    fn code_for(&self, card: Card) -> Result<Code, String> {
        let (sm, (major, minor)) = (card.capability, card.driver);
        let too_new = || format!("is newer than the driver, which supports CUDA {major}.{minor}");
        if self.version.0 > major {
            return Err(too_new());
        }
        if self.capabilities.contains(&sm) && (sm != HOPPER || self.version.0 >= 12) {
            return Ok(Code::Machine);
        }
        match self.capabilities.iter().filter(|&&older| older < sm).max() {
            None => Err(format!("no longer compiles for sm_{sm}")),
            Some(_) if self.version > card.driver => {
                Err(format!("does not know sm_{sm}, and its PTX {}", too_new()))
            }
            Some(&older) => Ok(Code::Ptx(older)),
        }
    }
}

impl Card {
    /// The command that installs an NVRTC for it.
    pub fn install_command(self) -> String {
        match self.driver.0 {
            major if major < 13 || self.capability < OLDEST_IN_13 => {
                "pip install -U nvidia-cuda-nvrtc-cu12".to_owned()
            }
            major => format!("pip install -U \"nvidia-cuda-nvrtc=={major}.*\""),
        }
    }
}

/// The first compiler that makes machine code for the card, after which no more are loaded, or else
/// the newest that makes PTX. If there is none, gives each with why it does not fit.
pub(super) fn choose<T>(
    installed: impl IntoIterator<Item = T>,
    release: impl Fn(&T) -> &Release,
    card: Card,
) -> Result<(T, Code), Vec<(T, String)>> {
    let (mut fallbacks, mut misfits) = (Vec::new(), Vec::new());
    for compiler in installed {
        match release(&compiler).code_for(card) {
            Ok(Code::Machine) => return Ok((compiler, Code::Machine)),
            Ok(ptx) => fallbacks.push((compiler, ptx)),
            Err(reason) => misfits.push((compiler, reason)),
        }
    }
    // Of equals, `max_by_key` takes the last.
    let fallbacks = fallbacks.into_iter().rev();
    let newest = fallbacks.max_by_key(|(compiler, _)| release(compiler).version);
    newest.ok_or(misfits)
}

#[cfg(test)]
mod tests {
    use super::Code::{Machine, Ptx};
    use super::*;

    /// Versions are written as 124 for 12.4.
    fn chosen(capability: u32, driver: u32, installed: &[u32]) -> Result<(u32, Code), String> {
        let release = |&version: &u32| Release {
            version: (version / 10, version % 10),
            capabilities: match version {
                ..128 => vec![50, 61, 70, 75, 80, 86, 89, 90],
                128 => vec![50, 61, 70, 75, 80, 86, 89, 90, 100, 101, 120],
                129 => vec![50, 61, 70, 75, 80, 86, 89, 90, 100, 101, 103, 120, 121],
                _ => vec![75, 80, 86, 89, 90, 100, 103, 110, 120, 121],
            },
        };
        let driver = (driver / 10, driver % 10);
        let card = Card { capability, driver };
        match choose(installed.iter().map(release), |it| it, card) {
            Ok((it, code)) => Ok((10 * it.version.0 + it.version.1, code)),
            Err(misfits) => {
                let reasons = String::from_iter(misfits.into_iter().map(|(_, why)| why + "; "));
                Err(reasons + &card.install_command())
            }
        }
    }

    #[test]
    fn each_machine_gets_the_compiler_that_serves_it_best() {
        for (machine, capability, driver, installed, expected) in [
            ("H100", 90, 130, &[130, 129][..], (130, Machine)),
            ("H100, older driver", 90, 124, &[130, 129], (129, Machine)),
            ("H100, only NVRTC 11", 90, 124, &[118], (118, Ptx(89))),
            ("GTX 1080", 61, 130, &[130, 129], (129, Machine)),
            ("V100", 70, 130, &[130, 124], (124, Machine)),
            ("RTX 5090", 120, 130, &[124, 128], (128, Machine)),
            (
                "RTX 5090, old NVRTC",
                120,
                128,
                &[121, 124, 130],
                (124, Ptx(90)),
            ),
            ("B300, old NVRTC", 103, 130, &[128], (128, Ptx(101))),
            ("a card to come", 140, 140, &[129, 130], (130, Ptx(121))),
        ] {
            let found = chosen(capability, driver, installed);
            assert_eq!(found, Ok(expected), "{machine}");
        }
    }

    #[test]
    fn where_nothing_fits_the_cause_and_the_package_are_named() {
        for (capability, driver, installed, cause, package) in [
            (
                61,
                130,
                &[130][..],
                "no longer compiles for sm_61",
                "nvrtc-cu12",
            ),
            (86, 124, &[130], "supports CUDA 12.4", "nvrtc-cu12"),
            (107, 128, &[129], "its PTX is newer", "nvrtc-cu12"),
            (86, 131, &[], "", "nvrtc==13.*"),
        ] {
            let error = chosen(capability, driver, installed).unwrap_err();
            assert!(error.contains(cause) && error.contains(package), "{error}");
        }
    }
}
