//! Every fitted constant of the estimate, with its unit.
//!
//! The values here are least-squares fits to timings of the built-in corpus: an H100's, and
//! PoCL's on two Zen 3 cores and on 16 Xeon cores. `vcl train --refit` fits them to other timings
//! and keeps the result in the model. Models that hold no constants were trained to correct these
//! very values, so changing one here means training those models again.

/// One constant, open to change.
pub struct Constant<'a> {
    /// The table that it belongs to, such as `sweep`.
    pub table: &'static str,
    /// Its name in that table.
    pub name: &'static str,
    /// Its unit. `factor`, `share` and `exponent` are pure numbers.
    pub unit: &'static str,
    /// Its value, which is never negative.
    pub value: &'a mut f64,
}

impl Constant<'_> {
    /// The name that models and reports know it by.
    pub fn path(&self) -> String {
        format!("{}.{}", self.table, self.name)
    }
}

/// Declares a table of constants, each as `name = value, unit;`.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident { $($(#[$about:meta])* $name:ident = $value:literal, $unit:literal;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(super) struct $table {
            $($(#[$about])* pub $name: f64,)*
        }

        impl $table {
            const FITTED: Self = Self { $($name: $value,)* };

            fn list<'a>(&'a mut self, table: &'static str, list: &mut Vec<Constant<'a>>) {
                $(list.push(Constant {
                    table,
                    name: stringify!($name),
                    unit: $unit,
                    value: &mut self.$name,
                });)*
            }
        }
    };
}

table! {
    /// The instructions that a lane of a sweep executes.
    InstructionCosts {
        /// For an operation on a cell.
        operation = 0.84, "instructions";
        /// For a division or a transcendental function.
        costly_function = 18.0, "instructions";
        /// For a load or a store.
        access = 1.1, "instructions";
        /// To start and to end.
        lane = 76.0, "instructions";
        /// For a trip through the main loop.
        step = 3.8, "instructions";
        /// For a barrier, or a value exchanged with another lane.
        exchange = 3.4, "instructions";
        /// The code in minor loops that serves edges which a lane never meets.
        skipped_share = 0.6, "share";
        /// The weight of a compiler's count, in its geometric mean with the guess.
        count_weight = 0.57, "exponent";
    }
}

table! {
    /// Launches on a GPU under a driver that cannot overlap them.
    SerialLaunchCosts {
        /// What a kernel adds to a queue that is kept full.
        launch = 2.4, "µs";
        /// The host's time to enqueue a kernel.
        enqueue = 5.6, "µs";
    }
}

table! {
    /// How a GPU schedules a grid. These values are for sweeps.
    GridCosts {
        /// What a kernel adds to a queue that is kept full, where launches overlap.
        launch = 0.96, "µs";
        /// The part of a last, partial wave's delay that shows, when occupancy is a guess.
        guessed_tail_share = 0.23, "share";
        /// The same, when the compiler has reported the registers.
        known_tail_share = 0.8, "share";
        /// How fast that part falls with more waves, as groups drift out of step.
        drift = 0.38, "1/wave";
        /// A kernel that starts while the one before it drains piles its groups on the units that
        /// are free. The busiest unit's load grows by this power of its spare room.
        crowding = 0.044, "exponent";
        /// The same, in a routine of several kernels.
        chained_crowding = 0.17, "exponent";
        /// Registers that the compiler allots for each that the template counts as live.
        register_ratio = 0.61, "factor";
        /// Registers that it allots besides.
        base_registers = 14.3, "registers";
        /// What rounding down takes, on average, from a guess of the resident groups.
        rounding = 0.4, "groups";
    }
}

/// A compiler can shorten the lives of a sweep's loads, but not those of a product's sums.
const PRODUCT_GRID: GridCosts = GridCosts {
    launch: 1.2,
    guessed_tail_share: 0.26,
    known_tail_share: 0.81,
    drift: 0.15,
    crowding: 0.014,
    chained_crowding: 0.62,
    register_ratio: 1.07,
    base_registers: 25.0,
    rounding: 0.4,
};

table! {
    /// A group of a sweep on a GPU.
    SweepCosts {
        /// A lane's wait for a batch of loads.
        batch_latency = 0.246, "µs";
        /// Its further wait for each load in the batch.
        access_latency = 0.022, "µs";
        /// The same, over the contiguous bytes of a warp's access, which is served line by line.
        line_latency = 0.11, "µs·bytes";
        /// Its wait for each load of a row's or a column's own operand.
        edge_latency = 0.01, "µs";
        /// A trip through a remainder loop.
        tail_latency = 0.18, "µs";
        /// Each load in such a trip.
        tail_access_latency = 0.005, "µs";
        /// Starting and retiring a group.
        group_latency = 0.02, "µs";
        /// A barrier.
        barrier_latency = 0.042, "µs";
        /// A value exchanged with another lane.
        exchange_latency = 0.0012, "µs";
        /// The part of a group's waits that other groups do not fill.
        exposed_share = 0.078, "share";
        /// Registers that hold addresses and sums, and so no loads.
        busy_registers = 17.0, "registers";
        /// How batches multiply as the loads of a step outgrow the other registers.
        batching = 1.1, "exponent";
        /// Registers that hold loads, when the compiler has not reported them.
        guessed_load_registers = 14.0, "registers";
        /// How batches multiply as the loads outgrow those.
        guessed_batching = 0.66, "exponent";
        /// How batches multiply with the waits that dependences force.
        dependence = 0.15, "exponent";
        /// The last-level cache's latency, over the memory's.
        cache_latency = 0.38, "factor";
        /// The last-level cache's bandwidth, over the memory's.
        cache_bandwidth = 5.1, "factor";
        /// The time between two instructions of one warp.
        instruction_cycles = 1.85, "cycles";
        /// The most bandwidth that one unit can draw, over its fair share.
        unit_burst = 15.0, "factor";
        /// Counted instructions that a unit issues. The assembler drops many.
        issue_width = 5.3, "instructions/cycle";
        /// The bandwidth of a unit's first-level cache.
        cache_width = 82.0, "bytes/cycle";
        /// A warp's access to that cache.
        access_cycles = 1.5, "cycles";
        /// A unit's time to start a group.
        group_start_cycles = 75.0, "cycles";
        /// Its time to start each warp.
        warp_start_cycles = 3.3, "cycles";
        /// A warp's time for each byte that a lane spills in a step.
        spill_cycles = 0.39, "cycles/byte";
        /// The traffic of an ideal sweep, over its fewest bytes.
        traffic = 1.04, "factor";
        /// The part of re-reads that reaches memory.
        reread_share = 0.021, "share";
        /// How traffic grows when a warp uses only part of a 32-byte sector.
        partial_sector = 0.03, "exponent";
        /// The overhead of each contiguous run.
        run_overhead = 4.8, "bytes";
        /// Its further overhead if rows straddle sectors.
        straddled_read = 3.6, "bytes";
        /// And further still if they are written.
        straddled_write = 8.3, "bytes";
        /// The part of a sector's unused bytes that a strided access pays for.
        strided_share = 0.8, "share";
        /// The overhead of each of a lane's accesses.
        access_overhead = 0.034, "bytes";
        /// The cost of an idle work slot, over that of a busy one.
        idle_slot = 0.059, "factor";
        /// The further cost of a written byte, for turning the bus round.
        turnaround = 0.15, "factor";
        /// The bus's idle time while a unit's only group starts.
        lone_group = 0.042, "share";
        /// Its idle time as long groups end out of step, for each doubling of their steps.
        long_group = 0.019, "share";
        /// Bytes moved for each byte of partial results.
        partials_traffic = 1.9, "factor";
        /// The finishing kernel's wait, over the square root of the partials of one result.
        finish_latency = 0.0086, "µs";
    }
}

table! {
    /// A group of a product on a GPU, whatever its engine.
    ProductCosts {
        /// The wait for copies that go through registers.
        register_copy_latency = 0.15, "µs";
        /// A warp's further time to issue such a copy.
        register_copy_cycles = 4.0, "cycles";
        /// A warp's loop and barrier, in one step.
        step_cycles = 2.8, "cycles";
        /// A warp's time for each byte that a lane spills.
        spill_cycles = 1.4, "cycles/byte";
        /// The time of `f64` arithmetic on tensor cores, over that at their peak.
        f64_arithmetic = 0.67, "factor";
        /// The first-level cache's time to serve a line.
        line_cycles = 0.96, "cycles";
        /// Its time for a copy that repeats a factor's edge, and so queues for one address.
        repeat_cycles = 1.37, "cycles";
        /// The wait of a tile at the edge, for each such copy.
        repeat_latency = 0.52, "cycles";
        /// The last-level cache's bandwidth to one unit.
        fetch_width = 61.0, "bytes/cycle";
        /// The rate at which a unit writes results.
        store_width = 190.0, "bytes/cycle";
        /// A warp's store.
        store_cycles = 12.0, "cycles";
        /// The overhead of each store.
        store_overhead = 0.39, "elements";
        /// The slowdown of an epilogue that stores `mma` fragments element by element.
        scattered_stores = 1.38, "factor";
        /// The part of a step's issue time that is a chain of dependences.
        serial_share = 0.28, "share";
        /// The wait to synchronise with each other group of a cluster.
        cluster_latency = 0.93, "µs";
        /// The wait for each of a lane's copies while the pipeline fills.
        fill_cycles = 18.0, "cycles";
        /// The wait to fetch the code of each unrolled multiply-add.
        code_cycles = 0.41, "cycles";
        /// The part of the epilogue that nothing overlaps.
        exposed_epilogue = 0.33, "share";
        /// The traffic of an ideal product, over its fewest bytes.
        traffic = 0.98, "factor";
        /// The overhead of each contiguous run.
        run_overhead = 1.1, "bytes";
        /// The part of re-reads that reaches memory, when the factors dwarf the cache.
        reread_share = 0.01, "share";
        /// Bytes moved for each byte of the slices' sums.
        sums_traffic = 1.28, "factor";
        /// Bytes moved for each byte that is repacked.
        repack_traffic = 2.85, "factor";
        /// The wait of the kernel that adds up slices, over the square root of their number.
        finish_latency = 0.026, "µs";
    }
}

table! {
    /// The costs of a product that depend on its engine. These values are for ordinary lanes.
    EngineCosts {
        /// The time of arithmetic, over that at the peak.
        arithmetic = 0.85, "factor";
        /// Reading 512 bytes of the shared tiles.
        shared_read_cycles = 1.1, "cycles";
        /// A warp's time to issue one copy.
        copy_cycles = 7.4, "cycles";
        /// The wait for a step's asynchronous copies.
        copy_latency = 0.21, "µs";
        /// The part of a group's waits that other groups do not fill.
        exposed_share = 0.82, "share";
        /// Starting a group.
        start_latency = 0.52, "µs";
        /// The time of the epilogue, over that of its stores.
        epilogue = 1.0, "factor";
    }
}

const MMA: EngineCosts = EngineCosts {
    arithmetic: 1.42,
    shared_read_cycles: 3.2,
    copy_cycles: 18.8,
    copy_latency: 0.21,
    exposed_share: 0.82,
    start_latency: 0.52,
    epilogue: 1.85,
};

const WGMMA: EngineCosts = EngineCosts {
    arithmetic: 0.62,
    shared_read_cycles: 0.0,
    copy_cycles: 0.0,
    copy_latency: 0.45,
    exposed_share: 0.17,
    start_latency: 0.71,
    epilogue: 2.3,
};

table! {
    /// A kernel on a CPU.
    CpuCosts {
        /// Waking the driver's threads for a kernel, and joining them.
        launch = 11.0, "µs";
        /// A core's time to take up a group, for each core that shares the queue.
        group_start = 0.025, "µs";
        /// How late the slowest core ends.
        straggler = 0.04, "groups";
        /// Counted instructions that a core retires.
        issue_width = 2.9, "instructions/cycle";
        /// The instructions of a sweep of 16-bit floats, which it converts, over those of `f32`.
        half_conversion = 2.0, "factor";
        /// The time from one step's sums to the next's, which depend on them.
        step_cycles = 2.2, "cycles";
        /// Each row's part of a trip through a remainder loop.
        tail_cycles = 0.8, "cycles";
        /// Reducing a vector to one row's result.
        row_cycles = 9.0, "cycles";
        /// A barrier.
        barrier_cycles = 10.0, "cycles";
        /// Each vector that does not fit in registers, in one step.
        spill_cycles = 0.9, "cycles";
        /// The bandwidth that one core can draw.
        core_bandwidth = 15e3, "bytes/µs";
        /// The bandwidth that an ideal kernel gets from memory, over the nominal one.
        memory_speed = 0.87, "factor";
        /// The same from the last-level cache.
        cache_speed = 3.8, "factor";
        /// The part of a sweep's re-reads that reaches memory.
        sweep_reread_share = 0.03, "share";
        /// The part of a product's re-reads that reaches memory.
        product_reread_share = 0.05, "share";
        /// The time of a product's arithmetic, over that at the peak.
        arithmetic = 1.65, "factor";
        /// The time to read an element of a panel, over that of a multiply-add.
        panel_read = 1.3, "factor";
        /// Packing an element into a panel.
        packing_cycles = 0.11, "cycles";
        /// The slowdown from reading rows together that share a page, which defeats the prefetcher.
        interleaving = 1.46, "factor";
        /// How that slowdown grows with the number of rows.
        interleaving_growth = 0.85, "exponent";
        /// Rows much shorter than this pass for one run.
        short_row = 275.0, "bytes";
        /// Rows much longer than this seldom share a page.
        long_row = 1370.0, "bytes";
        /// The overhead of each contiguous run.
        run_overhead = 0.4, "bytes";
        /// The cache in which a strided stream's lines must last until the next row.
        core_cache = 512e3, "bytes";
        /// The slowdown for each byte of a tile that is transposed.
        transposed_tile = 1.3e-6, "1/byte";
        /// The slowdown of a lone stream, which keeps few lines in flight.
        lone_stream = 0.31, "factor";
        /// The streams that the prefetcher follows.
        prefetched_streams = 8.0, "streams";
        /// The slowdown for each further such number of streams.
        excess_streams = 0.07, "factor";
    }
}

table! {
    /// How the terms of a time combine: as norms, which approach the greatest term as their order
    /// grows.
    Overlap {
        /// The order for memory, waiting and issuing on the device.
        device = 2.0, "exponent";
        /// The order for the host and the device.
        host = 6.0, "exponent";
    }
}

/// A value for each fitted constant of the estimate.
#[derive(Clone, Debug, PartialEq)]
pub struct Constants {
    pub(super) overlap: Overlap,
    pub(super) instructions: InstructionCosts,
    pub(super) serial_launches: SerialLaunchCosts,
    pub(super) sweep_grid: GridCosts,
    pub(super) sweep: SweepCosts,
    pub(super) product_grid: GridCosts,
    pub(super) product: ProductCosts,
    pub(super) lanes: EngineCosts,
    pub(super) mma: EngineCosts,
    pub(super) wgmma: EngineCosts,
    pub(super) cpu: CpuCosts,
}

impl Constants {
    /// The values that vcl ships with.
    pub const BUILT_IN: Self = Self {
        overlap: Overlap::FITTED,
        instructions: InstructionCosts::FITTED,
        serial_launches: SerialLaunchCosts::FITTED,
        sweep_grid: GridCosts::FITTED,
        sweep: SweepCosts::FITTED,
        product_grid: PRODUCT_GRID,
        product: ProductCosts::FITTED,
        lanes: EngineCosts::FITTED,
        mma: MMA,
        wgmma: WGMMA,
        cpu: CpuCosts::FITTED,
    };

    /// Every constant, always in the same order.
    pub fn list(&mut self) -> Vec<Constant<'_>> {
        let mut list = Vec::new();
        self.overlap.list("overlap", &mut list);
        self.instructions.list("instructions", &mut list);
        self.serial_launches.list("serial_launches", &mut list);
        self.sweep_grid.list("sweep_grid", &mut list);
        self.sweep.list("sweep", &mut list);
        self.product_grid.list("product_grid", &mut list);
        self.product.list("product", &mut list);
        self.lanes.list("lanes", &mut list);
        self.mma.list("mma", &mut list);
        self.wgmma.list("wgmma", &mut list);
        self.cpu.list("cpu", &mut list);
        list
    }
}
