//! What the driver's error codes (`CUresult`) mean for a user.

use crate::error::Error;

/// The error for a failed call. `message` has the function and the driver's own words.
pub(super) fn error(status: u32, message: String) -> Error {
    match status {
        2 => Error::OutOfMemory(message),
        // The driver is shutting down, or the context was destroyed.
        4 | 709 => Error::DeviceLost(message),
        // Sticky errors, which every later call repeats: faults of memory and NVLink (214 to 226),
        // faults in kernels and the watchdog (700 to 721), the end of an MPS client (810), and a
        // fault of another device that CUDA waited for (911).
        214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => {
            Error::DeviceLost(message)
        }
        _ => Error::Driver(message),
    }
}

/// Whether `cuInit` failing in this way means that there is no GPU to use: none is installed or
/// visible (100), or the library is the toolkit's stub for linking (34).
pub(super) fn means_no_gpu(status: u32) -> bool {
    matches!(status, 34 | 100)
}

/// What to do if starting the driver or opening a GPU fails in this way.
pub(super) fn advice(status: u32) -> &'static str {
    match status {
        2 => "Other programs fill its memory; nvidia-smi lists them",
        34 => "Take the toolkit's `stubs` folder off the library path, and install NVIDIA's driver",
        46 => "Its compute mode forbids sharing it; nvidia-smi shows the mode, and who holds it",
        100 => {
            "If there is one, check CUDA_VISIBLE_DEVICES, and that a container was given the GPU"
        }
        802 => "Start NVIDIA's services, such as nvidia-fabricmanager",
        803 => "The driver's library and kernel module differ in version; restart the machine",
        804 => {
            "Remove the cuda-compat package, which does not support this GPU, or update the driver"
        }
        _ => "Check that nvidia-smi works, and restart the machine after a change of driver",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sticky_errors_lose_the_device() {
        let is_lost = |status| matches!(error(status, String::new()), Error::DeviceLost(_));
        // `cuda.h` says of each of these that the process or the context must be started again.
        let sticky = [
            226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911,
        ];
        assert!(sticky.into_iter().all(is_lost));
        // A bad argument or image, a launch that is too large, and a spoiled capture.
        assert!(
            ![1, 2, 209, 218, 222, 701, 720, 901]
                .into_iter()
                .any(is_lost)
        );
    }
}
