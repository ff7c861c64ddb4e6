//! The choices that a policy has made, which keep their kernels loaded.

use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use vcl_generator::Nest;
use vcl_generator::plan::nest::{Body, Class};

use crate::{Choice, lock};

/// The most pairs of body and class whose kernels stay loaded.
const MAX_SLOTS: usize = 1024;
/// The most choices for one pair. A second is needed where the first does not fit a call.
const MAX_CHOICES: usize = 8;

/// A slot for each of the most recently used pairs of body and class.
pub(super) struct Cache(Mutex<LruCache<Key, Arc<Slot>>>);

type Key = (Arc<Body>, Class);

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
    pub fn slot(&self, nest: &Nest) -> Arc<Slot> {
        let key = (nest.body.clone(), nest.class());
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
