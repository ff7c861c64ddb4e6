//! cuBLAS, CLBlast and OpenBLAS, each loaded at run time if it is installed.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use libloading::{Library, library_filename};
use vcl::{Backend, Device, RawQueue, Vector};

use crate::Result;
use crate::harness::is_gpu;

/// A device pointer, `cl_mem` or host pointer.
pub type Pointer = *mut c_void;

/// CBLAS's and CLBlast's constants.
pub const ROW_MAJOR: c_int = 101;
pub const NO_TRANSPOSE: c_int = 111;
pub const TRANSPOSE: c_int = 112;

/// Calls a C function of a library, whose signature is that of the typed arguments.
macro_rules! call {
    ($library:expr, $name:tt($($value:expr => $ty:ty),* $(,)?) -> $returns:ty) => {{
        // SAFETY: the signature is the one in the library's header, and memory is as large as
        // the sizes passed with it.
        unsafe {
            let function = $library.get::<unsafe extern "C" fn($($ty),*) -> $returns>($name.as_bytes());
            function.expect("the library has the function")($($value),*)
        }
    }};
    ($library:expr, $name:tt($($arguments:tt)*)) => {
        assert_eq!(call!($library, $name($($arguments)*) -> std::ffi::c_int), 0, "{} failed", $name)
    };
}
pub(crate) use call;

pub enum Api {
    Cublas {
        handle: *mut c_void,
        _workspace: Vector<f32>,
    },
    Clblast {
        queue: Box<*mut c_void>,
    },
    Openblas,
}

/// A BLAS, on the device whose memory it takes.
pub struct Peer {
    pub name: &'static str,
    pub device: Device,
    pub library: &'static Library,
    pub api: Api,
}

/// Loads the first of a library's versions that is installed, for the life of the process.
pub fn load(name: &str, versions: &[u32]) -> Option<&'static Library> {
    let file = library_filename(name).into_string().ok()?;
    let mut files = versions
        .iter()
        .map(|version| format!("{file}.{version}"))
        .chain([file.clone()]);
    // SAFETY: these libraries' initialisers ask nothing of us.
    let library = files.find_map(|file| unsafe { Library::new(file) }.ok());
    if library.is_none() {
        eprintln!("skipped: {file} is not installed");
    }
    Some(Box::leak(Box::new(library?)))
}

/// The installed peers of a device.
pub fn peers(device: &Device) -> Result<Vec<Peer>> {
    let peer = |name, device: &Device, library, api| Peer {
        name,
        device: device.clone(),
        library,
        api,
    };
    let mut peers = Vec::new();
    match device.with_raw(|queue| queue)? {
        RawQueue::Cuda { stream, .. } => {
            if let Some(library) = load("cublas", &[13, 12]) {
                peers.push(peer(
                    "cuBLAS",
                    device,
                    library,
                    cublas(device, library, stream)?,
                ));
            }
        }
        RawQueue::OpenCl { queue, .. } => {
            let api = Api::Clblast {
                queue: Box::new(queue),
            };
            peers
                .extend(load("clblast", &[1]).map(|library| peer("CLBlast", device, library, api)));
        }
        _ => {}
    }
    if device.backend() != Backend::Cuda && !is_gpu(device) {
        peers.extend(
            load("openblas", &[0])
                .map(|library| peer("OpenBLAS", &Device::host(), library, Api::Openblas)),
        );
    }
    Ok(peers)
}

fn cublas(device: &Device, library: &Library, stream: *mut c_void) -> Result<Api> {
    // The size that NVIDIA recommends for Hopper. Without it, captured calls would allocate.
    let workspace = Vector::<f32>::zeros(device, 8 << 20)?;
    let mut handle = null_mut();
    device.with_raw(|_| {
        call!(library, "cublasCreate_v2"(&raw mut handle => *mut *mut c_void));
        call!(library, "cublasSetStream_v2"(handle => *mut c_void, stream => *mut c_void));
        call!(library, "cublasSetWorkspace_v2"(handle => *mut c_void, workspace.raw().memory() => Pointer, 4 * workspace.len() => usize));
    })?;
    Ok(Api::Cublas {
        handle,
        _workspace: workspace,
    })
}

impl Peer {
    /// `y = A * x` or `y = A.t() * x`, for a row-major `f32` matrix.
    pub fn gemv(
        &self,
        transposed: bool,
        [rows, cols]: [usize; 2],
        a: Pointer,
        x: Pointer,
        y: Pointer,
    ) {
        let (m, n, op) = (
            rows as c_int,
            cols as c_int,
            if transposed { TRANSPOSE } else { NO_TRANSPOSE },
        );
        match &self.api {
            // cuBLAS is column-major, and so sees the transpose.
            Api::Cublas { handle, .. } => call!(self.library, "cublasSgemv_v2"(
                *handle => *mut c_void, c_int::from(!transposed) => c_int, n => c_int, m => c_int, &1.0 => &f32,
                a => Pointer, n => c_int, x => Pointer, 1 => c_int, &0.0 => &f32, y => Pointer, 1 => c_int
            )),
            Api::Clblast { queue } => call!(self.library, "CLBlastSgemv"(
                ROW_MAJOR => c_int, op => c_int, rows => usize, cols => usize, 1.0 => f32,
                a => Pointer, 0 => usize, cols => usize, x => Pointer, 0 => usize, 1 => usize, 0.0 => f32,
                y => Pointer, 0 => usize, 1 => usize, &**queue => &*mut c_void, null_mut() => *mut c_void
            )),
            Api::Openblas => call!(self.library, "cblas_sgemv"(
                ROW_MAJOR => c_int, op => c_int, m => c_int, n => c_int, 1.0 => f32,
                a => Pointer, n => c_int, x => Pointer, 1 => c_int, 0.0 => f32, y => Pointer, 1 => c_int
            ) -> ()),
        }
    }

    /// `y += alpha * x`, in `f32`.
    pub fn axpy(&self, len: usize, alpha: f32, x: Pointer, y: Pointer) {
        match &self.api {
            Api::Cublas { handle, .. } => call!(self.library, "cublasSaxpy_v2"(
                *handle => *mut c_void, len as c_int => c_int, &alpha => &f32, x => Pointer, 1 => c_int, y => Pointer, 1 => c_int
            )),
            Api::Clblast { queue } => call!(self.library, "CLBlastSaxpy"(
                len => usize, alpha => f32, x => Pointer, 0 => usize, 1 => usize,
                y => Pointer, 0 => usize, 1 => usize, &**queue => &*mut c_void, null_mut() => *mut c_void
            )),
            Api::Openblas => call!(self.library, "cblas_saxpy"(
                len as c_int => c_int, alpha => f32, x => Pointer, 1 => c_int, y => Pointer, 1 => c_int
            ) -> ()),
        }
    }

    /// `s = dot(x, y)`, in `f32`, with `s` in the device's memory.
    pub fn dot(&self, len: usize, x: Pointer, y: Pointer, s: Pointer) {
        match &self.api {
            Api::Cublas { handle, .. } => {
                let on_device = |mode: c_int| call!(self.library, "cublasSetPointerMode_v2"(*handle => *mut c_void, mode => c_int));
                on_device(1);
                self.cublas_dot(len, x, y, s);
                on_device(0);
            }
            Api::Clblast { queue } => call!(self.library, "CLBlastSdot"(
                len => usize, s => Pointer, 0 => usize, x => Pointer, 0 => usize, 1 => usize,
                y => Pointer, 0 => usize, 1 => usize, &**queue => &*mut c_void, null_mut() => *mut c_void
            )),
            Api::Openblas => {
                let dot = call!(self.library, "cblas_sdot"(len as c_int => c_int, x => Pointer, 1 => c_int, y => Pointer, 1 => c_int) -> f32);
                // SAFETY: `s` is a host scalar's memory.
                unsafe { s.cast::<f32>().write(dot) };
            }
        }
    }

    /// cuBLAS's dot product, which by default waits and writes `s` in the host's memory.
    pub fn cublas_dot(&self, len: usize, x: Pointer, y: Pointer, s: Pointer) {
        call!(self.library, "cublasSdot_v2"(
            self.cublas() => *mut c_void, len as c_int => c_int, x => Pointer, 1 => c_int, y => Pointer, 1 => c_int, s => Pointer
        ));
    }

    /// cuBLAS's `x *= alpha`.
    pub fn cublas_scal(&self, len: usize, alpha: f32, x: Pointer) {
        call!(self.library, "cublasSscal_v2"(self.cublas() => *mut c_void, len as c_int => c_int, &alpha => &f32, x => Pointer, 1 => c_int));
    }

    fn cublas(&self) -> *mut c_void {
        let Api::Cublas { handle, .. } = self.api else {
            panic!("{} is not cuBLAS", self.name)
        };
        handle
    }
}
