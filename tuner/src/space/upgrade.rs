//! Reads the workloads that vcl 0.1.0 recorded.
//!
//! Those hold no streams, tile or pipeline, which then have to be recovered from the profile. So
//! this file knows that release's templates and parameters by name. It never needs a newer one.

use serde::Deserialize;
use vcl_generator::templates::workload::{Pipeline, Streams, Tile, Transfer};
use vcl_generator::{Settings, Workload};

/// A workload as a store or an export of any release holds it.
#[derive(Deserialize)]
pub(crate) struct RecordedWorkload {
    /// Absent from the records of 0.1.0, and only from those.
    streams: Option<Streams>,
    #[serde(flatten)]
    rest: Workload,
}

impl RecordedWorkload {
    /// The whole workload of the candidate that has this profile, on elements of this size.
    pub fn complete(self, profile: &Settings, elem_bytes: u32) -> Workload {
        match self.streams {
            Some(streams) => Workload {
                streams,
                ..self.rest
            },
            None => from_first_release(self.rest, profile, elem_bytes),
        }
    }
}

fn from_first_release(mut workload: Workload, profile: &Settings, elem_bytes: u32) -> Workload {
    let param = |key: &str, default: f64| {
        let found = profile.params.iter().find(|(name, _)| name == key);
        found.map_or(default, |(_, value)| *value as f64)
    };
    let template = profile.template.as_deref().unwrap_or_default();
    let sides = [param("tile_rows", 1.0), param("tile_cols", 1.0)];
    let repacked = [param("repack_left", 0.0), param("repack_right", 0.0)];
    workload.main_kernel = (repacked[0] + repacked[1]) as usize;
    workload.streams.lane_rows = param("rows", 1.0);
    workload.streams.adjacent_lanes = param("lanes", workload.streams.adjacent_lanes);
    match template {
        "stream" => workload.streams.column_loads = param("unroll", 1.0),
        "transpose" => {
            workload.streams.transposed_cells = sides[0] * sides[1];
            workload.streams.transposed_rows = sides[0];
        }
        "simt" | "mma" | "wgmma" | "panels" => {
            workload.tile = Some(Tile {
                sides,
                part_rows: match template {
                    "simt" => param("lane_rows", 1.0),
                    "mma" => param("warp_rows", 1.0),
                    "wgmma" => sides[0] / param("consumers", 1.0),
                    _ => param("panel_rows", 1.0),
                },
                // `wgmma` has no such parameter, since its step always spans 128 bytes.
                depth: param("tile_depth", 128.0 / f64::from(elem_bytes)),
                splits: param("splits", 1.0),
                store_width: param("store_width", 1.0),
                cluster: param("cluster", 1.0),
                repacked_across: repacked.map(|switch| template == "simt" && switch > 0.0),
            });
            workload.pipeline = Pipeline {
                stages: param("stages", 2.0),
                transfer: match template {
                    "wgmma" => Transfer::Bulk,
                    "mma" => Transfer::Asynchronous,
                    _ if param("asynchronous", 0.0) > 0.0 => Transfer::Asynchronous,
                    _ => Transfer::Registers,
                },
                least_resident_groups: param("resident", 1.0),
            };
        }
        _ => {}
    }
    workload
}
