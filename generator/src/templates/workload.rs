//! Derived features: what a variant will do, known before it is compiled.

/// The hardware that does a variant's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    /// Ordinary lanes, or a CPU's vector units.
    #[default]
    Lanes,
    /// Tensor cores, a warp at a time.
    Mma,
    /// Tensor cores, four warps at a time.
    Wgmma,
}

/// A template's account of one profile on one call's sizes. All but `launches` and
/// `scratch_bytes` describe the main kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    /// The position of the main kernel in the routine.
    pub main_kernel: usize,
    /// Kernels launched.
    pub launches: f64,
    /// Groups in the grid.
    pub groups: f64,
    /// Lanes in a group.
    pub group_size: f64,
    /// Shared memory that a group takes, in bytes.
    pub shared_bytes: f64,
    /// An estimate of the 4-byte registers that a lane keeps live.
    pub registers: f64,
    /// Bytes that lanes load from and store to global memory, counting re-reads that caches
    /// may serve. [`crate::Nest::bytes`] is the floor.
    pub requested_bytes: f64,
    /// Bytes of scratch, each written once and read once.
    pub scratch_bytes: f64,
    /// Bytes that a lane moves in one access.
    pub access_bytes: f64,
    /// Contiguous bytes that a group covers in one step of its main loop.
    pub run_bytes: f64,
    /// Bytes that a lane asks for before it needs the first of them.
    pub bytes_in_flight: f64,
    /// Trips that a lane makes through the main loop, one after another.
    pub steps: f64,
    /// The most trips that a lane makes through loops over what whole steps leave.
    pub tail_steps: f64,
    /// Barriers that a lane passes in all.
    pub barriers: f64,
    /// Values that a lane moves by shuffles or through shared memory in all.
    pub exchanges: f64,
    /// The share of the grid's work slots that fall inside the domain, from 0 to 1.
    pub utilization: f64,
    /// Multiply-adds for each element that a lane reads; 0 outside products.
    pub reuse: f64,
    /// What does the arithmetic.
    pub engine: Engine,
}
