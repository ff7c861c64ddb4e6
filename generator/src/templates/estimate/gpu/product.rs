//! What a group of a matrix product costs on a GPU.

use super::group::{GroupTime, register_limit, resident_groups, spilled_bytes, warps};
use crate::templates::estimate::constants::EngineCosts;
use crate::templates::estimate::variant::Variant;
use crate::templates::workload::{Engine, Tile, Transfer};

/// Warps that a unit issues from at once.
const SCHEDULERS: f64 = 4.0;
/// Bytes in a cache line.
const LINE_BYTES: f64 = 128.0;
/// Bytes in a warp's widest read of shared memory.
const SHARED_READ_BYTES: f64 = 512.0;

/// The work on one tile of the result.
#[derive(Clone, Copy)]
pub(super) struct TileWork<'a> {
    variant: Variant<'a>,
    tile: Tile,
    /// Tiles that a group takes in turn.
    turns: f64,
    /// The share of all tiles' cells that lie inside the result.
    fill: f64,
    /// The share of the last tile's rows, and of its columns, that lie outside.
    overhang: [f64; 2],
    /// The contiguous bytes of each factor in a step.
    runs: [f64; 2],
    /// A lane's copies in a step.
    copies: f64,
    /// A lane's stores for a tile.
    stores: f64,
    /// The cache lines that a group's lanes touch in a step.
    lines: f64,
    /// A step's copies that repeat a factor's edge, in the last tile.
    edge_repeats: f64,
    /// The same, on average over the tiles.
    mean_repeats: f64,
    /// The bytes that the epilogue moves for each cell.
    cell_bytes: f64,
}

/// A unit's cycles in one step of the main loop.
struct StepCycles {
    arithmetic: f64,
    /// Reading the shared tiles.
    shared_reads: f64,
    /// Issuing the copies that fill them.
    copies: f64,
    /// Serving those copies from the unit's own cache.
    first_level: f64,
    /// Fetching their bytes from the last-level cache.
    last_level: f64,
}

impl<'a> TileWork<'a> {
    /// `None` unless the variant is a tiled product.
    pub fn of(variant: Variant<'a>) -> Option<Self> {
        let (demand, workload, tile) = (variant.demand, variant.workload, variant.workload.tile?);
        let [rows, cols, depth] = demand.extents.map(|extent| extent.max(1) as f64);
        let (bytes, access) = (f64::from(demand.elem_bytes), workload.access_bytes.max(1.0));
        let (transfer, lanes) = (workload.pipeline.transfer, workload.group_size.max(1.0));
        let cell_bytes = match tile.splits > 1.0 {
            true => bytes.max(4.0),
            // A factor that is unfolded, or that members share, has fewer bytes than its extents say.
            false => {
                let factors = (rows + cols) * depth * bytes * demand.members();
                (demand.bytes - factors).max(demand.written_bytes)
                    / (rows * cols * demand.members())
            }
        };
        let runs_per_lane = tile.sides[0] * tile.sides[1] / tile.store_width / lanes;
        let mut work = Self {
            variant,
            tile,
            turns: workload.steps / ((depth / tile.splits).ceil() / tile.depth).ceil(),
            fill: 1.0,
            overhang: [0.0; 2],
            runs: [0.0; 2],
            copies: 0.0,
            stores: runs_per_lane * (cell_bytes / bytes.max(4.0)).max(1.0),
            lines: 0.0,
            edge_repeats: 0.0,
            mean_repeats: 0.0,
            cell_bytes,
        };
        for (factor, extent) in [rows, cols].into_iter().enumerate() {
            let side = tile.sides[factor];
            let tiles = (extent / side).ceil();
            let deep = demand.deep_factors[factor] && !tile.repacked_across[factor];
            let (run, run_count) = match deep {
                true => (tile.depth, side),
                false => (side, tile.depth),
            };
            work.runs[factor] = run * bytes;
            work.overhang[factor] = tiles - extent / side;
            work.fill *= extent / (tiles * side);
            let (step_bytes, asynchronous) = (
                side * tile.depth * bytes,
                transfer == Transfer::Asynchronous,
            );
            if transfer != Transfer::Bulk {
                // Ordinary lanes need a factor transposed if it is contiguous along the depth, and
                // asynchronous copies can do that only element by element.
                let by_element = workload.engine == Engine::Lanes && deep && asynchronous;
                work.copies += step_bytes / if by_element { bytes } else { access } / lanes;
                work.lines += run_count * (run * bytes / LINE_BYTES).ceil();
            }
            if asynchronous && !deep {
                let outside = work.overhang[factor] * step_bytes / access;
                work.edge_repeats += outside;
                work.mean_repeats += outside / tiles;
            }
        }
        Some(work)
    }

    fn engine_costs(self) -> &'a EngineCosts {
        let constants = self.variant.constants;
        match self.variant.workload.engine {
            Engine::Lanes => &constants.lanes,
            Engine::Mma => &constants.mma,
            Engine::Wgmma => &constants.wgmma,
        }
    }

    fn copies_through_registers(self) -> bool {
        self.variant.workload.pipeline.transfer == Transfer::Registers
    }

    /// A group's multiply-adds in one step.
    fn multiply_adds(self) -> f64 {
        self.tile.sides[0] * self.tile.sides[1] * self.tile.depth
    }

    /// Its figures, under the names that models know them by.
    pub fn figures(self) -> [(&'static str, f64); 19] {
        let (cycles, step) = (self.step_cycles(), self.busy_cycles());
        let steps = self.variant.workload.steps;
        [
            ("aspect", self.tile.sides[0] / self.tile.sides[1]),
            ("multiply_adds", self.multiply_adds()),
            ("turns", self.turns),
            ("fill", self.fill),
            ("row_overhang", self.overhang[0]),
            ("col_overhang", self.overhang[1]),
            ("left_run_bytes", self.runs[0]),
            ("right_run_bytes", self.runs[1]),
            ("copies", self.copies),
            ("stores", self.stores),
            ("repeats", self.edge_repeats),
            ("mean_repeats", self.mean_repeats),
            ("step_cycles", step),
            ("arithmetic_share", cycles.arithmetic / step),
            ("feeding_share", cycles.shared_reads / step),
            ("copying_share", cycles.copies / step),
            ("caching_share", cycles.first_level / step),
            ("fetching_share", cycles.last_level / step),
            ("epilogue_steps", self.epilogue_cycles() / step / steps),
        ]
    }

    fn step_cycles(self) -> StepCycles {
        let (variant, tile, engine) = (self.variant, self.tile, self.engine_costs());
        let (hardware, workload) = (variant.hardware, variant.workload);
        let (fitted, elem_bytes) = (&variant.constants.product, variant.demand.elem_bytes);
        let bytes = f64::from(elem_bytes);
        let per_cycle = hardware.peak_flops(workload.engine, elem_bytes)
            / (2.0 * hardware.units * hardware.cycles_per_microsecond);
        let (slowdown, shared_elem_bytes) = match workload.engine {
            Engine::Lanes => (engine.arithmetic, bytes.max(4.0)),
            _ if elem_bytes == 8 => (fitted.f64_arithmetic, bytes),
            _ => (engine.arithmetic, bytes),
        };
        let shared_bytes = shared_elem_bytes * self.multiply_adds() / workload.reuse.max(0.25);
        let excess_registers = (workload.registers - register_limit(variant)).max(0.0);
        let spills = fitted.spill_cycles * spilled_bytes(variant).unwrap_or(4.0 * excess_registers);
        let copy = engine.copy_cycles
            + fitted.register_copy_cycles * f64::from(self.copies_through_registers());
        let fetched = (tile.sides[0] + tile.sides[1] / tile.cluster) * tile.depth * bytes;
        StepCycles {
            arithmetic: slowdown * self.multiply_adds() / per_cycle,
            shared_reads: engine.shared_read_cycles * shared_bytes / SHARED_READ_BYTES,
            copies: warps(variant) * (self.copies * copy + fitted.step_cycles + spills)
                / SCHEDULERS,
            first_level: fitted.line_cycles * self.lines + fitted.repeat_cycles * self.mean_repeats,
            last_level: fetched * (workload.groups / hardware.units).min(1.0) / fitted.fetch_width,
        }
    }

    /// The cycles for which one step keeps a unit busy. Ordinary lanes issue everything in turn,
    /// while tensor cores work beside the rest.
    fn busy_cycles(self) -> f64 {
        let step = self.step_cycles();
        let issue = match self.variant.workload.engine {
            Engine::Lanes => step.arithmetic + step.shared_reads + step.copies,
            Engine::Mma => step.arithmetic.hypot(step.shared_reads).hypot(step.copies),
            Engine::Wgmma => step.arithmetic,
        };
        issue.hypot(step.first_level).hypot(step.last_level)
    }

    /// A unit's cycles to write all of a group's tiles.
    fn epilogue_cycles(self) -> f64 {
        let (variant, tile) = (self.variant, self.tile);
        let fitted = &variant.constants.product;
        let overhead = 1.0 + fitted.store_overhead / tile.store_width;
        let bytes = tile.sides[0] * tile.sides[1] * self.cell_bytes * overhead;
        let cycles =
            bytes / fitted.store_width + warps(variant) * self.stores * fitted.store_cycles;
        let scattering = match variant.workload.engine {
            Engine::Mma if tile.store_width == 1.0 && tile.splits == 1.0 => fitted.scattered_stores,
            _ => 1.0,
        };
        self.turns * self.fill * cycles * self.engine_costs().epilogue * scattering
    }

    pub fn group_time(self) -> GroupTime {
        let (variant, engine) = (self.variant, self.engine_costs());
        let (hardware, workload) = (variant.hardware, variant.workload);
        let (fitted, clock) = (&variant.constants.product, hardware.cycles_per_microsecond);
        let (busy, epilogue) = (self.busy_cycles(), self.epilogue_cycles());
        let steps_ahead = (workload.pipeline.stages - 1.0).max(1.0);
        let waves = (workload.groups / hardware.units / resident_groups(variant)).max(1.0);

        // A step takes this many cycles even when its group has the unit to itself.
        let serial = fitted.serial_share * busy * (SCHEDULERS / warps(variant)).max(1.0)
            + fitted.repeat_latency * self.edge_repeats / waves;
        let arrival = match self.copies_through_registers() {
            true => fitted.register_copy_latency,
            false => engine.copy_latency,
        };
        let latency = workload.steps * (arrival / steps_ahead).hypot(serial / clock);
        // The first step waits for the pipeline to fill, and for its unrolled code to arrive.
        let unrolled = match workload.engine {
            Engine::Lanes => self.multiply_adds() / workload.group_size.max(1.0),
            Engine::Mma | Engine::Wgmma => 0.0,
        };
        let prologue =
            fitted.fill_cycles * steps_ahead * self.copies + fitted.code_cycles * unrolled;
        GroupTime {
            memory: self.bus_bytes() / hardware.bytes_per_microsecond / workload.groups.max(1.0),
            latency,
            issue: (workload.steps * busy + epilogue) / clock,
            spills: 0.0,
            exposed: engine.exposed_share * latency
                + engine.start_latency
                + fitted.cluster_latency * (self.tile.cluster - 1.0)
                + (prologue + fitted.exposed_epilogue * epilogue) / clock,
        }
    }

    /// The bytes that the whole grid moves to and from memory.
    fn bus_bytes(self) -> f64 {
        let (variant, bytes) = (self.variant, self.variant.demand.bytes);
        if variant.is_cached() {
            return 0.0;
        }
        let fitted = &variant.constants.product;
        // The larger the factors are beside the cache, the more of their re-reads miss it.
        let missed = fitted.reread_share * bytes / (bytes + variant.hardware.cache_bytes);
        let overhead = 1.0 + fitted.run_overhead / variant.workload.run_bytes.max(4.0);
        fitted.traffic * bytes * overhead + missed * variant.reread_bytes()
    }

    /// The time to sum the slices of the depth, and to repack the factors.
    pub fn finishing(self) -> f64 {
        let (variant, splits) = (self.variant, self.tile.splits);
        let (demand, fitted) = (variant.demand, &variant.constants.product);
        let cells = demand.extents[0] as f64 * demand.extents[1] as f64 * demand.members();
        let sums = match splits > 1.0 {
            true => cells * splits * f64::from(demand.elem_bytes.max(4)),
            false => 0.0,
        };
        let repacked = (variant.workload.scratch_bytes - sums).max(0.0);
        let bytes = fitted.sums_traffic * sums + fitted.repack_traffic * repacked;
        bytes / variant.hardware.bytes_per_microsecond
            + fitted.finish_latency * (splits - 1.0).max(0.0).sqrt()
    }
}
