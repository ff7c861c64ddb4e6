//! The steps of a launch list, and how one call enqueues them.

use smallvec::SmallVec;
use vcl_generator::program::number::Input;
use vcl_generator::{Nest, Number};

use crate::driver::{self, Grid, Handle, MapLayout, SideQueue, Urgency, Word};
use crate::loops::Repetition;
use crate::{Device, Mark, Result};

/// A step names memory by its position among that of a call.
#[derive(Debug)]
pub(crate) enum Step {
    Kernel(Grid, Vec<Slot>, Vec<MapLayout>),
    /// With the memory of each array.
    Host(Nest, Vec<usize>),
    Loop {
        repetition: Repetition,
        /// The memory of the mask that stops it.
        stop: Option<usize>,
        body: Vec<Step>,
    },
    /// The launches up to the next such step serve the plan's step at this position.
    Starts(usize),
    /// Kernels that go to the side queue, and then those that run beside them. All end before the next step.
    Overlap([Vec<Step>; 2]),
}

/// Where a kernel's argument comes from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slot {
    Fixed(Word),
    Memory(usize),
    Number { index: usize, bytes: usize },
}

impl Step {
    pub fn repeating(trips: u64, stop: Option<usize>, body: Vec<Self>) -> Self {
        let breaks_inside = body.iter().any(Self::breaks);
        Self::Loop {
            repetition: Repetition::new(trips, count(&body, true), breaks_inside),
            stop,
            body,
        }
    }

    /// Whether it is, or holds, a loop that can stop early.
    fn breaks(&self) -> bool {
        matches!(self, Self::Loop { stop, body, .. } if stop.is_some() || body.iter().any(Self::breaks))
    }
}

/// The launches of some steps, with each loop making all its trips if `repeated`.
pub(crate) fn count(steps: &[Step], repeated: bool) -> u64 {
    let launches = |step: &Step| match step {
        Step::Loop {
            repetition, body, ..
        } if repeated => repetition.trips.saturating_mul(count(body, true)),
        Step::Loop { body, .. } => count(body, false),
        Step::Overlap(both) => both.iter().map(|steps| count(steps, repeated)).sum(),
        Step::Kernel(..) | Step::Host(..) => 1,
        Step::Starts(_) => 0,
    };
    steps.iter().map(launches).fold(0, u64::saturating_add)
}

/// Is told where in the queue each of a plan's steps starts, and with `None` where the last has ended.
pub type Observer<'a> = &'a dyn Fn(Option<usize>, Mark);

/// The arguments of one call. Its memory has been checked against what its steps need.
pub(crate) struct Call<'a> {
    pub device: &'a Device,
    pub memory: &'a [Handle],
    pub numbers: &'a [Number],
    /// With one, steps do not overlap, and a loop's flag is looked at after every trip.
    pub observer: Option<Observer<'a>>,
}

impl Call<'_> {
    /// Enqueues steps. The caller holds the device's lock.
    pub fn issue(&self, steps: &[Step]) -> Result<()> {
        let mut outcome = Ok(());
        let mut issue = || outcome = self.issue_inside(steps, &[]);
        self.device.driver().scope(&mut issue)?;
        outcome.and(self.mark(None))
    }

    fn mark(&self, step: Option<usize>) -> Result<()> {
        if let Some(observe) = self.observer {
            observe(step, Mark::now(self.device)?);
        }
        Ok(())
    }

    /// Enqueues steps inside the loops that have these flags.
    fn issue_inside(&self, steps: &[Step], flags: &[Handle]) -> Result<()> {
        let (memory, numbers) = (self.memory, self.numbers);
        let word = |slot: &Slot| match *slot {
            Slot::Fixed(word) => word,
            Slot::Memory(position) => Word {
                bits: memory[position],
                bytes: size_of::<usize>(),
            },
            Slot::Number { index, bytes } => Word {
                bits: numbers[index].bits,
                bytes,
            },
        };
        let number = |(input, _): &(Input, _)| match *input {
            Input::Given(index) => numbers[index],
            Input::Derived(number) => number,
        };
        let mut words = SmallVec::<[Word; 32]>::new();
        for step in steps {
            match step {
                Step::Loop {
                    repetition,
                    stop,
                    body,
                } => {
                    let mut flags = SmallVec::<[Handle; 8]>::from_slice(flags);
                    flags.extend(stop.map(|at| memory[at]));
                    let bits = numbers.iter().map(|number| number.bits);
                    let arguments = memory.iter().copied().chain(bits);
                    let trip = || self.issue_inside(body, &flags);
                    match self.observer {
                        None => repetition.run(self.device, &flags, arguments, trip)?,
                        Some(_) => repetition.step_through(self.device, &flags, || {
                            trip().and_then(|()| self.mark(None))
                        })?,
                    }
                }
                Step::Starts(step) => self.mark(Some(*step))?,
                Step::Overlap(both) => {
                    let side = self.device.driver().side_queue();
                    side.map_or(Ok(()), SideQueue::fork)?;
                    let issued = both
                        .iter()
                        .try_for_each(|steps| self.issue_inside(steps, flags));
                    issued.and(side.map_or(Ok(()), SideQueue::join))?;
                }
                Step::Kernel(grid, slots, maps) => {
                    words.clear();
                    words.extend(slots.iter().map(word));
                    let kernels = self.device.driver().kernels();
                    let kernels = kernels.expect("the device compiled a module");
                    let urgency = self.observer.map_or(grid.urgency, |_| Urgency::Ordinary);
                    kernels.launch(&Grid { urgency, ..*grid }, &words, maps)?;
                }
                Step::Host(nest, arrays) => {
                    let arrays: SmallVec<[_; 16]> = arrays.iter().map(|&at| memory[at]).collect();
                    let inputs: SmallVec<[_; 8]> = nest.inputs.iter().map(number).collect();
                    // SAFETY: `gather` found each array inside its memory, which the device's
                    // lock keeps for us. The callers of `push_host` and `enqueue` promised the rest.
                    unsafe { driver::host::run(nest, &arrays, &inputs)? };
                }
            }
        }
        Ok(())
    }
}
