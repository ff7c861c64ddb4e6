//! Room for the tiles of an interpreter, which each thread keeps from one use to the next.

use std::cell::RefCell;

use crate::memory::Line;

/// Spare registers, in which an operation may spread out its operands.
pub(crate) const SPARES: usize = 3;

thread_local! {
    static KEPT: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

/// Registers that each hold a tile of any type. The first [`SPARES`] are the spares.
pub(crate) struct Registers {
    file: Vec<Line>,
    first: *mut Line,
    lines: usize,
}

impl Registers {
    pub fn new(count: usize, cells: usize) -> Self {
        // The odd line keeps registers from falling on the same cache sets.
        let lines = Line::holding(cells * size_of::<u64>()) + 1;
        let mut file = KEPT.try_with(RefCell::take).unwrap_or_default();
        if file.len() < lines * count {
            file.resize(lines * count, Line::UNINIT);
        }
        let first = file.as_mut_ptr();
        Self { file, first, lines }
    }

    pub fn at(&self, index: usize) -> *mut u8 {
        self.first.wrapping_add(index * self.lines).cast()
    }

    pub fn spares(&self) -> [*mut u8; SPARES] {
        std::array::from_fn(|index| self.at(index))
    }
}

impl Drop for Registers {
    fn drop(&mut self) {
        // A thread that is exiting has no use for them.
        let _ = KEPT.try_with(|kept| kept.replace(std::mem::take(&mut self.file)));
    }
}
