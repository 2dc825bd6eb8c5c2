//! How a run divides its work. Work is counted by [`crate::genome::Blueprint::work`], so that without a time limit nothing here
//! depends on the machine.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::augment::TRIALS_SHARE;
use crate::config::BudgetSettings;

/// The work a second that one core is taken to do until it has been measured.
pub(super) const USUAL_SPEED: f64 = 100e9;
/// A run that has lost its time to loading still gets this much.
const SHORTEST: Duration = Duration::from_millis(500);
/// The winner keeps this much even if it needs less, as a margin for a generation that runs late.
const LEAST_WINNER_SHARE: f64 = 0.25;
/// A budget of this much work pays for [`CANDIDATES`] that each train on [`CANDIDATE_IMAGES`].
const REFERENCE_WORK: f64 = 21e12;
const CANDIDATES: f64 = 112.0;
/// After much fewer, the networks that start fastest lead, and they are not the ones that end best.
const CANDIDATE_IMAGES: f64 = 36_000.0;
/// For the same reason the winner trains at most so many times as long as a candidate, which tells on large data.
const MOST_LENGTHENING: f64 = 20.0;
/// Once a winner can train on so many images, and for so many epochs, more work is better spent on its size.
const AMPLE_IMAGES: f64 = 1.5e6;
const AMPLE_EPOCHS: f64 = 20.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Budget {
    /// All that the run may do, with a training on each thread.
    pub work: f64,
    /// The work a second of all threads of one machine or task, with a training on each.
    pub speed: f64,
    /// How many times that speed a generation gets: on a cluster, about the tasks that run at once.
    breadth: f64,
    cores: usize,
    #[serde(rename = "seconds_left", with = "seconds_left")]
    pub deadline: Option<Instant>,
    search_share: f64,
    /// Once the search has been extended: all its work, and its winner's, as they were at first.
    first_works: Option<[f64; 2]>,
}

/// A deadline is stored as the time until then, so that it stands still while the run is stopped.
mod seconds_left {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Duration, Instant};

    pub fn serialize<S: Serializer>(deadline: &Option<Instant>, serializer: S) -> Result<S::Ok, S::Error> {
        deadline.map(|it| it.saturating_duration_since(Instant::now()).as_secs_f64()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Instant>, D::Error> {
        let seconds = Option::<f64>::deserialize(deserializer)?;
        Ok(seconds.map(|it| Instant::now() + Duration::from_secs_f64(it.clamp(0.0, 1e9))))
    }
}

impl Budget {
    /// For a machine or task of so many `cores`. The time counts from when the run `started`.
    pub fn new(settings: &BudgetSettings, cores: usize, started: Instant) -> Self {
        let (work, deadline) = (settings.work.0 as f64, settings.time.0.map(|time| started + time));
        let budget = Self {
            work,
            speed: 0.0,
            breadth: 1.0,
            cores,
            deadline,
            search_share: settings.search_share,
            first_works: None,
        };
        budget.at_speed(USUAL_SPEED * cores as f64)
    }

    /// The same budget on so many `cores`.
    pub fn on(self, cores: usize) -> Self {
        Self { cores, speed: self.speed * cores as f64 / self.cores as f64, breadth: 1.0, ..self }
    }

    /// For a search that goes on until a `deadline`, or else with no clock. The winner keeps its work if it can.
    pub fn renew(&mut self, deadline: Option<Instant>) {
        let [work, winner] = *self
            .first_works
            .insert(self.first_works.unwrap_or([self.work, self.work_alone(self.winner_share())]));
        (self.work, self.deadline) = (work, deadline);
        *self = self.at_speed(self.speed);
        let share = winner / self.work_alone(1.0);
        self.search_share =
            1.0 - if deadline.is_some() { share.clamp(LEAST_WINNER_SHARE, 0.6) } else { share };
    }

    pub fn is_sound(&self) -> bool {
        [self.work, self.speed, self.breadth, self.cores as f64]
            .iter()
            .all(|number| (1e-9..1e30).contains(number))
    }

    pub fn postpone(&mut self, time: Duration) {
        self.deadline.iter_mut().for_each(|deadline| *deadline += time);
    }

    /// With a time limit, the work becomes what can be done at `speed` in the time that is left.
    pub fn at_speed(self, speed: f64) -> Self {
        Self { speed, work: self.time_left().map_or(self.work, |time| time.as_secs_f64() * speed), ..self }
    }

    /// Corrects the speed by a generation whose `work` `took` so long, on a cluster or here.
    pub fn observe(&mut self, work: f64, took: Duration, is_cluster: bool) {
        let seen = work / took.as_secs_f64();
        match is_cluster {
            true => self.breadth = self.breadth.midpoint(seen / self.speed),
            false => self.speed = self.speed.midpoint(seen),
        }
    }

    /// The seconds of a generation with so much `work`.
    pub fn seconds_of_generation(&self, work: f64) -> f64 {
        work / self.speed / self.breadth
    }

    pub fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline < Instant::now() + SHORTEST)
    }

    /// Never less than what a run always gets.
    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()).max(SHORTEST))
    }

    /// The speed of one training on all threads, as a share of [`Self::speed`].
    pub fn efficiency_alone(&self) -> f64 {
        (self.cores as f64).powf(-0.4)
    }

    /// What one training does with `share` of the budget.
    pub fn work_alone(&self, share: f64) -> f64 {
        share * self.work * self.deadline.map_or(1.0, |_| self.efficiency_alone())
    }

    pub fn search_work(&self) -> f64 {
        self.search_share * self.work
    }

    /// The share that the search leaves.
    pub fn winner_share(&self) -> f64 {
        1.0 - self.search_share
    }

    /// This budget, and the same with ever more for the search.
    pub fn divisions(self) -> impl Iterator<Item = Self> {
        let shares = (1..).map(move |step| self.search_share + 0.05 * f64::from(step));
        let allowed = shares.take_while(|share| *share <= 1.0 - LEAST_WINNER_SHARE);
        [self].into_iter().chain(allowed.map(move |search_share| Self { search_share, ..self }))
    }

    /// The share of a winner that has no use for more than so much `work`.
    pub fn share_of_winner(&self, work: f64) -> f64 {
        (work / self.work_alone(1.0)).max(LEAST_WINNER_SHARE).min(self.winner_share())
    }

    /// Gives the search whatever the winner has no use for beyond so much `work`.
    pub fn limit_winner(&mut self, work: f64) {
        self.search_share = 1.0 - self.share_of_winner(work);
    }

    /// How many candidates to score. Most of a large budget goes into larger ones instead.
    pub fn candidates(&self) -> f64 {
        let size = self.work / REFERENCE_WORK;
        CANDIDATES * libm::pow(size, if size < 1.0 { 0.75 } else { 0.1 })
    }

    /// The images that each of [`Self::candidates`] should train on.
    pub fn candidate_images(&self) -> f64 {
        CANDIDATE_IMAGES * libm::pow(self.work / REFERENCE_WORK, 0.2)
    }

    /// The images that a candidate needs, even at the cost of generations, if the winner has so many `examples`.
    pub fn fewest_candidate_images(&self, examples: usize) -> f64 {
        let of_winner = self.work_alone(self.winner_share()) / self.winner_work_an_image(examples);
        (self.candidate_images() / 2.0).max(of_winner / MOST_LENGTHENING)
    }

    /// The work for one image of the largest network that can be trained well on so many `examples`.
    pub fn winner_work_an_image(&self, examples: usize) -> f64 {
        let an_example = self.work_alone(self.winner_share()) / examples as f64;
        let ample = (AMPLE_IMAGES / examples as f64).clamp(AMPLE_EPOCHS, most_epochs(examples));
        // Until then, it is best spent on both.
        an_example / (libm::cbrt(an_example) / 22.0).clamp(1.0, ample)
    }
}

/// Past this many epochs, so many `examples` have little more to teach.
pub(super) fn most_epochs(examples: usize) -> f64 {
    (480_000 / examples).clamp(40, 100) as f64
}

/// All that a winner which takes `work` for each of so many `examples` has a use for.
pub(super) fn most_winner_work(examples: usize, work: f64) -> f64 {
    (1.0 + TRIALS_SHARE) * most_epochs(examples) * examples as f64 * work
}
