//! Finds the natural loops of a control-flow graph whose entry is block 0.

/// A loop that is entered only through its header.
#[derive(Debug)]
#[cfg_attr(not(feature = "llvm"), allow(dead_code))]
pub(crate) struct NaturalLoop {
    pub header: usize,
    /// The blocks that jump back to the header.
    pub latches: Vec<usize>,
    /// The jumps out of the loop: each a block, and the index of the successor that is outside.
    pub exits: Vec<(usize, usize)>,
    pub parent: Option<usize>,
}

/// The loops of one function.
#[derive(Debug)]
#[cfg_attr(not(feature = "llvm"), allow(dead_code))]
pub(crate) struct Forest {
    /// A loop comes after the loops that enclose it.
    pub loops: Vec<NaturalLoop>,
    /// For each block, the innermost loop that holds it.
    pub innermost: Vec<Option<usize>>,
    /// The reachable blocks, each before its successors except along a jump backwards.
    pub order: Vec<usize>,
    /// For each block, the reachable blocks that jump to it.
    pub predecessors: Vec<Vec<usize>>,
    /// For each block, the last block that every path from the entry passes before it.
    pub dominators: Vec<Option<usize>>,
}

impl Forest {
    pub fn new(successors: &[Vec<usize>]) -> Self {
        let order = reverse_postorder(successors);
        let mut predecessors = vec![Vec::new(); successors.len()];
        for &block in &order {
            successors[block]
                .iter()
                .for_each(|&next| predecessors[next].push(block));
        }
        let dominators = Dominators::new(&order, &predecessors);
        let mut forest = Self {
            loops: Vec::new(),
            innermost: vec![None; successors.len()],
            order: order.clone(),
            predecessors,
            dominators: dominators.immediate.clone(),
        };
        for &header in &order {
            let mut latches = forest.predecessors[header].clone();
            latches.retain(|&block| dominators.dominates(header, block));
            latches.dedup();
            if !latches.is_empty() {
                forest.push(header, latches, successors);
            }
        }
        forest
    }

    /// The loops that hold a block, innermost first.
    #[cfg(feature = "llvm")]
    pub fn around(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost[block], |&inner| self.loops[inner].parent)
    }

    fn push(&mut self, header: usize, latches: Vec<usize>, successors: &[Vec<usize>]) {
        let this = Some(self.loops.len());
        let parent = std::mem::replace(&mut self.innermost[header], this);
        let (mut blocks, mut pending) = (vec![header], latches.clone());
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut self.innermost[block], this) != this {
                blocks.push(block);
                pending.extend(&self.predecessors[block]);
            }
        }
        let jumps = blocks
            .iter()
            .flat_map(|&block| (0..successors[block].len()).map(move |side| (block, side)));
        let exits = jumps
            .filter(|&(block, side)| self.innermost[successors[block][side]] != this)
            .collect();
        self.loops.push(NaturalLoop {
            header,
            latches,
            exits,
            parent,
        });
    }
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let mut visited = vec![false; successors.len()];
    let (mut order, mut path) = (Vec::new(), Vec::new());
    if let Some(entry) = successors.first() {
        visited[0] = true;
        path.push((0, entry.iter()));
    }
    while let Some((block, rest)) = path.last_mut() {
        // Taking the last successor first leaves the order close to that of the source.
        match rest.rfind(|&&next| !visited[next]) {
            Some(&next) => {
                visited[next] = true;
                path.push((next, successors[next].iter()));
            }
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// The dominator tree, by the iteration of Cooper, Harvey and Kennedy.
struct Dominators {
    /// Each block's place in reverse postorder.
    rank: Vec<usize>,
    immediate: Vec<Option<usize>>,
}

impl Dominators {
    fn new(order: &[usize], predecessors: &[Vec<usize>]) -> Self {
        let blocks = predecessors.len();
        let mut tree = Self {
            rank: vec![0; blocks],
            immediate: vec![None; blocks],
        };
        for (rank, &block) in order.iter().enumerate() {
            tree.rank[block] = rank;
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in order.iter().skip(1) {
                let known = predecessors[block].iter().copied();
                let known = known.filter(|&from| from == 0 || tree.immediate[from].is_some());
                let dominator = known.reduce(|a, b| tree.common(a, b));
                changed |= std::mem::replace(&mut tree.immediate[block], dominator) != dominator;
            }
        }
        tree
    }

    fn common(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let later = if self.rank[a] > self.rank[b] {
                &mut a
            } else {
                &mut b
            };
            *later = self.immediate[*later].unwrap_or(0);
        }
        a
    }

    fn dominates(&self, a: usize, b: usize) -> bool {
        self.rank[a] <= self.rank[b] && self.common(a, b) == a
    }
}
