//! What a variant will do, known before it is compiled. This is all that the estimator learns
//! from a template.

use serde::{Deserialize, Serialize};

/// The hardware that does a variant's arithmetic. Stored results hold its number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "u8", try_from = "u8")]
pub enum Engine {
    /// Ordinary lanes, or a CPU's vector units.
    #[default]
    Lanes = 0,
    /// Tensor cores, a warp at a time.
    Mma = 1,
    /// Tensor cores, four warps at a time.
    Wgmma = 2,
}

impl From<Engine> for u8 {
    fn from(engine: Engine) -> Self {
        engine as Self
    }
}

impl TryFrom<u8> for Engine {
    type Error = String;

    fn try_from(number: u8) -> Result<Self, String> {
        let engine = [Self::Lanes, Self::Mma, Self::Wgmma].get(usize::from(number));
        engine
            .copied()
            .ok_or_else(|| format!("there is no engine {number}"))
    }
}

/// How the lanes of a sweep walk through its streams: the arrays that have an element for every
/// row and column.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Streams {
    /// Rows that a lane reads in one step.
    pub lane_rows: f64,
    /// Consecutive lanes whose accesses are neighbours in memory.
    pub adjacent_lanes: f64,
    /// How often a lane loads the columns' own operands in one step; 0 if it keeps them in
    /// registers.
    pub column_loads: f64,
    /// Cells in the shared tile through which streams that run down the columns are transposed;
    /// 0 if lanes read such streams with a stride.
    pub transposed_cells: f64,
    /// The rows of that tile.
    pub transposed_rows: f64,
    /// Whether they are read so that caches let go of them before the other operands.
    pub evicted_first: bool,
}

impl Default for Streams {
    /// A warp reads along one row.
    fn default() -> Self {
        Self {
            lane_rows: 1.0,
            adjacent_lanes: 32.0,
            column_loads: 0.0,
            transposed_cells: 0.0,
            transposed_rows: 0.0,
            evicted_first: false,
        }
    }
}

/// The part of a matrix product that a group computes at a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tile {
    /// Rows and columns of the result.
    pub sides: [f64; 2],
    /// The rows that one lane sums, or the lanes that drive a tensor core together.
    #[serde(default)]
    pub part_rows: f64,
    /// The depth of one step of the main loop.
    pub depth: f64,
    /// Slices of the depth, whose sums a second kernel adds up.
    pub splits: f64,
    /// Elements in one store of the result.
    pub store_width: f64,
    /// Groups that fetch the right factor's tile together.
    pub cluster: f64,
    /// For each factor, whether it is read from a copy that is contiguous across the depth.
    pub repacked_across: [bool; 2],
}

/// How tiles get from global memory to shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transfer {
    /// Each lane loads its part into registers and stores it.
    #[default]
    Registers,
    /// Each lane starts copies that bypass its registers.
    Asynchronous,
    /// A copy engine moves whole tiles.
    Bulk,
}

/// How a main loop overlaps its loads with its arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    /// Steps whose tiles shared memory holds at once.
    pub stages: f64,
    /// How the tiles arrive.
    pub transfer: Transfer,
    /// Groups for which the compiler is told to leave registers on a unit.
    pub least_resident_groups: f64,
}

impl Default for Pipeline {
    /// Double buffering through registers.
    fn default() -> Self {
        Self {
            stages: 2.0,
            transfer: Transfer::Registers,
            least_resident_groups: 1.0,
        }
    }
}

/// A template's account of one profile on one call's sizes. All but `launches` and
/// `scratch_bytes` describe the main kernel.
///
/// Stores and exports hold it under these names, so a new field needs a default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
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
    /// Trips that the lanes of the longest row make beyond `steps`, where rows differ in length.
    pub straggling_steps: f64,
    /// Barriers that a lane passes in all.
    pub barriers: f64,
    /// Values that a lane moves by shuffles or through shared memory in all.
    pub exchanges: f64,
    /// The share of the grid's work slots that fall inside the domain, from 0 to 1.
    pub utilization: f64,
    /// Multiply-adds for each element that a lane reads; 0 outside products and pairs.
    pub reuse: f64,
    /// What does the arithmetic.
    pub engine: Engine,
    /// How lanes walk through memory.
    pub streams: Streams,
    /// The tile of a tiled product. A workload without one is estimated as a sweep.
    pub tile: Option<Tile>,
    /// How tiles are fetched ahead of their use.
    pub pipeline: Pipeline,
}

impl Workload {
    fn counts_mut(&mut self) -> [(&'static str, &mut f64); 17] {
        [
            ("launches", &mut self.launches),
            ("groups", &mut self.groups),
            ("group_size", &mut self.group_size),
            ("shared_bytes", &mut self.shared_bytes),
            ("registers", &mut self.registers),
            ("requested_bytes", &mut self.requested_bytes),
            ("scratch_bytes", &mut self.scratch_bytes),
            ("access_bytes", &mut self.access_bytes),
            ("run_bytes", &mut self.run_bytes),
            ("bytes_in_flight", &mut self.bytes_in_flight),
            ("steps", &mut self.steps),
            ("tail_steps", &mut self.tail_steps),
            ("straggling_steps", &mut self.straggling_steps),
            ("barriers", &mut self.barriers),
            ("exchanges", &mut self.exchanges),
            ("utilization", &mut self.utilization),
            ("reuse", &mut self.reuse),
        ]
    }

    /// The numbers that every workload has, by name.
    pub fn counts(mut self) -> [(&'static str, f64); 17] {
        self.counts_mut().map(|(name, count)| (name, *count))
    }

    /// The workload of a batch whose every member has this one.
    pub(crate) fn repeated(mut self, members: usize) -> Self {
        for count in [
            &mut self.groups,
            &mut self.requested_bytes,
            &mut self.scratch_bytes,
        ] {
            *count *= members as f64;
        }
        self
    }

    /// The same, with 0 for any count that an empty domain leaves undefined.
    pub(crate) fn finite(mut self) -> Self {
        for (_, count) in self.counts_mut() {
            if !count.is_finite() {
                *count = 0.0;
            }
        }
        self
    }
}
