//! The search: propose, score, record, select; then train the winner.

use std::collections::{HashMap, HashSet};

use super::candidate::{Score, score};
use super::{Candidate, GenomeFile, RunFolder, Summary, check_memory, executor, train_model};
use crate::config::Settings;
use crate::data::{Dataset, limits};
use crate::evolution::pareto::split_front;
use crate::evolution::{Habitat, Individual, Population, Proposal};
use crate::genome::{Blueprint, Genome, Task};
use crate::network::{Engine, task_of};
use crate::training::Progress;
use crate::{Error, Result};

/// Where a search stands after a generation.
#[derive(Clone, Debug)]
pub struct Generation<'a> {
    /// Counts from 1, the random population.
    pub number: usize,
    /// The trainings so far.
    pub evaluations: usize,
    /// The best of all candidates so far.
    pub best: &'a Individual,
    /// The survivors.
    pub population: &'a [Individual],
}

#[derive(Clone, Debug)]
pub enum Event<'a> {
    /// So many more candidates have their fitness.
    Scored(usize),
    Generation(Generation<'a>),
    Winner(Progress),
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// The trainings of candidates; one that was looked up does not count.
    pub evaluations: usize,
    /// The winner, with its fitness.
    pub best: GenomeFile,
    /// How many genomes the front has.
    pub front: usize,
    pub training: Summary,
}

/// A search whose first population is drawn. It never sees a test image.
pub struct Search<'a> {
    settings: &'a Settings,
    data: &'a Dataset,
    engine: Engine,
    task: Task,
    population: Population,
    proposals: Vec<Proposal>,
    /// By a hash of the genes.
    scores: HashMap<u128, Score>,
}

fn key(genome: &Genome) -> u128 {
    xxhash_rust::xxh3::xxh3_128(&serde_json::to_vec(genome).expect("plain data"))
}

/// The population that a search starts with, before it has proposed anything.
pub fn first_population(settings: &Settings, data: &Dataset) -> Population {
    let task = task_of(data.shape(), data.classes.len());
    let habitat =
        Habitat::new(settings.space.clone(), task, settings.training.batch_size.min(data.train.len()));
    // Not the stream that training draws from.
    Population::new(habitat, settings.evolution.clone(), !settings.seed.unwrap_or_default())
}

impl<'a> Search<'a> {
    /// Fails, before anything is written, if the space holds no network for the data.
    /// `settings` are resolved, and `engine` is what that gave.
    pub fn new(settings: &'a Settings, data: &'a Dataset, engine: Engine) -> Result<Self> {
        let task = task_of(data.shape(), data.classes.len());
        let mut population = first_population(settings, data);
        let proposals = population.propose()?;
        let search = Self { settings, data, engine, task, population, proposals, scores: HashMap::new() };
        search.trainings_in_memory()?;
        Ok(search)
    }

    /// How many of the proposals can be trained side by side. Fails if one does not fit even alone.
    fn trainings_in_memory(&self) -> Result<usize> {
        let (batch_size, mut largest) = (self.settings.training.batch_size.min(self.data.train.len()), 1);
        for proposal in &self.proposals {
            let blueprint = proposal.genome.blueprint(self.task)?;
            check_memory(&blueprint, batch_size)?;
            largest = blueprint.training_bytes(batch_size).max(largest);
        }
        // The other half is for the data, and for whatever else the machine is doing.
        Ok((*limits::MEMORY / 2 / largest).max(1) as usize)
    }

    /// Searches on the threads of the current rayon pool, and leaves the trained winner in `folder`.
    pub fn run(mut self, folder: &RunFolder, report: &(dyn Fn(Event) + Sync)) -> Result<Outcome> {
        let (mut front, mut files) = (Vec::new(), Vec::new());
        for number in 1..=self.settings.evolution.generations {
            if number > 1 {
                self.proposals = self.population.propose()?;
            }
            let candidates = self.score_proposals(number, report)?;
            folder.append_candidates(&candidates)?;
            let scored: Vec<_> = candidates.iter().map(Candidate::individual).collect();
            front = split_front([front, scored.clone()].concat()).0;
            self.population.accept(scored);
            let file = |member: &Individual| {
                Ok((member.id, GenomeFile::new(&member.genome, self.data, Some(member.fitness))?))
            };
            files = front.iter().map(file).collect::<Result<_>>()?;
            folder.write_front(&files)?;
            folder.write_best(&files[0].1)?;
            let (evaluations, population) = (self.scores.len(), self.population.members());
            report(Event::Generation(Generation { number, evaluations, best: &front[0], population }));
        }
        if front[0].fitness.diverged {
            return Err(Error::Training(
                "every candidate diverged; lower optimizer.learning_rate".to_owned(),
            ));
        }
        let mut progress = |progress| report(Event::Winner(progress));
        let training = train_model(
            &front[0].genome,
            self.data,
            &self.settings.winner_recipe(),
            self.engine,
            folder,
            &mut progress,
        )?;
        Ok(Outcome {
            evaluations: self.scores.len(),
            best: files.swap_remove(0).1,
            front: front.len(),
            training,
        })
    }

    fn score_proposals(
        &mut self,
        generation: usize,
        report: &(dyn Fn(Event) + Sync),
    ) -> Result<Vec<Candidate>> {
        let (at_once, mut seen) = (self.trainings_in_memory()?, HashSet::new());
        let mut entries = Vec::new();
        for proposal in std::mem::take(&mut self.proposals) {
            let (key, blueprint) = (key(&proposal.genome), proposal.genome.blueprint(self.task)?);
            let is_new = !self.scores.contains_key(&key) && seen.insert(key);
            entries.push(Entry { proposal, blueprint, key, is_new });
        }
        let jobs: Vec<&Entry> = entries.iter().filter(|entry| entry.is_new).collect();
        report(Event::Scored(entries.len() - jobs.len()));
        let (data, engine, recipe) =
            (self.data, self.engine, self.settings.fitness_recipe(self.data.train.len()));
        let scores = executor::run_all(
            &jobs,
            at_once,
            |job| job.blueprint.macs(),
            |job| {
                score(&job.proposal.genome, &job.blueprint, data, &recipe, engine)
                    .inspect(|_| report(Event::Scored(1)))
            },
        );
        for (job, score) in jobs.iter().zip(scores) {
            self.scores.insert(job.key, score?);
        }
        let candidate = |Entry { proposal, blueprint, key, is_new }| {
            Candidate::new(proposal, generation, &blueprint, self.scores[&key].clone(), !is_new)
        };
        Ok(entries.into_iter().map(candidate).collect())
    }
}

struct Entry {
    proposal: Proposal,
    blueprint: Blueprint,
    key: u128,
    is_new: bool,
}
