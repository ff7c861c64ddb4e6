//! The functions of NVRTC that this crate calls, behind safe wrappers.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr;

use libloading::Library;

use super::choice::Release;
use super::search::NATIVE;

type Handle = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Handle,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;

/// The pair of functions that fetch one of a program's outputs.
#[derive(Debug)]
pub(super) struct Output {
    size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
    copy: unsafe extern "C" fn(Handle, *mut u8) -> c_int,
}

/// A loaded library. It is never unloaded, because NVRTC registers handlers to run at exit.
#[derive(Debug)]
pub(super) struct Api {
    pub release: Release,
    pub log: Output,
    pub ptx: Output,
    pub cubin: Output,
    create: Create,
    compile: unsafe extern "C" fn(Handle, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Handle) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// # Safety
/// `F` must be the type of the function `name`.
unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F, libloading::Error> {
    // SAFETY: the caller vouches for the type, and the library stays loaded for ever.
    unsafe { library.get::<F>(name.as_bytes()).map(|symbol| *symbol) }
}

fn open(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: the initialisers of NVIDIA's libraries have no preconditions.
    unsafe { Library::new(path) }.map(|library| &*Box::leak(Box::new(library)))
}

impl Api {
    pub fn load(path: &Path) -> Result<Self, libloading::Error> {
        let library = open(path)?;
        // SAFETY: every type is the one that nvrtc.h declares, and each answer is written to live
        // integers, as many as NVRTC said that it has.
        let api = unsafe {
            let (mut major, mut minor) = (0, 0);
            type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
            function::<Version>(library, "nvrtcVersion")?(&mut major, &mut minor);
            type Integers = unsafe extern "C" fn(*mut c_int) -> c_int;
            let mut count = 0;
            function::<Integers>(library, "nvrtcGetNumSupportedArchs")?(&mut count);
            let mut capabilities = vec![0u32; count.max(0) as usize];
            function::<Integers>(library, "nvrtcGetSupportedArchs")?(
                capabilities.as_mut_ptr().cast(),
            );
            let output = |name: &str| -> Result<Output, libloading::Error> {
                Ok(Output {
                    size: function(library, &format!("nvrtcGet{name}Size"))?,
                    copy: function(library, &format!("nvrtcGet{name}"))?,
                })
            };
            Self {
                release: Release {
                    version: (major as u32, minor as u32),
                    capabilities,
                },
                log: output("ProgramLog")?,
                ptx: output("PTX")?,
                cubin: output("CUBIN")?,
                create: function(library, "nvrtcCreateProgram")?,
                compile: function(library, "nvrtcCompileProgram")?,
                destroy: function(library, "nvrtcDestroyProgram")?,
                describe: function(library, "nvrtcGetErrorString")?,
            }
        };
        api.preload_builtins(path);
        Ok(api)
    }

    /// NVRTC opens its built-ins by bare name, which fails for a pip wheel unless they are
    /// already loaded. If they are not beside it, the dynamic loader may still find them.
    fn preload_builtins(&self, path: &Path) {
        let (major, minor) = self.release.version;
        if path.is_absolute() {
            let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
            open(&real.with_file_name((NATIVE.builtins)(major, minor))).ok();
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: NVRTC returns a static string for every status, known or not.
        let text = unsafe { CStr::from_ptr((self.describe)(status)) };
        Err(text.to_string_lossy().into_owned())
    }
}

/// One compilation. Separate programs may be compiled on separate threads.
pub(super) struct Program<'a> {
    api: &'a Api,
    handle: Handle,
}

impl<'a> Program<'a> {
    /// Each header is a name and its text.
    pub fn new(
        api: &'a Api,
        source: &CStr,
        name: &CStr,
        headers: &[(&CStr, &CStr)],
    ) -> Result<Self, String> {
        let (names, texts): (Vec<_>, Vec<_>) = headers
            .iter()
            .map(|(name, text)| (name.as_ptr(), text.as_ptr()))
            .unzip();
        let (mut handle, count) = (ptr::null_mut(), headers.len() as c_int);
        let (source, name) = (source.as_ptr(), name.as_ptr());
        // SAFETY: every string ends in NUL and is copied, and both arrays have `count` entries.
        api.check(unsafe {
            (api.create)(
                &mut handle,
                source,
                name,
                count,
                texts.as_ptr(),
                names.as_ptr(),
            )
        })?;
        Ok(Self { api, handle })
    }

    pub fn compile(&self, options: &[CString]) -> Result<(), String> {
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the handle is live, and the array holds as many strings as it is said to.
        let status =
            unsafe { (self.api.compile)(self.handle, options.len() as c_int, options.as_ptr()) };
        self.api.check(status)
    }

    pub fn bytes(&self, output: &Output) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the handle is live.
        let status = unsafe { (output.size)(self.handle, &mut size) };
        self.api.check(status)?;
        let mut bytes = vec![0; size];
        if size > 0 {
            // SAFETY: the buffer has the size that NVRTC asked for.
            let status = unsafe { (output.copy)(self.handle, bytes.as_mut_ptr()) };
            self.api.check(status)?;
        }
        Ok(bytes)
    }

    pub fn text(&self, output: &Output) -> Result<String, String> {
        Ok(String::from_utf8_lossy(&self.bytes(output)?)
            .trim_end_matches('\0')
            .to_owned())
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.api.destroy)(&mut self.handle) };
    }
}
