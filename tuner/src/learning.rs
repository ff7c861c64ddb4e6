//! How a tuner's predictions come to follow the timings of its own device.

use std::sync::Arc;

use crate::rank::{Ceilings, Lesson};
use crate::{Database, Machine, Ranker, Result, Space, Tuner, lock};

/// The fewest timings that are learnt from, and about the most. The newest count.
const TIMINGS: [usize; 2] = [24, 4000];
/// A lesson is fitted again once the timings have grown by this factor, which keeps its cost in
/// proportion to theirs.
const GROWTH: f64 = 1.25;

impl Tuner {
    fn lesson(&self) -> Option<Lesson> {
        self.store
            .read(|database| database.lesson(&self.machine))
            .into_iter()
            .next()
    }

    /// The nearest model, with what the device's own timings add to it.
    pub(crate) fn ranker(&self) -> Arc<Ranker> {
        let taught = || {
            let mut ranker = Ranker::for_machine(&self.machine);
            if let Some((lesson, model)) = self.lesson().zip(ranker.model.as_mut()) {
                lesson.teach(Arc::make_mut(model));
            }
            Arc::new(ranker)
        };
        lock(&self.ranker).get_or_insert_with(taught).clone()
    }

    /// The device, with what calibrating it has measured.
    pub(crate) fn described(&self) -> Machine {
        let stored = || self.lesson().unwrap_or_default().ceilings;
        let mut machine = self.machine.clone();
        lock(&self.ceilings)
            .get_or_insert_with(stored)
            .describe(&mut machine);
        machine
    }

    /// Learns from the stored timings, if enough of them are new.
    pub(crate) fn learn(&self) {
        let counts = self
            .store
            .read(|database| database.sample_counts(&self.machine));
        let timings: usize = counts.iter().map(|(_, count)| count).sum();
        let known = self.lesson().unwrap_or_default();
        if timings >= TIMINGS[0].max((GROWTH * known.timings as f64) as usize) {
            self.fit(&counts, |_| known.ceilings);
        }
    }

    /// Takes the device's ceilings from its stored timings, learns from those, and forgets the
    /// predictions that were made before.
    pub fn calibrate(&self) -> Result<Lesson> {
        let counts = self
            .store
            .read(|database| database.sample_counts(&self.machine));
        let lesson = self.fit(&counts, Ceilings::of);
        self.store.write(Database::clear_predictions);
        self.check_store().map(|()| lesson)
    }

    fn fit(
        &self,
        counts: &[(String, usize)],
        ceilings: impl FnOnce(&[&Space]) -> Ceilings,
    ) -> Lesson {
        let (mut newest, mut timings) = (Vec::new(), 0);
        for (id, count) in counts {
            newest.extend((timings < TIMINGS[1]).then_some(id.as_str()));
            timings += count;
        }
        let mut spaces = self.store.read(|database| database.some_spaces(&newest));
        // An earlier calibration may have described the machine that they hold.
        spaces
            .iter_mut()
            .for_each(|space| space.machine = self.machine.clone());
        let spaces = Vec::from_iter(&spaces);
        let model = Ranker::for_machine(&self.machine).model;
        let mut lesson = model.map_or_else(Lesson::default, |model| {
            Lesson::fit(&model, &spaces, ceilings(&spaces))
        });
        lesson.timings = timings;
        self.store
            .write(|database| database.put_lesson(&self.machine, &lesson));
        *lock(&self.ranker) = None;
        *lock(&self.ceilings) = None;
        lesson
    }
}
