//! Gives variables and the tasks' temporaries their memory.

use std::collections::HashMap;

use super::draft::Draft;
use super::steps::Temporary;
use crate::{Program, Storage};

/// Numbers the temporaries that remain, reusing each one's memory after its last reader.
/// The `n`th variable is the `n`th temporary, and is never reused. Each draft may run until the one that `ends` gives.
pub(super) fn assign(program: &Program, drafts: &mut [Draft], ends: &[usize]) -> Vec<Temporary> {
    let variable = |(_, view): &(_, crate::View)| Temporary {
        elem: view.elem,
        len: view.shape.count(),
    };
    let mut temporaries: Vec<_> = program.variables.iter().map(variable).collect();
    let mut assigned = HashMap::new();
    let mut free = HashMap::<_, Vec<usize>>::new();
    for (ending, draft) in last_uses(drafts, ends).into_iter().zip(drafts) {
        for access in &mut draft.accesses {
            let (storage, elem) = (access.view.storage, access.view.elem);
            let len = match storage {
                // The first access is the store, which covers the whole temporary.
                Storage::Temporary(_) => access.view.shape.count(),
                Storage::Work(work) => program.work_lens[work],
                _ => continue,
            };
            let slot = *assigned.entry(storage).or_insert_with(|| {
                // The trips of an unrolled loop differ in size, and must still share their memory.
                let reused = free.entry((elem, len.checked_ilog2())).or_default().pop();
                reused.inspect(|&slot| temporaries[slot].len = len.max(temporaries[slot].len));
                reused.unwrap_or_else(|| {
                    temporaries.push(Temporary { elem, len });
                    temporaries.len() - 1
                })
            });
            access.view.storage = Storage::Temporary(slot);
        }
        for slot in ending.iter().map(|storage| assigned[storage]) {
            let Temporary { elem, len } = temporaries[slot];
            free.entry((elem, len.checked_ilog2()))
                .or_default()
                .push(slot);
        }
    }
    temporaries
}

/// For each draft, the temporaries and work matrices that are not needed after it.
fn last_uses(drafts: &[Draft], ends: &[usize]) -> Vec<Vec<Storage>> {
    let mut loop_ends = HashMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        loop_ends.extend(draft.scope.loops.iter().map(|&head| (head, index)));
    }
    let (mut spans, mut order) = (HashMap::new(), Vec::new());
    for (index, draft) in drafts.iter().enumerate() {
        for access in &draft.accesses {
            let storage @ (Storage::Temporary(_) | Storage::Work(_)) = access.view.storage else {
                continue;
            };
            let (written, last) = spans.entry(storage).or_insert_with(|| {
                order.push(storage);
                (&draft.scope.loops, index)
            });
            // What was written before a loop is read again on its next trip.
            let entered = draft
                .scope
                .loops
                .iter()
                .find(|head| !written.contains(head));
            *last = entered
                .map_or(index, |head| loop_ends[head])
                .max(ends[index])
                .max(*last);
        }
    }
    let mut ending = vec![Vec::new(); drafts.len()];
    order
        .into_iter()
        .for_each(|storage| ending[spans[&storage].1].push(storage));
    ending
}
