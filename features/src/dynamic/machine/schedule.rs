//! Choosing a group's next region, and counting instructions as work-items stop and resume.

use super::{Machine, warp};
use crate::dynamic::lower::{FINISHED, Wait};

/// Set in the region number of a work-item that must sit out the next pass.
const PARKED: u64 = 1 << 31;

/// The instructions that each pass over the work-items takes from the budget.
const PASS_COST: u64 = 16;

impl Machine<'_> {
    pub fn resume(&mut self, item: usize) {
        self.suspend();
        self.item = item;
        self.totals.warps.start_lane(item);
        self.memory.frame = item * self.shared.requirements.frame_bytes;
        self.resumed_at = Some(self.registers.clock);
    }

    fn suspend(&mut self) {
        let Some(start) = self.resumed_at.take() else {
            return;
        };
        let progress = &mut self.progress[self.item];
        match std::mem::take(&mut self.registers.last_access) {
            0 => {}
            clock => progress.at_last_access = progress.total + (clock - start),
        }
        progress.total += self.registers.clock - start;
    }

    /// The word that opens a work-item's frame.
    fn region_word(&mut self, item: usize) -> &mut u64 {
        &mut self.memory.frames[item * self.shared.requirements.frame_bytes / 8]
    }

    fn region(&self, item: usize) -> u64 {
        self.memory.frames[item * self.shared.requirements.frame_bytes / 8] & !PARKED
    }

    /// What a work-item waits for, unless it has returned.
    fn wait(&self, item: usize) -> Option<Wait> {
        let region = self.region(item);
        (region != FINISHED).then(|| self.shared.requirements.waits[region as usize - 1])
    }

    /// Called after each pass over the work-items.
    pub fn next_region(&mut self) -> u64 {
        self.suspend();
        self.totals.warps.finish_warp();
        self.charge(PASS_COST);
        if self.fault.is_some() {
            return FINISHED;
        }
        if (0..self.items()).any(|item| self.wait(item) == Some(Wait::Warp)) {
            return self.next_warp_region();
        }
        let region = self.region(0);
        if let Some(other) = (0..self.items()).find(|item| self.region(*item) != region) {
            return self.diverge(0, other);
        }
        warp::vote_in_group(&mut self.lanes);
        for item in 0..self.items() {
            *self.region_word(item) = region;
        }
        self.end_phase(region == FINISHED);
        region
    }

    /// Lets the lanes whose partners have all arrived go on, those of one region at a time.
    fn next_warp_region(&mut self) -> u64 {
        let items = self.items();
        for first in (0..items).step_by(warp::SIZE) {
            let members = first..items.min(first + warp::SIZE);
            let live = warp::mask(members.clone().map(|item| self.wait(item).is_some()));
            warp::exchange(&mut self.lanes[members], live);
        }
        let in_warp = |item: &usize| self.wait(*item) == Some(Wait::Warp);
        let mut waiting = (0..items).filter(in_warp);
        let Some(ready) = waiting.clone().find(|item| !self.lanes[*item].is_waiting()) else {
            self.item = waiting.next().unwrap_or(0);
            self.fail("waits at a warp operation that some lanes of its mask never reach");
            return FINISHED;
        };
        let region = self.region(ready);
        for item in 0..items {
            let parked = if self.lanes[item].is_waiting() {
                PARKED
            } else {
                0
            };
            *self.region_word(item) = self.region(item) | parked;
        }
        region
    }

    fn diverge(&mut self, a: usize, b: usize) -> u64 {
        let (waiting, absent) = if self.wait(a).is_some() {
            (a, b)
        } else {
            (b, a)
        };
        let instead = match self.wait(absent) {
            Some(_) => "waits at another",
            None => "has returned",
        };
        self.item = waiting;
        self.fail(&format!(
            "waits at a barrier that only some work-items reach: {} {instead}",
            self.describe(absent)
        ));
        FINISHED
    }

    fn end_phase(&mut self, last: bool) {
        let totals = &mut self.totals;
        totals.locality.end_phase(&mut totals.footprint);
        let stretch = |p: &super::Progress| p.total - p.at_last_barrier;
        for run in self.progress.chunk_by(|a, b| stretch(a) == stretch(b)) {
            totals.stretches.add(stretch(&run[0]), run.len() as u64);
        }
        for progress in &mut self.progress {
            progress.at_last_barrier = progress.total;
        }
        if !last {
            totals.barriers += self.progress.len() as u64;
            return;
        }
        for run in self.progress.chunk_by(|a, b| a.total == b.total) {
            totals.lengths.add(run[0].total, run.len() as u64);
        }
        totals.before_last_access += self.progress.iter().map(|p| p.at_last_access).sum::<u64>();
        totals.work_items += self.progress.len() as u64;
        totals.locality.end_group();
    }
}
