//! The parameters of the sweep templates.

use super::accumulate::CHAIN;
use super::tiling::Tiling;
use crate::plan::nest::Level;
use crate::templates::Job;
use crate::templates::profile::parameters;

parameters! {
    Stream {
        /// Elements in one access.
        width,
        /// Lanes along a row.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Rows that a lane takes at a time.
        rows,
        /// Accesses that a lane makes in each of its rows in one step.
        unroll,
        /// Steps along a row that one group takes; with 0, rows are not split.
        split,
        /// Groups to aim at for each multiprocessor or core; with 0, one takes all the rows.
        groups,
    }
}

impl Stream {
    pub(super) fn tiling(&self, job: Job<'_>) -> Tiling {
        let Self {
            width,
            lanes,
            row_lanes,
            rows,
            unroll,
            split,
            groups,
        } = *self;
        let part_cols = (split > 0).then_some(split * lanes * unroll * width);
        let most_blocks = job.nest.body.reductions(Level::Col).next().map(|_| CHAIN);
        Tiling {
            width,
            lanes,
            row_lanes,
            rows,
            unroll,
            part_cols,
            groups,
            most_blocks,
        }
    }
}

parameters! {
    Resident {
        /// Elements in one access.
        width,
        /// Lanes along a row.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Rows that a lane takes at a time.
        rows,
        /// Accesses that a lane makes in each row. A tile is `lanes * unroll * width` columns.
        unroll,
        /// 1 if a row may be longer than a tile, and shared between groups.
        split,
        /// 1 if a row may end inside a tile.
        ragged,
        /// Groups to aim at for each multiprocessor; with 0, one takes all the rows.
        groups,
    }
}

impl Resident {
    pub(super) fn tiling(&self) -> Tiling {
        let Self {
            width,
            lanes,
            row_lanes,
            rows,
            unroll,
            split,
            groups,
            ..
        } = *self;
        let part_cols = (split > 0).then_some(lanes * unroll * width);
        Tiling {
            width,
            lanes,
            row_lanes,
            rows,
            unroll,
            part_cols,
            groups,
            most_blocks: None,
        }
    }
}

parameters! {
    Transpose {
        /// Elements in one access, in either direction.
        width,
        /// Lanes in a group.
        lanes,
        /// Rows in a tile.
        tile_rows,
        /// Columns in a tile.
        tile_cols,
        /// Accesses that a lane makes at a time.
        unroll,
    }
}

parameters! {
    Crossing {
        /// Elements in one access, in either direction.
        width,
        /// Lanes along a row. A tile has `lanes * width` columns.
        lanes,
        /// Lanes down the rows. A group has `lanes * row_lanes`.
        row_lanes,
        /// Rows that a lane takes at a time. A tile has `row_lanes * rows`.
        rows,
        /// Tiles along a row that one group takes; with 0, rows are not split.
        split,
        /// Groups to aim at for each multiprocessor or core; with 0, one takes all the rows.
        groups,
    }
}

impl Crossing {
    pub(super) fn tiling(&self) -> Tiling {
        Tiling {
            width: self.width,
            lanes: self.lanes,
            row_lanes: self.row_lanes,
            rows: self.rows,
            unroll: 1,
            part_cols: (self.split > 0).then_some(self.split * self.lanes * self.width),
            groups: self.groups,
            most_blocks: None,
        }
    }
}
