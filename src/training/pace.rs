//! How many steps a training takes, and where each stands in its schedule.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

/// The stages of a training that the clock paces. The learning rate is constant within each.
const STAGES: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a number of epochs")]
pub enum Length {
    /// Passes over the training images; the last may be a part.
    Epochs(f64),
    /// The steps in each of equal stages of the schedule: what a clock decided.
    Stages { steps: Vec<usize> },
}

impl Length {
    /// The number of steps, with so many in an epoch.
    pub fn steps(&self, per_epoch: usize) -> usize {
        match self {
            Self::Epochs(epochs) => ((epochs * per_epoch as f64).round() as usize).max(1),
            Self::Stages { steps } => steps.iter().copied().fold(0, usize::saturating_add),
        }
    }
}

/// Ends each stage at its share of the time, so that the schedule runs its whole course whatever the speed.
#[derive(Clone, Serialize, Deserialize)]
struct Clock {
    seconds: f64,
    /// Up to the last reading, and in earlier processes too.
    elapsed: f64,
    #[serde(skip, default = "Instant::now")]
    read_at: Instant,
    /// What follows the last step, counted in steps.
    afterwards: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pace {
    /// The most steps of each stage. Without stages, there is one and the schedule moves with every step.
    most: Vec<usize>,
    is_staged: bool,
    clock: Option<Clock>,
    taken: Vec<usize>,
    stage: usize,
}

impl Pace {
    /// With a `time`, `length` is only a limit, and the time of `afterwards` steps is left over.
    pub fn new(length: &Length, per_epoch: usize, time: Option<Duration>, afterwards: f64) -> Self {
        let total = length.steps(per_epoch);
        let most = match (length, time) {
            (Length::Stages { steps }, _) => steps.clone(),
            (_, Some(_)) => (0..STAGES)
                .map(|stage| ((stage + 1) * total).div_ceil(STAGES) - (stage * total).div_ceil(STAGES))
                .collect(),
            (_, None) => vec![total],
        };
        Self {
            is_staged: time.is_some() || matches!(length, Length::Stages { .. }),
            clock: time.map(|time| Clock {
                seconds: time.as_secs_f64(),
                elapsed: 0.0,
                read_at: Instant::now(),
                afterwards,
            }),
            taken: vec![0; most.len()],
            most,
            stage: 0,
        }
    }

    /// Grants another step, as so many of so many in the schedule. There is always a first.
    pub fn next_step(&mut self) -> Option<(usize, usize)> {
        if let Some(Clock { elapsed, read_at, .. }) = &mut self.clock {
            let before = std::mem::replace(read_at, Instant::now());
            *elapsed += (*read_at - before).as_secs_f64();
        }
        while self.taken.get(self.stage)? == &self.most[self.stage] || self.is_out_of_time() {
            self.stage += 1;
        }
        self.taken[self.stage] += 1;
        Some(match self.is_staged {
            true => (2 * self.stage + 1, 2 * self.most.len()),
            false => (self.taken[0] - 1, self.most[0]),
        })
    }

    /// The steps that have been granted.
    pub fn steps(&self) -> usize {
        self.taken.iter().sum()
    }

    fn is_out_of_time(&self) -> bool {
        let steps = self.steps();
        self.clock.as_ref().filter(|_| steps > 0).is_some_and(
            |Clock { seconds, elapsed, afterwards, .. }| {
                let step = elapsed / steps as f64;
                let span = seconds - afterwards * step;
                elapsed + step / 2.0 >= span * (self.stage + 1) as f64 / self.most.len() as f64
            },
        )
    }

    /// The length that repeats this training, if the clock had a say in it.
    pub fn into_record(self) -> Option<Length> {
        self.clock.map(|_| Length::Stages { steps: self.taken })
    }
}
