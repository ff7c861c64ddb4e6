//! Loading a driver's C library at run time.

use std::error::Error as _;

use libloading::Library;

/// Why a driver's functions could not be loaded.
#[derive(Clone, Debug)]
pub(super) enum LoadError {
    /// No library has any of the names. Holds the system's message about the first.
    Absent(String),
    /// The library is too old to have this function.
    Lacks(&'static str),
}

/// Loads the first of `names` that exists.
///
/// # Safety
/// Loading a library runs its initialisers, which must be sound to run.
pub(super) unsafe fn open(names: &[&str]) -> Result<Library, LoadError> {
    // SAFETY: the caller's promise.
    let mut attempts = names.iter().map(|name| unsafe { Library::new(name) });
    let first = attempts.next().expect("a library has a name");
    first.or_else(|error| {
        // Windows' messages do not name the library.
        let message = match error.source() {
            Some(cause) => format!("{}: {cause}", names[0]),
            None => error.to_string(),
        };
        attempts
            .find_map(Result::ok)
            .ok_or(LoadError::Absent(message))
    })
}

/// Declares `Api`: functions of a C library, which are all looked up when it is loaded, so
/// that a missing one is an error and never a panic.
macro_rules! library {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Api {
            $(pub $name: unsafe extern "system" fn($($arg: $ty),*) -> $result,)*
            _library: libloading::Library,
        }

        impl Api {
            /// Loads the first of `names` that exists.
            fn load(names: &[&str]) -> std::result::Result<Self, LoadError> {
                // SAFETY: the names are those of a vendor's driver library, and the
                // signatures are those of its header.
                unsafe {
                    let library = $crate::driver::library::open(names)?;
                    Ok(Self {
                        $($name: *library
                            .get(stringify!($name).as_bytes())
                            .map_err(|_| LoadError::Lacks(stringify!($name)))?,)*
                        _library: library,
                    })
                }
            }
        }
    };
}
