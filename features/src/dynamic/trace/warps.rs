//! What a GPU would make of a run: sectors for each warp's access, bank conflicts and divergence.
//!
//! The lanes of a warp run one after another here. Each access and branch comes with a key for its
//! instruction and its trip of every loop around it. Those with the same key form a *step*, which a
//! GPU would execute for all the lanes at once.

use rustc_hash::FxHashMap;

/// The lanes in a warp.
pub const WARP_SIZE: usize = 32;
/// Global memory is fetched in sectors of 2^5 bytes.
const SECTOR_BITS: u32 = 5;
/// Local memory has this many banks, which take words of 2^2 bytes in turn.
const BANKS: u64 = 32;
const WORD_BITS: u32 = 2;
/// The most steps that are followed for one warp between two barriers, to bound the memory used.
const MAX_STEPS: usize = 1 << 18;
/// Ends a list of [`Span`]s.
const NO_SPAN: u32 = u32::MAX;

/// What a step does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    GlobalLoad,
    GlobalStore,
    Local,
    Branch,
}

struct Step {
    key: u64,
    request: Request,
    /// A bit for each lane that takes part.
    lanes: u32,
    /// The latest of its spans. The earlier ones are in `Warps::spans`.
    latest: Span,
}

/// Consecutive sectors or words that a step touches, or consecutive targets that it jumps to.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    end: u64,
    /// The same step's span before this one.
    previous: u32,
}

/// The sums over finished warps. The arrays are indexed by [`Request`].
#[derive(Default)]
pub struct WarpCounts {
    pub steps: [u64; 4],
    /// Sectors loaded, sectors stored, bank conflicts, and branches that diverged.
    pub costs: [u64; 4],
    /// The lanes that took part, summed over the steps.
    pub active_lanes: u64,
    /// The accesses and branches of single lanes that came after [`MAX_STEPS`].
    pub missed: u64,
}

/// The steps of the running warp, and the counts of the finished ones.
#[derive(Default)]
pub struct Warps {
    pub counts: WarpCounts,
    warp: usize,
    /// The running lane's bit.
    lane: u32,
    /// Whether the running lane is the first to make steps, and so has none to look for.
    is_first: bool,
    steps: Vec<Step>,
    spans: Vec<Span>,
    /// Where the running lane's next step is, unless it diverges.
    next: usize,
    /// The position of each of the first `indexed` steps. It is filled only once a lane diverges.
    positions: FxHashMap<u64, usize>,
    indexed: usize,
}

impl Warps {
    /// Makes the work-item with this number in its group the running lane.
    pub fn start_lane(&mut self, item: usize) {
        if std::mem::replace(&mut self.warp, item / WARP_SIZE) != self.warp {
            self.finish_warp();
        }
        self.lane = 1 << (item % WARP_SIZE);
        self.is_first = self.steps.is_empty();
        self.next = 0;
    }

    #[inline(always)]
    pub fn access(&mut self, key: u64, request: Request, address: u64, bytes: u64) {
        let unit = match request {
            Request::Local => WORD_BITS,
            _ => SECTOR_BITS,
        };
        let last = address + bytes.max(1) - 1;
        self.record(key, request, address >> unit, (last >> unit) + 1);
    }

    /// `target` numbers the block that the lane jumps to.
    #[inline(always)]
    pub fn branch(&mut self, key: u64, target: u64) {
        self.record(key, Request::Branch, target, target + 1);
    }

    #[inline(always)]
    fn record(&mut self, key: u64, request: Request, first: u64, end: u64) {
        // One generic pointer may reach global memory in some lanes and local memory in others.
        let key = key ^ (request as u64) << 62;
        if self.steps.get(self.next).is_none_or(|step| step.key != key) {
            match (!self.is_first).then(|| self.find(key)).flatten() {
                Some(position) => self.next = position,
                None => return self.add(key, request, first, end),
            }
        }
        let Step { lanes, latest, .. } = &mut self.steps[self.next];
        self.next += 1;
        *lanes |= self.lane;
        if latest.first <= end && first <= latest.end {
            (latest.first, latest.end) = (latest.first.min(first), latest.end.max(end));
        } else {
            let previous = self.spans.len() as u32;
            self.spans.push(std::mem::replace(
                latest,
                Span {
                    first,
                    end,
                    previous,
                },
            ));
        }
    }

    #[inline(never)]
    fn find(&mut self, key: u64) -> Option<usize> {
        let fresh = self.steps[self.indexed..].iter().map(|step| step.key);
        self.positions.extend(fresh.zip(self.indexed..));
        self.indexed = self.steps.len();
        self.positions.get(&key).copied()
    }

    #[inline(always)]
    fn add(&mut self, key: u64, request: Request, first: u64, end: u64) {
        if self.steps.len() == MAX_STEPS {
            self.counts.missed += 1;
            return;
        }
        self.steps.push(Step {
            key,
            request,
            lanes: self.lane,
            latest: Span {
                first,
                end,
                previous: NO_SPAN,
            },
        });
        self.next = self.steps.len();
    }

    /// Adds the running warp's steps to the counts.
    pub fn finish_warp(&mut self) {
        let mut joined = Vec::new();
        for step in &self.steps {
            let mut spans = std::slice::from_ref(&step.latest);
            if step.latest.previous != NO_SPAN {
                let earlier = |span: &Span| self.spans.get(span.previous as usize).copied();
                joined.clear();
                joined.extend(std::iter::successors(Some(step.latest), earlier));
                join(&mut joined);
                spans = &joined;
            }
            let units: u64 = spans.iter().map(|span| span.end - span.first).sum();
            self.counts.steps[step.request as usize] += 1;
            self.counts.active_lanes += u64::from(step.lanes.count_ones());
            self.counts.costs[step.request as usize] += match step.request {
                Request::GlobalLoad | Request::GlobalStore => units,
                Request::Local => passes(spans) - units.div_ceil(BANKS),
                Request::Branch => u64::from(units > 1),
            };
        }
        self.steps.clear();
        self.spans.clear();
        self.positions.clear();
        self.indexed = 0;
    }

    pub fn merge(&mut self, other: &Self) {
        super::add(&mut self.counts.steps, &other.counts.steps);
        super::add(&mut self.counts.costs, &other.counts.costs);
        self.counts.active_lanes += other.counts.active_lanes;
        self.counts.missed += other.counts.missed;
    }
}

/// Joins the spans that overlap, so that each unit is in one.
fn join(spans: &mut Vec<Span>) {
    spans.sort_unstable_by_key(|span| span.first);
    spans.dedup_by(|next, kept| {
        let overlaps = next.first <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
}

/// The passes that local memory needs for some words: the most that lie in any one bank.
fn passes(spans: &[Span]) -> u64 {
    if let [only] = spans {
        return (only.end - only.first).div_ceil(BANKS);
    }
    let mut words = [0; BANKS as usize];
    for word in spans.iter().flat_map(|span| span.first..span.end) {
        words[(word % BANKS) as usize] += 1;
    }
    words.into_iter().max().unwrap_or(0)
}
