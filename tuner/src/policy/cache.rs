//! The choices that a policy has made, which keep their kernels loaded.

use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use vcl_generator::plan::nest::{Class, ValidBody};
use vcl_generator::templates::small_class;
use vcl_generator::{Nest, Target};

use crate::{Choice, lock};

/// The most pairs of body and class whose kernels stay loaded.
const MAX_SLOTS: usize = 1024;
/// The most choices for one pair. A second is needed where the first does not fit a call.
const MAX_CHOICES: usize = 8;

/// A slot for each of the most recently used pairs of body and class.
pub(super) struct Cache(Mutex<LruCache<Key, Arc<Slot>>>);

/// A body, the class of a call, and its small class if it has one. The slot with no class of its
/// own holds the variants that all the calls of a small class share.
type Key = (ValidBody, Option<Class>, Option<Class>);

/// The choices for one body and class.
#[derive(Default)]
pub(super) struct Slot {
    choices: Mutex<Vec<Cached>>,
    /// Held while choosing, so that threads that meet a statement together compile it once.
    pub choosing: Mutex<()>,
}

#[derive(Clone)]
pub(super) struct Cached {
    pub choice: Arc<Choice>,
    /// Whether it is a prediction that has only been inspected, so that no run has stored it.
    pub provisional: bool,
}

impl Cache {
    pub fn new() -> Self {
        Self(Mutex::new(LruCache::new_unbounded()))
    }

    /// The slot of a nest, which is empty if the nest is new.
    pub fn slot(&self, nest: &Nest, target: &Target) -> Arc<Slot> {
        let small = small_class(nest, target);
        self.slot_of((nest.body.clone(), Some(nest.class()), small))
    }

    /// The slot of the variants that a small nest shares with the rest of its small class.
    pub fn shared_slot(&self, nest: &Nest, target: &Target) -> Arc<Slot> {
        self.slot_of((nest.body.clone(), None, small_class(nest, target)))
    }

    fn slot_of(&self, key: Key) -> Arc<Slot> {
        let mut slots = lock(&self.0);
        if let Some(slot) = slots.get(&key) {
            return slot.clone();
        }
        let slot = Arc::<Slot>::default();
        slots.insert(key, slot.clone());
        let evicted = (slots.len() > MAX_SLOTS).then(|| slots.remove_lru());
        // Unloading kernels waits for the device, so the lock is released first.
        drop((slots, evicted));
        slot
    }
}

impl Slot {
    /// The oldest choice that `fits` accepts.
    pub fn find(&self, fits: impl Fn(&Choice) -> bool) -> Option<Cached> {
        let choices = lock(&self.choices);
        choices.iter().find(|known| fits(&known.choice)).cloned()
    }

    /// Puts a choice in the place of `old`, or else adds it.
    pub fn put(&self, new: Cached, old: Option<&Arc<Choice>>) {
        let mut choices = lock(&self.choices);
        let is_old = |known: &Cached| old.is_some_and(|old| Arc::ptr_eq(old, &known.choice));
        let last_if_full = (choices.len() == MAX_CHOICES).then_some(MAX_CHOICES - 1);
        match choices.iter().position(is_old).or(last_if_full) {
            Some(place) => {
                let replaced = std::mem::replace(&mut choices[place], new);
                drop((choices, replaced));
            }
            None => choices.push(new),
        }
    }
}
