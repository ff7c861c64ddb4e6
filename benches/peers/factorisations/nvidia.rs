//! cuSOLVER's factorisations and cuBLAS's solves. They are column-major, and so see each matrix's transpose.

use std::ffi::c_int;
use std::ptr::null_mut;

use libloading::Library;
use vcl::{ElementType, RawQueue, Vector};

use super::{Case, Work, program};
use crate::Result;
use crate::blas::{Api, Peer, Pointer, call, load};

const LOWER: c_int = 0;
const UPPER: c_int = 1;
const RIGHT: c_int = 1;

pub struct Nvidia<'a> {
    blas: &'a Peer,
    blas_handle: Pointer,
    library: &'static Library,
    handle: Pointer,
    params: Pointer,
}

impl<'a> Nvidia<'a> {
    pub fn load(peers: &'a [Peer]) -> Option<Self> {
        let (blas, blas_handle) = peers.iter().find_map(|peer| match peer.api {
            Api::Cublas { handle, .. } => Some((peer, handle)),
            _ => None,
        })?;
        let (library, mut handle, mut params) =
            (load("cusolver", &[12, 11])?, null_mut(), null_mut());
        let create = |queue| {
            if let RawQueue::Cuda { stream, .. } = queue {
                call!(library, "cusolverDnCreate"(&raw mut handle => *mut Pointer));
                call!(library, "cusolverDnSetStream"(handle => Pointer, stream => Pointer));
                call!(library, "cusolverDnCreateParams"(&raw mut params => *mut Pointer));
            }
        };
        blas.device.with_raw(create).ok()?;
        Some(Self {
            blas,
            blas_handle,
            library,
            handle,
            params,
        })
    }

    /// Gives what enqueues one call.
    pub(super) fn prepare(&self, case: Case) -> Result<impl Fn()> {
        let device = &self.blas.device;
        let mut arrays = case.arrays(device)?;
        let copies = match case.work {
            Work::Triangular => "X = B",
            Work::Solves => "W = A; X = B",
            _ => "W = A",
        };
        let copy = program(copies, &mut arrays)?;
        let memory = |name| {
            arrays
                .iter()
                .find(|it| it.0 == name)
                .expect("it is there")
                .1
                .raw()
                .memory()
        };
        let [a, w, x] = ["A", "W", "X"].map(memory);
        // Pivots or the reflections' weights, and each member's status.
        let (side, status) = (
            Vector::<u64>::zeros(device, case.members * case.cols)?,
            Vector::<u32>::zeros(device, case.members)?,
        );
        let pointers = |start: Pointer, len: usize| {
            let member = |at: usize| {
                (start as usize + at * len * if case.elem == ElementType::F64 { 8 } else { 4 })
                    as u64
            };
            Vector::from_slice(device, &Vec::from_iter((0..case.members).map(member)))
        };
        let lists = [pointers(w, case.rows * case.cols)?, pointers(x, case.rows)?];
        let mut lens = [0usize; 2];
        device.with_raw(|_| self.measure_workspace(case, w, side.raw().memory(), &mut lens))?;
        let (workspace, host) = (
            Vector::<u64>::zeros(device, lens[0].div_ceil(8))?,
            std::cell::RefCell::new(vec![0u8; lens[1]]),
        );
        Ok(move || {
            // `a` points into these, and `copy` keeps only the operands that it names.
            let _alive = &arrays;
            copy.run().expect("it copies");
            let (side, status) = (side.raw().memory(), status.raw().memory());
            let enqueue = |_| match case.work {
                Work::Triangular => self.substitute(case, a, x),
                Work::Solves => self.solve_batch(
                    case,
                    lists.each_ref().map(|it| it.raw().memory()),
                    side,
                    status,
                ),
                _ => self.factor(
                    case,
                    [w, side, status],
                    [
                        workspace.raw().memory(),
                        host.borrow_mut().as_mut_ptr().cast(),
                    ],
                    lens,
                ),
            };
            device.with_raw(enqueue).expect("the device works");
        })
    }

    fn measure_workspace(
        &self,
        case: Case,
        a: Pointer,
        side: Pointer,
        [device, host]: &mut [usize; 2],
    ) {
        let (ty, m, n) = (
            c_int::from(case.elem == ElementType::F64),
            case.rows as i64,
            case.cols as i64,
        );
        match case.work {
            Work::Cholesky => call!(self.library, "cusolverDnXpotrf_bufferSize"(
                self.handle => Pointer, self.params => Pointer, LOWER => c_int, n => i64, ty => c_int, a => Pointer, n => i64,
                ty => c_int, device => &mut usize, host => &mut usize
            )),
            Work::Lu => call!(self.library, "cusolverDnXgetrf_bufferSize"(
                self.handle => Pointer, self.params => Pointer, n => i64, n => i64, ty => c_int, a => Pointer, n => i64,
                ty => c_int, device => &mut usize, host => &mut usize
            )),
            Work::Qr => call!(self.library, "cusolverDnXgeqrf_bufferSize"(
                self.handle => Pointer, self.params => Pointer, m => i64, n => i64, ty => c_int, a => Pointer, m => i64,
                ty => c_int, side => Pointer, ty => c_int, device => &mut usize, host => &mut usize
            )),
            Work::Triangular | Work::Solves => {}
        }
    }

    fn factor(
        &self,
        case: Case,
        [a, side, status]: [Pointer; 3],
        [device, host]: [Pointer; 2],
        lens: [usize; 2],
    ) {
        let (ty, m, n) = (
            c_int::from(case.elem == ElementType::F64),
            case.rows as i64,
            case.cols as i64,
        );
        match case.work {
            Work::Cholesky => call!(self.library, "cusolverDnXpotrf"(
                self.handle => Pointer, self.params => Pointer, LOWER => c_int, n => i64, ty => c_int, a => Pointer, n => i64,
                ty => c_int, device => Pointer, lens[0] => usize, host => Pointer, lens[1] => usize, status => Pointer
            )),
            Work::Lu => call!(self.library, "cusolverDnXgetrf"(
                self.handle => Pointer, self.params => Pointer, n => i64, n => i64, ty => c_int, a => Pointer, n => i64, side => Pointer,
                ty => c_int, device => Pointer, lens[0] => usize, host => Pointer, lens[1] => usize, status => Pointer
            )),
            _ => call!(self.library, "cusolverDnXgeqrf"(
                self.handle => Pointer, self.params => Pointer, m => i64, n => i64, ty => c_int, a => Pointer, m => i64, ty => c_int, side => Pointer,
                ty => c_int, device => Pointer, lens[0] => usize, host => Pointer, lens[1] => usize, status => Pointer
            )),
        }
    }

    fn substitute(&self, case: Case, a: Pointer, x: Pointer) {
        let (n, sides, ones) = (case.rows as c_int, case.sides as c_int, (1f64, 1f32));
        let (letter, one): (_, *const u8) = match case.elem {
            ElementType::F64 => ('D', (&raw const ones.0).cast()),
            _ => ('S', (&raw const ones.1).cast()),
        };
        let name = format!("cublas{letter}trs{}_v2", if sides == 1 { 'v' } else { 'm' });
        match sides {
            1 => call!(self.blas.library, name(
                self.blas_handle => Pointer, UPPER => c_int, 1 => c_int, 0 => c_int, n => c_int, a => Pointer, n => c_int, x => Pointer, 1 => c_int
            )),
            _ => call!(self.blas.library, name(
                self.blas_handle => Pointer, RIGHT => c_int, UPPER => c_int, 0 => c_int, 0 => c_int, sides => c_int, n => c_int,
                one => *const u8, a => Pointer, n => c_int, x => Pointer, sides => c_int
            )),
        }
    }

    fn solve_batch(
        &self,
        case: Case,
        [matrices, rights]: [Pointer; 2],
        pivots: Pointer,
        status: Pointer,
    ) {
        let (n, members, mut outcome) = (case.rows as c_int, case.members as c_int, 0);
        let [factor, solve] = ['f', 's'].map(|it| {
            format!(
                "cublas{}getr{it}Batched",
                if case.elem == ElementType::F64 {
                    'D'
                } else {
                    'S'
                }
            )
        });
        call!(self.blas.library, factor(
            self.blas_handle => Pointer, n => c_int, matrices => Pointer, n => c_int, pivots => Pointer, status => Pointer, members => c_int
        ));
        call!(self.blas.library, solve(
            self.blas_handle => Pointer, 0 => c_int, n => c_int, 1 => c_int, matrices => Pointer, n => c_int, pivots => Pointer,
            rights => Pointer, n => c_int, &mut outcome => &mut c_int, members => c_int
        ));
    }
}
