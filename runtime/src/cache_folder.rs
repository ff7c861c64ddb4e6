//! Where binaries and tuned results are kept.

use std::ffi::OsString;
use std::path::PathBuf;

use etcetera::BaseStrategy;
use parking_lot::Mutex;

static CHOSEN: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Keeps binaries and tuned results in `path` from now on, as `VCL_CACHE_DIR` does.
pub fn set_cache_dir(path: impl Into<PathBuf>) {
    *CHOSEN.lock() = Some(path.into());
}

/// The folder for binaries and tuned results: the one set in code, else `VCL_CACHE_DIR`, else
/// `vcl` in the user's cache folder. It may not exist yet.
pub fn cache_dir() -> Option<PathBuf> {
    let chosen = CHOSEN.lock().clone();
    chosen
        .or_else(|| named_by(|name| std::env::var_os(name)))
        .or_else(|| {
            // This is `~/.cache` on macOS too, as for most tools of the command line.
            let folders = etcetera::choose_base_strategy().ok()?;
            Some(folders.cache_dir().join("vcl"))
        })
}

/// The folder that the environment names. Both systems' variables count on either system, because
/// users' stored results may lie there.
fn named_by(environment: impl Fn(&str) -> Option<OsString>) -> Option<PathBuf> {
    let variable = |name| {
        Some(PathBuf::from(
            environment(name).filter(|it| !it.is_empty())?,
        ))
    };
    let users = || variable("XDG_CACHE_HOME").or_else(|| variable("LOCALAPPDATA"));
    variable("VCL_CACHE_DIR").or_else(|| Some(users()?.join("vcl")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_variables_keep_their_order() {
        for (values, expected) in [
            (["own", "xdg", "local"], Some("own")),
            (["", "xdg", "local"], Some("xdg/vcl")),
            (["", "", "local"], Some("local/vcl")),
            (["", "", ""], None),
        ] {
            let names = ["VCL_CACHE_DIR", "XDG_CACHE_HOME", "LOCALAPPDATA"];
            let environment =
                |name: &str| Some(values[names.iter().position(|&it| it == name)?].into());
            assert_eq!(named_by(environment), expected.map(PathBuf::from));
        }
    }
}
