//! Fits a search to its budget. Settings that are `"auto"` get a value; with a time limit, others may be lowered.

use std::time::{Duration, Instant};

use super::Run;
use super::budget::{Budget, most_winner_work};
use crate::Result;
use crate::config::{Settings, TimeLimit};
use crate::data::Dataset;
use crate::evolution::smallest::smallest;
use crate::evolution::{EvolutionSettings, Habitat, Population, Proposal, Strategy};
use crate::genome::{Blueprint, Genome, Limit};
use crate::training::SCORING_WORK;

/// A candidate with less than a quarter of the winner's width says too little about it.
const MOST_NARROWING: f64 = 16.0;
/// Candidates with fewer MACs for each pixel have too few maps to differ in.
const FEWEST_MACS_A_PIXEL: f64 = 500.0;
/// Past this many epochs a handful of images tells candidates apart no better.
const MOST_FITNESS_EPOCHS: f64 = 30.0;
/// Fewer images teach a candidate nothing, so only the clock may go below this.
const FEWEST_FITNESS_IMAGES: f64 = 2000.0;

/// The first generation of a search with these `settings` and no time limit.
pub fn sample(mut settings: Settings, data: &Dataset) -> Result<Vec<Genome>> {
    settings.budget.time = TimeLimit(None);
    let proposals = Run::new(settings, data, None, Instant::now()).size_first_generation()?;
    Ok(proposals.into_iter().map(|proposal| proposal.genome).collect())
}

impl Run<'_> {
    /// Decides the size of the search. Fails, before anything is written, if the space holds no network for the data.
    pub fn size_search(&mut self) -> Result<()> {
        // The size depends on the speed, which is measured on a network of about that size.
        let rehearsal = self.clone().size_first_generation()?;
        genomes(&rehearsal).try_for_each(|genome| self.check_memory(genome).map(drop))?;
        let mut by_work: Vec<_> =
            genomes(&rehearsal).map(|it| Ok((self.work(it)?, it))).collect::<Result<_>>()?;
        by_work.sort_by(|left, right| left.0.total_cmp(&right.0));
        self.measure_speed(by_work[by_work.len() / 2].1)?;
        let proposals = self.size_first_generation()?;
        let trainings = proposals.len() as f64 + self.closing_trainings();
        self.check_steps_fit(2.0 * trainings, self.mean_work(genomes(&proposals))?)
    }

    fn seeds(&self) -> Result<Vec<Genome>> {
        self.settings.evolution.start_from.iter().map(|seed| Ok(seed.genome(self.task())?)).collect()
    }

    /// The population of a search that is sized, before its first generation.
    pub(super) fn first_population<'p>(&self) -> Result<Population<'p>> {
        self.population(self.settings.evolution.clone(), self.narrowing(), self.seeds()?)
    }

    fn size_first_generation(&mut self) -> Result<Vec<Proposal>> {
        let seeds = self.seeds()?;
        if self.budget.deadline.is_some() {
            let most = (self.budget.candidates() as usize / 4).max(seeds.len()).max(4);
            self.settings.decide(|it| it.evolution.population = it.evolution.population.min(most));
        }
        self.size_networks(&seeds)?;
        let proposals = self.first_population()?.propose()?;
        self.size_fitness(self.mean_work(genomes(&proposals))?);
        Ok(proposals)
    }

    /// How many times lower the limits on parameters and MACs are for candidates than for the winner.
    pub(super) fn narrowing(&self) -> f64 {
        self.settings.fitness.narrowing.0.unwrap_or(1.0)
    }

    pub(super) fn habitat(&self, narrowing: f64) -> Habitat {
        let mut space = self.settings.space.clone();
        let lowered = |limit: Limit| Limit(limit.0.map(|most| (most as f64 / narrowing).ceil() as u64));
        (space.max_params, space.max_macs.0) = (lowered(space.max_params), space.max_macs.0.map(lowered));
        Habitat::new(space, self.task(), self.batch_size())
    }

    fn population<'p>(
        &self,
        settings: EvolutionSettings,
        narrowing: f64,
        seeds: Vec<Genome>,
    ) -> Result<Population<'p>> {
        // Not the stream that training draws from.
        Ok(Population::new(
            self.habitat(narrowing),
            settings,
            seeds,
            !self.settings.seed.unwrap_or_default(),
        )?)
    }

    /// Decides the winner's limit on MACs, and how much narrower the candidates are.
    fn size_networks(&mut self, seeds: &[Genome]) -> Result<()> {
        let (habitat, examples) = (self.habitat(1.0), self.winner_examples());
        // What the limits must leave room for: the seeds, and more than the very smallest network.
        let needed = |size: fn(&Blueprint) -> u64| {
            let sizes = seeds.iter().filter_map(|seed| Some(size(&seed.blueprint(self.task()).ok()?)));
            sizes.fold(smallest(&habitat, size).map_or(1, |(least, _)| least.saturating_mul(3)), u64::max)
        };
        let (needed_parameters, needed_macs) = (needed(Blueprint::parameters), needed(Blueprint::macs));

        let asked = self.settings.space.max_macs.0;
        let max_macs = asked.filter(|_| self.budget.deadline.is_none()).unwrap_or_else(|| {
            let macs = (self.divide_budget() as u64).max(needed_macs);
            Limit(Some(asked.and_then(|limit| limit.0).map_or(macs, |most| most.min(macs))))
        });
        self.settings.decide(|it| it.space.max_macs = max_macs.into());

        let drawing = EvolutionSettings {
            population: 16,
            strategy: Strategy::Random,
            ..self.settings.evolution.clone()
        };
        let typical = self.population(drawing, 1.0, Vec::new())?.propose()?;
        // The clock can wait for the finalists, which may take several times the typical work.
        if self.budget.deadline.is_none() {
            let work = self.mean_work(genomes(&typical))?;
            self.budget.limit_winner(most_winner_work(examples, work));
        }
        let macs = |proposal: &Proposal| Ok(proposal.genome.blueprint(self.task())?.macs() as f64);
        let wanted = typical.iter().map(macs).sum::<Result<f64>>()?
            / typical.len() as f64
            / self.candidate_macs(&self.budget);

        let limits = [(self.settings.space.max_params, needed_parameters), (max_macs, needed_macs)];
        let room = limits.iter().filter_map(|(limit, needed)| Some(limit.0? as f64 / *needed as f64));
        let room = room.reduce(f64::min).unwrap_or(1.0).max(1.0);
        // So little would not be worth a widening.
        let chosen = if wanted < 1.5 { 1.0 } else { wanted.min(MOST_NARROWING) };
        let narrowing = self.settings.fitness.narrowing.0.unwrap_or(chosen).min(room);
        self.settings.decide(|it| it.fitness.narrowing = ((narrowing * 8.0).floor() / 8.0).into());
        Ok(())
    }

    /// Divides the budget so that the winner can be as large as possible, and returns its MACs. It must be
    /// affordable, and not too much larger than the candidates that stand for it.
    fn divide_budget(&mut self) -> f64 {
        let narrowing = self.settings.fitness.narrowing.0.unwrap_or(MOST_NARROWING);
        let with_macs = |budget: Budget| {
            let affordable = self.macs_for(budget.winner_work_an_image(self.winner_examples()));
            (budget, affordable.min(narrowing * self.candidate_macs(&budget)))
        };
        let best = self
            .budget
            .divisions()
            .map(with_macs)
            .reduce(|best, next| if next.1 > best.1 { next } else { best });
        let (budget, macs) = best.expect("at least the division as it is");
        self.budget = budget;
        macs
    }

    /// The MACs of a candidate that can train for long enough.
    fn candidate_macs(&self, budget: &Budget) -> f64 {
        let images = budget.candidate_images().min(MOST_FITNESS_EPOCHS * self.data.train.len() as f64);
        let trainings = budget.candidates() + self.settings.fitness.playoff_trainings();
        self.macs_for(budget.search_work() / trainings / images)
    }

    /// The MACs of a typical network that takes `work` for each image.
    fn macs_for(&self, work: f64) -> f64 {
        let pixels = (self.data.shape().height * self.data.shape().width) as f64;
        let lanes = self.batch_size() as f64 / self.batch_size().next_multiple_of(32) as f64;
        // Maps grow with the root of the MACs, and a pass over them is work too: work = macs + 2 half √macs.
        let half = 34.0 * pixels.sqrt();
        ((half * half + lanes * work).sqrt() - half).powi(2).max(FEWEST_MACS_A_PIXEL * pixels)
    }

    /// Decides the images of a candidate, if its `work` for each is typical.
    fn size_fitness(&mut self, work: f64) {
        let (fitness, evolution) = (&self.settings.fitness, &self.settings.evolution);
        let (train, validation) = (self.data.train.len() as f64, self.data.validation.len() as f64);
        let is_timed = self.budget.deadline.is_some();
        let images_for = |count: f64| self.budget.search_work() / (count + self.closing_trainings()) / work;
        // Where networks cannot be narrow enough, generations give way before the training does.
        let needed = self
            .budget
            .fewest_candidate_images(self.winner_examples())
            .min(images_for(2.0 * evolution.population as f64));
        let images = images_for(self.budget.candidates()).max(needed).max(if is_timed {
            0.0
        } else {
            FEWEST_FITNESS_IMAGES
        });
        // Settings that are given stand as long as the first generation is in time.
        let most = if is_timed { images_for(evolution.population as f64) } else { f64::INFINITY };

        let scored = match fitness.max_validation.0 {
            None => validation.min(images / 3.0),
            Some(limit) => validation.min(limit.0.map_or(validation, |count| count as f64)).min(most),
        };
        let epochs_for = |images: f64| (images - SCORING_WORK * scored).max(1.0) / train;
        let epochs =
            fitness.epochs.0.unwrap_or(epochs_for(images).min(MOST_FITNESS_EPOCHS)).min(epochs_for(most));
        self.settings.decide(|it| {
            it.fitness.epochs = epochs.into();
            it.fitness.max_validation = Limit((scored < validation).then_some(scored.max(1.0) as u64)).into();
        });
    }

    /// The generations that counted work pays for, if a candidate takes `work` for each image.
    pub(super) fn planned_generations(&self, work: f64) -> usize {
        let affordable =
            self.budget.search_work() / (self.candidate_images() * work) - self.closing_trainings();
        let generations =
            affordable.min(self.budget.candidates()) / self.settings.evolution.population as f64;
        self.settings.evolution.generations.0.unwrap_or((generations.round() as usize).max(2))
    }

    /// The work of the play-off and of scoring the widened winner, in trainings of a candidate.
    pub(super) fn closing_trainings(&self) -> f64 {
        self.settings.fitness.playoff_trainings()
            + if self.narrowing() > 1.0 { self.work_of_widening() } else { 0.0 }
    }

    /// How many times more work the winner takes than a candidate. Its maps grow less than its MACs.
    fn work_of_widening(&self) -> f64 {
        libm::pow(self.narrowing(), 0.85)
    }

    /// The images that a search's winner trains on.
    fn winner_examples(&self) -> usize {
        self.examples(self.settings.winner_uses_validation())
    }

    /// What scoring a candidate amounts to, in images of training.
    pub(super) fn candidate_images(&self) -> f64 {
        let recipe = self.settings.fitness_recipe(1.0);
        recipe.images(self.data.train.len())
            + SCORING_WORK * recipe.most_validation.min(self.data.validation.len()) as f64
    }

    /// The seconds of the play-off, if its finalists take `work` for each image.
    pub(super) fn playoff_seconds(&self, work: f64) -> f64 {
        self.seconds_alone(self.settings.fitness.playoff_trainings() * self.candidate_images() * work)
    }

    /// The seconds for widening and training a finalist that takes `work` for each image.
    pub(super) fn winner_seconds(&self, work: f64) -> f64 {
        let (examples, widened) = (self.winner_examples(), work * self.work_of_widening());
        let (budget, most) = (self.budget, most_winner_work(examples, widened));
        let training = match (&self.settings.training.epochs.0, budget.deadline) {
            (_, Some(_)) => budget.work_alone(budget.share_of_winner(most)),
            (Some(length), None) => self.settings.recipe(length.clone()).images(examples) * widened,
            (None, None) => budget.work_alone(budget.winner_share()).min(most),
        };
        self.seconds_alone(
            training + if self.narrowing() > 1.0 { self.candidate_images() * widened } else { 0.0 },
        )
    }

    /// With too few trainings to give each thread its own.
    fn seconds_alone(&self, work: f64) -> f64 {
        work / self.budget.efficiency_alone() / self.budget.speed
    }

    /// How long a search will take after so many `scored` candidates, if each takes `work` for each image.
    pub(super) fn estimate(&self, work: f64, scored: usize) -> Duration {
        self.budget.time_left().unwrap_or_else(|| {
            let candidates =
                (self.planned_generations(work) * self.settings.evolution.population).saturating_sub(scored);
            let search = candidates as f64 * self.candidate_images() * work / self.budget.speed;
            Duration::try_from_secs_f64(search + self.playoff_seconds(work) + self.winner_seconds(work))
                .unwrap_or(Duration::MAX)
        })
    }
}

pub(super) fn genomes(proposals: &[Proposal]) -> impl ExactSizeIterator<Item = &Genome> {
    proposals.iter().map(|proposal| &proposal.genome)
}
