//! What a group of a matrix product costs on a GPU.

use super::{Group, Habits, register_limit, resident_groups, spilled_bytes, warps};
use crate::rank::{Subject, peak_flops};

pub(super) const HABITS: Habits = Habits {
    launch: 1.2,
    last_wave: [0.26, 0.81],
    drift: 0.15,
    crowding: [0.014, 0.62],
};

/// The constants that differ between ordinary lanes, `mma` and `wgmma`.
struct Engine {
    /// The cost of arithmetic, in cycles at its peak.
    arithmetic: f64,
    /// The cost of reading shared tiles, in cycles at 512 bytes each.
    feeding: f64,
    /// Cycles for a warp to issue one copy.
    copy_cycles: f64,
    /// Microseconds until a step's asynchronous copies arrive.
    copy_latency: f64,
    /// The share of a group's waits that nothing fills.
    exposed: f64,
    /// Microseconds for a group to start.
    start: f64,
    /// The epilogue's cost, as a multiple of that on ordinary lanes.
    epilogue: f64,
}

const ENGINES: [Engine; 3] = [
    Engine {
        arithmetic: 0.85,
        feeding: 1.1,
        copy_cycles: 7.4,
        copy_latency: 0.21,
        exposed: 0.82,
        start: 0.52,
        epilogue: 1.0,
    },
    Engine {
        arithmetic: 1.42,
        feeding: 3.2,
        copy_cycles: 18.8,
        copy_latency: 0.21,
        exposed: 0.82,
        start: 0.52,
        epilogue: 1.85,
    },
    Engine {
        arithmetic: 0.62,
        feeding: 0.0,
        copy_cycles: 0.0,
        copy_latency: 0.45,
        exposed: 0.17,
        start: 0.71,
        epilogue: 2.3,
    },
];

fn engine(subject: Subject<'_>) -> &'static Engine {
    &ENGINES[usize::from(subject.derived().engine.min(2))]
}

/// Warps that a unit issues from at once.
const SCHEDULERS: f64 = 4.0;
const LINE_BYTES: f64 = 128.0;
/// Microseconds until copies through registers arrive, and their further cycles for a warp.
const SYNCHRONOUS_LATENCY: f64 = 0.15;
const SYNCHRONOUS_CYCLES: f64 = 4.0;
/// Cycles for a warp's loop and barrier.
const STEP_CYCLES: f64 = 2.8;
/// Bytes that the last-level cache serves in a cycle, for each unit.
const FETCH_WIDTH: f64 = 61.0;
/// Bytes of results that a unit writes in a cycle, and cycles for a warp's store.
const STORE_WIDTH: f64 = 190.0;
const STORE_CYCLES: f64 = 12.0;

/// The work on one tile of the result, from the parameters that every product's template has.
#[derive(Clone, Copy)]
pub(in crate::rank) struct Tile {
    /// Rows and columns.
    sides: [f64; 2],
    /// The depth of one step.
    depth: f64,
    /// Tiles that a group takes in turn.
    turns: f64,
    /// The share of all tiles' cells that lie inside the result.
    fill: f64,
    /// The share of the last tile's rows, and of its columns, that lie outside.
    overhang: [f64; 2],
    /// The contiguous bytes of each factor in a step.
    runs: [f64; 2],
    /// Whether copies go through registers.
    synchronous: bool,
    /// A lane's copies in a step, and its stores for a tile.
    copies: f64,
    stores: f64,
    /// The cache lines that a group's lanes touch in a step.
    lines: f64,
    /// A step's copies that repeat a factor's edge, which queue for one address: in the last
    /// tile, and on average.
    repeats: [f64; 2],
    /// The bytes that the epilogue moves for each cell.
    cell_bytes: f64,
}

impl Tile {
    pub fn of(subject: Subject<'_>) -> Self {
        let (problem, derived) = (subject.problem, subject.derived());
        let param = |name| subject.param(name).unwrap_or(1.0).max(1.0);
        let is_set = |name| subject.param(name).is_some_and(|value| value > 0.0);
        let [rows, cols, depth] = problem.extents.map(|extent| extent.max(1) as f64);
        let (bytes, access) = (f64::from(problem.elem_bytes), derived.access_bytes.max(1.0));
        let (sides, extents) = ([param("tile_rows"), param("tile_cols")], [rows, cols]);
        let step = subject.param("tile_depth").unwrap_or(LINE_BYTES / bytes);
        let (simt, lanes_copy) = (derived.engine == 0, derived.engine < 2);
        let synchronous = if simt {
            !is_set("asynchronous")
        } else {
            lanes_copy && access < 4.0
        };

        let (mut copies, mut lines, mut repeats) = (0.0, 0.0, [0.0; 2]);
        let (mut overhang, mut runs, mut fill) = ([0.0; 2], [0.0; 2], 1.0);
        for (axis, repack) in ["repack_left", "repack_right"].into_iter().enumerate() {
            let (side, tiles) = (sides[axis], (extents[axis] / sides[axis]).ceil());
            let deep = problem.deep_factors[axis] && !(simt && is_set(repack));
            let (run, count) = if deep { (step, side) } else { (side, step) };
            (runs[axis], overhang[axis]) = (run * bytes, tiles - extents[axis] / side);
            fill *= extents[axis] / (tiles * side);
            if lanes_copy {
                // Ordinary lanes turn a deep factor round, which `cp.async` does element by element.
                let width = if simt && deep && !synchronous {
                    bytes
                } else {
                    access
                };
                copies += side * step * bytes / width / derived.group_size.max(1.0);
                lines += count * (run * bytes / LINE_BYTES).ceil();
            }
            if lanes_copy && !synchronous && !deep {
                let outside = overhang[axis] * side * step * bytes / access;
                repeats = [repeats[0] + outside, repeats[1] + outside / tiles];
            }
        }
        let cell_bytes = match param("splits") > 1.0 {
            true => bytes.max(4.0),
            false => (problem.bytes - (rows + cols) * depth * bytes).max(0.0) / (rows * cols),
        };
        let runs_per_lane =
            sides[0] * sides[1] / param("store_width") / derived.group_size.max(1.0);
        Self {
            sides,
            depth: step,
            turns: derived.steps / ((depth / param("splits")).ceil() / step).ceil(),
            fill,
            overhang,
            runs,
            synchronous,
            copies,
            stores: runs_per_lane * (cell_bytes / bytes.max(4.0)).max(1.0),
            lines,
            repeats,
            cell_bytes,
        }
    }

    fn multiply_adds(self) -> f64 {
        self.sides[0] * self.sides[1] * self.depth
    }

    /// Its figures as features.
    pub fn named(self, subject: Subject<'_>) -> [(&'static str, f64); 19] {
        let [arithmetic, feeding, copying, caching, fetching] = self.step_cycles(subject);
        let step = self.busy_cycles(subject);
        [
            ("aspect", self.sides[0] / self.sides[1]),
            ("multiply_adds", self.multiply_adds()),
            ("turns", self.turns),
            ("fill", self.fill),
            ("row_overhang", self.overhang[0]),
            ("col_overhang", self.overhang[1]),
            ("left_run_bytes", self.runs[0]),
            ("right_run_bytes", self.runs[1]),
            ("copies", self.copies),
            ("stores", self.stores),
            ("repeats", self.repeats[0]),
            ("mean_repeats", self.repeats[1]),
            ("step_cycles", step),
            ("arithmetic_share", arithmetic / step),
            ("feeding_share", feeding / step),
            ("copying_share", copying / step),
            ("caching_share", caching / step),
            ("fetching_share", fetching / step),
            (
                "epilogue_steps",
                self.epilogue_cycles(subject) / step / subject.derived().steps,
            ),
        ]
    }

    /// A unit's cycles in one step: for arithmetic, reading shared tiles, issuing copies, serving
    /// them from its own cache, and fetching them from the last-level one.
    fn step_cycles(self, subject: Subject<'_>) -> [f64; 5] {
        let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
        let (bytes, engine) = (f64::from(problem.elem_bytes), engine(subject));
        let peak = peak_flops(machine, problem, derived.engine);
        let per_cycle = peak / (2.0 * machine.units * machine.cycles_per_microsecond());
        let (weight, shared_bytes) = match derived.engine {
            0 => (engine.arithmetic, bytes.max(4.0)),
            // In `f64`, `mma` comes much nearer its peak.
            _ if bytes == 8.0 => (0.67, bytes),
            _ => (engine.arithmetic, bytes),
        };
        let guess = || 4.0 * (derived.registers - register_limit(subject)).max(0.0);
        let spills = 1.4 * spilled_bytes(subject).unwrap_or_else(guess);
        let copy = engine.copy_cycles + SYNCHRONOUS_CYCLES * f64::from(self.synchronous);
        let fetched = self.sides[0] + self.sides[1] / subject.param("cluster").unwrap_or(1.0);
        [
            weight * self.multiply_adds() / per_cycle,
            engine.feeding * shared_bytes * self.multiply_adds() / derived.reuse.max(0.25) / 512.0,
            warps(subject) * (self.copies * copy + STEP_CYCLES + spills) / SCHEDULERS,
            0.96 * self.lines + 1.37 * self.repeats[1],
            fetched * self.depth * bytes * (derived.groups / machine.units).min(1.0) / FETCH_WIDTH,
        ]
    }

    /// Ordinary lanes issue everything in turn, while tensor cores work beside the rest.
    fn busy_cycles(self, subject: Subject<'_>) -> f64 {
        let [arithmetic, feeding, copying, caching, fetching] = self.step_cycles(subject);
        let issue = match subject.derived().engine {
            0 => arithmetic + feeding + copying,
            1 => arithmetic.hypot(feeding).hypot(copying),
            _ => arithmetic,
        };
        issue.hypot(caching).hypot(fetching)
    }

    fn epilogue_cycles(self, subject: Subject<'_>) -> f64 {
        let param = |name| subject.param(name).unwrap_or(1.0);
        let bytes =
            self.sides[0] * self.sides[1] * self.cell_bytes * (1.0 + 0.39 / param("store_width"));
        let cycles = bytes / STORE_WIDTH + warps(subject) * self.stores * STORE_CYCLES;
        // A fragment of `mma` then goes out in scattered elements.
        let scattered =
            subject.derived().engine == 1 && param("store_width") * param("splits") == 1.0;
        self.turns
            * self.fill
            * cycles
            * engine(subject).epilogue
            * if scattered { 1.38 } else { 1.0 }
    }
}

pub(super) fn group(subject: Subject<'_>) -> Group {
    let (machine, problem, derived) = (subject.machine, subject.problem, subject.derived());
    let (tile, engine, clock) = (
        Tile::of(subject),
        engine(subject),
        machine.cycles_per_microsecond(),
    );
    let (busy, epilogue) = (tile.busy_cycles(subject), tile.epilogue_cycles(subject));
    let ahead = (subject.param("stages").unwrap_or(2.0) - 1.0).max(1.0);
    let waves = (derived.groups / machine.units / resident_groups(subject)).max(1.0);

    let alone =
        0.28 * busy * (SCHEDULERS / warps(subject)).max(1.0) + 0.52 * tile.repeats[0] / waves;
    let arrival = if tile.synchronous {
        SYNCHRONOUS_LATENCY
    } else {
        engine.copy_latency
    };
    let latency = derived.steps * (arrival / ahead).hypot(alone / clock);
    let meeting = 0.93 * (subject.param("cluster").unwrap_or(1.0) - 1.0);
    // The first step waits for the ring to fill, and for its unrolled code to arrive.
    let unrolled =
        f64::from(derived.engine == 0) * tile.multiply_adds() / derived.group_size.max(1.0);
    let filling = 18.0 * ahead * tile.copies + 0.41 * unrolled;

    // The larger the factors are beside the cache, the more of their rereads miss it.
    let missed = 0.01 * problem.bytes / (problem.bytes + machine.cache_bytes);
    let reread = missed * (derived.requested_bytes - problem.bytes).max(0.0);
    let bytes = 0.98 * problem.bytes * (1.0 + 1.1 / derived.run_bytes.max(4.0)) + reread;
    let memory = bytes / machine.bytes_per_microsecond() / derived.groups.max(1.0);
    Group {
        memory: if subject.is_cached() { 0.0 } else { memory },
        latency,
        issue: (derived.steps * busy + epilogue) / clock,
        spills: 0.0,
        exposed: engine.exposed * latency
            + engine.start
            + meeting
            + (filling + 0.33 * epilogue) / clock,
    }
}

/// The time to sum the slices of the depth, and to repack the factors.
pub(super) fn finishing(subject: Subject<'_>) -> f64 {
    let (problem, splits) = (subject.problem, subject.param("splits").unwrap_or(1.0));
    let cells = problem.extents[0] as f64 * problem.extents[1] as f64;
    let sums = if splits > 1.0 {
        cells * splits * f64::from(problem.elem_bytes.max(4))
    } else {
        0.0
    };
    let repacked = (subject.derived().scratch_bytes - sums).max(0.0);
    let traffic = (1.28 * sums + 2.85 * repacked) / subject.machine.bytes_per_microsecond();
    traffic + 0.026 * (splits - 1.0).max(0.0).sqrt()
}
