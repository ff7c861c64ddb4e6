//! How the instructions of a piece of code depend on one another.

use serde::Serialize;

/// What counts cannot say about one trip of a loop, without the loops inside it, or about the code
/// outside every loop. A call is one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Dependences {
    /// Instructions in the longest chain in which each uses the value of the one before.
    pub critical_path: u64,
    /// Instructions in the longest chain from a loop variable to its own next value.
    pub carried_path: u64,
    /// The most times in sequence that a work-item waits for global memory.
    pub load_waits: u64,
    /// The most bytes of global loads that share one wait.
    pub batch_bytes: u64,
    /// The most bytes of values that are live at once, with those that only pass through.
    pub live_bytes: u64,
    /// Instructions on the shortest way through.
    pub shortest_path: u64,
    /// Instructions on the longest way through.
    pub longest_path: u64,
    /// Global loads that some way through avoids.
    pub guarded_loads: u64,
}

impl Dependences {
    /// Every field with its name, always in the same order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
        [
            ("critical_path", self.critical_path),
            ("carried_path", self.carried_path),
            ("load_waits", self.load_waits),
            ("batch_bytes", self.batch_bytes),
            ("live_bytes", self.live_bytes),
            ("shortest_path", self.shortest_path),
            ("longest_path", self.longest_path),
            ("guarded_loads", self.guarded_loads),
        ]
        .into_iter()
    }
}
