//! CUDA's shuffles and votes. A lane posts a request and waits; the answer is there when it resumes.

pub(in crate::dynamic) use crate::dynamic::trace::WARP_SIZE as SIZE;

/// Which lane a shuffle reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Index,
    Up,
    Down,
    Xor,
}

/// What a vote returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vote {
    All,
    Any,
    Count,
    Ballot,
}

#[derive(Clone, Copy)]
pub enum Request {
    /// The value of the lane at `offset`, within a segment of `width` lanes.
    Shuffle {
        kind: Shuffle,
        offset: u32,
        width: u32,
    },
    /// A tally of the values that are not zero.
    Vote(Vote),
    /// The lanes that ask this at the same time.
    Active,
}

/// One work-item's part in a collective operation.
#[derive(Clone, Copy, Default)]
pub struct Lane {
    pub request: Option<Request>,
    /// Whether the request came with a barrier, and so is put to the whole group.
    pub in_group: bool,
    /// The lanes to wait for.
    pub mask: u32,
    pub value: u64,
    pub answer: u64,
}

impl Lane {
    /// Whether it waits for other lanes of its warp.
    pub fn is_waiting(&self) -> bool {
        self.request.is_some() && !self.in_group
    }
}

pub fn mask(bits: impl Iterator<Item = bool>) -> u32 {
    bits.enumerate()
        .fold(0, |mask, (lane, set)| mask | u32::from(set) << lane)
}

/// Answers each lane of one warp whose partners are all waiting or, outside `live`, have returned.
pub fn exchange(lanes: &mut [Lane], live: u32) {
    let yes_votes = mask(lanes.iter().map(|lane| lane.value != 0));
    // Lanes are at the same operation only if they gave the same mask, as CUDA requires.
    let mut together = [0; SIZE];
    for (found, own) in together.iter_mut().zip(&*lanes) {
        *found = mask(
            lanes
                .iter()
                .map(|other| other.is_waiting() && other.mask == own.mask),
        );
    }
    for (lane, partners) in together.into_iter().enumerate().take(lanes.len()) {
        if !lanes[lane].is_waiting() || lanes[lane].mask & live & !partners != 0 {
            continue;
        }
        lanes[lane].answer = match lanes[lane].request.take() {
            Some(Request::Shuffle {
                kind,
                offset,
                width,
            }) => {
                let source = source(kind, lane as u32, offset, width) as usize;
                lanes[if partners >> source & 1 == 1 {
                    source
                } else {
                    lane
                }]
                .value
            }
            Some(Request::Vote(Vote::Ballot)) => (yes_votes & partners).into(),
            Some(Request::Vote(vote)) => tally(
                vote,
                (yes_votes & partners).count_ones(),
                partners.count_ones(),
            ),
            Some(Request::Active) | None => partners.into(),
        };
    }
}

/// Answers the votes that came with a barrier.
pub fn vote_in_group(lanes: &mut [Lane]) {
    if let Some(Request::Vote(vote)) = lanes[0].request {
        let yes_votes = lanes.iter().filter(|lane| lane.value != 0).count();
        let answer = tally(vote, yes_votes as u32, lanes.len() as u32);
        lanes.fill(Lane {
            answer,
            ..Lane::default()
        });
    }
}

fn tally(vote: Vote, yes_votes: u32, voters: u32) -> u64 {
    match vote {
        Vote::All => (yes_votes == voters).into(),
        Vote::Any => (yes_votes > 0).into(),
        Vote::Count | Vote::Ballot => yes_votes.into(),
    }
}

/// The lane that `lane` reads. A source beyond its segment gives a lane its own value.
fn source(kind: Shuffle, lane: u32, offset: u32, width: u32) -> u32 {
    let offset = offset % SIZE as u32;
    let first = lane - lane % width;
    let source = match kind {
        Shuffle::Index => first + offset % width,
        Shuffle::Up if lane < first + offset => lane,
        Shuffle::Up => lane - offset,
        Shuffle::Down => lane + offset,
        Shuffle::Xor => lane ^ offset,
    };
    if source < first + width { source } else { lane }
}
