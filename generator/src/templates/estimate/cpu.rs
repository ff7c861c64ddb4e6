//! The estimate for CPUs: groups dealt out to cores, each bound by bandwidth or instructions.

use super::terms::Estimate;
use super::variant::Variant;
use crate::templates::workload::Engine;

/// Bytes in a cache line.
const LINE_BYTES: f64 = 64.0;

pub(super) fn estimate(variant: Variant<'_>) -> Estimate {
    let (hardware, demand, workload) = (variant.hardware, variant.demand, variant.workload);
    let (fitted, clock) = (&variant.constants.cpu, hardware.cycles_per_microsecond);
    let groups = workload.groups.max(1.0);
    // These are the groups, the share of the work and the lanes of the core that ends last.
    let busiest = ((groups / hardware.units).ceil() + fitted.straggler).min(groups);
    let share = busiest / groups;
    let lanes = busiest * workload.group_size.max(1.0);

    let speed = match variant.is_cached() {
        true => fitted.cache_speed,
        false => fitted.memory_speed,
    };
    let bandwidth =
        speed * (hardware.bytes_per_microsecond / hardware.units).max(fitted.core_bandwidth);
    let (reread_share, issue_cycles) = match workload.tile {
        Some(_) => (
            fitted.product_reread_share,
            share * arithmetic_cycles(variant)
                + busiest * fitted.packing_cycles * workload.exchanges,
        ),
        None => {
            let row_results = f64::from(demand.reductions[0]) * demand.extents[0] as f64;
            (
                fitted.sweep_reread_share,
                lanes * sweep_cycles(variant) + share * fitted.row_cycles * row_results,
            )
        }
    };
    let bytes = demand.bytes * access_slowdown(variant) + reread_share * variant.reread_bytes();

    let vector_registers = match hardware.vector_bytes >= 64.0 {
        true => 32.0,
        false => 16.0,
    };
    let spilled = (live_vectors(variant) - vector_registers).max(0.0);
    let waits = fitted.step_cycles * workload.steps + fitted.barrier_cycles * workload.barriers;
    Estimate {
        memory: bytes * share / bandwidth,
        latency: busiest * fitted.group_start * hardware.units + lanes * waits / clock,
        issue: issue_cycles / clock,
        spills: fitted.spill_cycles * lanes * workload.steps * spilled / clock,
        exposed: 0.0,
        launches: fitted.launch * workload.launches.max(1.0)
            + workload.scratch_bytes / fitted.core_bandwidth,
        host: 0.0,
    }
}

/// The cycles that one core would take for all of a product's multiply-adds.
fn arithmetic_cycles(variant: Variant<'_>) -> f64 {
    let (hardware, demand, workload) = (variant.hardware, variant.demand, variant.workload);
    let fitted = &variant.constants.cpu;
    let per_cycle = hardware.peak_flops(Engine::Lanes, demand.elem_bytes)
        / (hardware.units * hardware.cycles_per_microsecond);
    let at_peak = demand.flops / workload.utilization.max(1e-3) / per_cycle;
    let narrowness = (hardware.vector_bytes / workload.access_bytes.max(1.0)).max(1.0);
    fitted.arithmetic * at_peak * narrowness * (1.0 + fitted.panel_read / workload.reuse.max(0.25))
}

/// The cycles that one lane of a sweep takes to issue its instructions.
fn sweep_cycles(variant: Variant<'_>) -> f64 {
    let (workload, fitted) = (variant.workload, &variant.constants.cpu);
    let conversions = match variant.demand.elem_bytes < 4 {
        true => fitted.half_conversion,
        false => 1.0,
    };
    let instructions = variant.instructions_per_lane() * vectors_per_access(variant).max(1.0);
    instructions * conversions / fitted.issue_width
        + fitted.tail_cycles * workload.tail_steps * workload.streams.lane_rows
}

pub(super) fn visit_figures(variant: Variant<'_>, visit: &mut dyn FnMut(&str, &str, f64)) {
    let (rows, row_bytes) = (
        variant.workload.streams.lane_rows,
        variant.demand.row_bytes(),
    );
    let interleaved = if rows > 1.0 { row_bytes } else { 0.0 };
    let figures = [
        ("block_bytes", rows * row_bytes),
        ("interleaved_bytes", interleaved),
        ("steps_per_row", row_bytes / variant.workload.run_bytes),
        ("streams", runs_in_flight(variant)),
        ("vectors_per_access", vectors_per_access(variant)),
        ("live_vectors", live_vectors(variant)),
    ];
    for (name, value) in figures {
        visit("core.", name, value);
    }
}

/// The factor by which the order of its accesses slows the memory.
fn access_slowdown(variant: Variant<'_>) -> f64 {
    let (demand, streams) = (variant.demand, &variant.workload.streams);
    let (fitted, run) = (&variant.constants.cpu, variant.workload.run_bytes.max(16.0));
    let (bytes, row_bytes) = (f64::from(demand.elem_bytes), demand.row_bytes());
    let runs = runs_in_flight(variant);
    // A prefetcher follows one run in a page. Rows that are read together and share a page
    // defeat it, unless they are so short that they pass for one run.
    let page_sharing = row_bytes / (row_bytes + fitted.short_row) * fitted.long_row
        / (row_bytes + fitted.long_row);
    let interleaved = (1.0 - 1.0 / streams.lane_rows).powf(fitted.interleaving_growth);
    // A strided stream's lines must last until the next row. Those a power of two apart compete
    // for few places in the cache.
    let footprint = demand.extents[1] as f64 * demand.line_alignment(0).max(LINE_BYTES);
    let evicted = footprint / (footprint + fitted.core_cache);
    let transposing = match streams.transposed_cells > 0.0 {
        true => LINE_BYTES / run + fitted.transposed_tile * streams.transposed_cells * bytes,
        false => 0.0,
    };
    let wastes = [
        fitted.interleaving * interleaved * page_sharing,
        fitted.run_overhead / run,
        variant.strided_share() * evicted * (LINE_BYTES / bytes - 1.0),
        transposing,
        fitted.lone_stream / runs,
        fitted.excess_streams * (runs / fitted.prefetched_streams - 1.0).max(0.0),
    ];
    wastes.iter().map(|waste| 1.0 + waste).product()
}

/// The runs of memory that a lane follows at once.
fn runs_in_flight(variant: Variant<'_>) -> f64 {
    (f64::from(variant.demand.streams) * variant.workload.streams.lane_rows).max(1.0)
}

/// The vector registers that one access fills, in the type that is computed in.
fn vectors_per_access(variant: Variant<'_>) -> f64 {
    let widening = (4.0 / f64::from(variant.demand.elem_bytes)).max(1.0);
    variant.workload.access_bytes * widening / variant.hardware.vector_bytes
}

fn live_vectors(variant: Variant<'_>) -> f64 {
    4.0 * variant.workload.registers / variant.hardware.vector_bytes
}
